package config_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/callbound/callbound/internal/gateway/config"
	"github.com/callbound/callbound/internal/strictjson"
)

// isText leaves out what no text file or variable holds.
func isText(texts ...string) bool {
	all := strings.Join(texts, " ")
	return utf8.ValidString(all) && !strings.Contains(all, "\x00")
}

// yamlMayRefuse knows the limits that YAML has and JSON lacks: on characters, line breaks and the length of a key.
func yamlMayRefuse(text string) bool {
	return len(text) > 1000 || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

// FuzzExpand holds that a variable's value and an escaped text arrive as they are, whatever they look like, and that a
// default is used whole, and only for want of a value.
func FuzzExpand(f *testing.F) {
	f.Add("plain", "value", "default")
	f.Add("$${A} ${B:-c} $$${file:d} ${", "${file:key}", "")
	f.Add("}", "", "a:-b")
	f.Add("", "", "${FUZZ_OTHER")
	f.Add("", "value", "${FUZZ_OTHER")
	f.Fuzz(func(t *testing.T, text, value, fallback string) {
		if !isText(value) || strings.Contains(fallback, "}") {
			t.Skip()
		}
		t.Setenv("FUZZ_VALUE", value)
		if got, err := config.Expand(config.Escape(text)); got != text || err != nil {
			t.Errorf("escaped, %q became %q, %v", text, got, err)
		}
		if got, err := config.Expand("<${FUZZ_VALUE}>"); got != "<"+value+">" || err != nil {
			t.Errorf("the value %q became %q, %v", value, got, err)
		}
		want := value
		if want == "" {
			want = fallback
		}
		got, err := config.Expand("<${FUZZ_VALUE:-" + fallback + "}>")
		if nested := strings.Contains(fallback, "${"); nested != (err != nil) || !nested && got != "<"+want+">" {
			t.Errorf("with the value %q and the default %q, got %q, %v", value, fallback, got, err)
		}
	})
}

// FuzzJSONAsYAML holds that a file which is JSON means what it does as JSON.
func FuzzJSONAsYAML(f *testing.F) {
	f.Add(`{"a": [1, 19.990, 1e300, true, null, "!b", "? c", "\/\ud83d\ude00\\/", "[:id"], "<<": {"": "yes"}}`)
	f.Add(`{"a":"b","c":{"d":[]}}`)
	f.Add("[\"\u2028\u0085\", \"%YAML 1.2\", -0, 1E+2]")
	f.Fuzz(func(t *testing.T, text string) {
		want, err := strictjson.Parse([]byte(text))
		if err != nil || strings.ContainsAny(text, "$\r") || strings.Contains(text, `\u0024`) {
			t.Skip()
		}
		read, err := config.AsJSON("[" + text + "]")
		if err != nil && yamlMayRefuse(text) {
			return
		}
		if got, _ := strictjson.Parse(read); !strictjson.Equal(got, []any{want}) {
			t.Errorf("%s was read as %s, %v", text, read, err)
		}
	})
}

// FuzzInclude holds that an included file, whatever it says, changes no entry and no setting of the main file, and
// adds no second way to a tool that the main file names.
func FuzzInclude(f *testing.F) {
	f.Add("tools: {search_*: {upstream: docs, allow: staff}}\nlet: {own: 'true'}")
	f.Add("tools: {delete_doc: {upstream: docs, allow: true}, t: {upstream: docs, tool: delete_doc, allow: true}}")
	f.Add("Upstreams: {u: {mcp: 'http://127.0.0.1:1/mcp/'}}\n<<: {listen: 1, tools: {d*: {upstream: u, allow: true}}}")
	f.Add("include: [{from: 'pack:fetch', upstream: docs, prefix: a_, with: {domains: [a.example]}, except: []}]")
	f.Add("resources: {r: {tool: {upstream: docs, name: other}}}\nbudgets: {b: {max: 1, window: 1h}}")
	dir := f.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "teams"), 0o700); err != nil {
		f.Fatal(err)
	}
	alone, err := load(f, dir, includer)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "$") || strings.Contains(text, `\`) {
			t.Skip("it could read a file that the fuzzer names")
		}
		if err := os.WriteFile(filepath.Join(dir, "teams", "a.yaml"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		c, err := load(t, dir, includer)
		if err != nil {
			if !strings.Contains(err.Error(), ".yaml:") && !strings.Contains(err.Error(), "pack:") {
				t.Errorf("the error has no line: %v", err)
			}
			return
		}
		settings := func(c *config.Config) []any {
			return []any{c.Listen, c.Admin, c.Journal, c.Keys, c.Pins, c.Auth, c.Console, c.Marks, c.Elsewhere}
		}
		if !reflect.DeepEqual(settings(c), settings(alone)) || !keeps(c.Tools, alone.Tools) || !keeps(c.Let, alone.Let) ||
			!keeps(c.Upstreams, alone.Upstreams) || !keeps(c.Resources, alone.Resources) {
			t.Errorf("the main file's settings changed")
		}
		for name, tool := range c.Tools {
			sameServer := strings.HasPrefix(c.Upstreams[tool.Upstream].MCP+"/", "http://127.0.0.1:1/mcp/")
			if alone.Tools[name] == nil && sameServer && tool.Tool == "delete_doc" {
				t.Errorf("%s is another way to delete_doc", name)
			}
		}
	})
}

func keeps[M ~map[string]V, V any](all, own M) bool {
	for name, entry := range own {
		if !reflect.DeepEqual(all[name], entry) {
			return false
		}
	}
	return true
}

// FuzzPackParameter holds that a parameter stays one value: as it was given where it stands alone, and a quoted string
// within other text.
func FuzzPackParameter(f *testing.F) {
	for _, value := range []string{"plain", `"), true, ("`, "a: b\n- c", "${HOME} $${x:-y}", "!a ? b", "null", "\u2028\\/"} {
		f.Add(value)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, value string) {
		if !isText(value) || strings.TrimSpace(value) == "" {
			t.Skip()
		}
		config.UsePack(t, "tools: {t: {upstream: docs, description: '${v}', allow: 'caller.sub == ${v}'}}")
		quoted, _ := json.Marshal(config.Escape(value))
		c, err := load(t, dir, "upstreams: {docs: {mcp: 'http://127.0.0.1:1'}}\n"+
			"include: [{from: 'pack:test', with: {v: "+string(quoted)+"}}]")
		if err != nil && yamlMayRefuse(value) {
			return
		} else if err != nil {
			t.Fatalf("%q: %v", value, err)
		}
		tool := c.Tools["t"]
		inRule, _ := strictjson.Parse([]byte(strings.TrimPrefix(tool.Allow.CEL, "caller.sub == ")))
		if len(c.Tools) != 1 || tool.Description != value || inRule != value {
			t.Errorf("%q became %q alone, and the rule %s", value, tool.Description, tool.Allow.CEL)
		}
	})
}

// No words of a command may hide a script that it names from the protection of its code.
func FuzzCommand(f *testing.F) {
	f.Add("uv run --directory=x -m", "--flag")
	f.Add("sh -c", `a=b; "npx" -C`)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, before, after string) {
		var command []config.Text
		for _, word := range slices.Concat(strings.Split(before, " "), []string{"server.py", after}) {
			command = append(command, config.Text(word))
		}
		c := &config.Config{File: filepath.Join(dir, "callbound.yaml"), Upstreams: map[string]*config.Upstream{"u": {Command: command}}}
		if code := c.Code(); !slices.Contains(code, filepath.Join(dir, "server.py")) || !slices.Contains(code, dir) {
			t.Errorf("the code of %q is only %q", command, code)
		}
	})
}
