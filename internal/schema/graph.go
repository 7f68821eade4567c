package schema

import "slices"

// always lists the subschemas that every value of n must fit too.
func (n *node) always() []*node {
	nodes := []*node{n.ref}
	if n.logic != nil {
		nodes = append(nodes, n.logic.allOf...)
	}
	return withoutNil(nodes)
}

// describing lists the subschemas that may describe a value of n. One under "not" describes none.
func (n *node) describing() []*node {
	nodes := n.always()
	if l := n.logic; l != nil {
		nodes = slices.Concat(nodes, l.anyOf, l.oneOf, []*node{l.when, l.then, l.otherwise})
		if l.dynamic != nil {
			nodes = append(nodes, l.dynamic.first)
		}
	}
	if n.object != nil {
		for _, p := range n.object.dependentSchemas {
			nodes = append(nodes, p.node)
		}
	}
	return withoutNil(nodes)
}

// onSameValue lists the subschemas that are tried on the same value as n.
func (n *node) onSameValue() []*node {
	if n.logic != nil && n.logic.not != nil {
		return append(n.describing(), n.logic.not)
	}
	return n.describing()
}

// possible is onSameValue, with everything that a dynamic reference might turn out to mean.
func (n *node) possible() []*node {
	if n.logic != nil && n.logic.dynamic != nil {
		return append(n.onSameValue(), n.logic.dynamic.candidates...)
	}
	return n.onSameValue()
}

// successors lists the subschemas that are tried on a value of n or on its parts.
func (n *node) successors() []*node {
	nodes := append(n.possible(), n.unevaluatedItems, n.unevaluatedProperties)
	if r := n.array; r != nil {
		nodes = append(append(nodes, r.prefix...), r.rest, r.contains)
	}
	if r := n.object; r != nil {
		nodes = append(nodes, r.others, r.names)
		for _, p := range r.properties {
			nodes = append(nodes, p.node)
		}
		for _, p := range r.patterns {
			nodes = append(nodes, p.node)
		}
	}
	return withoutNil(nodes)
}

// mayRevisit reports whether n can try more than one subschema on a part of its value.
func (n *node) mayRevisit() bool {
	switch {
	case n.logic != nil, n.unevaluatedItems != nil, n.unevaluatedProperties != nil:
		return true
	case n.ref != nil && (n.array != nil || n.object != nil):
		return true
	case n.array != nil && n.array.contains != nil:
		return true
	default:
		return n.object != nil && (n.object.patterns != nil || n.object.dependentSchemas != nil)
	}
}

func withoutNil(nodes []*node) []*node {
	return slices.DeleteFunc(nodes, func(n *node) bool { return n == nil })
}

// reach lists from and all that edges lead to, nearest first.
func reach(from *node, edges func(*node) []*node) []*node {
	nodes := []*node{from}
	seen := map[*node]bool{from: true}
	for i := 0; i < len(nodes); i++ {
		for _, next := range edges(nodes[i]) {
			if !seen[next] {
				nodes = append(nodes, next)
				seen[next] = true
			}
		}
	}
	return nodes
}

// cycles finds the nodes from which edges lead into a cycle.
type cycles struct {
	edges func(*node) []*node
	known map[*node]bool
}

func (c *cycles) reachedFrom(n *node) bool {
	if answer, ok := c.known[n]; ok {
		return answer
	}
	if c.known == nil {
		c.known = map[*node]bool{}
	}
	c.known[n] = true // To meet n again before it is settled is to have gone round.
	c.known[n] = slices.ContainsFunc(c.edges(n), c.reachedFrom)
	return c.known[n]
}
