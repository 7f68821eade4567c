package journal

import (
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/journal/internal/chain"
	"github.com/callbound/callbound/journal/internal/store"
)

// feedJSON has the names of `log --json`. Its own members hide the body's of the same name.
type feedJSON struct {
	Cursor  string    `json:"cursor"`
	EventID string    `json:"event_id,omitzero"`
	Kind    Kind      `json:"kind"`
	Written time.Time `json:"written"`

	CallID string           `json:"call_id,omitzero"`
	Time   time.Time        `json:"time,omitzero"`
	Caller string           `json:"caller,omitzero"`
	Issuer string           `json:"issuer,omitzero"`
	Agent  string           `json:"agent,omitzero"`
	Tool   string           `json:"tool,omitzero"`
	On     []string         `json:"on,omitempty"`
	Status callbound.Status `json:"status,omitzero"`
	Reason audit.Reason     `json:"reason,omitzero"`
	Probe  bool             `json:"probe,omitzero"`
	// Correction counts the settlements of the call before this one.
	Correction uint8 `json:"correction,omitzero"`

	Deadline time.Time        `json:"deadline,omitzero"`
	Expires  time.Time        `json:"expires,omitzero"`
	Timings  map[string]int64 `json:"timings_ns,omitempty"`
	chain.Body
}

// MarshalJSON writes the event as `callbound log --events` prints it.
func (e *FeedEvent) MarshalJSON() ([]byte, error) {
	event := e.item.Event
	out := feedJSON{
		Cursor: e.Cursor, EventID: e.ID, Kind: e.Kind, Written: store.Time(event.Written), CallID: e.CallID,
		Caller: event.Subject, Tool: event.Tool, On: event.On, Status: event.Status, Reason: event.Reason,
		Probe: event.Probe, Correction: event.Correction,
		Deadline: store.Time(event.Deadline), Expires: store.Time(event.Expires),
		Timings: timingsByStage(event.Timings), Body: event.Body,
	}
	if e.CallID != "" {
		out.Time = store.Time(event.Time)
	}
	if event.Claims != nil {
		caller, err := callbound.ParseCaller(event.Claims)
		if err != nil {
			return nil, err
		}
		out.Issuer = caller.Issuer()
		out.Agent = caller.Agent()
	}
	out.Body.Timings = nil
	return jsonv2.Marshal(&out, jsonv2.Deterministic(true), jsontext.PreserveRawStrings(true))
}
