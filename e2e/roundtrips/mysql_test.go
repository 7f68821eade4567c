package roundtrips

import (
	"errors"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/database"
	"github.com/callbound/callbound/internal/testing/sourcetest/sqltest"
)

func TestRoundTripsOfAMySQLLookUp(t *testing.T) {
	for name, start := range map[string]func(testing.TB) sqltest.Opener{"MariaDB": sqltest.MariaDB, "MySQL": sqltest.MySQL} {
		t.Run(name, func(t *testing.T) {
			store := start(t)(t, "CREATE TABLE cases(id VARCHAR(9), n INT); INSERT INTO cases VALUES ('c1', 7)")
			var turns atomic.Int64
			location := must(url.Parse(store.Location))
			location.Host = countTurns(t, location.Host, &turns)
			db := must(database.Open(location.String()))
			defer db.Close()

			for _, test := range []struct {
				query, id string
				turns     int64
				err       error
			}{
				{query: "SELECT n FROM cases WHERE id = :id", id: "c1", turns: 3},
				{query: "SELECT n, n / 0 FROM cases WHERE id = :id", id: "c1", turns: 7}, // a harmless warning
				{query: "SELECT n FROM cases WHERE n + 0 = :id", id: "7x", err: database.ErrArgument},
				{query: "SELECT n FROM cases WHERE id = :id", id: "c1", turns: 3},
			} {
				statement := must(db.Prepare(test.query))
				for round := range 2 { // The first prepares the statement.
					turns.Store(0)
					rows, err := statement.Query(t.Context(), callbound.Caller{}, map[string]any{"id": test.id}, 2)
					if !errors.Is(err, test.err) || err == nil && len(rows.Values) != 1 {
						t.Fatalf("%s: got %v, %v", test.query, rows.Values, err)
					}
					if round > 0 && err == nil && turns.Load() != test.turns {
						t.Errorf("%s took %d round trips, not %d", test.query, turns.Load(), test.turns)
					}
				}
			}
		})
	}
}
