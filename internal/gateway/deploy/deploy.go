package deploy

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/execute/mcp"
	"github.com/callbound/callbound/internal/gateway/config"
	"github.com/callbound/callbound/internal/gateway/pins"
	"github.com/callbound/callbound/internal/openapi"
	"github.com/callbound/callbound/internal/text/suggest"
	"github.com/callbound/callbound/upstream"
)

// Options change how a deployment reaches the outside.
type Options struct {
	// Permits signs for the upstreams that have `permit: true`. The default uses the deployment's key.
	Permits upstream.Signer
	// ContextHeaders gives further headers for each request to an upstream.
	ContextHeaders func(context.Context) []upstream.Header
	// SignInHost is asked for the journal when a sign-in is first needed, or an upstream first seen.
	// Without it, a sign-in opens the journal itself.
	SignInHost func() SignInHost
	// Previous lends its connections and processes to the upstreams whose settings are unchanged.
	Previous *Deployment
	// ParentSecret, if set, is the secret of the program that started the gateway, which has all in_process tools.
	ParentSecret string

	// sources is set by [Offline].
	sources func(resourceType string) callbound.Source
}

// A Deployment is a configuration as it was loaded, with its adapters.
type Deployment struct {
	Config *config.Config

	options     Options
	connections map[string]*connection
	signIns     *signIns
	types       map[string]resourceType
	// let has the configuration's own named expressions.
	let       map[string]callbound.Expr
	engines   engines
	documents cache[*openapi.Document]
	entries   []*entry
	exposures []*mcp.Exposure
	// exposed are the tools that stand for exposed resources and prompts.
	exposed []Tool

	mu    sync.Mutex
	pins  pins.Pins
	tools []Tool
	// unknownForbidden are the rules that forbid a tool or type that is not there, which would never forbid anything.
	unknownForbidden []mistake
	// unknownAllowed names the rules that allow one, which is harmless.
	unknownAllowed error
	// pinErrors has, by upstream, why its first tools could not be pinned.
	pinErrors map[string]error
	stop      func()
}

// A Tool is a tool as the deployment serves it now.
type Tool struct {
	*callbound.CompiledTool
	Name string
	// Config is the tool's entry, which a pattern shares among several tools. It is nil for an exposed feature.
	Config *config.Tool
	// Upstream names the tool's upstream, and Remote the tool as an MCP upstream knows it.
	Upstream, Remote string
	// Problem tells an operator why the tool is held, and is empty if it is served.
	Problem string

	// mistakes are the ways in which the entry does not fit the upstream's definition, and stop a load.
	mistakes []mistake
	// mismatches are those that a change of the upstream can also cause. They hold this tool alone.
	mismatches []mistake
}

type mistake struct {
	at   config.At
	text string
}

// Load reads a configuration and checks all of it, against the pinned definitions too. It contacts nothing.
func Load(file string, options Options) (*Deployment, error) {
	c, err := config.Load(file)
	if err != nil {
		return nil, err
	}
	return New(c, options)
}

// New is [Load] for a configuration that has been read. It adds its mistakes to c's.
func New(c *config.Config, options Options) (*Deployment, error) {
	d := &Deployment{Config: c, options: options, pinErrors: map[string]error{}}
	d.engines.files = map[string]config.At{}
	var err error
	d.pins, err = pins.Read(string(c.Pins))
	if c.Check(config.At{"pins"}, err) && options.Previous != nil {
		for _, u := range options.Previous.Upstreams() { // Losing the file must not accept a held change.
			if d.pins[u.Name] == nil {
				d.pins[u.Name] = u.Pinned
			}
		}
	}
	d.checkFronts()
	d.openConnections()
	d.openSources()
	d.checkMarking()
	d.let = d.checkLet(config.At{"let"}, c.Let, nil, slices.Collect(maps.Values(c.Tools))...)
	d.checkBudgets()
	for _, name := range sortedNames(c.Tools) {
		d.addEntry(name, c.Tools[name])
	}
	d.expose()
	d.tools = d.assemble()
	// Only loading needs these, and they are large.
	d.options.Previous = nil
	d.documents = nil
	if err := d.Mistakes(); err != nil {
		d.Close()
		return nil, err
	}
	if d.unknownAllowed != nil {
		slog.Warn("some rules can never allow", "why", d.unknownAllowed)
	}
	return d, nil
}

// Mistakes returns the configuration's mistakes, with those that the upstreams' definitions have shown since the load.
func (d *Deployment) Mistakes() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	mistakes := slices.Clone(d.unknownForbidden)
	for _, tool := range d.tools {
		mistakes = append(mistakes, tool.mistakes...)
	}
	for _, m := range mistakes {
		d.Config.Addf(m.at, "%s", m.text)
	}
	if d.offline() {
		return d.Config.Err("tools", "resources", "let", "pins", "elsewhere")
	}
	return d.Config.Err()
}

func (d *Deployment) offline() bool { return d.options.sources != nil }

// Tools returns the tools as they are now, sorted by name.
func (d *Deployment) Tools() []Tool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.tools
}

// Tool returns one tool, or says which there are.
func (d *Deployment) Tool(name string) (Tool, error) {
	var names []string
	for _, tool := range d.Tools() {
		if tool.Name == name {
			return tool, nil
		}
		names = append(names, tool.Name)
	}
	return Tool{}, fmt.Errorf("there is no tool %q; %s", name, suggest.Fix(name, names))
}

// Compiled returns tools as a gate takes them.
func Compiled(tools []Tool) []*callbound.CompiledTool {
	compiled := make([]*callbound.CompiledTool, len(tools))
	for i, tool := range tools {
		compiled[i] = tool.CompiledTool
	}
	return compiled
}

// Exposures returns what the MCP upstreams offer besides tools.
func (d *Deployment) Exposures() []*mcp.Exposure { return d.exposures }

// Close ends the connections and processes that no later deployment has taken over.
func (d *Deployment) Close() {
	d.Stop()
	var closing sync.WaitGroup
	for _, conn := range d.connections {
		closing.Go(conn.release)
	}
	closing.Wait()
	d.signIns.close()
	d.engines.close()
}

func sortedNames[M ~map[string]V, V any](m M) []string { return slices.Sorted(maps.Keys(m)) }
