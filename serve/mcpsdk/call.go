package mcpsdk

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/mcpwire"
)

// A handler is the server's own way to answer the request in hand, given the granted arguments.
type handler func(ctx context.Context, args json.RawMessage) (mcp.Result, error)

type (
	handlerKey struct{}
	grantKey   struct{}
)

// GrantFrom returns the grant under which a tool's handler runs, and false outside one.
// A handler that finds a resource at another version than the grant's returns [callbound.ErrStale].
func GrantFrom(ctx context.Context) (callbound.Grant, bool) {
	grant, ok := ctx.Value(grantKey{}).(callbound.Grant)
	return grant, ok
}

func (g *guard) call(ctx context.Context, request *mcp.CallToolRequest, next mcp.MethodHandler) (mcp.Result, error) {
	params := *request.Params
	call := callbound.Call{
		Caller: g.caller(ctx, request),
		Tool:   params.Name,
		Args:   params.Arguments,
		Notify: func(n callbound.Notification) { notify(ctx, request, n) },
	}
	// The state of a request for input starts with its call's id. The journal checks that the caller may resume it.
	call.Resumes, params.RequestState, _ = strings.Cut(params.RequestState, " ")

	var handle handler = func(ctx context.Context, args json.RawMessage) (mcp.Result, error) {
		params.Arguments = args
		return next(ctx, mcpwire.CallTool, &mcp.CallToolRequest{
			Session: request.Session,
			Params:  &params,
			Extra:   request.Extra,
		})
	}
	outcome := g.gate.Call(context.WithValue(ctx, handlerKey{}, handle), call)
	if outcome.UnknownTool {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: outcome.Message}
	}
	return resultOf(outcome)
}

func resultOf(outcome callbound.Outcome) (mcp.Result, error) {
	result := new(mcp.CallToolResult)
	if outcome.Result.MCP {
		if err := json.Unmarshal(outcome.Result.JSON, result); err != nil {
			return nil, err
		}
	} else if text := outcome.Result.Text(); text != "" {
		result.Content = []mcp.Content{&mcp.TextContent{Text: text}}
	}
	if outcome.InputRequired {
		result.RequestState = outcome.CallID + " " + result.RequestState
	} else if outcome.Message != "" {
		result.Content = append(result.Content, &mcp.TextContent{Text: outcome.Message})
	}
	result.IsError = !outcome.Status.OK()
	if result.Meta == nil {
		result.Meta = mcp.Meta{}
	}
	result.Meta[mcpwire.MetaOutcome] = mcpwire.SummaryOf(outcome)
	return result, nil
}

// executor runs the handler that came with the call.
type executor struct{}

func (executor) Execute(ctx context.Context, grant callbound.Grant) (callbound.Answer, error) {
	handle, ok := ctx.Value(handlerKey{}).(handler)
	if !ok {
		return callbound.Answer{}, callbound.ErrNotSent
	}
	var result *mcp.CallToolResult
	answer, err := callbound.Func(func(ctx context.Context, grant callbound.Grant) (any, error) {
		answered, err := handle(context.WithValue(ctx, grantKey{}, grant), grant.ArgsJSON())
		if err != nil {
			return nil, err
		}
		result = answered.(*mcp.CallToolResult)
		// The SDK turns a typed handler's error into a result. These errors say more than "it failed".
		for _, known := range []error{
			callbound.ErrStale, callbound.ErrNotSent, context.Canceled, context.DeadlineExceeded,
		} {
			if errors.Is(result.GetError(), known) {
				return nil, result.GetError()
			}
		}
		return result, nil
	}).Execute(ctx, grant)
	if err != nil || answer.Status != callbound.Succeeded {
		return answer, err
	}

	answer.Result.MCP = true
	switch {
	case result.IsError:
		answer.Status = callbound.Failed
	case result.InputRequests != nil || result.RequestState != "":
		answer.Status = callbound.Accepted
		answer.InputRequired = true
	}
	return answer, nil
}

// send hands what a handler says while it works to the gate, which decides whether and when the caller hears it.
func send(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		grant, inHandler := GrantFrom(ctx)
		switch {
		case inHandler && (method == mcpwire.Progress || method == mcpwire.Log):
			params, err := json.Marshal(request.GetParams())
			if err == nil {
				grant.Notify(callbound.Notification{Method: method, Params: params})
			}
			return nil, err
		case inHandler && grant.Quiet():
			return nil, errors.New("only this tool's result may reach its caller")
		}
		return next(ctx, method, request)
	}
}

// notify sends what the gate let through. A client that misses a notification loses nothing, so errors are dropped.
func notify(ctx context.Context, request *mcp.CallToolRequest, n callbound.Notification) {
	if n.Method == mcpwire.Progress {
		var progress mcp.ProgressNotificationParams
		if json.Unmarshal(n.Params, &progress) == nil {
			progress.ProgressToken = request.Params.GetProgressToken()
			_ = request.Session.NotifyProgress(ctx, &progress)
		}
		return
	}
	var message mcp.LoggingMessageParams
	if json.Unmarshal(n.Params, &message) == nil {
		_ = request.Session.Log(ctx, &message)
	}
}
