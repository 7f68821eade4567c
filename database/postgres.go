package database

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/callbound/callbound/internal/dbopen/pgurl"
)

const (
	// serverConns is the size of each pool of connections to a server, unless the URL has pool_max_conns.
	serverConns     = 10
	connectTimeout  = 5 * time.Second
	rollbackTimeout = time.Second
	// maxMessageBytes keeps one huge row from being read into memory.
	maxMessageBytes = 8 * MaxBytes
)

type postgresEngine struct{ lookups, transactions *pgxpool.Pool }

func (db *DB) openPostgres() error {
	config, err := pgurl.Parse(db.config.Location)
	if err != nil {
		return err
	}
	if !strings.Contains(db.config.Location, "pool_max_conns=") {
		config.MaxConns = serverConns
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	// How statements are split into tokens, and values read, rests on these.
	config.ConnConfig.RuntimeParams["client_encoding"] = "UTF8"
	config.ConnConfig.RuntimeParams["standard_conforming_strings"] = "on"
	config.ConnConfig.RuntimeParams["DateStyle"] = "ISO"
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec                            // Nothing stays prepared, so any pooler will do.
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false } // See acquire.
	config.AfterConnect = func(_ context.Context, conn *pgx.Conn) error {
		conn.PgConn().Frontend().SetMaxBodyLen(maxMessageBytes)
		return nil
	}
	lookups, err := pgxpool.NewWithConfig(context.Background(), config.Copy())
	if err != nil {
		return err
	}
	transactions, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		lookups.Close()
		return err
	}
	db.engine = &postgresEngine{lookups, transactions}
	db.lookups = newShares(int(config.MaxConns))
	db.reads = newShares(int(config.MaxConns))
	db.writes = db.reads
	return nil
}

func (e *postgresEngine) close() {
	e.lookups.Close()
	e.transactions.Close()
}

// acquire returns a connection on which first has succeeded. first is a BEGIN or a look-up: if the server turns out
// to have closed the connection, it is run again on a new one. The pool's own test of an idle connection would add a round
// trip to each call of an agent, which come seconds apart.
func acquire(ctx context.Context, pool *pgxpool.Pool, first func(*pgx.Conn) error) (*pgxpool.Conn, error) {
	for attempt := 1; ; attempt++ {
		conn, err := pool.Acquire(ctx)
		if err != nil {
			return nil, postgresError(err)
		}
		if err = first(conn.Conn()); err == nil {
			return conn, nil
		}
		_, rowTooLarge := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err)
		closedByServer := conn.Conn().IsClosed() && ctx.Err() == nil && !rowTooLarge
		(&postgresTx{conn: conn}).release()
		if !closedByServer || attempt == 2 {
			return nil, err
		}
		pool.Reset() // The other connections are likely to be as old.
	}
}

func (e *postgresEngine) query(ctx context.Context, q request, settings []setting) (rows Rows, _ error) {
	conn, err := acquire(ctx, e.lookups, func(conn *pgx.Conn) (err error) {
		rows, err = runPostgres(ctx, conn, q, limited(q), newPrelude(settings))
		return err
	})
	if err == nil {
		conn.Release()
	}
	return rows, err
}

// limited keeps the server from working out rows that would be dropped.
func limited(q request) string {
	return "SELECT * FROM (" + q.text + ") AS callbound_rows LIMIT " + strconv.Itoa(q.maxRows+1)
}

// A prelude is the query that opens each transaction, in the same round trip as what follows. It tells whether the
// server is a standby, and sets variables until the transaction ends, so that none reaches the connection's next user.
type prelude struct {
	text string
	args [][]byte
}

var preludeStart = "SELECT pg_catalog.pg_is_in_recovery(), " +
	fmt.Sprintf("pg_catalog.set_config('lock_timeout', '%d', true), ", rowWait.Milliseconds()) +
	"pg_catalog.set_config('extra_float_digits', '3', true), pg_catalog.set_config('bytea_output', 'hex', true)"

func newPrelude(settings []setting) *prelude {
	p := &prelude{text: preludeStart}
	for _, s := range settings {
		p.args = append(p.args, []byte(s.name), []byte(s.value))
		p.text += fmt.Sprintf(", pg_catalog.set_config($%d, $%d, true)", len(p.args)-1, len(p.args))
	}
	return p
}

// failure classifies an error of the prelude. The server refuses a role that is missing, or not the login's to take.
func (p *prelude) failure(err error) error {
	code := sqlState(err)
	if len(p.args) > 0 && (strings.HasPrefix(code, "22") || strings.HasPrefix(code, "42")) {
		return fmt.Errorf("%w (SQLSTATE %s)", ErrClaims, code)
	}
	return postgresError(err)
}

func (e *postgresEngine) begin(ctx context.Context, write bool, settings []setting) (transaction, error) {
	begin := "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
	if write { // It must see what was committed while it waited for a lock, whatever the server's default.
		begin = "BEGIN ISOLATION LEVEL READ COMMITTED"
	}
	first := newPrelude(settings)
	conn, err := acquire(ctx, e.transactions, func(conn *pgx.Conn) error {
		var batch pgconn.Batch
		batch.ExecParams(begin, nil, nil, nil, nil)
		batch.ExecParams(first.text, first.args, nil, nil, nil)
		return first.failure(conn.PgConn().ExecBatch(ctx, &batch).Close())
	})
	if err != nil {
		return nil, err
	}
	return &postgresTx{conn: conn, write: write}, nil
}

type postgresTx struct {
	conn  *pgxpool.Conn
	write bool
	// hasLocks means that the transaction has locks for which other writers may be waiting.
	hasLocks bool
}

func (tx *postgresTx) exec(ctx context.Context, sql string) error {
	return postgresError(tx.conn.Conn().PgConn().Exec(ctx, sql).Close())
}

func (tx *postgresTx) run(ctx context.Context, q request) (Rows, error) {
	if q.reads && !tx.write { // In a write, each row of a query may call a function that has an effect.
		return runPostgres(ctx, tx.conn.Conn(), q, limited(q), nil)
	}
	tx.hasLocks = true
	return runPostgres(ctx, tx.conn.Conn(), q, q.text, nil)
}

func (tx *postgresTx) commit(ctx context.Context) (undone bool, err error) {
	tag, err := tx.conn.Exec(ctx, "COMMIT")
	if err == nil && tag.String() != "COMMIT" {
		return true, errors.New("the transaction had failed, and was rolled back")
	}
	// A FATAL error, such as a shutdown, can also come after the commit.
	answer, answered := errors.AsType[*pgconn.PgError](err)
	return answered && answer.SeverityUnlocalized == "ERROR", postgresError(err)
}

// release leaves it to the pool to close a connection that is still in its transaction.
func (tx *postgresTx) release() {
	const idle = 'I'
	if tx.conn.Conn().PgConn().TxStatus() != idle {
		ctx, cancel := context.WithTimeout(context.Background(), rollbackTimeout)
		defer cancel()
		_ = tx.exec(ctx, "ROLLBACK")
	}
	tx.conn.Release()
}
