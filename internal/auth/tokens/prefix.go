package tokens

import (
	"fmt"
	"maps"
	"strings"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/text/casefold"
)

// Prefixed keeps the issuers' subjects apart: it gives a caller their issuer's prefix, and refuses one who has that
// of another. Letter case makes no difference, as it makes none to some databases.
func Prefixed(caller callbound.Caller, prefix string, others []string) (callbound.Caller, error) {
	subject := prefix + caller.Subject()
	if end := strings.IndexAny(subject, ":|/"); end >= 0 {
		for _, other := range others {
			if casefold.Equal(subject[:end+1], other) {
				return callbound.Caller{}, fmt.Errorf("the token's subject has %q, another issuer's prefix", other)
			}
		}
	}
	if prefix == "" {
		return caller, nil
	}
	claims := maps.Clone(caller.Claims())
	claims["sub"] = subject
	claims["unprefixed_sub"] = caller.Subject()
	return callbound.NewCaller(claims)
}
