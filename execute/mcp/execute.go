package mcp

import (
	"context"
	"errors"
	"fmt"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/mcpwire"
)

// maxCalls keeps a slow server from filling the gate, and so from hurting the others.
const maxCalls = callbound.DefaultMaxInFlight / 2

var errToolChanged = errors.New("the server no longer lists the tool as it was when the call was decided")

// execute takes a caller's request one round further. client is nil if no MCP client is behind it.
func (u *Upstream) execute(ctx context.Context, r *request, client *mcpwire.Client) (callbound.Answer, error) {
	defer u.calls.Add(-1)
	calls := u.calls.Add(1)
	if r.grant.Valid() {
		r.roundGrant.Store(&r.grant)
	}
	if client != nil {
		r.client.Store(client)
		r.answerable = client.Capabilities & u.allowedInput
		if key, ok := parkedKey(client.Round.State); ok {
			return u.resume(ctx, key, r, client)
		}
	}
	if calls > maxCalls {
		return callbound.Answer{}, notSent(fmt.Errorf("the server has %d calls under way", maxCalls))
	}
	if r.write && u.parked.hasIdentical(r) {
		return callbound.Answer{}, notSent(errIdenticalParked)
	}
	answer, err := u.send(ctx, r, client)
	if errors.Is(err, errSessionEnded) && !r.write {
		return u.send(ctx, r, client)
	}
	return answer, err
}

func (u *Upstream) send(ctx context.Context, r *request, client *mcpwire.Client) (callbound.Answer, error) {
	l, err := u.acquire(ctx, r.caller)
	if err != nil {
		return callbound.Answer{}, err
	}
	defer u.release(l)
	c, err := l.ready(ctx, r.write)
	if source := u.rootsSource(ctx, r, client); err == nil && source != nil && !c.modern() {
		c, err = l.settleRoots(ctx, source)
	}
	if errors.Is(err, errRootsUnknown) {
		return inputRequired(rootsState, mcpwire.ListRoots, nil), nil
	} else if err != nil {
		return callbound.Answer{}, err
	}
	defer func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			c.suspectHang()
		}
	}()
	if r.tool != nil {
		fit := r.tool.fitIn(c)
		if fit == nil {
			return callbound.Answer{}, notSent(errToolChanged)
		}
		if name, found := fit.addedIn(r.args); found {
			const text = "The argument %.100q is new, and waits until an operator accepts it with `callbound pin`. " +
				"Leave it out."
			answer := refused(fmt.Sprintf(text, name), nil)
			answer.NoEffect = true
			return answer, nil
		}
	}
	if c.modern() && client != nil && client.Round.Refusal != nil {
		text := "The client did not give the input that the tool asked for: " + client.Round.Refusal.Message
		return refused(text, nil), nil
	}
	if !c.modern() && r.answerable != 0 {
		return u.await(ctx, u.launch(ctx, c, r), client)
	}
	response, err := c.roundTrip(ctx, r)
	return u.answer(r, response, err)
}
