package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/journal/internal/store"
)

// A limit has no name in a configuration, and its tallies are found by one. So the journal remembers each tool's
// limits, and when they are declared again works out which earlier limit each one is.
//
// Two limits can be the same only if they have the same `per`, and both sum or both count: otherwise what was spent
// under the one says nothing about the other. Among those, the most alike are paired first. A limit that is left
// over is new, and starts empty. If an earlier one is left over too, and something is still spent of it, the edit
// would be a refill, and is refused.

// A storedLimit is a row of callbound_limits.
type storedLimit struct {
	admission.Limit
	// inUse means that the last declaration had it. A limit that was removed can come back.
	inUse bool
}

// readLimits returns the limits that a gate last declared for a tool. Tallies belong to the tool's name, so a gate that
// is new to the tool, as after a change of its own name, gets another gate's. from is the gate whose they are.
func readLimits(
	ctx context.Context, q store.Querier, gate, tool string,
) (limits []storedLimit, from string, err error) {
	var l storedLimit
	err = store.Each(ctx, q, `SELECT gate, name, sum_text, per_text, window_nanos, in_use FROM callbound_limits
		WHERE owner = $2 AND gate = (SELECT gate FROM callbound_limits WHERE owner = $2 ORDER BY gate <> $1, gate LIMIT 1)
		ORDER BY place`,
		[]any{gate, tool}, []any{&from, &l.Name, &l.Sum, &l.Per, (*int64)(&l.Window), &l.inUse}, func() error {
			limits = append(limits, l)
			return nil
		})
	return limits, from, err
}

func writeLimits(tx *store.Tx, gate, tool string, limits []storedLimit) error {
	if err := tx.Exec(`DELETE FROM callbound_limits WHERE gate = $1 AND owner = $2`, gate, tool); err != nil {
		return err
	}
	for place, l := range limits {
		err := tx.Exec(`INSERT INTO callbound_limits VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
			gate, tool, place, l.Name, l.Sum, l.Per, int64(l.Window), l.inUse)
		if err != nil {
			return err
		}
	}
	return nil
}

// likenesses are tried in order.
var likenesses = []func(a, b admission.Limit) bool{
	func(a, b admission.Limit) bool { return a.Sum == b.Sum && a.Window == b.Window },
	func(a, b admission.Limit) bool { return a.Sum == b.Sum },
	func(a, b admission.Limit) bool { return (a.Sum == "") == (b.Sum == "") },
}

// pairLimits returns, for each declared limit, the stored one that it is, or nil. It also returns the stored limits
// that are left over.
func pairLimits(declared []admission.Limit, stored []storedLimit) (pairs []*storedLimit, left []storedLimit) {
	// Among equals the longest windows are paired first, since they have the most to lose.
	left = slices.Clone(stored)
	slices.SortStableFunc(left, func(a, b storedLimit) int { return cmp.Compare(b.Window, a.Window) })
	order := make([]int, len(declared))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(declared[b].Window, declared[a].Window) })

	pairs = make([]*storedLimit, len(declared))
	for _, inUse := range []bool{true, false} {
		for _, alike := range likenesses {
			for _, i := range order {
				match := slices.IndexFunc(left, func(s storedLimit) bool {
					return s.inUse == inUse && s.Per == declared[i].Per && alike(s.Limit, declared[i])
				})
				if pairs[i] == nil && match >= 0 {
					pairs[i] = new(left[match])
					left = slices.Delete(left, match, match+1)
				}
			}
		}
	}
	return pairs, left
}

// planLimits names a tool's limits, and notes what must be stored.
func (p *Plan) planLimits(ctx context.Context, q store.Querier, tool admission.Tool) error {
	stored, from, err := readLimits(ctx, q, p.gate, tool.Name)
	if err != nil {
		return err
	}
	pairs, left := pairLimits(tool.Limits, stored)
	var next []storedLimit
	var anyNew bool
	for i, limit := range tool.Limits {
		earlier := pairs[i]
		if earlier == nil {
			limit.Name = freeName(limit.Name, slices.Concat(stored, next))
		} else {
			limit.Name = earlier.Name
		}
		anyNew = anyNew || earlier == nil || !earlier.inUse
		if earlier != nil && limit.Window > earlier.Window {
			p.lengthened[tool.Name] = append(p.lengthened[tool.Name], limit)
		}
		next = append(next, storedLimit{limit, true})
		p.Names[tool.Name] = append(p.Names[tool.Name], limit.Name)
	}
	for _, l := range left {
		spent, err := p.isSpent(ctx, q, tool.Name, l.Limit)
		switch {
		case err != nil:
			return err
		case spent && anyNew:
			return refillError(tool.Name, l.Limit)
		case spent || l.inUse: // Calls may still be charging a limit that is in use.
			next = append(next, storedLimit{l.Limit, false})
		}
	}
	if from != p.gate || !slices.Equal(stored, next) {
		p.limits[tool.Name] = next
	}
	return nil
}

// isSpent reports whether a tool has spent anything of a limit within its window.
func (p *Plan) isSpent(ctx context.Context, q store.Querier, tool string, l admission.Limit) (bool, error) {
	now := store.Nanos(p.now)
	if !strings.HasPrefix(l.Per, admission.BudgetPrefix) {
		return store.One(ctx, q, `SELECT 1 FROM callbound_tallies WHERE `+ofLimit+` AND total <> '0' LIMIT 1`,
			[]any{tool, l.Name, now}, new(int))
	}
	// It is the tool's share of the budget that Per names.
	return store.One(ctx, q, `SELECT 1 FROM callbound_tallies AS t JOIN callbound_charges AS c ON c.tally = t.tally
		WHERE t.owner = $1 AND c.spender = $2 AND t.expires > $3
		AND c.charged > $3 - (SELECT max(window_nanos) FROM callbound_limits WHERE owner = $1) LIMIT 1`,
		[]any{l.Per, tool, now}, new(int))
}

// ofLimit selects the tallies of the tool $1 and its limit $2 that are live at $3. Those of format 1 name no limit.
const ofLimit = `owner = $1 AND (limit_name = $2 OR limit_name IS NULL) AND expires > $3`

func freeName(name string, taken []storedLimit) string {
	for slices.ContainsFunc(taken, func(l storedLimit) bool { return l.Name == name }) {
		name += "+"
	}
	return name
}

func refillError(tool string, l admission.Limit) error {
	if budget, ok := strings.CutPrefix(tool, admission.BudgetPrefix); ok {
		return fmt.Errorf("%w: what was spent of the budget %q cannot be carried over to another `per`; keep it "+
			"beside a new budget until its window has passed, or start afresh with `callbound log forget --tool %s`",
			admission.ErrOrphaned, budget, tool)
	}
	if budget, ok := strings.CutPrefix(l.Per, admission.BudgetPrefix); ok {
		return fmt.Errorf("%w: the tool %q has spent of the budget %q, and that cannot be carried over to another "+
			"budget or a limit; keep the old budget beside the new one until its window has passed, or start afresh "+
			"with `callbound log forget --tool %[2]s --budgets`", admission.ErrOrphaned, tool, budget)
	}
	return fmt.Errorf("%w: the tool %q had a limit on %s per %s over %s, and what was spent of it cannot be carried "+
		"over to a limit that groups or counts in another way; keep the old limit beside the new one until its "+
		"window has passed, or start afresh with `callbound log forget --tool %[2]s --budgets`",
		admission.ErrOrphaned, tool, cmp.Or(l.Sum, "calls"), cmp.Or(l.Per, "tool"), l.Window)
}
