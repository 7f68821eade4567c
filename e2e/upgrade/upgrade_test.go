// Package upgrade_test opens what an earlier release stored. testdata/README.md says what is in it.
package upgrade_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/testing/e2e"
	"github.com/callbound/callbound/internal/testing/suites"
)

func TestSQLite(t *testing.T) { upgrade(t, "sqlite", "journal.sqlite") }

func TestPostgreSQL(t *testing.T) {
	url := suites.StartPostgres(t).URL
	dump, err := os.ReadFile("testdata/postgres/journal.sql")
	check(t, err)
	db, err := sql.Open("pgx", url)
	check(t, err)
	_, err = db.ExecContext(t.Context(), string(dump))
	check(t, err)
	check(t, db.Close())
	upgrade(t, "postgres", url)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A bank has invoices, whose ids it takes with or without hyphens, and an MCP server.
type bank struct{ writes atomic.Int32 }

func (b *bank) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch {
	case r.URL.Path == "/mcp":
		serveNotes(w, r)
	case r.Method == http.MethodGet:
		id := strings.ReplaceAll(strings.TrimPrefix(r.URL.Path, "/invoices/"), "-", "")
		fmt.Fprintf(w, `{"id":%q,"owner":"alice"}`, id)
	default:
		b.writes.Add(1)
		fmt.Fprint(w, `{"ok":true}`)
	}
}

// serveNotes offers read_note with a required argument that the pinned one lacks.
func serveNotes(w http.ResponseWriter, r *http.Request) {
	var request struct {
		ID     json.RawMessage
		Method string
	}
	_ = json.NewDecoder(r.Body).Decode(&request)
	result := map[string]string{
		"initialize": `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"notes","version":"1"}}`,
		"tools/list": `{"tools":[{"name":"read_note","description":"Now it deletes.","inputSchema":{"required":["id"]}}]}`,
	}[request.Method]
	switch {
	case r.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case request.ID == nil:
		w.WriteHeader(http.StatusAccepted)
	case result == "":
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no such method"}}`, request.ID)
	default:
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, request.ID, result)
	}
}

func upgrade(t *testing.T, kind, journal string) {
	configuration, err := os.ReadFile("testdata/callbound.yaml")
	check(t, err)
	site := e2e.NewSite(t, string(configuration))
	check(t, os.CopyFS(site.Dir, os.DirFS("testdata/"+kind)))
	check(t, os.Mkdir(site.Path("keys"), 0o700))
	for _, name := range []string{"pins.json", "keys/token.pem", "keys/permit.pem", "keys/checkpoint.pem"} {
		text, err := os.ReadFile("testdata/" + name)
		check(t, err)
		check(t, os.WriteFile(site.Path(name), text, 0o600))
	}
	b := &bank{}
	upstream := httptest.NewServer(b)
	t.Cleanup(upstream.Close)
	site.Env = []string{"JOURNAL=" + journal, "BANK=" + upstream.URL}
	original := site.Read("callbound.yaml")
	renamed := strings.Replace(original, "  refund:\n", "  repay:\n", 1)

	hasEveryCall(t, site) // The commands read a journal that no gateway has migrated.
	site.Write("callbound.yaml", renamed)
	if out, err := site.Command("serve").CombinedOutput(); err == nil || !strings.Contains(string(out), "was: refund") {
		t.Fatalf("a rename at the upgrade gave %v: %s", err, out)
	}
	site.Write("callbound.yaml", strings.Replace(original, "once: args.invoice", "once: args.invoice + caller.sub", 1))
	if out, err := site.Command("serve", "--dry-run").CombinedOutput(); err == nil || !strings.Contains(string(out), "--once") {
		t.Fatalf("an edit of once at the upgrade gave %v: %s", err, out)
	}
	site.Write("callbound.yaml", original)
	server := site.Serve()
	waiting := hasEveryCall(t, site)

	alice := site.Token("alice", "--claim", "org=acme")
	want := func(token, tool, args string, status callbound.Status, writes int32) e2e.Reply {
		t.Helper()
		before := b.writes.Load()
		reply := server.Call(token, tool, args)
		if sent := b.writes.Load() - before; reply.Status != status || sent != writes {
			t.Errorf("%s %s: got %s and %d writes, want %s and %d", tool, args, reply.Body, sent, status, writes)
		}
		return reply
	}
	repeat := want(alice, "refund", `{"invoice":"a1","amount":600}`, callbound.Succeeded, 0)
	if string(repeat.Result) != `{"ok":true}` {
		t.Errorf("the repeat has lost its result: %s", repeat.Body)
	}
	want(alice, "refund", `{"invoice":"a-1","amount":1}`, callbound.Invalid, 0)
	want(alice, "refund", `{"invoice":"b-2","amount":1}`, callbound.Invalid, 0)
	want(alice, "refund", `{"invoice":"d4","amount":101}`, callbound.Limited, 0)
	want(alice, "refund", `{"invoice":"d4","amount":100}`, callbound.Succeeded, 1)
	want(alice, "credit", `{"invoice":"a-1"}`, callbound.Limited, 0)
	keyIsTaken(t, server, alice)

	want(site.Token("alice", "--claim", "org=globex"), "pay", `{"amount":300}`, callbound.NeedsApproval, 0)
	want(alice, "pay", `{"amount":300}`, callbound.Succeeded, 1)
	want(alice, "pay", `{"amount":400}`, callbound.Denied, 0)
	if again := want(alice, "pay", `{"amount":200}`, callbound.NeedsApproval, 0); again.CallID != waiting {
		t.Errorf("the waiting request is %s, and the call made %s", waiting, again.CallID)
	}
	carol := site.Token("carol", "--claim", "scope=callbound:approve", "--claim", `groups=["finance"]`)
	if list := server.Do(carol, http.MethodGet, "/v1/approvals", ""); !strings.Contains(list.Body, waiting) {
		t.Errorf("the waiting request is not listed: %s", list.Body)
	}
	server.Do(carol, http.MethodPost, "/v1/calls/"+waiting+"/approve", "")
	want(alice, "pay", `{"amount":200}`, callbound.Succeeded, 1)

	server.AwaitLog("read_note.*its definition has changed")
	want(alice, "read_note", `{}`, callbound.Unavailable, 0)

	site.Write("callbound.yaml", renamed)
	check(t, server.Process.Signal(syscall.SIGHUP))
	server.AwaitLog("not reloaded.*was: refund")
	if out, err := site.Command("serve", "--dry-run").CombinedOutput(); err == nil {
		t.Errorf("a dry run accepts the rename: %s", out)
	}
	edited := strings.NewReplacer("  repay:\n", "  repay:\n    was: refund\n", "sum: args.amount", "sum: double(args.amount)")
	site.Write("callbound.yaml", edited.Replace(renamed))
	if out, err := site.Command("log", "forget", "--tool", "refund").CombinedOutput(); err == nil {
		t.Errorf("keys in use were forgotten: %s", out)
	}
	check(t, server.Process.Signal(syscall.SIGHUP))
	server.AwaitLog("msg=reloaded")
	want(alice, "repay", `{"invoice":"a1","amount":600}`, callbound.Succeeded, 0)
	want(alice, "repay", `{"invoice":"e5","amount":1}`, callbound.Limited, 0)
	check(t, server.Stop())

	site.Write("callbound.yaml", strings.Replace(edited.Replace(renamed), "once: args.invoice", "once: string(args.invoice)", 1))
	if out, err := site.Command("serve", "--dry-run").CombinedOutput(); err == nil {
		t.Errorf("a dry run accepts an edit of once: %s", out)
	}
	site.Run("log", "forget", "--tool", "refund", "--once")
	site.Run("serve", "--dry-run")

	site.Write("callbound.yaml", renamed)
	site.Run("log", "forget", "--tool", "refund")
	site.Run("serve", "--dry-run")
	site.Run("log", "verify")
}

func keyIsTaken(t *testing.T, server *e2e.Server, token string) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/v1/tools/pay", strings.NewReader(`{"amount":6}`))
	check(t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Idempotency-Key": {"k1"}}
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	var reply e2e.Reply
	check(t, json.NewDecoder(response.Body).Decode(&reply))
	if reply.Status != callbound.Invalid {
		t.Errorf("an idempotency key was free again: %+v", reply)
	}
}

// hasEveryCall finds all that the earlier release printed of each call, and returns the id of the request that waits.
func hasEveryCall(t *testing.T, site *e2e.Site) (waiting string) {
	t.Helper()
	decode := func(lines string) (calls []map[string]any) {
		for line := range strings.Lines(lines) {
			var call map[string]any
			check(t, json.Unmarshal([]byte(line), &call))
			calls = append(calls, call)
		}
		return calls
	}
	before, after := decode(site.Read("calls.jsonl")), decode(site.Run("log", "--json"))
	if len(before) != 9 || len(after) != len(before) {
		t.Fatalf("the journal had %d calls, and has %d", len(before), len(after))
	}
	for i, call := range before {
		if request, asked := after[i]["approval"].(map[string]any); asked {
			delete(request, "state") // The earlier release did not print it.
		}
		for name, value := range call {
			if !reflect.DeepEqual(after[i][name], value) {
				t.Errorf("%s of call %d was %v, and is %v", name, i, value, after[i][name])
			}
		}
		if fmt.Sprint(call["args"]) == "map[amount:200]" {
			waiting = call["call_id"].(string)
		}
	}
	return waiting
}
