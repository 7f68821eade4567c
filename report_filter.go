package callbound

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

type filter struct {
	items reference
	keep  []reference
	roles []*role
	allow Policy
	mark  Evaluator
}

func (c *compiler) compileFilters() {
	for i, spec := range c.spec.Filters {
		index := strconv.Itoa(i)
		items, err := parseReference(spec.Items, "result")
		c.check(err, "filter", index, "items")
		inside := func(other filter) bool { return other.items.contains(items) || items.contains(other.items) }
		if err == nil && slices.ContainsFunc(c.filters, inside) {
			c.check(errors.New("another filter has this array, or one around or inside it"), "filter", index, "items")
		}
		scope := c.scope.with("item")
		f := filter{items: items, roles: c.compileRoles(spec.ActsOn, &scope, "filter", index)}
		f.allow = c.rule(spec.Allow, scope, "filter", index, "allow")
		if f.mark = c.expr(spec.Mark, scope, "filter", index, "mark"); f.mark != nil && c.spec.Effect == Write {
			c.check(errors.New("a write has happened by the time that its items are known, so it cannot wait for "+
				"their marks; give the tool a `mark`, or say `effect: read`"), "filter", index, "mark")
		}
		for _, r := range f.roles {
			c.redactFacts(r, f.roles, "filter", index, "acts_on", r.Name)
		}
		if slices.ContainsFunc(c.redact, func(ref reference) bool { return ref.root != "args" && makesKey(ref, f.roles) }) {
			c.check(errors.New("a key is made from a redacted fact, and the journal must keep it"), "filter", index, "acts_on")
		}
		for _, text := range spec.Keep {
			kept, err := parseReference(text, "result")
			if err == nil && (kept.contains(items) || items.contains(kept)) {
				err = fmt.Errorf("%s does not lie beside %s; name a member such as result.page_info", text, items)
			}
			if c.check(err, "filter", index, "keep") {
				f.keep = append(f.keep, kept)
			}
		}
		c.filters = append(c.filters, f)
	}
}

// contains reports whether other is r or lies inside it.
func (r reference) contains(other reference) bool {
	return r.root == other.root && len(r.path) <= len(other.path) && slices.Equal(r.path, other.path[:len(r.path)])
}

// applyFilters returns what the filters leave of a result's value, and the resources of the items that they kept.
func (c *callState) applyFilters(ctx context.Context, value any) (_ any, shown []Resource, _ error) {
	reader := c.input.Marks
	if c.tool.marksLate() {
		reader = &itemMarks{call: c, next: len(c.leaves)}
	}
	root := placeOf(value)
	var arrays, kept [][]string
	for _, f := range c.tool.filters {
		at, twin := f.items.from(root)
		items, ok := at.get().([]any)
		if !ok || twin != "" {
			return nil, nil, fmt.Errorf("%s is not one array", f.items)
		}
		items, resources, err := c.allowedItems(ctx, f, items, reader)
		if err != nil {
			return nil, nil, err
		}
		at.set(items)
		for _, r := range resources {
			for _, ref := range c.redact {
				if ref.root == r.Role && r.Facts != nil {
					r.redact(ref.path)
				}
			}
			shown = append(shown, Resource{
				Role: r.Role, Type: r.Type, ID: r.ID, Identity: r.Identity, Version: r.Version, Missing: r.Missing,
			})
		}
		arrays = append(arrays, f.items.path)
		for _, ref := range f.keep {
			kept = append(kept, ref.path)
		}
	}
	dropBeside(root.get(), arrays, kept)
	return root.get(), shown, nil
}

// dropBeside deletes the arrays, objects and numbers beside the filtered arrays, since they may describe or count
// the items that were left out. Strings and booleans stay, as paging needs them. Paths are relative to value.
func dropBeside(value any, arrays, kept [][]string) {
	object, _ := value.(map[string]any)
	for name, member := range object {
		_, isObject := member.(map[string]any)
		_, isArray := member.([]any)
		_, isNumber := member.(json.Number)
		arraysInside, isFiltered := pathsInside(arrays, name)
		keptInside, isKept := pathsInside(kept, name)
		switch {
		case isFiltered, isKept:
		case isObject && len(arraysInside)+len(keptInside) > 0:
			dropBeside(member, arraysInside, keptInside)
		case isObject, isArray, isNumber:
			delete(object, name)
		case len(arrays) == 0: // Of an object that only leads to a kept member, nothing else stays.
			delete(object, name)
		}
	}
}

// pathsInside returns the rest of each path that goes through name, and whether one ends there.
func pathsInside(paths [][]string, name string) (inside [][]string, endsHere bool) {
	for _, path := range paths {
		switch {
		case len(path) == 0 || path[0] != name:
		case len(path) == 1:
			endsHere = true
		default:
			inside = append(inside, path[1:])
		}
	}
	return inside, endsHere
}

// allowedItems leaves out an item whose resource is missing, or which the rule does not allow.
// A source or a rule that fails is an error, since the list would only seem complete.
func (c *callState) allowedItems(
	ctx context.Context, f filter, items []any, reader MarkReader,
) ([]any, []Resource, error) {
	candidates := make([]candidate, len(items))
	for i := range items {
		candidates[i].keySources = keySources{item: place{array: items, index: i}, roles: c.input.Roles}
	}
	for roles := range rounds(f.roles) {
		var err error
		if candidates, err = c.resolveItems(ctx, roles, candidates); err != nil {
			return nil, nil, err
		}
	}
	kept := []any{}
	var shown []Resource
	for _, one := range candidates {
		in := c.input
		in.Marks = reader
		in.Extra = map[string]any{"item": one.item.get()}
		in.Roles = one.roles
		if len(one.resources) > 0 {
			in.Resources = slices.Concat(in.Resources, one.resources)
		}
		allowed, err := decide(ctx, f.allow, &in)
		if err != nil && !errors.Is(err, ErrNoDecision) {
			return nil, nil, fmt.Errorf("item %d: %w", one.item.index, err)
		}
		if allowed && f.mark != nil {
			texts, err := marksOf(ctx, f.mark, &in)
			if err != nil {
				return nil, nil, fmt.Errorf("item %d: %w", one.item.index, err)
			}
			c.leaves = append(c.leaves, texts...)
		}
		if allowed {
			kept = append(kept, one.item.get())
			shown = append(shown, one.resources...)
		}
	}
	return kept, shown, nil
}

// A candidate is an item of a result, with what has been looked up for it.
type candidate struct {
	keySources
	resources []Resource
}

// resolveItems makes one round of look-ups for all items together, and returns those whose resources were found.
func (c *callState) resolveItems(ctx context.Context, roles []*role, candidates []candidate) ([]candidate, error) {
	var requests []request
	var withKeys, found []candidate
	bounds := []int{0}
	for _, one := range candidates {
		if longer, end := c.requestsOf(requests, roles, one.keySources); end == nil {
			requests = longer
			withKeys = append(withKeys, one)
			bounds = append(bounds, len(requests))
		}
	}
	resources, errs := c.lookUp(ctx, requests, Read, parallelLookups)
	if err := outage(errs); err != nil {
		return nil, err
	}
	for n, one := range withKeys {
		from, to := bounds[n], bounds[n+1]
		if errors.Join(errs[from:to]...) == nil {
			one.resources = append(one.resources, resources[from:to]...)
			one.roles = roleValues(maps.Clone(one.roles), roles, resources[from:to])
			found = append(found, one)
		}
	}
	return found, nil
}

// markFiltered says the same whether or not an item was left out, or the difference would tell what exists.
func (e *ending) markFiltered() {
	e.Filtered = true
	e.Message = strings.TrimSpace(e.Message + " This result is filtered: it has only the items that you may see. " +
		"A short or empty page does not mean that there are no more pages.")
}
