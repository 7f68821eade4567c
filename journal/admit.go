package journal

import (
	"context"
	"errors"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/journal/internal/chain"
	"github.com/callbound/callbound/journal/internal/ledger"
	"github.com/callbound/callbound/journal/internal/store"
	"github.com/callbound/callbound/journal/internal/verify"
)

// Admit implements [callbound.Journal]. After an error the call must not be sent. If it was recorded all the same,
// the journal records that it was not sent, and frees what it took.
func (j *Journal) Admit(
	ctx context.Context, record *callbound.Record, terms admission.Terms,
) (callbound.Admission, error) {
	if err := ctx.Err(); err != nil {
		return callbound.Admission{}, err
	}
	a, err := j.newAdmit(ctx, record, terms)
	if err != nil {
		return callbound.Admission{}, err
	}
	w := &chain.Write{Kind: chain.KindAdmitted, Event: a.line, Keys: a.lockKeys, Undo: a.notSent}
	if a.claim != nil {
		w.Change = a.decide
	}
	if terms.Marks != nil {
		a.leavingMarks(w, *terms.Marks)
	}
	err = j.commitWithPolicy(ctx, w, record.Policy)
	if errors.Is(err, errTooManyRequests) {
		return callbound.Admission{Verdict: admission.OverLimit, RetryAt: j.now().Add(time.Minute)}, nil
	}
	if err != nil {
		return callbound.Admission{}, err
	}
	if a.claim != nil && a.answer.Verdict == admission.Admitted && terms.Grant == nil {
		j.holding.Store(record.CallID, a.claim.Taken())
	}
	if a.answer.Verdict == admission.Rejected {
		a.answer.Earlier.Note, err = j.rejectionNote(ctx, a.answer.Earlier.CallID)
	}
	return a.answer, err
}

// An admit is a call on its way to a verdict. It may outlive the call, so it shares no memory with the record.
type admit struct {
	*Journal
	caller callbound.CallerID
	head   chain.Head
	// line is the call's event if it is admitted as it is.
	line []byte
	// claim is nil if the terms ask only for the record.
	claim    *ledger.Claim
	lockKeys []int64
	answer   callbound.Admission
	// paid means that the call's request for approval has been taken from the caller's budget.
	paid bool
}

func (j *Journal) newAdmit(ctx context.Context, record *callbound.Record, terms admission.Terms) (*admit, error) {
	a := &admit{Journal: j, caller: record.Caller.ID(), head: headOf(chain.KindAdmitted, record, callbound.Unknown, "")}
	a.head.Probe = isProbe(ctx)
	var err error
	if a.line, err = encodeCall(a.head, record, &terms); err != nil {
		return nil, err
	}
	if !ledger.Needed(&terms) {
		a.answer.Verdict = admission.Admitted
		return a, nil
	}
	if a.claim, err = ledger.NewClaim(record.CallID, terms); err != nil {
		return nil, err
	}
	a.lockKeys = a.claim.LockKeys()
	return a, nil
}

var errTooManyRequests = errors.New("the caller's requests for approval have taken too much room")

// decide returns the event that goes with the verdict, if any.
func (a *admit) decide(tx *store.Tx) ([]byte, error) {
	d, err := a.claim.Decide(tx)
	a.answer = d.Admission
	switch {
	case err != nil || d.Verdict != admission.Admitted && !d.Requested:
		return nil, err
	case !d.Requested && d.ApprovedIn == "" && d.Resumed == "":
		return a.line, nil
	}
	event, err := (&chain.Block{Events: a.line}).EventAt(0)
	if err != nil {
		return nil, err
	}
	event.ApprovedIn = d.ApprovedIn
	event.Resumes = d.Resumed
	if d.Requested {
		// Nobody has allowed this call, so it takes no more room than a refusal may. An approver needs all of it.
		a.paid = a.paid || a.refusals.spend(a.caller, len(a.line), tx.Now)
		if !a.paid {
			return nil, errTooManyRequests
		}
		event.Kind = chain.KindRefused
		event.Status = callbound.NeedsApproval
	}
	return event.Encode()
}

// notSent is the outcome of a call that was admitted without the gate hearing so.
func (a *admit) notSent() *chain.Write {
	if a.answer.Verdict != admission.Admitted {
		return nil
	}
	head := a.head
	head.Kind = KindOutcome
	head.Status = callbound.Unavailable
	head.Reason = audit.ReasonJournalError
	w := &chain.Write{Kind: KindOutcome, Event: encodePlain(head, chain.Body{
		Stage:    audit.StageRecord.String(),
		Detail:   "the record was not confirmed in time, so the call was not sent",
		NoEffect: true,
	})}
	if a.claim != nil {
		withEnding(w, a.lockKeys, ledger.Ending{
			CallID: []byte(head.ID), Status: head.Status, NoEffect: true, FreesLocks: true,
		})
	}
	if a.claim != nil && a.claim.Grant != nil {
		endingGrant(w, head.ID)
	}
	return w
}

// commitWithPolicy commits a call's first event, and its policy's text if the database may lack it.
func (j *Journal) commitWithPolicy(ctx context.Context, w *chain.Write, policy callbound.PolicyText) error {
	if _, known := j.policies.Load(policy.Digest); known || policy.Digest == "" {
		return j.commit(ctx, w)
	}
	if verify.PolicyDigest([]byte(policy.Text)) != policy.Digest {
		return errors.New("the call cannot be recorded: " +
			`its policy's digest is not "sha256:" and the hex sum of the text`)
	}
	change := w.Change
	var recorded bool
	w.Change = func(tx *store.Tx) (event []byte, err error) {
		event = w.Event
		if change != nil {
			event, err = change(tx)
		}
		recorded = len(event) > 0
		if err != nil || !recorded {
			return nil, err
		}
		return event, tx.Exec(`INSERT INTO callbound_policies VALUES ($1, $2) ON CONFLICT DO NOTHING`,
			policy.Digest, []byte(policy.Text))
	}
	err := j.commit(ctx, w)
	if err == nil && recorded {
		j.policies.Store(policy.Digest, true)
	}
	return err
}

// Keyed implements [callbound.Journal].
func (j *Journal) Keyed(
	ctx context.Context, fingerprint admission.Digest, keys []admission.Digest, anyOnce bool,
) (*callbound.Earlier, error) {
	return ledger.Keyed(ctx, j.store, j.now(), fingerprint, keys, anyOnce)
}
