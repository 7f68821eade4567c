package httpserver

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/text/httptext"
)

// Guard runs next for the requests that [Front.Admit] lets through.
func (f *Front) Guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if f.Admit(w, r) {
			next.ServeHTTP(w, r)
		}
	})
}

// Admit checks Host and Origin, which stops DNS rebinding and other sites' pages, and sets the CORS headers.
// If it returns false it has answered: with a refusal, or with what needs no token (a preflight, the metadata).
func (f *Front) Admit(w http.ResponseWriter, r *http.Request) bool {
	if !f.checkSite(w, r) {
		return false
	}
	resource, isMetadata := strings.CutPrefix(r.URL.Path, MetadataPath)
	if isMetadata {
		f.serveMetadata(w, r, resource)
	}
	return !isMetadata
}

func (f *Front) checkSite(w http.ResponseWriter, r *http.Request) bool {
	if !f.acceptsHost(r.Host) {
		forbid(w, r, fmt.Sprintf("The host %.100q is not accepted. "+
			"If it is this gateway's name, add it to `hosts` in the configuration.", r.Host))
		return false
	}
	origins := r.Header["Origin"]
	if len(origins) == 0 {
		return true
	}
	if len(origins) > 1 || !f.acceptsOrigin(origins[0]) {
		forbid(w, r, fmt.Sprintf("The origin %.100q is not accepted. "+
			"To let its pages call this gateway, add it to `origins` in the configuration.",
			strings.Join(origins, ", ")))
		return false
	}
	header := w.Header()
	header.Set("Access-Control-Allow-Origin", origins[0])
	header.Set("Vary", "Origin")
	if r.Method != http.MethodOptions {
		header.Set("Access-Control-Expose-Headers",
			"WWW-Authenticate, Mcp-Session-Id, MCP-Protocol-Version, Retry-After")
		return true
	}
	// The names asked for are echoed, since CORS has no pattern that could stand for Mcp-Param-*.
	header["Access-Control-Allow-Headers"] = r.Header["Access-Control-Request-Headers"]
	header.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	header.Set("Access-Control-Max-Age", "600")
	header.Add("Vary", "Access-Control-Request-Headers")
	w.WriteHeader(http.StatusNoContent)
	return false
}

func forbid(w http.ResponseWriter, r *http.Request, message string) {
	leaveUnread(w, r)
	WriteError(w, http.StatusForbidden, callbound.Denied, message)
}

func (f *Front) acceptsHost(host string) bool {
	u := url.URL{Host: strings.ToLower(host)}
	name := u.Hostname()
	return f.hosts[name] || f.hosts[u.Host] || httptext.IsLoopback(name)
}

func (f *Front) acceptsOrigin(origin string) bool {
	if f.origins[strings.ToLower(origin)] {
		return true
	}
	u, ok := parseAddress(origin)
	return ok && u.Path == "" && httptext.IsLoopback(u.Hostname())
}
