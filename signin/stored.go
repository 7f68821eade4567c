package signin

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/callbound/callbound"
)

// A signIn is what one caller's consent gave. Its JSON is stored, so its names must stay.
type signIn struct {
	// ID stays through each refresh. Providers do not say which account a sign-in is to, so approvals go by this.
	ID string `json:"id"`
	// Serial is new whenever the tokens are.
	Serial       string `json:"serial"`
	AccessToken  string `json:"access_token"`
	RefreshToken string `json:"refresh_token,omitzero"`
	// RenewAt is zero if the provider named no lifetime.
	RenewAt time.Time `json:"renew_at,omitzero"`
	// RefusedAt is when the upstream refused the token before this one, if that is why it was replaced.
	RefusedAt time.Time `json:"refused_at,omitzero"`
	// Refreshing is set by the one process that may present the refresh token.
	Refreshing bool   `json:"refreshing,omitzero"`
	Client     client `json:"client"`
}

func (s *signIn) due() bool { return !s.RenewAt.IsZero() && time.Now().After(s.RenewAt) }

// A row is the store's value for one caller at one moment.
type row struct {
	caller callbound.CallerID
	sealed []byte
	// signIn is nil if there is no value, or if it was sealed under another secret or other settings.
	*signIn
}

// key includes the upstream's URL, so that a token never follows the name to another server.
func (u *Upstream) key(caller callbound.CallerID) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", u.config.Name, u.config.URL, caller.Issuer, caller.Subject))
	return sum[:]
}

// settings are what a user consents to. A change to them has everyone sign in again.
func (u *Upstream) settings() string {
	c := u.config
	scopes := slices.Sorted(slices.Values(c.Scopes))
	return fmt.Sprintf("%q %q %q %q %q %q %q", c.Name, c.URL, c.TokenURL, c.ClientID, c.Audience, c.Resource, scopes)
}

// purpose ties a value to its caller, so that whoever can write the database cannot move it to another.
func (u *Upstream) purpose(caller callbound.CallerID) string {
	return fmt.Sprintf("stored %q %q %s", caller.Issuer, caller.Subject, u.settings())
}

func (u *Upstream) load(ctx context.Context, caller callbound.CallerID) (row, error) {
	sealed, err := u.service.options.Store.SignIn(ctx, u.key(caller))
	if err != nil {
		return row{}, fmt.Errorf("the caller's sign-in cannot be read: %w", err)
	}
	r := row{caller: caller, sealed: sealed}
	if opened := new(signIn); u.service.sealer.open(u.purpose(caller), sealed, opened) {
		r.signIn = opened
	}
	return r, nil
}

// swap stores next in place of a row, unless that has changed. Nil removes it.
func (u *Upstream) swap(ctx context.Context, from row, next *signIn) (to row, swapped bool, err error) {
	to = row{caller: from.caller, signIn: next}
	if next != nil {
		to.sealed = u.service.sealer.seal(u.purpose(from.caller), next)
	}
	swapped, err = u.service.options.Store.SwapSignIn(ctx, u.key(from.caller), from.sealed, to.sealed)
	if err != nil {
		return to, false, fmt.Errorf("the caller's sign-in cannot be stored: %w", err)
	}
	return to, swapped, nil
}

// replace stores next whatever is there, and returns what was.
func (u *Upstream) replace(ctx context.Context, caller callbound.CallerID, next *signIn) (*signIn, error) {
	for {
		was, err := u.load(ctx, caller)
		if err != nil || was.sealed == nil && next == nil {
			return nil, err
		}
		if _, swapped, err := u.swap(ctx, was, next); swapped || err != nil {
			return was.signIn, err
		}
	}
}
