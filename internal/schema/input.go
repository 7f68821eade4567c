package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/callbound/callbound/internal/text/casefold"
)

// Options adjust how a tool's arguments are checked and published.
type Options struct {
	// Open lets through top-level arguments that the schema does not declare.
	Open bool
	// NoDefaults leaves absent arguments absent.
	NoDefaults bool
	// Hidden names the top-level arguments that Callbound fills.
	Hidden []string
	// Tighten is a further schema, in the same dialect, that the arguments must fit.
	Tighten []byte
}

// An Input is a tool's schema with the closing rules. It is safe for concurrent use.
type Input struct {
	schema  *Schema
	tighten *Schema // or nil
	hidden  []string
	// shapes are the nodes of both schemas that may describe the arguments.
	shapes []*node
	// spellings joins those of all the nodes of both schemas.
	spellings map[string][]string

	declared []string // sorted
	patterns []patternProperty
	// closed means that an argument which is neither declared nor matches a pattern is invalid.
	closed bool

	defaults []defaultValue
	// interdependent means that whether one argument fits can depend on the others.
	interdependent bool

	published, full json.RawMessage
}

// CompileInput reads a tool's schema. An empty doc declares a tool without arguments.
func CompileInput(doc []byte, o Options) (*Input, error) {
	if len(doc) == 0 {
		doc = []byte(`{"type":"object","properties":{}}`)
	}
	// Callers get the schema as it was written, since its bytes are in the digests of stored approvals.
	meant := withNulls(doc)
	s, err := Compile(meant)
	if err != nil {
		return nil, err
	}
	if s.root.kinds()&objectType == 0 {
		return nil, errors.New(`the schema takes no object, and arguments are always one: give it "type": "object"`)
	}
	in := &Input{schema: s, hidden: slices.Compact(slices.Sorted(slices.Values(o.Hidden))), shapes: s.root.shapes}
	in.readNames(o.Open)
	if len(o.Tighten) > 0 {
		if err := in.readTighten(o.Tighten); err != nil {
			return nil, fmt.Errorf("the tightening schema: %w", err)
		}
	}
	in.spellings = allSpellings(in.roots())
	if err := in.refuseHiddenConditions(); err != nil {
		return nil, err
	}
	if !o.NoDefaults {
		in.readDefaults()
	}
	if in.published, err = in.publish(doc, o.Tighten, in.hidden); err != nil {
		return nil, err
	}
	in.full = in.published
	if in.hidden != nil || !bytes.Equal(meant, doc) {
		in.full, err = in.publish(meant, o.Tighten, nil)
	}
	return in, err
}

func (in *Input) readNames(open bool) {
	declares, welcomesOthers := false, false
	for _, n := range reach(in.schema.root, (*node).describing) {
		others := n.unevaluatedProperties
		if r := n.object; r != nil {
			in.declared = append(in.declared, r.mentioned()...)
			in.patterns = append(in.patterns, r.patterns...)
			declares = declares || r.declares
			if r.others != nil {
				others = r.others
			}
		}
		welcomesOthers = welcomesOthers || others != nil && !others.never
	}
	slices.Sort(in.declared)
	in.declared = slices.Compact(in.declared)
	closesItself := slices.ContainsFunc(reach(in.schema.root, (*node).always), (*node).refusesOthers)
	in.closed = closesItself || declares && !welcomesOthers && !open
}

func (n *node) refusesOthers() bool {
	return n.object != nil && n.object.others != nil && n.object.others.never
}

func (in *Input) readTighten(doc []byte) (err error) {
	dialect := map[int]*jsonschema.Draft{
		4: jsonschema.Draft4, 6: jsonschema.Draft6, 7: jsonschema.Draft7, 2019: jsonschema.Draft2019,
		2020: jsonschema.Draft2020,
	}[in.schema.draft]
	if in.tighten, err = compile(doc, dialect, nil); err != nil {
		return err
	}
	if in.tighten.draft != in.schema.draft {
		return fmt.Errorf("its dialect is not the tool's, which is %s: leave out $schema", dialect)
	}
	if in.tighten.root.kinds()&objectType == 0 {
		return errors.New(`it takes no object: put the rules for an argument under "properties"`)
	}
	if err := refuseUnknownKeywords(doc); err != nil {
		return err
	}
	in.shapes = slices.Concat(in.shapes, in.tighten.root.shapes)
	for _, n := range in.tighten.root.shapes {
		if n.object == nil {
			continue
		}
		for _, name := range n.object.mentioned() {
			// A rule on a misspelt name would never fire.
			if in.closed && !in.Declares(name) && !slices.Contains(in.hidden, name) {
				var c checker
				c.undeclared(name, in.declared, in.patterns)
				return errors.New(c.problems[0].Message)
			}
		}
	}
	return nil
}

// refuseHiddenConditions refuses a schema that branches on a value which is not there yet when Check runs.
func (in *Input) refuseHiddenConditions() error {
	for _, root := range in.roots() {
		for _, n := range reach(root, (*node).possible) {
			if n.logic == nil {
				continue
			}
			for _, condition := range withoutNil([]*node{n.logic.when, n.logic.not}) {
				if i := slices.IndexFunc(in.hidden, condition.describes); i >= 0 {
					return fmt.Errorf(`the schema tests %q under "if" or "not", so Callbound cannot fill it: `+
						"give the tool a schema without that test", in.hidden[i])
				}
			}
		}
	}
	return nil
}

// describes reports whether n, in any branch, has a schema for the member of that name.
func (n *node) describes(name string) bool { return anyDescribes(n.shapes, name) }

func anyDescribes(nodes []*node, name string) bool {
	return slices.ContainsFunc(nodes, func(n *node) bool { return n.object != nil && n.object.byName[name] != nil })
}

func (in *Input) roots() []*node {
	if in.tighten == nil {
		return []*node{in.schema.root}
	}
	return []*node{in.schema.root, in.tighten.root}
}

// Check returns nothing if args fit the schemas and the closing rules, and has then filled in the defaults.
// Otherwise args are as they were. They must not be nil.
func (in *Input) Check(args map[string]any) []Problem { return in.CheckWithKeys(args, nil) }

// CheckWithKeys is [Input.Check], and sooner done if keys has every key that is in args, at any depth. It may be nil.
func (in *Input) CheckWithKeys(args map[string]any, keys []string) []Problem {
	c := checker{filled: in.hidden}
	caseIsKept := keys != nil && !slices.ContainsFunc(keys, in.hasOtherSpelling)
	if !in.keepsClosingRules(&c, args, caseIsKept) {
		c.explain, c.failed = true, true
		in.keepsClosingRules(&c, args, caseIsKept)
		c.explain = false
	}
	added := in.fillRequired(&c, args)
	c.check(in.schema.root, args)
	if !c.failed {
		added = append(added, in.fillDefaults(&c, args)...)
	}
	// The executor would apply a default by itself, so the tightened schema has to see it.
	if in.tighten != nil {
		c.check(in.tighten.root, args)
	}
	c.blameDefaults(added)
	problems := c.result()
	if problems != nil {
		for _, name := range added {
			delete(args, name)
		}
	}
	return problems
}

func (in *Input) keepsClosingRules(c *checker, args map[string]any, caseIsKept bool) bool {
	notHidden := func(name string, _ any) bool {
		return !in.isHidden(name) || c.explain && c.failAt(name, "%s is filled in for you; leave it out", quote(name))
	}
	declared := func(name string, _ any) bool {
		return in.declares(c, name) || c.explain && c.undeclared(name, in.declared, in.patterns)
	}
	ok := in.hidden == nil || c.everyMember(args, notHidden)
	if !c.continues(ok) {
		return false
	}
	ok = (caseIsKept || c.keepsCase(in.shapes, args)) && ok
	if !c.continues(ok) {
		return false
	}
	return (!in.closed || c.everyMember(args, declared)) && ok
}

// isHidden is true of a hidden argument in another letter case too, unless the schema declares that spelling.
func (in *Input) isHidden(name string) bool {
	if _, declared := slices.BinarySearch(in.declared, name); declared {
		return slices.Contains(in.hidden, name)
	}
	folded := casefold.Key(name)
	return slices.ContainsFunc(in.hidden, func(hidden string) bool { return casefold.Key(hidden) == folded })
}

// Declares reports whether the tool's own schema has a top-level argument of that name, be it through a pattern.
func (in *Input) Declares(name string) bool { return in.declares(new(checker), name) }

func (in *Input) declares(c *checker, name string) bool {
	_, ok := slices.BinarySearch(in.declared, name)
	return ok || slices.ContainsFunc(in.patterns, func(p patternProperty) bool { return c.matches(p.pattern, name) })
}

// Names lists the top-level arguments, hidden ones too, in sorted order. It is nil if there can be others.
func (in *Input) Names() []string {
	if !in.closed || in.patterns != nil {
		return nil
	}
	names := append(append([]string{}, in.declared...), in.hidden...)
	slices.Sort(names)
	return slices.Compact(names)
}

// CheckFilled returns an error unless value can be the argument of that name. The error does not hold the value.
func (in *Input) CheckFilled(name string, value any) error {
	for _, root := range in.roots() {
		var c checker
		if ok := c.admits(root, name, value); ok && c.halt == nil {
			continue
		}
		c.explain, c.failed = true, true
		c.admits(root, name, value)
		problem := c.result()[0]
		return fmt.Errorf("the value for %q does not fit the schema: %s %s", name, problem.Path, problem.Message)
	}
	return nil
}

// admits reports whether an object that fits n can have this member, as far as that member alone tells.
func (c *checker) admits(n *node, name string, value any) bool {
	c.steps++
	if c.steps > maxSteps {
		return c.stop(tooMuchWork)
	}
	if r := n.object; r != nil {
		if own := r.byName[name]; own != nil && !c.fitsPart(own, member(name), value) {
			return false
		}
		if !c.fitsMember(r, name, value) {
			return false
		}
	}
	admits := func(m *node) bool { return c.admits(m, name, value) }
	refuses := func(m *node) bool { return !admits(m) }
	if n.ref != nil && refuses(n.ref) {
		return false
	}
	l := n.logic
	if l == nil {
		return true
	}
	someAdmits := func(branches []*node) bool { return branches == nil || slices.ContainsFunc(branches, admits) }
	return !slices.ContainsFunc(l.allOf, refuses) && someAdmits(l.anyOf) && someAdmits(l.oneOf)
}

// Published returns the schema for callers: closed, tightened and without the hidden arguments.
// The bytes must not be changed.
func (in *Input) Published() json.RawMessage { return in.published }

// Full is Published with the hidden arguments, as a policy sees them.
func (in *Input) Full() json.RawMessage { return in.full }
