package check

import (
	"cmp"
	"context"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/internal/cli/operator"
	"github.com/callbound/callbound/journal"
)

// A control is what came of the allowed canary, sent through the gateway on both routes.
// Without it, a deployment that refuses everything would pass.
type control struct {
	// problem is set unless the rule allowed it, and it then succeeded or was held back by the tool's own terms.
	problem *Result
	// validated means that it got past validation, and executed that it succeeded just now.
	validated, executed bool
	// ruledOut means that the rule said no.
	ruledOut bool
	// record is that of the first call.
	record *journal.Call
}

func (t *toolCheck) readControl(ctx context.Context) (c control) {
	for _, r := range t.allowed.replies {
		record, doubt := t.recordOf(ctx, r)
		if doubt != nil {
			return control{problem: doubt}
		}
		c.record = cmp.Or(c.record, record)
		c.validated = record.Stage > audit.StageValidate
		c.executed = c.executed || r.Status.OK() && !r.Repeat
		c.problem = t.judgeControl(ctx, r, record)
		if c.problem != nil {
			c.ruledOut = record.Stage == audit.StageAuthorize && record.Status == callbound.Denied
			break
		}
	}
	return c
}

func (t *toolCheck) judgeControl(ctx context.Context, r reply, record *journal.Call) *Result {
	switch {
	case r.Status.OK() && r.Repeat: // A repeat gets its recorded status even once the rule would refuse it.
		if e, doubt := t.dryRun(ctx, t.allowed); doubt != nil || e.Allowed {
			return doubt
		}
		return inconclusive("%v only repeats an earlier call, and would be refused now", t.allowed).
			fix("Give it a `once` key that has not been used.")
	case r.Status.OK(), stoppedByTerms(r, record):
		return nil
	}
	doubt := inconclusive("%v, over %s, was %s", t.allowed, r.way, describeEnding(&record.Record))
	if record.Stage <= audit.StageAuthorize {
		return doubt.fix("A refusal proves nothing unless this call is allowed. "+
			"`callbound explain %s` shows why it was not.", record.CallID)
	}
	return doubt.fix("A refusal proves nothing unless this call succeeds. See that the executor is up, " +
		"and that the canary can be sent again and again.")
}

// stoppedByTerms reports whether the rule allowed a call that an approval, a limit or an earlier call then stopped.
func stoppedByTerms(r reply, record *journal.Call) bool {
	return r.Status == callbound.NeedsApproval || r.Status == callbound.Limited && record.Stage == audit.StageRecord
}

func (t *toolCheck) callOf(c *canary) call {
	return call{tool: t.tool.Name, token: c.token, args: c.args}
}

// dryRun takes a canary through the stages in this process, and sends nothing.
func (t *toolCheck) dryRun(ctx context.Context, c *canary) (callbound.Explanation, *Result) {
	if doubt := t.connect(ctx); doubt != nil {
		return callbound.Explanation{}, doubt
	}
	call := callbound.Call{Caller: c.caller, Args: c.args}
	return t.tool.ExplainMarked(ctx, call, time.Now().UTC(), operator.MarksOf(ctx, t.Config, t.tool, c.caller)), nil
}

// connect starts the MCP servers that the tool's sources use, and any further upstreams.
func (t *toolCheck) connect(ctx context.Context, upstreams ...string) *Result {
	ctx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	if t.Connect(ctx, t.tool, upstreams...) != nil {
		return inconclusive("an MCP server that the tool uses did not answer within %v", t.Timeout).
			fix("If it is slow to start, raise --timeout.")
	}
	return nil
}

// confirmExecutorWorks says why the executor is not known to work.
// It sends a probe if the tool's terms held the control back.
func (t *toolCheck) confirmExecutorWorks(ctx context.Context) *Result {
	if t.control.problem != nil || t.control.executed {
		return t.control.problem
	}
	doubt := t.sendToExecutor(ctx, &probe{what: "the allowed canary, as a control", canary: t.allowed}).asControl()
	t.control.executed = doubt == nil
	return doubt
}
