package callbound

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/internal/strictjson"
)

// authorize completes the arguments, so that the rules see what the executor will, and asks the rules.
func (c *callState) authorize(ctx context.Context) *ending {
	ctx = c.stepContext(ctx)
	if end := c.fill(ctx, c.tool.setRest); end != nil {
		return end
	}
	unbound := c.bind()
	refusal := c.askRules(ctx)
	if c.tool.trial != nil && (refusal == nil || refusal.Status == Denied) {
		defer c.runTrial(ctx, refusal == nil) // Last, so that it takes none of the stage's time.
	}
	if refusal != nil {
		return refusal
	}
	// Only a caller who is allowed may learn that the resource exists and cannot be bound.
	if unbound != nil {
		return ended(Unavailable, audit.ReasonNoVersion, unbound)
	}
	if err := runAdapter(ctx, c.computeTerms); err != nil {
		return denied(err)
	}
	return nil
}

// askRules returns nil only if the caller is allowed and every requirement holds.
func (c *callState) askRules(ctx context.Context) *ending {
	var err error
	if c.allowed, err = decide(ctx, c.tool.policy, &c.input); !c.allowed {
		return denied(err)
	}
	return c.askRequirements(ctx, c.tool.requirements)
}

// decide returns true only for a true that came in time and without an error.
func decide(ctx context.Context, policy Policy, in *Input) (bool, error) {
	allowed, err := callRule(ctx, policy.Decide, in)
	if err == nil {
		err = ctx.Err()
	}
	return allowed && err == nil, err
}

func denied(err error) *ending {
	reason := audit.ReasonPolicyError
	switch {
	case err == nil:
		reason = audit.ReasonPolicyDenied
	case errors.Is(err, errNoTurn):
		return endedWithoutTurn()
	case errors.Is(err, ErrBadDecision):
		reason = audit.ReasonBadDecision
	case errors.Is(err, ErrNoDecision):
		reason = audit.ReasonNoDecision
	}
	return ended(Denied, reason, err)
}

func evaluate(ctx context.Context, expr Evaluator, in *Input) (any, error) {
	value, err := callRule(ctx, expr, in)
	if err != nil {
		return nil, err
	}
	return strictjson.From(value)
}

// fill sets arguments from trusted values.
func (c *callState) fill(ctx context.Context, setters []setter) *ending {
	for _, s := range setters {
		value, err := evaluate(ctx, s.value, &c.input)
		if err == nil {
			err = c.tool.schema.CheckFilled(s.name, value)
		}
		if err != nil {
			return denied(fmt.Errorf("set %s: %w", s.name, err))
		}
		c.input.Args[s.name] = value
	}
	return nil
}

// bind puts the version where BindArgument or BindIfMatch sends it. A missing resource has none to send.
func (c *callState) bind() error {
	spec := &c.tool.spec
	sends := spec.Bind == BindArgument || spec.Bind == BindIfMatch
	for i := range c.input.Resources {
		if r := &c.input.Resources[i]; r.unbindable != nil {
			return fmt.Errorf("%s %q: %w", r.Type, r.ID, r.unbindable)
		}
	}
	for i := 0; sends && i < len(c.input.Resources); i++ {
		switch r := &c.input.Resources[i]; {
		case r.Role != spec.BindRole || r.Missing:
		case spec.Bind == BindArgument:
			return c.bindArgument(r.Version)
		case strings.HasPrefix(r.etag, `"`):
			c.etag = r.etag
		default:
			return fmt.Errorf("%s %q has a weak ETag or none, so If-Match cannot bind it", r.Type, r.ID)
		}
	}
	return nil
}

func (c *callState) bindArgument(version string) error {
	name := c.tool.spec.BindTo
	var value any = version
	err := c.tool.schema.CheckFilled(name, value)
	if err != nil {
		value, _ = strictjson.Parse([]byte(version))
		number, isNumber := value.(json.Number)
		if isNumber && (c.tool.spec.ExactNumbers || survivesRounding(strictjson.CanonicalNumber(number))) {
			err = c.tool.schema.CheckFilled(name, value)
		}
	}
	if err != nil {
		return fmt.Errorf("the version %q does not fit the argument %s: %w", version, name, err)
	}
	c.input.Args[name] = value
	return nil
}
