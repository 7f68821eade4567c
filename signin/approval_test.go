package signin_test

import (
	"context"
	"testing"

	"github.com/callbound/callbound"
	httpexec "github.com/callbound/callbound/execute/http"
	"github.com/callbound/callbound/journal"
	"github.com/callbound/callbound/policy/cel"
	"github.com/callbound/callbound/upstream"
)

// delayed runs a step between a call's admission and its sending.
type delayed struct {
	*httpexec.Executor
	meanwhile func()
}

func (d *delayed) Execute(ctx context.Context, grant callbound.Grant) (callbound.Answer, error) {
	d.meanwhile()
	return d.Executor.Execute(ctx, grant)
}

func TestAnApprovalIsForOneSignIn(t *testing.T) {
	a := startAPI(t)
	r := startReplica(t, a, newJournal(t))
	client := must(upstream.New(upstream.Config{URL: a.URL + "/api", Users: r.Upstream}))
	executor := &delayed{must(httpexec.New(client, must(httpexec.ParseRequest("POST /me")))), func() {}}
	r.gate = must(callbound.New(callbound.Options{Journal: r.journal}, callbound.Tool{
		Name: "pay", Schema: []byte(`{"type":"object","properties":{"id":{"type":"string"}}}`),
		Allow: cel.Rule("true"), Approval: &callbound.Approval{By: cel.Rule("true")}, Executor: executor,
	}))
	signInAs := func(account string) {
		newBrowser(t, a, account).submit(r.link("alice"), "token-alice", r.url).shows("Connected to notes")
	}
	getApproval := func() {
		t.Helper()
		request := r.call("alice", "pay", callbound.NeedsApproval)
		yes := journal.Answer{Approve: true, By: caller("carol").ID()}
		if err := r.journal.Answer(t.Context(), request.CallID, yes); err != nil {
			t.Fatal(err)
		}
	}

	signInAs("sandbox")
	getApproval()
	signInAs("production")
	getApproval()

	refused := must(r.Token(t.Context(), caller("alice"), ""))
	if refreshed := must(r.Token(t.Context(), caller("alice"), refused.Access)); refreshed == refused {
		t.Fatal("the token was not refreshed")
	}
	r.call("alice", "pay", succeeded)

	getApproval()
	executor.meanwhile = func() { signInAs("sandbox") }
	r.call("alice", "pay", callbound.Unavailable)

	request := r.call("alice", "pay", callbound.NeedsApproval)
	if err := r.journal.Answer(t.Context(), request.CallID, journal.Answer{By: caller("carol").ID()}); err != nil {
		t.Fatal(err)
	}
	signInAs("production")
	r.call("alice", "pay", callbound.Denied)
}
