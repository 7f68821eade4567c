package schema

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/callbound/callbound/internal/text/textfile"
)

// Limits on one check. Past them the value does not fit, whatever the keyword that was being tried.
const (
	maxSteps   = 1 << 26
	maxNesting = 10_000

	tooMuchWork = "takes too much work to check; send a smaller or simpler value"
)

// A checker holds the state of one check.
//
// A check has two passes over the same code. The first only decides, and stops at the first mismatch. If the value
// does not fit, the second runs with explain set and goes on past mismatches, until it has enough problems. So
// "return c.explain && c.fail(…)" always gives false, and words a problem only in the second pass.
//
// Three things bound the work on a value that a caller chose. Each visit to a node counts as a step, and patterns
// share one allowance of time: past either limit halt is set, and the value does not fit even under "not". Verdicts
// on the parts of a value are remembered for recursive nodes, which would otherwise take exponential time. And
// values are compared by their canonical bytes, so that uniqueItems takes linear time.
//
// For unevaluatedItems and unevaluatedProperties, the parts that a subschema looked at are pushed on a stack, and
// popped again if that subschema did not fit.
type checker struct {
	report
	// filled names the top-level members that count as present although they are not there yet.
	filled []string
	depth  int

	// evaluated lists the members or items of the present value that were looked at, while tracking.
	evaluated []step
	tracking  bool
	// scope has the number of each schema resource that was entered, for dynamic references.
	scope string

	// verdicts keeps alternatives in a recursive schema from checking the same part over and over.
	verdicts map[visit]bool
	digests  digests

	steps, nesting int
	patternTime    time.Duration
	// halt is set once a limit is passed. It overrules every verdict.
	halt *Problem
}

// A step leads from a value to one of its parts.
type step struct {
	name  string
	index int // -1 for a member
}

func member(name string) step { return step{name, -1} }

func (s step) String() string {
	if s.index >= 0 {
		return "/" + strconv.Itoa(s.index)
	}
	return memberPointer("", textfile.Clip(s.name, maxName))
}

type visit struct {
	node  *node
	part  identity
	scope string
}

// check reports whether value fits, and notes the problems if not.
func (c *checker) check(n *node, value any) bool {
	if c.fits(n, value) {
		return true
	}
	c.explain = c.reported < maxProblems
	c.fits(n, value)
	c.explain = false
	c.failed = true
	return false
}

func (c *checker) stop(message string) bool {
	if c.halt == nil {
		c.halt = &Problem{Message: message}
	}
	return false
}

// continues reports whether there is any point in looking further, given whether all has fitted so far.
func (c *checker) continues(ok bool) bool { return ok || c.explain && c.halt == nil }

// holds is fits for a subschema whose mismatch is no problem in itself.
func (c *checker) holds(n *node, value any) bool {
	explain := c.explain
	c.explain = false
	ok := c.fits(n, value)
	c.explain = explain
	return ok
}

func (c *checker) fits(n *node, value any) bool {
	c.steps++
	if c.steps > maxSteps || c.nesting > maxNesting || c.halt != nil {
		return c.stop(tooMuchWork)
	}
	if n.never {
		return c.explain && c.fail("is not allowed; leave it out")
	}
	if n.types != 0 && !n.types.has(value) {
		return c.explain && c.wrongType(n.types, value)
	}
	for _, allowed := range n.choices {
		if !allowed.has(value, &c.digests) {
			return c.explain && c.wrongChoice(allowed.values)
		}
	}
	start := len(c.evaluated)
	tracking := c.tracking
	scope := c.scope
	if n.resource != 0 && !strings.ContainsRune(scope, n.resource) {
		c.scope += string(n.resource)
	}
	c.tracking = tracking || n.unevaluatedItems != nil || n.unevaluatedProperties != nil
	c.nesting++
	ok := c.fitsKind(n, value)
	if n.ref != nil && c.continues(ok) {
		ok = c.fits(n.ref, value) && ok
	}
	if n.logic != nil && c.continues(ok) {
		ok = c.fitsLogic(n.logic, value) && ok
	}
	ok = ok && (!c.tracking || c.fitsUnevaluated(n, value, start))
	c.nesting--
	c.tracking = tracking
	c.scope = scope
	if !ok || !tracking {
		c.evaluated = c.evaluated[:start]
	}
	return ok
}

func (c *checker) fitsKind(n *node, value any) bool {
	switch v := value.(type) {
	case string:
		return n.text == nil || c.fitsText(n.text, v)
	case json.Number:
		return n.number == nil || c.fitsNumber(n.number, v)
	case []any:
		return n.array == nil || c.fitsArray(n.array, v)
	case map[string]any:
		return n.object == nil || c.fitsObject(n.object, v)
	default:
		return true
	}
}

// fitsPart checks a member or an item, and notes it as evaluated.
func (c *checker) fitsPart(n *node, at step, value any) bool {
	if c.tracking {
		c.evaluated = append(c.evaluated, at)
	}
	for n.onlyRef && n.resource == 0 {
		n = n.ref
	}
	var key visit
	if n.recursive && c.steps > 200 { // Small values are done sooner without.
		key = visit{n, identify(value), c.scope}
		if verdict, known := c.verdicts[key]; known && (verdict || !c.explain) {
			return verdict
		}
	}
	path := c.path
	tracking := c.tracking
	running := c.halt == nil
	if c.explain {
		c.path = append(c.path, at)
	}
	c.tracking = false
	c.depth++
	ok := c.fits(n, value)
	c.depth--
	c.path = path
	c.tracking = tracking
	if running && c.halt != nil {
		c.halt.Path = at.String() + c.halt.Path
	}
	if key.part != (identity{}) {
		if c.verdicts == nil {
			c.verdicts = map[visit]bool{}
		}
		c.verdicts[key] = ok
	}
	return ok
}

func (c *checker) fitsText(r *textRules, text string) bool {
	// A character takes one to four bytes, so most strings need no counting.
	if len(text) > r.length.max || len(text)/utf8.UTFMax < r.length.min {
		if !c.fitsSpan(r.length, utf8.RuneCountInString(text), "characters") {
			return false
		}
	}
	if r.pattern != nil && !c.matches(r.pattern, text) {
		return c.explain && c.fail("must match the pattern %s", r.pattern)
	}
	if r.format != nil && !c.hasFormat(r.format, text) {
		return c.explain && c.fail("must be in the format %q", r.format.Name)
	}
	return true
}

func (c *checker) fitsSpan(s span, count int, unit string) bool {
	switch {
	case count < s.min:
		return c.explain && c.fail("has too few %s: it has %d, and needs at least %d", unit, count, s.min)
	case count > s.max:
		return c.explain && c.fail("has too many %s: it has %d, and may have at most %d", unit, count, s.max)
	default:
		return true
	}
}

func (c *checker) fitsLogic(r *logicRules, value any) bool {
	ok := true
	for _, n := range r.allOf {
		ok = c.fits(n, value) && ok
		if !c.continues(ok) {
			return false
		}
	}
	if r.dynamic != nil && c.continues(ok) {
		ok = c.fits(r.dynamic.target(c.scope), value) && ok
	}
	if r.anyOf != nil && c.continues(ok) {
		ok = c.fitsAny(r.anyOf, value) && ok
	}
	if r.oneOf != nil && c.continues(ok) {
		ok = c.fitsOne(r.oneOf, value) && ok
	}
	if r.not != nil && c.continues(ok) && c.holds(r.not, value) {
		ok = c.explain && c.forbidden(r.not)
	}
	if r.when != nil && c.continues(ok) {
		ok = c.fitsCondition(r, value) && ok
	}
	return ok
}

func (c *checker) fitsCondition(r *logicRules, value any) bool {
	next := r.otherwise
	if c.holds(r.when, value) {
		next = r.then
	}
	return next == nil || c.fits(next, value)
}

func (c *checker) fitsAny(alternatives []*node, value any) bool {
	ok := false
	for _, n := range alternatives {
		ok = c.holds(n, value) || ok
		if ok && !c.tracking {
			break
		}
	}
	return ok || c.explain && c.noAlternative(alternatives, value)
}

func (c *checker) fitsOne(alternatives []*node, value any) bool {
	first := -1
	for i, n := range alternatives {
		if !c.holds(n, value) {
			continue
		}
		if first >= 0 {
			return c.explain && c.fail("must fit exactly one alternative, and fits both %d and %d", first+1, i+1)
		}
		first = i
	}
	return first >= 0 || c.explain && c.noAlternative(alternatives, value)
}
