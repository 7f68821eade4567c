package callbound

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/callbound/callbound/internal/strictjson"
)

// Errors by which an executor tells that a call had no effect. After any other error the outcome is [Unknown].
var (
	// ErrNotSent means that no part of the call can have been acted on. The outcome is [Unavailable].
	ErrNotSent = errors.New("the call was not sent")
	// ErrStale means that a resource is no longer as it was authorized, and nothing was applied. The outcome is
	// [Stale].
	ErrStale = errors.New("a resource changed after the decision")
)

// An Executor carries out granted calls.
type Executor interface {
	// Execute sends a write at most once, and returns once ctx is done. It answers [ErrNotSent] to the zero Grant,
	// and to a binding that it cannot apply. Its errors go to the journal, never to the caller, and hold no secret.
	Execute(ctx context.Context, grant Grant) (Answer, error)
}

// An ArgsChecker is an [Executor] that cannot send everything that the schema allows, such as ".." in a URL's path.
type ArgsChecker interface {
	// CheckArgs runs in the validate stage, before Callbound has written the arguments named in unfilled.
	// A problem makes the call Invalid. It must not change args.
	CheckArgs(args map[string]any, unfilled []string) []Problem
}

// An Answer is what the executor said.
type Answer struct {
	// Status is Succeeded, Accepted, Failed or Stale. Anything else makes the outcome Unknown.
	Status Status
	Result Result
	// Code is the HTTP status or the JSON-RPC error code, where there is one.
	Code int
	// HTTP is what a REST API said beside its body. It may be nil.
	HTTP *HTTPAnswer
	// NoEffect is set on a Failed answer that surely changed nothing, such as a transaction that was rolled back.
	// It frees the call's once key and returns its budget.
	NoEffect bool
	// InputRequired is set on an Accepted answer that asks the caller for more. See [Call.Resumes].
	InputRequired bool
}

// A Grant proves that a call was allowed and is durable in the journal. Only a [Gate] makes one.
// What its methods return must not be changed.
type Grant struct{ call *callState }

// Valid is false for the zero Grant, whose other methods panic.
func (g Grant) Valid() bool { return g.call != nil }

// CallID names the call in the journal.
func (g Grant) CallID() string { return g.call.record.CallID }

// Caller is who the call was allowed for.
func (g Grant) Caller() Caller { return g.call.record.Caller }

// Tool is the tool's name as callers know it.
func (g Grant) Tool() string { return g.call.record.Tool }

// Effect is what the tool does.
func (g Grant) Effect() Effect { return g.call.record.Effect }

// Args returns the arguments that the policy saw.
func (g Grant) Args() map[string]any { return g.call.input.Args }

// ArgsJSON returns the same arguments as JSON that has no other reading.
func (g Grant) ArgsJSON() json.RawMessage { return g.call.args }

// Resources returns the resources that the policy saw.
func (g Grant) Resources() []Resource { return g.call.input.Resources }

// Binding says how the execution is tied to the resources' versions.
func (g Grant) Binding() Binding { return g.call.record.Binding }

// ETag is the strong ETag to send as If-Match under [BindIfMatch]. It is empty if the resource is missing,
// which calls for "If-None-Match: *" instead.
func (g Grant) ETag() string { return g.call.etag }

// Deadline is when a call that a [Program] executes becomes Unknown, and its locks end, unless it has been reported.
func (g Grant) Deadline() time.Time { return g.call.terms.Deadline }

// PolicyDigest names the policy that allowed the call.
func (g Grant) PolicyDigest() string { return g.call.record.Policy.Digest }

// Marks gives the caller's marks, for an executor that asks a rule of its own.
func (g Grant) Marks() MarkReader { return g.call.input.Marks }

// IdempotencyKey is the same for all calls that share a once key or a caller's idempotency key,
// and is empty for a call that has neither. It is safe in a header.
func (g Grant) IdempotencyKey() string { return g.call.idempotencyKey() }

// Notify tells the caller of the call's progress, if and when the caller may know. It is safe for concurrent use.
func (g Grant) Notify(n Notification) { g.call.notify(n) }

// Quiet reports that only the result can reach the caller, because the tool restricts it.
// Notifications are dropped, and an answer that asks for input is withheld.
func (g Grant) Quiet() bool { return g.call.tool.restrictsResult() }

// Recheck reads the resources again, one by one in sorted order, and returns [ErrStale] if any changed.
// An executor that applies [BindTransaction] calls it with a ctx through which its sources join the transaction.
func (g Grant) Recheck(ctx context.Context) error { return g.call.recheck(ctx, 1) }

// Func is a Go function as an [Executor]. Its value becomes the result, as encoding/json/v2 writes it.
//
// [ErrStale] and [ErrNotSent] mean what they say. A panic, a context's error or running out of time is [Unknown].
// Any other error is [Failed], and its text is the result that the caller sees.
// Under [BindPermit] the function must compare the versions in [Grant.Resources] as it acts.
type Func func(ctx context.Context, grant Grant) (any, error)

// Execute implements [Executor].
func (f Func) Execute(ctx context.Context, grant Grant) (Answer, error) {
	if !grant.Valid() {
		return Answer{}, ErrNotSent
	}
	value, err := runUntilDone(ctx, func(ctx context.Context, grant Grant) (any, error) {
		value, err := f(ctx, grant)
		for _, known := range []error{nil, ErrStale, ErrNotSent, context.Canceled, context.DeadlineExceeded} {
			if errors.Is(err, known) {
				return value, err
			}
		}
		return failure{err}, nil
	}, grant)
	if err != nil {
		return Answer{}, err
	}
	if failed, ok := value.(failure); ok {
		return Answer{Status: Failed, Result: Result{JSON: strictjson.AppendString(nil, failed.Error())}}, nil
	}
	data, err := strictjson.Marshal(value)
	return Answer{Status: Succeeded, Result: Result{JSON: data}}, err
}

type failure struct{ error }

// SourceFunc is a Go function as a [Source]. It returns the facts. Nil facts mean [ErrNotFound].
type SourceFunc func(ctx context.Context, key Key) (facts map[string]any, err error)

// Resolve implements [Source].
func (f SourceFunc) Resolve(ctx context.Context, lookup Lookup) (Found, error) {
	facts, err := runUntilDone(ctx, f, lookup.Key)
	if err == nil && facts == nil {
		err = ErrNotFound
	}
	return Found{Facts: facts}, err
}

// runUntilDone returns once ctx is done, even if the function does not.
func runUntilDone[In, Out any](ctx context.Context, f func(context.Context, In) (Out, error), in In) (Out, error) {
	var out, none Out
	done := make(chan error, 1)
	go func() {
		var err error
		out, err = callAdapter(ctx, f, in)
		done <- err
	}()
	select {
	case err := <-done:
		return out, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
