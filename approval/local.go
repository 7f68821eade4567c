package approval

import (
	"fmt"
	"slices"
	"strings"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/internal/text/textfile"
	"github.com/callbound/callbound/journal"
)

// Describe returns all that an approver agrees to, as lines that no value can add to or disguise.
func Describe(call *journal.Call) string {
	var text strings.Builder
	line := func(format string, args ...any) {
		text.WriteString(textfile.Printable(fmt.Sprintf(format, args...)) + "\n")
	}
	line("Arguments, as the agent wrote them: %s", call.Args) // Some dialogs show no line after this one.
	line("Tool: %s", call.Tool)
	if issuer := call.Caller.Issuer(); issuer != "" {
		line("Caller: %s (%s)", call.Caller.Subject(), issuer)
	} else {
		line("Caller: %s", call.Caller.Subject())
	}
	if needed := StillNeeded(call); needed > 0 {
		line("Approvals still needed: %d of %d", needed, call.Request.Count)
	}
	for _, r := range shownResources(call) {
		switch {
		case r.Missing:
			line("Acts on %s: %s %q, which does not exist yet", r.Role, r.Type, r.ID)
		case r.Facts == nil:
			line("Acts on %s: %s %q", r.Role, r.Type, r.ID)
		default:
			facts, _ := strictjson.Append(nil, r.Facts) // The journal parsed them.
			line("Acts on %s: %s %q, with the facts %s", r.Role, r.Type, r.ID, facts)
		}
	}
	if len(call.Filled) > 0 {
		line("Filled in by Callbound: %s", strings.Join(call.Filled, ", "))
	}
	if len(call.Redacted) > 0 {
		line("Hidden, so the call may have values here that you cannot see: %s", strings.Join(call.Redacted, ", "))
	}
	if call.Request != nil && call.Request.Covers != "" {
		line("A standing answer would cover: %s", call.Request.Covers)
	}
	return text.String()
}

// shownResources has no facts for a caller who confirms their own call. Facts are read with the gateway's rights,
// and no mask, filter or mark applies to them.
func shownResources(call *journal.Call) []callbound.Resource {
	if call.Request == nil || !call.Request.ByCaller {
		return call.Resources
	}
	resources := slices.Clone(call.Resources)
	for i := range resources {
		resources[i].Facts = nil
		resources[i].Identity = ""
		resources[i].Version = "" // It is made of facts.
	}
	return resources
}
