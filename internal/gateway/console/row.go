package console

import (
	"strings"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/journal"
)

// A row keeps little of a call, whose arguments may be large.
type row struct {
	ID, Tool string
	// Caller is the subject. Name is what people call them, and Person adds what tells namesakes apart.
	Caller, Name, Person string
	Resource             string
	MoreResources        int
	Time                 time.Time
	// Label is the status, or what says more: that the call is in flight, or the state of its request.
	Label           string
	Tone            tone
	InFlight, Probe bool
	// Stopped means that the call ended at Stage, for Reason.
	Stopped bool
	Stage   audit.Stage
	Reason  string
	Took    time.Duration
}

var requestTones = map[audit.RequestState]tone{
	audit.RequestApproved: waiting, audit.RequestSpent: done,
	audit.RequestRejected: refused, audit.RequestLapsed: refused, audit.RequestOvertaken: refused,
}

func rowOf(call *journal.Call) row {
	r := row{
		ID: call.CallID, Tool: call.Tool, Time: call.Time, InFlight: call.InFlight, Probe: call.Probe,
		Caller: call.Caller.Subject(), Name: shortNameOf(call.Caller), Person: nameOf(call.Caller),
		Label: string(call.Status), Tone: toneOf(call.Status), Stage: call.Stage, Reason: string(call.Reason),
	}
	switch {
	case call.InFlight:
		r.Label = "in flight"
		r.Tone = inFlight
	case call.Request != nil && call.Request.State != audit.RequestWaiting:
		r.Label = string(call.Request.State)
		r.Tone = requestTones[call.Request.State]
	case call.Reason == audit.ReasonPolicyError || call.Reason == audit.ReasonBadDecision:
		r.Tone = trouble
	}
	if isUnreported(call) {
		r.Stage = audit.StageExecute
		r.Reason = "no outcome"
	}
	r.Stopped = r.Tone != done && !call.InFlight
	var names []string
	for _, resource := range call.Resources {
		if !resource.OfCaller {
			names = append(names, resource.Name())
		}
	}
	if names = append(names, call.Named...); len(names) > 0 {
		r.Resource = names[0]
		r.MoreResources = len(names) - 1
	}
	for _, timing := range call.Timings {
		r.Took += timing
	}
	return r
}

func firstClaim(person callbound.Caller, claims ...string) string {
	for _, claim := range claims {
		if text, _ := person.Claims()[claim].(string); strings.TrimSpace(text) != "" {
			return text
		}
	}
	return ""
}

// shortNameOf prefers the claims that a provider keeps unique. People can often choose their own `name`.
func shortNameOf(person callbound.Caller) string {
	return firstClaim(person, "email", "upn", "preferred_username", "name", "sub")
}

// nameOf never gives `name` alone.
func nameOf(person callbound.Caller) string {
	name := firstClaim(person, "name")
	account := firstClaim(person, "email", "upn", "preferred_username", "sub")
	if name == "" || name == account {
		return account
	}
	return showShort(name) + " (" + account + ")"
}
