package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/callbound/callbound/internal/text/suggest"
)

// parameters fill the placeholders of a pack, in place of the environment and files.
type parameters struct {
	values map[string]json.RawMessage
	used   map[string]bool
	errs   []error
}

// fillParameters replaces each ${name} and ${name:-default}. One that is a whole value becomes the parameter's value.
// One in longer text becomes its JSON, which CEL reads as a constant, so that no value can change a rule's shape.
func fillParameters(pack node, with json.RawMessage) (node, error) {
	p := parameters{used: map[string]bool{}}
	if with != nil && json.Unmarshal(with, &p.values) != nil {
		return pack, errors.New("`with` must be a mapping of the pack's parameters to their values")
	}
	pack = p.fill(pack)
	for _, name := range slices.Sorted(maps.Keys(p.values)) {
		if !p.used[name] {
			fix := suggest.Fix(name, slices.Sorted(maps.Keys(p.used)))
			return pack, fmt.Errorf("the pack has no parameter %q; %s", name, fix)
		}
		if string(p.values[name]) == "null" { // A half-written list must not mean the default.
			return pack, fmt.Errorf("the parameter %q has no value; give one, or remove it", name)
		}
	}
	return pack, errors.Join(p.errs...)
}

func (p *parameters) fill(n node) node {
	if !n.scalar() {
		n.children = slices.Clone(n.children)
		for i, child := range n.children {
			n.children[i] = p.fill(child)
		}
		return n
	}
	if !strings.HasPrefix(n.text, "${") || placeholder.FindString(n.text) != n.text {
		n.text = placeholder.ReplaceAllStringFunc(n.text, p.text)
		return finished(n, n.line)
	}
	value, err := parseYAML([]byte(p.text(n.text)))
	p.errs = append(p.errs, err)
	value.name = n.name
	return finished(value, n.line)
}

// text returns what a placeholder stands for.
func (p *parameters) text(match string) string {
	inner, ok := strings.CutPrefix(strings.TrimSuffix(match, "}"), "${")
	if !ok {
		return match[1:]
	}
	name, fallback, hasDefault := strings.Cut(inner, ":-")
	value, given := p.values[name]
	if !given && !hasDefault && !p.used[name] {
		p.errs = append(p.errs, fmt.Errorf("the pack needs the parameter %q; give it under `with`", name))
	}
	p.used[name] = true
	if given {
		return string(value)
	}
	return fallback
}

// finished puts a value on a line of the pack, and escapes what the decoder would take for a placeholder.
// So nothing in a pack is read from the environment or from a file.
func finished(n node, line int) node {
	n.line = line
	n.text = Escape(n.text)
	for i, child := range n.children {
		n.children[i] = finished(child, line)
	}
	return n
}
