// Package mask takes fields out of JSON text.
package mask

import (
	"fmt"
	"slices"
	"strings"

	"github.com/callbound/callbound/internal/schema"
	"github.com/callbound/callbound/internal/text/suggest"
)

// The steps of a [Path] that are not a member's name.
const (
	EveryItem   = "[*]"
	EveryMember = "*"
)

// A Path leads from a result to some of its fields. Its last step is a member.
type Path []string

// Parse reads a path such as result.orders[*].card.
func Parse(text string) (Path, error) {
	var steps Path
	for part := range strings.SplitSeq(text, ".") {
		name := part
		for strings.HasSuffix(name, EveryItem) {
			name = strings.TrimSuffix(name, EveryItem)
		}
		if name == "" || name != strings.TrimSpace(name) || name != EveryMember && strings.ContainsAny(name, "[]*") {
			return nil, fmt.Errorf("%q is not a path such as result.ssn or result.orders[*].card", text)
		}
		steps = append(steps, name)
		for range strings.Count(part, EveryItem) {
			steps = append(steps, EveryItem)
		}
	}
	switch {
	case steps[0] != "result":
		return nil, fmt.Errorf("a path starts at result, as in result.%s", text)
	case len(steps) == 1 || steps[len(steps)-1] == EveryItem:
		return nil, fmt.Errorf("%s must end in the name of a field, as in result.orders[*].card", text)
	}
	return steps[1:], nil
}

func (p Path) String() string {
	return strings.ReplaceAll(strings.Join(slices.Concat(Path{"result"}, p), "."), "."+EveryItem, EveryItem)
}

// Check refuses a path that a result's schema lacks. where names the schema, for the error.
func (p Path) Check(at schema.View, where string) error {
	for i, step := range p {
		switch {
		case step == EveryItem && at.Excludes("array"):
			return fmt.Errorf("in %s, %s is not an array", where, p[:i])
		case step == EveryItem:
			at = at.Items()
		case at.Excludes("object") && !at.Excludes("array"):
			meant := slices.Concat(p[:i], Path{EveryItem}, p[i:])
			return fmt.Errorf("in %s, %s is an array; write %s", where, p[:i], meant)
		case at.Excludes("object"):
			return fmt.Errorf("in %s, %s has no fields", where, p[:i])
		case step == EveryMember:
			return nil
		case !at.Mentions(step):
			return fmt.Errorf("in %s, %s has no %q; %s", where, p[:i], step, suggest.Fix(step, at.Declared()))
		default:
			at = at.Member(step)
		}
	}
	return nil
}
