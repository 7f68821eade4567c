package signin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/secret"
	"github.com/callbound/callbound/internal/text/httptext"
	"github.com/callbound/callbound/upstream"
)

// A Config describes an upstream to which users sign in. Only Name and URL are needed.
type Config struct {
	// Name is part of the links, and URL is the upstream's own.
	Name, URL string
	// AuthURL and TokenURL are the provider's endpoints. By default they are discovered (RFC 9728 and 8414).
	AuthURL, TokenURL string
	// ClientID is Callbound's registration with the provider, whose redirect URI ends in "/connect/NAME/callback".
	// The default is a client metadata document where the provider reads those, and else a dynamic registration.
	ClientID, ClientSecret string
	// Scopes and Resource (RFC 8707) default to those that the upstream names.
	Scopes             []string
	Audience, Resource string
	// TLS is trusted beside the system's authorities.
	TLS upstream.TLS
}

// Check finds the mistakes that need no network to be seen.
func (c Config) Check() error {
	for _, address := range []string{c.URL, c.AuthURL, c.TokenURL} {
		if _, ok := httptext.ParseURL(address); !ok && address != "" {
			return errors.New("the upstream's URL, auth_url and token_url must start with https:// or http://")
		}
	}
	switch {
	case c.Name == "" || c.URL == "" || url.PathEscape(c.Name) != c.Name:
		return errors.New("an upstream needs a URL, and a name that can stand in a link")
	case (c.AuthURL == "") != (c.TokenURL == ""):
		return errors.New("give both auth_url and token_url, or neither to have them discovered")
	case c.ClientID == "" && (c.AuthURL != "" || c.ClientSecret != ""):
		return errors.New("auth_url and client_secret need a client_id")
	}
	return nil
}

// An Upstream has the callers' sign-ins to one upstream. It is the [upstream.Users] of that upstream's client.
type Upstream struct {
	service *Service
	config  Config
	// http reaches the provider.
	http       *http.Client
	refreshing singleflight.Group
}

// Add adds an upstream. It contacts nobody.
func (s *Service) Add(config Config) (*Upstream, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	if s.upstreams[config.Name] != nil {
		return nil, fmt.Errorf("the upstream %s was added twice", config.Name)
	}
	client, err := config.TLS.ProviderClient()
	if err != nil {
		return nil, err
	}
	secret.Note("client_secret", config.ClientSecret)
	u := &Upstream{service: s, config: config, http: client}
	s.upstreams[config.Name] = u
	return u, nil
}

// Token implements [upstream.Users]. It reads the store each time, so that a disconnection holds at once everywhere.
func (u *Upstream) Token(ctx context.Context, caller callbound.Caller, refused string) (upstream.UserToken, error) {
	if caller.Subject() == "" {
		return upstream.UserToken{}, &callbound.SignInError{Upstream: u.config.Name}
	}
	s, err := u.current(ctx, caller.ID(), refused)
	if errors.Is(err, errSignedOut) {
		return upstream.UserToken{}, u.Ask(caller)
	} else if err != nil {
		return upstream.UserToken{}, err
	}
	return upstream.UserToken{Access: s.AccessToken, SignIn: s.ID}, nil
}

// Ask says how the caller can sign in, whether or not it has.
func (u *Upstream) Ask(caller callbound.Caller) *callbound.SignInError {
	ask := &callbound.SignInError{Upstream: u.config.Name}
	if s := u.service; s.base != nil {
		ask.URL = s.link(u, caller)
	} else if s.options.Command != nil {
		ask.Command = s.options.Command(u.config.Name)
	}
	return ask
}

// SignedIn reports whether a sign-in is stored for the caller. The provider may have ended it since.
func (u *Upstream) SignedIn(ctx context.Context, caller callbound.CallerID) (bool, error) {
	stored, err := u.load(ctx, caller)
	return stored.signIn != nil, err
}

// Await returns once the caller has a sign-in that works, or ctx is done.
func (u *Upstream) Await(ctx context.Context, caller callbound.Caller) {
	for {
		if _, err := u.current(ctx, caller.ID(), ""); !errors.Is(err, errSignedOut) {
			return
		}
		if sleep(ctx, 250*time.Millisecond) != nil {
			return
		}
	}
}

// Disconnect forgets the caller's sign-in, and reports whether there was one.
// It then asks the provider to revoke the tokens, if that offers it (RFC 7009), and logs a failure.
func (u *Upstream) Disconnect(ctx context.Context, caller callbound.CallerID) (bool, error) {
	was, err := u.replace(ctx, caller, nil)
	if err != nil || was == nil {
		return false, err
	}
	u.log(caller).Info("disconnected from an upstream")
	if err := u.revoke(ctx, was); err != nil {
		u.log(caller).Warn("the provider did not revoke a sign-in's tokens", "error", err)
	}
	return true, nil
}

func (u *Upstream) log(caller callbound.CallerID) *slog.Logger {
	return slog.With("upstream", u.config.Name, "sub", caller.Subject, "iss", caller.Issuer)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
