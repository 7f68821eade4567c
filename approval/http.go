package approval

import (
	"bytes"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/httpserver"
	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/journal"
)

// The paths at which to mount [Desk.Handler] on an [http.ServeMux].
const (
	ListPath    = "/v1/approvals"
	ApprovePath = "/v1/calls/{id}/approve"
	RejectPath  = "/v1/calls/{id}/reject"
)

// Limits on one page of the list, which always has room for one request, and on an answer's note.
const (
	maxListed      = 200
	maxListedBytes = 4 << 20
	maxNote        = 2000
)

// Access says how the handler is reached, as it does for the HTTP API.
type Access = httpserver.Access

// Handler serves the approvers' paths. It checks Host, Origin and the token itself.
func (d *Desk) Handler(access Access) (http.Handler, error) {
	front, err := httpserver.New(access)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	route := func(method, path string, serve func(http.ResponseWriter, *http.Request, callbound.Caller)) {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			switch approver, ok := front.Authenticate(w, r, d.gate); {
			case !ok, !httpserver.Allow(w, r, method):
			case !approver.HasScope(callbound.ApproveScope):
				// There is no challenge to step up: an agent's client would follow it, and get its agent the scope.
				httpserver.WriteError(w, http.StatusForbidden, callbound.Denied,
					"An approver's token needs the scope "+callbound.ApproveScope+".")
			default:
				serve(w, r, approver)
			}
		})
	}
	route(http.MethodGet, ListPath, d.list)
	route(http.MethodPost, ApprovePath, func(w http.ResponseWriter, r *http.Request, approver callbound.Caller) {
		d.answer(front, w, r, approver, true)
	})
	route(http.MethodPost, RejectPath, func(w http.ResponseWriter, r *http.Request, approver callbound.Caller) {
		d.answer(front, w, r, approver, false)
	})
	return front.Guard(mux), nil
}

// MarshalRequest writes what an approver sees of a call that asked for approval.
func MarshalRequest(call *journal.Call) ([]byte, error) {
	return strictjson.Marshal(struct {
		CallID    string               `json:"call_id"`
		Time      time.Time            `json:"time"`
		Expires   time.Time            `json:"expires"`
		Needed    int                  `json:"approvals_needed,omitzero"`
		Caller    string               `json:"caller"`
		Issuer    string               `json:"issuer"`
		Tool      string               `json:"tool"`
		Args      json.RawMessage      `json:"args"`
		Resources []callbound.Resource `json:"resources"`
		Filled    []string             `json:"filled,omitzero"`
		Redacted  []string             `json:"redacted,omitzero"`
	}{
		CallID: call.CallID, Time: call.Time, Expires: call.Request.Expires, Needed: StillNeeded(call),
		Caller: call.Caller.Subject(), Issuer: call.Caller.Issuer(),
		Tool: call.Tool, Args: call.Args, Resources: shownResources(call),
		Filled: call.Filled, Redacted: call.Redacted,
	})
}

func (d *Desk) list(w http.ResponseWriter, r *http.Request, approver callbound.Caller) {
	after := journal.Cursor(r.URL.Query().Get("after"))
	if err := after.Check(); err != nil {
		httpserver.WriteError(w, http.StatusBadRequest, callbound.Malformed,
			`"after" must be the "next" of an earlier page.`)
		return
	}
	var page struct {
		Approvals []json.RawMessage `json:"approvals"`
		Next      journal.Cursor    `json:"next,omitzero"`
	}
	var last journal.Cursor
	size := 0
	for call, err := range d.Pending(r.Context(), approver, after) {
		var item []byte
		if err == nil {
			item, err = MarshalRequest(call)
		}
		if err != nil {
			unavailable(w, err)
			return
		}
		size += len(item)
		if listed := len(page.Approvals); listed == maxListed || listed > 0 && size > maxListedBytes {
			page.Next = last
			break
		}
		page.Approvals = append(page.Approvals, item)
		last = call.Cursor()
	}
	reply(w, page)
}

func reply(w http.ResponseWriter, value any) {
	body, err := strictjson.Marshal(value)
	if err != nil {
		unavailable(w, err)
		return
	}
	httpserver.WriteJSON(w, http.StatusOK, body, []byte("\n"))
}

func (d *Desk) answer(
	front *httpserver.Front, w http.ResponseWriter, r *http.Request, approver callbound.Caller, approve bool,
) {
	body, refusal := front.ReadJSON(w, r, approver)
	if refusal != nil {
		httpserver.WriteError(w, refusal.Code, refusal.Status, "The answer was not taken: "+refusal.Message+".")
		return
	}
	defer body.Release()
	// Other members are refused, so that {"approve": false} or a changed amount is never taken for a plain yes.
	var given struct {
		Note string `json:"note"`
	}
	var unreadable error
	if len(bytes.TrimSpace(body.Bytes)) > 0 {
		unreadable = jsonv2.Unmarshal(body.Bytes, &given, jsonv2.RejectUnknownMembers(true))
	}
	if unreadable != nil || len(given.Note) > maxNote || r.URL.RawQuery != "" {
		httpserver.WriteError(w, http.StatusBadRequest, callbound.Malformed,
			`An answer has no query, and its body is empty or {"note": TEXT}, with at most 2,000 bytes of text.`)
		return
	}
	switch call, err := d.Answer(r.Context(), approver, r.PathValue("id"), approve, given.Note); {
	case errors.Is(err, journal.ErrNoCall), errors.Is(err, ErrForbidden):
		httpserver.WriteError(w, http.StatusForbidden, callbound.Denied,
			"There is no request with this id that you may answer. "+
				"Callers cannot answer their own, and GET /v1/approvals lists yours.")
	case errors.Is(err, journal.ErrSamePerson):
		httpserver.WriteError(w, http.StatusConflict, callbound.Stale,
			"You have approved this call already, and it needs another person.")
	case errors.Is(err, journal.ErrNotPending):
		httpserver.WriteError(w, http.StatusConflict, callbound.Stale,
			"The call is not waiting for approval: it never was, or its request has been answered or has lapsed.")
	case err != nil:
		unavailable(w, err)
	case StillNeeded(call) > 0:
		reply(w, map[string]any{"call_id": call.CallID, "approved": false, "approvals_needed": StillNeeded(call)})
	default:
		reply(w, map[string]any{"call_id": call.CallID, "approved": approve})
	}
}

func unavailable(w http.ResponseWriter, cause error) {
	slog.Warn("the journal could not be used for an approval", "error", cause)
	w.Header().Set("Retry-After", "1")
	httpserver.WriteError(w, http.StatusServiceUnavailable, callbound.Unavailable,
		"The journal cannot be used right now. Try again shortly.")
}
