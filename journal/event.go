package journal

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/journal/internal/chain"
	"github.com/callbound/callbound/journal/internal/ledger"
	"github.com/callbound/callbound/journal/internal/store"
)

// A Kind says what an event records.
type Kind = chain.Kind

// The kinds of event that follow a call's first.
const (
	KindOutcome    = chain.KindOutcome
	KindApproval   = chain.KindApproval
	KindRejection  = chain.KindRejection
	KindSettlement = chain.KindSettlement
)

// A Call is a recorded call. Its Record has the present status.
type Call struct {
	callbound.Record
	// Admitted means that the call was recorded for sending.
	Admitted bool
	// InFlight means that it is Unknown only because its outcome is still to come: Deadline has not passed.
	InFlight bool
	Deadline time.Time
	// Probe means that `callbound check` made the call. See [AsProbe].
	Probe bool
	// Request is set on a call that asked for approval.
	Request *Request
	// ApprovedIn names the call whose approval this call had, and Resumes the round that it took over.
	ApprovedIn, Resumes string
	// Events are what was recorded about the call later.
	Events []Event
}

// A Request is a call's request for approval.
type Request struct {
	audit.RequestStatus
	Expires time.Time `json:"expires"`
	// Count is how many people must approve. It is zero where one is enough.
	Count int `json:"count,omitzero"`
	// Local means that the person at the gateway's machine answers.
	Local bool `json:"local"`
	// ByCaller means that the caller's own person does.
	ByCaller bool `json:"by_caller,omitzero"`
	// Covers names the calls that a standing answer would cover. It is empty if there can be none.
	Covers string `json:"covers,omitzero"`
}

// An Event is something that was recorded about a call after the call itself.
type Event struct {
	Kind Kind
	Time time.Time
	// Status is the call's status by this event.
	Status callbound.Status
	// By is whose word an approval, rejection or settlement is, and Note what they added.
	By       callbound.CallerID
	Note     string
	NoEffect bool
	// Span is set on an approval that is a standing answer.
	Span admission.Span
}

// begin fills the call from its first event, all but the policy's text.
func (c *Call) begin(e *chain.Event) (err error) {
	c.Record = callbound.Record{
		CallID: e.ID, Time: store.Time(e.Time), Tool: e.Tool, Args: json.RawMessage(e.Args),
		Filled: e.Filled, Redacted: e.Redacted, Trial: e.Trial,
		Policy: callbound.PolicyText{Digest: e.Policy}, Binding: callbound.Binding(e.Binding), InProcess: e.InProcess,
	}
	c.MarksRead = e.MarksRead
	c.Named = e.Named
	c.Gate = e.Gate
	c.Probe = e.Probe
	if e.Effect == callbound.Read.String() {
		c.Effect = callbound.Read
	}
	if e.Claims != nil {
		if c.Caller, err = callbound.ParseCaller(e.Claims); err != nil {
			return err
		}
	}
	for _, stored := range e.Resources {
		if stored.Facts != nil {
			facts, err := strictjson.Parse(stored.Facts)
			if err != nil {
				return fmt.Errorf("facts: %w", err)
			}
			stored.Resource.Facts, _ = facts.(map[string]any)
		}
		c.Resources = append(c.Resources, stored.Resource)
	}
	c.ApprovedIn = e.ApprovedIn
	c.Resumes = e.Resumes
	c.Admitted = e.Kind == chain.KindAdmitted
	if c.Admitted {
		c.Deadline = ledger.DeadlineOr(store.Time(e.Deadline), store.Time(e.Written))
	} else if e.Expires != 0 {
		c.Request = &Request{
			Expires: store.Time(e.Expires), Count: e.Count, Local: e.Local, ByCaller: e.ByCaller, Covers: e.Covers,
		}
	}
	return nil
}

// apply takes the call's events in the order of their rank.
func (c *Call) apply(e *chain.Event) {
	c.NoEffect = e.NoEffect || c.NoEffect && c.Status == e.Status && e.Correction == 0
	c.Status = e.Status
	c.Reason = e.Reason
	c.Marked = append(c.Marked, e.Marked...)
	for _, item := range e.Shown {
		c.Shown = append(c.Shown, item.Resource)
	}
	if e.Stage != "" {
		c.Detail = e.Detail
		for stage := range audit.NumStages {
			if stage.String() == e.Stage {
				c.Stage = stage
			}
			if int(stage) < len(e.Timings) {
				c.Timings[stage] = time.Duration(e.Timings[stage])
			}
		}
	}
	if !e.Kind.First() {
		c.Events = append(c.Events, Event{
			Kind: e.Kind, Time: store.Time(e.Written), Status: e.Status,
			By: callbound.CallerID(e.By), Note: e.Note, NoEffect: e.NoEffect, Span: admission.Span(e.Span),
		})
	}
}
