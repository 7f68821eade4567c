package roundtrips

import (
	"context"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/database"
	"github.com/callbound/callbound/internal/testing/suites"
	"github.com/callbound/callbound/journal"
)

// pause is longer than the second after which pgx would test an idle connection, and a list of suspensions is too old.
const pause = 1100 * time.Millisecond

func TestAPauseCostsAPostgreSQLUpstreamNoRoundTrip(t *testing.T) {
	t.Parallel()
	var turns atomic.Int64
	server := suites.StartPostgres(t).URL
	location := must(url.Parse(server))
	location.Host = countTurns(t, location.Host, &turns)
	location.RawQuery += "&application_name=paced"
	db := must(database.Open(location.String()))
	defer db.Close()
	statement := must(db.Prepare("SELECT 1 AS one"))
	lookUpAndBegin := func() int64 {
		t.Helper()
		turns.Store(0)
		if _, err := statement.Query(t.Context(), callbound.Caller{}, nil, 1); err != nil {
			t.Fatal(err)
		}
		err := db.Transact(t.Context(), callbound.Caller{}, callbound.Write, func(*database.Tx) error { return nil })
		if err != nil {
			t.Fatal(err)
		}
		return turns.Load()
	}
	lookUpAndBegin()
	time.Sleep(pause)
	if got := lookUpAndBegin(); got != 3 {
		t.Errorf("a look-up, BEGIN and COMMIT took %d round trips", got)
	}

	admin := must(database.Open(server))
	defer admin.Close()
	const endAll = "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE application_name = 'paced'"
	if ended := must(must(admin.Prepare(endAll)).Query(t.Context(), callbound.Caller{}, nil, 10)); len(ended.Values) != 2 {
		t.Fatalf("%d connections were ended", len(ended.Values))
	}
	lookUpAndBegin()
}

func TestACallAfterAPauseDoesNotWaitForTheSuspensions(t *testing.T) {
	t.Parallel()
	j := must(journal.Open(t.Context(), suites.StartPostgres(t).URL))
	defer j.Close()
	cannotWait, cancel := context.WithCancel(t.Context())
	cancel()
	for range 10 { // A busy machine may be late with one list.
		must(j.Suspended(t.Context(), "alice"))
		time.Sleep(pause)
		if _, err := j.Suspended(cannotWait, "alice"); err == nil {
			return
		}
	}
	t.Error("the list was too old after each pause")
}
