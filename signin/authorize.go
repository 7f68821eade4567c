package signin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/callbound/callbound"
)

// An authorization is a request for a user's consent, with all that is needed to take the provider's answer.
type authorization struct {
	Caller          callbound.CallerID
	State, Verifier string
	RedirectURI     string
	Client          client
	// Issuer is empty if the provider was not discovered. NamesIssuer is set if its answers say it (RFC 9207).
	Issuer      string
	NamesIssuer bool
}

// authorize returns the provider's page for a caller whose identity is proved.
// document is the URL of the client's metadata, or empty if no provider could read it.
func (u *Upstream) authorize(
	ctx context.Context, caller callbound.CallerID, redirectURI, document string,
) (_ authorization, page string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, 2*providerTimeout)
	defer cancel()
	p, err := u.discover(ctx)
	if err != nil {
		return authorization{}, "", err
	}
	c, err := u.clientAt(ctx, p, redirectURI, document)
	if err != nil {
		return authorization{}, "", err
	}
	a := authorization{
		Caller: caller, State: rand.Text(), Verifier: oauth2.GenerateVerifier(), RedirectURI: redirectURI, Client: c,
		Issuer: p.Issuer, NamesIssuer: p.AuthorizationResponseIssParameterSupported,
	}
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(a.Verifier)}
	for name, value := range map[string]string{"resource": c.Resource, "audience": u.config.Audience} {
		if value != "" {
			options = append(options, oauth2.SetAuthURLParam(name, value))
		}
	}
	request := oauth2.Config{
		ClientID: c.ID, RedirectURL: redirectURI, Scopes: p.scopes,
		Endpoint: oauth2.Endpoint{AuthURL: p.AuthorizationEndpoint},
	}
	return a, request.AuthCodeURL(a.State, options...), nil
}

// clientAt says who Callbound is to a provider. A dynamic registration serves one sign-in, as a desktop client's does:
// providers forget old ones, and would then show an error to the user and none to Callbound.
func (u *Upstream) clientAt(ctx context.Context, p *provider, redirectURI, document string) (client, error) {
	c := client{InForm: true, TokenURL: p.TokenEndpoint, RevokeURL: p.RevocationEndpoint, Resource: p.resource}
	methods := p.TokenEndpointAuthMethodsSupported
	switch {
	case u.config.ClientID != "":
		c.ID = u.config.ClientID
		c.InForm = u.config.ClientSecret == "" || slices.Contains(methods, "client_secret_post")
	case p.ClientIDMetadataDocumentSupported && document != "":
		c.ID = document
	case p.RegistrationEndpoint != "":
		wanted := clientMetadata(redirectURI)
		wanted.Scope = strings.Join(p.scopes, " ")
		if len(methods) > 0 && !slices.Contains(methods, "none") {
			wanted.TokenEndpointAuthMethod = "client_secret_basic"
			if slices.Contains(methods, "client_secret_post") {
				wanted.TokenEndpointAuthMethod = "client_secret_post"
			}
		}
		given, err := oauthex.RegisterClient(ctx, p.RegistrationEndpoint, wanted, u.http)
		if err != nil {
			return c, fmt.Errorf("the provider did not register Callbound: %w; set client_id", registrationFault(err))
		}
		c.ID = given.ClientID
		c.Secret = given.ClientSecret
		c.InForm = c.Secret == "" || given.TokenEndpointAuthMethod == "client_secret_post"
	default:
		return c, fmt.Errorf("the provider takes only clients that it knows: "+
			"register one with the redirect URI %s, and set client_id", redirectURI)
	}
	return c, nil
}

// registrationFault leaves out an answer that could not be read, which may hold a client's secret.
func registrationFault(err error) error {
	if refusal, ok := errors.AsType[*oauthex.ClientRegistrationError](err); ok {
		return fmt.Errorf("it answered %.300q", refusal.Error())
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure
	}
	return errors.New("its answer holds no registration")
}

func clientMetadata(redirectURI string) *oauthex.ClientRegistrationMetadata {
	kind := "web"
	if strings.HasPrefix(redirectURI, "http:") {
		kind = "native"
	}
	return &oauthex.ClientRegistrationMetadata{
		ClientName:              "Callbound",
		ApplicationType:         kind,
		RedirectURIs:            []string{redirectURI},
		GrantTypes:              []string{"authorization_code", "refresh_token"},
		ResponseTypes:           []string{"code"},
		TokenEndpointAuthMethod: "none",
	}
}

// redeem takes the provider's answer, whose state must have been compared, and stores the sign-in.
func (u *Upstream) redeem(ctx context.Context, a authorization, answer url.Values) error {
	named := answer.Get("iss")
	fromAnother := strings.TrimSuffix(named, "/") != strings.TrimSuffix(a.Issuer, "/")
	switch {
	case answer.Has("error"):
		return fmt.Errorf("the provider answered %.100q", answer.Get("error"))
	case a.Issuer != "" && (named != "" || a.NamesIssuer) && fromAnother:
		return errors.New("the answer is not from the provider that was asked")
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*providerTimeout)
	defer cancel()
	params := url.Values{
		"grant_type": {"authorization_code"}, "code": {answer.Get("code")},
		"redirect_uri": {a.RedirectURI}, "code_verifier": {a.Verifier},
	}
	s, err := u.requestTokens(ctx, a.Client, params)
	if err != nil && !a.Client.InForm { // Many providers take a secret only in the form, and do not say so.
		a.Client.InForm = true
		s, err = u.requestTokens(ctx, a.Client, params)
	}
	if err != nil {
		return err
	}
	s.ID = rand.Text()
	if _, err := u.replace(ctx, a.Caller, s); err != nil {
		return err
	}
	u.log(a.Caller).Info("signed in to an upstream")
	return nil
}
