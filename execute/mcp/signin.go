package mcp

import (
	"context"
	"errors"

	"github.com/callbound/callbound"
)

// CheckSignIn implements [callbound.SignInChecker].
func (t *tool) CheckSignIn(ctx context.Context, caller callbound.Caller) (string, error) {
	u := t.upstream
	if u.config.HTTP == nil {
		return "", nil
	}
	id, err := u.config.HTTP.CheckSignIn(ctx, caller)
	if needsSignIn(err) {
		u.callers.forget(caller.ID(), err)
	}
	return id, err
}

// forget ends a caller's session, since the next sign-in may be to another account.
func (p *callers) forget(caller callbound.CallerID, cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.connectors[caller]; l != nil && l.users == 0 {
		p.drop(l, cause)
	}
}

func needsSignIn(err error) bool {
	_, ok := errors.AsType[*callbound.SignInError](err)
	return ok
}
