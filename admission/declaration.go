package admission

import (
	"context"
	"encoding/json"
	"errors"
	"time"
)

// ErrOrphaned means that a gate's tools would leave live once keys or budgets in the journal with nothing to apply
// them, as after a rename. Serving those tools could pay twice, or refill a budget. So it is with live marks
// that another grouping would hide.
var ErrOrphaned = errors.New("keys, budgets or marks would be lost")

// A Declaration tells a journal which tools a gate is about to serve.
type Declaration struct {
	// Gate tells apart gates that share a journal and serve different tools. Replicas have the same.
	Gate  string
	Tools []Tool
	// Awaited has patterns, as for [path.Match], for the names of tools that are not known yet.
	Awaited []string
	// MarksPer is the text of the expression that groups marks. It is empty if the gate has no use for marks.
	MarksPer string
	// DryRun asks only for the error, and changes nothing.
	DryRun bool
	// WouldRefill, if set, is asked about each tool whose live budgets are from a journal of format 1, which does not say
	// what its limits were. It reports whether the tool's limits now would start afresh in their place.
	WouldRefill func(context.Context, ChargedCall) (bool, error)
	// WouldFree is the same for once keys. It reports whether the tool's Once now would give the call another key.
	WouldFree func(context.Context, ChargedCall) (bool, error)
}

// A ChargedCall is a tool's latest call that was charged to any limit, or that took a once key, as it was recorded.
type ChargedCall struct {
	Tool                    string
	Time                    time.Time
	Claims, Args, Resources json.RawMessage
	// Redacted means that some of the arguments or facts are left out.
	Redacted bool
	// Tallies are those that it was charged to, and that are still live.
	Tallies []Digest
	OnceKey Digest
}

// DefaultMarksPer is [Declaration.MarksPer] where marks are grouped by subject.
const DefaultMarksPer = "caller.sub"

// BudgetPrefix begins the [Tool.Name] of a budget that tools share.
const BudgetPrefix = "budget:"

// A Tool is what a journal needs to know of a tool, or of a shared budget.
type Tool struct {
	// Name is the name under which its keys and budgets are kept: the one that it had when it first took any.
	Name string
	// Once is the text of its expression, and empty if it has none.
	Once   string
	Limits []Limit
}

// A Limit has what a journal recognises a limit by, after an edit.
type Limit struct {
	// Name is its name in the journal, if it is new there and the name is free.
	Name string
	// Sum and Per are the texts of its expressions, and empty where it has none.
	Sum, Per string
	Window   time.Duration
}

// LimitNames has, by [Tool.Name], the name in the journal of each of the tool's limits.
// An edited limit keeps its name, and with it what was spent.
type LimitNames map[string][]string
