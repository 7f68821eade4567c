package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/journal/internal/ledger"
	"github.com/callbound/callbound/journal/internal/store"
)

// Declare implements [callbound.Journal]. It writes only if the tools' keys or limits differ from the last time.
func (j *Journal) Declare(ctx context.Context, d admission.Declaration) (admission.LimitNames, error) {
	if j.readOnly && j.store.Format < 2 { // It serves no call, and cannot tell whose its keys are.
		return nil, nil
	}
	if err := j.checkFormat1Limits(ctx, d); err != nil {
		return nil, err
	}
	if err := j.checkFormat1Keys(ctx, d); err != nil {
		return nil, err
	}
	var plan *ledger.Plan
	err := j.store.Snapshot(ctx, func(q store.Querier) (err error) {
		plan, err = ledger.NewPlan(ctx, q, j.now(), d)
		return err
	})
	if err == nil && plan.Changes() && !d.DryRun && !j.readOnly {
		err = j.change(ctx, func(tx *store.Tx) (_ []byte, err error) {
			// Another replica may have declared since.
			if plan, err = ledger.NewPlan(tx.Ctx, tx.Session, tx.Now, d); err != nil {
				return nil, err
			}
			return nil, plan.Apply(tx)
		})
	}
	if err != nil {
		return nil, err
	}
	return plan.Names, nil
}

// ErrNothingToForget means that the journal has no once keys or budgets under a tool's name.
var ErrNothingToForget = errors.New("the journal has no once keys or budgets under this name")

// A Forgetting is an operator's word that a tool's keys and budgets no longer matter.
type Forgetting struct {
	Tool string
	// OnlyBudgets keeps the once keys.
	OnlyBudgets bool
	// OnlyOnce keeps the keys and budgets, and forgets which expression made the keys, so that it can be edited.
	OnlyOnce bool
	By       callbound.CallerID
}

// What names what is forgotten.
func (f Forgetting) What() string {
	switch {
	case f.OnlyOnce:
		return "the `once` expression"
	case f.OnlyBudgets:
		return "the budgets"
	}
	return "the once keys and budgets"
}

// Forget frees a tool's once keys and empties its budgets, and records that. The tool's calls stay on record.
func (j *Journal) Forget(ctx context.Context, f Forgetting) error {
	if f.Tool == "" || f.By.Subject == "" {
		return errors.New("forgetting needs a tool, and the name of whoever forgets")
	}
	event := j.note(KindForget, f.By, fmt.Sprintf("forgot %s of the tool %q", f.What(), f.Tool))
	return j.change(ctx, func(tx *store.Tx) (_ []byte, err error) {
		var found bool
		if f.OnlyOnce {
			found, err = ledger.ForgetOnce(tx, f.Tool)
		} else {
			found, err = ledger.Forget(tx, f.Tool, f.OnlyBudgets)
		}
		if !found && err == nil {
			err = ErrNothingToForget
		}
		return event, err
	})
}

// KindForget is the event of [Journal.Forget].
const KindForget Kind = "forget"

// checkFormat1Limits refuses a limit that was edited in the same start as the upgrade.
func (j *Journal) checkFormat1Limits(ctx context.Context, d admission.Declaration) error {
	charged, err := ledger.LatestCharged(ctx, j.store, j.now(), d.Gate)
	if err != nil || d.WouldRefill == nil {
		return err
	}
	tool, err := j.firstEdited(ctx, charged, d.WouldRefill)
	if tool == "" {
		return err
	}
	return fmt.Errorf("%w: a limit of the tool %q has been edited along with the upgrade, and what was spent of "+
		"it cannot be carried over; start once with its `sum`, `per` and `window` as they were, and edit it "+
		"after that; or start afresh with `callbound log forget --tool %[2]s --budgets`", admission.ErrOrphaned, tool)
}

// checkFormat1Keys does the same for a `once`.
func (j *Journal) checkFormat1Keys(ctx context.Context, d admission.Declaration) error {
	keyed, err := ledger.LatestKeyed(ctx, j.store, d.Tools)
	if err != nil || d.WouldFree == nil {
		return err
	}
	tool, err := j.firstEdited(ctx, keyed, d.WouldFree)
	if tool == "" {
		return err
	}
	return ledger.OnceEditError(tool, "another expression before the upgrade")
}

// firstEdited completes calls from their records, and returns the tool of the first of which isEdited is true.
func (j *Journal) firstEdited(
	ctx context.Context, calls map[string]admission.ChargedCall,
	isEdited func(context.Context, admission.ChargedCall) (bool, error),
) (tool string, _ error) {
	for recorded, err := range j.callsAmong(ctx, slices.Sorted(maps.Keys(calls)), Query{}) {
		if err != nil {
			return "", err
		}
		call := calls[recorded.CallID]
		call.Time = recorded.Time
		call.Claims = recorded.Caller.ClaimsJSON()
		call.Args = recorded.Args
		call.Redacted = len(recorded.Redacted) > 0
		if call.Resources, err = json.Marshal(recorded.Resources); err != nil {
			return "", err
		}
		edited, err := isEdited(ctx, call)
		if err != nil {
			return "", err
		}
		if edited {
			return call.Tool, nil
		}
	}
	return "", nil
}

// completeLedger finishes the migration of the ledger's rows from format 1. It can be interrupted and run again.
func (j *Journal) completeLedger(ctx context.Context) error {
	ids, err := ledger.Incomplete(ctx, j.store, j.now())
	if err != nil || len(ids) == 0 {
		return err
	}
	const callsAtOnce = 4096
	for ids := range slices.Chunk(ids, callsAtOnce) {
		origins := map[string]ledger.Origin{}
		for _, id := range ids {
			origins[id] = ledger.Origin{CallID: id}
		}
		for call, err := range j.callsAmong(ctx, ids, Query{}) {
			if err != nil {
				return err
			}
			origins[call.CallID] = ledger.Origin{
				CallID: call.CallID, Tool: call.Tool,
				Requested: call.Request != nil, Requester: admission.RequesterOf(call.Caller.Claims()),
			}
		}
		err := j.change(ctx, func(tx *store.Tx) ([]byte, error) {
			for _, origin := range origins {
				if err := origin.Complete(tx); err != nil {
					return nil, err
				}
			}
			return nil, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
