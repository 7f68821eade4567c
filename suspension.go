package callbound

import (
	"context"
	"fmt"

	"github.com/callbound/callbound/audit"
)

// checkSuspension ends the call of a suspended caller, and every call while the journal cannot say who is.
// It comes first, and again after the last wait before the call is recorded.
func (c *callState) checkSuspension(ctx context.Context) *ending {
	if c.options.Journal == nil { // The call is only being explained.
		return nil
	}
	return c.options.suspension(ctx, c.call.Caller)
}

func (o *Options) suspension(ctx context.Context, caller Caller) *ending {
	switch suspended, err := o.Journal.Suspended(ctx, caller.Subject()); {
	case err != nil:
		return ended(Unavailable, audit.ReasonAuthError, fmt.Errorf("the suspensions cannot be read: %w", err))
	case suspended:
		return ended(Denied, audit.ReasonSuspended, nil).
			withMessage("Denied: an operator has suspended this caller. Nothing was done. Do not try again.")
	}
	return nil
}
