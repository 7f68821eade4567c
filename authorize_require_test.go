package callbound_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/internal/testing/gatetest"
	"github.com/callbound/callbound/policy/cel"
)

func requiring(requirements ...callbound.Requirement) func(*callbound.Tool) {
	return func(tool *callbound.Tool) { tool.Require = requirements }
}

var (
	firstRevision = callbound.Requirement{That: cel.Rule("case.rev == 1"), Else: "The case has been edited."}
	smallAmount   = callbound.Requirement{
		That: cel.Rule("args.amount <= 10"), ElseExpr: cel.Expr(`string(args.amount) + " is over 10."`),
	}
)

func TestARequirementSaysWhyOnlyToACallerWhoIsAllowed(t *testing.T) {
	store := newCases()
	gate, journal := gatetest.New(t, store.tool(requiring(firstRevision, smallAmount)))
	plain := want(t, gate, `{"id":"none","amount":99}`, callbound.Denied).Message

	both := want(t, gate, `{"id":"a2","amount":99}`, callbound.Denied)
	equal(t, "the message", both.Message, "Denied, and nothing was done:\n- The case has been edited.\n- 99 is over 10.")
	equal(t, "the reason", journal.Last().Reason, audit.ReasonRequirement)
	equal(t, "the detail", journal.Last().Detail, "The case has been edited. 99 is over 10.")

	equal(t, "another's case", want(t, gate, `{"id":"b1","amount":99}`, callbound.Denied).Message, plain)
	equal(t, "an error beside a false one", want(t, gate, `{"id":"a2"}`, callbound.Denied).Message, plain)
	equal(t, "its reason", journal.Last().Reason, audit.ReasonPolicyError)
	equal(t, "executions", len(store.executed), 0)
	want(t, gate, `{"id":"a1","amount":10}`, callbound.Succeeded)
}

func TestWordsThatCannotBeComputedStillDeny(t *testing.T) {
	for _, words := range []cel.Expr{`""`, `dyn(1)`, `args.note`} {
		never := callbound.Requirement{That: cel.Rule("false"), ElseExpr: words}
		gate, journal := gatetest.New(t, newCases().tool(requiring(never)))
		want(t, gate, `{"id":"a1"}`, callbound.Denied)
		equal(t, string(words), journal.Last().Reason, audit.ReasonPolicyError)
	}
}

func TestComputedWordsPutNoRedactedValueInTheJournal(t *testing.T) {
	gate, journal := gatetest.New(t, newCases().tool(requiring(firstRevision, smallAmount), func(tool *callbound.Tool) {
		tool.Redact = []string{"args.amount"}
		tool.Trial = &callbound.Trial{Require: []callbound.Requirement{smallAmount}}
	}))
	if told := want(t, gate, `{"id":"a2","amount":424242}`, callbound.Denied).Message; !strings.Contains(told, "424242") {
		t.Errorf("the caller was told %q", told)
	}
	record := journal.Last()
	kept := fmt.Sprint(record.Detail, record.Trial, string(record.Args))
	if strings.Contains(kept, "424242") || !strings.Contains(kept, firstRevision.Else) {
		t.Errorf("the journal has %s", kept)
	}
}

func TestComputedWordsGetNoFactPastAMaskFilterOrMark(t *testing.T) {
	for name, guard := range map[string]func(*callbound.Tool){
		"mask": func(tool *callbound.Tool) { tool.Masks = []callbound.Mask{{Fields: []string{"result.rev"}}} },
		"mark": func(tool *callbound.Tool) { tool.Mark = cel.Expr(`"read"`) },
		"filter": func(tool *callbound.Tool) {
			tool.Filters = []callbound.Filter{{Items: "result.items", Allow: cel.Rule("true")}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			saying := func(words cel.Expr) callbound.Tool {
				never := callbound.Requirement{That: cel.Rule("case.rev == 0"), ElseExpr: words}
				return newCases().tool(guard, requiring(never), func(tool *callbound.Tool) {
					tool.Let = map[string]callbound.Expr{"revision": cel.Expr("string(case.rev)")}
					tool.Set = map[string]callbound.Expr{"note": cel.Expr("revision")}
				})
			}
			for _, words := range []cel.Expr{"string(case.rev)", "revision", "args.note"} {
				wantMistake(t, saying(words), "would get past")
			}
			gate, _ := gatetest.New(t, saying(`"You sent " + args.map(name, name).join(" and ")`))
			told := want(t, gate, `{"id":"a1"}`, callbound.Denied).Message
			equal(t, "the message", told, "Denied, and nothing was done:\n- You sent id")
		})
	}
}

func TestATrialIsRecordedAndDecidesNothing(t *testing.T) {
	hangs := gatetest.Rule(func(ctx context.Context, _ *callbound.Input) (bool, error) {
		<-ctx.Done()
		return true, nil
	})
	panics := gatetest.Rule(func(context.Context, *callbound.Input) (bool, error) { panic("no") })
	for name, c := range map[string]struct {
		trial   callbound.Trial
		id      string
		status  callbound.Status
		verdict audit.TrialVerdict
		reason  audit.Reason
	}{
		"agrees":       {callbound.Trial{Allow: cel.Rule("true")}, "a1", callbound.Succeeded, audit.TrialAgrees, ""},
		"looser":       {callbound.Trial{Allow: cel.Rule("true")}, "b1", callbound.Denied, audit.TrialWouldAllow, ""},
		"inherits":     {callbound.Trial{Allow: cel.Rule("true")}, "a2", callbound.Denied, audit.TrialAgrees, audit.ReasonRequirement},
		"none":         {callbound.Trial{Require: []callbound.Requirement{}}, "a2", callbound.Denied, audit.TrialWouldAllow, ""},
		"one more":     {callbound.Trial{Require: []callbound.Requirement{smallAmount}}, "a1", callbound.Succeeded, audit.TrialWouldDeny, audit.ReasonRequirement},
		"panics":       {callbound.Trial{Allow: panics}, "a1", callbound.Succeeded, audit.TrialWouldDeny, audit.ReasonPolicyError},
		"never ending": {callbound.Trial{Allow: hangs}, "a1", callbound.Succeeded, audit.TrialWouldDeny, audit.ReasonPolicyError},
	} {
		t.Run(name, func(t *testing.T) {
			tool := newCases().tool(requiring(firstRevision))
			tool.Trial = &c.trial
			gate, journal := gatetest.New(t, tool)
			outcome := want(t, gate, `{"id":"`+c.id+`","amount":99}`, c.status)
			equal(t, "the verdict", journal.Last().Trial.Verdict, c.verdict)
			equal(t, "the reason", journal.Last().Trial.Reason, c.reason)
			equal(t, "the caller hears the trial's words", strings.Contains(outcome.Message, "99"), false)
		})
	}
}

func withLet(allow string, let map[string]callbound.Expr) callbound.Tool {
	return newCases().tool(func(tool *callbound.Tool) {
		tool.Allow = cel.Rule(allow)
		tool.Let = let
	})
}

func TestALetMeansWhatItsTextWould(t *testing.T) {
	let := map[string]callbound.Expr{
		"mine":    cel.Expr("case.owner == caller.sub"),
		"fresh":   cel.Expr("mine && case.rev == 1"),
		"broken":  cel.Expr("case.nothing == 1"),
		"closer":  cel.Expr("case.closer"),
		"isOpen":  cel.Expr("case.closed == null"),
		"cutoff":  cel.Expr(`now - duration("1h")`),
		"foreign": cel.Expr("invoice.total > 0"),
	}
	for allow, status := range map[string]callbound.Status{
		"fresh":                        callbound.Succeeded,
		"!mine":                        callbound.Denied,
		"broken || mine":               callbound.Succeeded,
		"!broken":                      callbound.Denied,
		"closer != caller.sub":         callbound.Denied, // A null fact is absent.
		"isOpen && cutoff < now":       callbound.Succeeded,
		"[1].all(case, mine)":          callbound.Succeeded, // A loop's variable does not reach into a let.
		"[true].all(foreign, foreign)": callbound.Succeeded,
	} {
		t.Run(allow, func(t *testing.T) {
			tool := withLet(allow, let)
			store := tool.Executor.(*cases)
			store.change("a1", "closer", nil)
			store.change("a1", "closed", nil)
			gate, _ := gatetest.New(t, tool)
			want(t, gate, `{"id":"a1"}`, status)
		})
	}
}

func TestEachLetIsCheckedAndEvaluatedOnce(t *testing.T) {
	let := map[string]callbound.Expr{"n0": cel.Expr("case.rev == 1")}
	for i := 1; i <= 60; i++ { // Written out, this would have 2⁶⁰ terms.
		let[fmt.Sprint("n", i)] = cel.Expr(fmt.Sprintf("n%d && n%[1]d", i-1))
	}
	gate, _ := gatetest.New(t, withLet("n60", let))
	want(t, gate, `{"id":"a1"}`, callbound.Succeeded)
}

func TestLetsArePartOfThePolicy(t *testing.T) {
	compile := func(staff cel.Expr) *callbound.CompiledTool {
		compiled, err := callbound.Compile(withLet("staff && case.rev == 1", map[string]callbound.Expr{"staff": staff}))
		if err != nil {
			t.Fatal(err)
		}
		return compiled
	}
	tool := compile(`caller.sub == "bob"`)
	equal(t, "the digest follows the let", tool.Policy().Digest == compile("true").Policy().Digest, false)

	gate, _ := gatetest.New(t, tool.Tool())
	equal(t, "alice's list", len(gate.List(t.Context(), gatetest.Caller("alice"))), 0)
	equal(t, "bob's list", len(gate.List(t.Context(), gatetest.Caller("bob"))), 1)

	call := callbound.Call{Caller: gatetest.Caller("alice"), Args: []byte(`{"id":"a1"}`)}
	conditions := tool.Explain(t.Context(), call, time.Now()).Conditions(t.Context())
	equal(t, "the explanation", fmt.Sprint(conditions), `[{staff false map[caller.sub:"alice" staff:false]}]`)
}

func wantMistake(t *testing.T, tool callbound.Tool, text string) {
	t.Helper()
	if _, err := callbound.Compile(tool); err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func TestMistakesInRules(t *testing.T) {
	type let = map[string]callbound.Expr
	wantMistake(t, withLet("a", let{"a": cel.Expr("b"), "b": cel.Expr("!a")}), "cycle: a → b → a")
	wantMistake(t, withLet("a", let{"a": cel.Expr("args.idd == 1")}), `let a: column 5 of the expression: args has no "idd"`)
	wantMistake(t, withLet("staf", let{"staff": cel.Expr("true")}), `"staff"`)
	wantMistake(t, withLet("a", let{"a": cel.Expr(`"text"`)}), "must give true or false")
	wantMistake(t, withLet("true", let{"case": cel.Expr("1")}), "`let` has this name too")
	wantMistake(t, withLet("true", let{"args": cel.Expr("1")}), "let.args")
	wantMistake(t, newCases().tool(requiring(callbound.Requirement{That: cel.Rule("true")})), "require.0.else")
	wantMistake(t, newCases().tool(requiring(callbound.Requirement{Else: "No."})), "require.0.that")
	wantMistake(t, newCases().tool(func(tool *callbound.Tool) { tool.Trial = &callbound.Trial{} }), "trial")

	// An approver's rule runs on the record, and a let is no way around that.
	tool := withLet("true", let{"noted": cel.Expr("has(args.note)")})
	tool.Redact = []string{"args.note"}
	tool.Approval = &callbound.Approval{By: cel.Rule("!noted")}
	wantMistake(t, tool, "runs on the journal's record")
}
