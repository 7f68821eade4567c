package callbound

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/audit"
)

// A SignInError is a source's or an executor's word that the caller must first sign in to the upstream.
// It is an [ErrNotSent], and the outcome is [NeedsSignIn]. The caller is shown its fields.
type SignInError struct {
	Upstream string
	// URL is the page that signs the caller in. Where there is none, Command may be a command line that does.
	URL, Command string
}

// Error leaves out the URL, which is for the caller alone.
func (e *SignInError) Error() string { return "the caller is not signed in to " + e.Upstream }

func (e *SignInError) Unwrap() error { return ErrNotSent }

// A SignInChecker is an [Executor] that may need the caller to have signed in.
type SignInChecker interface {
	// CheckSignIn returns a [*SignInError] if the caller has not, and sets its own time limit. It runs once the call
	// is allowed and before it is recorded, so that nobody is asked to approve a call that cannot be sent.
	//
	// id, if not empty, changes whenever the caller signs in again, perhaps to another account. An approval holds
	// for one id.
	CheckSignIn(ctx context.Context, caller Caller) (id string, err error)
}

func (c *callState) checkSignIn(ctx context.Context) *ending {
	checker, ok := c.tool.spec.Executor.(SignInChecker)
	if !ok {
		return nil
	}
	var err error
	if c.signIn, err = callAdapter(ctx, checker.CheckSignIn, c.call.Caller); err != nil {
		return unusable(audit.ReasonNotSent, err)
	}
	return nil
}

// destination is [admission.ApprovalTerms.Upstream].
func (c *callState) destination() admission.Digest {
	if c.signIn == "" {
		return sha256.Sum256([]byte(c.tool.spec.Upstream))
	}
	return sha256.Sum256(fmt.Appendf(nil, "%q %q", c.tool.spec.Upstream, c.signIn))
}

// ApprovedSignIn is the id from the [SignInChecker], for a call that needed an approval, and is otherwise empty.
// Such a call must not be sent under another sign-in.
func (g Grant) ApprovedSignIn() string {
	if g.call.terms.Approval == nil {
		return ""
	}
	return g.call.signIn
}

// unusable ends a call for which a source or an upstream could not be used.
// That is Unavailable, unless the caller only has to sign in.
func unusable(reason audit.Reason, cause error) *ending {
	if signIn, ok := errors.AsType[*SignInError](cause); ok {
		return needsSignIn(signIn)
	}
	return ended(Unavailable, reason, cause)
}

func needsSignIn(signIn *SignInError) *ending {
	how := "Tell them."
	if signIn.URL != "" {
		how = "Show them this link, for them to open:\n" + signIn.URL
	} else if signIn.Command != "" {
		how = "Ask them to run this in a terminal:\n" + signIn.Command
	}
	end := ended(NeedsSignIn, "", signIn)
	end.SignIn = signIn
	return end.withMessage("The user must sign in to %s. Nothing was done; send the same call again once they have. %s",
		signIn.Upstream, how)
}
