package ledger

import (
	"errors"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/journal/internal/store"
)

// A settlement can be wrong, so what one frees is remembered in callbound_freed and callbound_freed_charges, and a
// correction takes it back. A key that a later call has taken meanwhile stays with that call. The corrected call's row
// then keeps its status, and takes the key if the later call is ever settled as without effect.

// keyColumns are the same in callbound_holds and callbound_freed.
var keyColumns = []string{"once_key", "once_by_identity", "idempotency_key"}

// ErrKeyInFlight means that a call which has since taken a freed key has no outcome yet.
var ErrKeyInFlight = errors.New("the call has been sent again, and that one is in flight")

// rememberFreed must come before the call's reservation and charges are removed.
func rememberFreed(tx *store.Tx, callID []byte) error {
	now := store.Nanos(tx.Now)
	// A row from an earlier settlement has all the keys, which the reservation may not.
	err := tx.Exec(`INSERT INTO callbound_freed (call_id, settled, status) VALUES ($1, $2, '')
		ON CONFLICT (call_id) DO UPDATE SET settled = $2, status = ''`, callID, now)
	if err != nil {
		return err
	}
	err = tx.Exec(`UPDATE callbound_freed
		SET (fingerprint, terms, once_key, once_by_identity, idempotency_key, owner, admitted) =
			(SELECT fingerprint, terms, once_key, once_by_identity, idempotency_key, owner, admitted
			FROM callbound_holds WHERE call_id = $1)
		WHERE call_id = $1 AND fingerprint IS NULL`, callID)
	if err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO callbound_freed_charges
		SELECT call_id, tally, charged, amount, spender FROM callbound_charges WHERE call_id = $1
		ON CONFLICT DO NOTHING`, callID)
}

// Retaken is what came of [Retake].
type Retaken struct {
	// Remembered is false for a settlement of format 1, which left no trace of what it freed.
	Remembered bool
	// HeldBy is a later call that has taken one of the keys.
	HeldBy string
}

// Retake gives back to a call the keys, charges and approval that a settlement freed. approvedIn may be empty.
// The charges count again from when they were made, even if that takes a budget past its limit.
func Retake(tx *store.Tx, callID []byte, status callbound.Status, approvedIn string) (r Retaken, err error) {
	var inFlight bool
	_, err = tx.One(`SELECT h.call_id, h.finished = 0 AND h.deadline > $2
		FROM callbound_freed AS f, callbound_holds AS h
		WHERE f.call_id = $1 AND (h.once_key = f.once_key OR h.once_by_identity = f.once_by_identity
			OR h.idempotency_key = f.idempotency_key) ORDER BY 2 DESC LIMIT 1`,
		[]any{callID, store.Nanos(tx.Now)}, &r.HeldBy, &inFlight)
	if inFlight {
		return r, ErrKeyInFlight
	} else if err != nil {
		return r, err
	}
	r.Remembered, err = tx.Changed(`UPDATE callbound_freed SET status = $2 WHERE call_id = $1`, callID, string(status))
	if err != nil {
		return r, err
	}
	if err := retakeKeys(tx, callID); err != nil {
		return r, err
	}
	if err := recharge(tx, callID); err != nil {
		return r, err
	}
	return r, spendAgain(tx, approvedIn, callID)
}

// retakeKeys gives a corrected call each of its keys that is free.
func retakeKeys(tx *store.Tx, callID []byte) error {
	err := tx.Exec(`INSERT INTO callbound_holds
			(call_id, fingerprint, terms, owner, admitted, deadline, finished, status)
		SELECT call_id, fingerprint, terms, owner, admitted, settled, settled, status FROM callbound_freed
		WHERE call_id = $1 AND fingerprint IS NOT NULL ON CONFLICT DO NOTHING`, callID)
	for _, column := range keyColumns {
		if err != nil {
			break
		}
		key := `(SELECT ` + column + ` FROM callbound_freed WHERE call_id = $1)`
		err = tx.Exec(`UPDATE callbound_holds SET `+column+` = `+key+`
			WHERE call_id = $1 AND NOT EXISTS (SELECT 1 FROM callbound_holds WHERE `+column+` = `+key+`)`, callID)
	}
	return err
}

// passOnKeys hands the keys that a call has just lost to the corrected calls that wait for them.
func passOnKeys(tx *store.Tx, from []byte) error {
	waiting, err := readTexts(tx.Ctx, tx.Session, `SELECT w.call_id FROM callbound_freed AS f, callbound_freed AS w
		WHERE f.call_id = $1 AND w.status <> '' AND (w.once_key = f.once_key OR w.once_by_identity = f.once_by_identity
			OR w.idempotency_key = f.idempotency_key)`, from)
	for _, id := range waiting {
		err = errors.Join(err, retakeKeys(tx, []byte(id)))
	}
	return err
}

// recharge leaves out a tally that is gone, since all its charges had left the window or were forgotten.
func recharge(tx *store.Tx, callID []byte) error {
	err := adjustTallies(tx, +1, `INSERT INTO callbound_charges SELECT * FROM callbound_freed_charges
		WHERE call_id = $1 AND tally IN (SELECT tally FROM callbound_tallies) RETURNING tally, amount`, callID)
	if err != nil {
		return err
	}
	return tx.Exec(`DELETE FROM callbound_freed_charges WHERE call_id = $1`, callID)
}

// ForgetFreed is the step that removes what settlements before a time freed. Those are few, so it takes all at once.
func ForgetFreed(before time.Time) store.Step {
	return func(tx *store.Tx) (bool, error) {
		err := tx.Exec(`DELETE FROM callbound_freed WHERE settled < $1 AND status = ''`, store.Nanos(before))
		if err != nil {
			return false, err
		}
		return false, tx.Exec(`DELETE FROM callbound_freed_charges
			WHERE call_id NOT IN (SELECT call_id FROM callbound_freed)`)
	}
}
