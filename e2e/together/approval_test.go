package together_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/testing/e2e"
)

const approves = "scope=callbound:approve"

func TestConfirmingOnesOwnCallShowsNoMaskedFact(t *testing.T) {
	site := e2e.NewSite(t, withAPI(t)+`
resources:
  vendor: {http: {upstream: api, get: "/{id}"}}
tools:
  show:
    upstream: api
    request: GET /{id}
    effect: read
    schema: {type: object, properties: {id: {type: string}}}
    acts_on: {vendor: args.id}
    allow: "true"
    mask: {fields: result.iban}
    approval: {by: caller}
`)
	server := site.Serve()
	alice := site.Token("alice", "--claim", approves)
	questions := make(chan string, 1)
	closeDialog := func(_ context.Context, request *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
		questions <- request.Params.Message
		return &sdk.ElicitResult{Action: "cancel"}, nil
	}
	session := connect(t, server, alice, &sdk.ClientOptions{ElicitationHandler: closeDialog})
	must(session.CallTool(t.Context(), &sdk.CallToolParams{Name: "show", Arguments: map[string]any{"id": "v-1"}}))
	if len(questions) == 0 {
		t.Fatal("the person was not asked")
	}
	wantText(t, <-questions, `vendor "v-1"`, "!"+iban)
	wantText(t, server.Do(alice, http.MethodGet, "/v1/approvals", "").Body, `"id":"v-1"`, "!"+iban)
}

func TestApproversAnswerOnlyTheirOwnGatewaysRequests(t *testing.T) {
	api := withAPI(t)
	team := func(name string) string {
		return api + "name: " + name + "\ntools:\n  refund: {" + post + `, allow: "true", approval: {by: approver.team == "` + name + `"}}`
	}
	site := e2e.NewSite(t, team("finance"))
	site.Write("support.yaml", team("support"))
	finance, support := site.Serve(), site.Serve("-c", "support.yaml")
	alice := site.Token("alice")
	fiona := site.Token("fiona", "--claim", approves, "--claim", "team=finance")
	sam := site.Token("sam", "--claim", approves, "--claim", "team=support")
	request := wantStatus(t, finance.Call(alice, "refund", "{}"), callbound.NeedsApproval).CallID

	wantText(t, support.Do(sam, http.MethodGet, "/v1/approvals", "").Body, "approvals", "!"+request)
	if reply := support.Do(sam, http.MethodPost, "/v1/calls/"+request+"/approve", ""); reply.Code != http.StatusForbidden {
		t.Errorf("support's approval: %s", reply.Body)
	}
	site.Env = []string{"CALLBOUND_TOKEN=" + sam}
	if out, err := site.Command("approve", request, "-c", "support.yaml").CombinedOutput(); err == nil {
		t.Errorf("support's approval by the command: %s", out)
	}
	wantStatus(t, finance.Call(alice, "refund", "{}"), callbound.NeedsApproval)

	site.Env = []string{"CALLBOUND_TOKEN=" + fiona}
	site.Run("approve", request)
	wantStatus(t, finance.Call(alice, "refund", "{}"), callbound.Succeeded)

	// Under a new name nobody could answer the old request, so the call makes another.
	request = wantStatus(t, finance.Call(alice, "refund", "{}"), callbound.NeedsApproval).CallID
	site.Write("renamed.yaml", strings.Replace(team("finance"), "name: finance", "name: treasury", 1))
	if again := site.Serve("-c", "renamed.yaml").Call(alice, "refund", "{}"); again.CallID == request {
		t.Errorf("the renamed gateway waits for the old request: %s", again.Body)
	}
}
