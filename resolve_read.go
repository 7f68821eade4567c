package callbound

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/callbound/callbound/internal/strictjson"
)

// read fills the resource from its source. The facts are a copy, so the source cannot change what was decided on.
func (r *Resource) read(ctx context.Context, lookup Lookup) error {
	r.ID = r.key.ID()
	if err := ctx.Err(); err != nil {
		return err
	}
	found, err := r.role.Type.Source.Resolve(ctx, lookup)
	r.Missing = errors.Is(err, ErrNotFound) && !errors.Is(err, ErrRefused) || err == nil && found.Absent
	switch {
	case r.Missing && !r.role.MissingOK && err == nil:
		return ErrNotFound
	case r.Missing && r.role.MissingOK && err != nil:
		return nil
	case err != nil:
		return err
	}
	key, err := r.key.inSourceSpelling(found.Key)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	facts, err := strictjson.From(found.Facts)
	if err != nil {
		return Permanent(fmt.Errorf("facts: %w", err))
	}
	r.key = key
	r.ID = key.ID()
	r.Facts = facts.(map[string]any)
	r.etag = found.ETag
	r.stamp = found.Identity
	r.padded = found.Padded
	r.lock = found.Lock
	r.outerLock = found.OuterLock
	// The version and the identity may be made of facts that rules do not see.
	r.unbindable = cmp.Or(r.readVersion(), r.readIdentity())
	if err := r.keepListedFacts(); err != nil {
		return err
	}
	if r.Version == "" && !r.Missing && r.unbindable == nil {
		r.Version = r.digestVersion()
	}
	return nil
}

// keepListedFacts drops the facts that rules may not see.
func (r *Resource) keepListedFacts() error {
	t := &r.role.Type
	keepOnly(r.Facts, t.topFacts())
	if !t.Many || r.Missing {
		return nil
	}
	items, ok := r.Facts[ItemsFact].([]any)
	if !ok {
		return fmt.Errorf("the source gave no list in the fact %q", ItemsFact)
	}
	for _, item := range items {
		facts, _ := item.(map[string]any)
		keepOnly(facts, t.Facts)
	}
	return nil
}

// keepOnly keeps everything if names is nil.
func keepOnly(facts map[string]any, names []string) {
	if names != nil {
		maps.DeleteFunc(facts, func(name string, _ any) bool { return !slices.Contains(names, name) })
	}
}

func (r *Resource) readVersion() error {
	names := r.role.Type.Version
	if len(names) == 0 || r.Missing {
		r.Version = r.etag
		if !utf8.ValidString(r.etag) { // HTTP allows any byte over 127, and a version goes into JSON.
			r.Version = strconv.QuoteToASCII(r.etag)
		}
		return nil
	}
	parts := make([]string, len(names))
	for i, name := range names {
		text, ok := scalarText(r.Facts[name])
		if !ok {
			return fmt.Errorf("the version's fact %q is absent, or not a string, number or boolean", name)
		}
		parts[i] = text
	}
	r.Version = strings.Join(parts, ":")
	return nil
}

func (r *Resource) digestVersion() string {
	state := []byte(r.stamp)
	if r.stamp == "" {
		state, _ = strictjson.Append(nil, r.Facts)
	}
	sum := sha256.Sum256(state)
	return hex.EncodeToString(sum[:16])
}

// readIdentity leaves a resource that has no identifying facts to be identified by its key.
func (r *Resource) readIdentity() error {
	if r.Missing || r.role.Type.Many {
		return nil
	}
	identity := Key{}
	if _, isField := r.key["id"]; isField && r.role.Type.ID == nil {
		maps.Copy(identity, r.key) // Such an id may be unique only beside the other fields, as in a tenant.
	}
	for _, name := range r.role.Type.identifyingFacts() {
		text := identityText(r.Facts[name])
		switch {
		case text != "":
			identity[name] = text
		case r.role.Type.ID == nil:
			return nil
		default:
			return fmt.Errorf("the identifying fact %q is absent or empty, or not a string or number", name)
		}
	}
	r.identifiedByFacts = true
	if id := identity.ID(); id != r.ID {
		r.Identity = id
	}
	return nil
}

func (t *ResourceType) identifyingFacts() []string {
	if t.ID == nil {
		return []string{"id"}
	}
	return t.ID
}

// identityText is empty for a fact that cannot identify anything.
func identityText(fact any) string {
	if number, ok := fact.(json.Number); ok {
		return string(strictjson.CanonicalNumber(number))
	}
	text, _ := fact.(string)
	return text
}

// sameAs reports whether a second reading found the resource as it was.
func (r *Resource) sameAs(was *Resource) bool {
	if r.ID != was.ID || r.Identity != was.Identity || r.Missing != was.Missing || r.Version != was.Version {
		return false
	}
	return r.stamp == was.stamp && (r.stamp != "" || strictjson.Equal(r.Facts, was.Facts))
}

// sentFields yields the fields of the key that lie in the arguments, each with its place there.
func (r *Resource) sentFields() iter.Seq2[string, place] {
	return func(yield func(string, place) bool) {
		for i, field := range r.role.key {
			if field.sent && !yield(field.name, r.sent[i]) {
				return
			}
		}
	}
}
