package ledger

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/journal/internal/store"
)

// A due is what one call adds to one tally.
type due struct {
	owner, limit string
	amount       decimal.Decimal
	// room is the most that may have been spent, for the call to fit.
	room   decimal.Decimal
	window time.Duration
	tally  tally
}

// dues are one call's, by tally.
type dues map[admission.Digest]*due

// duesOf counts several charges to one tally once, at the strictest of each.
func duesOf(charges []admission.Charge) dues {
	all := dues{}
	for _, charge := range charges {
		room := charge.Max.Sub(charge.Amount)
		d := all[charge.Tally]
		if d == nil {
			d = &due{owner: charge.Owner, limit: charge.Limit, room: room, tally: tally{key: charge.Tally[:]}}
			all[charge.Tally] = d
		}
		d.amount = decimal.Max(d.amount, charge.Amount)
		d.room = decimal.Min(d.room, room)
		d.window = max(d.window, charge.Window)
	}
	return all
}

// check reads each tally, and gives no verdict if all have room.
func (all dues) check(tx *store.Tx) (a callbound.Admission, err error) {
	for _, d := range all {
		if d.room.IsNegative() {
			return callbound.Admission{Verdict: admission.OverLimit}, nil
		}
		excess, err := d.excess(tx)
		if err != nil {
			return a, err
		}
		if !excess.IsPositive() {
			continue
		}
		charged, err := d.tally.reachedAt(tx, tx.Now.Add(-d.window), excess)
		if err != nil {
			return a, err
		}
		a.Verdict = admission.OverLimit
		if fitsAt := charged.Add(d.window); fitsAt.After(a.RetryAt) {
			a.RetryAt = fitsAt
		}
	}
	return a, nil
}

// clockSkew is how far replicas' clocks may differ before a window seems to have been shortened.
// That would cost time, and change no verdict.
const clockSkew = time.Minute

// excess is positive if the call does not fit, and is then how much must leave the window first.
func (d *due) excess(tx *store.Tx) (decimal.Decimal, error) {
	t, start := &d.tally, tx.Now.Add(-d.window)
	if err := t.read(tx); err != nil {
		return decimal.Zero, err
	}
	if shortened := t.expires.After(tx.Now.Add(d.window).Add(clockSkew)); shortened {
		// Older charges stay for as long as they were made for, or undoing the edit would refill the budget.
		if t.total.LessThanOrEqual(d.room) {
			return decimal.Zero, nil
		}
		spent, err := t.sumAfter(tx, start)
		return spent.Sub(d.room), err
	}
	for !t.total.IsZero() {
		more, err := t.slide(tx, start)
		if err != nil {
			return decimal.Zero, err
		}
		if !more || t.total.LessThanOrEqual(d.room) {
			break
		}
	}
	return t.total.Sub(d.room), nil
}

// charge adds to the tallies that check read. spender is the owner of the call's tool.
func (all dues) charge(tx *store.Tx, callID []byte, spender string) error {
	var statements []store.Statement
	for _, d := range all {
		if d.amount.IsZero() {
			continue
		}
		expires := max(store.Nanos(d.tally.expires), store.Nanos(tx.Now.Add(d.window)))
		statements = append(statements,
			store.Bind(`INSERT INTO callbound_charges VALUES ($1, $2, $3, $4, nullif($5, $6))`,
				callID, d.tally.key, store.Nanos(tx.Now), d.amount.String(), spender, d.owner),
			store.Bind(`INSERT INTO callbound_tallies (tally, total, expires, owner, limit_name)
				VALUES ($1, $2, $3, $4, $5)
				ON CONFLICT (tally) DO UPDATE SET total = $2, expires = $3, owner = $4, limit_name = $5`,
				d.tally.key, d.tally.total.Add(d.amount).String(), expires, d.owner, d.limit))
	}
	return tx.ExecAll(statements...)
}

func refund(tx *store.Tx, callID []byte) error {
	return adjustTallies(tx, -1,
		`DELETE FROM callbound_charges WHERE call_id = $1 RETURNING tally, amount`, callID)
}

func moveCharges(tx *store.Tx, from, to []byte) error {
	return tx.Exec(`UPDATE callbound_charges SET call_id = $2 WHERE call_id = $1`, from, to)
}
