package http

import (
	"context"

	"github.com/callbound/callbound"
)

// CheckSignIn implements [callbound.SignInChecker].
func (e *Executor) CheckSignIn(ctx context.Context, caller callbound.Caller) (string, error) {
	return e.client.CheckSignIn(ctx, caller)
}
