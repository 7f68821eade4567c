// Package strictjson reads JSON that has one reading only, and writes it out afresh.
//
// A value is nil, bool, string, json.Number, []any or map[string]any. Numbers keep their digits.
package strictjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Limits on what Parse accepts.
const (
	MaxDepth        = 128
	MaxNumberLength = 100
	MaxExponent     = 308
)

var errTooDeep = fmt.Errorf("the JSON is nested more than %d levels deep", MaxDepth)

type reader struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
	names   names
	// compactSize is how long the values and keys so far are without white space, with one separator after each.
	compactSize int
}

// findsDuplicates tells the decoder that its user does, as parseObject can at no cost.
var findsDuplicates = []jsontext.Options{jsontext.AllowDuplicateNames(true)}

// Parse reads exactly one value. It refuses duplicate keys, invalid UTF-8, lone surrogates,
// trailing data and anything past the limits.
func Parse(data []byte) (value any, err error) {
	err = scan(data, func(r *reader) error {
		value, err = r.parseValue()
		return err
	}, findsDuplicates...)
	if err != nil {
		return nil, err
	}
	return value, nil
}

func (r *reader) parseValue() (any, error) {
	kind := r.decoder.PeekKind()
	switch kind {
	case '{':
		return r.parseObject((*reader).parseMember)
	case '[':
		return r.parseArray()
	}
	text, err := r.readScalar()
	if err != nil {
		return nil, err
	}
	switch kind {
	case '"':
		return string(Unquote(text)), nil
	case '0':
		return parseNumber(string(text))
	case 't', 'f':
		return kind == 't', nil
	default:
		return nil, nil
	}
}

func (r *reader) readScalar() ([]byte, error) {
	text, err := r.decoder.ReadValue()
	r.compactSize += len(text) + len(",")
	return text, err
}

func (r *reader) open() error {
	r.compactSize += len("[,")
	_, err := r.decoder.ReadToken()
	if err == nil && r.decoder.StackDepth() > MaxDepth {
		return errTooDeep
	}
	return err
}

func (r *reader) close(parts int) error {
	if parts == 0 { // Otherwise the bracket is the last part's separator.
		r.compactSize += len("]")
	}
	_, err := r.decoder.ReadToken()
	return err
}

func (r *reader) parseMember(string) (any, error) { return r.parseValue() }

func (r *reader) parseObject(parseMember func(r *reader, name string) (any, error)) (any, error) {
	if err := r.open(); err != nil {
		return nil, err
	}
	object := map[string]any{}
	for r.decoder.PeekKind() != '}' {
		quoted, err := r.readScalar()
		if err != nil {
			return nil, err
		}
		name := r.names.intern(Unquote(quoted))
		before := len(object)
		if object[name], err = parseMember(r, name); err != nil {
			return nil, err
		}
		if len(object) == before {
			return nil, twice(name)
		}
	}
	return object, r.close(len(object))
}

func (r *reader) parseArray() (any, error) {
	if err := r.open(); err != nil {
		return nil, err
	}
	array := []any{}
	for r.decoder.PeekKind() != ']' {
		item, err := r.parseValue()
		if err != nil {
			return nil, err
		}
		array = append(doubledIfFull(array), item)
	}
	return array, r.close(len(array))
}

// doubledIfFull spares a long list most of its copying: append alone grows it by a quarter at a time.
func doubledIfFull[Item any](list []Item) []Item {
	if len(list) < cap(list) {
		return list
	}
	return slices.Grow(list, len(list))
}

func parseNumber(digits string) (any, error) {
	if len(digits) > MaxNumberLength {
		return nil, fmt.Errorf("a number is longer than %d characters", MaxNumberLength)
	}
	for i, c := range digits {
		if c == 'e' || c == 'E' {
			exponent, err := strconv.Atoi(digits[i+1:])
			if err != nil || exponent > MaxExponent || exponent < -MaxExponent {
				return nil, fmt.Errorf("the number %s has an exponent beyond ±%d", digits, MaxExponent)
			}
		}
	}
	return json.Number(digits), nil
}
