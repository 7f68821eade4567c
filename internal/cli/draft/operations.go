package draft

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/callbound/callbound/internal/openapi"
	"github.com/callbound/callbound/internal/text/httptext"
)

// noServer stands in for an API's address where the document gives none. No host has such a name.
const noServer = "https://api.invalid"

// baseURL returns an API's address. A host that is given alone gets the path of the document's server.
func baseURL(given, documented string) string {
	server, err := url.Parse(documented)
	if err != nil || strings.Contains(documented, "{") {
		return cmp.Or(given, noServer)
	}
	if _, ok := httptext.ParseURL(documented); ok && given == "" {
		return documented
	}
	address, err := url.Parse(cmp.Or(given, noServer))
	if err != nil || address.Path != "" || !strings.HasPrefix(server.Path, "/") {
		return cmp.Or(given, noServer)
	}
	address.Path = strings.TrimSuffix(server.Path, "/")
	return address.String()
}

// openAPITools describes a document's operations, in the order of their paths. They have no roles yet.
func openAPITools(document *openapi.Document, hasHeader func(string) bool) []Tool {
	var tools []Tool
	for _, name := range document.Names() {
		operation, err := document.Operation(name, nil)
		t := newTool(name, operation.Description, objectOf(operation.Schema))
		if err != nil {
			t.problem = err.Error()
		} else if missing := slices.DeleteFunc(operation.NeedsHeaders, hasHeader); len(missing) > 0 {
			t.problem = "it needs the header " + strings.Join(missing, ", ") + " under the upstream's `headers`"
		}
		outline := document.Outline(name)
		t.request = outline.Method + " " + cmp.Or(operation.Request.Path, outline.Path)
		t.tags = outline.Tags
		t.Reads = outline.Method == http.MethodGet || outline.Method == http.MethodHead
		tools = append(tools, t)
	}
	slices.SortStableFunc(tools, func(a, b Tool) int { return strings.Compare(a.path(), b.path()) })
	return named(tools)
}

// path is empty for a tool that is no operation.
func (t Tool) path() string {
	_, path, _ := strings.Cut(t.request, " ")
	return path
}

// addLookups gives each operation the resource that its path names. The shortest paths get the plainest names.
func addLookups(document *openapi.Document, tools []Tool) {
	lookups := newLookups(document)
	var usable []*Tool
	for i := range tools {
		if tools[i].problem == "" {
			usable = append(usable, &tools[i])
		}
	}
	slices.SortStableFunc(usable, func(a, b *Tool) int {
		return strings.Count(a.path(), "/") - strings.Count(b.path(), "/")
	})
	for _, tool := range usable {
		if role, found := lookups.roleFor(tool.path()); found {
			tool.add(role)
		}
	}
}
