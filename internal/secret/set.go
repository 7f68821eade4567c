package secret

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf16"
)

// A Set finds some secrets in text, as they are and in their usual encodings.
//
// JSON, URLs and HTML all leave letters and digits alone, and each has several ways to write the other characters.
// So a secret is a pattern in which every other character may be written in any of those ways. Nearly all text holds no
// secret, and for that a search for one long run of the secret's letters and digits is the whole cost.
type Set []entry

// An entry is one secret. A permit or a token is long, and its set lasts for one answer. So its anchors are made only
// for a text that is long enough to hold it, and its patterns only for one that has an anchor.
type entry struct {
	length   int
	anchors  func() []string
	patterns func() []pattern
}

// anchorBytes is how much of a secret's end gives its anchors. Tokens begin alike, and end in a signature.
const anchorBytes = 64

type pattern struct {
	anchor string
	regexp func() *regexp.Regexp
}

// NewSet returns the set of the given secrets. It ignores those too short to tell from other text.
func NewSet(secrets ...string) Set {
	var set Set
	for _, secret := range secrets {
		if len(secret) >= 6 {
			set = append(set, newEntry(secret))
		}
	}
	return set
}

func newEntry(secret string) entry {
	anchors := func() []string {
		// Each form of the secret contains a form of its end.
		forms := formsOf(secret[max(0, len(secret)-anchorBytes):])
		for i, form := range forms {
			forms[i] = longestRun(form)
		}
		return forms
	}
	patterns := func() (patterns []pattern) {
		for _, form := range formsOf(secret) {
			patterns = append(patterns, newPattern(form))
		}
		return patterns
	}
	return entry{length: len(secret), anchors: sync.OnceValue(anchors), patterns: sync.OnceValue(patterns)}
}

// mayBeIn is false if a text of this size cannot hold the secret, of which no form is shorter than itself.
func (e entry) mayBeIn(size int, contains func(anchor string) bool) bool {
	return size >= e.length && slices.ContainsFunc(e.anchors(), contains)
}

func formsOf(secret string) []string { return append(base64Forms(secret), secret) }

// base64Forms returns what the secret becomes inside longer base64 text, at each of its three possible offsets.
// The characters at either end also depend on the secret's neighbours, and are left out.
func base64Forms(secret string) []string {
	const shortest = 8 // Anything shorter turns up in images by chance.
	forms := make([]string, 0, 7)
	for offset := range 3 {
		padded := append(make([]byte, offset), secret...)
		from, to := (offset*8+5)/6, len(padded)*8/6
		if to-from < shortest {
			continue
		}
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			forms = append(forms, encoding.EncodeToString(padded)[from:to])
		}
	}
	return slices.Compact(forms)
}

// longestRun returns the longest run of letters and digits.
func longestRun(text string) (longest string) {
	start := 0
	for i := range len(text) {
		if !isAlphanumeric[text[i]] {
			start = i + 1
		} else if i+1-start > len(longest) {
			longest = text[start : i+1]
		}
	}
	return longest
}

// isAlphanumeric is a table because random text makes a processor mispredict every comparison.
var isAlphanumeric = func() (table [256]bool) {
	for b := range table {
		table[b] = !isPunctuation(rune(b))
	}
	return table
}()

func newPattern(secret string) pattern {
	return pattern{anchor: longestRun(secret), regexp: sync.OnceValue(func() *regexp.Regexp {
		var expression strings.Builder
		for _, r := range secret {
			expression.WriteString(spellings(r))
		}
		return regexp.MustCompile(expression.String())
	})}
}

// isPunctuation is true of all but ASCII's letters and digits.
func isPunctuation(r rune) bool {
	return (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
}

var namedEscapes = map[rune]string{
	'\n': `\\+n`, '\r': `\\+r`, '\t': `\\+t`, ' ': `\+|%(?:25)*2b`,
	'&': "&amp;", '<': "&lt;", '>': "&gt;", '"': "&quot;", '\'': "&apos;",
}

// spellings returns a regular expression for the ways to write r, escaped once or several times.
func spellings(r rune) string {
	if !isPunctuation(r) {
		return string(r)
	}
	var inURL, inJSON strings.Builder
	for _, b := range []byte(string(r)) {
		fmt.Fprintf(&inURL, `%%(?:25)*%02x`, b)
	}
	for _, unit := range utf16.AppendRune(nil, r) {
		fmt.Fprintf(&inJSON, `\\+u%04x`, unit)
	}
	ways := []string{inURL.String(), inJSON.String(), fmt.Sprintf(`&#0*%d;|&#x0*%x;`, r, r)}
	if named, ok := namedEscapes[r]; ok {
		ways = append(ways, named)
	}
	return fmt.Sprintf(`(?:(?i:%s)|\\*%s)`, strings.Join(ways, "|"), regexp.QuoteMeta(string(r)))
}

// Hide returns text with [Placeholder] for each secret. Secrets that overlap are replaced as one.
func (s Set) Hide(text string) string {
	var spans [][]int
	inText := func(anchor string) bool { return strings.Contains(text, anchor) }
	for _, e := range s {
		if !e.mayBeIn(len(text), inText) {
			continue
		}
		for _, p := range e.patterns() {
			if inText(p.anchor) {
				spans = append(spans, p.regexp().FindAllStringIndex(text, -1)...)
			}
		}
	}
	if spans == nil {
		return text
	}
	slices.SortFunc(spans, func(a, b []int) int { return cmp.Compare(a[0], b[0]) })
	var out strings.Builder
	done := 0
	for _, span := range spans {
		if span[0] >= done {
			out.WriteString(text[done:span[0]])
			out.WriteString(Placeholder)
		}
		done = max(done, span[1])
	}
	out.WriteString(text[done:])
	return out.String()
}
