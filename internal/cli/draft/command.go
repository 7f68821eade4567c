package draft

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/callbound/callbound/internal/text/textfile"
)

var (
	secretFlag = lazyRegexp(`(?i)^-(p|k|t|H)$|^--?[a-z_-]*(token|key|secret|` +
		`pass|pwd|auth|bearer|header|credential|cookie|pat$)`)
	flag = regexp.MustCompile(`^(-[A-Za-z]|--?[a-z][a-z_-]+|--|/[ck])$`)
	// plainWord is a word, a small number, a variable's name, or a package or image with its version.
	// Tokens mix digits and letters.
	plainWord = lazyRegexp(`^([0-9]{1,5}|[A-Z]{1,16}(_[A-Z]{1,16})+|` +
		`@?[a-z]{1,16}([_./-][a-z]{1,24}){0,8}((@|:|==)(latest|v?[0-9.]{1,12}))?|@[a-z0-9-]+/[a-z0-9@.-]+)$`)
	plainPath = lazyRegexp(`^(/([a-z]{1,16}([_.-][a-z]{1,16}){0,3}|v[0-9]{1,2}|))*$`)
)

// lazyRegexp keeps a large pattern out of every gateway's start.
func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// Hidden divides each word of a command into what may be shown or written, and the rest, which might be a secret.
// Only what is evidently harmless is shown: the program, flags, paths that exist under dir, packages and plain words.
func Hidden(command []string, dir string) (shown, hidden []string) {
	shown = make([]string, len(command))
	hidden = make([]string, len(command))
	for i, word := range command {
		before, prefix, value := "", "", word
		if name, rest, ok := strings.Cut(word, "="); ok && !strings.HasPrefix(rest, "=") &&
			(flag.MatchString(name) || plainWord().MatchString(strings.ToLower(name))) {
			before = "--" + strings.TrimLeft(name, "-")
			prefix = name + "="
			value = rest
		} else if i > 0 && !strings.Contains(command[i-1], "=") {
			before = command[i-1]
		}
		_, err := os.Stat(textfile.PathFrom(dir, value))
		switch {
		case i == 0 && !strings.ContainsAny(word, " ="), value == "", err == nil,
			prefix == "" && flag.MatchString(value),
			!secretFlag().MatchString(before) && (plainWord().MatchString(value) || plainURL(value)):
			shown[i] = word
		default:
			shown[i], hidden[i] = prefix, value
		}
	}
	return shown, hidden
}

// plainURL is false of a URL with a user, a query, or a part of its path that might be a token.
func plainURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && u.User == nil && u.RawQuery == "" && u.Fragment == "" &&
		plainPath().MatchString(u.EscapedPath())
}

func program(word string) string {
	name := strings.ToLower(filepath.Base(strings.ReplaceAll(word, `\`, "/")))
	return strings.TrimSuffix(strings.TrimSuffix(name, ".exe"), ".cmd")
}

// beforeCode are the words after which a folder holds the server's own code.
var beforeCode = strings.Fields(`--directory --project --prefix --from --cwd --package -c node
	python python3 bun deno tsx run`)

// Folders returns the real paths of the folders that a command, run in dir, gives its server to work in.
func Folders(command []string, dir string) []string {
	folders := []string{}
	for i := 1; i < len(command); i++ {
		before, word := command[i-1], command[i]
		if name, value, ok := strings.Cut(word, "="); ok && flag.MatchString(name) {
			before, word = name, value
		}
		// A bare word such as "build" may be a subcommand, though a folder has that name.
		looksLikePath := strings.ContainsAny(word, `/\`) || word == "." || word == ".." || word == "~" ||
			i == len(command)-1 && i > 1
		if word == "" || !looksLikePath || slices.Contains(beforeCode, program(before)) {
			continue
		}
		folder, err := filepath.EvalSymlinks(textfile.PathFrom(dir, word))
		if info, _ := os.Stat(folder); err == nil && info != nil && info.IsDir() && !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}

// Root returns the innermost folder that holds all the folders. Those on another drive than the first are left out.
func Root(folders []string) string {
	root := folders[0]
	for _, folder := range folders {
		for {
			relative, err := filepath.Rel(root, folder)
			if err != nil || filepath.IsLocal(relative) || root == filepath.Dir(root) {
				break
			}
			root = filepath.Dir(root)
		}
	}
	return root
}

// Reach says whose files a server's paths name.
type Reach int

// The reaches.
const (
	// Elsewhere is another machine, or a container that sees nothing of this one.
	Elsewhere Reach = iota
	// Mounted is a container or subsystem that sees this machine's files under other paths.
	Mounted
	Here
)

// ReachOf tells from a command where its server runs.
func ReachOf(command []string) Reach {
	has := func(names ...string) bool {
		return slices.ContainsFunc(command, func(word string) bool {
			name, _, _ := strings.Cut(word, "=")
			name, _, _ = strings.Cut(program(name), "@")
			return slices.Contains(names, name)
		})
	}
	container := has("docker", "podman", "nerdctl") && has("run", "exec")
	switch {
	case has("wsl"), container && has("-v", "--volume", "--mount", "exec", "compose", "gateway"):
		return Mounted
	case len(command) == 0, container, has("ssh", "mcp-remote"):
		return Elsewhere
	}
	return Here
}
