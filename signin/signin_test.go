package signin_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/testing/oidctest"
	"github.com/callbound/callbound/journal"
	"github.com/callbound/callbound/signin"
)

const needsSignIn, succeeded = callbound.NeedsSignIn, callbound.Succeeded

func TestCallsAndLookupsUseTheCallersOwnSignIn(t *testing.T) {
	a, location := startAPI(t), newJournal(t)
	r := startReplica(t, a, location)
	for _, tool := range []string{"read", "write", "look_up"} {
		if outcome := r.call("alice", tool, needsSignIn); !strings.HasSuffix(outcome.Message, "\n"+outcome.SignIn.URL) {
			t.Errorf("the message lacks the link: %s", outcome.Message)
		}
	}
	r.call("alice", "forbidden", callbound.Denied)
	r.signIn(a, "alice")
	if got := a.asked; got.Get("scope") != "notes" || got.Get("client_id") != "registered" || got.Get("resource") != a.URL+"/api" {
		t.Errorf("the provider was asked %v", got)
	}
	r.call("bob", "read", needsSignIn)
	r.signIn(a, "bob")
	for _, name := range []string{"alice", "bob"} {
		result := string(r.call(name, "look_up", succeeded).Result.JSON)
		if result != `{"account":"`+name+`","echo":"[redacted]"}` {
			t.Errorf("%s got %s", name, result)
		}
	}
	found := 0
	for _, err := range r.journal.Search(t.Context(), journal.Query{Status: needsSignIn}) {
		if found++; err != nil {
			t.Fatal(err)
		}
	}
	if found != 4 {
		t.Errorf("the journal has %d calls that needed a sign-in", found)
	}
	r.journal.Close()
	stored := string(must(os.ReadFile(location)))
	for _, issued := range []map[string]string{a.access, a.refresh} {
		for token := range issued {
			if strings.Contains(stored, token) {
				t.Error("the database holds a token")
			}
		}
	}
}

func TestAForwardedLinkGainsNothing(t *testing.T) {
	a := startAPI(t)
	r := startReplica(t, a, newJournal(t))
	alice, bob := newBrowser(t, a, "alice"), newBrowser(t, a, "bob")
	bob.submit(r.link("alice"), "token-bob", r.url).shows("made for somebody else")
	bob.submit(r.link("alice"), "nonsense", r.url).shows("not accepted")
	alice.submit(r.link("bob"), "token-alice", r.url).shows("made for somebody else")
	alice.submit(r.link("bob"), "token-bob", "https://elsewhere.example").shows("did not come from")
	alice.open(r.link("alice")[:len(r.link("alice"))-3]).shows("incomplete")

	// Bob passes on the provider's page, and then Alice the provider's answer.
	page := newBrowser(t, a, "bob").stopping().submit(r.link("bob"), "token-bob", r.url).location()
	alice.open(page).shows("did not begin in this browser")
	if at := alice.response.Request.URL; at.RawQuery != "" {
		t.Errorf("the browser was left at %s", at)
	}
	alice.stopping()
	answer := alice.open(alice.submit(r.link("alice"), "token-alice", r.url).location()).location()
	bob.open(answer).shows("did not begin in this browser")
	r.call("alice", "read", needsSignIn)
	r.call("bob", "read", needsSignIn)

	alice.open(answer).shows("Connected")
	r.call("alice", "look_up", succeeded)
}

func TestOIDCComparesTheConfiguredClaim(t *testing.T) {
	a, id := startAPI(t), oidctest.Start(t)
	r := startReplica(t, a, newJournal(t), func(o *signin.Options, _ *signin.Config) {
		o.OIDC, o.Claim = &signin.OIDC{Issuer: id.URL, ClientID: oidctest.ClientID}, "oid"
	})
	link := func(oid any) string {
		return r.Ask(must(callbound.NewCaller(map[string]any{"iss": id.URL, "sub": "alice", "oid": oid}))).URL
	}
	b := newBrowser(t, a, "alice")
	id.SetUser("alice", nil)
	b.open(link(nil)).shows("made for somebody else")
	id.SetUser("alice", map[string]any{"oid": "2"})
	b.open(link("1")).shows("made for somebody else")
	b.submit(link("1"), "token-alice", r.url).shows("nothing was done")
	id.SetUser("pairwise", map[string]any{"oid": "1"})
	b.open(link("1")).shows("Connected")
	// The same name from another issuer is somebody else.
	r.call("alice", "read", needsSignIn)
	b.open(r.link("alice")).shows("Your token")
}

func TestOIDCMindsTheIssuersPrefix(t *testing.T) {
	a, id := startAPI(t), oidctest.Start(t)
	r := startReplica(t, a, newJournal(t), func(o *signin.Options, _ *signin.Config) {
		o.OIDC, o.SubjectPrefix = &signin.OIDC{Issuer: id.URL, ClientID: oidctest.ClientID}, "partner:"
	})
	link := r.Ask(must(callbound.NewCaller(map[string]any{"iss": id.URL, "sub": "partner:alice"}))).URL
	for subject, text := range map[string]string{"partner:alice": "made for somebody else", "alice": "Connected"} {
		id.SetUser(subject, nil)
		newBrowser(t, a, "alice").open(link).shows(text)
	}
}

func TestFiftyCallsOnThreeReplicasRefreshOnce(t *testing.T) {
	a, location := startAPI(t), newJournal(t)
	replicas := []*replica{startReplica(t, a, location), startReplica(t, a, location), startReplica(t, a, location)}
	replicas[0].signIn(a, "alice")
	a.with(func() { clear(a.access) })
	var calls sync.WaitGroup
	for i := range 50 {
		calls.Go(func() { replicas[i%3].call("alice", "read", succeeded) })
	}
	if calls.Wait(); a.refreshes != 1 {
		t.Errorf("there were %d refreshes", a.refreshes)
	}
}

func TestARefusedWriteIsNotSentAgain(t *testing.T) {
	a := startAPI(t)
	r := startReplica(t, a, newJournal(t))
	r.signIn(a, "alice")
	a.with(func() { clear(a.access) })
	r.call("alice", "write", callbound.Unavailable)
	r.call("alice", "write", succeeded)
	if a.writes != 1 {
		t.Errorf("there were %d writes", a.writes)
	}
}

func TestARevokedSignInAsksAgainAndAnOutageDoesNot(t *testing.T) {
	a := startAPI(t)
	r := startReplica(t, a, newJournal(t))
	r.signIn(a, "alice")
	for _, status := range []int{503, 429, 404} {
		a.with(func() { clear(a.access); a.outage = status })
		r.call("alice", "read", callbound.Unavailable)
	}
	a.with(func() { a.outage = 0 })
	r.call("alice", "read", succeeded)

	r.signIn(a, "alice")
	a.with(func() { clear(a.access); clear(a.refresh) })
	r.call("alice", "write", needsSignIn)
	if must(r.SignedIn(t.Context(), caller("alice").ID())) {
		t.Error("the ended sign-in is kept")
	}
	r.signIn(a, "alice")
	if !must(r.Disconnect(t.Context(), caller("alice").ID())) || len(a.refresh) != 0 {
		t.Error("the refresh token was not revoked")
	}
	r.call("alice", "read", needsSignIn)
}

// A dying store stands for a process that is killed at one of a refresh's two swaps.
type dying struct {
	signin.Store
	swaps  atomic.Int32
	spends bool
	dead   chan struct{}
}

func (d *dying) SwapSignIn(ctx context.Context, key, from, to []byte) (swapped bool, err error) {
	first := d.swaps.Add(1) == 1
	if first {
		swapped, err = d.Store.SwapSignIn(ctx, key, from, to)
	}
	if first && d.spends {
		return swapped, err
	}
	close(d.dead)
	select {}
}

func TestARefreshThatWasCutShort(t *testing.T) {
	signin.TakeOverAfter(t, 200*time.Millisecond)
	for spends, want := range map[bool]callbound.Status{false: succeeded, true: needsSignIn} {
		a, location := startAPI(t), newJournal(t)
		store := &dying{spends: spends, dead: make(chan struct{})}
		doomed := startReplica(t, a, location, func(o *signin.Options, _ *signin.Config) { store.Store, o.Store = o.Store, store })
		survivor := startReplica(t, a, location)
		survivor.signIn(a, "alice")
		refused := must(doomed.Token(t.Context(), caller("alice"), ""))
		go func() { _, _ = doomed.Token(t.Context(), caller("alice"), refused.Access) }()
		<-store.dead
		survivor.call("alice", "read", want)
	}
}

func TestASignInHoldsOnlyUnderItsSettings(t *testing.T) {
	a, location := startAPI(t), newJournal(t)
	startReplica(t, a, location).signIn(a, "alice")
	for _, change := range []func(*signin.Options, *signin.Config){
		func(_ *signin.Options, c *signin.Config) { c.URL += "/other" },
		func(_ *signin.Options, c *signin.Config) { c.Scopes = []string{"more"} },
		func(o *signin.Options, _ *signin.Config) { o.Secret = make([]byte, 32) },
	} {
		startReplica(t, a, location, change).call("alice", "read", needsSignIn)
	}
	startReplica(t, a, location).call("alice", "read", succeeded)
}

func TestTheClientIsGivenElseADocumentElseRegistered(t *testing.T) {
	a := startAPI(t)
	a.metadata["client_id_metadata_document_supported"] = true
	const public = "https://tools.example.com"
	for given, want := range map[string]string{"given": "given", "": public + "/connect/notes/client.json"} {
		r := startReplica(t, a, newJournal(t), func(o *signin.Options, c *signin.Config) { o.URL, c.ClientID = public, given })
		b := newBrowser(t, a, "alice").stopping().submit(strings.Replace(r.link("alice"), public, r.url, 1), "token-alice", public)
		asked := must(url.Parse(b.location())).Query()
		if cookie := b.response.Cookies()[0]; asked.Get("client_id") != want || !cookie.Secure || !strings.HasPrefix(cookie.Name, "__Host-") {
			t.Errorf("got %v and the cookie %s", asked, cookie.Name)
		}
		served := httptest.NewRecorder()
		r.service.ServeHTTP(served, httptest.NewRequest(http.MethodGet, "/connect/notes/client.json", nil))
		var document struct {
			ID        string   `json:"client_id"`
			Redirects []string `json:"redirect_uris"`
		}
		_ = json.Unmarshal(served.Body.Bytes(), &document)
		if document.ID != public+"/connect/notes/client.json" || strings.Join(document.Redirects, " ") != asked.Get("redirect_uri") {
			t.Errorf("the document is %s", served.Body)
		}
	}
}

func TestWhatAProviderSaysIsChecked(t *testing.T) {
	for says, spoil := range map[string]func(*api){
		"oauth.resource":  func(a *api) { a.resource["resource"] = "https://bank.example/api" },
		"PKCE":            func(a *api) { a.metadata["code_challenge_methods_supported"] = []string{"plain"} },
		"set client_id":   func(a *api) { delete(a.metadata, "registration_endpoint") },
		"metadata cannot": func(a *api) { a.metadata["issuer"] = "https://id.example" },
		"that was asked":  func(a *api) { a.metadata["authorization_response_iss_parameter_supported"] = true },
	} {
		a := startAPI(t)
		spoil(a)
		r := startReplica(t, a, newJournal(t))
		err := r.ConnectHere(t.Context(), caller("alice").ID(), 0, func(page string) { newBrowser(t, a, "alice").open(page) })
		if err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("want an error about %q, got %v", says, err)
		}
	}
	// This only compares text, and contacts nobody.
	remote := must(startReplica(t, startAPI(t), newJournal(t)).service.Add(signin.Config{Name: "remote", URL: "https://api.example"}))
	for address, taken := range map[string]bool{"https://id.example": true, "http://id.example": false, "https://LOCALHOST": false, "javascript:1": false} {
		if err := remote.CheckDiscovered(address); (err == nil) != taken {
			t.Errorf("%s: got %v", address, err)
		}
	}
}
