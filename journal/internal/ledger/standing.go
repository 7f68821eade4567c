package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/callbound/callbound/journal/internal/store"
)

// standingKey is nil if no standing answer can cover the claim. Like a request, it is for one set of claims and one
// upstream.
func (c *Claim) standingKey() any {
	if c.Approval.Standing == noDigest {
		return nil
	}
	return requestKey(slices.Concat(c.Approval.Standing[:], c.Approval.Upstream[:]), c.Approval.Requester)
}

// standingAnswer names the call whose standing answer covers the claim, if there is one.
func (c *Claim) standingAnswer(tx *store.Tx) (callID string, err error) {
	if key := c.standingKey(); key != nil {
		_, err = tx.One(`SELECT call_id FROM callbound_standing WHERE subject = $1 AND expires > $2`,
			[]any{key, store.Nanos(tx.Now)}, &callID)
	}
	return callID, err
}

// Stand makes the approval of a call's request hold until a time. It reports whether the request offered that.
// Of two answers that cover the same calls, the later one counts.
func Stand(tx *store.Tx, callID string, until time.Time) (offered bool, err error) {
	var key []byte
	offered, err = tx.One(`SELECT standing FROM callbound_approvals WHERE call_id = $1 AND standing IS NOT NULL`,
		[]any{[]byte(callID)}, &key)
	if !offered || err != nil {
		return false, err
	}
	return true, tx.Exec(`INSERT INTO callbound_standing (subject, call_id, expires) VALUES ($1, $2, $3)
		ON CONFLICT (subject) DO UPDATE SET call_id = $2, expires = $3`, key, []byte(callID), store.Nanos(until))
}

// Withdraw ends a call's standing answer, and with it the call's own approval if that is unspent.
// It reports whether there was one.
func Withdraw(tx *store.Tx, callID string) (bool, error) {
	stood, err := tx.Changed(`DELETE FROM callbound_standing WHERE call_id = $1 AND expires > $2`,
		[]byte(callID), store.Nanos(tx.Now))
	if !stood || err != nil {
		return false, err
	}
	return true, tx.Exec(`DELETE FROM callbound_approvals WHERE call_id = $1 AND answer = $2`, []byte(callID), approved)
}

// Standing returns the ids of the calls whose standing answers hold, in order.
func Standing(ctx context.Context, q store.Querier, now time.Time) ([]string, error) {
	return readTexts(ctx, q, `SELECT call_id FROM callbound_standing WHERE expires > $1 ORDER BY call_id`,
		store.Nanos(now))
}
