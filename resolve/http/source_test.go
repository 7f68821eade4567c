package http_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/testing/sourcetest"
	httpsource "github.com/callbound/callbound/resolve/http"
	"github.com/callbound/callbound/upstream"
)

func open(t *testing.T, path string, handler http.HandlerFunc) (*httpsource.Source, *httptest.Server) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := upstream.New(upstream.Config{URL: server.URL + "?key=hunter2"})
	if err != nil {
		t.Fatal(err)
	}
	source, err := httpsource.New(client, path)
	if err != nil {
		t.Fatal(err)
	}
	return source, server
}

func TestConformance(t *testing.T) {
	sourcetest.Run(t, func(t *testing.T) sourcetest.Fixture {
		var docs sync.Map
		var stalled atomic.Bool
		source, server := open(t, "/docs/{id}", func(w http.ResponseWriter, r *http.Request) {
			if stalled.Load() {
				<-r.Context().Done()
			}
			if doc, ok := docs.Load(r.URL.Path); ok {
				fmt.Fprint(w, doc)
			} else {
				http.NotFound(w, r)
			}
		})
		return sourcetest.Fixture{
			Source:    source,
			Put:       func(id string, n int64) { docs.Store("/docs/"+id, fmt.Sprintf(`{"id":%q,"n":%d}`, id, n)) },
			Remove:    func(id string) { docs.Delete("/docs/" + id) },
			Duplicate: func(id string) { docs.Store("/docs/"+id, `[{"n":1},{"n":2}]`) },
			Break:     server.Close,
			Stall:     func() { stalled.Store(true) },
			Secrets:   []string{"hunter2"},
		}
	})
}

func TestAnswers(t *testing.T) {
	for _, c := range []struct {
		code       int
		body, want string
	}{
		{200, "\ufeff" + `{"owner":"alice"}`, `map[owner:alice] W/"1"`},
		{200, `[{"owner":"alice"}]`, `map[owner:alice] W/"1"`},
		{200, `[]`, "not found"}, {200, `null`, "not found"}, {200, `[null]`, "not found"},
		{403, `{}`, "not found"}, {404, `{}`, "not found"}, {410, `{}`, "not found"}, {400, `{}`, "not found"}, {301, `{}`, "not found"},
		{401, `{}`, "error"}, {302, `{}`, "error"}, {429, `{}`, "error"}, {500, `{}`, "error"}, {202, `{}`, "error"}, {206, `{}`, "error"},
		{200, `{"owner":"bob","owner":"alice"}`, "error"}, {200, `<html>`, "error"}, {200, `"x"`, "error"}, {200, ``, "error"},
	} {
		source, _ := open(t, "/repos/{owner}?n={n}", func(w http.ResponseWriter, r *http.Request) {
			if r.RequestURI != "/repos/alice?key=hunter2&n=7" || r.Header.Get("Cache-Control") != "no-cache" {
				t.Errorf("got %s with %v", r.RequestURI, r.Header)
			}
			w.Header().Set("ETag", `W/"1"`)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.code)
			fmt.Fprint(w, c.body)
		})
		found, err := source.Resolve(t.Context(), callbound.Lookup{Key: callbound.Key{"owner": "alice", "n": json.Number("7")}})
		got := fmt.Sprint(found.Facts, " ", found.ETag)
		if err != nil {
			got = map[bool]string{true: "not found", false: "error"}[errors.Is(err, callbound.ErrNotFound)]
		}
		if got != c.want {
			t.Errorf("%d %s: got %s (%v), want %s", c.code, c.body, got, err, c.want)
		}
	}
}

func TestKeysThatAreNotAskedFor(t *testing.T) {
	source, _ := open(t, "/docs/{id}", func(_ http.ResponseWriter, r *http.Request) { t.Errorf("got %.50s", r.RequestURI) })
	for _, id := range []string{"..", "../admin", "a%2fb", strings.Repeat("a", 20_000)} {
		if _, err := source.Resolve(t.Context(), callbound.Lookup{Key: callbound.Key{"id": id}}); !errors.Is(err, callbound.ErrNotFound) {
			t.Errorf("%.20s: %v", id, err)
		}
	}
	for _, key := range []callbound.Key{{"name": "a"}, {"id": "a", "tenant": "b"}} {
		if _, err := source.Resolve(t.Context(), callbound.Lookup{Key: key}); err == nil || !strings.Contains(err.Error(), "the path needs [id]") {
			t.Errorf("%v: %v", key, err)
		}
	}
}

func TestSpelling(t *testing.T) {
	docs := map[string]string{
		"ABC": `{"id":"abc"}`, "abc": `{"id":"abc"}`, "007": `{"id":7}`, "7": `{"id":7}`,
		"alice": `{"id":42}`, "42": `{"id":42}`,
		"SLUG": `{"id":"slug"}`, "slug": `{"id":"another"}`,
		"ONLY": `{"id":"only"}`,
	}
	source, _ := open(t, "/{id}", func(w http.ResponseWriter, r *http.Request) {
		if docs[r.URL.Path[1:]] == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, docs[r.URL.Path[1:]])
	})
	for asked, want := range map[string]any{"ABC": "abc", "007": "7", "abc": nil, "7": nil, "alice": nil, "SLUG": nil, "ONLY": nil} {
		found, err := source.Resolve(t.Context(), callbound.Lookup{Key: callbound.Key{"id": asked}})
		if facts, _ := json.Marshal(found.Facts); err != nil || found.Key["id"] != want || string(facts) != docs[asked] {
			t.Errorf("%s: got %+v, %v; want the spelling %v", asked, found, err, want)
		}
	}
}
