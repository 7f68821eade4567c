package journal

import (
	"encoding/json"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/journal/internal/chain"
)

type callJSON struct {
	CallID     string               `json:"call_id"`
	Time       time.Time            `json:"time"`
	Caller     string               `json:"caller"`
	Issuer     string               `json:"issuer"`
	Agent      string               `json:"agent,omitzero"`
	Tool       string               `json:"tool"`
	Effect     string               `json:"effect"`
	Args       jsontext.Value       `json:"args"`
	Resources  jsontext.Value       `json:"resources"`
	Shown      []callbound.Resource `json:"shown,omitzero"`
	MarksRead  audit.MarksRead      `json:"marks_read,omitzero"`
	Marked     []string             `json:"marked,omitzero"`
	Named      []string             `json:"named,omitzero"`
	Probe      bool                 `json:"probe,omitzero"`
	Policy     string               `json:"policy"`
	Binding    string               `json:"binding"`
	Strength   string               `json:"strength"`
	InProcess  bool                 `json:"in_process,omitzero"`
	Status     callbound.Status     `json:"status"`
	Reason     audit.Reason         `json:"reason"`
	Stage      string               `json:"stage"`
	Detail     string               `json:"detail,omitzero"`
	Trial      audit.Trial          `json:"trial,omitzero"`
	InFlight   bool                 `json:"in_flight,omitzero"`
	NoEffect   bool                 `json:"no_effect,omitzero"`
	Filled     []string             `json:"filled,omitzero"`
	Redacted   []string             `json:"redacted,omitzero"`
	Request    *Request             `json:"approval,omitzero"`
	ApprovedIn string               `json:"approved_in,omitzero"`
	Resumes    string               `json:"resumes,omitzero"`
	Claims     jsontext.Value       `json:"claims"`
	Timings    map[string]int64     `json:"timings_ns"`
	Events     []eventJSON          `json:"events"`
}

type eventJSON struct {
	Kind     Kind             `json:"kind"`
	Time     time.Time        `json:"time"`
	Status   callbound.Status `json:"status"`
	By       chain.Person     `json:"by,omitzero"`
	Note     string           `json:"note,omitzero"`
	NoEffect bool             `json:"no_effect,omitzero"`
	Span     string           `json:"span,omitzero"`
}

var _ json.Marshaler = (*Call)(nil)

// MarshalJSON writes the operator's account of the call, as `callbound log --json` prints it.
// It names the policy by its digest.
func (c *Call) MarshalJSON() (_ []byte, err error) {
	out := callJSON{
		CallID: c.CallID, Time: c.Time, Caller: c.Caller.Subject(), Issuer: c.Caller.Issuer(),
		Agent: c.Caller.Agent(), Tool: c.Tool, Effect: c.Effect.String(), Args: jsontext.Value(c.Args),
		Policy: c.Policy.Digest, Binding: string(c.Binding), Strength: c.Binding.Strength(),
		InProcess: c.InProcess,
		Status:    c.Status, Reason: c.Reason, Stage: c.Stage.String(), Detail: c.Detail,
		InFlight: c.InFlight, NoEffect: c.NoEffect, Filled: c.Filled, Redacted: c.Redacted,
		Named: c.Named, Probe: c.Probe,
		Request: c.Request, ApprovedIn: c.ApprovedIn, Resumes: c.Resumes, Trial: c.Trial,
		Claims: jsontext.Value(c.Caller.ClaimsJSON()), Timings: timingsByStage(c.Timings[:]), Shown: c.Shown,
		MarksRead: c.MarksRead, Marked: c.Marked,
	}
	if out.Resources, err = strictjson.Marshal(c.Resources); err != nil {
		return nil, err
	}
	for _, e := range c.Events {
		event := eventJSON{e.Kind, e.Time, e.Status, chain.Person(e.By), e.Note, e.NoEffect, string(e.Span)}
		out.Events = append(out.Events, event)
	}
	return jsonv2.Marshal(&out, jsonv2.Deterministic(true))
}

// timingsByStage leaves out the stages that took no time.
func timingsByStage[Nanos ~int64](timings []Nanos) map[string]int64 {
	byStage := map[string]int64{}
	for stage, spent := range timings {
		if spent != 0 && stage < int(audit.NumStages) {
			byStage[audit.Stage(stage).String()] = int64(spent)
		}
	}
	return byStage
}
