package callbound

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/internal/secret"
	"github.com/callbound/callbound/internal/strictjson"
)

// All that a caller gets from an executor passes through this file, in the library as in the gateway. Results, errors,
// questions and stored repeats go through disclose, before the outcome is recorded. Notifications go through notify.

// restrictsResult reports whether a caller may see only a part of the tool's result. Text that is no part of the
// result cannot be restricted in the same way, so such a tool's notifications and questions reach nobody.
func (t *CompiledTool) restrictsResult() bool { return len(t.filters)+len(t.masks) > 0 }

// disclose reduces an ending to what its caller may see.
func (c *callState) disclose(ctx context.Context, end *ending) *ending {
	switch {
	case len(end.Result.JSON) == 0:
	case c.tool.marksLate():
		end = c.restrictWithMarks(context.WithoutCancel(ctx), end)
	case c.tool.restrictsResult():
		end = c.restrict(context.WithoutCancel(ctx), end)
	}
	if end.HTTP != nil {
		c.discloseHTTP(end)
	}
	end.Result.JSON = secret.HideJSON(end.Result.JSON)
	end.Message = secret.Hide(end.Message)
	for i := range end.Errors {
		end.Errors[i].Message = secret.Hide(end.Errors[i].Message)
	}
	return end
}

// discloseHTTP leaves out the links of a restricted result, since they can name an item or a field that it hides.
func (c *callState) discloseHTTP(end *ending) {
	if c.tool.restrictsResult() || !end.Status.OK() {
		end.HTTP.Location = ""
		end.HTTP.NextPage = ""
	}
	end.HTTP.Location = secret.Hide(end.HTTP.Location)
	end.HTTP.NextPage = secret.Hide(end.HTTP.NextPage)
	end.describeHTTP()
}

// restrict withholds a result that it cannot restrict.
func (c *callState) restrict(ctx context.Context, end *ending) *ending {
	if c.admitted {
		c.enter(audit.StageReport)
	}
	ctx, cancel := c.stageContext(ctx)
	defer cancel()
	masks := c.masksInForce(ctx)
	switch {
	case len(masks)+len(c.tool.filters) == 0:
		return end
	case end.InputRequired:
		return c.withheld(Unknown, errors.New("the executor asked the caller for input, which cannot be restricted"))
	case len(masks) > 0 && !end.Status.OK(): // An error can quote a value anywhere.
		end.Result = Result{}
		return end.withMessage("%s The tool's own words are withheld, since they could quote a masked field.",
			end.Message)
	}
	var err error
	end.Result, err = c.restrictResult(ctx, end.Result, masks)
	if err != nil && end.Status == Succeeded && !end.Repeat {
		return c.withheld(Succeeded, err)
	}
	if err == nil && len(c.tool.filters) > 0 {
		end.markFiltered()
	}
	if err == nil && len(masks) > 0 {
		end.markMasked()
	}
	return end
}

// restrictResult applies the tool's rules to the result's value, and builds the result anew from what is left,
// so that no other copy survives in it. On an error the result is empty.
func (c *callState) restrictResult(ctx context.Context, result Result, masks []compiledMask) (Result, error) {
	text, structured, err := result.limitedText()
	if err != nil {
		return Result{}, err
	}
	text, shown, err := c.filterText(ctx, text)
	if err != nil {
		return Result{}, err
	}
	if text, err = c.applyMasks(text, masks); err != nil {
		return Result{}, fmt.Errorf("mask: %w", err)
	}
	if result.MCP {
		rebuilt := mcpResult{Content: []mcpBlock{{Type: "text", Text: string(text)}}}
		if structured {
			rebuilt.Structured = text
		}
		text, err = jsonv2.Marshal(rebuilt)
	}
	if err != nil {
		return Result{}, err
	}
	c.record.Shown = shown
	return Result{JSON: text, MCP: result.MCP}, nil
}

// filterText returns what the filters leave of a result's JSON text, and the resources of the items that they kept.
func (c *callState) filterText(ctx context.Context, text []byte) (_ []byte, shown []Resource, _ error) {
	if len(c.tool.filters) == 0 {
		return text, nil, nil
	}
	value, err := strictjson.Parse(text)
	if err != nil {
		return nil, nil, err
	}
	if value, shown, err = c.applyFilters(ctx, value); err != nil {
		return nil, nil, fmt.Errorf("filter: %w", err)
	}
	text, err = strictjson.AppendLike(nil, value, text)
	return text, shown, err
}

// A Notification is something that an executor says while it works.
type Notification struct {
	// Method is its name in MCP: "notifications/progress", "notifications/message" for a log message, or another.
	Method string
	// Params is a JSON object with the members that MCP gives that method.
	Params json.RawMessage
}

const (
	progressMethod = "notifications/progress"
	// maxWaitingBytes bounds the notifications that wait for a read's recheck. More are dropped.
	maxWaitingBytes = 1 << 20
)

// notifications is the state of one call's notifications.
type notifications struct {
	mu sync.Mutex
	// ended is set once the executor has answered.
	ended        bool
	waiting      []Notification
	waitingBytes int
}

// notify passes a notification on, drops it, or keeps it until the read has been rechecked.
func (c *callState) notify(n Notification) {
	if c.call.Notify == nil || c.tool.restrictsResult() {
		return
	}
	n.Params = secret.HideJSON(n.Params)
	state := &c.notifications
	state.mu.Lock()
	defer state.mu.Unlock()
	size := len(n.Method) + len(n.Params)
	switch {
	case state.ended:
	case c.tool.spec.Effect == Write || len(c.input.Resources) == 0:
		c.call.Notify(n)
	case n.Method == progressMethod:
		c.notifyProgress(n)
	case state.waitingBytes+size <= maxWaitingBytes:
		state.waiting = append(state.waiting, Notification{Method: n.Method, Params: bytes.Clone(n.Params)})
		state.waitingBytes += size
	}
}

// notifyProgress passes on the numbers alone. They cannot wait, since clients extend their time-outs by them.
func (c *callState) notifyProgress(n Notification) {
	var numbers struct {
		Progress float64  `json:"progress"`
		Total    *float64 `json:"total,omitzero"`
	}
	if jsonv2.Unmarshal(n.Params, &numbers) != nil {
		return
	}
	n.Params, _ = jsonv2.Marshal(numbers) // Numbers that were read from JSON can be written.
	c.call.Notify(n)
}

// endNotifications sends those that waited if the result is disclosed too, and drops all that come later.
func (c *callState) endNotifications(end *ending) {
	state := &c.notifications
	state.mu.Lock()
	defer state.mu.Unlock()
	state.ended = true
	if end.answered {
		for _, n := range state.waiting {
			c.call.Notify(n)
		}
	}
	state.waiting = nil
}
