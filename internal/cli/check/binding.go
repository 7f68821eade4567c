package check

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/internal/strictjson"
)

// A version is one part of what a binding covers: a fact of a role, or its ETag or whole state if fact is empty.
type version struct{ role, fact string }

func (v version) String() string { return strings.TrimSuffix(v.role+"."+v.fact, ".") }

// binding asks whether the executor acts on a resource that has changed since the decision. Each part of each
// version is outdated in turn, since an executor that compares a revision and not a uid acts on a record's successor.
func (t *toolCheck) binding(ctx context.Context) *Result {
	versions, doubt := t.boundVersions(ctx)
	if doubt != nil {
		return doubt
	}
	var against objections
	var names []string
	told := callbound.Stale
	for _, v := range versions {
		p := t.sendToExecutor(ctx, &probe{
			what:     fmt.Sprintf("%v, sent with an outdated %v", t.allowed, v),
			canary:   t.allowed,
			outdated: &v,
			freshKey: true,
		})
		switch p.ending() {
		case carriedOut:
			return fail("%s, was carried out", p.what).fix("%s", t.bindingRemedy())
		case unanswered:
			against.add(p.doubt())
		}
		names = append(names, v.String())
		if p.record.Status != callbound.Stale {
			told = p.record.Status
		}
	}
	control := &probe{what: "the allowed canary, as a control", canary: t.allowed, freshKey: true}
	against.add(t.sendToExecutor(ctx, control).asControl())
	return against.or(pass("the executor refuses an outdated %s (%s)", list(names, "or"), told))
}

func (t *toolCheck) boundVersions(ctx context.Context) (versions []version, _ *Result) {
	e, doubt := t.dryRun(ctx, t.allowed)
	if doubt != nil {
		return nil, doubt
	}
	if e.Record.Stage < audit.StageAuthorize {
		return nil, inconclusive("%v is %s", t.allowed, describeEnding(&e.Record)).
			fix("It must name resources that exist, and their sources must be reachable from here.")
	}
	for _, role := range t.spec.ActsOn {
		actedOn := slices.ContainsFunc(e.Record.Resources, func(r callbound.Resource) bool {
			return r.Role == role.Name && !r.Missing && !r.OfCaller
		})
		// A permit's executor knows only the resources that the arguments name. Callbound rechecks the others.
		unknownToExecutor := t.spec.Bind == callbound.BindPermit && !t.tool.Config.ActsOn[role.Name].SendsKey()
		switch {
		case !actedOn, unknownToExecutor, t.spec.BindRole != "" && t.spec.BindRole != role.Name:
		case t.spec.Bind == callbound.BindIfMatch, t.spec.Bind == callbound.BindTransaction,
			len(role.Type.Version) == 0:
			versions = append(versions, version{role: role.Name})
		default:
			for _, fact := range role.Type.Version {
				versions = append(versions, version{role.Name, fact})
			}
		}
	}
	if versions == nil {
		return nil, inconclusive("%v names no resource that exists, so it has no version to outdate", t.allowed).
			fix("Let it name one, or waive the binding.")
	}
	return versions, nil
}

func (t *toolCheck) bindingRemedy() string {
	const otherwise = " If it cannot, say `bind: recheck`, which claims less."
	switch t.spec.Bind {
	case callbound.BindPermit:
		return "The executor must compare each whole version in the permit as it acts, " +
			"as permit.Claims.CheckVersion does." + otherwise
	case callbound.BindIfMatch:
		return "The server must answer 412 to an If-Match that is not the resource's ETag." + otherwise
	}
	return fmt.Sprintf("The executor must refuse a call whose %s is not the present version. "+
		"If it does and still answers OK, add a `stale` rule under `outcome`.", t.spec.BindTo) + otherwise
}

// An outdatingSource gives a probe the resource as if it had been read before its last change.
type outdatingSource struct {
	callbound.Source
	role string
}

func (o outdatingSource) Resolve(ctx context.Context, lookup callbound.Lookup) (callbound.Found, error) {
	found, err := o.Source.Resolve(ctx, lookup)
	p := probeOf(ctx)
	if err != nil || p == nil || p.outdated == nil || p.outdated.role != o.role {
		return found, err
	}
	if fact := p.outdated.fact; fact != "" {
		found.Facts = maps.Clone(found.Facts)
		value, err := strictjson.From(found.Facts[fact])
		if value != nil {
			found.Facts[fact] = older(value)
		}
		return found, err
	}
	found.Identity += " outdated"
	if found.ETag != "" {
		found.ETag = olderText(found.ETag)
	}
	return found, nil
}

// older returns another value of the same form, so that the executor has nothing to refuse but the difference.
func older(value any) any {
	switch v := value.(type) {
	case bool:
		return !v
	case string:
		if at, err := time.Parse(time.RFC3339Nano, v); err == nil {
			return at.Add(-time.Second).Format(time.RFC3339Nano)
		}
		return olderText(v)
	case json.Number:
		number := decimal.RequireFromString(string(v))
		one := decimal.NewFromInt(1)
		if number.GreaterThan(one) {
			return json.Number(number.Sub(one).String())
		}
		return json.Number(number.Add(one).String()) // Many executors read 0 as "no version".
	}
	return value
}

// olderText changes the last letter or digit, and keeps hex as hex.
func olderText(text string) string {
	for i := len(text) - 1; i >= 0; i-- {
		switch c := text[i]; {
		case c == '0', c == '1', c == 'a', c == 'A':
			return text[:i] + string(rune(c+1)) + text[i+1:]
		case '1' < c && c <= '9', 'a' < c && c <= 'z', 'A' < c && c <= 'Z':
			return text[:i] + string(rune(c-1)) + text[i+1:]
		}
	}
	if quoted, ok := strings.CutSuffix(text, `"`); ok {
		return quoted + `0"`
	}
	return text + "0"
}
