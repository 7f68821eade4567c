// Server is the API in openapi.yaml. It knows nothing of callers: whoever has its key may do anything.
package main

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"flag"
	"log"
	"net/http"
	"os"
	"sync"
)

type page struct {
	ID    string `json:"id"`
	Owner string `json:"owner"`
	Title string `json:"title"`
	etag  string
}

var pages = map[string]*page{
	"roadmap": {"roadmap", "alice", "Roadmap", newETag()},
	"payroll": {"payroll", "bob", "Payroll", newETag()},
	"canary":  {"canary", "alice", "Canary", newETag()},
}

// newETag is random, so that it does not repeat for an id, even after a deletion or a restart.
func newETag() string { return `"` + rand.Text() + `"` }

func main() {
	listen := flag.String("listen", "127.0.0.1:9000", "the `address` to serve on")
	flag.Parse()
	key := os.Getenv("PAGES_KEY")
	if key == "" {
		log.Fatal("set PAGES_KEY")
	}
	var mu sync.Mutex
	http.HandleFunc("/pages/{id}", func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		switch p := pages[r.PathValue("id")]; {
		case subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+key)) != 1:
			http.Error(w, "the key is missing or wrong", http.StatusUnauthorized)
		case p == nil:
			http.NotFound(w, r)
		case r.Method == http.MethodGet:
			p.send(w)
		case r.Method == http.MethodPatch:
			p.rename(w, r)
		case r.Method == http.MethodDelete:
			delete(pages, p.ID)
			w.WriteHeader(http.StatusNoContent)
		default:
			w.WriteHeader(http.StatusMethodNotAllowed)
		}
	})
	log.Fatal(http.ListenAndServe(*listen, nil))
}

func (p *page) rename(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("If-Match") != p.etag {
		http.Error(w, "the page has changed", http.StatusPreconditionFailed)
		return
	}
	var change struct{ Title string }
	if err := json.NewDecoder(r.Body).Decode(&change); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	for _, other := range pages {
		if other != p && other.Title == change.Title {
			http.Error(w, "another page has that title", http.StatusConflict)
			return
		}
	}
	p.Title, p.etag = change.Title, newETag()
	p.send(w)
}

func (p *page) send(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("ETag", p.etag)
	_ = json.NewEncoder(w).Encode(p)
}
