package draft

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/callbound/callbound/internal/gateway/config"
	"github.com/callbound/callbound/internal/text/httptext"
)

// A Server is what to draft a configuration for. It has a Command, a URL or an OpenAPI file, which may have a URL too.
type Server struct {
	// Name is the upstream's. The default comes from the rest.
	Name         string
	Command      []string
	URL, OpenAPI string
	// Headers are as curl takes them, and Env has NAME or NAME=VALUE.
	Headers, Env []string
	// Choose returns the tools to write. Without it, all are written.
	Choose func(offered []Tool) ([]Tool, error)
}

// A Variable stands in the configuration for something that might be a secret.
type Variable struct{ Name, Holds, value string }

// An upstream is a server's settings twice: as they are used now, and as they are written.
type upstream struct {
	name      string
	settings  config.Upstream
	lines     Text
	variables []Variable
}

func (s Server) upstream(name, workDir, configDir string) (*upstream, error) {
	u := &upstream{name: name}
	switch {
	case s.Command != nil && (s.Headers != nil || s.URL != ""):
		return nil, errors.New("--header and --url are not for a command; give it --env")
	case s.Command == nil && s.Env != nil:
		return nil, errors.New("--env is for a command; give a URL --header")
	case s.Command != nil:
		u.addCommand(s, workDir, configDir)
		return u, nil
	}
	address := config.Escape(s.URL)
	if _, ok := httptext.ParseURL(s.URL); !ok {
		return nil, errors.New("the URL must start with http:// or https://, and have a host")
	} else if !plainURL(s.URL) {
		address = u.variable("url", "the URL", s.URL)
	}
	if s.OpenAPI == "" {
		u.settings.MCP = s.URL
		u.lines.Line("    mcp: %s", Quote(address))
	} else {
		document, err := filepath.Abs(s.OpenAPI)
		if relative, _ := filepath.Rel(configDir, document); err == nil && filepath.IsLocal(relative) &&
			relative[0] != '~' {
			document = relative
		}
		var comment string
		if strings.HasPrefix(s.URL, noServer) {
			comment = " # The document names no server: put yours here."
		}
		u.lines.Line("    http: %s%s", Quote(address), comment)
		u.lines.Line("    openapi: %s", Literal(document))
	}
	return u, u.addHeaders(s.Headers)
}

func (u *upstream) addCommand(s Server, workDir, configDir string) {
	written, hidden := Hidden(s.Command, workDir)
	for i, word := range s.Command {
		u.settings.Command = append(u.settings.Command, config.Text(word))
		written[i] = config.Escape(written[i])
		if hidden[i] != "" {
			written[i] += u.variable(fmt.Sprint("arg_", i), fmt.Sprint("the command's argument ", i), hidden[i])
		}
	}
	u.lines.Line("    command: %s", List(written, Quote))
	u.settings.Dir = config.Path(workDir)
	if workDir != configDir {
		u.lines.Line("    dir: %s", Literal(workDir))
	}
	u.settings.Env = map[string]config.Text{}
	for _, setting := range s.Env {
		name, value, given := strings.Cut(setting, "=")
		u.settings.PassEnv = append(u.settings.PassEnv, name)
		if given {
			u.settings.Env[name] = config.Text(value)
			u.variables = append(u.variables, Variable{name, "the value given with --env", value})
		}
	}
	if s.Env != nil {
		u.lines.Line("    pass_env: %s", List(u.settings.PassEnv, Literal))
	}
}

var (
	header = regexp.MustCompile(`(?i)^([a-z0-9_-]+):\s*((?:Bearer|Basic|Token) )?(\S.*?)\s*$`)
	// notInVariable is what a variable's name cannot have.
	notInVariable = regexp.MustCompile(`[^A-Z0-9]+`)
)

func (u *upstream) addHeaders(headers []string) error {
	u.settings.Headers = map[string]string{}
	for i, line := range headers {
		match := header.FindStringSubmatch(line)
		if match == nil || u.hasHeader(match[1]) {
			return fmt.Errorf("--header number %d is not like 'Name: value', or repeats a name", i+1)
		}
		if i == 0 {
			u.lines.Line("    headers:")
		}
		name := match[1]
		scheme := match[2]
		value := match[3]
		u.settings.Headers[name] = scheme + value
		u.lines.Line("      %s: %s", Quote(name),
			Quote(scheme+u.variable(name, "the credential in the header "+name, value)))
	}
	return nil
}

func (u *upstream) hasHeader(name string) bool {
	for other := range u.settings.Headers {
		if strings.EqualFold(name, other) {
			return true
		}
	}
	return false
}

// VariableName joins parts into the name of an environment variable.
func VariableName(parts ...string) string {
	return notInVariable.ReplaceAllString(strings.ToUpper(strings.Join(parts, "_")), "_")
}

// variable returns what to write in place of a value: a variable that has it already, or else a new one.
func (u *upstream) variable(name, holds, value string) string {
	const shortest = 8 // A shorter value may be another variable's by chance.
	for _, setting := range slices.Sorted(slices.Values(os.Environ())) {
		if name, held, _ := strings.Cut(setting, "="); held == value && len(value) >= shortest && len(name) > 1 &&
			identifier.MatchString(name) {
			return "${" + name + "}"
		}
	}
	name = VariableName(u.name, name)
	if !identifier.MatchString(name[:1]) {
		name = "_" + name
	}
	u.variables = append(u.variables, Variable{name, holds, value})
	return "${" + name + "}"
}

// defaultName takes a word from the package, the host or the document's title.
func (s Server) defaultName(title, workDir string) string {
	sources := []string{title}
	if u, err := url.Parse(s.URL); err == nil && strings.Contains(u.Hostname(), ".") {
		sources = append(sources, strings.TrimSuffix(u.Hostname(), filepath.Ext(u.Hostname())))
	}
	shown, _ := Hidden(s.Command, workDir)
	for _, word := range shown {
		if strings.Contains(word, "mcp") || strings.Contains(word, "server") {
			sources = append(sources, program(word))
		}
	}
	var name string
	for _, word := range words(strings.Join(sources, " ")) {
		if word[0] >= 'a' && !slices.Contains(strings.Fields("mcp server api www the latest js py"), word) {
			name = cmp.Or(name, word)
		}
	}
	return cmp.Or(name, "server")
}
