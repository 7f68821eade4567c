package callbound

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/internal/text/textfile"
)

// A callState is one call's way through the stages. It sees one version of its tool from start to end.
type callState struct {
	options *Options
	call    Call
	// tool is nil if the call names no tool.
	tool   *CompiledTool
	input  Input
	record Record
	// parsed is what input.Args came from. It must be told before anything inside an argument is changed.
	parsed strictjson.Document
	// args is input.Args written out. Unlike record.Args it is never redacted.
	args  []byte
	etag  string
	terms admission.Terms
	// knownFingerprint is zero until it is needed.
	knownFingerprint admission.Digest
	// redact lists what stays out of the record.
	redact []reference

	// allowed is set once the tool's Allow has given true.
	allowed bool
	// signIn is the id that the tool's SignInChecker gave.
	signIn string
	// releaseLocks is nil unless the call has locked its resources.
	releaseLocks func()
	// admitted is set once the journal has recorded the call for sending.
	admitted bool
	// reportedElsewhere means that another report from the call's program was recorded first.
	reportedElsewhere bool

	marks callMarks
	// leaves has the marks that the call is to leave.
	leaves      []string
	hasMarkTurn bool

	notifications notifications

	timer stepTimer

	// elapsed is the time from the call's arrival to the start of its present stage.
	elapsed time.Duration
	arrived time.Time
}

const maxToolName = 128

func newCallState(options *Options, tool *CompiledTool, call Call) *callState {
	now := time.Now()
	c := &callState{call: call, tool: tool, options: options, arrived: now}
	// The journal keeps microseconds, and a replay must see the same "now" as the policy did.
	c.input = Input{Caller: call.Caller, Tool: call.Tool, Now: now.UTC().Truncate(time.Microsecond)}
	c.marks.call = c
	c.input.Marks = &c.marks
	c.record = Record{CallID: uuid.Must(uuid.NewV7()).String(), Time: c.input.Now, Caller: call.Caller, Tool: call.Tool}
	c.record.Gate = options.Name
	if tool == nil {
		c.record.Tool = textfile.Clip(call.Tool, maxToolName)
	} else {
		c.record.Effect = tool.spec.Effect
		c.record.Binding = tool.spec.Bind
		c.record.Policy = tool.policyText
		c.record.InProcess = tool.program() != Program{}
		c.redact = tool.redact
		if tool.spec.Effect == Read {
			c.call.IdempotencyKey = ""
		}
	}
	return c
}

// enter charges the time so far to the present stage, and starts the next.
func (c *callState) enter(stage audit.Stage) {
	elapsed := time.Since(c.arrived)
	c.record.Timings[c.record.Stage] += elapsed - c.elapsed
	c.record.Stage = stage
	c.elapsed = elapsed
}

func (c *callState) stageContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, c.options.StageTimeout)
}

// A stepTimer is the time limit of a call's latest steps.
type stepTimer struct {
	ctx    context.Context
	cancel context.CancelFunc
	// started is the call's elapsed time when ctx was made.
	started time.Duration
}

// stepContext is stageContext for the steps of runStages. Most take microseconds, which is what a timer costs,
// so those that begin within a hundredth of a stage's time share one.
func (c *callState) stepContext(ctx context.Context) context.Context {
	elapsed := time.Since(c.arrived)
	if c.timer.ctx == nil || elapsed-c.timer.started > c.options.StageTimeout/100 {
		c.stopStepTimer()
		c.timer.ctx, c.timer.cancel = c.stageContext(ctx)
		c.timer.started = elapsed
	}
	return c.timer.ctx
}

func (c *callState) stopStepTimer() {
	if c.timer.cancel != nil {
		c.timer.cancel()
		c.timer = stepTimer{}
	}
}

// callAdapter calls an adapter and turns its panic into an error.
func callAdapter[In, Out any](
	ctx context.Context, adapter func(context.Context, In) (Out, error), in In,
) (out Out, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return adapter(ctx, in)
}

// runAdapter is callAdapter for an adapter that returns only an error.
func runAdapter(ctx context.Context, adapter func(context.Context) error) error {
	withoutValues := func(ctx context.Context, none struct{}) (struct{}, error) { return none, adapter(ctx) }
	_, err := callAdapter(ctx, withoutValues, struct{}{})
	return err
}
