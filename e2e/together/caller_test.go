package together_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/testing/e2e"
	"github.com/callbound/callbound/internal/testing/oidctest"
)

func TestTheConsoleKeepsTheIssuersSubjectsApart(t *testing.T) {
	staff, partners := oidctest.Start(t), oidctest.Start(t)
	serve := func(provider *oidctest.Provider) (site *e2e.Site, signIn func(subject string) int) {
		site = e2e.NewSite(t, fmt.Sprintf(`
admin: 127.0.0.1:0
auth:
  - {issuer: %q, audience: tools}
  - {issuer: %q, audience: tools, prefix: "partner:"}
console: {allow: 'caller.sub in ["alice", "partner:bob"]', oidc: {issuer: %q, client_id: %s}}
`, staff.URL, partners.URL, provider.URL, oidctest.ClientID))
		console := site.Serve().AwaitLog(`msg=admin url=(\S+)`)[1]
		return site, func(subject string) int {
			provider.SetUser(subject, nil)
			response, err := (&http.Client{Jar: must(cookiejar.New(nil))}).Get(console + "/oidc/start")
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			must(io.Copy(io.Discard, response.Body))
			return response.StatusCode
		}
	}

	site, signIn := serve(partners)
	if signIn("alice") == http.StatusOK {
		t.Error("the partners' alice got in as the first issuer's")
	}
	if code := signIn("bob"); code != http.StatusOK {
		t.Errorf("the partners' bob got %d", code)
	}
	site.Run("suspend", "--sub", "partner:bob")
	time.Sleep(time.Second)
	if signIn("bob") == http.StatusOK {
		t.Error("a suspended person got in")
	}

	_, signIn = serve(staff)
	if signIn("alice") != http.StatusOK || signIn("partner:bob") == http.StatusOK {
		t.Error("the first issuer must be able to name its own alice, and no partner")
	}
}

func TestExplainAndReplayKnowOfSuspensions(t *testing.T) {
	api := withAPI(t)
	site := e2e.NewSite(t, api+"tools: {ping: {"+post+`, allow: "true"}}`)
	explain := []string{"explain", "ping", "{}", "--as", "alice", "--json"}
	wantText(t, site.Run(explain...), `"allowed"`) // There is no journal yet.
	must(0, site.Serve().Stop())
	site.Run("suspend", "--sub", "alice")
	wantText(t, site.Run(explain...), `"denied"`, `"suspended"`, `!"allowed"`)

	stdio := site.Command("serve", "--stdio")
	stdio.Env = append(stdio.Env, "CALLBOUND_TOKEN="+site.Token("alice"))
	client := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil)
	session := must(client.Connect(t.Context(), &sdk.CommandTransport{Command: stdio}, nil))
	must(session.CallTool(t.Context(), &sdk.CallToolParams{Name: "ping"}))
	session.Close()
	site.Write("next.yaml", api+"tools: {ping: {"+post+`, allow: caller.sub != "bob"}}`)
	out, _ := site.Command("log", "replay", "--against", "next.yaml").CombinedOutput()
	wantText(t, string(out), "0 cannot tell", "1 never put to a rule")
}

// The configurations that `callbound wrap` writes are like these: one leaves a mark, and another reads it.
func TestExplainSeesMarksThatAnotherGatewayLeft(t *testing.T) {
	api := withAPI(t)
	site := e2e.NewSite(t, api+"name: web\ntools: {fetch: {"+post+`, allow: '!("secret" in marks)'}}`)
	site.Write("files.yaml", api+"name: files\ntools: {read: {"+post+`, allow: "true", mark: '"secret"'}}`)
	web, files := site.Serve(), site.Serve("-c", "files.yaml")
	alice := site.Token("alice")
	wantStatus(t, files.Call(alice, "read", "{}"), callbound.Succeeded)
	wantStatus(t, web.Call(alice, "fetch", "{}"), callbound.Denied)
	wantText(t, site.Run("explain", "fetch", "{}", "--as", "alice", "--json"), `"denied"`)
}

// markedOPA is a decision service that allows all but a caller whom it knows to have a mark.
func markedOPA(t *testing.T) string {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var question struct {
			Input struct {
				Marks []string `json:"marks"`
			} `json:"input"`
		}
		must(0, json.NewDecoder(r.Body).Decode(&question))
		fmt.Fprintf(w, `{"result": %t}`, len(question.Input.Marks) == 0)
	}))
	t.Cleanup(service.Close)
	return fmt.Sprintf("{opa: %q}", service.URL+"/v1/data/p/allow")
}

func TestListsOfResourcesAreDecidedAsReadsAre(t *testing.T) {
	docs := sdk.NewServer(&sdk.Implementation{Name: "docs", Version: "1"}, nil)
	docs.AddResource(&sdk.Resource{URI: "doc://plans", Name: "plans"},
		func(context.Context, *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
			return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{Text: "the plans"}}}, nil
		})
	upstream := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return docs }, nil))
	t.Cleanup(upstream.Close)
	for name, rule := range map[string]string{"let and marks in CEL": "clean", "marks in OPA": markedOPA(t)} {
		t.Run(name, func(t *testing.T) {
			site := e2e.NewSite(t, withAPI(t)+fmt.Sprintf(`  docs: {mcp: %q, expose: {resources: {allow: %s}}}
let: {clean: size(marks) == 0}
tools: {browse: {%s, allow: "true", mark: '"web"'}}
`, upstream.URL, rule, post))
			server, alice := site.Serve(), site.Token("alice")
			session := connect(t, server, alice, nil)
			expect := func(items int) {
				t.Helper()
				_, err := session.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: "doc://plans"})
				listed := must(session.ListResources(t.Context(), nil)).Resources
				if len(listed) != items || (err == nil) != (items > 0) {
					t.Errorf("want %d items, got %d; the read gave %v", items, len(listed), err)
				}
			}
			expect(1)
			wantStatus(t, server.Call(alice, "browse", "{}"), callbound.Succeeded)
			expect(0)
		})
	}
}
