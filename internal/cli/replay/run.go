package replay

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/internal/gateway/deploy"
	"github.com/callbound/callbound/journal"
)

// A Kind is how a call's decision would differ.
type Kind string

// The kinds of change.
const (
	NewlyAllowed Kind = "newly_allowed"
	NewlyDenied  Kind = "newly_denied"
	// Changed is for a call that stays allowed, and would be sent, approved, limited or answered in another way.
	Changed    Kind = "changed"
	CannotTell Kind = "cannot_tell"
)

// A Change is a call that would be decided otherwise, or might be.
type Change struct {
	Kind      Kind      `json:"change"`
	CallID    string    `json:"call_id"`
	Time      time.Time `json:"time"`
	Caller    string    `json:"caller"`
	Tool      string    `json:"tool"`
	Resources []string  `json:"resources"`
	// Was is the call's recorded status.
	Was callbound.Status `json:"was"`
	// Why is the new refusal's reason, the old one's for a call that is newly allowed, what has changed,
	// or why there is no telling.
	Why    string `json:"why"`
	Detail string `json:"detail,omitempty"`
}

// A Tally counts the calls.
type Tally struct {
	Changed   map[Kind]int
	Unchanged int
	// Undecided calls ended before a rule could matter, or were probes.
	Undecided int
}

// Total counts all the calls.
func (t Tally) Total() int {
	total := t.Unchanged + t.Undecided
	for _, count := range t.Changed {
		total += count
	}
	return total
}

// Run decides each call again, in constant memory. It gives found each change, and tells progress of each batch.
func (d *Decider) Run(
	ctx context.Context,
	calls iter.Seq2[*journal.Call, error],
	found func(Change) error,
	progress func(Tally, time.Time),
) (Tally, error) {
	const batch = 4096
	tally := Tally{Changed: map[Kind]int{}}
	for call, err := range readAhead(calls) {
		if err != nil {
			return tally, err
		}
		if tally.Total()%batch == batch-1 {
			progress(tally, call.Time)
		}
		if !decidable(&call.Record) {
			tally.Undecided++
			continue
		}
		decision := d.Decide(ctx, &call.Record)
		if ctx.Err() != nil { // The decision would be a denial.
			return tally, ctx.Err()
		}
		kind, why, detail := d.compare(call, &decision)
		if kind == "" {
			tally.Unchanged++
			continue
		}
		change := newChange(&call.Record)
		change.Kind = kind
		change.Why = why
		change.Detail = detail
		tally.Changed[change.Kind]++
		if err := found(change); err != nil {
			return tally, err
		}
	}
	return tally, nil
}

// decidable leaves out calls that no configuration would have decided, such as a stranger's or one that met an outage.
func decidable(record *callbound.Record) bool {
	refused := record.Status == callbound.Denied && record.Reason != audit.ReasonSuspended ||
		record.Status == callbound.Invalid || record.Reason == audit.ReasonRepeat
	noArgs := record.Args == nil && record.Redacted == nil
	noObject := record.Status == callbound.Invalid && record.Reason == "" && noArgs
	metOutage := record.Stage == audit.StageResolve && record.Reason == audit.ReasonSourceError
	return record.Policy.Text != deploy.ProbePolicy && !noObject && !metOutage && (refused || Allowed(record))
}

// compare returns no kind for a call that would fare as it did.
func (d *Decider) compare(then *journal.Call, now *Decision) (kind Kind, why, detail string) {
	wasAllowed := Allowed(&then.Record)
	switch {
	case now.Uncertainty != "":
		return CannotTell, now.Uncertainty, ""
	case now.Allowed && !wasAllowed:
		return NewlyAllowed, refusalOf(&then.Record), then.Detail
	case wasAllowed && !now.Allowed:
		return NewlyDenied, refusalOf(&now.Record), now.Record.Detail
	case wasAllowed:
		if why := d.tools[then.Tool].otherHandling(then, now); why != "" {
			return Changed, why, ""
		}
	}
	return "", "", ""
}

func refusalOf(record *callbound.Record) string {
	return cmp.Or(string(record.Reason), string(record.Status))
}

func newChange(then *callbound.Record) Change {
	change := Change{
		CallID: then.CallID,
		Time:   then.Time,
		Caller: then.Caller.Subject(),
		Tool:   then.Tool,
		Was:    then.Status,
	}
	for _, r := range then.Resources {
		change.Resources = append(change.Resources, r.Name())
	}
	return change
}
