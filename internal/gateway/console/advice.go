package console

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/journal"
)

// advice is what an operator can do about a call.
type advice struct {
	Next string
	// Upstream is the one that the call could not use.
	Upstream  string
	StillDown bool
	// Changes are between the facts of a stale call and those that a later call read.
	Changes []factChange
}

type factChange struct{ Fact, Was, Now, SeenIn string }

func (c *Console) advise(v *visit, call *journal.Call) advice {
	if call.InFlight || call.Request != nil || call.Settlements() > 0 || call.Probe {
		return advice{}
	}
	a := advice{Next: cmp.Or(nextByReason[call.Reason], nextByStatus[call.Status])}
	if call.Status == callbound.Unknown && call.Effect == callbound.Read {
		a.Next = "It is a read, so the caller can send it again."
	}
	if a.Upstream = upstreamAtFault(v.deployment, &call.Record); a.Upstream != "" {
		_, a.StillDown = c.outages(v.deployment)[a.Upstream]
	}
	if call.Status == callbound.Stale {
		const mostResources = 5
		for _, r := range call.Resources[:min(len(call.Resources), mostResources)] {
			a.Changes = append(a.Changes, c.changesSince(v, call, r)...)
		}
	}
	return a
}

// changesSince compares a resource's facts with those in the next call that read it in another state.
func (c *Console) changesSince(v *visit, call *journal.Call, was callbound.Resource) []factChange {
	q := journal.Query{Resource: was.Name(), Since: call.Time.Add(time.Nanosecond), Limit: 10}
	for later, err := range c.Journal.Search(v.Context(), q) {
		if err != nil {
			return nil
		}
		for _, now := range later.Resources {
			if now.Type != was.Type || now.ID != was.ID || now.Facts == nil {
				continue
			}
			if changes := compareFacts(was, now, later.CallID); len(changes) > 0 {
				return changes
			}
		}
	}
	return nil
}

// compareFacts leaves out a fact that only one call has, since another tool may redact it.
func compareFacts(was, now callbound.Resource, seenIn string) (changes []factChange) {
	for _, name := range slices.Sorted(maps.Keys(was.Facts)) {
		if value, has := now.Facts[name]; has && !strictjson.Equal(was.Facts[name], value) {
			before, _ := strictjson.Append(nil, was.Facts[name]) // The journal parsed both.
			after, _ := strictjson.Append(nil, value)
			changes = append(changes, factChange{was.Role + "." + name, string(before), string(after), seenIn})
		}
	}
	return changes
}

const mendTheRule = "Mend the rule, or the fact or claim that it lacks, and reload. " +
	"Until then it refuses every call like this one."

var nextByStatus = map[callbound.Status]string{
	callbound.Unauthenticated: "The client needs a fresh token for this gateway, from an issuer under `auth`.",
	callbound.Malformed:       "The client must mend how it writes its calls.",
	callbound.Invalid:         "The agent was told what to mend. If the call was right, widen the schema.",
	callbound.NeedsSignIn:     "The caller was given a link to sign in, and can then send it again.",
	callbound.Stale:           "The caller can send it again, and it is then decided on the new facts.",
	callbound.Failed:          "The executor's own log has the cause. Its answer went to the caller.",
	callbound.Unknown:         "Find out from the executor whether it took effect, and then settle it.",
	callbound.Accepted:        "Once the executor has finished, you can settle it.",
}

var nextByReason = map[audit.Reason]string{
	audit.ReasonNotFound:        "Check the id, and that the gateway's own account at the source can read it.",
	audit.ReasonPolicyDenied:    "If this caller should be allowed, change the rule or the facts that it read.",
	audit.ReasonRequirement:     "If the call should go through, change the tool's `require`.",
	audit.ReasonPolicyError:     mendTheRule,
	audit.ReasonBadDecision:     mendTheRule,
	audit.ReasonNoDecision:      "If this caller should be allowed, add a case for them to the rule.",
	audit.ReasonMissingScope:    "The client must ask its issuer for the tool's scopes.",
	audit.ReasonSuspended:       "`callbound suspend` lists the suspensions, and can end this one.",
	audit.ReasonUnknownTool:     "If the tool should exist, add it under `tools`.",
	audit.ReasonAuthError:       "See that the gateway can reach the issuer.",
	audit.ReasonToolHeld:        "The tool's page says why it is held, and how to have it served.",
	audit.ReasonOverloaded:      "If this goes on, raise `max_in_flight` or add a replica.",
	audit.ReasonSourceError:     "Once the source answers, the caller can send it again.",
	audit.ReasonNotSent:         "Once the upstream answers, the caller can send it again.",
	audit.ReasonNoVersion:       "Give the resource a `version`, or the tool another `bind`.",
	audit.ReasonLockBusy:        "The caller can send it again. The resource's other calls show which write held it.",
	audit.ReasonJournalError:    "See that the journal's database answers, and that its disk has room.",
	audit.ReasonOverLimit:       "The caller can send it again once the window has moved on.",
	audit.ReasonTooManyRequests: "Answer the caller's waiting requests, or let them lapse.",
	audit.ReasonTooManyMarks:    "Clear the caller's marks once their agent has forgotten what it read.",
	audit.ReasonRepeatHeld:      "Wait for the earlier call, or settle it if it is unknown.",
	audit.ReasonKeyReused:       "A different call needs a new key.",
}
