package api

import (
	"bytes"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/httpserver"
	"github.com/callbound/callbound/internal/mcpwire"
)

// codeFor keeps 5xx for calls that surely did nothing, because clients and proxies retry those by themselves.
func codeFor(outcome callbound.Outcome) int {
	switch {
	case outcome.UnknownTool:
		return http.StatusNotFound
	case outcome.TooLarge:
		return http.StatusRequestEntityTooLarge
	}
	switch outcome.Status {
	case callbound.Succeeded:
		return http.StatusOK
	case callbound.Accepted, callbound.NeedsApproval:
		return http.StatusAccepted
	case callbound.Unauthenticated:
		return http.StatusUnauthorized
	case callbound.Malformed:
		return http.StatusBadRequest
	case callbound.Invalid:
		return http.StatusUnprocessableEntity
	case callbound.Denied, callbound.NeedsSignIn:
		return http.StatusForbidden
	case callbound.Limited:
		return http.StatusTooManyRequests
	case callbound.Unavailable:
		return http.StatusServiceUnavailable
	case callbound.Stale:
		return http.StatusConflict
	default:
		return http.StatusFailedDependency
	}
}

func setRetryAfter(w http.ResponseWriter, outcome callbound.Outcome) {
	if !outcome.RetryAt.IsZero() || outcome.Status == callbound.Unavailable && !outcome.Permanent {
		seconds := max(1, math.Ceil(time.Until(outcome.RetryAt).Seconds()))
		w.Header().Set("Retry-After", strconv.Itoa(int(seconds)))
	}
}

// reply writes the outcome. A result has been checked, and may be large, so it follows the rest without being read
// or copied again.
func reply(w http.ResponseWriter, code int, outcome callbound.Outcome) {
	summary := mcpwire.SummaryOf(outcome)
	summary.Message = outcome.Message
	summary.Errors = outcome.Errors
	head := summary.JSON()
	if len(outcome.Result.JSON) == 0 {
		httpserver.WriteJSON(w, code, append(head, '\n'))
		return
	}
	head = append(bytes.TrimSuffix(head, []byte("}")), `,"result":`...)
	httpserver.WriteJSON(w, code, head, outcome.Result.JSON, []byte("}\n"))
}
