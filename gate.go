package callbound

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/callbound/callbound/audit"
)

// Stated limits and defaults.
const (
	// MaxArgsBytes is the size of the largest arguments.
	MaxArgsBytes = 16 << 20
	// MaxArgsValues is the most values and keys in the arguments.
	MaxArgsValues = 1_000_000
	// MaxResultValues is the most values and keys in a result that a rule, a schema or a filter reads.
	MaxResultValues = 4_000_000
	// MaxResources is the most members that a role with [Role.Each] may have.
	MaxResources = 1000

	DefaultTimeout      = 30 * time.Second
	DefaultStageTimeout = 10 * time.Second
	DefaultApprovalTTL  = time.Hour
	DefaultMaxInFlight  = 4096
)

// A Call is one request to use a tool.
type Call struct {
	Caller Caller
	Tool   string
	// Args is the JSON of the arguments as they arrived. Empty or null means {}.
	Args json.RawMessage
	// IdempotencyKey, if set, makes this caller's later calls to the tool with the same key repeats of this one.
	// A read ignores it: its result is never stored, so it is simply made again.
	IdempotencyKey string
	// Resumes names the call whose request for input this call answers. See [admission.Terms.Resumes].
	Resumes string
	// Notify, if set, takes the executor's progress and log messages, one at a time and only until the call returns.
	// For a read that acts on a resource, progress has no text, and the rest comes once the recheck has passed.
	Notify func(Notification)
}

// Options are a gate's parts. Only Journal is required.
type Options struct {
	Journal Journal
	// Name tells apart gates that share a journal and serve different tools. Replicas have the same.
	Name string
	// Auth serves [Gate.Authenticate].
	Auth Authenticator
	// Observe sees the record of every call as it ends. It must be quick, and must copy what it keeps.
	Observe func(ctx context.Context, record *Record)
	// MaxInFlight bounds the calls in the gate at once. One caller may have a quarter of them.
	MaxInFlight int
	// StageTimeout bounds each round of look-ups, decision, wait for locks and write to the journal.
	StageTimeout time.Duration
	// Marks says who shares marks, and how long they last. Nil means the defaults.
	Marks *Marking

	marking *marking
}

// A Gate stands between callers and tools. It is safe for concurrent use.
type Gate struct {
	options   Options
	catalog   atomic.Pointer[catalog]
	replacing sync.Mutex
	declared  declared // guarded by replacing
	cohort    atomic.Pointer[cohort]
	inFlight  *inFlight
}

// New returns a gate that serves tools.
func New(options Options, tools ...Tool) (*Gate, error) {
	if options.Journal == nil {
		return nil, errors.New("a gate needs a journal: no call is sent without a record")
	}
	options.StageTimeout = cmp.Or(options.StageTimeout, DefaultStageTimeout)
	var err error
	if options.marking, err = newMarking(options.Marks); err != nil {
		return nil, err
	}
	gate := &Gate{options: options}
	gate.cohort.Store(&cohort{})
	gate.inFlight = newInFlight(cmp.Or(options.MaxInFlight, DefaultMaxInFlight))

	compiled, errs := make([]*CompiledTool, len(tools)), make([]error, len(tools))
	for i, tool := range tools {
		compiled[i], errs[i] = Compile(tool)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if err := gate.Replace(compiled); err != nil {
		return nil, err
	}
	return gate, nil
}

// Call takes one call through the stages. The adapters' contexts carry the values of ctx.
func (g *Gate) Call(ctx context.Context, call Call) Outcome {
	return g.withCall(ctx, Program{}, call, func(ctx context.Context, c *callState) Outcome {
		grant, end := c.begin(ctx)
		if end != nil {
			return c.report(ctx, end)
		}
		answer, err := grant.execute(ctx)
		return c.report(ctx, c.finish(ctx, answer, err))
	})
}

// withCall gives a call its tool and its place in the gate while run takes it through the stages.
func (g *Gate) withCall(
	ctx context.Context, program Program, call Call, run func(context.Context, *callState) Outcome,
) Outcome {
	defer g.joinCohort().leave()
	c := newCallState(&g.options, g.toolOf(program, call.Tool), call)
	if end := g.inFlight.enter(call.Caller); end != nil {
		return c.report(ctx, end)
	}
	defer g.inFlight.leave(call.Caller)
	defer c.unlock()
	return run(g.inFlight.attach(ctx), c)
}

// A step is one part of a stage. It returns nil to let the call go on, or else how the call ends.
type step struct {
	stage audit.Stage
	run   func(*callState, context.Context) *ending
}

// steps lists, in order, all that a call must pass before it reaches its executor.
func steps() []step {
	return []step{
		{audit.StageAuthenticate, (*callState).checkSuspension},
		{audit.StageAuthenticate, (*callState).identify},
		{audit.StageParse, (*callState).parse},
		{audit.StageValidate, (*callState).validate},
		{audit.StageResolve, (*callState).resolve},
		{audit.StageAuthorize, (*callState).authorizeWithMarks},
		{audit.StageRecord, (*callState).checkSignIn},
		{audit.StageRecord, (*callState).lock},
		{audit.StageRecord, (*callState).checkSuspension},
		{audit.StageRecord, (*callState).admitWithMarks},
		{audit.StageExecute, (*callState).recheckWrite},
	}
}

// begin takes a call up to its executor. It is the only place where a Grant is made.
func (c *callState) begin(ctx context.Context) (Grant, *ending) {
	if end := c.runStages(ctx, audit.StageAuthenticate, audit.StageExecute); end != nil {
		return Grant{}, end
	}
	return Grant{c}, nil
}

// runStages runs the steps of the stages from first to last, and stops at one that ends the call.
func (c *callState) runStages(ctx context.Context, first, last audit.Stage) *ending {
	defer c.stopStepTimer()
	for _, step := range steps() {
		if step.stage < first || step.stage > last {
			continue
		}
		c.enter(step.stage)
		if end := step.run(c, ctx); end != nil {
			return end
		}
	}
	return nil
}

func (g *Gate) newCall(call Call) *callState {
	return newCallState(&g.options, g.catalog.Load().byName[call.Tool], call)
}
