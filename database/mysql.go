package database

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"
)

func (db *DB) openMySQL() error {
	config, size, err := parseMySQLURL(db.config.Location)
	if err != nil {
		return fmt.Errorf("the MySQL URL cannot be used: %w", err)
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return err
	}
	return db.openPools(size, size, func(ctx context.Context, use purpose) (pooledConn, error) {
		return connectMySQL(ctx, connector, use)
	})
}

// A mysqlConn is a connection to MySQL or MariaDB.
type mysqlConn struct {
	*driverConn
	connector driver.Connector
	// id names the connection on the server, and server tells that server from others behind the same address.
	id, server string
	mariaDB    bool
	// replicates means that the server said that it follows another.
	replicates bool
	// checked has the tables whose storage engines this transaction has looked at.
	checked map[string]bool
}

const serverName = "CONCAT(@@hostname, ':', @@port, ':', @@server_id)"

func connectMySQL(ctx context.Context, connector driver.Connector, use purpose) (pooledConn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := connect(ctx, connector)
	if err != nil {
		return nil, mysqlError(err)
	}
	c := &mysqlConn{driverConn: conn, connector: connector}
	if err := c.setUp(ctx, use); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *mysqlConn) setUp(ctx context.Context, use purpose) error {
	about, err := c.show(ctx, 4, "SELECT CONNECTION_ID(), "+serverName+", VERSION(), @@max_error_count")
	if err != nil || len(about) != 1 {
		return errors.Join(errors.New("the server does not say what it is"), err)
	}
	if about[0][3] == "0" {
		return errors.New("the server keeps no warnings, which tell of converted values: raise max_error_count")
	}
	c.id = about[0][0]
	c.server = about[0][1]
	c.mariaDB = strings.Contains(about[0][2], "MariaDB")

	lockSeconds := 1 // MySQL's shortest wait
	if c.mariaDB {
		lockSeconds = 0
	}
	// How statements are split into tokens, and values written and read, rests on these.
	settings := "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,ERROR_FOR_DIVISION_BY_ZERO', " +
		"autocommit = 1, completion_type = 0, sql_notes = 0, sql_auto_is_null = 0, " +
		fmt.Sprintf("innodb_lock_wait_timeout = %[1]d, lock_wait_timeout = %[1]d", lockSeconds)
	// At SERIALIZABLE, InnoDB locks each row that a transaction reads, and each gap where another could be inserted.
	mode := "SERIALIZABLE, READ WRITE"
	if use != forWrites {
		settings += ", sql_select_limit = " + strconv.Itoa(MaxRows+1) // A subquery around a query would lose its order.
		mode = "REPEATABLE READ, READ ONLY"
	}
	if err := c.exec(ctx, settings); err != nil {
		return err
	}
	if use == forLookups {
		// Few users may ask this. For the others, read_only tells.
		sources, _ := c.show(ctx, 1, "SHOW REPLICA STATUS")
		c.replicates = len(sources) > 0
	}
	return c.exec(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL "+mode)
}

func (c *mysqlConn) current(ctx context.Context) bool { return c.raw.ResetSession(ctx) == nil }

func (c *mysqlConn) exec(ctx context.Context, sql string) error {
	if c.busy {
		return driver.ErrBadConn
	}
	_, err := c.raw.ExecContext(ctx, sql, nil)
	return mysqlError(err)
}

// show is [driverConn.textRows] for a statement that is not prepared.
func (c *mysqlConn) show(ctx context.Context, width int, sql string) ([][]string, error) {
	from, err := c.raw.QueryContext(ctx, sql, nil)
	if err != nil {
		return nil, err
	}
	defer from.Close()
	return readText(from, width)
}

func (c *mysqlConn) begin(ctx context.Context, _ bool) error {
	c.checked = map[string]bool{}
	return c.exec(ctx, "START TRANSACTION")
}

func (c *mysqlConn) query(ctx context.Context, q request) (Rows, error) {
	if !q.primaryOnly {
		return c.runChecked(ctx, q, c.checkWarnings)
	}
	// One round trip tells both that the server is the primary and that there was no warning.
	var warned bool
	askState := func(ctx context.Context) (err error) {
		warned, err = c.stateAfterQuery(ctx)
		return err
	}
	rows, err := c.runChecked(ctx, q, askState)
	if err != nil || !warned {
		return rows, err
	}
	// Asking has cleared the warnings, so the query must give them again.
	return c.runChecked(ctx, q, c.checkWarnings, askState)
}

// stateAfterQuery reports whether the last statement left a warning. It fails unless the server is the primary:
// a failover makes a server read-only without closing its connections.
func (c *mysqlConn) stateAfterQuery(ctx context.Context) (warned bool, _ error) {
	state, err := c.show(ctx, 3, "SELECT @@global.read_only, @@global.innodb_read_only, @@warning_count")
	if err != nil {
		return false, err
	}
	if len(state) != 1 || isOn(state[0][0]) || isOn(state[0][1]) || c.replicates {
		c.raw.Close() // The next connection may reach the primary, or find that this server has become it.
		return false, errStandby
	}
	return state[0][2] != "0", nil
}

func (c *mysqlConn) run(ctx context.Context, q request, write bool) (Rows, error) {
	if write {
		if err := c.requireInnoDB(ctx, q); err != nil {
			return Rows{}, err
		}
	}
	rows, err := c.runChecked(ctx, q, c.checkWarnings)
	if err != nil && write && !q.reads && c.rollbackIsPartial(ctx) {
		return Rows{}, fmt.Errorf("%w: a table that is not InnoDB kept its changes, after: %w", ErrCommitUnknown, err)
	}
	return rows, err
}

// runChecked runs a request, and refuses the result unless the checks then pass.
func (c *mysqlConn) runChecked(ctx context.Context, q request, checks ...func(context.Context) error) (Rows, error) {
	text, args, err := c.bind(ctx, q)
	if err != nil {
		return Rows{}, mysqlError(err)
	}
	rows, err := c.driverConn.run(ctx, q, text, args, fromMySQL)
	for _, check := range checks {
		if err == nil {
			err = check(ctx)
		}
	}
	if err == nil {
		return rows, nil
	}
	if ctx.Err() != nil && !c.usable() {
		go c.kill()
	} else if c.exec(ctx, "SIGNAL SQLSTATE '01000'") != nil {
		// That harmless warning replaces these, which MariaDB would show again after a statement that has no table.
		c.raw.Close()
	}
	return Rows{}, mysqlError(err)
}

func isOn(setting string) bool { return setting != "0" && setting != "OFF" }

// kill ends the connection on the server, which would otherwise go on with its statement, and keep its locks.
func (c *mysqlConn) kill() {
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
	defer cancel()
	other, err := connect(ctx, c.connector)
	if err != nil {
		return
	}
	defer other.close()
	server, err := other.textRows(ctx, 1, "SELECT "+serverName)
	if err == nil && len(server) == 1 && server[0][0] == c.server {
		_, _ = other.raw.ExecContext(ctx, "KILL "+c.id, nil)
	}
}
