// Package console serves the operators' pages: the calls, the inbox, the tools and the marks.
package console

import (
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/approval"
	"github.com/callbound/callbound/internal/gateway/deploy"
	"github.com/callbound/callbound/internal/text/httptext"
	"github.com/callbound/callbound/journal"
	"github.com/callbound/callbound/permit"
)

// Options are a console's parts.
type Options struct {
	Gate    *callbound.Gate
	Journal *journal.Journal
	// Current returns the configuration that is served now. There is no deployment and no gate under [ForJournal].
	Current func() (*deploy.Deployment, *Settings)
	// Address is the host and port that the console listens on.
	Address string
}

// A Console is the handler of all the pages. Its sessions last through a reload, and end with the process.
type Console struct {
	Options
	desk     *approval.Desk
	spent    permit.Used
	sessions *lru.Cache[string, *session]
	// names has what those who have signed in are called, since the journal keeps only their subjects.
	names       *lru.Cache[callbound.CallerID, string]
	health      health
	explainer   explainer
	fullInboxes *lru.Cache[string, time.Time]
	// counts has the latest *counts by period.
	counts   sync.Map
	counting singleflight.Group
	mux      *http.ServeMux
}

// New returns a console that takes no link made before this moment.
func New(options Options) *Console {
	c := &Console{
		Options:   options,
		desk:      approval.NewDesk(options.Gate, options.Journal),
		spent:     permit.NewMemory(maxSessions),
		health:    health{down: map[string]outage{}},
		explainer: explainer{journal: options.Journal},
		mux:       http.NewServeMux(),
	}
	c.sessions, _ = lru.New[string, *session](maxSessions) // It fails only for a size below 1.
	c.names, _ = lru.New[callbound.CallerID, string](maxSessions)
	c.fullInboxes, _ = lru.New[string, time.Time](maxSessions)
	c.mux.HandleFunc("GET /assets/{file}", serveAsset)
	c.mux.HandleFunc("GET /", c.public(c.askToSignIn))
	c.mux.HandleFunc("POST "+linkPath, c.public(c.takeLink))
	c.mux.HandleFunc("GET /oidc/start", c.public(c.startOIDC))
	c.mux.HandleFunc("GET "+callbackPath, c.public(c.finishOIDC))
	handle := func(method, path string, least role, serve func(*visit) error) {
		c.mux.HandleFunc(method+" "+sessionPrefix+"{session}/"+path, c.public(c.signedIn(least, serve)))
	}
	handle("GET", "{$}", approver, c.showHome)
	handle("GET", "calls/{id}", approver, c.showCall)
	handle("GET", "inbox", approver, c.showInbox)
	handle("GET", "tools", auditor, withTools(c.showTools))
	handle("GET", "tools/{name}", auditor, withTools(c.showTool))
	handle("GET", "calls.csv", auditor, c.exportCalls)
	handle("GET", "calls.jsonl", auditor, c.exportCalls)
	handle("GET", "marks", auditor, c.showMarks)
	handle("GET", "", approver, func(*visit) error { return errNoPage })
	handle("POST", "calls/{id}/answer", approver, c.answer)
	handle("POST", "calls/{id}/settle", operator, c.settle)
	handle("POST", "calls/{id}/correct", operator, c.correct)
	handle("POST", "tools/accept", operator, c.acceptPins)
	handle("POST", "marks/clear", operator, c.clearMarks)
	handle("POST", "signout", approver, c.signOut)
	return c
}

var errNoPage = refuse(http.StatusNotFound, "There is no such page.")

func (c *Console) showHome(v *visit) error {
	if v.role < auditor && v.URL.RawQuery == "" {
		return v.redirect(v.session.path() + "inbox")
	}
	if err := v.need(auditor); err != nil {
		return err
	}
	return c.showCalls(v)
}

const (
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'"
	maxForm = 16 << 10
)

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy":      contentPolicy,
		"X-Content-Type-Options":       "nosniff",
		"Cache-Control":                "no-store",
		"Cross-Origin-Opener-Policy":   "same-origin",
		"Cross-Origin-Resource-Policy": "same-origin",
		// A session's path must reach no other site, and "no-referrer" would blank the Origin of our own forms.
		"Referrer-Policy": "same-origin",
	} {
		w.Header().Set(name, value)
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	c.mux.ServeHTTP(w, r)
}

// A visit is one request, with the configuration that it sees.
type visit struct {
	*http.Request
	w          http.ResponseWriter
	deployment *deploy.Deployment
	settings   *Settings
	origin     *url.URL
	// session is nil before the sign-in.
	session *session
	role    role
	// searched is the time spent on the cards' earlier requests.
	searched time.Duration
}

// public makes a handler of a page that anybody at the console's own address may ask for.
func (c *Console) public(serve func(*visit) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Request: r, w: w}
		v.deployment, v.settings = c.Current()
		err := v.checkSite(c.Address)
		if err == nil {
			err = serve(v)
		}
		if err != nil {
			v.showError(err)
		}
	}
}

// checkSite stops DNS rebinding by the Host, and other sites' forms by the Origin. Another port is another site.
func (v *visit) checkSite(address string) (err error) {
	if v.origin, err = v.settings.Origin(address); err != nil {
		return refuse(http.StatusForbidden, "%v.", err)
	}
	reached := url.URL{Scheme: "http", Host: strings.ToLower(v.Host)}
	onLoopback := httptext.IsLoopback(reached.Hostname())
	if !onLoopback && reached.Hostname() != v.origin.Hostname() {
		return refuse(http.StatusForbidden,
			"The host %.100q is not accepted. If it is the console's name, put it in console.url.", v.Host)
	}
	if v.Method != http.MethodPost {
		return nil
	}
	from := v.Header.Get("Origin")
	// A tunnel may give a console on loopback another name and port.
	tunnelled := onLoopback && v.origin.Scheme == "http" && from == reached.String()
	if from != v.origin.String() && !tunnelled {
		return refuse(http.StatusForbidden,
			"This form did not come from the console at %s, so nothing was done.", v.origin)
	}
	if v.ParseForm() != nil {
		return refuse(http.StatusBadRequest, "The form is too long or cannot be read, so nothing was done.")
	}
	return nil
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.Request, to, http.StatusSeeOther)
	return nil
}
