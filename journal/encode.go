package journal

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/journal/internal/chain"
	"github.com/callbound/callbound/journal/internal/store"
)

// headOf returns the head of an event of the record's call.
func headOf(kind Kind, r *callbound.Record, status callbound.Status, reason audit.Reason) chain.Head {
	head := chain.Head{
		Kind: kind, ID: r.CallID, Time: store.Nanos(r.Time), Subject: r.Caller.Subject(), Tool: r.Tool,
		Status: status, Reason: reason,
	}
	head.On = resourceNames(r)
	return head
}

// progressOf returns a body that says how far the call has come.
func progressOf(r *callbound.Record) chain.Body {
	timings := make([]int64, len(r.Timings))
	for stage, spent := range r.Timings {
		timings[stage] = int64(spent)
	}
	body := chain.Body{Stage: min(r.Stage, audit.StageReport).String(), Detail: r.Detail, Timings: timings}
	body.Marked = r.Marked
	for _, item := range r.Shown {
		body.Shown = append(body.Shown, chain.Resource{Resource: item})
	}
	return body
}

// encodeCall returns the line of a call's first event, which holds the call itself.
func encodeCall(head chain.Head, r *callbound.Record, terms *admission.Terms) ([]byte, error) {
	if r.CallID == "" {
		return nil, errors.New("the record has no call id")
	}
	e := &chain.Event{Head: head, Body: progressOf(r)}
	e.Effect = r.Effect.String()
	e.Claims = jsontext.Value(r.Caller.ClaimsJSON())
	e.Filled = r.Filled
	e.Named = r.Named
	e.MarksRead = r.MarksRead
	e.Redacted = r.Redacted
	e.Policy = r.Policy.Digest
	e.Trial = r.Trial
	e.Binding = string(r.Binding)
	e.InProcess = r.InProcess
	e.Deadline = store.Nanos(terms.Deadline)
	if len(r.Args) > 0 {
		e.Args = jsontext.Value(r.Args)
	}
	if terms.Approval != nil {
		e.Expires = store.Nanos(terms.Approval.Expires)
		e.Local = terms.Approval.Local
		e.ByCaller = terms.Approval.ByCaller
		e.Covers = terms.Approval.Covers
		e.Gate = r.Gate
		if terms.Approval.Count > 1 {
			e.Count = terms.Approval.Count
		}
	}
	for _, resource := range r.Resources {
		stored := chain.Resource{Resource: resource}
		if resource.Facts != nil {
			facts, err := strictjson.Append(make([]byte, 0, 128), resource.Facts)
			if err != nil {
				return nil, fmt.Errorf("the call cannot be recorded: the facts of the role %s: %w", resource.Role, err)
			}
			stored.Facts = facts
		}
		e.Resources = append(e.Resources, stored)
	}
	line, err := e.Encode()
	if err != nil {
		return nil, fmt.Errorf("the call cannot be recorded: the arguments are not JSON: %w", err)
	}
	return line, nil
}

// encodePlain returns the line of an event that has only texts and numbers, which cannot fail.
func encodePlain(head chain.Head, body chain.Body) []byte {
	line, _ := (&chain.Event{Head: head, Body: body}).Encode()
	return line
}

// encode returns the line that records a person's word on a call.
func (e Event) encode(call *Call, reason audit.Reason) []byte {
	body := chain.Body{By: chain.Person(e.By), Note: e.Note, NoEffect: e.NoEffect, Span: string(e.Span)}
	head := headOf(e.Kind, &call.Record, e.Status, reason)
	head.Probe = call.Probe
	head.Correction = uint8(call.Settlements())
	return encodePlain(head, body)
}

// note returns the line that records somebody's word on no call.
func (j *Journal) note(kind Kind, by callbound.CallerID, text string) []byte {
	return j.noteWith(kind, chain.Body{By: chain.Person(by), Note: text})
}

func (j *Journal) noteWith(kind Kind, body chain.Body) []byte {
	return encodePlain(chain.Head{Kind: kind, Time: store.Nanos(j.now())}, body)
}
