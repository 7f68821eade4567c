package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/internal/text/glob"
	"github.com/callbound/callbound/journal/internal/store"
)

// A Plan is what a declaration means for the ledger.
type Plan struct {
	Names admission.LimitNames

	gate string
	now  time.Time
	// added and removed are the changes to the gate's rows in callbound_tools.
	added, removed []string
	// limits has, by tool, the rows that replace the stored ones, and lengthened the limits whose windows grew.
	limits     map[string][]storedLimit
	lengthened map[string][]admission.Limit
	// once has, by tool, the texts that replace the stored ones.
	once map[string]string
	// marksPer, if set, replaces the gate's row in callbound_markings.
	marksPer string
}

// NewPlan only reads. It fails with [admission.ErrOrphaned] if the declaration would lose live keys, budgets
// or marks.
func NewPlan(ctx context.Context, q store.Querier, now time.Time, d admission.Declaration) (*Plan, error) {
	p := &Plan{
		Names: admission.LimitNames{}, gate: d.Gate, now: now, once: map[string]string{},
		limits: map[string][]storedLimit{}, lengthened: map[string][]admission.Limit{},
	}
	registered, err := readTexts(ctx, q, `SELECT owner FROM callbound_tools WHERE gate = $1`, d.Gate)
	if err != nil {
		return nil, err
	}
	if err := checkOrphans(ctx, q, now, d, registered); err != nil {
		return nil, err
	}
	if err := p.planMarking(ctx, q, d.MarksPer); err != nil {
		return nil, err
	}
	for _, tool := range d.Tools {
		if (tool.Once != "" || len(tool.Limits) > 0) && !slices.Contains(registered, tool.Name) {
			p.added = append(p.added, tool.Name)
		}
		if tool.Once != "" {
			if err := p.planOnce(ctx, q, tool); err != nil {
				return nil, err
			}
		}
		if len(tool.Limits) == 0 {
			continue
		}
		if err := p.planLimits(ctx, q, tool); err != nil {
			return nil, err
		}
	}
	p.removed = slices.DeleteFunc(registered, func(name string) bool { return declares(d, name) })
	return p, nil
}

// Changes reports whether Apply has anything to write.
func (p *Plan) Changes() bool {
	return len(p.added)+len(p.removed)+len(p.limits)+len(p.once) > 0 || p.marksPer != ""
}

// Apply stores the plan, which must have been made in the same transaction.
func (p *Plan) Apply(tx *store.Tx) error {
	for _, tool := range p.added {
		if err := tx.Exec(`INSERT INTO callbound_tools VALUES ($1, $2)`, p.gate, tool); err != nil {
			return err
		}
	}
	for _, tool := range p.removed {
		if err := tx.Exec(`DELETE FROM callbound_tools WHERE gate = $1 AND owner = $2`, p.gate, tool); err != nil {
			return err
		}
	}
	for tool, limits := range p.limits {
		if err := writeLimits(tx, p.gate, tool, limits); err != nil {
			return err
		}
		for _, l := range p.lengthened[tool] { // Or the sweep would drop the tallies when the old window ends.
			err := tx.Exec(`UPDATE callbound_tallies SET expires = $4 WHERE `+ofLimit+` AND expires < $4`,
				tool, l.Name, store.Nanos(tx.Now), store.Nanos(tx.Now.Add(l.Window)))
			if err != nil {
				return err
			}
		}
	}
	if err := p.applyOnce(tx); err != nil {
		return err
	}
	return p.applyMarking(tx)
}

func declares(d admission.Declaration, name string) bool {
	isTool := func(tool admission.Tool) bool { return tool.Name == name }
	isAwaited := func(pattern string) bool { return glob.Match(pattern, name) }
	return slices.ContainsFunc(d.Tools, isTool) || slices.ContainsFunc(d.Awaited, isAwaited)
}

// checkOrphans looks at the tools that this gate has declared before. A gate without a name also answers for
// those that no gate has declared.
func checkOrphans(ctx context.Context, q store.Querier, now time.Time, d admission.Declaration, own []string) error {
	live, err := liveOwners(ctx, q, now)
	if err != nil {
		return err
	}
	ofAnyGate, err := readTexts(ctx, q, `SELECT owner FROM callbound_tools`)
	if err != nil {
		return err
	}
	var errs []error
	for _, name := range live {
		isOwn := slices.Contains(own, name) || d.Gate == "" && !slices.Contains(ofAnyGate, name)
		if isOwn && !declares(d, name) {
			errs = append(errs, orphanError(name))
		}
	}
	return errors.Join(errs...)
}

func orphanError(owner string) error {
	if budget, ok := strings.CutPrefix(owner, admission.BudgetPrefix); ok {
		return fmt.Errorf("%w: something is spent of the budget %q, and no tool uses it now; if it was renamed, say "+
			"`was: %[2]s` on its successor; if it is gone for good, run `callbound log forget --tool %[3]s`",
			admission.ErrOrphaned, budget, owner)
	}
	return fmt.Errorf("%w: the journal has live once keys or budgets of the tool %q, and no tool "+
		"takes them over; if it was renamed, say `was: %[2]s` on its successor; if it is gone for good, run "+
		"`callbound log forget --tool %[2]s`; to stop its calls, keep it with `allow: \"false\"`",
		admission.ErrOrphaned, owner)
}

// liveOwners lists the tools that have once keys, or budgets of which something is spent.
func liveOwners(ctx context.Context, q store.Querier, now time.Time) ([]string, error) {
	// The recursion steps through the index from owner to owner, and does not read every key.
	return readTexts(ctx, q, `WITH RECURSIVE keyed (owner) AS (
			SELECT min(owner) FROM callbound_holds WHERE once_key IS NOT NULL AND owner > ''
			UNION ALL
			SELECT (SELECT min(owner) FROM callbound_holds WHERE once_key IS NOT NULL AND owner > keyed.owner)
			FROM keyed WHERE keyed.owner IS NOT NULL)
		SELECT owner FROM keyed WHERE owner IS NOT NULL
		UNION SELECT owner FROM callbound_tallies WHERE owner > '' AND expires > $1 AND total <> '0'
		ORDER BY 1`, store.Nanos(now))
}

func readTexts(ctx context.Context, q store.Querier, query string, args ...any) (texts []string, err error) {
	var text string
	err = store.Each(ctx, q, query, args, []any{&text}, func() error {
		texts = append(texts, text)
		return nil
	})
	return texts, err
}

// Forget removes a tool's budgets and, unless onlyBudgets is set, its once keys. It reports whether it had any.
func Forget(tx *store.Tx, tool string, onlyBudgets bool) (found bool, err error) {
	err = tx.Exec(`DELETE FROM callbound_charges WHERE tally IN (SELECT tally FROM callbound_tallies WHERE owner = $1)`,
		tool)
	if err != nil {
		return false, err
	}
	hadBudgets, err := tx.Changed(`DELETE FROM callbound_tallies WHERE owner = $1`, tool)
	if err != nil {
		return false, err
	}
	// What it has spent of a shared budget still counts there, and is no longer the tool's.
	hadShares, err := tx.Changed(`UPDATE callbound_charges SET spender = NULL WHERE spender = $1`, tool)
	hadBudgets = hadBudgets || hadShares
	if onlyBudgets || err != nil {
		return hadBudgets, err
	}
	// The reservations stay, since they may have an idempotency key or be unknown. The sweep takes the others.
	hadKeys, err := tx.Changed(`UPDATE callbound_holds SET once_key = NULL, once_by_identity = NULL
		WHERE owner = $1 AND once_key IS NOT NULL`, tool)
	return hadBudgets || hadKeys, err
}
