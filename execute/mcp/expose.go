package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/mcpwire"
)

// Rules open what a server offers besides tools. A family without a rule stays refused.
// Each rule sees the request's params as args.
type Rules struct {
	// Resources sees args.uri. In a list of templates, that is the template's text.
	Resources callbound.Rule
	// Prompts sees args.name and args.arguments. In a list, there are no arguments.
	Prompts callbound.Rule
	// Completions sees args.ref, args.argument and args.context.
	Completions callbound.Rule
	// Subscriptions sees args.uri, and is asked again before each update.
	Subscriptions callbound.Rule
	// Apps sees args.uri. The front asks it only about a page that a tool in the caller's list names.
	Apps callbound.Rule
	// Let names CEL expressions for the rules to use.
	Let map[string]callbound.Expr
	// Timeout bounds each request. The default is [callbound.DefaultTimeout].
	Timeout time.Duration
}

// An Exposure is an upstream's resources, prompts, completions and subscriptions, as unlisted tools
// named "UPSTREAM:METHOD". The gate needs its [Exposure.Tools], and the MCP front needs the Exposure itself.
type Exposure struct {
	upstream *Upstream
	tools    map[string]callbound.Tool // by method
}

const (
	// uriSchema refuses what servers read as another URI than a rule does: dot segments,
	// however they are escaped, and the characters that URL parsers drop.
	uriSchema = `{"type":"string","minLength":1,"maxLength":8192,` +
		`"description":"a URI with no dot segment or control character",` +
		`"not":{"pattern":"[\\u0000-\\u001f\\u007f]|^ | $|` +
		`(^|[/\\\\:]|%2[fF]|%5[cC])(\\.|%2[eE]){1,2}($|[/\\\\?#;]|%2[fF]|%5[cC])"}}`
	stringsSchema  = `{"type":"object","additionalProperties":{"type":"string"}}`
	resourceSchema = `{"type":"object","required":["uri"],"properties":{"uri":` + uriSchema + `}}`
	promptSchema   = `{"type":"object","required":["name"],` +
		`"properties":{"name":{"type":"string"},"arguments":` + stringsSchema + `}}`
	completeSchema = `{"type":"object","required":["ref","argument"],"properties":{
		"ref":{"type":"object","required":["type"],"additionalProperties":false,
			"properties":{"type":{"type":"string"},"name":{"type":"string"},"title":{"type":"string"},
				"uri":` + uriSchema + `},
			"oneOf":[
				{"properties":{"type":{"const":"ref/prompt"}},"required":["name"],"not":{"required":["uri"]}},
				{"properties":{"type":{"const":"ref/resource"}},"required":["uri"],"not":{"required":["name"]}}]},
		"argument":{"type":"object","required":["name","value"],"additionalProperties":false,
			"properties":{"name":{"type":"string"},"value":{"type":"string"}}},
		"context":{"type":"object","additionalProperties":false,"properties":{"arguments":` + stringsSchema + `}}}}`
	listSchema = `{"type":"object","additionalProperties":false}`
)

// Expose returns the tools that stand for the families in rules.
func (u *Upstream) Expose(rules Rules) (*Exposure, error) {
	e := &Exposure{upstream: u, tools: map[string]callbound.Tool{}}
	add := func(method, schema string, rule callbound.Rule, shows *listRule) {
		e.tools[method] = callbound.Tool{
			Name: u.config.Name + ":" + method, Schema: json.RawMessage(schema), Allow: rule,
			Executor: &exposed{u, method, shows}, Effect: callbound.Read, Timeout: rules.Timeout, Unlisted: true,
			Let: rules.Let,
		}
	}
	resourceLists := []string{mcpwire.ListResources, mcpwire.ListTemplates}
	for _, family := range []struct {
		rule           callbound.Rule
		method, schema string
		args, lists    []string
	}{
		{rules.Resources, mcpwire.ReadResource, resourceSchema, []string{"uri"}, resourceLists},
		{rules.Prompts, mcpwire.GetPrompt, promptSchema, []string{"name", "arguments"}, []string{mcpwire.ListPrompts}},
		{rules.Completions, mcpwire.Complete, completeSchema, nil, nil},
		{rules.Subscriptions, mcpwire.Subscribe, resourceSchema, nil, nil},
	} {
		if family.rule == nil {
			continue
		}
		add(family.method, family.schema, family.rule, nil)
		if family.lists == nil {
			continue
		}
		name := e.ToolFor(family.method)
		scope := callbound.Scope{
			Tool: name, Schema: json.RawMessage(family.schema), Args: family.args, Marks: true, Let: rules.Let,
		}
		policy, err := family.rule.Compile(scope)
		if err != nil {
			return nil, err
		}
		shows := &listRule{policy, name, family.args[0]}
		for _, method := range family.lists {
			add(method, listSchema, shows, shows)
		}
	}
	if rules.Apps != nil {
		add(mcpwire.ReadPage, resourceSchema, rules.Apps, nil)
		page := e.tools[mcpwire.ReadPage]
		page.Executor = &exposed{upstream: u, method: mcpwire.ReadResource}
		e.tools[mcpwire.ReadPage] = page
	}
	return e, nil
}

// Tools returns the tools to add to the gate.
func (e *Exposure) Tools() []callbound.Tool {
	return slices.SortedFunc(maps.Values(e.tools), func(a, b callbound.Tool) int { return cmp.Compare(a.Name, b.Name) })
}

// ToolFor returns the name of the tool that stands for an MCP method, or "".
func (e *Exposure) ToolFor(method string) string { return e.tools[method].Name }

// OnChange sets who is told of the server's list_changed notifications for prompts and resources.
// only is the caller whose own connection it came on, or zero. tell must not block.
func (e *Exposure) OnChange(tell func(notification string, only callbound.CallerID)) {
	e.upstream.onChange.Store(&tell)
}

func (u *Upstream) announce(notification string, only callbound.CallerID) {
	if tell := u.onChange.Load(); tell != nil {
		(*tell)(notification, only)
	}
}

// A listRule lets any caller ask for a list, because the list shows only what the family's rule allows.
type listRule struct {
	family    callbound.Policy
	tool, arg string
}

func (l *listRule) Compile(callbound.Scope) (callbound.Policy, error) { return l, nil }

func (l *listRule) Decide(context.Context, *callbound.Input) (bool, error) { return true, nil }

func (l *listRule) Text() string { return "list the items that this allows:\n" + l.family.Text() }

func (l *listRule) shows(ctx context.Context, grant callbound.Grant, key string) bool {
	input := &callbound.Input{
		Caller: grant.Caller(), Tool: l.tool, Args: map[string]any{l.arg: key}, Now: time.Now(), Marks: grant.Marks(),
	}
	allowed, err := l.family.Decide(ctx, input)
	return allowed && err == nil
}

// exposed is the executor of one exposed method.
type exposed struct {
	upstream *Upstream
	method   string
	rule     *listRule
}

func (e *exposed) Execute(ctx context.Context, grant callbound.Grant) (callbound.Answer, error) {
	if !grant.Valid() {
		return callbound.Answer{}, notSent(errors.New("there is no grant"))
	}
	client := mcpwire.ClientOf(ctx)
	if client == nil || client.Method != e.method {
		answer := refused("This is no tool. Send the MCP request "+e.method+" instead.", nil)
		answer.NoEffect = true
		return answer, nil
	}
	if e.rule != nil {
		return e.list(ctx, grant)
	}
	r := &request{method: e.method, params: mcpwire.ObjectOf(grant.ArgsJSON()), grant: grant, caller: grant.Caller()}
	if e.method == mcpwire.Subscribe {
		return e.upstream.subscribe(ctx, r, client.Watch)
	}
	r.name = r.params.Text(mcpwire.NameParam(e.method))
	return e.upstream.execute(ctx, r, client)
}

func (e *exposed) list(ctx context.Context, grant callbound.Grant) (callbound.Answer, error) {
	var all listing
	err := e.upstream.read(ctx, grant.Caller(), func(c *conn) (err error) {
		if all, err = c.list(ctx, e.method, grant); err == nil {
			c.remember(e.method, all)
		}
		return err
	})
	if err != nil {
		return e.upstream.answerWithoutResult(&request{}, err)
	}
	list := mcpwire.ListOf(e.method)
	shown := slices.DeleteFunc(all.items, func(item json.RawMessage) bool {
		key := mcpwire.ObjectOf(item).Text(list.Key)
		return key == "" || !e.rule.shows(ctx, grant, key)
	})
	if ctx.Err() != nil {
		return callbound.Answer{}, ctx.Err()
	}
	return succeeded(mcpwire.Object{}.With(list.Items, mcpwire.Array(shown))), nil
}

// read runs do on the caller's connection, and again on a new one if the session had ended.
func (u *Upstream) read(ctx context.Context, caller callbound.Caller, do func(*conn) error) error {
	l, err := u.acquire(ctx, caller)
	if err != nil {
		return err
	}
	defer u.release(l)
	for range 2 {
		var c *conn
		if c, err = l.get(ctx); err == nil {
			err = do(c)
		}
		if !errors.Is(err, errSessionEnded) {
			break
		}
	}
	return err
}

func succeeded(result mcpwire.Object) callbound.Answer {
	return callbound.Answer{Status: callbound.Succeeded, Result: callbound.Result{JSON: result.JSON(), MCP: true}}
}
