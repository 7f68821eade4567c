package callbound

import (
	"context"
	"errors"
	"fmt"
)

var (
	// ErrNotFound is a source's word that a key names no resource.
	ErrNotFound = errors.New("no such resource")
	// ErrRefused is an [ErrNotFound] for a key that the source will not or cannot look up. Something may be there,
	// so it denies even under [Role.MissingOK].
	ErrRefused = fmt.Errorf("%w that the source will show", ErrNotFound)
)

// A Key names one resource. Its values are strings, numbers or booleans. A single key is the field "id".
type Key map[string]any

// A Lookup asks a source for one resource.
type Lookup struct {
	Key Key
	// Caller is for sources that hold credentials per caller.
	Caller Caller
	// Effect is what the tool would do to the resource.
	Effect Effect
	// Many asks for all that the key matches, as a list in the fact "items". A list that may be incomplete
	// is [ErrRefused].
	Many bool
}

// Found is a source's answer.
type Found struct {
	// Key is the source's spelling of the fields that it spells differently from the caller.
	// The executor gets this spelling, so it must name the same resource.
	Key Key
	// Facts are JSON values. Other Go values are converted as encoding/json/v2 would.
	Facts map[string]any
	// ETag is the source's own version, as it would go in an If-Match header.
	ETag string
	// Identity, if set, is compared instead of the facts to tell whether the resource changed.
	Identity string
	// Lock is for resources of which one can change what another's key names, as moving a folder does for the paths
	// inside it. If it is set, every call holds it while it runs, whatever its binding: a write alone, and a read
	// beside other reads.
	Lock string
	// OuterLock, if set, is shared by reads and writes alike. It is the Lock of what holds the resource.
	OuterLock string
	// Absent means that the key names a place where nothing exists yet. Only a role with MissingOK accepts it.
	Absent bool
	// Padded is nil unless the source took the padding off some text.
	Padded *Padded
}

// Padded has fields of a key, and facts, with the padding of their fixed-width columns. Journals of format 1 have once
// keys and budgets that were made from that text.
type Padded struct {
	Key, Facts map[string]string
}

// A Source reads resources from a trusted place.
type Source interface {
	// Resolve reads the resource now, never from a cache. It returns [ErrNotFound] or [ErrRefused] for anything
	// that the key itself causes, so that replies reveal nothing about what exists, and another error if the source
	// cannot be used. It returns once ctx is done.
	Resolve(ctx context.Context, lookup Lookup) (Found, error)
}

// A ResourceType says where one kind of resource is read, and what its version is.
type ResourceType struct {
	Name   string
	Source Source
	// ID names the facts that identify a resource, however its key is spelt. Locks, searches, and a Once or Per that
	// is made from its key go by them. The default is the fact "id" where there is one, and else the key. If "id" is
	// one field of a composite key, that default replaces only the field.
	ID []string
	// Version names the facts that make up the version, which are joined by ":".
	// The default is the ETag, else a digest of the facts.
	Version []string
	// Many means that a key names a list, which is the fact "items". It has no ID or Version facts.
	Many bool
	// Facts, if set, lists the only facts that policies see and rechecks compare. Under Many, they are each item's.
	Facts []string
	// Redact lists facts, or dotted paths into them, that stay out of the journal for every tool.
	Redact []string
}

// ItemsFact is the one fact of a resource whose type has [ResourceType.Many].
const ItemsFact = "items"

// topFacts lists the facts if there can be no others, and is nil otherwise.
func (t *ResourceType) topFacts() []string {
	if t.Many {
		return []string{ItemsFact}
	}
	return t.Facts
}

// A Role gives a resource that a tool acts on its name in the policy.
//
// A reference is a dotted path from "args", "caller" or another role, such as "args.record_id" or "case.project_id",
// or, under Each, from "item".
type Role struct {
	Name string
	Type ResourceType
	// Key maps each field of the key to a reference. Under Each it defaults to {"id": "item"}.
	Key map[string]string
	// Each refers to an array. The role is then a list, with a resource for each item.
	Each string
	// MissingOK lets the call go on to the policy when the resource does not exist.
	MissingOK bool
	// Optional makes the role null, or under Each an empty list, when its key is absent or null.
	// A key that is given must resolve.
	Optional bool
}

// A Resource is what a key resolved to, at the time of the decision.
type Resource struct {
	Role string `json:"role"`
	Type string `json:"type"`
	// ID is the key in the source's spelling. A composite key reads "field=value&field=value",
	// sorted and escaped as a URL's query is.
	ID string `json:"id"`
	// Identity is made from the facts of [ResourceType.ID], and is written as ID is. It is empty if it equals ID.
	Identity string `json:"identity,omitzero"`
	Version  string `json:"version"`
	// Facts is nil for a missing resource of which the source can say nothing.
	Facts map[string]any `json:"facts"`
	// Missing is set only under [Role.MissingOK].
	Missing bool `json:"missing,omitzero"`
	// OfCaller means that the key came from the caller's claims alone: the resource describes
	// who is acting, and is not acted on.
	OfCaller bool `json:"of_caller,omitzero"`

	role *role
	key  Key
	// sent has, in the order of role.key, the place of each field in the arguments.
	sent              []place
	identifiedByFacts bool
	etag              string
	lock, outerLock   string
	padded            *Padded
	// stamp is [Found.Identity].
	stamp string
	// unbindable says why there is no version or no identity. Only a caller who is allowed may learn of it.
	unbindable error
}

// Name is the resource's key among all types, as TYPE:ID.
func (r Resource) Name() string { return r.Type + ":" + r.ID }
