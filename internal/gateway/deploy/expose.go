package deploy

import (
	"github.com/callbound/callbound"
	"github.com/callbound/callbound/execute/mcp"
	"github.com/callbound/callbound/internal/gateway/config"
)

// expose adds the tools that stand for the upstreams' resources, prompts, completions and subscriptions.
func (d *Deployment) expose() {
	for _, name := range sortedNames(d.Config.Upstreams) {
		at := config.At{"upstreams", name, "expose"}
		conn := d.connections[name]
		if d.offline() && d.Config.Sound(at) {
			conn = &connection{settings: d.Config.Upstreams[name]}
			conn.mcp, _ = mcp.New(mcp.Config{Name: name, Command: []string{"never started"}})
		}
		if conn == nil || conn.settings.Expose == nil {
			continue
		}
		rules := map[string]callbound.Rule{}
		for family, rule := range conn.settings.Exposed() {
			rules[family] = d.rule(at.In(family, "allow"), rule)
		}
		exposure, err := conn.mcp.Expose(mcp.Rules{
			Resources:     rules["resources"],
			Prompts:       rules["prompts"],
			Completions:   rules["completions"],
			Subscriptions: rules["subscriptions"],
			Apps:          rules["apps"],
			Let:           d.letFor(at),
			Timeout:       conn.settings.Timeout,
		})
		if !d.Config.Check(at, err) {
			continue
		}
		d.exposures = append(d.exposures, exposure)
		for _, spec := range exposure.Tools() {
			compiled, err := callbound.Compile(spec)
			if d.Config.Check(at, err) {
				d.exposed = append(d.exposed, Tool{CompiledTool: compiled, Name: spec.Name, Upstream: name})
			}
		}
	}
}
