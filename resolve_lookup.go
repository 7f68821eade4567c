package callbound

import (
	"context"
	"fmt"
	"maps"

	"github.com/callbound/callbound/internal/text/textfile"
	"golang.org/x/sync/errgroup"
)

// parallelLookups is how many of one call's look-ups run at once. It is one caller's share of an HTTP upstream.
const parallelLookups = 32

// lookUp returns a resource and an error for each request. Equal requests share one reading, as the items of a list
// do that belong to one project.
func (c *callState) lookUp(ctx context.Context, requests []request, effect Effect, width int) ([]Resource, []error) {
	resources := make([]Resource, len(requests))
	errs := make([]error, len(requests))
	if len(requests) == 1 {
		errs[0] = c.lookUpOne(ctx, requests[0], effect, &resources[0])
		return resources, errs
	}
	firsts := firstEqual(requests)
	var group errgroup.Group
	group.SetLimit(width)
	for i, first := range firsts {
		switch {
		case first != i:
		case width == 1:
			errs[i] = c.lookUpOne(ctx, requests[i], effect, &resources[i])
		default:
			group.Go(func() error {
				errs[i] = c.lookUpOne(ctx, requests[i], effect, &resources[i])
				return nil
			})
		}
	}
	_ = group.Wait()
	for i, first := range firsts {
		resources[i] = resources[first]
		resources[i].sent = requests[i].sent
		errs[i] = errs[first]
	}
	return resources, errs
}

func (c *callState) lookUpOne(ctx context.Context, r request, effect Effect, into *Resource) error {
	lookup := Lookup{Key: r.key, Caller: c.input.Caller, Effect: effect, Many: r.role.Type.Many}
	if r.role.ofCaller {
		lookup.Effect = Read
	}
	*into = Resource{
		Role: r.role.Name, Type: r.role.Type.Name, OfCaller: r.role.ofCaller,
		key: r.key, role: r.role, sent: r.sent,
	}
	// Reading the answer can run the source's code too, such as a fact's MarshalJSON.
	if err := runAdapter(ctx, func(ctx context.Context) error { return into.read(ctx, lookup) }); err != nil {
		return fmt.Errorf("%s %q: %w", r.role.Type.Name, textfile.Clip(into.ID, 200), err)
	}
	return nil
}

// firstEqual gives, for each request, the index of an earlier one with the same role and key, or else its own.
func firstEqual(requests []request) []int {
	type name struct {
		role *role
		id   string
	}
	seen := map[name]int{}
	firsts := make([]int, len(requests))
	for i, r := range requests {
		n := name{r.role, r.key.ID()}
		// The number 1 and the string "1" have one id, and may be two resources.
		if first, ok := seen[n]; ok && maps.Equal(requests[first].key, r.key) {
			firsts[i] = first
		} else {
			seen[n] = i
			firsts[i] = i
		}
	}
	return firsts
}
