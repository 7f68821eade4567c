package journal

import (
	"cmp"
	"context"
	"iter"
	"net/url"
	"slices"
	"strings"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/journal/internal/search"
	"github.com/callbound/callbound/journal/internal/store"
)

func resourcesOf(r *callbound.Record) []callbound.Resource {
	return append(slices.Clip(r.Resources), r.Shown...)
}

// resourceNames lists the names under which a call's resources can be searched for.
func resourceNames(record *callbound.Record) (names []string) {
	for _, r := range resourcesOf(record) {
		names = append(names, r.Name())
		if r.Identity != "" {
			names = append(names, r.Type+":"+r.Identity)
		}
	}
	return append(names, record.Named...)
}

// spellingsOf adds to a resource's name the same with its fields in order, if it can be a composite key.
func spellingsOf(name string) []string {
	kind, key, _ := strings.Cut(name, ":")
	fields, err := url.ParseQuery(key)
	if err != nil || len(fields) < 2 || fields.Encode() == key {
		return []string{name}
	}
	return []string{name, kind + ":" + fields.Encode()}
}

// searchResource finds the calls that used a key, and those that used another key for the same resource.
// The name is taken for an identity only if no call has it as a key: one resource's number may be another's id.
func (j *Journal) searchResource(ctx context.Context, query Query) iter.Seq2[*Call, error] {
	return func(yield func(*Call, error) bool) {
		keys := spellingsOf(query.Resource)
		identities, err := j.identitiesOf(ctx, keys)
		if err != nil {
			yield(nil, err)
			return
		}
		isKey := func(name string) bool { return slices.Contains(keys, name) }
		isIt := func(r callbound.Resource) bool {
			return isKey(r.Name()) || slices.Contains(identities, identityOf(r))
		}
		namesIt := func(call *Call) bool {
			return slices.ContainsFunc(resourcesOf(&call.Record), isIt) || slices.ContainsFunc(call.Named, isKey)
		}
		var searches []iter.Seq2[*Call, error]
		for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(keys, identities)))) {
			one := query
			one.Resource = name
			one.Limit = 0
			searches = append(searches, j.searchExactly(ctx, one))
		}
		yielded := 0
		for call, err := range mergeCalls(searches, query.NewestFirst) {
			if err == nil && !namesIt(call) {
				continue
			}
			yielded++
			if !yield(call, err) || err != nil || yielded == query.Limit {
				return
			}
		}
	}
}

func identityOf(r callbound.Resource) string { return r.Type + ":" + cmp.Or(r.Identity, r.ID) }

// identitiesOf returns the identity of what a key named when it was last found, or else the keys themselves.
func (j *Journal) identitiesOf(ctx context.Context, keys []string) ([]string, error) {
	const callsToTry = 100
	for _, key := range keys {
		for call, err := range j.searchExactly(ctx, Query{Resource: key, NewestFirst: true, Limit: callsToTry}) {
			if err != nil {
				return nil, err
			}
			for _, r := range resourcesOf(&call.Record) {
				if r.Name() == key && r.Version != "" {
					return []string{identityOf(r)}, nil
				}
			}
		}
	}
	return keys, nil
}

// mergeCalls joins searches that have the same order, and yields each call once.
func mergeCalls(searches []iter.Seq2[*Call, error], newestFirst bool) iter.Seq2[*Call, error] {
	if len(searches) == 1 {
		return searches[0]
	}
	return func(yield func(*Call, error) bool) {
		nextLeft, stopLeft := iter.Pull2(searches[0])
		defer stopLeft()
		nextRight, stopRight := iter.Pull2(mergeCalls(searches[1:], newestFirst))
		defer stopRight()
		left, leftErr, _ := nextLeft()
		right, rightErr, _ := nextRight()
		for left != nil || right != nil || leftErr != nil || rightErr != nil {
			if err := cmp.Or(leftErr, rightErr); err != nil {
				yield(nil, err)
				return
			}
			first := left
			if left == nil || right != nil && arrivedBefore(right, left) != newestFirst {
				first = right
			}
			if !yield(first, nil) {
				return
			}
			if left != nil && left.CallID == first.CallID {
				left, leftErr, _ = nextLeft()
			}
			if right != nil && right.CallID == first.CallID {
				right, rightErr, _ = nextRight()
			}
		}
	}
}

func arrivedBefore(a, b *Call) bool {
	first := search.PositionOf(store.Nanos(a.Time), a.CallID)
	second := search.PositionOf(store.Nanos(b.Time), b.CallID)
	return cmp.Or(cmp.Compare(first.Time, second.Time), cmp.Compare(first.ID, second.ID)) < 0
}
