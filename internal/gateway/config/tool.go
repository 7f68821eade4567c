package config

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/callbound/callbound/internal/text/suggest"
)

// Boundaries are what `callbound check` probes, in order.
var Boundaries = []string{"validation", "authorization", "enforcement", "binding", "outcome", "masking"}

func (c *Config) checkTool(at At, t *Tool) {
	u := c.upstream(at, t.Upstream, "mcp", "command", "http", "sql", "in_process")
	c.checkToolName(at, t, u)
	c.checkRule(at.In("allow"), t.Allow)
	c.checkRoles(at.In("acts_on"), t.ActsOn)
	c.checkToolRules(at, t)
	c.checkLimits(at.In("limits"), t.Limits)
	for i, filter := range t.Filters {
		c.checkRule(at.In("filter", strconv.Itoa(i), "allow"), filter.Allow)
		c.checkRoles(at.In("filter", strconv.Itoa(i), "acts_on"), filter.ActsOn)
	}
	for name, offer := range t.Offer {
		c.upstream(at.In("offer", name), offer.Upstream, "sql")
	}
	if t.Check != nil {
		for boundary := range t.Check.Waive {
			if !slices.Contains(Boundaries, boundary) {
				fix := suggest.Fix(boundary, Boundaries)
				c.Addf(at.In("check", "waive", boundary), "there is no such boundary; %s", fix)
			}
		}
	}
	if u != nil {
		c.checkExecution(at, t, u)
		if t.Bind != nil {
			c.checkBind(at.In("bind"), t, u)
		}
	}
}

func (c *Config) checkRoles(at At, roles map[string]*Role) {
	for name, role := range roles {
		role.Type = cmp.Or(role.Type, name)
		if c.Resources[role.Type] == nil {
			fix := suggest.Fix(role.Type, slices.Sorted(maps.Keys(c.Resources)))
			c.Addf(at.In(name), "there is no resource type %q under `resources`; %s", role.Type, fix)
		}
		c.checkUse(at.In(name), At{"resources", role.Type})
	}
}

func (c *Config) checkExecution(at At, t *Tool, u *Upstream) {
	kind := u.Kind()
	for key, misplaced := range map[string]bool{
		"request": t.Request != "" && kind != "http",
		"headers": t.Headers != nil && kind != "http",
		"slashes": t.Slashes != nil && kind != "http",
		"sql":     t.SQL != nil && kind != "sql",
		"tool":    t.Tool != "" && (kind == "sql" || kind == "in_process" || t.Request != ""),
	} {
		if misplaced {
			c.Addf(at.In(key), "this does not go with a tool of this kind on the %s upstream %q; remove it",
				kind, t.Upstream)
		}
	}
	switch {
	case kind == "sql" && len(t.SQL) == 0:
		c.Addf(at.In("sql"), "a tool on a sql upstream needs its statement in `sql`")
	case kind == "http" && t.Request == "" && u.OpenAPI == "":
		c.Addf(at.In("request"),
			"a tool on an http upstream needs `request`, such as GET /docs/{id}, or the upstream needs `openapi`")
	case (kind == "sql" || t.Request != "") && t.Schema == nil:
		c.Addf(at.In("schema"),
			"describe the tool's arguments in `schema`, such as {type: object, properties: {id: {type: string}}}")
	}
}

// checkBind refuses a binding that would claim to be atomic and could not be.
func (c *Config) checkBind(at At, t *Tool, u *Upstream) {
	bind := t.Bind
	oneOf(c, at, bind, "kind", "argument", "if-match")
	ifMatch := bind.Kind == "if-match" || bind.IfMatch != ""
	switch {
	case bind.Kind == "permit" && !u.Permit && u.InProcess == nil:
		c.Addf(at, "the upstream %q gets no permits; "+
			"give it `permit: true` (mcp and http upstreams can), or choose another binding", t.Upstream)
	case bind.Argument != "" && u.Kind() == "sql":
		c.Addf(at, "a statement that matches no row would pass for a success; "+
			"remove `bind`, and the tool is bound inside its transaction")
	case ifMatch && u.Kind() != "http":
		c.Addf(at, "if-match is for tools on an http upstream; choose another binding")
	case bind.Kind == "permit" || bind.Argument != "":
		for name, role := range t.ActsOn {
			r := c.Resources[role.Type]
			if r != nil && r.HTTP == nil && len(r.Version) == 0 && role.SendsKey() && cmp.Or(bind.Of, name) == name {
				c.Addf(at, "the executor cannot compare a version that only Callbound knows; "+
					"name the facts in resources.%s.version", role.Type)
			}
		}
	}
}

// References lists what the role's key is made from, such as args.id.
func (r *Role) References() []string { return append(slices.Collect(maps.Values(r.Key)), r.Each) }

// SendsKey reports whether some of the role's key lies in the arguments.
func (r *Role) SendsKey() bool {
	return slices.ContainsFunc(r.References(), func(ref string) bool { return strings.HasPrefix(ref, "args.") })
}
