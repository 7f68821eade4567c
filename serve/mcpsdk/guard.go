// Package mcpsdk guards a server that is built on the official MCP Go SDK, which keeps its handlers and transports.
package mcpsdk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/mcpwire"
)

// Options are the parts of a guard. Only Gate.Journal is required.
type Options struct {
	Gate callbound.Options
	// Caller says who sent a request. The default takes what the SDK's auth.RequireBearerToken verified: UserID as
	// "sub", Scopes as "scope", and Extra as further claims. A server on stdio must give its own.
	Caller func(ctx context.Context, request mcp.Request) (callbound.Caller, error)
	// Unguarded names methods, such as "prompts/get", that reach the server with no decision and no record.
	// Others that could show data are refused, or they would be a way around the tools' rules.
	Unguarded []string
}

// protocolMethods show no data of a resource.
var protocolMethods = []string{mcpwire.Initialize, mcpwire.Discover, mcpwire.Ping, mcpwire.SetLevel}

type guard struct {
	gate    *callbound.Gate
	options Options
}

// Guard adds middleware to the server that takes each tool call through a gate, which it returns.
//
// Call it after the tools have been added to the server, and before it serves. Each of tools needs only its name and
// its rules: the description, schemas and executor come from the server. The server's other tools are hidden and
// refused. A handler finds its grant with [GrantFrom].
func Guard(ctx context.Context, server *mcp.Server, options Options, tools ...callbound.Tool) (*callbound.Gate, error) {
	defined, err := definitions(ctx, server)
	if err != nil {
		return nil, fmt.Errorf("listing the server's tools: %w", err)
	}
	tools = slices.Clone(tools)
	for i := range tools {
		if err := complete(&tools[i], defined); err != nil {
			return nil, err
		}
	}
	gate, err := callbound.New(options.Gate, tools...)
	if err != nil {
		return nil, err
	}
	if options.Caller == nil {
		options.Caller = callerOfToken
	}
	g := &guard{gate: gate, options: options}
	server.AddReceivingMiddleware(g.receive)
	server.AddSendingMiddleware(send)
	return gate, nil
}

// definitions asks the server for its tools, as a client would.
func definitions(ctx context.Context, server *mcp.Server) (map[string]*mcp.Tool, error) {
	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	serverSession, err := server.Connect(ctx, serverEnd, nil)
	if err != nil {
		return nil, err
	}
	defer serverSession.Close()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "callbound"}, nil).Connect(ctx, clientEnd, nil)
	if err != nil {
		return nil, err
	}
	defer session.Close()

	tools := map[string]*mcp.Tool{}
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		tools[tool.Name] = tool
	}
	return tools, nil
}

// complete fills a tool in from the server's definition. A schema of the tool's own narrows the server's.
func complete(tool *callbound.Tool, defined map[string]*mcp.Tool) error {
	definition := defined[tool.Name]
	if definition == nil {
		return fmt.Errorf("the server has no tool %q; it has %q", tool.Name, slices.Sorted(maps.Keys(defined)))
	}
	if tool.Executor != nil || tool.Schema != nil {
		return fmt.Errorf("tool %q: the server gives Executor and Schema; narrow the schema with Tighten", tool.Name)
	}
	data, err := json.Marshal(definition)
	if err != nil {
		return err
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		return err
	}
	tool.Executor = executor{}
	tool.Schema = members["inputSchema"]
	if tool.OutputSchema == nil {
		tool.OutputSchema = members["outputSchema"]
	}
	if tool.Description == "" {
		tool.Description = definition.Description
	}
	for _, name := range []string{"name", "description", "inputSchema", "outputSchema"} {
		delete(members, name)
	}
	tool.Extra = members
	return nil
}

func callerOfToken(_ context.Context, request mcp.Request) (callbound.Caller, error) {
	extra := request.GetExtra()
	if extra == nil || extra.TokenInfo == nil {
		return callbound.Caller{}, errors.New("the request has no verified token")
	}
	token := extra.TokenInfo
	claims := map[string]any{"scope": strings.Join(token.Scopes, " ")}
	maps.Copy(claims, token.Extra)
	if token.UserID != "" {
		claims["sub"] = token.UserID
	}
	return callbound.NewCaller(claims)
}

// caller returns a stranger if there is none. The gate refuses a stranger's calls, and records them.
func (g *guard) caller(ctx context.Context, request mcp.Request) callbound.Caller {
	caller, err := g.options.Caller(ctx, request)
	if err != nil {
		return callbound.Caller{}
	}
	return caller
}

func (g *guard) receive(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		switch request := request.(type) {
		case *mcp.CallToolRequest:
			return g.call(ctx, request, next)
		case *mcp.ListToolsRequest:
			return g.list(ctx, request)
		case *mcp.SubscriptionsListenRequest:
			wanted := request.Params.Notifications
			if wanted == nil || len(wanted.ResourceSubscriptions) == 0 {
				return next(ctx, method, request)
			}
		}
		passes := strings.HasPrefix(method, "notifications/") || slices.Contains(protocolMethods, method)
		if passes || slices.Contains(g.options.Unguarded, method) {
			return next(ctx, method, request)
		}
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "this server offers only tools"}
	}
}

func (g *guard) list(ctx context.Context, request *mcp.ListToolsRequest) (mcp.Result, error) {
	result := &mcp.ListToolsResult{Tools: []*mcp.Tool{}, Cacheable: mcp.Cacheable{CacheScope: "private"}}
	for _, listing := range g.gate.List(ctx, g.caller(ctx, request)) {
		tool := new(mcp.Tool)
		if err := json.Unmarshal(listing.Definition, tool); err != nil {
			return nil, err
		}
		tool.InputSchema = listing.Schema // As it was written, so that its numbers keep their digits.
		result.Tools = append(result.Tools, tool)
	}
	return result, nil
}
