package callbound

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/internal/secret"
	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/internal/text/textfile"
)

const (
	// maxElse is the most bytes of one requirement's computed words.
	maxElse = 2000
	// trialTimeout is the most that a trial can add to a call.
	trialTimeout = time.Second
)

// rules are what decides a call: the tool's own, or its trial's.
type rules struct {
	policy       Policy
	requirements []requirement
}

type requirement struct {
	that  Policy
	words string
	// computed gives the words, if it is not nil.
	computed Evaluator
}

func (c *compiler) compileRequirements(specs []Requirement, field ...string) (compiled []requirement) {
	for i, spec := range specs {
		at := func(key string) []string { return slices.Concat(field, []string{strconv.Itoa(i), key}) }
		if (strings.TrimSpace(spec.Else) == "") == (spec.ElseExpr == nil) {
			c.check(errors.New("give either text or an expression, to tell the caller what is wrong"), at("else")...)
		}
		compiled = append(compiled, requirement{
			that:     c.rule(spec.That, c.scope, at("that")...),
			words:    strings.TrimSpace(spec.Else),
			computed: c.compileWords(spec.ElseExpr, at("else")...),
		})
	}
	return compiled
}

// compileWords keeps the facts from an `else` if the tool restricts or marks what it shows. Masks and filters cannot
// be applied to words. Nor can a denied call leave its mark, since a mark can also permit.
func (c *compiler) compileWords(expr Expr, field ...string) Evaluator {
	words := c.expr(expr, c.scope, field...)
	if words == nil || len(c.roles) == 0 || len(c.spec.Masks)+len(c.spec.Filters) == 0 && c.spec.Mark == nil {
		return words
	}
	scope := c.scope
	scope.Roles = nil
	if len(c.filled) > 0 { // They may have been filled from facts.
		scope.Schema = nil
		scope.Args = slices.DeleteFunc(slices.Clone(scope.Args), func(name string) bool {
			return slices.Contains(c.filled, name)
		})
	}
	words, err := expr.Compile(scope)
	if err != nil {
		c.check(fmt.Errorf("these words would get past the tool's `mask`, `filter` or `mark`, so they cannot use a "+
			"resource's facts; use text, or only what the caller sent: %w", err), field...)
		return nil
	}
	return func(ctx context.Context, in *Input) (any, error) {
		known := Input{Caller: in.Caller, Tool: in.Tool, Args: maps.Clone(in.Args), Now: in.Now, Marks: in.Marks}
		for _, name := range c.filled {
			delete(known.Args, name)
		}
		return words(ctx, &known)
	}
}

func (c *compiler) compileTrial() {
	spec := c.spec.Trial
	if spec == nil {
		return
	}
	trial := c.rules
	if spec.Allow == nil && spec.Require == nil {
		c.check(errors.New("give the `allow` or the `require` to try"), "trial")
	}
	if spec.Allow != nil {
		trial.policy = c.rule(spec.Allow, c.scope, "trial", "allow")
	}
	if spec.Require != nil {
		trial.requirements = c.compileRequirements(spec.Require, "trial", "require")
	}
	c.trial = &trial
}

// text is all that the decision depends on besides the input.
func (r *rules) text() string {
	lines := []string{r.policy.Text()}
	for _, requirement := range r.requirements {
		lines = append(lines, "require: "+requirement.that.Text())
	}
	return strings.Join(lines, "\n")
}

// askRequirements returns nil if all hold. Its reply has their words, so it is only for a caller who is allowed.
func (c *callState) askRequirements(ctx context.Context, requirements []requirement) *ending {
	var told, recorded []string
	for i, r := range requirements {
		words, err := r.ask(ctx, &c.input)
		if err != nil {
			return denied(fmt.Errorf("requirement %d: %w", i+1, err))
		}
		if words == "" {
			continue
		}
		told = append(told, words)
		if r.computed != nil && len(c.redact) > 0 {
			words = fmt.Sprintf("Requirement %d, whose words could quote what this tool redacts.", i+1)
		}
		recorded = append(recorded, words)
	}
	if told == nil {
		return nil
	}
	return ended(Denied, audit.ReasonRequirement, errors.New(strings.Join(recorded, " "))).
		withMessage("Denied, and nothing was done:\n- %s", strings.Join(told, "\n- "))
}

// ask returns the words of a requirement that does not hold, and nothing for one that does.
func (r *requirement) ask(ctx context.Context, in *Input) (words string, _ error) {
	if holds, err := decide(ctx, r.that, in); holds || err != nil {
		return "", err
	}
	if r.computed == nil {
		return r.words, nil
	}
	value, err := evaluate(ctx, r.computed, in)
	if err != nil {
		return "", fmt.Errorf("else: %w", err)
	}
	text, isText := value.(string)
	text = strings.TrimSpace(text)
	switch {
	case !isText:
		return "", fmt.Errorf("else: the expression gave %s, and must give text", strictjson.Kind(value))
	case text == "":
		return "", errors.New("else: the text is empty")
	}
	return textfile.Clip(secret.Hide(text), maxElse), nil
}

// runTrial records what the trial's rules make of the call. It has time of its own, and no way to end the call.
func (c *callState) runTrial(ctx context.Context, allowed bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), trialTimeout)
	defer cancel()
	var end *ending
	if permitted, err := decide(ctx, c.tool.trial.policy, &c.input); permitted {
		end = c.askRequirements(ctx, c.tool.trial.requirements)
	} else {
		end = denied(err)
	}
	trial := audit.Trial{Verdict: audit.TrialAgrees}
	switch {
	case end == nil && !allowed:
		trial.Verdict = audit.TrialWouldAllow
	case end != nil && allowed:
		trial.Verdict = audit.TrialWouldDeny
	}
	if end != nil {
		trial.Reason = end.reason
		trial.Detail = c.detailOf(end)
	}
	c.record.Trial = trial
}
