// Package admission has what the gate asks of a journal before it sends a call, and what the journal can answer.
package admission

import (
	"errors"
	"time"

	"github.com/shopspring/decimal"
)

// ErrInFlight is a journal's word that an identical call has its locks now.
var ErrInFlight = errors.New("an identical call is in flight")

// A Digest is a SHA-256 sum.
type Digest [32]byte

// UnknownRepeatWindow is how long a write whose outcome is unknown keeps its identical repeats from being sent.
const UnknownRepeatWindow = 5 * time.Minute

// MaxWaitingRequests is the most requests for approval that one caller may have waiting for an answer.
const MaxWaitingRequests = 50

// Terms are what must be true, and be taken, for a call to be sent. The journal checks them in the order of
// the fields. The zero Terms ask only for the record.
type Terms struct {
	// Owner is the name under which the tool's keys are kept. See [Tool.Name].
	Owner string
	// Fingerprint is equal for calls by one caller to one tool with equal arguments.
	Fingerprint Digest
	// Resumes names an earlier call that ended with ReasonInputRequired. If it has this fingerprint and has
	// not been resumed, this call takes over its keys, approval and charges. Otherwise it is ignored.
	Resumes string
	// OnceKey and IdempotencyKey, where not zero, are taken for good. They are freed only by Record.NoEffect.
	OnceKey, IdempotencyKey Digest
	// OnceByIdentity, where not zero, is the once key with each resource's identity in place of its key.
	// It is taken with OnceKey, so that no other spelling of a resource's key gets past.
	OnceByIdentity Digest
	// FormerOnceKeys are the once key as a journal of format 1 may have it: with each resource's key as its facts
	// spell it, or with a column's padding. None must be any call's OnceKey, and they are not taken.
	FormerOnceKeys []Digest
	// Exclusive makes the call wait out an identical one that is in flight,
	// or has been Unknown for less than UnknownRepeatWindow.
	Exclusive bool
	// Deadline is when the call is surely no longer in flight, even if its process dies.
	Deadline time.Time
	Charges  []Charge
	// Approval, if set, must have been given. It is spent, and returned only by Record.NoEffect.
	Approval *ApprovalTerms
	// Marks, if set, are left if the call is admitted, or is told the result of an earlier one.
	Marks *MarkTerms
	// Locks is set for a write that has locks, and for a program's read that has some.
	Locks *LockTerms
	// Grant is set for a call that a program executes.
	Grant *GrantTerms
}

// ApprovalTerms identify what an approver agrees to.
type ApprovalTerms struct {
	// Subject covers the caller, the exact arguments, the tool's definition, who may approve and the resources' facts.
	Subject   Digest
	Requester Requester
	// Upstream covers where the call would be sent, and under which of the caller's sign-ins.
	Upstream Digest
	// Count is how many different people must approve a request made now. Zero means one.
	Count int
	// Expires is when a request made now lapses, answered or not.
	Expires time.Time
	// Local means that the person at the gateway's machine answers, and ByCaller that the caller's own person does.
	Local, ByCaller bool
	// Standing, where not zero, is equal for the calls that one standing answer covers, and Covers names them.
	Standing Digest
	Covers   string
}

// A Charge is one call's share of a limit.
type Charge struct {
	// Tally identifies the owner, the limit and the group.
	Tally Digest
	// Owner is the tool's, or a shared budget's. See [Tool.Name].
	Owner string
	// Limit is the limit's name in the journal. See [LimitNames].
	Limit string
	// Amount is never negative.
	Amount, Max decimal.Decimal
	Window      time.Duration
}

// A Verdict is the journal's answer to a call's terms. The zero Verdict admits nothing.
type Verdict uint8

// The verdicts.
const (
	Admitted          Verdict = iota + 1
	Repeated                  // a key was taken by a call with the same fingerprint: see Earlier
	KeyReused                 // a key was taken by a call with another fingerprint
	WaitsForIdentical         // Terms.Exclusive applies: see Earlier and RetryAt
	AwaitsApproval            // see Earlier, which is nil if this call made the request
	Rejected                  // an approver refused, and that request has not lapsed: see Earlier
	OverLimit                 // see RetryAt, which is zero if the amount alone is over the limit
	TooManyRequests           // the caller has MaxWaitingRequests already: see RetryAt, when the first of them lapses
	MarksChanged              // see MarkTerms.Seen; this is checked first
)
