package secret

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// HideJSON hides the secrets in a JSON value's names, strings and numbers, and keeps every other byte.
// It returns data itself if there are none. Data that is not JSON is treated as text.
func (s Set) HideJSON(data []byte) []byte {
	inData := func(anchor string) bool { return bytes.Contains(data, []byte(anchor)) }
	hasAnchor := func(e entry) bool { return e.mayBeIn(len(data), inData) }
	if len(s) == 0 || !slices.ContainsFunc(s, hasAnchor) && !escapesLetters(data) {
		return data
	}
	hidden, err := MapStrings(data, s.Hide)
	if err != nil {
		return []byte(s.Hide(string(data)))
	}
	return hidden
}

// escapesLetters reports whether JSON writes a letter or a digit as \u00XX, which would hide an anchor.
func escapesLetters(data []byte) bool {
	for {
		_, rest, found := bytes.Cut(data, []byte(`\u00`))
		if !found || len(rest) < 2 {
			return false
		}
		isDigit := rest[0] == '3' && rest[1] <= '9'
		if isDigit || rest[0] >= '4' && rest[0] <= '7' {
			return true
		}
		data = rest
	}
}

// MapStrings passes each name, string and number of a JSON value through replace, in order.
// What replace changes becomes a string. It returns data itself if nothing changes.
func MapStrings(data []byte, replace func(string) string) ([]byte, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var out []byte
	copied := 0
	for more := true; more; more = decoder.StackDepth() > 0 {
		start := int(decoder.InputOffset())
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		if kind := token.Kind(); kind != '"' && kind != '0' {
			continue
		}
		text := token.String()
		if replaced := replace(text); replaced != text {
			start = len(data) - len(bytes.TrimLeft(data[start:], ",: \t\r\n"))
			out, _ = jsontext.AppendQuote(append(out, data[copied:start]...), replaced) // Invalid UTF-8 is mended.
			copied = int(decoder.InputOffset())
		}
	}
	if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return nil, errTrailingData
	}
	if out == nil {
		return data, nil
	}
	return append(out, data[copied:]...), nil
}

var errTrailingData = errors.New("there is more after the JSON value")

func (s Set) inValue(value any) bool {
	switch v := value.(type) {
	case string:
		return s.Hide(v) != v
	case json.Number:
		return s.inValue(string(v))
	case []any:
		return slices.ContainsFunc(v, s.inValue)
	case map[string]any:
		for name, member := range v {
			if s.inValue(name) || s.inValue(member) {
				return true
			}
		}
	}
	return false
}
