package mcpwire_test

import (
	"encoding/json"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/callbound/callbound/internal/mcpwire"
)

// FuzzRoots holds that whatever a client sends gives only clean, absolute paths, and that a folder's URI gives the folder.
func FuzzRoots(f *testing.F) {
	for _, text := range []string{"a b/100%/é?#", "file://localhost/a/../b", "file://host/share", "file:///%zz", "../x"} {
		f.Add(text)
	}
	pathsOf := func(uri string) []string {
		roots, _ := json.Marshal(map[string]any{"roots": []any{map[string]string{"uri": uri}}})
		return (&mcpwire.Client{Roots: roots}).RootPaths()
	}
	base := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		for _, path := range pathsOf(text) {
			if !filepath.IsAbs(path) || path != filepath.Clean(path) {
				t.Errorf("%q gave %q", text, path)
			}
		}
		folder := filepath.Join(base, text)
		uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(folder), "/")}
		if got := pathsOf(uri.String()); !slices.Equal(got, []string{folder}) {
			t.Errorf("%s gave %q", &uri, got)
		}
	})
}
