// Package guard verifies permits in front of a server that knows nothing of them.
package guard

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/callbound/callbound/internal/dbopen"
	"github.com/callbound/callbound/internal/dbopen/pgurl"
	"github.com/callbound/callbound/internal/dbopen/sqlitefile"
	"github.com/callbound/callbound/internal/text/httptext"
	"github.com/callbound/callbound/permit"
	"github.com/callbound/callbound/permit/useddb"
)

// DefaultState is the default of [Options.State].
const DefaultState = "callbound-guard.db"

// Options are the flags of `callbound guard`, which its errors name.
type Options struct {
	// To is the guarded server's URL.
	To string
	// Keys is the file or URL of Callbound's JWKS.
	Keys     string
	Audience string
	// State is where used permits are kept: a SQLite file, or a postgres:// URL that replicas share.
	State string
}

// A Guard is the handler of `callbound guard`.
type Guard struct {
	http.Handler
	state *sql.DB
}

// New returns a guard that is ready for requests.
func New(ctx context.Context, options Options) (*Guard, error) {
	target, ok := httptext.ParseURL(options.To)
	if !ok || target.User != nil {
		return nil, errors.New("--to must be the server's URL, without a user or password, " +
			"such as http://127.0.0.1:9000")
	}
	if options.Audience == "" {
		return nil, errors.New("--audience must be the upstream's name in Callbound's configuration")
	}
	keys, err := permit.OpenKeys(options.Keys)
	if err != nil {
		return nil, fmt.Errorf("--keys: %w", err)
	}
	state, err := openState(cmp.Or(options.State, DefaultState))
	if err != nil {
		return nil, fmt.Errorf("--state: %w", err)
	}
	used, err := useddb.New(ctx, state)
	if err != nil {
		state.Close()
		return nil, fmt.Errorf("--state must be a SQLite file in a writable folder, "+
			"or a PostgreSQL server that is up: %w", err)
	}
	verifier, err := permit.NewVerifier(permit.Options{Audience: options.Audience, Keys: keys, Used: used})
	if err != nil {
		state.Close()
		return nil, err
	}
	return &Guard{newHandler(target, verifier), state}, nil
}

// Close closes the state. Later requests are refused.
func (g *Guard) Close() error { return g.state.Close() }

func openState(location string) (*sql.DB, error) {
	if kind := dbopen.KindOf(location); kind != dbopen.SQLite {
		if kind != dbopen.Postgres {
			return nil, errors.New("a URL must have the form postgres://USER:PASSWORD@HOST:PORT/DATABASE")
		}
		config, err := pgurl.Parse(location)
		if err != nil {
			return nil, err
		}
		db := stdlib.OpenDB(*config.ConnConfig)
		db.SetMaxOpenConns(8)
		db.SetMaxIdleConns(8)
		return db, nil
	}
	path, err := filepath.Abs(location) // which also makes ":memory:" a file
	if err != nil {
		return nil, err
	}
	name := sqlitefile.CreatingURI(path, "busy_timeout(10000)", "journal_mode(WAL)", "synchronous(FULL)")
	db, err := sql.Open("sqlite", name)
	if err == nil {
		db.SetMaxOpenConns(1) // writers queue here rather than poll for SQLite's lock
	}
	return db, err
}
