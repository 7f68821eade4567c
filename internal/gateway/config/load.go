package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/callbound/callbound/internal/dbopen"
	"github.com/callbound/callbound/internal/secret"
	"github.com/callbound/callbound/internal/text/httptext"
	"github.com/callbound/callbound/internal/text/suggest"
)

// DefaultFile is the configuration that commands read unless they are given another.
const DefaultFile = "callbound.yaml"

// Load reads a configuration and checks that its parts fit together. Its error is only for a file that cannot be
// read at all. The other mistakes are left in the Config's Problems, where later checks add theirs: call Err.
func Load(file string) (*Config, error) {
	c := &Config{}
	d, err := decodeFile(file, reflect.ValueOf(c).Elem())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no configuration %s; name one with -c, or draft one with `callbound init`",
			file)
	} else if err != nil {
		return nil, err
	}
	c.Problems = *d.Problems
	d.Problems = &c.Problems
	c.File = filepath.Join(d.dir, filepath.Base(file))
	c.Protect = append(c.Protect, d.secretFiles...)
	c.files = []string{c.File}
	c.origins = map[string]*Origin{}
	c.addIncludes(part{decoder: d, settings: c})
	c.Listen = cmp.Or(c.Listen, "127.0.0.1:8400")
	c.Journal = cmp.Or(c.Journal, Location(d.path("callbound.db")))
	c.Keys = cmp.Or(c.Keys, d.path("callbound.keys"))
	c.Pins = cmp.Or(c.Pins, Path(DefaultPins(c.File)))
	if c.Journal.IsURL() {
		c.Checkpoints = cmp.Or(c.Checkpoints, d.path("callbound.checkpoints"))
	}
	c.Checkpoints = cmp.Or(c.Checkpoints, Path(c.Journal+".checkpoints"))

	c.checkAddresses()
	c.checkAuth()
	for name, upstream := range c.Upstreams {
		c.checkUpstream(At{"upstreams", name}, upstream)
	}
	for name, resource := range c.Resources {
		c.checkResource(At{"resources", name}, resource)
	}
	for name, tool := range c.Tools {
		c.checkTool(At{"tools", name}, tool)
	}
	c.checkBudgets()
	c.checkOverlaps()
	if slices.ContainsFunc(c.Elsewhere, IsPattern) {
		c.Addf(At{"elsewhere"}, "list each name in full: a pattern would also match a misspelt one")
	}
	return c, nil
}

// Kind is "mcp", "command", "http", "in_process" or "sql".
func (u *Upstream) Kind() string {
	switch {
	case u.MCP != "":
		return "mcp"
	case len(u.Command) > 0:
		return "command"
	case u.HTTP != "":
		return "http"
	case u.InProcess != nil:
		return "in_process"
	}
	return "sql"
}

// SpeaksMCP reports whether the upstream defines its own tools.
func (u *Upstream) SpeaksMCP() bool { return u.MCP != "" || len(u.Command) > 0 }

// IsPattern tells a pattern of tool names from a name.
func IsPattern(name string) bool { return strings.ContainsAny(name, "*?[") }

func (c *Config) checkAddresses() {
	for key, address := range map[string]*string{"listen": &c.Listen, "admin": &c.Admin} {
		if *address != "" && strings.Trim(*address, "0123456789") == "" {
			*address = "127.0.0.1:" + *address
		}
		if _, _, err := net.SplitHostPort(*address); err != nil && *address != "" {
			c.Addf(At{key}, "write the address as host:port, such as 127.0.0.1:8400")
		}
	}
	c.checkURL(At{"url"}, c.URL)
	c.checkURL(At{"console", "url"}, c.Console.URL)
	c.checkDatabase(At{"journal"}, c.Journal)
	for i, origin := range c.Origins {
		c.checkURL(At{"origins", fmt.Sprint(i)}, origin)
	}
	if c.Webhook != nil {
		c.checkURL(At{"webhook", "url"}, c.Webhook.URL)
		secret.Note("secret", c.Webhook.Secret)
	}
	if c.Console.OIDC != nil {
		secret.Note("client_secret", c.Console.OIDC.ClientSecret)
	}
}

func (c *Config) checkURL(at At, text string) {
	if _, ok := httptext.ParseURL(text); !ok && text != "" {
		c.Addf(at, "this must be a URL that starts with http:// or https://")
	}
}

func (c *Config) checkDatabase(at At, location Location) {
	if location.IsURL() && dbopen.KindOf(string(location)) != dbopen.Postgres {
		c.Addf(at, "this must be the path of a SQLite file, or a URL that starts with postgres://")
	}
}

// oneOf checks that exactly one of the kinds is given, and no key whose `for` tag lacks that kind.
func oneOf[T any](c *Config, at At, value *T, kinds ...string) {
	var chosen []string
	v := reflect.ValueOf(value).Elem()
	given := slices.DeleteFunc(fieldsOf(v.Type()), func(f field) bool { return v.FieldByIndex(f.Index).IsZero() })
	for _, f := range given {
		if slices.Contains(kinds, f.key) {
			chosen = append(chosen, f.key)
		}
	}
	if len(chosen) != 1 {
		c.Addf(at, "give exactly one of %s", strings.Join(kinds, ", "))
		return
	}
	for _, f := range given {
		if only := strings.Fields(f.Tag.Get("for")); len(only) > 0 && !slices.Contains(only, chosen[0]) {
			c.Addf(at.In(f.key), "this goes with %s, not with %s; remove it", strings.Join(only, " or "), chosen[0])
		}
	}
}

var plainName = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)

func (c *Config) checkName(at At) {
	if name := at[len(at)-1]; len(name) > 128 || !plainName.MatchString(name) {
		c.Addf(at, "a name has up to 128 letters, digits, dots, dashes and underscores")
	}
}

func (c *Config) checkUpstream(at At, u *Upstream) {
	c.checkName(at)
	oneOf(c, at, u, "mcp", "command", "http", "sql", "in_process")
	c.checkInProcess(at, u.InProcess)
	c.checkURL(at.In("mcp"), u.MCP)
	c.checkURL(at.In("http"), u.HTTP)
	if dbopen.KindOf(string(u.SQL)) == dbopen.Unsupported {
		c.Addf(at.In("sql"),
			"this must be the path of a SQLite file, or a URL that starts with postgres:// or mysql://")
	}
	for i, address := range u.AlsoAt {
		c.checkURL(at.In("also_at", fmt.Sprint(i)), address)
	}
	if u.OAuth != nil && u.OAuth.Exchange && c.Auth == nil {
		c.Addf(at.In("oauth", "exchange"), "only an issuer's tokens can be exchanged; configure `auth`")
	}
	for family, exposed := range u.Exposed() {
		c.checkRule(at.In("expose", family, "allow"), exposed)
	}
}

// checkInProcess refuses a secret that two programs share, since either could then report the other's calls.
func (c *Config) checkInProcess(at At, program *InProcess) {
	if program == nil || program.Secret == "" {
		return
	}
	secret.Note("secret", string(program.Secret))
	for _, other := range c.Upstreams {
		if other.InProcess != nil && other.InProcess != program && other.InProcess.Secret == program.Secret {
			c.Addf(at.In("in_process", "secret"), "another upstream has the same secret; give each program its own")
			return
		}
	}
}

// Exposed returns the rule of each exposed feature, by its key.
func (u *Upstream) Exposed() map[string]*Rule {
	rules := map[string]*Rule{}
	if e := u.Expose; e != nil {
		for family, exposed := range map[string]*Exposed{
			"resources":     e.Resources,
			"subscriptions": e.Subscriptions,
			"prompts":       e.Prompts,
			"completions":   e.Completions,
			"apps":          e.Apps,
		} {
			if exposed != nil {
				rules[family] = exposed.Allow
			}
		}
	}
	return rules
}

// upstream returns the upstream that at.upstream names, if it is of one of the kinds.
func (c *Config) upstream(at At, name string, kinds ...string) *Upstream {
	u := c.Upstreams[name]
	switch {
	case u == nil:
		fix := suggest.Fix(name, slices.Sorted(maps.Keys(c.Upstreams)))
		c.Addf(at.In("upstream"), "there is no upstream %q; %s", name, fix)
	case !c.Sound(At{"upstreams", name}):
	case !slices.Contains(kinds, u.Kind()):
		c.Addf(at.In("upstream"), "%q is a %s upstream, and this needs %s",
			name, u.Kind(), strings.Join(kinds, " or "))
	default:
		c.checkUse(at.In("upstream"), At{"upstreams", name})
		return u
	}
	return nil
}

func (c *Config) checkResource(at At, r *Resource) {
	c.checkName(at)
	oneOf(c, at, r, "sql", "file", "http", "tool")
	c.checkMany(at, r)
	switch {
	case r.SQL != nil:
		c.upstream(at.In("sql"), r.SQL.Upstream, "sql")
	case r.HTTP != nil:
		c.upstream(at.In("http"), r.HTTP.Upstream, "http")
	case r.Tool != nil:
		c.upstream(at.In("tool"), r.Tool.Upstream, "mcp", "command")
	}
}

// File is the path of a Rego or Cedar rule's policies, and is otherwise empty.
func (r *Rule) File() string { return string(cmp.Or(r.Rego, r.Cedar)) }

func (c *Config) checkRule(at At, rule *Rule) {
	if rule == nil {
		return
	}
	oneOf(c, at, rule, "cel", "rego", "cedar", "opa", "authzen")
	c.checkURL(at.In("opa"), rule.OPA)
	c.checkURL(at.In("authzen"), rule.AuthZEN)
}

func (c *Config) checkToolName(at At, t *Tool, u *Upstream) {
	name := at[len(at)-1]
	if t.Was != "" && (IsPattern(t.Was) != IsPattern(name) || IsPattern(strings.Replace(t.Was, "*", "", 1))) {
		c.Addf(at.In("was"),
			"give one name here; for a pattern, give one with a * for the upstream's name of each tool")
	}
	_, err := path.Match(cmp.Or(t.Tool, name), "")
	switch {
	case !IsPattern(name):
		c.checkName(at)
	case err != nil:
		c.Addf(at, "this is not a pattern such as read_*")
	case u != nil && !u.SpeaksMCP():
		c.Addf(at, "patterns match only an MCP upstream's pinned tools; list this upstream's tools by name")
	case c.Origin(at).IsPack() && c.Origin(at).Prefix+t.Tool == name:
	case t.Tool != "" && (!IsPattern(t.Tool) || IsPattern(strings.Replace(name, "*", "", 1))):
		c.Addf(at.In("tool"),
			`to rename several tools, give a pattern here and one * in the name, as in files_*: {tool: "*"}`)
	}
}

// DefaultPins returns where a configuration that does not say has its pins.
func DefaultPins(file string) string {
	return strings.TrimSuffix(file, filepath.Ext(file)) + ".pins.json"
}
