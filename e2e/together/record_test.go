package together_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/testing/e2e"
	"github.com/callbound/callbound/internal/testing/gatetest"
	"github.com/callbound/callbound/journal"
)

func TestSetDoesNotCopyARedactedValueIntoTheJournal(t *testing.T) {
	site := e2e.NewSite(t, withAPI(t)+`
resources:
  vendor: {http: {upstream: api, get: "/{id}"}, redact: [iban]}
tools:
  pay:
    upstream: api
    request: POST /pay
    schema: {type: object, properties: {id: {type: string}, pin: {type: string}}}
    acts_on: {vendor: args.id}
    allow: "true"
    bind: recheck
    redact: [args.pin]
    let: {account: vendor.iban}
    set: {iban: account, memo: '"to " + args.iban', "code[0].x": args.pin, payee: vendor.name}
`)
	reply := site.Serve().Call(site.Token("alice"), "pay", `{"id": "v-1", "pin": "pin-of-alice"}`)
	wantStatus(t, reply, callbound.Succeeded)
	wantText(t, site.Run("log", "--json"), `"payee":"Acme"`, `"args.iban"`, "!"+iban, "!pin-of-alice")
}

func TestAProgramsCallHasItsMarksOnRecord(t *testing.T) {
	const secret = "the-secret-of-the-app"
	site := e2e.NewSite(t, `
upstreams: {app: {in_process: {secret: `+secret+`, callers: trusted}}}
tools: {look: {upstream: app, effect: read, allow: "true", mark: '"customer:7"'}}
`)
	server := site.Serve()
	program := &http.Client{Transport: headers{"Callbound-Executor": secret, "Callbound-Caller": `{"sub": "alice"}`}}
	send := func(path, body string) (reply e2e.Reply) {
		response, err := program.Post(server.URL+path, "application/json", strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		must(0, json.NewDecoder(response.Body).Decode(&reply))
		return reply
	}
	id := send("/v1/grants/look", "{}").CallID
	wantStatus(t, send("/v1/calls/"+id+"/outcome", `{"status": "succeeded"}`), callbound.Succeeded)
	wantText(t, site.Run("log", "--json"), `"marked":["customer:7"]`)
}

type executor func() (callbound.Answer, error)

func (e executor) Execute(context.Context, callbound.Grant) (callbound.Answer, error) { return e() }

func TestAResumedWriteWithNoAnswerKeepsItsLocks(t *testing.T) {
	const timeout = 500 * time.Millisecond
	j := must(journal.Open(t.Context(), filepath.Join(t.TempDir(), "journal.db")))
	defer j.Close()
	var answer callbound.Answer
	var failure error
	source := callbound.SourceFunc(func(context.Context, callbound.Key) (map[string]any, error) { return map[string]any{}, nil })
	gate := must(callbound.New(callbound.Options{Journal: j}, callbound.Tool{
		Name: "edit", Schema: gatetest.AnyArgs, Allow: gatetest.AllowAll, Bind: callbound.BindRecheck, Timeout: timeout,
		ActsOn: []callbound.Role{{
			Name: "doc", Type: callbound.ResourceType{Name: "doc", Source: source}, Key: map[string]string{"id": "args.id"},
		}},
		Executor: executor(func() (callbound.Answer, error) { return answer, failure }),
	}))
	call := func(subject, resumes string, want callbound.Status) string {
		t.Helper()
		outcome := gate.Call(t.Context(), callbound.Call{
			Caller: gatetest.Caller(subject), Tool: "edit", Args: []byte(`{"id": "d-1"}`), Resumes: resumes,
		})
		if outcome.Status != want {
			t.Fatalf("want %s, got %+v", want, outcome)
		}
		return outcome.CallID
	}

	answer = callbound.Answer{Status: callbound.Accepted, InputRequired: true}
	asked := call("alice", "", callbound.Accepted)
	answer, failure = callbound.Answer{}, errors.New("the connection broke")
	resumed := time.Now()
	call("alice", asked, callbound.Unknown)
	answer, failure = callbound.Answer{Status: callbound.Succeeded}, nil
	call("bob", "", callbound.Succeeded)
	if after := time.Since(resumed); after < timeout {
		t.Errorf("another write ran after %v, while the server might still be at work on the first", after)
	}
}
