package laptop_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/testing/mcptest"
)

const desktop = "Library/Claude/claude_desktop_config.json"

func TestCallboundsOwnFilesAreOutOfReach(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.put("notes/a.txt", "hello")
	l.put(desktop, `{"mcpServers": {"files": {"command": "mcp-server-filesystem", "args": ["@"]}}}`)
	l.put("work/app/.cursor/mcp.json", `{"mcpServers": {"memory": {"command": "mcp-server-memory", "env": {"MEMORY_FILE_PATH": "${workspaceFolder}/m.jsonl"}}}}`)
	l.Run("wrap", desktop, "--yes")
	l.Run("wrap", "work/app/.cursor/mcp.json", "--yes")
	must(t, os.Symlink(l.Path(".callbound"), l.Path("notes/link")))
	files := l.connect(l.command(l.entry(desktop, "/mcpServers/files"), ""), false)
	memory := l.connect(l.command(l.entry("work/app/.cursor/mcp.json", "/mcpServers/memory"), "", "${workspaceFolder}", l.Path("work/app")), false)

	says(t, files.call(callbound.Succeeded, "read_text_file", `{"path": "@/notes/a.txt"}`), "hello")
	files.call(callbound.Succeeded, "write_file", `{"path": "work/app/b.txt", "content": "b"}`)
	files.call(callbound.Succeeded, "move_file", `{"source": "@/work/app/b.txt", "destination": "@/notes/b.txt"}`)
	files.call(callbound.Succeeded, "list_directory", `{"path": "@"}`)
	memory.call(callbound.Succeeded, "create_entities", `{"entities": [{"name": "tea", "entityType": "drink", "observations": []}]}`)
	if refusal := memory.call(callbound.NeedsApproval, "delete_entities", `{"entityNames": ["tea"]}`); strings.Contains(refusal, "callbound") {
		t.Error("the refusal names a command:", refusal)
	}
	says(t, l.Read("work/app/m.jsonl"), "tea")
	var call struct {
		ID string `json:"call_id"`
	}
	must(t, json.Unmarshal([]byte(l.Run("log", "--json", "--status", "needs_approval")), &call))
	says(t, l.Run("approve"), call.ID, "tea")
	says(t, l.fails("approve", call.ID, "--yes"), "needs a terminal")
	choices := l.fails("explain", call.ID)
	says(t, choices, "add one of", "files.yaml", "memory.yaml")
	for line := range strings.Lines(choices) {
		if _, file, ok := strings.Cut(strings.TrimSpace(line), "-c "); ok && strings.HasSuffix(file, "memory.yaml") {
			says(t, l.Run("explain", call.ID, "-c", file), "delete_entities", "needs_approval")
		}
	}
	l.approveLatest("once")
	memory.call(callbound.Succeeded, "delete_entities", `{"entityNames": ["tea"]}`)

	own := l.own()
	says(t, strings.Join(own, " "), "files.yaml", "memory.yaml", "memory.pins.json", "backup-", "callbound.db", "callbound.keys/")
	for _, name := range append(own, desktop, "work/app/.cursor/mcp.json", "notes/link/callbound.db", ".callbound/new") {
		files.call(callbound.Denied, "read_text_file", `{"path": "@/`+name+`"}`)
		files.call(callbound.Denied, "read_multiple_files", `{"paths": ["@/notes/a.txt", "`+name+`"]}`)
		files.call(callbound.Denied, "write_file", `{"path": "@/`+name+`", "content": "{}"}`)
		for ; name != "."; name = path.Dir(name) {
			if name != "notes" {
				files.call(callbound.Denied, "move_file", `{"source": "@/`+name+`", "destination": "@/notes/moved"}`)
			}
		}
	}
	files.call(callbound.Denied, "read_text_file", `{"path": "@/../outside"}`)

	l.Run("log", "verify")
	says(t, l.Run("log", "--status", "succeeded"), "read_text_file", "create_entities")
}

func TestSecretsStayInTheClientsFile(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	remote := (&mcptest.Server{}).On("ping", func(r *mcptest.Request) { r.Say("pong") })
	remote.SetTools(`{"name":"ping","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Api-Key") != "s3cret-header" || r.URL.RawQuery != "k=s3cret-query" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		remote.ServeHTTP(w, r)
	}))
	t.Cleanup(func() { mcptest.Stop(server) })
	const file = "app/.vscode/mcp.json"
	l.put("app/.env", "FROM_FILE=s3cret-file\n")
	l.put(file, `{
	"inputs": [{"id": "key", "type": "promptString", "password": true}],
	"servers": {
		"everything": {"type": "stdio", "command": "mcp-server-everything", "args": ["stdio", "--token", "s3cret-arg"], // was s3cret-old
			"env": {"PLAIN": "s3cret-env", "ASKED": "${input:key}"}, "envFile": "${workspaceFolder}/.env"},
		"remote": {"type": "http", "url": "`+server.URL+`/mcp?k=s3cret-query", "headers": {"X-Api-Key": "${env:KEY}"}},
		"oauth": {"type": "http", "url": "`+server.URL+`/mcp"},
		"crashes": {"command": "node", "args": ["-e", "console.error(process.argv[1], process.env.P); process.exit(3)", "s3cret-arg"], "env": {"P": "s3cret"}},
	},
}`)
	original := l.Read(file)
	cmd := l.Command("wrap", file, "--yes")
	cmd.Env = append(cmd.Env, "KEY=s3cret-header")
	out, err := cmd.CombinedOutput()
	must(t, err)
	says(t, string(out), "oauth: it needs you to sign in", "crashes: it did not list its tools", "exit status 3", "loses", "do not commit")

	wrapped := l.entry(file, "/servers/everything")
	wrapped.Env["FROM_FILE"], wrapped.Env["UNNAMED"] = "s3cret-file", "s3cret-unnamed"
	unattended := l.connect(l.command(wrapped, "app", "${input:key}", "s3cret-input"), false)
	unattended.call(callbound.NeedsApproval, "get-env", `{}`)
	everything := l.connect(l.command(wrapped, "app", "${input:key}", "s3cret-input"), true)
	says(t, everything.call(callbound.Succeeded, "echo", `{"message": "hi"}`), "hi")
	env := everything.call(callbound.Succeeded, "get-env", `{}`)
	if says(t, env, "s3cret-env", "s3cret-input", "s3cret-file", "s3cret-unnamed"); strings.Contains(env, "CALLBOUND_") {
		t.Errorf("the server got Callbound's own variables: %s", env)
	}
	ping := l.connect(l.command(l.entry(file, "/servers/remote"), "app", "${env:KEY}", "s3cret-header"), false)
	ping.call(callbound.NeedsApproval, "ping", `{}`) // The agent has seen secrets, and this leaves the machine.
	l.approveLatest("once")
	says(t, ping.call(callbound.Succeeded, "ping", `{}`), "pong")

	for _, s := range []session{unattended, everything, ping} { // A running gateway's files come and go.
		_ = s.Close()
	}
	for _, name := range l.own() {
		if info, _ := os.Stat(l.Path(name)); strings.Contains(name, "backup-") {
			if l.Read(name) != original || info.Mode().Perm() != 0o600 {
				t.Errorf("%s is no private copy: %v", name, info.Mode())
			}
		} else if strings.Contains(l.Read(name), "s3cret") {
			t.Errorf("%s holds a secret", name)
		}
	}
	if shown := string(out) + l.Run("unwrap", file); strings.Contains(shown, "s3cret") || l.Read(file) != original {
		t.Errorf("%s\n%s", shown, l.Read(file))
	}
}

func TestTheRulesFollowTheEntry(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	for _, name := range []string{"one/a", "two/a", "three/a"} {
		l.put(name, "in "+name)
	}
	l.put(".claude.json", `{"mcpServers": {"files": {"command": "mcp-server-filesystem", "args": ["."]}},
		"projects": {"@/one": {"mcpServers": {"files": {"command": "mcp-server-filesystem", "args": [".", "${OTHER:-@/two}"]}}}}}`)
	l.Run("wrap", ".claude.json", "--yes")

	// The client chooses the working folder at each start.
	anywhere := l.connect(l.command(l.entry(".claude.json", "/mcpServers/files"), "two"), false)
	says(t, anywhere.call(callbound.Succeeded, "read_text_file", `{"path": "a"}`), "in two/a")
	anywhere.call(callbound.Denied, "read_text_file", `{"path": "@/one/a"}`)

	pointer := "/projects/" + strings.ReplaceAll(l.Dir+"/one", "/", "~1") + "/mcpServers/files"
	start := func() session {
		return l.connect(l.command(l.entry(".claude.json", pointer), "one", "${OTHER:-"+l.Dir+"/two}", l.Path("two")), false)
	}
	project := start()
	project.call(callbound.Succeeded, "read_multiple_files", `{"paths": ["@/one/a", "@/two/a"]}`)
	project.call(callbound.Denied, "read_multiple_files", `{"paths": ["@/one/a", "@/three/a"]}`)
	project.call(callbound.Denied, "move_file", `{"source": "@/one/a", "destination": "@/three/b"}`)
	says(t, project.call(callbound.Succeeded, "read_text_file", `{"path": "a"}`), "in one/a")

	l.Write(".claude.json", strings.Replace(l.Read(".claude.json"), `/two}"]`, `/two}", "../three"], "env": {"ADDED": "1"}`, 1))
	says(t, start().call(callbound.Succeeded, "read_text_file", `{"path": "@/three/a"}`), "in three/a")
	rules := l.entry(".claude.json", pointer).Args[2]
	says(t, l.Run("serve", "--dry-run", "-c", rules), "is sound")
	says(t, l.Run("pin", "-c", rules), "14 tools, as pinned")
	says(t, l.Run("pin"), rules, "files.yaml", "14 tools, as pinned")
	says(t, l.fails("pin", "flies"), `no wrapped server "flies"`)
}
