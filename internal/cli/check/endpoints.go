package check

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"sync"

	"github.com/callbound/callbound/internal/gateway/config"
	"github.com/callbound/callbound/internal/gateway/deploy"
	"github.com/callbound/callbound/internal/secret"
	"github.com/callbound/callbound/permit"
	"github.com/callbound/callbound/upstream"
)

// An endpoint is one address of an HTTP executor, with or without credentials.
type endpoint struct {
	client *upstream.Client
	// address has no path or query, which may hold a secret.
	address string
	// other means that the address is one of `also_at`.
	other bool
}

// An endpointSet has the endpoints of one upstream.
type endpointSet struct {
	// own has Callbound's credentials. No other address ever gets them.
	own *endpoint
	// bare has the same address, and then the others, without any credentials.
	bare           []*endpoint
	hasCredentials bool
	// public names what a bare call lacks, and need not be a secret.
	public []string
}

// An endpointCache keeps each upstream's endpoints, and signs the probes' permits.
type endpointCache struct {
	key permit.Signer
	// signings has the signing of each probe under way, by call id.
	signings sync.Map

	mu         sync.Mutex
	byUpstream map[string]*endpointSet
	clients    []*upstream.Client
}

func (c *endpointCache) of(deployment *deploy.Deployment, name string) (*endpointSet, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.byUpstream[name]; e != nil {
		return e, nil
	}
	settings := deployment.Config.Upstreams[name]
	address := cmp.Or(settings.MCP, settings.HTTP)
	own, err := c.open(deployment, name, address, settings, false)
	if err != nil {
		return nil, err
	}
	e := &endpointSet{own: own}
	for i, address := range append([]string{address}, settings.AlsoAt...) {
		address, stripped, dropped := withoutCredentials(address, settings)
		bare, err := c.open(deployment, name, address, stripped, true)
		if err != nil {
			return nil, err
		}
		e.bare = append(e.bare, bare)
		if i == 0 {
			e.hasCredentials = dropped != nil
			e.public = slices.DeleteFunc(dropped, secret.IsName)
		} else {
			bare.other = true
			bare.address = fmt.Sprintf("%s (also_at, entry %d)", bare.address, i)
		}
	}
	if c.byUpstream == nil {
		c.byUpstream = map[string]*endpointSet{}
	}
	c.byUpstream[name] = e
	return e, nil
}

func (c *endpointCache) open(
	deployment *deploy.Deployment, name, address string, settings *config.Upstream, bare bool,
) (*endpoint, error) {
	client, err := deployment.Client(name, address, settings, signer{c, bare})
	if err != nil {
		return nil, err
	}
	c.clients = append(c.clients, client)
	u, _ := url.Parse(address) // The client has read it.
	return &endpoint{client: client, address: u.Scheme + "://" + u.Host}, nil
}

func (c *endpointCache) close() {
	for _, client := range c.clients {
		client.Close()
	}
}

// plainName matches the headers and query parameters that a stranger would know to send too.
var plainName = regexp.MustCompile(`(?i)^(host|accept.*|content-type|user-agent|format|.*version)$`)

// withoutCredentials returns an upstream's address and settings as a stranger would have them,
// and names what it left out.
func withoutCredentials(address string, settings *config.Upstream) (_ string, _ *config.Upstream, dropped []string) {
	u, _ := url.Parse(address) // The configuration has been checked.
	query := u.Query()
	headers := maps.Clone(settings.Headers)
	if u.User != nil || settings.OAuth != nil || settings.TLS != nil && settings.TLS.Cert != "" {
		dropped = append(dropped, "authentication")
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(query)), slices.Sorted(maps.Keys(headers))) {
		if !plainName.MatchString(name) {
			delete(query, name)
			delete(headers, name)
			dropped = append(dropped, name)
		}
	}
	u.User = nil
	u.RawQuery = query.Encode()
	stripped := &config.Upstream{
		Permit:            settings.Permit,
		Headers:           headers,
		IdempotencyHeader: settings.IdempotencyHeader,
	}
	if settings.TLS != nil && u.Scheme == "https" {
		stripped.TLS = &config.ClientTLS{CA: settings.TLS.CA}
	}
	return u.String(), stripped, dropped
}

// A signer gives a probe the permit that it asks for. Through a bare endpoint, nothing else gets one.
type signer struct {
	*endpointCache
	bare bool
}

func (s signer) Sign(claims permit.Claims) (string, error) {
	if sign, ok := s.signings.Load(claims.CallID); ok {
		return sign.(signing)(s.key, claims)
	}
	if s.bare {
		return "", nil
	}
	return s.key.Sign(claims)
}
