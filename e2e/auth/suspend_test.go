package auth_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/testing/e2e"
)

// tools has a plain tool, and one that any other caller may approve.
func tools(t *testing.T) string {
	api := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(api.Close)
	return fmt.Sprintf(`
upstreams: {api: {http: %q}}
tools:
  ping: &tool {upstream: api, request: POST /, schema: {type: object}, allow: true}
  pay: {<<: *tool, approval: {by: "true"}}
`, api.URL)
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func TestSuspensionReachesEveryReplicaSessionAndApprover(t *testing.T) {
	site := e2e.NewSite(t, "listen: 127.0.0.1:0"+tools(t))
	replicas := []*e2e.Server{site.Serve(), site.Serve()}
	alice, bob := site.Token("alice", "--claim", "scope=callbound:approve", "--claim", "azp=helper"), site.Token("bob")
	var sessions []*sdk.ClientSession
	for _, transport := range []sdk.Transport{
		&sdk.StreamableClientTransport{Endpoint: replicas[0].URL + "/mcp", HTTPClient: &http.Client{Transport: bearer(alice)}},
		&sdk.CommandTransport{Command: func() *exec.Cmd {
			cmd := site.Command("serve", "--stdio")
			cmd.Env = append(cmd.Environ(), "CALLBOUND_TOKEN="+alice)
			return cmd
		}()},
	} {
		session, err := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), transport, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer session.Close()
		sessions = append(sessions, session)
	}
	expect := func(want callbound.Status) {
		t.Helper()
		for _, replica := range replicas {
			if got := replica.Call(alice, "ping", "{}"); got.Status != want {
				t.Errorf("alice: %s", got.Body)
			}
			if got := replica.Call(bob, "ping", "{}"); got.Status != callbound.Succeeded {
				t.Errorf("bob: %s", got.Body)
			}
		}
		for i, session := range sessions {
			result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "ping"})
			if ran := err == nil && !result.IsError; ran != (want == callbound.Succeeded) {
				t.Errorf("session %d: %+v, %v", i, result, err)
			}
			if want == callbound.Denied {
				if list, err := session.ListTools(t.Context(), nil); err == nil && len(list.Tools) > 0 {
					t.Errorf("session %d lists %d tools", i, len(list.Tools))
				}
			}
		}
	}
	expect(callbound.Succeeded)
	request := replicas[0].Call(bob, "pay", "{}").CallID

	site.Run("suspend", "--sub", "alice", "--note", "laptop stolen")
	time.Sleep(time.Second)
	expect(callbound.Denied)
	if got := replicas[1].Do(alice, http.MethodPost, "/v1/calls/"+request+"/approve", ""); got.Code != http.StatusForbidden {
		t.Errorf("alice's approval: %s", got.Body)
	}
	approve := site.Command("approve", request)
	approve.Env = append(approve.Environ(), "CALLBOUND_TOKEN="+alice)
	if out, err := approve.CombinedOutput(); err == nil || !strings.Contains(string(out), "suspended") {
		t.Errorf("alice's approval by the command: %s", out)
	}
	if out := site.Run("suspend"); !strings.Contains(out, "laptop stolen") {
		t.Errorf("the list: %s", out)
	}
	out := site.Run("log", "--json", "--caller", "alice", "--status", "denied")
	if !strings.Contains(out, `"reason":"suspended"`) || !strings.Contains(out, `"agent":"helper"`) {
		t.Errorf("the log: %s", out)
	}
	out = site.Run("explain", replicas[0].Call(alice, "ping", "{}").CallID)
	if !strings.HasPrefix(out, "a request as alice: denied") || !strings.Contains(out, "no tool is known") {
		t.Errorf("the explanation: %s", out)
	}

	site.Run("suspend", "--sub", "alice", "--undo")
	time.Sleep(time.Second)
	expect(callbound.Succeeded)
	if got := replicas[1].Do(alice, http.MethodPost, "/v1/calls/"+request+"/approve", ""); got.Code != http.StatusOK {
		t.Errorf("alice's approval: %s", got.Body)
	}
}

func TestSuspensionHoldsWithTracingOn(t *testing.T) {
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(collector.Close)
	site := e2e.NewSite(t, "listen: 127.0.0.1:0"+tools(t))
	site.Env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL}
	alice := site.Token("alice")
	site.Serve() // It creates the journal.
	site.Run("suspend", "--sub", "alice")
	if got := site.Serve().Call(alice, "ping", "{}"); got.Status != callbound.Denied {
		t.Errorf("a suspended caller: %s", got.Body)
	}
}
