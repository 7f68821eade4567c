package schema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/internal/text/suggest"
	"github.com/callbound/callbound/internal/text/textfile"
)

// Limits on a reply, which a model has to read.
const (
	maxProblems = 10
	maxMessage  = 500
	maxPath     = 500
	maxName     = 100
	maxListed   = 20
)

// A report gathers problems. The methods that add one return false, the verdict that goes with it.
type report struct {
	explain  bool
	failed   bool
	path     []step
	problems []Problem
	reported int // counts repeats too, so that explaining always ends
	// alternativeDepth counts the explanations of alternatives that the present one is inside.
	alternativeDepth int
}

func (c *checker) result() []Problem {
	switch {
	case c.halt != nil:
		return []Problem{{textfile.Clip(c.halt.Path, maxPath), textfile.Clip(c.halt.Message, maxMessage)}}
	case c.failed && c.problems == nil:
		return []Problem{{Message: "does not fit the schema"}}
	default:
		return c.problems
	}
}

func (r *report) fail(format string, args ...any) bool {
	var path strings.Builder
	for _, at := range r.path {
		path.WriteString(at.String())
	}
	problem := Problem{textfile.Clip(path.String(), maxPath), textfile.Clip(fmt.Sprintf(format, args...), maxMessage)}
	repeats := func(p Problem) bool { return p == problem || p.Path == problem.Path && p.Path != "" }
	if !slices.ContainsFunc(r.problems, repeats) {
		r.problems = append(r.problems, problem)
	}
	r.reported++
	r.failed = true
	r.explain = r.explain && r.reported < maxProblems
	return false
}

func (r *report) failAt(name, format string, args ...any) bool {
	r.path = append(r.path, member(name))
	r.fail(format, args...)
	r.path = r.path[:len(r.path)-1]
	return false
}

func (r *report) missing(name string, n *node, when string) bool {
	hint := ""
	if values := n.values(); values != nil {
		hint = ": give " + describeChoices(values)
	} else if t := n.kinds(); t != anyType && t != 0 {
		hint = ": give " + t.String()
	}
	return r.failAt(name, "%s is required%s%s", quote(name), when, hint)
}

func (r *report) wrongType(want types, value any) bool {
	if text, ok := value.(string); ok {
		if inner, err := strictjson.Parse([]byte(text)); err == nil && want.has(inner) {
			return r.fail("%s came as a string: send the value itself, without quotes around it",
				strictjson.Kind(inner))
		}
	}
	if _, ok := value.(json.Number); ok && want&integerType != 0 {
		return r.fail("must be %s, without a fraction", want)
	}
	return r.fail("must be %s, not %s", want, strictjson.Kind(value))
}

func (r *report) wrongChoice(values []any) bool {
	if len(values) == 0 {
		return r.fail("is not allowed; leave it out")
	}
	return r.fail("must be %s", describeChoices(values))
}

func (c *checker) undeclared(name string, declared []string, patterns []patternProperty) bool {
	declared = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(declared))), func(candidate string) bool {
		return c.depth == 0 && slices.Contains(c.filled, candidate)
	})
	if nearest, ok := suggest.Nearest(textfile.Clip(name, maxName), declared); ok {
		return c.failAt(name, "%s is not a known property; did you mean %s?", quote(name), quote(nearest))
	}
	known := quoteAll(declared)
	for _, p := range patterns {
		known = append(known, "names that match "+p.pattern.String())
	}
	if known == nil {
		return c.failAt(name, "%s is not a known property; there are none", quote(name))
	}
	return c.failAt(name, "%s is not a known property; use only %s", quote(name), list(known))
}

func (r *report) forbidden(n *node) bool {
	if values := n.values(); values != nil {
		return r.fail("must not be %s", describeChoices(values))
	}
	if n.text != nil && n.text.pattern != nil {
		return r.fail("must not match the pattern %s", n.text.pattern)
	}
	if n.object != nil && n.object.required != nil && n.object.properties == nil {
		return r.fail("must not have %s", strings.Join(quoteAll(n.object.required), " together with "))
	}
	return r.fail(`has a form that the schema rules out with "not"`)
}

// noAlternative explains the one alternative that the value seems meant for, or else each in brief.
func (c *checker) noAlternative(alternatives []*node, value any) bool {
	var kinds types
	var values []any
	var ofKind, meant []*node
	listed := true
	for _, n := range alternatives {
		kinds |= n.kinds()
		values = append(values, n.values()...)
		if n.kinds().has(value) {
			ofKind = append(ofKind, n)
			listed = listed && n.values() != nil
			if !c.isTaggedOtherwise(n, value) {
				meant = append(meant, n)
			}
		}
	}
	switch {
	case ofKind == nil && kinds != 0:
		return c.wrongType(kinds, value)
	case listed:
		return c.wrongChoice(values)
	case len(meant) == 1:
		c.fits(meant[0], value)
		return false
	case c.alternativeDepth > 0:
		return c.fail("fits none of its alternatives")
	case meant == nil:
		meant = ofKind
	}
	var reasons []string
	for _, n := range meant[:min(len(meant), maxListed)] {
		if reason := c.firstProblem(n, value); !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	return c.fail("fits none of its alternatives: %s", strings.Join(reasons, "; or "))
}

// isTaggedOtherwise reports whether a member that n fixes to one value has another.
func (c *checker) isTaggedOtherwise(n *node, value any) bool {
	object, _ := value.(map[string]any)
	for _, m := range reach(n, (*node).always) {
		if m.object != nil && slices.ContainsFunc(m.object.properties, func(p property) bool {
			tag, present := object[p.name]
			return present && len(p.values()) == 1 && !c.holds(p.node, tag)
		}) {
			return true
		}
	}
	return false
}

// firstProblem words one reason why value does not fit n, leaving the report as it was.
func (c *checker) firstProblem(n *node, value any) string {
	outer := c.report
	c.report = report{explain: true, reported: maxProblems - 1, alternativeDepth: outer.alternativeDepth + 1}
	c.fits(n, value)
	problems := c.problems
	c.report = outer
	if problems == nil {
		return "does not fit"
	}
	return strings.TrimSpace(problems[0].Path + " " + problems[0].Message)
}

// values lists all that n can take, or is nil if the schema has no such list.
func (n *node) values() []any {
	if n == nil {
		return nil
	}
	for _, m := range reach(n, (*node).always) {
		if m.choices != nil {
			return m.choices[len(m.choices)-1].values
		}
	}
	return nil
}

// kinds returns the types that n may take. Of alternatives it looks at the first level only.
func (n *node) kinds() types {
	if n == nil {
		return anyType
	}
	kinds := n.ownKinds()
	for _, m := range reach(n, (*node).always) {
		if m.logic == nil {
			continue
		}
		var some types
		for _, alternative := range slices.Concat(m.logic.anyOf, m.logic.oneOf) {
			some |= alternative.ownKinds()
		}
		if some != 0 {
			kinds &= some
		}
	}
	return kinds
}

func (n *node) ownKinds() types {
	kinds := types(anyType)
	for _, m := range reach(n, (*node).always) {
		if m.never {
			return 0
		}
		if m.types != 0 {
			kinds &= m.types
		}
	}
	return kinds
}

func (t types) String() string {
	var words []string
	if t&numberType != 0 {
		t &^= integerType
	}
	for i, word := range [...]string{"a string", "an integer", "a number", "a boolean", "an array", "an object",
		"null"} {
		if t&(1<<i) != 0 {
			words = append(words, word)
		}
	}
	return strings.Join(words, " or ")
}

func describeChoices(values []any) string {
	words := make([]string, len(values))
	for i, value := range values[:min(len(values), maxListed)] {
		encoded, _ := strictjson.Append(nil, value)
		words[i] = textfile.Clip(string(encoded), maxName)
	}
	if len(words) == 1 {
		return words[0]
	}
	return "one of " + list(words)
}

func list(words []string) string {
	if len(words) > maxListed {
		return fmt.Sprintf("%s and %d more", list(words[:maxListed]), len(words)-maxListed)
	}
	return strings.Join(words, ", ")
}

func quote(name string) string { return strconv.Quote(textfile.Clip(name, maxName)) }

func quoteAll(names []string) (quoted []string) {
	for _, name := range names {
		quoted = append(quoted, quote(name))
	}
	return quoted
}
