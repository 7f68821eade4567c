package httpserver

import (
	"net/http"
	"strconv"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/mcpwire"
)

// WriteJSON answers with the parts as one JSON body, which no cache may keep.
func WriteJSON(w http.ResponseWriter, code int, parts ...[]byte) {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Content-Length", strconv.Itoa(length))
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(code)
	for _, part := range parts {
		w.Write(part)
	}
}

// WriteError answers {"status", "message"}, for a request that did not become a call.
func WriteError(w http.ResponseWriter, code int, status callbound.Status, message string) {
	writeRefusal(w, code, callbound.Outcome{Status: status, Message: message})
}

// Allow reports whether the request has the method, and answers it with 405 if not.
func Allow(w http.ResponseWriter, r *http.Request, method string) bool {
	if r.Method != method {
		w.Header().Set("Allow", method)
		WriteError(w, http.StatusMethodNotAllowed, callbound.Malformed, "This path takes "+method+" only.")
	}
	return r.Method == method
}

func writeRefusal(w http.ResponseWriter, code int, outcome callbound.Outcome) {
	refusal := mcpwire.Summary{Status: outcome.Status}
	if outcome.CallID != "" {
		refusal = mcpwire.SummaryOf(outcome)
	}
	refusal.Message = outcome.Message
	WriteJSON(w, code, refusal.JSON(), []byte("\n"))
}

// leaveUnread makes a refusal go out at once. Otherwise net/http first waits for the request's body.
func leaveUnread(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength != 0 && r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close")
	}
}
