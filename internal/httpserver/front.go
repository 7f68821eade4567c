// Package httpserver is what Callbound's HTTP fronts share: who may connect, who is calling, and bounded reading.
//
// A handler runs [Front.Admit] (or sits behind [Front.Guard]), then [Front.Authenticate], then [Front.ReadJSON].
package httpserver

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/callbound/callbound/internal/text/httptext"
)

// Access says how a front is reached. The zero Access accepts loopback names only, and names no issuer.
type Access struct {
	// URL is the public address, such as https://tools.example.com. Its host and origin are accepted.
	URL string
	// Hosts are further Host values. One without a port stands for every port.
	Hosts []string
	// Origins are further browser origins, such as https://app.example.
	Origins []string
	// Issuer is where clients are sent to sign in.
	Issuer string
	// Scopes are what clients ask the issuer for when they first sign in. Nil means "openid",
	// because OpenID providers may refuse a request that names no scope. An empty list means none.
	Scopes []string
}

// A Front applies an [Access]. Each handler may have its own.
type Front struct {
	url, issuer    string
	scopes         []string
	hosts, origins map[string]bool
	budget         *budget
}

// New checks access, and reports all of its mistakes together.
func New(access Access) (*Front, error) {
	f := &Front{
		issuer:  access.Issuer,
		scopes:  access.Scopes,
		hosts:   map[string]bool{},
		origins: map[string]bool{},
		budget:  newBudget(),
	}
	if f.issuer != "" && f.scopes == nil {
		f.scopes = []string{"openid"}
	}
	mistakes := []error{f.setURL(access.URL)}
	for _, host := range access.Hosts {
		mistakes = append(mistakes, f.addHost(host))
	}
	for _, origin := range access.Origins {
		mistakes = append(mistakes, f.addOrigin(origin))
	}
	for _, scope := range access.Scopes {
		mistakes = append(mistakes, checkScope(scope))
	}
	if err := errors.Join(mistakes...); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *Front) setURL(address string) error {
	if address == "" {
		return nil
	}
	u, ok := parseAddress(address)
	if !ok {
		return errors.New("url: write it like https://tools.example.com, with no user, query or fragment")
	}
	f.url = originOf(u) + strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/"), mcpPath)
	f.hosts[u.Hostname()] = true
	f.origins[originOf(u)] = true
	return nil
}

func (f *Front) addHost(host string) error {
	u, ok := parseAddress("http://" + host)
	switch {
	case !ok || u.Path != "":
		return fmt.Errorf("hosts: %q is not a host; write it like gw.example, gw.example:8400 or [2001:db8::1]", host)
	case u.Port() == "":
		f.hosts[u.Hostname()] = true
	default:
		f.hosts[u.Host] = true
	}
	return nil
}

func (f *Front) addOrigin(origin string) error {
	u, err := url.Parse(origin)
	if err != nil || !isAddress(u) || strings.Trim(u.Path, "/") != "" {
		return fmt.Errorf("origins: %q is not an origin; write it like https://app.example, with no path or wildcard",
			origin)
	}
	f.origins[originOf(u)] = true
	return nil
}

func checkScope(scope string) error {
	if !isScope(scope) {
		return fmt.Errorf("scopes: %q is not a scope; list each by itself, with no space or quote", scope)
	}
	return nil
}

// parseAddress reads a plain http or https URL, and puts its host in lower case.
func parseAddress(address string) (*url.URL, bool) {
	u, ok := httptext.ParseURL(address)
	if !ok || !isAddress(u) {
		return nil, false
	}
	u.Host = strings.ToLower(u.Host)
	return u, true
}

func isAddress(u *url.URL) bool {
	hasHost := u.Hostname() != "" && !strings.ContainsAny(u.Host, `*,"`)
	return u.Scheme != "" && hasHost && u.User == nil && u.RawQuery == "" && u.Fragment == ""
}

// originOf spells an origin as browsers send it.
func originOf(u *url.URL) string { return u.Scheme + "://" + httptext.Authority(u) }
