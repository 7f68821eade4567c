// Package explain shows an operator the recorded calls, and how a call fares in each stage.
package explain

import (
	"maps"
	"slices"
	"strings"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/internal/cli/layout"
	"github.com/callbound/callbound/internal/text/textfile"
)

// Allowed stands for the status of a call that would be sent.
const Allowed = "allowed"

// Status says what would become of a call, if no earlier call held it back.
func Status(e callbound.Explanation) string {
	switch {
	case !e.Allowed:
		return string(e.Record.Status)
	case e.Terms.Approval != nil:
		return string(callbound.NeedsApproval)
	case slices.ContainsFunc(e.Terms.Charges, func(c admission.Charge) bool { return c.Amount.GreaterThan(c.Max) }):
		return string(callbound.Limited)
	}
	return Allowed
}

// PrintConditions writes each condition with its result, above the values that it read.
func PrintConditions(s *layout.Screen, indent string, conditions []callbound.Condition) {
	const under = "       "
	for _, c := range conditions {
		label := s.Paint(layout.Unsure, "error  ")
		text := strings.Join(strings.Fields(c.Text), " ")
		switch c.Result {
		case "true":
			label = s.Paint(layout.Good, "true   ")
		case "false":
			label = s.Paint(layout.Bad, "false  ")
		default:
			text += ": " + c.Result
		}
		s.Hang(indent+label, text)
		for _, name := range slices.Sorted(maps.Keys(c.Values)) {
			s.Hang(indent+under+s.Paint(layout.Faint, name+" = "), textfile.Clip(c.Values[name], maxShown))
		}
	}
}

// maxShown keeps a large value from burying the report. The JSON form has all of it.
const maxShown = 1000

// Why returns a record's reason and detail in brackets, after a space, or nothing if it has neither.
func Why(record *callbound.Record) string {
	if cause := strings.Trim(string(record.Reason)+": "+record.Detail, ": "); cause != "" {
		return " (" + cause + ")"
	}
	return ""
}
