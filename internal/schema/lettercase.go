package schema

import (
	"slices"

	"github.com/callbound/callbound/internal/text/casefold"
)

func spellings(names []string) map[string][]string {
	folded := make(map[string][]string, len(names))
	for _, name := range names {
		if key := casefold.Key(name); !slices.Contains(folded[key], name) {
			folded[key] = append(folded[key], name)
		}
	}
	return folded
}

// allSpellings is spellings for the names that the schemas mention anywhere.
func allSpellings(roots []*node) map[string][]string {
	var names []string
	for _, root := range roots {
		for _, n := range reach(root, (*node).successors) {
			if n.object != nil {
				names = append(names, n.object.mentioned()...)
			}
		}
	}
	return spellings(names)
}

// hasOtherSpelling reports whether the schemas, anywhere, mention a name that differs from this one only by case.
// If no key of a value has one, keepsCase would find nothing.
func (in *Input) hasOtherSpelling(name string) bool {
	return slices.ContainsFunc(in.spellings[casefold.Key(name)], func(known string) bool { return known != name })
}

// keepsCase reports whether no key, at any depth, differs only by case from a name that shapes mention there.
// It heeds every alternative, because the executor may read the value as any of them.
func (c *checker) keepsCase(shapes []*node, value any) bool {
	c.steps += len(shapes)
	if c.steps > maxSteps {
		return c.stop(tooMuchWork)
	}
	ok := true
	switch v := value.(type) {
	case map[string]any:
		if len(shapes) == 1 && shapes[0].object.isFlatAndDeclared(v) {
			return true
		}
		return c.everyMember(v, func(name string, part any) bool {
			if declared := declaredSpelling(shapes, name); declared != "" {
				const message = "%s differs only by letter case from %s; use that spelling, once"
				return c.explain && c.failAt(name, message, quote(name), quote(declared))
			}
			return !hasParts(part) || c.partKeepsCase(c.memberShapes(shapes, name), member(name), part)
		})
	case []any:
		for i, item := range v {
			if !hasParts(item) {
				continue
			}
			ok = c.partKeepsCase(itemShapes(shapes, i), step{index: i}, item) && ok
			if !c.continues(ok) {
				break
			}
		}
	}
	return ok
}

// isFlatAndDeclared clears a typical row by a few look-ups, which cost less than ranging over a map.
func (r *objectRules) isFlatAndDeclared(object map[string]any) bool {
	if r == nil || len(r.properties) > 2*len(object) {
		return false
	}
	flat := 0
	for _, p := range r.properties {
		if part, present := object[p.name]; present && !hasParts(part) {
			flat++
		}
	}
	return flat == len(object)
}

func (c *checker) partKeepsCase(shapes []*node, at step, value any) bool {
	path := c.path
	if c.explain {
		c.path = append(c.path, at)
	}
	ok := len(shapes) == 0 || c.keepsCase(shapes, value)
	c.path = path
	return ok
}

func hasParts(value any) bool { return (arrayType | objectType).has(value) }

// declaredSpelling returns the declared name that name is another spelling of, if name is not itself declared.
func declaredSpelling(shapes []*node, name string) (declared string) {
	if anyDescribes(shapes, name) {
		return ""
	}
	folded := casefold.Key(name)
	for _, n := range shapes {
		if n.object == nil {
			continue
		}
		if known := n.object.spellings[folded]; slices.Contains(known, name) {
			return ""
		} else if known != nil {
			declared = known[0]
		}
	}
	return declared
}

func (c *checker) memberShapes(shapes []*node, name string) []*node {
	var parts shapeSet
	for _, n := range shapes {
		described := false
		if r := n.object; r != nil {
			described = parts.add(r.byName[name])
			for _, p := range r.patterns {
				if c.matches(p.pattern, name) {
					parts.add(p.node)
					described = true
				}
			}
			if !described {
				described = parts.add(r.others)
			}
		}
		if !described {
			parts.add(n.unevaluatedProperties)
		}
	}
	return parts.list()
}

func itemShapes(shapes []*node, i int) []*node {
	var parts shapeSet
	for _, n := range shapes {
		if n.array != nil {
			parts.add(n.array.contains)
		}
		if n.array == nil || !parts.add(n.array.item(i)) {
			parts.add(n.unevaluatedItems)
		}
	}
	return parts.list()
}

// A shapeSet joins the shapes of several nodes. For a single node it allocates nothing.
type shapeSet struct {
	nodes  []*node
	joined bool
}

func (s *shapeSet) add(n *node) bool {
	switch {
	case n == nil:
		return false
	case len(s.nodes) == 0:
		s.nodes = slices.Clip(n.shapes)
	case len(n.shapes) > 0 && !slices.Equal(s.nodes, n.shapes):
		s.nodes = append(s.nodes, n.shapes...)
		s.joined = true
	}
	return true
}

func (s *shapeSet) list() []*node {
	if !s.joined {
		return s.nodes
	}
	slices.SortFunc(s.nodes, func(a, b *node) int { return a.id - b.id })
	return slices.Compact(s.nodes)
}
