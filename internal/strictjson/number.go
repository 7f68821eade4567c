package strictjson

import (
	"encoding/json"
	"strings"

	"github.com/shopspring/decimal"
)

// maxShift is more places than a number from [Parse] or from a calculation in CEL has.
const maxShift = 2000

// CanonicalNumber gives equal numbers equal digits, with no exponent: 1.0, 1e0 and 1 are all 1, and -0 is 0.
// Stored digests depend on this form. Text that is no number, or too large to write out, comes back as it is.
func CanonicalNumber(number json.Number) json.Number {
	if !strings.ContainsAny(string(number), ".eE-") || isCanonical(number) {
		return number
	}
	exact, err := decimal.NewFromString(string(number))
	if err != nil || exact.Exponent() > maxShift || exact.Exponent() < -maxShift {
		return number
	}
	return json.Number(exact.String())
}

// isCanonical recognises the JSON numbers that have no exponent and no zero to spare, which most are.
func isCanonical(number json.Number) bool {
	whole, fraction, hasPoint := strings.Cut(strings.TrimPrefix(string(number), "-"), ".")
	switch {
	case whole == "" || len(whole) > 1 && whole[0] == '0' || !isDigits(whole) || !isDigits(fraction):
		return false
	case hasPoint:
		return fraction != "" && !strings.HasSuffix(fraction, "0")
	default:
		return number != "-0"
	}
}

func isDigits[Text ~string](text Text) bool {
	for i := range len(text) {
		if text[i] < '0' || text[i] > '9' {
			return false
		}
	}
	return true
}
