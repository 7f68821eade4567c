package ledger

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/callbound/callbound/journal/internal/store"
)

// A tally is what one group has spent of one limit.
//
// Its total is the sum of its rows in callbound_charges. A charge is added once, and is taken off once, by the first
// call that finds it older than the window. So a call's cost does not depend on how many are in the window.
type tally struct {
	key   []byte
	total decimal.Decimal
	// expires is when the last of its charges leaves the window that it was made under.
	expires time.Time
}

// chargesAtOnce bounds the rows of one statement, so that no call pays for all of an earlier burst.
const chargesAtOnce = 256

// read leaves a tally that has no row at zero.
func (t *tally) read(tx *store.Tx) error {
	var expires int64
	_, err := tx.One(`SELECT total, expires FROM callbound_tallies WHERE tally = $1`, []any{t.key}, &t.total, &expires)
	t.expires = store.Time(expires)
	return err
}

func (t *tally) reduce(tx *store.Tx, amount decimal.Decimal) error {
	if amount.IsZero() {
		return nil
	}
	t.total = t.total.Sub(amount)
	return tx.Exec(`UPDATE callbound_tallies SET total = $2 WHERE tally = $1`, t.key, t.total.String())
}

// adjustTallies runs a statement that returns tallies with an amount for each, and adds sign times that amount.
func adjustTallies(tx *store.Tx, sign int64, statement string, args ...any) error {
	var key string
	var amount decimal.Decimal
	amounts := map[string]decimal.Decimal{}
	err := tx.Each(statement, args, []any{&key, &amount}, func() error {
		amounts[key] = amount.Mul(decimal.NewFromInt(sign))
		return nil
	})
	if err != nil {
		return err
	}
	for key, amount := range amounts {
		t := tally{key: []byte(key)}
		if err := t.read(tx); err != nil {
			return err
		}
		if err := t.reduce(tx, amount.Neg()); err != nil {
			return err
		}
	}
	return nil
}

// slide takes off some of the charges up to a time, and reports whether there may be more.
func (t *tally) slide(tx *store.Tx, through time.Time) (more bool, err error) {
	removed, count, err := sumAmounts(tx, `DELETE FROM callbound_charges WHERE tally = $1 AND charged <= coalesce(
			(SELECT charged FROM callbound_charges WHERE tally = $1 AND charged <= $2
				ORDER BY charged LIMIT 1 OFFSET $3), $2)
		RETURNING amount`, t.key, store.Nanos(through), chargesAtOnce)
	if err != nil {
		return false, err
	}
	return count > chargesAtOnce, t.reduce(tx, removed)
}

func (t *tally) sumAfter(tx *store.Tx, start time.Time) (decimal.Decimal, error) {
	sum, _, err := sumAmounts(tx, `SELECT amount FROM callbound_charges WHERE tally = $1 AND charged > $2`,
		t.key, store.Nanos(start))
	return sum, err
}

// sumAmounts adds in Go, because SQLite has no exact decimals.
func sumAmounts(tx *store.Tx, query string, args ...any) (sum decimal.Decimal, count int, err error) {
	var amount decimal.Decimal
	err = tx.Each(query, args, []any{&amount}, func() error {
		sum = sum.Add(amount)
		count++
		return nil
	})
	return sum, count, err
}

// reachedAt returns the time by which the oldest charges after start came to amount. It reads a bounded number,
// and past those answers with the newest charge's time, which is never too early.
func (t *tally) reachedAt(tx *store.Tx, start time.Time, amount decimal.Decimal) (time.Time, error) {
	var charged, reached int64
	var one decimal.Decimal
	for _, limit := range []int{1, chargesAtOnce} { // Mostly the oldest is enough.
		rest := amount
		err := tx.Each(`SELECT charged, amount FROM callbound_charges
			WHERE tally = $1 AND charged > $2 ORDER BY charged LIMIT $3`,
			[]any{t.key, store.Nanos(start), limit}, []any{&charged, &one}, func() error {
				rest = rest.Sub(one)
				if reached == 0 && !rest.IsPositive() {
					reached = charged
				}
				return nil
			})
		if reached != 0 || err != nil {
			return store.Time(reached), err
		}
	}
	_, err := tx.One(`SELECT charged FROM callbound_charges WHERE tally = $1 ORDER BY charged DESC LIMIT 1`,
		[]any{t.key}, &charged)
	return store.Time(charged), err
}

// dropTallies removes some of the tallies that expired before a time, and reports whether there may be more.
func dropTallies(tx *store.Tx, before time.Time) (more bool, err error) {
	var row tally
	var expired []tally
	err = tx.Each(`SELECT tally, total FROM callbound_tallies WHERE expires < $1 LIMIT 64`,
		[]any{store.Nanos(before)}, []any{&row.key, &row.total}, func() error {
			expired = append(expired, row)
			return nil
		})
	if err != nil {
		return false, err
	}
	for _, t := range expired {
		if more, err := t.slide(tx, tx.Now); more || err != nil {
			return more, err
		}
		if err := tx.Exec(`DELETE FROM callbound_tallies WHERE tally = $1`, t.key); err != nil {
			return false, err
		}
	}
	return len(expired) > 0, nil
}
