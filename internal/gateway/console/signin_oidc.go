package console

import (
	"crypto/rand"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/auth/tokens"
	"github.com/callbound/callbound/internal/oidcclient"
)

const (
	callbackPath = "/oidc/callback"
	flowCookie   = "callbound_signin"
	flowLifetime = 10 * time.Minute
)

type provider struct{ *oidcclient.Client }

func (p *provider) client() string {
	if p == nil {
		return ""
	}
	return p.Issuer + " " + p.ClientID
}

var errNoProvider = refuse(http.StatusNotFound,
	"This console has no identity provider. Run `callbound console` for a link.")

func (c *Console) startOIDC(v *visit) error {
	if v.settings.provider == nil {
		return errNoProvider
	}
	next := pageOrHome(v.FormValue("next"))
	// The cookie must be set under the name to which the provider sends the browser back.
	if query := v.URL.Query(); v.Host != v.origin.Host && !query.Has("moved") {
		query.Set("moved", "1")
		return v.redirect(v.origin.String() + v.URL.Path + "?" + query.Encode())
	}
	// The flow, which a cookie keeps, ends in the page to show afterwards.
	f := oidcclient.Flow(rand.Text() + ":" + next)
	page, err := v.settings.provider.Begin(v.Context(), v.origin.String()+callbackPath, f)
	if err != nil {
		return v.failOIDC(next, err)
	}
	if v.URL.Query().Has("switch") { // Otherwise the provider would name the same account without asking.
		page += "&prompt=login"
	}
	v.setCookie(flowCookie, callbackPath, string(f), flowLifetime)
	return v.redirect(page)
}

func (c *Console) finishOIDC(v *visit) error {
	if v.settings.provider == nil {
		return errNoProvider
	}
	for _, cookie := range v.CookiesNamed(flowCookie) {
		if f := oidcclient.Flow(cookie.Value); sameSecret(f.State(), v.FormValue("state")) {
			v.setCookie(flowCookie, callbackPath, "", -time.Second)
			_, next, _ := strings.Cut(cookie.Value, ":")
			person, err := v.settings.provider.Redeem(v.Context(), v.origin.String()+callbackPath, f, v.URL.Query())
			if err == nil {
				person, err = v.settings.prefixed(person)
			}
			if err != nil {
				return v.failOIDC(next, err)
			}
			return c.signIn(v, person, v.settings.provider.client(), next)
		}
	}
	return v.failSignIn("", "That sign-in took too long, or did not begin in this browser.")
}

// prefixed gives a person the subject that their tokens have, by which rules and suspensions know them.
func (s *Settings) prefixed(person callbound.Caller) (callbound.Caller, error) {
	var own string
	var others []string
	for _, auth := range s.config.Auth {
		if auth.Issuer == person.Issuer() {
			own = auth.Prefix
		} else {
			others = append(others, auth.Prefix)
		}
	}
	return tokens.Prefixed(person, own, others)
}

func (v *visit) failOIDC(next string, cause error) error {
	slog.Warn("a sign-in to the console failed", "error", cause)
	return v.failSignIn(next, "The identity provider did not sign you in. The gateway's log has the cause.")
}
