package callbound

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/audit"
)

// lock makes rechecked writes to one resource go one at a time, and takes the locks that sources ask for.
// A call that waited is decided again, on what it finds.
func (c *callState) lock(ctx context.Context) *ending {
	// A resource that was created while the call waited has gained an identity, which takes a second round to lock.
	for range 2 {
		alone, shared := c.lockNames()
		if alone == nil && shared == nil && !c.isRecheckedWrite() {
			return nil
		}
		waited, end := c.takeLocks(ctx, alone, shared)
		if end != nil || !waited {
			return end
		}
		if end := c.runStages(ctx, audit.StageResolve, audit.StageAuthorize); end != nil {
			return end
		}
		c.enter(audit.StageRecord)
		if aloneNow, sharedNow := c.lockNames(); slices.Equal(alone, aloneNow) && slices.Equal(shared, sharedNow) {
			return nil
		}
		c.releaseLocks()
		c.releaseLocks = nil
	}
	return ended(Stale, audit.ReasonChanged, errors.New("the keys name other resources than those that were locked"))
}

func (c *callState) takeLocks(ctx context.Context, alone, shared []string) (waited bool, _ *ending) {
	ctx, cancel := c.stageContext(ctx)
	defer cancel()
	err := runAdapter(ctx, func(ctx context.Context) (err error) {
		c.releaseLocks, waited, err = c.options.Journal.Lock(ctx, c.terms.Fingerprint, alone, shared...)
		return err
	})
	switch {
	case errors.Is(err, admission.ErrInFlight):
		return false, waitForIdentical(nil, time.Time{})
	case err != nil:
		return false, ended(Unavailable, audit.ReasonLockBusy, err)
	}
	return waited, nil
}

func (c *callState) unlock() {
	if c.releaseLocks != nil {
		c.releaseLocks()
	}
}

// lockTerms keep the locks for as long as the executor may be at work, whatever becomes of this process.
func (c *callState) lockTerms() *admission.LockTerms {
	if c.tool.spec.Effect == Read && !c.record.InProcess {
		return nil
	}
	alone, shared := c.lockNames()
	if alone == nil && shared == nil {
		return nil
	}
	until := c.terms.Deadline
	if timeout := c.tool.spec.Timeout; !c.record.InProcess { // A server may finish what the gate has given up on.
		until = time.Now().Add(timeout + min(timeout, c.options.StageTimeout))
	}
	return &admission.LockTerms{Alone: alone, Shared: shared, Until: until}
}

func (c *callState) isRecheckedWrite() bool {
	return c.tool.spec.Effect == Write && c.tool.spec.Bind == BindRecheck
}

// lockNames returns, in sorted order, the locks that the call holds alone and those that it shares.
// It has each resource's key as well as its identity, since the write that creates it can lock only the key.
func (c *callState) lockNames() (alone, shared []string) {
	for i := range c.input.Resources {
		r := &c.input.Resources[i]
		if r.OfCaller {
			continue
		}
		switch {
		case r.lock != "" && c.tool.spec.Effect == Read:
			shared = append(shared, r.lock)
		case r.lock != "":
			alone = append(alone, r.lock)
		case !c.isRecheckedWrite():
		case r.Identity != "":
			alone = append(alone, r.Name(), r.Type+":"+r.Identity)
		default:
			alone = append(alone, r.Name())
		}
		if r.outerLock != "" {
			shared = append(shared, r.outerLock)
		}
	}
	slices.Sort(alone)
	slices.Sort(shared)
	return slices.Compact(alone), slices.Compact(shared)
}
