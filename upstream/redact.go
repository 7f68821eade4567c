package upstream

import (
	"net/url"
	"strings"

	"github.com/callbound/callbound/internal/secret"
	"github.com/callbound/callbound/permit"
)

// noteSecrets has the configuration's credentials hidden wherever text leaves the process.
func noteSecrets(config Config, base *url.URL) {
	// What is written in a path is as often an account's id, which results may show. It counts as part of the address.
	withoutPath := url.URL{Scheme: base.Scheme, User: base.User, Host: base.Host, RawQuery: base.RawQuery}
	secret.Note("", withoutPath.String())
	for name, value := range config.Headers {
		secret.Note(name, value)
	}
	if config.OAuth != nil {
		secret.Note("client_secret", config.OAuth.ClientSecret)
	}
}

// Redact takes the upstream's address and the configured secrets out of an error's text, which often quotes both.
func (c *Client) Redact(text string) string { return c.addressHider.Replace(secret.Hide(text)) }

func newAddressReplacer(base *url.URL) *strings.Replacer {
	// A name such as "orders" is an address only in a URL or before a port.
	pairs := []string{"//" + base.Host, "//[upstream]"}
	for _, address := range []string{base.Host, base.Hostname()} {
		if strings.ContainsAny(address, ".:") {
			pairs = append(pairs, address, "[upstream]")
		}
	}
	for segment := range strings.SplitSeq(base.Path, "/") {
		if secret.LooksGenerated(segment) {
			pairs = append(pairs, segment, secret.Placeholder)
		}
	}
	return strings.NewReplacer(pairs...)
}

// issuedCredentials returns the access token and the permit that went with a request. They are too many, and too
// short-lived, to be remembered with the configured secrets, so each is hidden in the answer to its own request.
func issuedCredentials(response *Response, token *token) secret.Set {
	var accessToken string
	if token != nil {
		accessToken = strings.TrimPrefix(token.header, "Bearer ")
	}
	return secret.NewSet(accessToken, response.sent.Get(permit.Header))
}

// Redact takes this request's access token and permit out of a part of the body that came from [Response.Read].
func (r *Response) Redact(data []byte) []byte { return r.credentials.HideJSON(data) }
