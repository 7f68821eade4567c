package callbound

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/internal/text/textfile"
)

// resolve turns each key into exactly one resource, and writes the source's spelling of it into the arguments.
func (c *callState) resolve(ctx context.Context) *ending {
	limited := c.stepContext(ctx)
	c.input.Resources = nil
	c.input.Roles = nil
	c.record.Trial = audit.Trial{}
	if c.mayRepeat() {
		c.fingerprint(limited)
	}
	if end := c.fill(limited, c.tool.setKeys); end != nil {
		return end
	}
	c.input.Roles = map[string]any{}
	for roles := range rounds(c.tool.roles) {
		end := c.resolveRound(limited, roles)
		if end != nil && roles[0].round > 0 {
			return c.endChain(ctx, end)
		}
		if end != nil {
			return end
		}
	}
	if err := useSourceSpelling(c.input.Resources); err != nil {
		return ended(Denied, audit.ReasonNotFound, err)
	}
	return nil
}

// resolveRound looks up, side by side, roles whose keys are known by now.
func (c *callState) resolveRound(ctx context.Context, roles []*role) *ending {
	requests, end := c.requestsOf(nil, roles, keySources{roles: c.input.Roles})
	if end != nil {
		return end
	}
	resources, errs := c.lookUp(ctx, requests, c.tool.spec.Effect, parallelLookups)
	// An outage wins over a missing resource, or the difference would tell the caller which resources exist.
	if err := outage(errs); err != nil {
		return unusable(audit.ReasonSourceError, err)
	}
	if c.input.Resources == nil {
		c.input.Resources = resources
	} else {
		c.input.Resources = append(c.input.Resources, resources...)
	}
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return ended(Denied, audit.ReasonNotFound, errs[i])
	}
	roleValues(c.input.Roles, roles, resources)
	return nil
}

// outage returns the first error that is not a missing resource.
func outage(errs []error) error {
	for _, err := range errs {
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	return nil
}

// useSourceSpelling gives the executor the keys of the resources that were read.
func useSourceSpelling(resources []Resource) error {
	for _, r := range resources {
		for name, at := range r.sentFields() {
			at.set(r.key[name])
		}
	}
	for _, r := range resources {
		for name, at := range r.sentFields() {
			if at.get() != r.key[name] {
				return errors.New("two sources spell one argument differently")
			}
		}
	}
	return nil
}

// roleValues adds each role's variable to values.
func roleValues(values map[string]any, roles []*role, resources []Resource) map[string]any {
	for _, role := range roles {
		list := []any{}
		if role.Optional {
			values[role.Name] = nil
		}
		for i := range resources {
			if resources[i].Role != role.Name {
				continue
			}
			var facts any
			if resources[i].Facts != nil {
				facts = resources[i].Facts
			}
			if role.each == nil {
				values[role.Name] = facts
			} else {
				list = append(list, facts)
			}
		}
		if role.each != nil {
			values[role.Name] = list
		}
	}
	return values
}

// recheck reads the resources again, and returns ErrStale if any is not as it was decided on.
// It compares the facts as well as the version, because a deleted record's successor can reuse its id and version.
func (c *callState) recheck(ctx context.Context, width int) error {
	if len(c.input.Resources) == 0 {
		return nil
	}
	before := c.input.Resources
	if len(before) > 1 {
		byName := func(a, b Resource) int { return strings.Compare(a.Name(), b.Name()) }
		before = slices.SortedFunc(slices.Values(before), byName)
	}
	requests := make([]request, len(before))
	for i, r := range before {
		requests[i] = request{role: r.role, key: r.key}
	}
	ctx, cancel := c.stageContext(ctx)
	defer cancel()
	after, errs := c.lookUp(ctx, requests, c.tool.spec.Effect, width)
	if err := outage(errs); err != nil {
		return err
	}
	for i, was := range before {
		if errs[i] != nil || !after[i].sameAs(&was) {
			return fmt.Errorf("%s %q: %w", was.Type, textfile.Clip(was.ID, 200), ErrStale)
		}
	}
	return nil
}
