package callbound

import (
	"context"
	"encoding/json"
	"time"

	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/marks"
)

// A Journal keeps the record of every call, and the state that must change together with it.
// Its methods return once ctx is done, and keep no reference to a record after they return.
type Journal interface {
	// Declare learns which tools a gate is about to serve, and returns the names of their limits.
	// It fails with [admission.ErrOrphaned] if serving them would lose live keys or budgets.
	Declare(ctx context.Context, declaration admission.Declaration) (admission.LimitNames, error)
	// Suspended tells whether an operator had suspended a subject, from any issuer, less than a second ago.
	Suspended(ctx context.Context, subject string) (bool, error)
	// Admit settles the call's terms and records it, in one durable transaction.
	//
	// If the verdict is Admitted, the call is recorded for sending and reads as Unknown until Finish.
	// If it is AwaitsApproval for a new request, the call is recorded as NeedsApproval, under its own id.
	// Under any other verdict nothing is written, taken or spent.
	Admit(ctx context.Context, record *Record, terms admission.Terms) (Admission, error)
	// Finish durably records the outcome of an admitted call. If record.NoEffect is set, it frees the
	// call's keys and returns its charges and approval. It keeps result only for a call that has a key.
	Finish(ctx context.Context, record *Record, result Result) error
	// Granted returns the state that was kept for a call that a program executes. It fails with
	// [admission.ErrNoGrant] after the call's outcome or deadline, and so does Finish after its first outcome.
	Granted(ctx context.Context, callID string) (state []byte, err error)
	// Marks returns a group's live marks, with every change that any process has committed.
	Marks(ctx context.Context, group string) (*marks.Set, error)
	// Mark durably leaves marks for a call that has been admitted. It reports false if they have changed too much.
	Mark(ctx context.Context, callID string, terms admission.MarkTerms) (left bool, err error)
	// Refuse durably records a call that was not admitted. In a flood it may only count the call and return
	// an error: refusals never delay Admit or Finish for long, and cannot quickly fill the disk.
	Refuse(ctx context.Context, record *Record) error
	// Keyed returns the latest call with this fingerprint that holds one of the given keys, or any key of a
	// Once if anyOnce is set. It returns nil if there is none.
	Keyed(ctx context.Context, fingerprint admission.Digest, keys []admission.Digest, anyOnce bool) (*Earlier, error)
	// Lock takes the named locks in sorted order, against every process that shares the journal, and reports whether
	// it had to wait. It holds names alone, and the other shared ones beside whoever shares them too. Unless it only
	// shares, it fails at once with [admission.ErrInFlight] while a call with this fingerprint holds or awaits locks.
	Lock(
		ctx context.Context, fingerprint admission.Digest, names []string, shared ...string,
	) (unlock func(), waited bool, err error)
}

// A Record is the operator's account of one call.
type Record struct {
	CallID string
	// Time is when the call arrived. It is the policy's "now".
	Time   time.Time
	Caller Caller
	Tool   string
	Effect Effect
	// Args are the arguments as the policy saw them, or as far as they had come. It is nil if they were not JSON.
	Args json.RawMessage
	// Filled names the arguments that Callbound wrote, by Set or BindArgument.
	Filled    []string
	Resources []Resource
	// Named has, as TYPE:KEY, the resources that the call named and ended without reading.
	Named []string
	// Shown has the resources, without their facts, of the items that a filter let the caller see.
	// It is set only once the call has ended.
	Shown     []Resource
	MarksRead audit.MarksRead
	// Marked has the marks that the call left. It is set only once the call has ended.
	Marked []string
	// Redacted lists the references whose values were left out of Args and the facts.
	Redacted []string
	// Policy is zero for an unknown or held tool.
	Policy  PolicyText
	Binding Binding
	// Trial is what the tool's [Trial] made of the call.
	Trial audit.Trial
	// InProcess means that a [Program] executes the call, so that its outcome is the program's word.
	InProcess bool
	// Gate is the gate's [Options.Name]. It is stored only for a call that needs approval.
	Gate string

	Status Status
	// Stage is the stage that gave the status.
	Stage  audit.Stage
	Reason audit.Reason
	// Detail is the cause in words, such as a source's error. Callers never see it.
	Detail string
	// NoEffect means that an admitted call surely changed nothing.
	NoEffect bool
	// MayStillRun means that the executor may still be at work on an Unknown call. It is not stored.
	MayStillRun bool
	// Timings has the time spent in each stage so far.
	Timings [audit.NumStages]time.Duration
}

// PolicyText is a policy as the journal keeps it.
type PolicyText struct {
	// Digest is "sha256:" and the hex sum of Text.
	Digest string
	Text   string
}

// An Admission is the result of [Journal.Admit].
type Admission struct {
	Verdict admission.Verdict
	Earlier *Earlier
	RetryAt time.Time
}

// Earlier is a recorded call that bears on the present one.
type Earlier struct {
	CallID string
	Status Status
	// InFlight means that it has no outcome yet and its deadline has not passed.
	InFlight bool
	Result   Result
	// Note is what an approver wrote with a rejection.
	Note string
}
