package pins

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/callbound/callbound/internal/mcpwire"
	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/internal/text/textfile"
)

// A Change is one tool, or the instructions, that an upstream offers otherwise than it is pinned.
type Change struct {
	name string
	// Effect says what the gateway does until the change is accepted.
	Effect string
}

// What names the thing that has changed.
func (c Change) What() string {
	if c.name == instructionsName {
		return "(instructions)"
	}
	return c.name
}

// Changes returns what differs, sorted by name.
func Changes(pinned, offered Tools) []Change {
	all := Tools{}
	maps.Copy(all, pinned)
	maps.Copy(all, offered)
	var changes []Change
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if !strictjson.Same(pinned[name], offered[name]) {
			changes = append(changes, Change{name, effect(name, pinned[name], offered[name])})
		}
	}
	return changes
}

func effect(name string, pinned, offered json.RawMessage) string {
	if pinned == nil {
		return "new, not served"
	}
	if _, compatible := mcpwire.Compatible(pinned, offered); compatible || name == instructionsName {
		return "served as pinned"
	}
	return "held"
}

// Diff shows each change as a unified diff, with invisible characters written out. It is empty if nothing differs.
func Diff(upstream string, pinned, offered Tools) string {
	var out strings.Builder
	for _, change := range Changes(pinned, offered) {
		label := textfile.Printable(upstream + "/" + change.What())
		diff := udiff.Unified(label+" as pinned", label+" as offered ("+change.Effect+")",
			layOut(pinned[change.name]), layOut(offered[change.name]))
		out.WriteString(textfile.PrintableLines(diff))
	}
	return out.String()
}

func layOut(definition json.RawMessage) string {
	if instructions := mcpwire.Text(definition); instructions != "" {
		return instructions + "\n"
	}
	text := jsontext.Value(definition).Clone()
	if text.Indent(jsontext.WithIndent("  "), jsontext.ReorderRawObjects(true)) != nil {
		return string(definition)
	}
	return string(text) + "\n"
}
