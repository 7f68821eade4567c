package textfile

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

// FuzzPrintable holds that nothing which steers a terminal, breaks a line or turns the direction is left, and that
// visible text is left alone.
func FuzzPrintable(f *testing.F) {
	f.Add("a\x1b[2J\r\n\u202e\u2028\xff")
	f.Add("می\u200cخواهم 👩\u200d💻 1\ufe0f\u20e3 🏴\U000e0067\U000e0062\U000e0065\U000e006e\U000e0067\U000e007f")
	f.Add(`plain \n 'text'`)
	steers := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) }
	notPlain := func(r rune) bool { return r < ' ' || r > '~' }
	f.Fuzz(func(t *testing.T, text string) {
		shown := Printable(text)
		if !utf8.ValidString(shown) || strings.ContainsFunc(shown, steers) {
			t.Errorf("%q is shown as %q", text, shown)
		}
		if !strings.ContainsFunc(text, notPlain) && shown != text {
			t.Errorf("%q was changed to %q", text, shown)
		}
	})
}
