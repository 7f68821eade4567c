// Package together_test uses two features at once, to show that neither turns off what the other guarantees.
package together_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/testing/e2e"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const iban = "DE02120300000000202051"

// withAPI begins a configuration whose upstream api answers every request with one vendor.
func withAPI(t *testing.T) string {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id": "v-1", "name": "Acme", "iban": %q}`, iban)
	}))
	t.Cleanup(api.Close)
	return fmt.Sprintf("listen: 127.0.0.1:0\nupstreams:\n  api: {http: %q}\n", api.URL)
}

// post is the start of a tool that takes any arguments.
const post = "upstream: api, request: POST /, schema: {type: object}"

func wantStatus(t *testing.T, reply e2e.Reply, want callbound.Status) e2e.Reply {
	t.Helper()
	if reply.Status != want {
		t.Fatalf("want %s, got %s", want, reply.Body)
	}
	return reply
}

// wantText checks that text has each part, or lacks one that starts with "!".
func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if bare, absent := strings.CutPrefix(part, "!"); strings.Contains(text, bare) == absent {
			t.Errorf("want %q in: %.3000s", part, text)
		}
	}
}

// headers adds itself to each request.
type headers map[string]string

func (h headers) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	for name, value := range h {
		r.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(r)
}

func connect(t *testing.T, server *e2e.Server, token string, options *sdk.ClientOptions) *sdk.ClientSession {
	t.Helper()
	client := &http.Client{Transport: headers{"Authorization": "Bearer " + token}}
	transport := &sdk.StreamableClientTransport{Endpoint: server.URL + "/mcp", HTTPClient: client}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, options).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })
	return session
}
