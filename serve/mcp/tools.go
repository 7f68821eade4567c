package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/mcpwire"
)

func (r *request) listTools(ctx context.Context) reply {
	if r.Body.Text("cursor") != "" {
		return r.fail(errCursor)
	}
	r.server.awaitReady(ctx)
	var definitions []json.RawMessage
	for _, listing := range r.server.gate.List(ctx, r.caller) {
		definitions = append(definitions, r.definition(listing))
	}
	return r.result(r.cacheable(mcpwire.Object{}.With("tools", mcpwire.Array(definitions))))
}

var errCursor = invalidParams("the cursor is not from this server, whose lists have one page")

func (r *request) callTool(ctx context.Context) reply {
	call := callbound.Call{Caller: r.caller, Tool: r.Body.Text("name"), Args: r.Body.Get("arguments")}
	if call.Tool == "" {
		return r.malformedParams(ctx, invalidParams(`tools/call needs the tool's "name"`))
	}
	r.server.awaitReady(ctx)
	if fault := r.checkMirrors(call.Tool, call.Args); fault != nil {
		return r.malformed(ctx, fault)
	}
	return r.converse(ctx, call, (*request).toolReply)
}

// malformedParams is malformed for an envelope that is sound, which HTTP carries as any other.
func (r *request) malformedParams(ctx context.Context, fault *mcpwire.Error) reply {
	refusal := r.malformed(ctx, fault)
	refusal.status = 0
	return refusal
}

// toolReply words a call's outcome. result has the members of an MCP result, if the outcome has one.
func (r *request) toolReply(outcome callbound.Outcome, result mcpwire.Object) reply {
	if outcome.UnknownTool {
		return r.fail(withOutcome(invalidParams(outcome.Message), outcome))
	}
	meta := result.Object("_meta")
	// These two errors ask something of the client program rather than of the model.
	switch fault := faultIn(outcome, meta); {
	case fault != nil && r.modern && fault.Code == mcpwire.CodeMissingCapability:
		return reply{body: mcpwire.ErrorResponse(r.ID, withOutcome(fault, outcome)), status: http.StatusBadRequest}
	case fault != nil && !r.modern && fault.Code == mcpwire.CodeURLRequired:
		return r.fail(withOutcome(fault, outcome))
	}
	content, structured, isError := r.blocks(outcome, result)
	result = result.With("content", content).With("structuredContent", structured).With("isError", isError)
	return challenging(r.respond(result, &outcome), outcome)
}

var jsonTrue, jsonFalse, emptyArray = json.RawMessage("true"), json.RawMessage("false"), json.RawMessage("[]")

// blocks returns the members of a tool result that depend on the outcome and the era.
func (r *request) blocks(
	outcome callbound.Outcome, result mcpwire.Object,
) (content, structured, isError json.RawMessage) {
	content = result.Get("content")
	structured = result.Get("structuredContent")
	isError = result.Get("isError")
	if mcpwire.Kind(content) != '[' {
		content = emptyArray
	}
	if value := outcome.Result.JSON; result == nil && len(value) > 0 {
		content = withText(content, valueText(value))
		if outcome.Status.OK() {
			structured = value // clients check it against the output schema, which a failure need not fit
		}
	}
	if !r.modern && structured != nil && mcpwire.Kind(structured) != '{' {
		if isEmpty(content) {
			content = withText(content, valueText(structured))
		}
		structured = nil // the older era has only objects there
	}
	ownFailure := outcome.Status == callbound.Failed && result.True("isError") && !isEmpty(content)
	if outcome.Repeat || !ownFailure {
		content = withText(content, outcome.Message)
	}
	switch {
	case !outcome.Status.OK():
		isError = jsonTrue
	case outcome.Message != "" && structured == nil && r.promisedStructure():
		// Clients throw away a result that lacks what the output schema promises, unless it is an error.
		content = withText(content, "The call's status is "+string(outcome.Status)+
			". This reply is marked as an error only because it has no structured result.")
		isError = jsonTrue
	case isError != nil:
		isError = jsonFalse
	}
	return content, structured, isError
}

// promisedStructure reports whether this client's list gives the called tool an output schema.
func (r *request) promisedStructure() bool {
	listing, _ := r.server.gate.Listing(r.Body.Text("name"))
	return mcpwire.ObjectOf(r.definition(listing)).Get("outputSchema") != nil
}

func isEmpty(array json.RawMessage) bool { return len(bytes.TrimSpace(array[1:len(array)-1])) == 0 }

func valueText(value json.RawMessage) string {
	if mcpwire.Kind(value) == '"' {
		return mcpwire.Text(bytes.TrimSpace(value))
	}
	return string(value)
}

// withText returns content with a further text block.
func withText(content json.RawMessage, text string) json.RawMessage {
	if text == "" {
		return content
	}
	if isEmpty(content) {
		return mcpwire.Array([]json.RawMessage{mcpwire.TextBlock(text)})
	}
	// The blocks that are there can be large, so they are copied as one item, and not read again.
	return mcpwire.Array([]json.RawMessage{content[1 : len(content)-1], mcpwire.TextBlock(text)})
}
