package console

import (
	"errors"
	"net"
	"net/url"
	"strings"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/gateway/config"
	"github.com/callbound/callbound/internal/gateway/keys"
	"github.com/callbound/callbound/internal/oidcclient"
	"github.com/callbound/callbound/internal/text/httptext"
	"github.com/callbound/callbound/policy/cel"
)

// Settings are the console's part of a configuration.
type Settings struct {
	config *config.Config
	// rules lacks the roles that nobody has by OIDC, and provider is nil if there is no OIDC.
	rules    map[role]callbound.Policy
	provider *provider
	linkRole role
	linkKey  func() ([]byte, error)
}

// Configure adds the mistakes under `console` to c's. The settings may be used only if there are none.
func Configure(c *config.Config) *Settings {
	s := &Settings{config: c, rules: map[role]callbound.Policy{}, linkRole: operator}
	s.linkKey = func() ([]byte, error) { return linkKeyIn(keys.Folder(c.Keys)) }
	at := config.At{"console"}
	texts := map[role]string{approver: c.Console.Allow, auditor: c.Console.Audit, operator: c.Console.Operate}
	for r, text := range texts {
		if text != "" {
			var err error
			s.rules[r], err = cel.Rule(text).Compile(callbound.Scope{Tool: "console", Args: []string{}})
			c.Check(at.In(ruleKeys[r]), err)
		}
	}
	if u, err := url.Parse(c.Console.URL); err == nil && u.Host != "" {
		if !httptext.IsPrivate(u) || strings.Trim(u.Path, "/") != "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
			c.Addf(at.In("url"),
				"write it like https://console.example.com, with no path; only loopback may use http://")
		}
	}
	if oidc := c.Console.OIDC; oidc != nil {
		s.provider = &provider{oidcclient.New(oidcclient.Registration(*oidc))}
		if u, err := url.Parse(oidc.Issuer); err != nil || !httptext.IsPrivate(u) {
			c.Addf(at.In("oidc", "issuer"),
				"this must be a URL that starts with https://; only loopback may use http://")
		}
		if len(s.rules) == 0 {
			c.Addf(at.In("oidc"), "this lets nobody in; "+
				`say who in console.allow, such as '"ops" in caller.groups'`)
		}
	}
	return s
}

// UsesTLS reports whether the admin address serves HTTPS. On loopback it never does, since no certificate names that.
func UsesTLS(c *config.Config, address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return c.TLS != nil && !httptext.IsLoopback(host)
}

// Origin returns where browsers find the console that listens on address.
func (s *Settings) Origin(address string) (*url.URL, error) {
	if u, err := url.Parse(s.config.Console.URL); err == nil && u.Host != "" {
		return &url.URL{Scheme: u.Scheme, Host: httptext.Authority(u)}, nil
	}
	host, port := httptext.Reachable(address)
	if UsesTLS(s.config, address) || !httptext.IsLoopback(host) {
		return nil, errors.New("away from loopback the console needs HTTPS, from `tls` or a proxy; " +
			"give the address that browsers use in console.url")
	}
	return &url.URL{Scheme: "http", Host: net.JoinHostPort(host, port)}, nil
}
