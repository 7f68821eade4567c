package wrap

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/callbound/callbound/internal/cli/draft"
	"github.com/callbound/callbound/internal/text/textfile"
)

var (
	placeholder         = regexp.MustCompile(`\$\{[^}]*\}`)
	geminiPlaceholder   = regexp.MustCompile(`\$\{[^}]*\}|\$\w+`)
	opencodePlaceholder = regexp.MustCompile(`\{(env|file):[^}]*\}`)
	// barePlaceholder has no default, and so holds no secret.
	barePlaceholder = regexp.MustCompile(`\$\{(env:|input:)?[A-Za-z_/][A-Za-z0-9_-]*\}|\{env:\w+\}|\$HOME\b`)
)

// fill does what the entry's client does with placeholders. Claude Desktop and Codex have none.
func (e *entry) fill(text string, l *launch) string {
	pattern := placeholder
	switch name := filepath.Base(e.client.path); {
	case name == "claude_desktop_config.json", e.client.isTOML():
		return text
	case e.list == opencodeServers:
		return opencodePlaceholder.ReplaceAllStringFunc(text, e.fillForOpencode)
	case e.ofGemini():
		pattern = geminiPlaceholder
	}
	return pattern.ReplaceAllStringFunc(text, func(match string) string { return e.fillOne(match, l) })
}

// fillForOpencode gives nothing for what is absent, as opencode does for a variable.
func (e *entry) fillForOpencode(match string) string {
	kind, name, _ := strings.Cut(strings.Trim(match, "{}"), ":")
	if kind == "env" {
		return os.Getenv(name)
	}
	content, _ := textfile.Read(textfile.PathFrom(filepath.Dir(e.client.path), name))
	return strings.TrimSpace(string(content))
}

// fillOne knows $NAME, ${NAME} and ${NAME:-default}, and Cursor's and VS Code's ${env:NAME}, ${input:ID} and folders.
func (e *entry) fillOne(match string, l *launch) string {
	name, fallback, hasFallback := strings.Cut(strings.Trim(match[1:], "{}"), ":-")
	home, _ := os.UserHomeDir()
	builtIn := map[string]string{
		"workspaceFolder":         e.workspace(),
		"workspaceRoot":           e.workspace(),
		"cwd":                     e.workspace(),
		"workspaceFolderBasename": filepath.Base(e.workspace()),
		"userHome":                home,
		"pathSeparator":           string(filepath.Separator),
		"/":                       string(filepath.Separator),
	}
	if value, known := builtIn[name]; known {
		return value
	}
	variable, ofEnv := strings.CutPrefix(name, "env:")
	if id, ok := strings.CutPrefix(name, "input:"); ok {
		variable = draft.VariableName("CALLBOUND_INPUT", id)
		fallback, hasFallback = e.client.inputDefault(id)
	} else if !ofEnv && strings.Contains(name, ":") {
		variable = draft.VariableName("CALLBOUND", name)
	}
	if value, set := os.LookupEnv(variable); set {
		return value
	} else if hasFallback {
		return fallback
	}
	l.unfilled = append(l.unfilled, fmt.Sprintf("set %s for ${%s}", variable, name))
	return match
}

func (c *client) inputDefault(id string) (string, bool) {
	for _, list := range []string{"/inputs", "/mcp/inputs"} {
		for _, input := range elements(c.root.Find(list)) {
			if value := member(&input, "default"); text(member(&input, "id")) == id && value != nil {
				return text(value), true
			}
		}
	}
	return "", false
}
