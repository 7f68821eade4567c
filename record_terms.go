package callbound

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/internal/strictjson"
	"github.com/shopspring/decimal"
)

// computeTerms works out the terms of an allowed call. A rule that cannot be evaluated is an error, and so a denial.
func (c *callState) computeTerms(ctx context.Context) error {
	tool := c.tool
	c.terms = admission.Terms{
		Owner: tool.owner(), Resumes: c.call.Resumes, Exclusive: tool.spec.Effect == Write,
		IdempotencyKey: c.callerKey(),
	}
	if err := c.computeOnce(ctx); err != nil {
		return fmt.Errorf("once: %w", err)
	}
	if err := c.computeApproval(ctx); err != nil {
		return fmt.Errorf("approval: %w", err)
	}
	for i := range tool.limits {
		if err := c.computeCharges(ctx, &tool.limits[i]); err != nil {
			return fmt.Errorf("limits: %w", err)
		}
	}
	if c.terms.Exclusive || c.mayRepeat() || tool.spec.Approval != nil || len(tool.limits) > 0 {
		c.terms.Fingerprint = c.fingerprint(ctx)
	}
	return nil
}

func (c *callState) computeOnce(ctx context.Context) error {
	if c.tool.once == nil {
		return nil
	}
	g, err := c.evaluateGroup(ctx, c.tool.once)
	if err != nil {
		return err
	}
	key := func(value any) admission.Digest {
		if value == nil {
			return admission.Digest{}
		}
		return digest("once", c.terms.Owner, value)
	}
	c.terms.OnceKey = key(g.asSpelt)
	c.terms.OnceByIdentity = key(g.byIdentity)
	for _, value := range g.former {
		c.terms.FormerOnceKeys = append(c.terms.FormerOnceKeys, key(value))
	}
	return nil
}

// computeCharges charges a call under each value of its group, so that what was spent under any of them counts.
func (c *callState) computeCharges(ctx context.Context, l *limit) error {
	amount, err := evaluateAmount(ctx, l.sum, &c.input, decimal.NewFromInt(1))
	if err != nil {
		return err
	}
	most, err := evaluateAmount(ctx, l.max, &c.input, l.Max)
	if err != nil {
		return fmt.Errorf("max: %w", err)
	}
	owner := c.terms.Owner
	if l.Budget != nil {
		owner = l.Budget.Owner()
	}
	var g group
	if l.per != nil {
		if g, err = c.evaluateGroup(ctx, l.per); err != nil {
			return err
		}
	}
	for i, value := range append([]any{g.asSpelt, g.byIdentity}, g.former...) {
		if i == 0 || value != nil {
			c.terms.Charges = append(c.terms.Charges, admission.Charge{
				Tally: digest("limit", owner, l.Name, value), Owner: owner, Limit: l.Name,
				Amount: amount, Max: most, Window: l.Window,
			})
		}
	}
	return nil
}

// evaluateAmount returns fixed if there is no expression.
func evaluateAmount(ctx context.Context, expr Evaluator, in *Input, fixed decimal.Decimal) (decimal.Decimal, error) {
	if expr == nil {
		return fixed, nil
	}
	value, err := evaluate(ctx, expr, in)
	if err != nil {
		return decimal.Zero, err
	}
	if text, ok := value.(string); ok {
		value, _ = strictjson.Parse([]byte(text))
	}
	number, ok := value.(json.Number)
	if !ok {
		return decimal.Zero, errors.New("the amount is neither a number nor a decimal string")
	}
	amount, err := decimal.NewFromString(string(number)) // strictjson has bounded its exponent.
	if err == nil && amount.IsNegative() {
		err = errors.New("the amount is negative")
	}
	return amount, err
}

func (c *callState) computeApproval(ctx context.Context) error {
	tool, approval := c.tool, c.tool.spec.Approval
	if approval == nil {
		return nil
	}
	if tool.approvalWhen != nil {
		if needed, err := decide(ctx, tool.approvalWhen, &c.input); !needed {
			return err
		}
	}
	by := "local" // An approval is void once other people are the approvers.
	if approval.Caller {
		by = "caller"
	} else if !approval.Local {
		by = hex.EncodeToString([]byte(tool.approvalBy.Text()))
	}
	caller := c.input.Caller
	subject := []any{
		"approval", caller.Issuer(), caller.Subject(), string(tool.listing.Definition), tool.spec.Target, by,
		c.argsAtFixedTime(ctx, c.input.Roles),
	}
	for _, r := range c.input.Resources {
		subject = append(subject, []any{r.Role, r.Type, r.ID, r.Version, r.Facts})
	}
	if approval.Count > 1 { // Fewer people's word does not stand for more.
		subject = append(subject, strconv.Itoa(approval.Count))
	}
	if approval.By != nil && c.options.Name != "" { // Only the gate that made a request takes its answer.
		subject = append(subject, []any{"gate", hex.EncodeToString([]byte(c.options.Name))})
	}
	c.terms.Approval = &admission.ApprovalTerms{
		Count:     max(approval.Count, 1),
		Subject:   digest(subject...),
		Requester: admission.RequesterOf(caller.Claims()),
		Expires:   time.Now().Add(approval.TTL),
		Local:     approval.Local,
		ByCaller:  approval.Caller,
	}
	c.addStanding(ctx, c.terms.Approval)
	return nil
}

// mayRepeat reports whether the call can be the repeat of one that took a key.
func (c *callState) mayRepeat() bool { return c.tool.once != nil || c.call.IdempotencyKey != "" }

func (c *callState) callerKey() admission.Digest {
	if c.call.IdempotencyKey == "" {
		return admission.Digest{}
	}
	id := c.input.Caller.ID()
	key := hex.EncodeToString([]byte(c.call.IdempotencyKey))
	return digest("idempotency", id.Issuer, id.Subject, c.tool.owner(), key)
}

func (c *callState) idempotencyKey() string {
	for _, key := range []admission.Digest{c.terms.OnceKey, c.terms.IdempotencyKey} {
		if key != (admission.Digest{}) {
			return hex.EncodeToString(key[:16])
		}
	}
	return ""
}

// fingerprint is worked out once. For a call that may repeat a keyed one, that is before the look-ups, in the caller's
// spelling, since the earlier call may have removed the resource. It leaves out the arguments that are filled
// from resources, because a repeat is a repeat even after those have moved on.
func (c *callState) fingerprint(ctx context.Context) admission.Digest {
	if c.knownFingerprint == (admission.Digest{}) {
		id, args := c.input.Caller.ID(), c.argsAtFixedTime(ctx, nil)
		parts := []any{"call", id.Issuer, id.Subject, c.tool.owner(), args}
		c.knownFingerprint = sum(strictjson.AppendCanonical(make([]byte, 0, len(c.call.Args)+256), parts))
	}
	return c.knownFingerprint
}

// argsAtFixedTime returns the arguments as they would be filled from these roles at one fixed time, so that
// an argument that is set from the clock does not make each call a different one. Without roles there are no
// marks either.
func (c *callState) argsAtFixedTime(ctx context.Context, roles map[string]any) map[string]any {
	in := Input{Caller: c.input.Caller, Tool: c.input.Tool, Now: time.Unix(0, 0).UTC(), Roles: roles}
	if roles != nil {
		in.Marks = c.input.Marks
	}
	in.Args = maps.Clone(c.input.Args)
	for _, name := range c.tool.filled {
		delete(in.Args, name)
	}
	ctx = context.WithoutCancel(ctx) // A digest must not depend on whether the caller has left.
	ctx, cancel := c.stageContext(ctx)
	defer cancel()
	for _, s := range slices.Concat(c.tool.setKeys, c.tool.setRest) {
		if value, err := evaluate(ctx, s.value, &in); err == nil {
			in.Args[s.name] = value
		}
	}
	return in.Args
}

// digest sums JSON values. Journals keep these sums for good, so what goes into them must never change.
func digest(parts ...any) admission.Digest { return sum(strictjson.Append(nil, parts)) }

func sum(data []byte, err error) admission.Digest {
	if err != nil {
		// Every part was parsed or copied by strictjson, or checked by Compile, unless an adapter changed the input.
		panic(err)
	}
	return sha256.Sum256(data)
}
