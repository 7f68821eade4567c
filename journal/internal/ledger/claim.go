// Package ledger keeps what calls have taken: keys, approvals and budgets. It is working state, outside the chains.
//
// Every change runs in the transaction that also records the call, so the two cannot disagree.
// A [Claim] asks for all of a call's terms at once, and an [Ending] keeps or returns what it took.
package ledger

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/journal/internal/store"
)

var noDigest admission.Digest

// Needed reports whether the terms read or change the ledger.
func Needed(t *admission.Terms) bool {
	return t.Exclusive || HasKey(t) || t.Approval != nil || len(t.Charges) > 0 || t.Grant != nil || t.Locks != nil
}

// HasKey reports whether the terms take a once key or an idempotency key.
func HasKey(t *admission.Terms) bool { return t.OnceKey != noDigest || t.IdempotencyKey != noDigest }

// A Claim is a call's terms, on their way to a verdict.
type Claim struct {
	admission.Terms
	callID []byte
}

// NewClaim copies the terms, so that the claim may outlive the call.
func NewClaim(callID string, terms admission.Terms) (*Claim, error) {
	c := &Claim{Terms: terms, callID: []byte(callID)}
	c.Charges = slices.Clone(terms.Charges)
	c.FormerOnceKeys = slices.Clone(terms.FormerOnceKeys)
	for _, charge := range c.Charges {
		if charge.Amount.IsNegative() || charge.Window <= 0 {
			return nil, errors.New("a charge needs an amount that is not negative, and a window")
		}
	}
	if terms.Approval != nil {
		c.Approval = new(*terms.Approval)
	}
	return c, nil
}

// LockKeys name all the state that the claim, or its call's outcome, reads or changes.
func (c *Claim) LockKeys() (keys []int64) {
	add := func(d admission.Digest) {
		if d != noDigest {
			keys = append(keys, int64(binary.BigEndian.Uint64(d[:])))
		}
	}
	add(c.Fingerprint)
	add(c.OnceKey)
	add(c.OnceByIdentity)
	for _, key := range c.FormerOnceKeys {
		add(key)
	}
	add(c.IdempotencyKey)
	if c.Approval != nil {
		add(c.Approval.Subject)
		add(c.Approval.Requester.Caller)
	}
	for _, charge := range c.Charges {
		add(charge.Tally)
	}
	return keys
}

// digest is equal for claims that take the same things.
func (c *Claim) digest() []byte {
	hash := sha256.New()
	fmt.Fprintf(hash, "%x %x", c.OnceKey, c.IdempotencyKey)
	if c.Approval != nil {
		fmt.Fprintf(hash, " approval %x %x", c.requestKey(), c.Approval.Upstream)
	}
	for _, charge := range c.Charges {
		fmt.Fprintf(hash, " charge %x %s", charge.Tally, charge.Amount)
	}
	return hash.Sum(nil)
}

// A Decision is the verdict on a claim, and what the call's record must say about it.
type Decision struct {
	callbound.Admission
	// Requested means that the call made a new request for approval.
	Requested bool
	// ApprovedIn names the call whose approval was spent, and Resumed the round that was taken over.
	ApprovedIn, Resumed string
}

// Decide takes nothing until every term is met. The keys and an identical call are checked last, by the statement
// that makes the reservation, but come first as the reason for a refusal. Limits come before the approval, so that
// nobody is asked about a call that could not run.
func (c *Claim) Decide(tx *store.Tx) (Decision, error) {
	admitted := callbound.Admission{Verdict: admission.Admitted}
	resumed, err := c.resume(tx)
	if err != nil {
		return Decision{}, err
	}
	if resumed { // The earlier round's locks ended with it.
		return Decision{Admission: admitted, Resumed: c.Resumes}, c.keepLocks(tx)
	}
	dues := duesOf(c.Charges)
	unmet, err := dues.check(tx)
	var approvedIn string
	if unmet.Verdict == 0 && err == nil {
		approvedIn, unmet, err = c.checkApproval(tx)
	}
	var taken bool
	if unmet.Verdict == 0 && err == nil {
		taken, err = c.reserve(tx)
	}
	if err != nil {
		return Decision{}, err
	}
	if !taken {
		return c.refuse(tx, unmet)
	}
	if err := dues.charge(tx, c.callID, c.Owner); err != nil {
		return Decision{}, err
	}
	if err := c.keepLocks(tx); err != nil {
		return Decision{}, err
	}
	if err := c.keepGrant(tx); err != nil {
		return Decision{}, err
	}
	if err := c.spendApproval(tx); err != nil {
		return Decision{}, err
	}
	return Decision{Admission: admitted, ApprovedIn: approvedIn}, c.noteSpent(tx)
}

// refuse gives the verdict of the first term that is not met. unmet is that of the charges or the approval, if any.
func (c *Claim) refuse(tx *store.Tx, unmet callbound.Admission) (Decision, error) {
	if a, err := c.checkKeys(tx); a.Verdict != 0 || err != nil {
		return Decision{Admission: a}, err
	}
	if a, err := c.checkIdentical(tx); a.Verdict != 0 || err != nil {
		return Decision{Admission: a}, err
	}
	switch {
	case unmet.Verdict == 0:
		return Decision{}, errors.New("another call has this call's id")
	case unmet.Verdict == admission.AwaitsApproval && unmet.Earlier == nil:
		return c.requestApproval(tx)
	}
	return Decision{Admission: unmet}, nil
}

// DeadlineOr gives a deadline to a call whose terms have none.
func DeadlineOr(deadline, admitted time.Time) time.Time {
	if deadline.IsZero() {
		return admitted.Add(2 * callbound.DefaultTimeout)
	}
	return deadline
}

func (c *Claim) deadline(now time.Time) int64 { return store.Nanos(DeadlineOr(c.Deadline, now)) }

// orNull keeps the zero key out of the unique indexes.
func orNull(key admission.Digest) any {
	if key == noDigest {
		return nil
	}
	return key[:]
}
