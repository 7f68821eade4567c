package jwt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/callbound/callbound/internal/auth/tokens"
	"github.com/callbound/callbound/internal/text/httptext"
	"github.com/callbound/callbound/internal/text/textfile"
)

const (
	fetchTimeout     = 5 * time.Second
	maxDocumentBytes = 1 << 20
	maxRedirects     = 5
)

func openKeys(options Options) (*keyring, error) {
	if options.JWKS != "" && !strings.Contains(options.JWKS, "://") {
		return openFile(options.JWKS)
	}
	source, err := newRemote(options, options.JWKS, "jwks_uri")
	switch {
	case err != nil && options.JWKS != "":
		return nil, fmt.Errorf("jwks: %w; use https, or a file", err)
	case err != nil:
		return nil, fmt.Errorf("issuer: %w; use https, or give the keys in `jwks`", err)
	}
	return newKeyring(source.readKeys, urlSchedule), nil
}

func openFile(path string) (*keyring, error) {
	read := func() (keySet, error) {
		text, err := textfile.Read(path)
		if err != nil {
			return nil, err
		}
		keys, err := parseKeys(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return keys, nil
	}
	if keys, err := read(); err != nil {
		return nil, fmt.Errorf("jwks: %w", err)
	} else if len(keys) == 0 {
		return nil, fmt.Errorf("jwks: %s has no signing key for %s; an RSA key needs %d bits or more",
			path, tokens.Algorithms, minRSABits)
	}
	return newKeyring(read, fileSchedule), nil
}

// parseSecure accepts only addresses where nobody on the network can change the answers.
func parseSecure(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return nil, errors.New("it is not a URL")
	}
	if !httptext.IsPrivate(u) {
		return nil, fmt.Errorf("answers from %s could be forged on the way", shown(u))
	}
	return u, nil
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return errors.New("too many redirects")
	}
	_, err := parseSecure(next.URL.String())
	return err
}

// shown leaves out the parts of a URL that may be secret.
func shown(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// A remote is one of an issuer's endpoints: at a given address, or else wherever its metadata says at the time.
type remote struct {
	client        http.Client
	given, issuer *url.URL
	name          string // the issuer, as its metadata must spell it
	member        string // the endpoint's name in the metadata
}

func newRemote(options Options, address, member string) (_ *remote, err error) {
	r := &remote{
		client: http.Client{Transport: options.Transport, CheckRedirect: checkRedirect},
		name:   options.Issuer,
		member: member,
	}
	if address != "" {
		r.given, err = parseSecure(address)
	} else {
		r.issuer, err = parseSecure(options.Issuer)
	}
	return r, err
}

func (r *remote) readKeys() (keys keySet, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	address, err := r.locate(ctx)
	if err != nil {
		return nil, err
	}
	document, err := r.get(ctx, address)
	if err == nil {
		keys, err = parseKeys(document)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", shown(address), err)
	}
	return keys, nil
}

// locate tries the places of OpenID Connect Discovery, then those of RFC 8414.
func (r *remote) locate(ctx context.Context) (*url.URL, error) {
	if r.given != nil {
		return r.given, nil
	}
	const openID, oauth = "/.well-known/openid-configuration", "/.well-known/oauth-authorization-server"
	tenant := strings.TrimSuffix(r.issuer.Path, "/")
	paths := []string{tenant + openID, oauth + tenant}
	if tenant != "" {
		paths = append(paths, openID+tenant)
	}
	var failures []string
	for _, path := range paths {
		address := r.issuer.ResolveReference(&url.URL{Path: path})
		endpoint, err := r.readMetadata(ctx, address)
		if err == nil {
			return endpoint, nil
		}
		failures = append(failures, shown(address)+": "+err.Error())
	}
	return nil, errors.New(strings.Join(failures, "; "))
}

func (r *remote) readMetadata(ctx context.Context, address *url.URL) (*url.URL, error) {
	document, err := r.get(ctx, address)
	if err != nil {
		return nil, err
	}
	var metadata map[string]any
	if json.Unmarshal(document, &metadata) != nil {
		return nil, errors.New("it is not an issuer's metadata in JSON")
	}
	if issuer, _ := metadata["issuer"].(string); issuer != r.name {
		return nil, fmt.Errorf("it is the metadata of the issuer %.200q, and `issuer` must be spelt exactly so", issuer)
	}
	listed, _ := metadata[r.member].(string)
	endpoint, err := parseSecure(listed)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.member, err)
	}
	return endpoint, nil
}

func (r *remote) get(ctx context.Context, address *url.URL) ([]byte, error) {
	header := http.Header{"Accept": {"application/json, application/jwk-set+json"}}
	request := &http.Request{Method: http.MethodGet, URL: address, Header: header}
	return fetch(&r.client, request.WithContext(ctx))
}

// fetch returns the body of a 200.
func fetch(client *http.Client, request *http.Request) ([]byte, error) {
	response, err := client.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // the outer error quotes the URL with its query
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the answer was HTTP %d", response.StatusCode)
	}
	return io.ReadAll(http.MaxBytesReader(nil, response.Body, maxDocumentBytes))
}
