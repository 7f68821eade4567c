package strictjson

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// AppendString appends text as a JSON string. Invalid UTF-8 becomes U+FFFD.
func AppendString(dst []byte, text string) []byte {
	quotes := strings.Count(text, `"`) // JSON as text has many, and a long text would be copied to make room for them.
	dst, _ = jsontext.AppendQuote(slices.Grow(dst, len(text)+quotes+len(`""`)), text)
	return dst
}

// Append appends value with its keys sorted, so equal values give equal bytes.
// It refuses anything that Parse could not have returned.
func Append(dst []byte, value any) ([]byte, error) { return appendValue(dst, value, asWritten) }

// AppendCanonical is [Append] with each number as [CanonicalNumber] gives it.
func AppendCanonical(dst []byte, value any) ([]byte, error) {
	return appendValue(dst, value, CanonicalNumber)
}

// A numberForm chooses the digits that a number is written with.
type numberForm func(json.Number) json.Number

func asWritten(number json.Number) json.Number { return number }

func appendValue(dst []byte, value any, form numberForm) (_ []byte, err error) {
	switch v := value.(type) {
	case nil:
		return append(dst, "null"...), nil
	case bool:
		return strconv.AppendBool(dst, v), nil
	case string:
		return jsontext.AppendQuote(dst, v)
	case json.Number:
		if !isNumber(v) {
			return nil, fmt.Errorf("%.100q is not a JSON number", string(v))
		}
		return append(dst, form(v)...), nil
	case []any:
		dst = append(dst, '[')
		for _, item := range v {
			if dst, err = appendValue(Separate(dst), item, form); err != nil {
				return nil, err
			}
		}
		return append(dst, ']'), nil
	case map[string]any:
		return appendMembers(append(dst, '{'), v, form)
	default:
		return nil, fmt.Errorf("a %T is not a JSON value", value)
	}
}

// appendMembers appends the members in sorted order, and closes the object.
func appendMembers(dst []byte, object map[string]any, form numberForm) (_ []byte, err error) {
	type pair struct {
		name  string
		value any
	}
	members := slices.Grow(make([]pair, 0, 8), len(object))
	for name, value := range object {
		members = append(members, pair{name, value})
	}
	slices.SortFunc(members, func(a, b pair) int { return strings.Compare(a.name, b.name) })
	for _, m := range members {
		if dst, err = jsontext.AppendQuote(Separate(dst), m.name); err != nil {
			return nil, err
		}
		if dst, err = appendValue(append(dst, ':'), m.value, form); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

// Separate appends a comma, unless dst has just opened an object or an array.
func Separate(dst []byte) []byte {
	if last := dst[len(dst)-1]; last != '{' && last != '[' {
		return append(dst, ',')
	}
	return dst
}

// AppendLike appends value with its keys in the order that they have in model, and any others after them.
// Only the order comes from model. Some tools give it meaning, such as the order of a table's columns.
func AppendLike(dst []byte, value any, model []byte) (_ []byte, err error) {
	err = Scan(model, func(d *jsontext.Decoder) error {
		dst, err = appendLike(dst, value, d)
		return err
	})
	return dst, err
}

func appendLike(dst []byte, value any, model *jsontext.Decoder) ([]byte, error) {
	if object, ok := value.(map[string]any); ok && model.PeekKind() == '{' {
		return appendObjectLike(dst, object, model)
	}
	if array, ok := value.([]any); ok && model.PeekKind() == '[' {
		return appendArrayLike(dst, array, model)
	}
	if err := model.SkipValue(); err != nil {
		return nil, err
	}
	return Append(dst, value)
}

func appendObjectLike(dst []byte, object map[string]any, model *jsontext.Decoder) ([]byte, error) {
	if _, err := model.ReadToken(); err != nil {
		return nil, err
	}
	dst = append(dst, '{')
	written := make([][]byte, 0, 8)
	for model.PeekKind() != '}' {
		quoted, err := model.ReadValue()
		if err != nil {
			return nil, err
		}
		name := Unquote(quoted)
		if member, ok := object[string(name)]; ok {
			written = append(written, name)
			dst, _ = jsontext.AppendQuote(Separate(dst), name)
			dst, err = appendLike(append(dst, ':'), member, model)
		} else {
			err = model.SkipValue()
		}
		if err != nil {
			return nil, err
		}
	}
	if _, err := model.ReadToken(); err != nil {
		return nil, err
	}
	return appendOthers(dst, object, written)
}

// appendOthers appends the members that are not written yet, and closes the object.
func appendOthers[Name string | []byte](dst []byte, object map[string]any, written []Name) ([]byte, error) {
	if len(written) == len(object) {
		return append(dst, '}'), nil
	}
	rest := maps.Clone(object)
	for _, name := range written {
		delete(rest, string(name))
	}
	return appendMembers(dst, rest, asWritten)
}

func appendArrayLike(dst []byte, array []any, model *jsontext.Decoder) ([]byte, error) {
	_, err := model.ReadToken()
	dst = append(dst, '[')
	for i := 0; err == nil && (i < len(array) || model.PeekKind() != ']'); i++ {
		switch {
		case i >= len(array):
			err = model.SkipValue()
		case model.PeekKind() == ']':
			dst, err = Append(Separate(dst), array[i])
		default:
			dst, err = appendLike(Separate(dst), array[i], model)
		}
	}
	if err != nil {
		return nil, err
	}
	_, err = model.ReadToken()
	return append(dst, ']'), err
}

// Marshal writes any Go value, with sorted keys, by the rules of encoding/json/v2.
func Marshal(value any) ([]byte, error) {
	if data, err := Append(nil, value); err == nil {
		return data, nil
	}
	return jsonv2.Marshal(value, jsonv2.Deterministic(true), NumbersAsDigits)
}

// NumbersAsDigits keeps a json.Number from being written as a string.
var NumbersAsDigits = jsonv2.WithMarshalers(jsonv2.MarshalFunc(func(n json.Number) ([]byte, error) {
	return []byte(n), nil
}))

// From turns any Go value into a value of this package, sharing no memory with it.
func From(value any) (any, error) { return from(value, 0) }

func from(value any, depth int) (_ any, err error) {
	if depth > MaxDepth {
		return nil, errTooDeep
	}
	switch v := value.(type) {
	case nil, bool:
		return value, nil
	case string:
		if utf8.ValidString(v) {
			return value, nil
		}
	case json.Number:
		if isNumber(v) {
			return parseNumber(string(v))
		}
	case []any:
		array := make([]any, len(v))
		for i := 0; i < len(v) && err == nil; i++ {
			array[i], err = from(v[i], depth+1)
		}
		return array, err
	case map[string]any:
		object := make(map[string]any, len(v))
		for name, member := range v {
			if !utf8.ValidString(name) {
				return nil, fmt.Errorf("the key %.100q is not UTF-8", name)
			}
			if object[name], err = from(member, depth+1); err != nil {
				return nil, err
			}
		}
		return object, nil
	}
	data, err := Marshal(value)
	if err != nil {
		return nil, err
	}
	return Parse(data)
}

func isNumber(n json.Number) bool {
	if n != "" && n[0] != '0' && isDigits(n) {
		return true
	}
	raw := jsontext.Value(n)
	return raw.Kind() == '0' && raw.IsValid() && strings.TrimSpace(string(n)) == string(n)
}

// Kind names a value's JSON type, with its article, for a message.
func Kind(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case bool:
		return "a boolean"
	case string:
		return "a string"
	case json.Number:
		return "a number"
	case []any:
		return "an array"
	default:
		return "an object"
	}
}
