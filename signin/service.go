// Package signin signs each caller in to an upstream with OAuth, so that calls and look-ups act with that caller's
// own rights there.
//
// A call by somebody who has not signed in ends as [callbound.NeedsSignIn], with a link to the [Service]. The link is
// no credential. The browser that opens it must first prove that its user is that caller (identify.go). Only then is
// it sent to the upstream's provider, and only that browser can bring the answer back (browser.go). The tokens are
// stored encrypted (stored.go), and one process at a time refreshes them (refresh.go).
package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/oidcclient"
	"github.com/callbound/callbound/internal/text/httptext"
)

// Prefix is the path under which a [Service] must be served.
const Prefix = "/connect/"

// A Store keeps sign-ins, which reach it encrypted. A journal is one. Replicas share it.
type Store interface {
	// SignIn returns the value under key, or nil.
	SignIn(ctx context.Context, key []byte) ([]byte, error)
	// SwapSignIn durably replaces the value, if it still is from, in one step. Nil stands for no value.
	SwapSignIn(ctx context.Context, key, from, to []byte) (swapped bool, err error)
}

// OIDC is a registration with the OpenID Connect provider that issues the callers' tokens.
type OIDC = oidcclient.Registration

// Options are a service's parts. Store and Secret are required.
type Options struct {
	Store Store
	// Secret, of at least 32 bytes, encrypts sign-ins, links and cookies. Replicas must share it.
	Secret []byte
	// URL is where browsers reach the server that has the service under [Prefix].
	// Without it there are no links, and callers sign in by [Upstream.ConnectHere].
	URL string
	// Command, if set, gives the command line that signs a caller in where there are no links.
	Command func(upstream string) string
	// OIDC proves who a browser's user is, for callers of its issuer. Its redirect URI is URL + "/connect/callback".
	OIDC *OIDC
	// Claim has the same value in a caller's token and in that person's ID token. The default is "sub".
	Claim string
	// SubjectPrefix is what the callers of that issuer have before the "sub" that it gives them.
	SubjectPrefix string
	// Auth proves it for all other callers, who paste their token into a form.
	Auth callbound.Authenticator
}

// A Service has the sign-ins to some upstreams, and is the handler of their links.
// It is safe for concurrent use, once its upstreams have been added.
type Service struct {
	options Options
	sealer  sealer
	// base is nil if there are no links, and identity if there is no OIDC.
	base      *url.URL
	identity  *oidcclient.Client
	upstreams map[string]*Upstream
	mux       *http.ServeMux
}

// New returns a service that has no upstream yet. It contacts nobody.
func New(options Options) (*Service, error) {
	if options.Store == nil {
		return nil, errors.New("sign-ins need a store, such as the journal")
	}
	s := &Service{options: options, upstreams: map[string]*Upstream{}, mux: http.NewServeMux()}
	var err error
	if s.sealer, err = newSealer(options.Secret); err != nil {
		return nil, err
	}
	if options.OIDC != nil {
		s.identity = oidcclient.New(*options.OIDC)
	}
	if options.URL == "" {
		return s, nil
	}
	if err := CheckURL(options.URL); err != nil {
		return nil, err
	}
	s.base, _ = url.Parse(strings.TrimRight(options.URL, "/"))
	s.base.Host = httptext.Authority(s.base)
	s.mux.Handle("GET "+Prefix+"{upstream}/start", s.page(s.openLink))
	s.mux.Handle("POST "+Prefix+"{upstream}/start", s.page(s.identifyByToken))
	s.mux.Handle("GET "+Prefix+"callback", s.page(s.identifyByOIDC))
	s.mux.Handle("GET "+Prefix+"{upstream}/callback", s.page(s.finish))
	s.mux.Handle("GET "+Prefix+"other-browser", s.page(refuseOtherBrowser))
	s.mux.Handle("GET "+Prefix+"{upstream}/client.json", s.page(s.describeClient))
	return s, nil
}

func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// Upstream returns the upstream that was added under a name, or nil.
func (s *Service) Upstream(name string) *Upstream { return s.upstreams[name] }

// address gives the URL of a path below [Prefix].
func (s *Service) address(path string) string { return s.base.String() + Prefix + path }

// CheckURL refuses an address to which a browser may not bring a token or a code.
func CheckURL(address string) error {
	u, err := url.Parse(address)
	if err != nil || !httptext.IsPrivate(u) {
		return fmt.Errorf("%.200q must be a URL that starts with https://; only loopback may use http://", address)
	}
	return nil
}

func isLoopback(u *url.URL) bool { return httptext.IsLoopback(u.Hostname()) }
