package jwt

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/auth/tokens"
)

// A trustedIssuer is one issuer's settings and keys.
type trustedIssuer struct {
	Options
	keys  *keyring
	first bool
	// reserved has the other issuers' prefixes, which none of this one's subjects may begin with.
	reserved []string
}

// validPrefix ends in a separator, so that it does not take ordinary names away from the first issuer.
var validPrefix = regexp.MustCompile(`^[A-Za-z0-9._-]+[:|/]$`)

// newTrustedIssuer checks that the issuer can stand beside the earlier ones, and reserves its prefix at them.
func newTrustedIssuer(options Options, earlier []*trustedIssuer) (*trustedIssuer, error) {
	switch {
	case options.Issuer == "":
		return nil, errors.New(`issuer: it is missing; give the "iss" of the tokens to accept`)
	case options.Issuer == tokens.IssuerOS || options.Issuer == tokens.IssuerLocal:
		return nil, fmt.Errorf("issuer: %q is kept for Callbound's own callers; give your issuer's URL", options.Issuer)
	case options.Audience == "" || slices.Contains(options.OtherAudiences, ""):
		return nil, errors.New(`audience: it is missing; give the "aud" of tokens for this gateway, ` +
			"so that those for other services are refused")
	case options.Prefix == "" && len(earlier) > 0:
		return nil, errors.New(`prefix: each issuer after the first needs one, such as "ci:", ` +
			"so that its alice is not the first one's alice")
	case options.Prefix != "" && !validPrefix.MatchString(options.Prefix):
		return nil, errors.New(`prefix: write a name that ends in ":", "|" or "/", such as "ci:"`)
	}
	for _, other := range earlier {
		switch {
		case other.Issuer == options.Issuer:
			return nil, errors.New("issuer: it is listed twice; list it once, with all its audiences")
		case strings.EqualFold(other.Prefix, options.Prefix):
			return nil, fmt.Errorf("prefix: %s has it too; give each issuer its own", other.Issuer)
		}
		other.reserved = append(other.reserved, options.Prefix)
	}
	options.AudienceClaim = cmp.Or(options.AudienceClaim, "aud")
	keys, err := openKeys(options)
	return &trustedIssuer{Options: options, keys: keys, first: len(earlier) == 0}, err
}

// accept checks the claims that the issuer has vouched for, and returns the caller as rules see it.
func (i *trustedIssuer) accept(caller callbound.Caller, token string) (callbound.Caller, error) {
	if caller.Issuer() != i.Issuer {
		return callbound.Caller{}, wrongIssuer(caller.Issuer(), i)
	}
	if err := cmp.Or(checkUse(caller.Claims()), i.checkAudience(caller.Claims())); err != nil {
		return callbound.Caller{}, err
	}
	caller, err := tokens.Prefixed(caller, i.Prefix, i.reserved)
	if err != nil || !i.first {
		return caller, err
	}
	return caller.WithToken(token), nil
}

func wrongIssuer(name string, trusted ...*trustedIssuer) error {
	var names []string
	for _, issuer := range trusted {
		names = append(names, strconv.Quote(issuer.Issuer))
	}
	return fmt.Errorf("the token's issuer is %.200q, not %s", name, strings.Join(names, " or "))
}

func (i *trustedIssuer) checkAudience(claims map[string]any) error {
	claim, present := claims[i.AudienceClaim]
	if !present {
		return fmt.Errorf("the token has no audience in %q; if another claim has it, as Cognito's client_id does, "+
			"name that in `audience_claim`", i.AudienceClaim)
	}
	audiences, isList := claim.([]any)
	if !isList {
		audiences = []any{claim}
	}
	for _, audience := range audiences {
		if name, _ := audience.(string); name == i.Audience || slices.Contains(i.OtherAudiences, name) {
			return nil
		}
	}
	return fmt.Errorf("the token's audience is %.200q, not %q", strings.Trim(fmt.Sprint(audiences), "[]"), i.Audience)
}
