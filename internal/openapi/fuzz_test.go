package openapi_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/callbound/callbound/internal/openapi"
)

// FuzzReferences follows one reference from the document, and another from a file in a subfolder. Nothing outside the
// document's folder is published, each file that is read is listed, and a plain path leads where it says.
func FuzzReferences(f *testing.F) {
	f.Add("parts/hop.json", "../inside.json")
	f.Add("./parts/%68op.json#", "../../outside.json")
	f.Add("parts/hop.json#/properties/next", "hop.json")
	f.Add("../outside.json", "..%2f..%2foutside.json")
	f.Add("parts/../api.json#/paths", "/outside.json")
	f.Add("link.json", "../link.json#/description")
	top := f.TempDir()
	dir := filepath.Join(top, "api")
	write := func(tb testing.TB, name, format string, refs ...any) {
		if err := os.WriteFile(filepath.Join(dir, name), fmt.Appendf(nil, format, refs...), 0o600); err != nil {
			tb.Fatal(err)
		}
	}
	if err := os.MkdirAll(filepath.Join(dir, "parts"), 0o700); err != nil {
		f.Fatal(err)
	}
	write(f, "../outside.json", `{"const": "\u004fUTSIDE"}`)
	write(f, "inside.json", `{"const": "\u0049NSIDE"}`)
	_ = os.Symlink(filepath.Join(top, "outside.json"), filepath.Join(dir, "link.json")) // Windows may refuse.
	f.Fuzz(func(t *testing.T, first, second string) {
		if strings.Contains(first+second, "SIDE") {
			t.Skip()
		}
		write(t, "api.json", `{"openapi": "3.1.0", "paths": {"/a": {"post": {"operationId": "a",
			"requestBody": {"content": {"application/json": {"schema": {"$ref": %s}}}}}}}}`, must(json.Marshal(first)))
		write(t, "parts/hop.json", `{"properties": {"next": {"$ref": %s}}}`, must(json.Marshal(second)))
		document, err := openapi.Load(filepath.Join(dir, "api.json"))
		if err != nil {
			t.Fatalf("one operation's reference spoils the document: %v", err)
		}
		operation, err := document.Operation("a", nil)
		published := fmt.Sprint(string(operation.Schema), err)
		if strings.Contains(published, "OUTSIDE") {
			t.Errorf("a file outside the folder was read: %s", published)
		}
		files := document.Files()
		if strings.Contains(published, "INSIDE") && !slices.Contains(files, filepath.Join(dir, "inside.json")) {
			t.Errorf("inside.json was read, and is not among %q", files)
		}
		isPlain := !strings.ContainsAny(second, ":%#") && !strings.HasPrefix(second, "/") && utf8.ValidString(second)
		if first == "parts/hop.json" && isPlain && (path.Join("parts", second) == "inside.json") != strings.Contains(published, "INSIDE") {
			t.Errorf("%q led to %s", second, published)
		}
	})
}
