package callbound_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/internal/testing/gatetest"
	"github.com/callbound/callbound/journal"
	"github.com/callbound/callbound/policy/cel"
	"github.com/shopspring/decimal"
)

func budget(sum, per string, window time.Duration) callbound.Limit {
	limit := callbound.Limit{Max: decimal.NewFromInt(1000), Window: window, Per: cel.Expr(per)}
	if sum != "" {
		limit.Sum = cel.Expr(sum)
	}
	return limit
}

func TestNoEditRefillsABudget(t *testing.T) {
	const day = 24 * time.Hour
	spent := budget("args.amount", "caller.sub", day)
	for name, edit := range map[string]struct {
		limits  []callbound.Limit
		refused bool
	}{
		"a longer window":   {limits: []callbound.Limit{budget("args.amount", "caller.sub", 2*day)}},
		"a shorter window":  {limits: []callbound.Limit{budget("args.amount", "caller.sub", time.Hour)}},
		"another sum":       {limits: []callbound.Limit{budget("double(args.amount)", "caller.sub", day)}},
		"both":              {limits: []callbound.Limit{budget("args.amount + 0", "caller.sub", 7*day)}},
		"one put before it": {limits: []callbound.Limit{budget("", "caller.sub", day), spent}},
		"a second per":      {limits: []callbound.Limit{budget("args.amount", "caller.iss", day), spent}},
		"another per":       {limits: []callbound.Limit{budget("args.amount", "caller.iss", day)}, refused: true},
		"a count":           {limits: []callbound.Limit{budget("", "caller.sub", day)}, refused: true},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCases()
			gate, j := durable(t, c.tool(write, limitedTo(spent)))
			want(t, gate, `{"id":"a1","amount":1000}`, callbound.Succeeded)
			edited := c.tool(write, limitedTo(edit.limits...))
			err := gate.Replace([]*callbound.CompiledTool{must(callbound.Compile(edited))})
			equal(t, fmt.Sprint("refused: ", err), errors.Is(err, admission.ErrOrphaned), edit.refused)
			want(t, gate, `{"id":"a1","amount":1}`, callbound.Limited)

			restarted, err := callbound.New(callbound.Options{Journal: j}, edited)
			equal(t, "refused at a start", err != nil, edit.refused)
			if !edit.refused {
				want(t, restarted, `{"id":"a1","amount":1}`, callbound.Limited)
			}
		})
	}
}

func named(name, was string) func(*callbound.Tool) {
	return func(tool *callbound.Tool) { tool.Name, tool.Was = name, was }
}

func TestNoRenameForgetsAKey(t *testing.T) {
	c := newCases()
	tool := func(name, was string) callbound.Tool {
		return c.tool(write, onceBy("args.id"), limitedTo(budget("args.amount", "caller.sub", time.Hour)), named(name, was))
	}
	gate, j := durable(t, tool("t", ""))
	const first = `{"id":"a1","amount":1000}`
	want(t, gate, first, callbound.Succeeded)
	options := callbound.Options{Journal: j}

	_, err := callbound.New(options, tool("u", ""))
	equal(t, "a bare rename is refused", errors.Is(err, admission.ErrOrphaned), true)
	_, err = callbound.New(options, tool("u", "t"), tool("t", ""))
	equal(t, "two heirs are refused", err != nil, true)
	_, err = callbound.New(callbound.Options{Journal: j, Name: "another gate"}, tool("v", ""))
	equal(t, "another gate's error", err, nil)
	equal(t, "an awaited tool's error", gate.Check(t.Context(), []*callbound.CompiledTool{must(callbound.Compile(tool("u", "")))}, "t*"), nil)

	renamed := must(callbound.New(options, tool("u", "t")))
	equal(t, "a repeat", gatetest.Call(t, renamed, "alice", "u", first).Repeat, true)
	equal(t, "the budget", gatetest.Call(t, renamed, "alice", "u", `{"id":"a2","amount":1}`).Status, callbound.Limited)
	equal(t, "executions", len(c.executed), 1)

	forgetting := journal.Forgetting{Tool: "t", OnlyBudgets: true, By: gatetest.Caller("carol").ID()}
	equal(t, "forgetting budgets", j.Forget(t.Context(), forgetting), nil)
	want(t, gate, `{"id":"a2","amount":1}`, callbound.Succeeded)
	want(t, gate, `{"id":"a1","amount":1}`, callbound.Invalid)
	forgetting.OnlyBudgets = false
	equal(t, "forgetting all", j.Forget(t.Context(), forgetting), nil)
	equal(t, "forgetting twice", errors.Is(j.Forget(t.Context(), forgetting), journal.ErrNothingToForget), true)
	renamed = must(callbound.New(options, tool("u", "")))
	equal(t, "a fresh start", gatetest.Call(t, renamed, "alice", "u", first).Repeat, false)
}

func TestNoEditOfOnceFreesAKeyUnasked(t *testing.T) {
	c := newCases()
	tool := func(once string, part cel.Expr) callbound.Tool {
		return c.tool(write, func(tool *callbound.Tool) {
			tool.Let = map[string]callbound.Expr{"part": part}
			if once != "" {
				tool.Once = cel.Expr(once)
			}
		})
	}
	gate, j := durable(t, tool("args.note", "args.id"))
	refused := func(edited callbound.Tool) bool {
		_, atStart := callbound.New(callbound.Options{Journal: j}, edited)
		err := gate.Replace([]*callbound.CompiledTool{must(callbound.Compile(edited))})
		equal(t, "the error of a start", fmt.Sprint(atStart), fmt.Sprint(err))
		return errors.Is(err, admission.ErrOrphaned)
	}
	const once, args = `"a b" + part`, `{"id":"a1","note":"n"}`
	equal(t, "an edit before any key", refused(tool(once, "args.id")), false)
	want(t, gate, args, callbound.Succeeded)

	equal(t, "another layout", refused(tool(`"a b"+part`, " args.id")), false)
	equal(t, "another value", refused(tool("args.note", "args.id")), true)
	equal(t, "a space in a string", refused(tool(`"ab" + part`, "args.id")), true)
	equal(t, "another let", refused(tool(once, "args.note")), true)
	equal(t, "a removal", refused(tool("", "args.id")), false)
	equal(t, "another value after that", refused(tool("args.note", "args.id")), true)

	accepting := journal.Forgetting{Tool: "t", OnlyOnce: true, By: gatetest.Caller("carol").ID()}
	equal(t, "accepting", j.Forget(t.Context(), accepting), nil)
	equal(t, "an accepted edit", refused(tool(`"a " + "b" + part`, "args.id")), false)
	equal(t, "its key is kept", want(t, gate, args, callbound.Succeeded).Repeat, true)
	equal(t, "the next edit", refused(tool("args.note", "args.id")), true)
}

func TestAnotherGateNameFreesNoKeyAndRefillsNoBudget(t *testing.T) {
	c := newCases()
	tool := func(once, per string, window time.Duration) callbound.Tool {
		return c.tool(write, onceBy(once), limitedTo(budget("args.amount", per, window)))
	}
	gate, j := durable(t, tool("args.id", "caller.sub", time.Hour))
	want(t, gate, `{"id":"a1","amount":1000}`, callbound.Succeeded)
	renamed := callbound.Options{Journal: j, Name: "finance"}

	_, err := callbound.New(renamed, tool("args.note", "caller.sub", time.Hour))
	equal(t, "another once is refused", errors.Is(err, admission.ErrOrphaned), true)
	_, err = callbound.New(renamed, tool("args.id", "caller.iss", time.Hour))
	equal(t, "another per is refused", errors.Is(err, admission.ErrOrphaned), true)
	longer := must(callbound.New(renamed, tool("args.id", "caller.sub", 2*time.Hour)))
	want(t, longer, `{"id":"a2","amount":1}`, callbound.Limited)

	accepting := journal.Forgetting{Tool: "t", OnlyOnce: true, By: gatetest.Caller("carol").ID()}
	equal(t, "accepting", j.Forget(t.Context(), accepting), nil)
	for _, start := range [][2]string{{"support", "args.note"}, {"finance", "args.id"}, {"support", "args.note"}} {
		_, err = callbound.New(callbound.Options{Journal: j, Name: start[0]}, tool(start[1], "caller.sub", time.Hour))
		equal(t, "two gates that differ by consent", err, nil)
	}
}
