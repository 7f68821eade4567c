package callbound

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/callbound/callbound/admission"
)

// wouldRefill implements [admission.Declaration.WouldRefill]. It charges the earlier call again, on paper. As after any
// other edit, that is a refill if one of its tallies is left over and one of the tool's limits is new.
func wouldRefill(tools []*CompiledTool) func(context.Context, admission.ChargedCall) (bool, error) {
	return func(ctx context.Context, call admission.ChargedCall) (bool, error) {
		i := slices.IndexFunc(tools, func(tool *CompiledTool) bool { return tool.owner() == call.Tool })
		if i < 0 {
			return false, nil
		}
		in, err := tools[i].inputOf(call)
		if err != nil {
			return false, err
		}
		leftOver := len(call.Tallies)
		anyNew := false
		for _, l := range tools[i].limits {
			var value any
			var unknown error
			if l.per != nil {
				value, unknown = evaluateKey(ctx, l.per, in)
			}
			switch {
			case l.Budget != nil:
				anyNew = true
			case unknown != nil && call.Redacted: // The record lacks what would tell.
				leftOver--
			case unknown == nil && slices.Contains(call.Tallies, digest("limit", call.Tool, l.Name, value)):
				leftOver--
			default:
				anyNew = true
			}
		}
		return leftOver > 0 && anyNew, ctx.Err()
	}
}

// wouldFree implements [admission.Declaration.WouldFree]. A record that leaves values out cannot tell.
func wouldFree(tools []*CompiledTool) func(context.Context, admission.ChargedCall) (bool, error) {
	return func(ctx context.Context, call admission.ChargedCall) (bool, error) {
		i := slices.IndexFunc(tools, func(tool *CompiledTool) bool { return tool.owner() == call.Tool })
		if i < 0 || tools[i].once == nil || call.Redacted {
			return false, nil
		}
		in, err := tools[i].inputOf(call)
		if err != nil {
			return false, err
		}
		value, unknown := evaluateKey(ctx, tools[i].once, in)
		return unknown != nil || digest("once", call.Tool, value) != call.OnceKey, ctx.Err()
	}
}

func (t *CompiledTool) inputOf(call admission.ChargedCall) (*Input, error) {
	caller, err := ParseCaller(call.Claims)
	if err != nil {
		return nil, err
	}
	in := &Input{Caller: caller, Tool: call.Tool, Now: call.Time, Args: objectOf(call.Args)}
	decoder := json.NewDecoder(bytes.NewReader(call.Resources))
	decoder.UseNumber()
	if err := decoder.Decode(&in.Resources); err != nil {
		return nil, err
	}
	in.Roles = roleValues(map[string]any{}, t.roles, in.Resources)
	return in, nil
}
