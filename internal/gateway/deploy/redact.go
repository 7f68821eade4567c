package deploy

import (
	"slices"
	"strings"

	"github.com/callbound/callbound/internal/policy/policyusage"
)

// redactCopies also keeps out of the journal each argument that `set` makes from a redacted value, or from such an
// argument. It leaves those that name a resource, since the journal keeps every key.
func (e *entry) redactCopies() {
	spec := &e.spec
	hidden := slices.Clone(spec.Redact)
	for _, role := range spec.ActsOn {
		for _, fact := range role.Type.Redact {
			hidden = append(hidden, role.Name+"."+fact)
		}
	}
	for i := 0; i < len(hidden); i++ { // The list grows.
		for _, name := range sortedNames(spec.Set) {
			var usage policyusage.Usage
			usage.Add(spec.Set[name])
			usage.AddLet(spec.Let)
			argument := "args." + name
			if usage.Uses(strings.Split(hidden[i], ".")) && !slices.Contains(hidden, argument) && !e.hasKeyIn(argument) {
				hidden = append(hidden, argument)
				spec.Redact = append(slices.Clip(spec.Redact), argument)
			}
		}
	}
}

// hasKeyIn reports whether some of a resource's key lies at or under a reference.
func (e *entry) hasKeyIn(reference string) bool {
	liesIn := func(key string) bool { return strings.HasPrefix(key+".", reference+".") }
	for _, role := range e.settings.ActsOn {
		if slices.ContainsFunc(role.References(), liesIn) {
			return true
		}
	}
	return false
}
