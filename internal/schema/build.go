package schema

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A builder turns the library's schemas into nodes.
type builder struct {
	nodes   map[*jsonschema.Schema]*node
	sources []*jsonschema.Schema // by node id
}

func (b *builder) build(s *jsonschema.Schema) *node {
	if s == nil || b.nodes[s] != nil {
		return b.nodes[s]
	}
	n := &node{id: len(b.sources), location: s.Location, never: s.Bool != nil && !*s.Bool}
	b.nodes[s] = n
	b.sources = append(b.sources, s)
	n.ref = b.build(s.Ref)
	if s.Ref != nil && s.DraftVersion < 2019 {
		n.onlyRef = true
		return n
	}
	if s.Default != nil {
		n.fallback = *s.Default
	}
	if s.Types != nil {
		n.types = parseTypes(s.Types.ToStrings())
	}
	if s.Enum != nil {
		n.choices = append(n.choices, newChoices(s.Enum.Values))
	}
	if s.Const != nil {
		n.choices = append(n.choices, newChoices([]any{*s.Const}))
	}
	n.number = buildNumber(s)
	n.text = buildText(s)
	n.array = b.array(s)
	n.object = b.object(s)
	n.logic = b.logic(s)
	n.unevaluatedItems = b.build(s.UnevaluatedItems)
	n.unevaluatedProperties = b.build(s.UnevaluatedProperties)
	n.onlyRef = n.ref != nil && n.types == 0 && n.choices == nil && n.number == nil && n.text == nil &&
		n.array == nil &&
		n.object == nil && n.logic == nil && n.unevaluatedItems == nil && n.unevaluatedProperties == nil
	return n
}

func (b *builder) list(schemas []*jsonschema.Schema) (nodes []*node) {
	for _, s := range schemas {
		nodes = append(nodes, b.build(s))
	}
	return nodes
}

// either builds a keyword that the library gives as a boolean or a schema.
func (b *builder) either(keyword any) *node {
	if allowed, ok := keyword.(bool); ok {
		return b.build(&jsonschema.Schema{Bool: &allowed})
	}
	s, _ := keyword.(*jsonschema.Schema)
	return b.build(s)
}

var unbounded = span{0, math.MaxInt}

func newSpan(fallback span, least, most *int) span {
	if least != nil {
		fallback.min = *least
	}
	if most != nil && *most >= 0 { // The library wraps 2⁶⁴−1 round to −1.
		fallback.max = *most
	}
	return fallback
}

func buildText(s *jsonschema.Schema) *textRules {
	r := textRules{length: newSpan(unbounded, s.MinLength, s.MaxLength), format: s.Format}
	r.pattern, _ = s.Pattern.(*pattern)
	if r == (textRules{length: unbounded}) {
		return nil
	}
	return &r
}

func (b *builder) array(s *jsonschema.Schema) *arrayRules {
	r := arrayRules{
		length: newSpan(unbounded, s.MinItems, s.MaxItems), unique: s.UniqueItems,
		prefix: b.list(s.PrefixItems), rest: b.build(s.Items2020),
		contains: b.build(s.Contains), matches: newSpan(span{1, math.MaxInt}, s.MinContains, s.MaxContains),
		containsEvaluates: s.DraftVersion >= 2020,
	}
	switch items := s.Items.(type) {
	case *jsonschema.Schema:
		r.rest = b.build(items)
	case []*jsonschema.Schema:
		r.prefix = b.list(items)
		r.rest = b.either(s.AdditionalItems)
	}
	if r.length == unbounded && !r.unique && r.prefix == nil && r.rest == nil && r.contains == nil {
		return nil
	}
	return &r
}

func (b *builder) object(s *jsonschema.Schema) *objectRules {
	r := objectRules{
		size: newSpan(unbounded, s.MinProperties, s.MaxProperties), required: s.Required,
		declares: s.Properties != nil || s.PatternProperties != nil, properties: b.properties(s.Properties),
		others: b.either(s.AdditionalProperties), names: b.build(s.PropertyNames),
		dependentSchemas: b.properties(s.DependentSchemas),
	}
	for expression, sub := range s.PatternProperties {
		r.patterns = append(r.patterns, patternProperty{expression.(*pattern), b.build(sub)})
	}
	slices.SortFunc(r.patterns, func(a, b patternProperty) int {
		return strings.Compare(a.pattern.String(), b.pattern.String())
	})
	for _, name := range slices.Sorted(maps.Keys(s.DependentRequired)) {
		r.dependentNames = append(r.dependentNames, dependency{name, s.DependentRequired[name]})
	}
	for _, name := range slices.Sorted(maps.Keys(s.Dependencies)) {
		if needs, ok := s.Dependencies[name].([]string); ok {
			r.dependentNames = append(r.dependentNames, dependency{name, needs})
		} else {
			r.dependentSchemas = append(r.dependentSchemas, property{name, b.either(s.Dependencies[name])})
		}
	}
	mentioned := r.mentioned()
	if r.size == unbounded && !r.declares && mentioned == nil && r.others == nil && r.names == nil {
		return nil
	}
	r.spellings = spellings(mentioned)
	r.byName = make(map[string]*node, len(r.properties))
	for _, p := range r.properties {
		r.byName[p.name] = p.node
	}
	return &r
}

func (b *builder) properties(schemas map[string]*jsonschema.Schema) (properties []property) {
	for _, name := range slices.Sorted(maps.Keys(schemas)) {
		properties = append(properties, property{name, b.build(schemas[name])})
	}
	return properties
}

// mentioned lists every name that the rules describe or ask for.
func (r *objectRules) mentioned() (names []string) {
	for _, p := range slices.Concat(r.properties, r.dependentSchemas) {
		names = append(names, p.name)
	}
	for _, d := range r.dependentNames {
		names = append(append(names, d.name), d.needs...)
	}
	return append(names, r.required...)
}

func (b *builder) logic(s *jsonschema.Schema) *logicRules {
	r := logicRules{
		allOf: b.list(s.AllOf), anyOf: b.list(s.AnyOf), oneOf: b.list(s.OneOf), not: b.build(s.Not),
		when: b.build(s.If), then: b.build(s.Then), otherwise: b.build(s.Else), dynamic: b.dynamicRef(s),
	}
	if r.allOf == nil && r.anyOf == nil && r.oneOf == nil && r.not == nil && r.when == nil && r.dynamic == nil {
		return nil
	}
	return &r
}

// finish works out what depends on the whole graph.
func (b *builder) finish() error {
	loops := cycles{edges: (*node).onSameValue}
	recursion := cycles{edges: (*node).successors}
	links := 0
	revisits := slices.ContainsFunc(b.sources, func(s *jsonschema.Schema) bool { return b.nodes[s].mayRevisit() })
	for _, s := range b.sources {
		n := b.nodes[s]
		if loops.reachedFrom(n) {
			where, _ := n.pointer()
			return fmt.Errorf("the schema is not valid: the references at %q lead round in a circle", "#"+where)
		}
		n.recursive = revisits && recursion.reachedFrom(n)
		linked := reach(n, (*node).possible)
		links += len(linked)
		if links > maxLinks {
			return errors.New("the schema's references are too entangled: shorten the chains of $ref, allOf, " +
				"anyOf and oneOf")
		}
		n.shapes = slices.DeleteFunc(linked, func(m *node) bool {
			return m.object == nil && m.array == nil && m.unevaluatedItems == nil && m.unevaluatedProperties == nil
		})
	}
	return nil
}
