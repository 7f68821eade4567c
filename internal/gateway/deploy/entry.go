package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/gateway/config"
	"github.com/callbound/callbound/internal/policy/policyshape"
	"github.com/callbound/callbound/policy/cel"
)

// An entry is one member of `tools`.
type entry struct {
	at       config.At
	settings *config.Tool
	spec     callbound.Tool
	// fixed is the tool of an HTTP or SQL entry.
	fixed *callbound.CompiledTool
	// compiled has an MCP entry's tools by name. They follow their definitions.
	compiled map[string]compiledMCP
	// mentions are the tools that its CEL rules name.
	mentions []policyshape.Mention
}

// noExecutor stands for an upstream that is offline or has a mistake.
var noExecutor = callbound.Func(func(context.Context, callbound.Grant) (any, error) {
	return nil, callbound.ErrNotSent
})

// addEntry turns the keys of a tool into a [callbound.Tool]. It checks the entry as far as its other mistakes
// allow, and keeps it if it has none.
func (d *Deployment) addEntry(name string, t *config.Tool) {
	at := config.At{"tools", name}
	u := cmp.Or(d.Config.Upstreams[t.Upstream], &config.Upstream{})
	e := &entry{at: at, settings: t, compiled: map[string]compiledMCP{}}
	e.spec = callbound.Tool{
		Name:         name,
		Was:          t.Was,
		Description:  t.Description,
		OutputSchema: t.OutputSchema,
		Open:         t.Open,
		NoDefaults:   t.Defaults != nil && !*t.Defaults,
		ExactNumbers: u.ExactNumbers,
		Scopes:       t.Scopes,
		ActsOn:       d.roles(at.In("acts_on"), t.ActsOn),
		Allow:        d.rule(at.In("allow"), t.Allow),
		Executor:     noExecutor,
		Upstream:     addressOf(u),
		Timeout:      cmp.Or(t.Timeout, u.Timeout),
		Redact:       t.Redact,
	}
	if t.Effect == "read" {
		e.spec.Effect = callbound.Read
	}
	d.addRules(e)
	e.addBinding()
	e.addTerms()
	d.addBudgets(e)
	e.addMentions()
	d.addResultRules(e)
	e.redactCopies()
	switch {
	case u.HTTP != "" && t.Request != "":
		d.Config.Check(at.In("request"), d.addHTTP(e, u))
	case u.HTTP != "":
		d.Config.Check(at, d.addHTTP(e, u))
	case u.SQL != "":
		d.Config.Check(at.In("sql"), d.addSQL(e))
	case u.InProcess != nil:
		d.addInProcess(e, u.InProcess)
	}

	spec := e.spec
	if spec.Schema == nil {
		spec.Held = notListedYet
	}
	compiled, err := callbound.Compile(spec)
	if err != nil {
		for _, m := range mistakesIn(err, at) {
			if d.Config.Sound(m.at) {
				d.Config.Addf(m.at, "%s", m.text)
			}
		}
	}
	if !u.SpeaksMCP() {
		e.fixed = compiled
	}
	if d.Config.Sound(at) && err == nil {
		d.entries = append(d.entries, e)
	}
}

func (e *entry) addBinding() {
	switch bind := e.settings.Bind; {
	case bind == nil:
	case bind.Argument != "":
		e.spec.Bind = callbound.BindArgument
		e.spec.BindTo = bind.Argument
		e.spec.BindRole = bind.Of
	case bind.IfMatch != "":
		e.spec.Bind = callbound.BindIfMatch
		e.spec.BindRole = bind.IfMatch
	default:
		e.spec.Bind = callbound.Binding(bind.Kind)
	}
}

func (e *entry) addTerms() {
	t := e.settings
	spec := &e.spec
	spec.Once = expr(t.Once)
	spec.Set = map[string]callbound.Expr{}
	for name, text := range t.Set {
		spec.Set[name] = expr(text)
	}
	if a := t.Approval; a != nil {
		spec.Approval = &callbound.Approval{
			When:   condition(a.When),
			Local:  strings.EqualFold(a.By, "local"),
			Caller: strings.EqualFold(a.By, "caller"),
			Count:  a.Count,
			TTL:    a.TTL,
		}
		if s := a.Standing; s != nil {
			spec.Approval.Standing = &callbound.Standing{Per: expr(s.Per), Unless: condition(s.Unless)}
		}
		if !spec.Approval.Local && !spec.Approval.Caller {
			spec.Approval.By = condition(a.By)
		}
	}
	for _, limit := range t.Limits {
		// Journals of format 1 have what was spent under this name, so it must not change.
		name := fmt.Sprintf("sum=%s;per=%s;window=%s", limit.Sum, limit.Per, limit.Window)
		spec.Limits = append(spec.Limits, callbound.Limit{
			Name:   strings.Join(strings.Fields(name), ""),
			Sum:    expr(limit.Sum),
			Per:    expr(limit.Per),
			Max:    limit.Max,
			Window: limit.Window,
		})
	}
}

func (d *Deployment) addResultRules(e *entry) {
	t := e.settings
	spec := &e.spec
	spec.Outcomes = slices.DeleteFunc([]callbound.OutcomeRule{
		{Status: callbound.Stale, When: condition(t.Outcome.Stale)},
		{Status: callbound.Failed, When: condition(t.Outcome.Failed)},
		{Status: callbound.Unknown, When: condition(t.Outcome.Unknown)},
		{Status: callbound.Accepted, When: condition(t.Outcome.Accepted)},
	}, func(rule callbound.OutcomeRule) bool { return rule.When == nil })
	for i, f := range t.Filters {
		at := e.at.In("filter", strconv.Itoa(i))
		spec.Filters = append(spec.Filters, callbound.Filter{
			Items:  cmp.Or(f.Items, "result"),
			Keep:   f.Keep,
			ActsOn: d.roles(at.In("acts_on"), f.ActsOn),
			Allow:  d.rule(at.In("allow"), f.Allow),
			Mark:   expr(f.Mark),
		})
	}
	spec.Masks = masks(t.Masks)
	spec.Mark = expr(t.Mark)
	spec.Offer = map[string]callbound.Offer{}
	for name, query := range t.Offer {
		spec.Offer[name] = d.offer(e.at.In("offer", name), query)
	}
}

// expr and condition return nil for an expression that is not given.
func expr(text string) callbound.Expr {
	if text == "" {
		return nil
	}
	return cel.Expr(text)
}

func condition(text string) callbound.Rule {
	if text == "" {
		return nil
	}
	return cel.Rule(text)
}
