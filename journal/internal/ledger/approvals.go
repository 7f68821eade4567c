package ledger

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/journal/internal/store"
)

// The answers to a request, as callbound_approvals stores them. A request that waits has the empty answer.
const (
	approved = "approval"
	rejected = "rejection"
)

// requestKey is the key of a request's row: there is one for each subject and set of claims.
func requestKey(subject []byte, requester admission.Requester) []byte {
	key := sha256.Sum256(slices.Concat(subject, requester.Claims[:]))
	return key[:]
}

func (c *Claim) requestKey() []byte { return requestKey(c.Approval.Subject[:], c.Approval.Requester) }

// checkApproval gives no verdict if the claim needs no approval, or has one. It then names the call that asked.
func (c *Claim) checkApproval(tx *store.Tx) (approvedIn string, a callbound.Admission, err error) {
	if c.Approval == nil {
		return "", a, nil
	}
	var callID, answer string
	// A request of format 1 names no upstream. A rejection holds for any, or signing in again would lift it.
	found, err := tx.One(`SELECT call_id, answer FROM callbound_approvals
		WHERE subject = $1 AND expires > $2
			AND (answer = $4 OR spent_by IS NULL AND (upstream = $3 OR upstream IS NULL))`,
		[]any{c.requestKey(), store.Nanos(tx.Now), c.Approval.Upstream[:], rejected}, &callID, &answer)
	if err == nil && answer == "" {
		approvedIn, err = c.standingAnswer(tx)
	}
	switch {
	case approvedIn != "":
	case !found:
		a.Verdict = admission.AwaitsApproval
	case answer == approved:
		approvedIn = callID
	case answer == rejected:
		a.Verdict = admission.Rejected
		a.Earlier = &callbound.Earlier{CallID: callID, Status: callbound.Denied}
	default:
		a.Verdict = admission.AwaitsApproval
		a.Earlier = &callbound.Earlier{CallID: callID, Status: callbound.NeedsApproval}
		err = cmp.Or(err, reviveRequest(tx, callID))
	}
	return approvedIn, a, err
}

// requestApproval makes a request, unless the caller has too many waiting.
func (c *Claim) requestApproval(tx *store.Tx) (Decision, error) {
	caller := c.Approval.Requester.Caller[:]
	var waiting int
	var firstLapses int64
	_, err := tx.One(`SELECT count(*), coalesce(min(expires), 0) FROM callbound_approvals
		WHERE caller = $1 AND answer = '' AND expires > $2 AND `+notOvertaken,
		[]any{caller, store.Nanos(tx.Now)}, &waiting, &firstLapses)
	if err != nil {
		return Decision{}, err
	}
	if waiting >= admission.MaxWaitingRequests {
		tooMany := callbound.Admission{Verdict: admission.TooManyRequests, RetryAt: store.Time(firstLapses)}
		return Decision{Admission: tooMany}, nil
	}
	if err := c.addRequest(tx); err != nil {
		return Decision{}, err
	}
	err = tx.Exec(`INSERT INTO callbound_approvals
			(subject, call_id, expires, answer, caller, fingerprint, upstream, standing, needed)
		VALUES ($1, $2, $3, '', $4, $5, $6, $7, $8)
		ON CONFLICT (subject) DO UPDATE
			SET call_id = $2, expires = $3, answer = '', fingerprint = $5, upstream = $6, standing = $7,
				spent_by = NULL, needed = $8, approvers = ''`,
		c.requestKey(), c.callID, store.Nanos(c.Approval.Expires), caller, c.Fingerprint[:], c.Approval.Upstream[:],
		c.standingKey(), max(c.Approval.Count, 1))
	return Decision{Admission: callbound.Admission{Verdict: admission.AwaitsApproval}, Requested: true}, err
}

// spendApproval keeps the request's row, so that a call without effect can return the approval.
func (c *Claim) spendApproval(tx *store.Tx) error {
	if c.Approval == nil {
		return nil
	}
	// Under a standing answer, the row may be one that still waits, or that another call has spent.
	return tx.Exec(`UPDATE callbound_approvals SET spent_by = $2
		WHERE subject = $1 AND answer = $3 AND spent_by IS NULL`, c.requestKey(), c.callID, approved)
}

// Pending returns the ids of the calls whose requests can still be answered, in order.
func Pending(ctx context.Context, q store.Querier, now time.Time) ([]string, error) {
	return readTexts(ctx, q, `SELECT call_id FROM callbound_approvals WHERE answer = '' AND expires > $1
		AND `+notOvertaken+` ORDER BY call_id`, store.Nanos(now))
}

// ErrSamePerson means that the approver has approved the request before.
var ErrSamePerson = errors.New("you have approved it already, and it needs another person")

// Approve counts one person's approval, and reports whether the call's request was still waiting. Approvers who
// share any of their names are one person. The transaction must exclude other answers.
func Approve(tx *store.Tx, callID string, names []string) (taken bool, err error) {
	var needed int
	var approvers string
	taken, err = tx.One(`SELECT needed, approvers FROM callbound_approvals
		WHERE call_id = $1 AND expires > $2 AND answer = '' AND `+notOvertaken,
		[]any{[]byte(callID), store.Nanos(tx.Now)}, &needed, &approvers)
	if !taken || err != nil {
		return false, err
	}
	earlier := strings.Fields(approvers)
	for _, name := range names {
		digest := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
		if slices.Contains(earlier, digest) {
			return false, ErrSamePerson
		}
		approvers += " " + digest
	}
	answer := ""
	if needed <= 1 {
		answer = approved
	}
	return true, tx.Exec(`UPDATE callbound_approvals SET needed = $2, approvers = $3, answer = $4 WHERE call_id = $1`,
		[]byte(callID), needed-1, approvers, answer)
}

// Reject ends a request that waits, or whose approval has not been spent, and its standing answer. It also ends the
// approvals that the same call got under other facts or claims, since those could come back.
func Reject(tx *store.Tx, callID string) (taken, wasApproved bool, err error) {
	var fingerprint []byte
	taken, err = tx.One(`SELECT fingerprint, answer = $3 OR approvers <> '' FROM callbound_approvals
		WHERE call_id = $1 AND expires > $2 AND answer <> $4 AND spent_by IS NULL`,
		[]any{[]byte(callID), store.Nanos(tx.Now), approved, rejected}, &fingerprint, &wasApproved)
	if !taken || err != nil {
		return false, false, err
	}
	if err := tx.Exec(`DELETE FROM callbound_standing WHERE call_id = $1`, []byte(callID)); err != nil {
		return false, false, err
	}
	err = tx.Exec(`UPDATE callbound_requests SET state = 'rejected', by_call = $1
		WHERE call_id <> $1 AND call_id IN (SELECT call_id FROM callbound_approvals
			WHERE fingerprint = $2 AND answer = $3 AND spent_by IS NULL AND expires > $4)`,
		[]byte(callID), fingerprint, approved, store.Nanos(tx.Now))
	if err != nil {
		return false, false, err
	}
	return true, wasApproved, tx.Exec(`UPDATE callbound_approvals SET answer = $4
		WHERE call_id = $1 OR fingerprint = $2 AND answer = $3`, []byte(callID), fingerprint, approved, rejected)
}
