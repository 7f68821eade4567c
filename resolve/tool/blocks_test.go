package tool_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/mcpwire"
	"github.com/callbound/callbound/resolve/tool"
)

func TestJSONIsReadFromOneOfSeveralBlocks(t *testing.T) {
	text := func(text string) string { return string(mcpwire.TextBlock(text)) }
	const alice, image = `{"owner":"alice"}`, `{"type":"image","data":"AA==","mimeType":"image/png"}`
	embedded := `{"type":"resource","resource":{"uri":"a:b","text":` + string(mcpwire.Quote(alice)) + `}}`
	for _, c := range []struct{ blocks, at, want string }{
		{text("Found it:") + "," + text(alice) + "," + image, "", alice},
		{text("Found it:") + "," + embedded, "", alice},
		{text(alice) + "," + text(`{"next":null}`), "result.0", alice},
		{text(`{"owner":"bob"}`) + "," + text(alice), "", "refused"},
		{text(`{"owner":"bob"`) + "," + text(alice), "", "unusable"},
		{text(`{"a":1},`+alice) + "," + text(`{}`), "result.1", "unusable"},
		{text("ENOENT:") + "," + text(alice), "", "refused"},
		{text("ENOENT:") + "," + text("k"), "", "missing"},
	} {
		result := callbound.Result{MCP: true, JSON: []byte(`{"content":[` + c.blocks + `]}`)}
		server := answering(func(map[string]any) callbound.Answer {
			return callbound.Answer{Status: callbound.Succeeded, Result: result}
		})
		if got, _ := resolve(server, tool.Config{At: c.at, NotFound: "^ENOENT:"}, "k"); got != c.want {
			t.Errorf("%s: got %s, want %s", c.blocks, got, c.want)
		}
	}
}

// Whatever stands beside a record's block, the facts are that record's or there are none.
func FuzzBlocks(f *testing.F) {
	for _, beside := range []string{"Found it:", `{"owner":"bob"}`, ` [`, `{"a":1},{"owner":"bob"}`, "null", "[]"} {
		f.Add(beside, true)
	}
	f.Fuzz(func(t *testing.T, beside string, before bool) {
		const alice = `{"owner":"alice"}`
		blocks := []json.RawMessage{mcpwire.TextBlock(alice), mcpwire.TextBlock(beside)}
		if before {
			slices.Reverse(blocks)
		}
		result := callbound.Result{MCP: true, JSON: mcpwire.Object{}.With("content", mcpwire.Array(blocks)).JSON()}
		server := answering(func(map[string]any) callbound.Answer {
			return callbound.Answer{Status: callbound.Succeeded, Result: result}
		})
		if got, _ := resolve(server, tool.Config{}, "k"); got != alice && got != "refused" && got != "unusable" {
			t.Errorf("beside %q, the record is %s", beside, got)
		}
	})
}
