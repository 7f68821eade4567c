package wrap

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/joho/godotenv"
	"github.com/callbound/callbound/internal/cli/draft"
	"github.com/callbound/callbound/internal/gateway/config"
	"github.com/callbound/callbound/internal/text/textfile"
	"github.com/tailscale/hujson"
)

// A launch is how a server is reached, with the client's placeholders filled in. It holds secrets.
type launch struct {
	command      []string
	dir, url     string
	env, headers map[string]string
	oauth        oauthSettings
	// signsIn means that the server has asked for OAuth.
	signsIn bool
	// showsApps means that the client can show the pages of MCP Apps.
	showsApps bool
	// unfilled says, for each placeholder that has no value outside the client, how to give it one.
	unfilled []string
	// blocked means that one of them is in the command, the folder or the URL.
	blocked bool
}

// launch does what the client would do with an unwrapped entry.
func (e *entry) launch(v *hujson.Value) *launch {
	l := &launch{env: map[string]string{}, headers: map[string]string{}}
	fill := func(v *hujson.Value) string { return e.fill(text(v), l) }
	l.showsApps = !e.inTerminal()
	l.dir = textfile.PathFrom(e.workspace(), fill(member(v, "cwd")))
	l.url = fill(member(v, urlKey(v)))
	for _, word := range commandOf(v) {
		l.command = append(l.command, fill(word))
	}
	l.blocked = len(l.unfilled) > 0
	if file := member(v, "envFile"); file != nil {
		text, _ := textfile.Read(textfile.PathFrom(e.workspace(), fill(file))) // A server that needs it will say so.
		settings, _ := godotenv.UnmarshalBytes(text)
		maps.Copy(l.env, settings)
		maps.DeleteFunc(l.env, func(name, _ string) bool { return !variableName.MatchString(name) })
	}
	for _, m := range members(member(v, envKey(v))) {
		if m.Value.Value.Kind() != 'n' {
			l.env[nameOf(m)] = fill(&m.Value)
		}
	}
	for _, m := range members(member(v, headersKey(v))) {
		l.headers[nameOf(m)] = fill(&m.Value)
	}
	l.oauth = oauthOf(v, fill)
	for i, m := range inheritedHeaders(v) {
		value := os.Getenv(text(&m.Value))
		if value == "" {
			l.unfilled = append(l.unfilled, "set "+text(&m.Value))
			l.blocked = true
		} else if i == 0 && member(v, "bearer_token_env_var") != nil {
			value = "Bearer " + value
		}
		l.headers[nameOf(m)] = value
	}
	return l
}

// workspace returns the project that the entry belongs to.
// For an entry of every project, the current folder stands in.
func (e *entry) workspace() string {
	current, _ := os.Getwd()
	return cmp.Or(e.project, e.client.project(), current)
}

// The variables by which a configuration refers to its entry.
const (
	dirVariable = "CALLBOUND_DIR"
	// These have the folders that the command names: the one that holds them all, the first, all as a CEL list,
	// and all with one on each line.
	rootVariable        = "CALLBOUND_ROOT"
	firstFolderVariable = "CALLBOUND_FIRST_FOLDER"
	foldersVariable     = "CALLBOUND_FOLDERS"
	folderLinesVariable = "CALLBOUND_FOLDER_LINES"
	// projectsVariable has those lines, or else the client's project.
	projectsVariable = "CALLBOUND_PROJECTS"
)

func argVariable(i int) string { return fmt.Sprint("CALLBOUND_ARG_", i) }

// variables returns what a gateway's environment needs to have.
func (l *launch) variables() map[string]string {
	variables := map[string]string{}
	maps.Copy(variables, l.env)
	if l.url != "" {
		variables[URLVariable] = l.url
	}
	if l.oauth.clientSecret != "" {
		variables[clientSecretVariable] = l.oauth.clientSecret
	}
	for name, value := range l.headers {
		variables[headerVariable(name)] = value
	}
	for i, word := range l.command {
		variables[argVariable(i)] = word
	}
	l.addFolderVariables(variables)
	return variables
}

func (l *launch) addFolderVariables(variables map[string]string) {
	folders := slices.DeleteFunc(draft.Folders(l.command, l.dir), func(folder string) bool {
		return strings.Contains(folder, "\n")
	})
	list, _ := json.Marshal(folders) // Strings always fit, and CEL reads the same.
	variables[dirVariable] = l.dir
	variables[foldersVariable] = string(list)
	variables[folderLinesVariable] = strings.Join(folders, "\n")
	variables[projectsVariable] = variables[folderLinesVariable]
	if len(folders) > 0 {
		variables[rootVariable] = l.asSpelt(draft.Root(folders))
		variables[firstFolderVariable] = folders[0]
		return
	}
	// Only the file server's rules allow any path then, since it keeps to the client's roots.
	variables[rootVariable] = filepath.VolumeName(l.dir) + string(filepath.Separator)
	variables[firstFolderVariable] = l.dir
	// A client that works in no project starts its servers in the home folder or above it.
	home, _ := os.UserHomeDir()
	if toHome, err := filepath.Rel(l.dir, home); err != nil || !filepath.IsLocal(toHome) {
		variables[projectsVariable] = l.dir
	}
}

// asSpelt returns a real folder as the command names it, so that paths through a symbolic link to it still work.
func (l *launch) asSpelt(folder string) string {
	for _, word := range l.command {
		if target, _ := filepath.EvalSymlinks(textfile.PathFrom(l.dir, word)); target == folder {
			return textfile.PathFrom(l.dir, word)
		}
	}
	return folder
}

var inherits = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)

// named returns the variables that the entry gives its server, with those that "docker -e NAME" hands on.
func (l *launch) named() []string {
	names := slices.Collect(maps.Keys(l.env))
	for i := 1; i < len(l.command); i++ {
		if (l.command[i-1] == "-e" || l.command[i-1] == "--env") && inherits.MatchString(l.command[i]) &&
			draft.ReachOf(l.command) != draft.Here {
			names = append(names, l.command[i])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// upstream returns the settings with which the gateway would reach the server.
func (l *launch) upstream() *config.Upstream {
	u := &config.Upstream{
		MCP:      l.url,
		Headers:  l.headers,
		Dir:      config.Path(l.dir),
		PassEnv:  []string{"*"},
		Sampling: true,
		Roots:    true,
		Env:      map[string]config.Text{},
	}
	if l.showsApps { // Some servers list other definitions then.
		u.Expose = &config.Expose{Apps: &config.Exposed{Allow: &config.Rule{CEL: "true"}}}
	}
	for _, word := range l.command {
		u.Command = append(u.Command, config.Text(word))
	}
	for name, value := range l.env {
		u.Env[name] = config.Text(value)
	}
	// The client gives the gateway the entry's PATH, and so that is where the program is found.
	for _, folder := range filepath.SplitList(cmp.Or(l.env["PATH"], l.env["Path"])) {
		if len(l.command) > 0 && filepath.IsAbs(folder) && filepath.Base(l.command[0]) == l.command[0] {
			if program, err := exec.LookPath(filepath.Join(folder, l.command[0])); err == nil {
				u.Command[0] = config.Text(program)
				break
			}
		}
	}
	return u
}

// secrets returns what an error must not repeat.
func (l *launch) secrets() []string {
	_, hidden := draft.Hidden(l.command, l.dir)
	for _, value := range slices.Concat(slices.Collect(maps.Values(l.env)), slices.Collect(maps.Values(l.headers))) {
		// Shorter ones are switches, and would blot out parts of words.
		if _, rest, _ := strings.Cut(value, " "); len(value) > 3 {
			hidden = append(hidden, value, rest)
		}
	}
	return hidden
}
