// Package upstream is the HTTP client through which Callbound reaches an upstream.
//
// It speaks to one origin, directly or through the proxy that HTTP_PROXY, HTTPS_PROXY and NO_PROXY name. It never
// follows a redirect, never sends a write twice and never sends the caller's token. An error wraps
// [callbound.ErrNotSent] only if the upstream cannot have acted on the request. Errors may name the upstream's host,
// and hold no path, query, header or body.
package upstream

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/fairshare"
	"github.com/callbound/callbound/internal/fairshare/answers"
	"github.com/callbound/callbound/internal/httpclient"
	"github.com/callbound/callbound/internal/text/httptext"
	"github.com/callbound/callbound/permit"
)

// A Config describes an upstream. Only URL is needed.
type Config struct {
	// Name is the audience of the permits.
	Name string
	// URL is the base of every request. Its query is kept, and its user and password become Basic credentials.
	URL string
	// Headers go with every request, and win over a request's own.
	Headers map[string]string
	// CallerHeaders name the caller to an API that lets Callbound act as its users. They go with calls and look-ups.
	// If one has no value, nothing is sent, and the error also wraps [callbound.ErrRefused].
	CallerHeaders map[string]CallerValue
	OAuth         *OAuth
	// Users, in place of OAuth, gives each request the token of its caller's own sign-in.
	Users Users
	TLS   TLS
	// Permits, if set, signs a permit for every request. A [permit.Signer] is one.
	Permits Signer
	// IdempotencyHeader names the header that carries a grant's idempotency key.
	IdempotencyHeader string
	// ContextHeaders, if set, returns further headers for each request, such as traceparent.
	ContextHeaders func(ctx context.Context) []Header
}

// A Signer makes the permit for one request.
type Signer interface {
	// Sign gets all the claims but the permit's id and times. If it returns "", the request carries no permit.
	Sign(claims permit.Claims) (string, error)
}

// A Client sends requests to one upstream. It is safe for concurrent use.
type Client struct {
	config       Config
	base         *url.URL
	static       []Header
	tokens       *tokens
	transport    *httpclient.Transport
	addressHider *strings.Replacer
	// callerHeaders has the names in config.CallerHeaders, sorted.
	callerHeaders []string
	// lookups keeps one caller's look-ups from taking all of the upstream's workers.
	lookups *fairshare.Pool[callbound.CallerID]
	// memory bounds the answers to requests that belong to no call. A call brings its gate's.
	memory *answers.Memory
	closed atomic.Bool
	// answered means that the upstream has answered at least once.
	answered atomic.Bool
}

// New checks the configuration and reads its TLS files. It contacts nobody.
func New(config Config) (*Client, error) {
	base, err := parseURL(config.URL)
	if err != nil {
		return nil, err
	}
	var secure *tls.Config
	if base.Scheme == "https" {
		if secure, err = config.TLS.load(false); err != nil {
			return nil, err
		}
	} else if config.TLS != (TLS{}) {
		return nil, errors.New("tls is set, but the URL is not encrypted: begin it with https://")
	}
	lookupLimits := fairshare.Limits{Total: fairshare.Unlimited, PerOwner: maxLookupsPerCaller}
	c := &Client{
		config:    config,
		base:      base,
		transport: httpclient.New(secure),
		lookups:   fairshare.New[callbound.CallerID](lookupLimits),
		memory:    answers.NewMemory(),
	}
	if err := c.setStatic(base.User); err != nil {
		return nil, err
	}
	if config.OAuth != nil {
		if c.tokens, err = newTokens(*config.OAuth, config.TLS); err != nil {
			return nil, err
		}
	}
	if config.Permits != nil && config.Name == "" {
		return nil, errors.New("permits need the upstream's name as their audience")
	}
	if name := config.IdempotencyHeader; name != "" {
		if err := CheckHeaderName(name); err != nil {
			return nil, fmt.Errorf("idempotency_header: %w", err)
		}
		if c.isStatic(name) {
			return nil, fmt.Errorf("idempotency_header: %s is also in headers; remove it there", name)
		}
	}
	if err := c.checkCallerHeaders(); err != nil {
		return nil, err
	}
	c.addressHider = newAddressReplacer(base)
	noteSecrets(config, base)
	return c, nil
}

// parseURL does not quote the URL in its errors, because it may hold a password or a key.
func parseURL(text string) (*url.URL, error) {
	u, ok := httptext.ParseURL(text)
	if !ok {
		return nil, errors.New("the URL must have the form http://HOST/PATH or https://HOST/PATH")
	}
	if u.Fragment != "" || !validTarget(u.RequestURI()) {
		return nil, errors.New("the URL has a fragment, a space or a character outside ASCII: percent-encode it")
	}
	return u, nil
}

func (c *Client) setStatic(user *url.Userinfo) error {
	for _, name := range slices.Sorted(maps.Keys(c.config.Headers)) {
		header := Header{Name: http.CanonicalHeaderKey(name), Value: strings.TrimSpace(c.config.Headers[name])}
		if err := CheckHeaderName(name); err != nil && header.Name != "Host" {
			return fmt.Errorf("headers: %w", err)
		}
		if !ValidHeaderValue(header.Value) {
			return fmt.Errorf("headers: the value of %s has a line break or another control character", name)
		}
		if c.isStatic(name) {
			return fmt.Errorf("headers: %s is given twice", header.Name)
		}
		c.static = append(c.static, header)
	}
	hasHeader := c.isStatic("Authorization")
	hasUser := user != nil
	hasOAuth := c.config.OAuth != nil || c.config.Users != nil
	if c.config.OAuth != nil && c.config.Users != nil {
		return errors.New("keep only one of OAuth and Users")
	}
	if hasHeader && (hasUser || hasOAuth) || hasUser && hasOAuth {
		return errors.New("keep only one of oauth, an Authorization header and a user in the URL")
	}
	if user != nil {
		password, _ := user.Password()
		credentials := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		c.static = append(c.static, Header{Name: "Authorization", Value: "Basic " + credentials})
	}
	return nil
}

func (c *Client) isStatic(name string) bool {
	return slices.ContainsFunc(c.static, func(h Header) bool { return strings.EqualFold(h.Name, name) })
}

// SetsHeader reports whether the configuration fills the header, so that no argument can.
func (c *Client) SetsHeader(name string) bool {
	return c.isStatic(name) || c.isCallerHeader(name) || strings.EqualFold(name, c.config.IdempotencyHeader) ||
		c.setsAuthorization(name)
}

// QueryNames lists the parameters that the base URL's query fills.
func (c *Client) QueryNames() []string {
	values, _ := url.ParseQuery(c.base.RawQuery) // what cannot be parsed has no name
	return slices.Collect(maps.Keys(values))
}

// SendsPermits reports whether requests carry a permit, which [callbound.BindPermit] needs.
func (c *Client) SendsPermits() bool { return c.config.Permits != nil }

// Close closes the idle connections, and the others as their responses end. Requests still work, each on a new
// connection, so that calls under way outlive a reload.
func (c *Client) Close() error {
	c.closed.Store(true)
	c.transport.CloseIdleConnections()
	return nil
}
