package textfile

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Printable writes control, direction and other invisible characters as Go escapes, so that text
// cannot steer a terminal, start a line or pose as other text.
// It keeps one where ordinary writing needs it, such as a joiner within a Persian word or an emoji.
func Printable(text string) string {
	var out strings.Builder
	var last rune // the character before, or zero if that was escaped
	for text != "" {
		if flag := regionalFlag(text); flag != "" {
			out.WriteString(flag)
			text = text[len(flag):]
			continue
		}
		r, size := utf8.DecodeRuneInString(text)
		text = text[size:]
		next, _ := utf8.DecodeRuneInString(text)
		if isVisible(r) || isOrdinary(last, r, next) {
			out.WriteRune(r)
			last = r
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
			last = 0
		}
	}
	return out.String()
}

// PrintableLines is [Printable] for text whose line breaks are layout.
func PrintableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return strings.Join(lines, "\n")
}

// Clip cuts text that is longer than size bytes, between two characters, and marks the cut. The result is UTF-8.
func Clip(text string, size int) string {
	if len(text) > size {
		text = strings.ToValidUTF8(text[:size], "") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func isVisible(r rune) bool {
	if !strconv.IsPrint(r) {
		return false
	}
	return r < utf8.RuneSelf || !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

const (
	zeroWidthSpace   = '\u200b'
	nonJoiner        = '\u200c'
	joiner           = '\u200d'
	ideographicSpace = '\u3000'
	textStyle        = '\ufe0e'
	emojiStyle       = '\ufe0f'
	keycap           = '\u20e3'
)

var (
	// In these scripts, joiners change how letters are drawn.
	joining = []*unicode.RangeTable{
		unicode.Arabic, unicode.Syriac, unicode.Devanagari, unicode.Bengali, unicode.Gurmukhi, unicode.Gujarati,
		unicode.Oriya, unicode.Tamil, unicode.Telugu, unicode.Kannada, unicode.Malayalam, unicode.Sinhala,
		unicode.Myanmar, unicode.Khmer, unicode.Mongolian,
	}
	// These have no spaces, and may mark the ends of words with one of no width.
	unspaced = []*unicode.RangeTable{unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar}
)

// isOrdinary reports whether an invisible character does its usual work between its neighbours.
// None that takes no room qualifies twice in a row, so a run of them cannot hide a message.
func isOrdinary(last, r, next rune) bool {
	switch r {
	case ideographicSpace:
		return true // It is twice as wide as a space.
	case '\u00a0', '\u202f': // No-break spaces, as in French and within numbers.
		return last == '«' || unicode.IsDigit(last) || unicode.IsLetter(last) && strings.ContainsRune("!?:;»", next)
	case zeroWidthSpace:
		return unicode.In(last, unspaced...) && unicode.In(next, unspaced...)
	case nonJoiner, joiner:
		inWord := unicode.In(last, joining...) && (unicode.In(next, joining...) || unicode.IsMark(last))
		return inWord || r == joiner && (isSymbol(last) || last == emojiStyle) && isSymbol(next)
	case textStyle, emojiStyle:
		return isSymbol(last) || strings.ContainsRune("#*0123456789", last) && next == keycap
	}
	const firstGlyphVariant, lastUsualVariant = '\U000e0100', '\U000e010f' // as in Japanese names
	return firstGlyphVariant <= r && r <= lastUsualVariant && unicode.Is(unicode.Han, last)
}

func isSymbol(r rune) bool {
	return r >= utf8.RuneSelf && r != utf8.RuneError && (unicode.IsSymbol(r) || strings.ContainsRune("‼⁉ℹ〰〽", r))
}

// regionalFlag returns the flag of England, Scotland or Wales if the text starts with one.
// Their invisible tags could spell anything elsewhere.
func regionalFlag(text string) string {
	const start, end = "🏴\U000e0067\U000e0062", "\U000e007f"
	if !strings.HasPrefix(text, start) {
		return ""
	}
	for _, region := range []string{
		"\U000e0065\U000e006e\U000e0067", "\U000e0073\U000e0063\U000e0074", "\U000e0077\U000e006c\U000e0073",
	} {
		if flag := start + region + end; strings.HasPrefix(text, flag) {
			return flag
		}
	}
	return ""
}
