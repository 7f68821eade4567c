package callbound

import (
	"context"
	"fmt"

	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/internal/strictjson"
)

// parse gives the arguments exactly one reading.
func (c *callState) parse(context.Context) *ending {
	if len(c.call.Args) > MaxArgsBytes {
		end := malformed(fmt.Errorf("the arguments are larger than %d MiB", MaxArgsBytes>>20))
		end.TooLarge = true
		return end
	}
	if len(c.call.Args) == 0 {
		c.call.Args = []byte("null")
	}
	if err := strictjson.CheckCount(c.call.Args, MaxArgsValues); err != nil {
		return malformed(err)
	}
	var err error
	if c.parsed, err = strictjson.ParseDocument(c.call.Args); err != nil {
		return malformed(err)
	}
	switch value := c.parsed.Value.(type) {
	case nil:
		c.input.Args = map[string]any{}
	case map[string]any:
		c.input.Args = value
	default:
		c.enter(audit.StageValidate)
		return invalid([]Problem{{Message: "the arguments must be an object, and came as " + strictjson.Kind(value)}})
	}
	return nil
}

// writeArgs writes out the arguments, or a copy with less in it, with the keys in the caller's order.
func (c *callState) writeArgs(args map[string]any) ([]byte, error) {
	return c.parsed.AppendLike(make([]byte, 0, len(c.call.Args)), args)
}

// Malformed records a call that a front could not hand over, because its envelope was broken or too large.
// The caller is told the cause.
func (g *Gate) Malformed(ctx context.Context, caller Caller, tool string, cause error) Outcome {
	c := g.newCall(Call{Caller: caller, Tool: tool})
	c.enter(audit.StageParse)
	return c.report(ctx, malformed(cause))
}
