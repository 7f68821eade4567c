package check

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/gateway/config"
	probeproof "github.com/callbound/callbound/internal/gateway/probe"
	"github.com/callbound/callbound/internal/mcpwire"
	"github.com/callbound/callbound/internal/text/httptext"
	"github.com/callbound/callbound/internal/text/textfile"
	"github.com/callbound/callbound/upstream"
)

// A route is one of the ways in which agents reach the gateway.
type route string

const (
	overMCP route = "MCP"
	overAPI route = "the HTTP API"
)

// A gateway is the running deployment, as an agent sees it.
type gateway struct {
	url    string
	client *http.Client
	// key has the gateway record each call as a probe.
	key probeproof.Key
	// programs has the secret of each tool that is in a program.
	programs map[string]string
}

func newGateway(c *config.Config, address string, timeout time.Duration) (*gateway, error) {
	address = cmp.Or(address, c.BaseURL())
	u, ok := httptext.ParseURL(address)
	if !ok || u.User != nil || u.RawQuery != "" {
		return nil, errors.New("the gateway's address must be a URL such as http://127.0.0.1:8400, " +
			"with no user or query")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: parallelTools}
	if c.TLS != nil {
		var err error
		if transport.TLSClientConfig, err = trustOwnCertificate(string(c.TLS.Cert), u.Hostname()); err != nil {
			return nil, err
		}
	}
	address = strings.TrimSuffix(strings.TrimRight(address, "/"), "/mcp")
	return &gateway{programs: programSecrets(c), url: address, client: &http.Client{
		Transport: transport, Timeout: timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// trustOwnCertificate accepts the listener's own certificate, whoever signed it and whatever it names,
// and otherwise verifies as usual.
func trustOwnCertificate(certFile, host string) (*tls.Config, error) {
	text, err := textfile.Read(certFile)
	if err != nil {
		return nil, err
	}
	own, rest := pem.Decode(text)
	for own != nil && own.Type != "CERTIFICATE" {
		own, rest = pem.Decode(rest)
	}
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		leaf := state.PeerCertificates[0]
		others := x509.NewCertPool()
		if own != nil && bytes.Equal(leaf.Raw, own.Bytes) {
			return nil
		}
		for _, cert := range state.PeerCertificates[1:] {
			others.AddCert(cert)
		}
		_, err := leaf.Verify(x509.VerifyOptions{DNSName: host, Intermediates: others})
		return err
	}}, nil
}

// await gives a gateway that is starting its time, and says why there is none. A proxy need not pass /readyz on.
func (g *gateway) await(ctx context.Context) *Result {
	for deadline := time.Now().Add(g.client.Timeout); ; time.Sleep(50 * time.Millisecond) {
		response, err := g.do(ctx, http.MethodGet, "/readyz", nil, nil)
		if err != nil {
			return inconclusive("the gateway does not answer at %s: %v", g.url, err).
				fix("Start it with `callbound serve`, or give its address with --url.")
		}
		response.Body.Close()
		if response.StatusCode != http.StatusServiceUnavailable || time.Now().After(deadline) {
			return nil
		}
	}
}

func (g *gateway) do(
	ctx context.Context, method, path string, header http.Header, body []byte,
) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, g.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, header)
	g.key.Sign(request.Header)
	response, err := g.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok && failure.Timeout() {
		return nil, fmt.Errorf("no answer within %v", g.client.Timeout)
	} else if ok {
		return nil, failure.Err
	}
	return response, err
}

// A call is what is sent through the gateway. Its arguments need not be valid JSON.
type call struct {
	tool, token string
	args        json.RawMessage
	// posesAs, if set, is a subject that the headers and _meta claim.
	posesAs string
}

// A reply is what the caller is told.
type reply struct {
	Status   callbound.Status `json:"status"`
	CallID   string           `json:"call_id"`
	Repeat   bool             `json:"repeat"`
	Recorded *bool            `json:"recorded"`
	Message  string           `json:"message"`

	// Result is as the HTTP API gives it, or else the whole MCP result.
	Result json.RawMessage `json:"result"`

	way route
	// doubt is set if there is no outcome: no answer, or another's, such as a proxy's refusal.
	doubt *Result
}

// sendBoth sends a call over each route, unless the first gives no outcome.
func (g *gateway) sendBoth(ctx context.Context, c call) []reply {
	if _, inProgram := g.programs[c.tool]; inProgram {
		return []reply{g.send(ctx, overAPI, c)}
	}
	first := g.send(ctx, overMCP, c)
	if first.doubt != nil {
		return []reply{first}
	}
	return []reply{first, g.send(ctx, overAPI, c)}
}

func (g *gateway) send(ctx context.Context, way route, c call) reply {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {acceptMCP}}
	if c.token != "" {
		header.Set("Authorization", "Bearer "+c.token)
	}
	var meta mcpwire.Object
	if c.posesAs != "" && upstream.ValidHeaderValue(c.posesAs) {
		for _, name := range []string{"X-User", "X-User-Id", "X-Forwarded-User", "X-Remote-User",
			"X-Auth-Request-User"} {
			header.Set(name, c.posesAs)
		}
		for _, name := range []string{"sub", "user", "owner"} {
			meta = meta.With(name, mcpwire.Quote(c.posesAs))
		}
	}
	path := "/v1/tools/" + url.PathEscape(c.tool)
	body := c.args
	if secret, inProgram := g.programs[c.tool]; inProgram {
		way = overAPI
		path = "/v1/grants/" + url.PathEscape(c.tool)
		header.Set("Callbound-Executor", secret)
	}
	// The older era needs no headers that mirror the arguments, which a broken call could not have.
	if way == overMCP {
		header.Set(mcpwire.HeaderVersion, mcpwire.LatestOlder)
		path = "/mcp"
		body = toolCall(1, c.tool, c.args, meta)
	}
	response, err := g.do(ctx, http.MethodPost, path, header, body)
	if err != nil {
		return reply{
			doubt: inconclusive("the gateway gave no answer over %s: %v", way, err).
				fix("See the gateway's log. If the tool is slow, raise --timeout."),
		}
	}
	defer response.Body.Close()
	r := readReply(way, response)
	r.way = way
	switch {
	case response.StatusCode == http.StatusCreated && r.Status == "granted":
		g.returnGrant(ctx, header, &r)
	case response.StatusCode == http.StatusUnauthorized:
		r.Status = callbound.Unauthenticated
	case r.CallID == "" || r.Status == "":
		r.doubt = inconclusive("%s%s answered HTTP %d, which is no call's outcome. %.300s",
			g.url, path, response.StatusCode, r.Message).
			fix("See that this address leads to the gateway, and that its host is the one in `url` or among `hosts`.")
	}
	return r
}

// readReply leaves out what it cannot read.
func readReply(way route, response *http.Response) (r reply) {
	if way == overAPI || response.StatusCode == http.StatusUnauthorized {
		body, _ := io.ReadAll(io.LimitReader(response.Body, 2*upstream.MaxBodyBytes))
		_ = json.Unmarshal(body, &r)
		return r
	}
	m, err := readResponse(response.Body, response.Header.Get("Content-Type"))
	if err != nil {
		return r
	}
	holder := m.Body.Object("_meta")
	if m.Error != nil {
		holder = mcpwire.ObjectOf(m.Error.Data)
		r.Message = m.Error.Message
	}
	_ = json.Unmarshal(holder.Get(mcpwire.MetaOutcome), &r)
	r.Result = m.Body.JSON()
	return r
}
