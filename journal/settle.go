package journal

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/journal/internal/ledger"
	"github.com/callbound/callbound/journal/internal/store"
)

// ErrCannotSettle means that the call's present status leaves nothing to settle in this way.
var ErrCannotSettle = errors.New("the call cannot be settled")

// A Settlement is a person's word on what really became of a call.
type Settlement struct {
	// Status is Succeeded or Failed.
	Status callbound.Status
	// NoEffect says that a Failed call changed nothing.
	// Its keys are freed, and its charges and approval returned, so it can run again.
	NoEffect bool
	By       callbound.CallerID
	// Person, if set, is By with all their claims, by which their own call is told under another subject too.
	Person callbound.Caller
	Note   string
}

// ErrOwnCall is an [ErrCannotSettle] for the person who made the call.
var ErrOwnCall = fmt.Errorf("%w by its own caller: ask another operator", ErrCannotSettle)

// MaySettle returns [ErrOwnCall] if any of a person's names is one of the caller's. The OS user may settle the
// OS user's calls: there the person is alone at the machine with their agent.
func MaySettle(person callbound.Caller, call *Call) error {
	alone := person.Issuer() == callbound.OSIssuer && call.Caller.Issuer() == callbound.OSIssuer
	if !alone && person.SamePerson(call.Caller) {
		return ErrOwnCall
	}
	return nil
}

// Settle records what became of a call that is unknown or accepted, or that a failed call had no effect.
// It executes nothing, and what was recorded before stays. [Journal.Correct] overrules it.
func (j *Journal) Settle(ctx context.Context, callID string, s Settlement) error {
	if err := s.check(); err != nil {
		return err
	}
	return j.change(ctx, func(tx *store.Tx) ([]byte, error) {
		call, err := j.findToSettle(tx, callID, s)
		if err == nil {
			err = s.fits(call)
		}
		if err != nil {
			return nil, err
		}
		return s.apply(tx, call)
	})
}

func (s Settlement) check() error {
	switch {
	case s.Status != callbound.Succeeded && s.Status != callbound.Failed:
		return fmt.Errorf("a call is settled as succeeded or failed, not as %.40q", s.Status)
	case s.NoEffect && s.Status != callbound.Failed:
		return errors.New("only a call that failed can have had no effect")
	case s.By.Subject == "":
		return errors.New("a settlement must say whose word it is")
	}
	return nil
}

// findToSettle finds a call that the settlement's person may speak of.
func (j *Journal) findToSettle(tx *store.Tx, callID string, s Settlement) (*Call, error) {
	call, err := j.findIn(tx, callID)
	if err != nil {
		return nil, err
	}
	person := s.Person
	if person.ID() != s.By {
		if person, err = callbound.NewCaller(map[string]any{"iss": s.By.Issuer, "sub": s.By.Subject}); err != nil {
			return nil, err
		}
	}
	return call, MaySettle(person, call)
}

func (s Settlement) event() Event {
	return Event{Kind: KindSettlement, Status: s.Status, By: s.By, Note: s.Note, NoEffect: s.NoEffect}
}

// apply changes the ledger, and returns the event.
func (s Settlement) apply(tx *store.Tx, call *Call) ([]byte, error) {
	ending := ledger.Ending{CallID: []byte(call.CallID), Status: s.Status, NoEffect: s.NoEffect, Settles: true}
	return s.event().encode(call, ""), ending.Apply(tx)
}

func (s Settlement) fits(call *Call) error {
	switch {
	case call.InFlight:
		return fmt.Errorf("%w: it may be in flight until %s", ErrCannotSettle, call.Deadline.Format(time.RFC3339))
	case call.Status == callbound.Unknown || call.Status == callbound.Accepted:
		return nil
	case call.Settlements() > 0 && (call.NoEffect || call.Status != callbound.Failed || !s.NoEffect):
		return fmt.Errorf("%w: it is already settled as %s, and only a correction can change that",
			ErrCannotSettle, call.Status)
	case call.Status != callbound.Failed || call.NoEffect:
		return fmt.Errorf("%w: it is already known to be %s", ErrCannotSettle, call.Status)
	case !s.NoEffect:
		return fmt.Errorf("%w: it is already known to have failed, and all that can be added is that it had no effect",
			ErrCannotSettle)
	}
	return nil
}

// Unsettled yields the writes that are unknown and no longer in flight, oldest first.
func (j *Journal) Unsettled(ctx context.Context) iter.Seq2[*Call, error] {
	return where(j.unknownWrites(ctx), func(c *Call) bool { return !c.InFlight })
}
