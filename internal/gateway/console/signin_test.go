package console_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/auth/local"
	"github.com/callbound/callbound/internal/gateway"
	"github.com/callbound/callbound/internal/gateway/console"
	"github.com/callbound/callbound/internal/gateway/deploy"
	"github.com/callbound/callbound/internal/testing/oidctest"
	"github.com/callbound/callbound/internal/testing/suites"
)

const ok, unauthorized, forbidden = http.StatusOK, http.StatusUnauthorized, http.StatusForbidden

func TestNothingOpensWithoutASession(t *testing.T) {
	r := newRig(t, shop)
	id := r.call("alice", "refund", `{"id":"o-1","amount":900}`, callbound.NeedsApproval)
	token := must(must(local.Open(string(r.Deployment().Config.Keys))).Mint("carol", map[string]any{"scope": callbound.ApproveScope}, time.Hour)).Secret
	operator, other := r.byLink(), r.byLink()
	othersCookie := other.client.Jar.Cookies(must(url.Parse(r.url + other.base)))[0].String()

	stranger := r.visitor()
	stranger.base = operator.base
	for _, headers := range [][]string{nil, {"Authorization", "Bearer " + token}, {"Cookie", "callbound_session=" + token}, {"Cookie", othersCookie}} {
		for _, path := range []string{"/", "/inbox", "", "inbox", "tools", "tools/refund", "calls/" + id} {
			stranger.get(path, headers...).want(unauthorized, "callbound console", "!alice", "!refund")
		}
		stranger.choose(id, "answer", "approve", headers...).want(unauthorized)
	}
	stranger.spend(token).want(unauthorized)
	operator.get("inbox", "Cookie", "callbound_session=planted").want(ok, "Waiting for your approval")

	cookie := operator.client.Jar.Cookies(must(url.Parse(r.url + operator.base)))[0].String()
	stranger.get("inbox", "Cookie", cookie).want(ok)
	operator.do("signout", url.Values{}).want(unauthorized)
	stranger.get("inbox", "Cookie", cookie).want(unauthorized)
}

func TestALinkIsSpentOnce(t *testing.T) {
	const named = "console: {url: \"http://localhost:1\"}\n"
	r := newRig(t, named+shop)
	ticket := r.ticket()
	var in atomic.Int32
	var racers sync.WaitGroup
	for range 8 {
		racers.Go(func() {
			if r.visitor().spend(ticket).code == ok {
				in.Add(1)
			}
		})
	}
	if racers.Wait(); in.Load() != 1 {
		t.Errorf("the link let in %d", in.Load())
	}
	successor := r.start()
	successor.visitor().spend(ticket).want(unauthorized, "has been used")
	successor.visitor().spend(r.ticket()).want(ok)
}

func TestALinkIsSpentOnceAmongReplicas(t *testing.T) {
	// pgx alone would send this option of libpq to the server, which refuses it.
	database := suites.StartPostgres(t).URL + "&keepalives_idle=30"
	a := newRig(t, "console: {url: \"http://localhost:1\"}\njournal: \""+database+"\"\n"+shop)
	b, ticket := a.start(), a.ticket()
	b.visitor().spend(ticket).want(ok)
	a.visitor().spend(ticket).want(unauthorized, "has been used")
}

func TestOtherLinksAreRefused(t *testing.T) {
	r, elsewhere := newRig(t, shop), newRig(t, shop)
	for ticket, says := range map[string]string{
		must(r.settings().Ticket(time.Now().Add(-console.LinkLifetime-time.Second), r.url, "eve")): "expired",
		must(r.settings().Ticket(time.Now().Add(time.Hour), r.url, "eve")):                         "expired",
		must(r.settings().Ticket(time.Now(), elsewhere.url, "eve")):                                "another gateway",
		must(elsewhere.settings().Ticket(time.Now(), r.url, "eve")):                                "another gateway",
		r.ticket()[:100]: "incomplete",
	} {
		r.visitor().spend(ticket).want(unauthorized, says)
	}
	r.visitor().spend(must(r.settings().Ticket(time.Now(), r.url, "eve"))).want(ok, "eve")

	r.reload("console: {allow: 'caller.sub == \"olga\"'}\n" + shop)
	r.byLink().get("tools").want(ok)
}

// withOwnConsole serves a further console, which a test can reach into.
func (r *rig) withOwnConsole() *console.Console {
	server := httptest.NewUnstartedServer(nil)
	settings := r.settings()
	pages := console.New(console.Options{Gate: r.Gate, Journal: r.Journal, Address: server.Listener.Addr().String(),
		Current: func() (*deploy.Deployment, *console.Settings) { return r.Deployment(), settings }})
	server.Config.Handler = pages
	server.Start()
	r.Cleanup(server.Close)
	r.url = server.URL
	return pages
}

func TestASessionEnds(t *testing.T) {
	r := newRig(t, shop)
	pages := r.withOwnConsole()
	v := r.visitor()
	v.spend(must(r.settings().Ticket(time.Now(), r.url, "olga"))).want(ok)
	pages.Age(7 * time.Hour)
	v.get("").want(ok)
	pages.Age(time.Hour)
	v.get("").want(unauthorized)
}

func TestOIDC(t *testing.T) {
	provider := oidctest.Start(t)
	const rule = `"staff" in caller.groups`
	r := newRig(t, withOIDC(provider, rule)+shop)
	r.visitor().get("/").want(unauthorized, "Sign in with your organization")
	for _, claims := range []map[string]any{nil, {"groups": []string{"sales"}}} {
		provider.SetUser("eve", claims)
		r.visitor().get("/oidc/start").want(forbidden, "does not let in eve")
	}
	ops := map[string]any{"groups": []string{"staff"}, "email": "olga@example.com"}
	olga := r.byOIDC(provider, "olga", ops)
	olga.get("").want(ok, "olga@example.com")
	provider.SetUser("ada", in("audit"))
	for next, want := range map[string]string{"tools/look": "/tools/look", `../../\elsewhere.example`: "/", "//elsewhere.example": "/"} {
		v := r.visitor()
		if got := v.get("/oidc/start?next=" + url.QueryEscape(next)).want(ok).url.Path; got != strings.TrimSuffix(v.base, "/")+want {
			t.Errorf("next=%s leads to %s", next, got)
		}
	}

	r.reload(withOIDC(provider, rule+` || caller.iss == "os"`) + shop)
	olga.get("").want(ok)
	r.reload(withOIDC(provider, `"admins" in caller.groups`) + shop)
	olga.get("").want(unauthorized)
	r.reload(withOIDC(provider, rule) + shop)
	olga = r.byOIDC(provider, "olga", ops)
	r.reload(withOIDC(oidctest.Start(t), rule) + shop)
	olga.get("").want(unauthorized)
}

func TestOIDCAnswersBelongToOneBrowser(t *testing.T) {
	provider := oidctest.Start(t)
	r := newRig(t, withOIDC(provider, "true")+shop)
	begin := func(v *visitor, change func(url.Values)) string {
		v.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		address := must(url.Parse(v.get("/oidc/start").header.Get("Location")))
		v.client.CheckRedirect = nil
		query := address.Query()
		change(query)
		address.RawQuery = query.Encode()
		return must(provider.Browse(address.String())).String()
	}
	mine, theirs := r.visitor(), r.visitor()
	answer := begin(mine, func(url.Values) {})
	begin(theirs, func(url.Values) {})
	theirs.get(answer).want(unauthorized, "did not begin in this browser")
	mine.get(answer).want(ok)
	mine.get(answer).want(unauthorized)
	theirs.get(begin(theirs, func(query url.Values) { query.Set("nonce", "another") })).want(unauthorized, "did not sign you in")
}

func TestOtherSitesAreRefused(t *testing.T) {
	r := newRig(t, shop)
	v, id := r.byLink(), r.call("alice", "refund", `{"id":"o-1","amount":900}`, callbound.NeedsApproval)
	for _, origin := range []string{"", "null", "https://elsewhere.example", "http://127.0.0.1:1", "http://localhost"} {
		v.choose(id, "answer", "approve", "Origin", origin).want(forbidden, "did not come from the console")
		r.visitor().spend(r.ticket(), "Origin", origin).want(forbidden)
	}
	v.get("calls/" + id + "/answer?choice=approve").want(http.StatusNotFound)
	for _, path := range []string{"", "/", "/metrics"} {
		v.get(path, "Host", "rebound.example").want(forbidden, "is not accepted")
	}
	v.get("/metrics", "Host", "192.0.2.1:8401").want(ok)
	r.visitor().get("/", "Host", "localhost:9").want(unauthorized)
	if policy := v.get("inbox").want(ok, "Waiting for your approval").header.Get("Content-Security-Policy"); !strings.Contains(policy, "frame-ancestors 'none'") {
		t.Errorf("the content policy is %q", policy)
	}
}

func TestBehindAProxy(t *testing.T) {
	r := newRig(t, "console: {url: \"https://Console.example:443/\"}\n"+shop)
	v := r.visitor()
	v.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	v.spend(r.ticket()).want(forbidden)
	cookie := must(http.ParseSetCookie(v.spend(r.ticket(), "Origin", "https://console.example", "Host", "console.example").header.Get("Set-Cookie")))
	if !cookie.Secure || !cookie.HttpOnly {
		t.Errorf("the cookie is %s", cookie)
	}
}

func TestAddresses(t *testing.T) {
	settings := newRig(t, shop).settings()
	for address, want := range map[string]string{":8401": "http://127.0.0.1:8401", "[::]:8401": "http://127.0.0.1:8401", "[::1]:1": "http://[::1]:1", "192.0.2.1:8401": ""} {
		if origin, err := settings.Origin(address); (err != nil) != (want == "") || err == nil && origin.String() != want {
			t.Errorf("%s: got %v, %v", address, origin, err)
		}
	}
}

func TestMistakesShowAtLoad(t *testing.T) {
	r := newRig(t, shop)
	for text, says := range map[string]string{
		`console: {oidc: {issuer: "https://id.example", client_id: c}}`:               ":1: console.oidc: this lets nobody in",
		`console: {allow: "true", oidc: {issuer: "http://id.example", client_id: c}}`: ":1: console.oidc.issuer",
		`console: {allow: user.sub == "a"}`:                                           ":1: console.allow",
		`console: {operate: user.sub == "a"}`:                                         ":1: console.operate",
		`console: {url: "http://console.example"}`:                                    ":1: console.url",
		`console: {url: "https://example.com/console"}`:                               ":1: console.url",
		`webhook: {url: "https://hooks.example", secret: short}`:                      ":1: webhook.secret",
	} {
		r.write(text + shop)
		if _, err := gateway.Load(r.file, deploy.Options{}); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
