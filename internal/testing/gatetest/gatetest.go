// Package gatetest runs adapters through a real gate in tests.
package gatetest

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/marks"
)

// AnyArgs is a schema that takes every object.
var AnyArgs = []byte(`{"type":"object"}`)

// New returns a gate over a new Journal.
func New(tb testing.TB, tools ...callbound.Tool) (*callbound.Gate, *Journal) {
	tb.Helper()
	journal := &Journal{}
	gate, err := callbound.New(callbound.Options{Journal: journal, Auth: Tokens{}}, tools...)
	if err != nil {
		tb.Fatal(err)
	}
	return gate, journal
}

// Caller returns a caller with this subject.
func Caller(subject string) callbound.Caller {
	caller, _ := Tokens{}.Authenticate(context.Background(), subject)
	return caller
}

// Call makes one call as subject.
func Call(tb testing.TB, gate *callbound.Gate, subject, tool, args string) callbound.Outcome {
	return gate.Call(tb.Context(), callbound.Call{Caller: Caller(subject), Tool: tool, Args: []byte(args)})
}

// Tokens takes each token as its caller's subject.
type Tokens struct{}

// Authenticate implements [callbound.Authenticator].
func (Tokens) Authenticate(_ context.Context, token string) (callbound.Caller, error) {
	return callbound.NewCaller(map[string]any{"iss": "test", "sub": token})
}

// Rule is a Go function as a rule.
type Rule func(ctx context.Context, in *callbound.Input) (bool, error)

// AllowAll allows every call.
var AllowAll = Rule(func(context.Context, *callbound.Input) (bool, error) { return true, nil })

// Compile implements [callbound.Rule].
func (r Rule) Compile(callbound.Scope) (callbound.Policy, error) { return r, nil }

// Decide implements [callbound.Policy].
func (r Rule) Decide(ctx context.Context, in *callbound.Input) (bool, error) { return r(ctx, in) }

// Text implements [callbound.Policy].
func (Rule) Text() string { return "a test's function" }

// Journal keeps the latest records in memory. It admits every call, and takes no keys, charges or locks.
type Journal struct {
	mu      sync.Mutex
	records []callbound.Record
}

// kept bounds the memory of a benchmark.
const kept = 4096

// Records returns the calls that have ended, oldest first.
func (j *Journal) Records() []callbound.Record {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.records)
}

// Last returns the call that ended last.
func (j *Journal) Last() callbound.Record {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.records[len(j.records)-1]
}

// Declare implements [callbound.Journal].
func (*Journal) Declare(context.Context, admission.Declaration) (admission.LimitNames, error) {
	return nil, nil
}

// Suspended implements [callbound.Journal]. Nobody is.
func (*Journal) Suspended(context.Context, string) (bool, error) { return false, nil }

// Admit implements [callbound.Journal].
func (*Journal) Admit(context.Context, *callbound.Record, admission.Terms) (callbound.Admission, error) {
	return callbound.Admission{Verdict: admission.Admitted}, nil
}

// Finish implements [callbound.Journal].
func (j *Journal) Finish(ctx context.Context, record *callbound.Record, _ callbound.Result) error {
	return j.Refuse(ctx, record)
}

// Refuse implements [callbound.Journal].
func (j *Journal) Refuse(_ context.Context, record *callbound.Record) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.records) == kept || len(j.records) > 8 && len(record.Args) > 64<<10 {
		j.records = slices.Delete(j.records, 0, len(j.records)/2)
	}
	j.records = append(j.records, *record)
	return nil
}

// Keyed implements [callbound.Journal].
func (*Journal) Keyed(context.Context, admission.Digest, []admission.Digest, bool) (*callbound.Earlier, error) {
	return nil, nil
}

// Marks implements [callbound.Journal]. Nobody has any.
func (*Journal) Marks(context.Context, string) (*marks.Set, error) { return &marks.Set{}, nil }

// Mark implements [callbound.Journal].
func (*Journal) Mark(context.Context, string, admission.MarkTerms) (bool, error) { return true, nil }

// Lock implements [callbound.Journal].
func (*Journal) Lock(context.Context, admission.Digest, []string, ...string) (func(), bool, error) {
	return func() {}, false, nil
}

// Granted implements [callbound.Journal]. This journal keeps no grants.
func (*Journal) Granted(context.Context, string) ([]byte, error) { return nil, admission.ErrNoGrant }
