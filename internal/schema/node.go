package schema

import (
	"net/url"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A node is one subschema, with the differences between dialects removed. A nil node takes anything.
type node struct {
	id       int
	location string
	never    bool
	types    types
	choices  []*choices // from enum and const
	number   *numberRules
	text     *textRules
	array    *arrayRules
	object   *objectRules
	logic    *logicRules
	ref      *node
	fallback any // the default, unless it is null

	unevaluatedItems, unevaluatedProperties *node

	// resource numbers the document or the subschema with an $id that holds the node, if there are dynamic references.
	resource rune
	// onlyRef means that the node says nothing but ref.
	onlyRef bool
	// recursive means that checking a value against the node can take any number of steps down, in a schema that
	// can come to one part of the value by several ways.
	recursive bool
	// shapes lists the nodes, this one too, that may describe the same value's members or items.
	shapes []*node
}

type span struct{ min, max int }

type textRules struct {
	length  span
	pattern *pattern
	format  *jsonschema.Format
}

type arrayRules struct {
	length         span
	unique         bool
	prefix         []*node
	rest, contains *node
	matches        span
	// containsEvaluates holds from 2020-12 on, where unevaluatedItems leaves out what contains matched.
	containsEvaluates bool
}

type objectRules struct {
	size     span
	required []string
	// declares means that there is a properties or patternProperties keyword, even an empty one.
	declares         bool
	properties       []property // sorted
	byName           map[string]*node
	patterns         []patternProperty
	others, names    *node
	dependentNames   []dependency
	dependentSchemas []property
	// spellings maps each name that the rules mention, folded, to the ways in which they spell it.
	spellings map[string][]string
}

type property struct {
	name string
	*node
}

type patternProperty struct {
	pattern *pattern
	*node
}

type dependency struct {
	name  string
	needs []string
}

type logicRules struct {
	allOf, anyOf, oneOf        []*node
	not, when, then, otherwise *node
	dynamic                    *dynamicRef
}

// pointer returns where the node is in the tool's own document, or false if it is in a metaschema.
func (n *node) pointer() (string, bool) {
	fragment, ok := strings.CutPrefix(n.location, base+"#")
	pointer, err := url.PathUnescape(fragment)
	return pointer, ok && err == nil
}
