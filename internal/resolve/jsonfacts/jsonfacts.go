// Package jsonfacts turns the JSON that a source got for a key into the resource's facts.
package jsonfacts

import (
	"fmt"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/strictjson"
)

// OfOne takes an object, or a search's array of exactly one.
func OfOne(answer any) (map[string]any, error) {
	items, isArray := answer.([]any)
	switch {
	case len(items) > 1:
		return nil, fmt.Errorf("%w: the key names %d resources, and must name one", callbound.ErrRefused, len(items))
	case answer == nil || isArray && (len(items) == 0 || items[0] == nil):
		return nil, callbound.ErrNotFound
	case isArray:
		answer = items[0]
	}
	facts, ok := answer.(map[string]any)
	if !ok {
		return nil, wrongKind(answer, "facts need an object")
	}
	return facts, nil
}

// OfMany takes the array of a resource that is a list.
func OfMany(answer any) (map[string]any, error) {
	switch answer.(type) {
	case nil:
		return nil, callbound.ErrNotFound
	case []any:
		return map[string]any{callbound.ItemsFact: answer}, nil
	}
	return nil, wrongKind(answer, "`many` needs an array")
}

func wrongKind(answer any, need string) error {
	return callbound.Permanent(fmt.Errorf("the source's answer is %s, and %s", strictjson.Kind(answer), need))
}
