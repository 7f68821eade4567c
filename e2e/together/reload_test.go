//go:build unix

package together_test

import (
	"database/sql"
	"syscall"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/testing/e2e"
)

// reload returns the log's line about the gateway's first reload.
func reload(site *e2e.Site, server *e2e.Server, configuration string) string {
	site.Write("callbound.yaml", configuration)
	must(0, server.Process.Signal(syscall.SIGHUP))
	return server.AwaitLog(`(.*reloaded.*)\n`)[1]
}

func TestAReloadThatTheJournalCannotRecordIsRefused(t *testing.T) {
	api := withAPI(t)
	site := e2e.NewSite(t, api+"tools: {pay: {"+post+`, allow: "true"}}`)
	server := site.Serve()
	db := must(sql.Open("sqlite", site.Path("callbound.db")+"?_pragma=busy_timeout(60000)"))
	defer db.Close()
	must(db.Exec(`CREATE TRIGGER fault BEFORE INSERT ON callbound_tools BEGIN SELECT RAISE(ABORT, 'a fault'); END`))
	line := reload(site, server, api+"tools: {pay: {"+post+`, allow: "false", limits: [{max: 1, window: 1h}]}}`)
	must(db.Exec(`DROP TRIGGER fault`))
	wantText(t, line, "a fault", "!msg=reloaded")
	e2e.Eventually(t, "the old tool to serve on", func() bool {
		return server.Call(site.Token("alice"), "pay", "{}").Status == callbound.Succeeded
	})
}

// Only a start tells the gate to send marks to a decision service.
func TestAReloadCannotAddMarksUnnoticed(t *testing.T) {
	configuration := withAPI(t) + "tools: {fetch: {" + post + ", allow: " + markedOPA(t) + "}}\n"
	site := e2e.NewSite(t, configuration)
	wantText(t, reload(site, site.Serve(), configuration+"marks: {per: caller.sub}"), "marks needs a restart")
}
