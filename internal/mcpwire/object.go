package mcpwire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/internal/text/casefold"
)

// An Object is a JSON object whose values keep their bytes and their order. Its names are distinct.
type Object []Member

// A Member is one name, unquoted, and its value.
type Member struct {
	Name  []byte
	Value json.RawMessage
}

// lenient leaves what is inside a value to the value's reader: the gate is strict with arguments, and
// a result must pass even if its server cut a string in the middle of a character.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// readMembers appends the members of the object that comes next in data.
// If body is set, the params or the result are read into it too, so that no byte is scanned twice.
func readMembers(d *jsontext.Decoder, data []byte, object Object, body *Object) (Object, error) {
	if _, err := d.ReadToken(); err != nil {
		return object, err
	}
	for d.PeekKind() != '}' {
		quoted, err := d.ReadValue()
		if err != nil {
			return object, err
		}
		name := strictjson.Unquote(quoted)
		var value []byte
		if body != nil && (string(name) == "params" || string(name) == "result") && d.PeekKind() == '{' {
			start := d.InputOffset()
			*body, err = readMembers(d, data, make(Object, 0, 4), nil)
			value = bytes.TrimLeft(data[start:d.InputOffset()], ": \t\r\n")
		} else {
			value, err = d.ReadValue()
		}
		if err != nil {
			return object, err
		}
		object = append(object, Member{name, slices.Clip(value)})
	}
	_, err := d.ReadToken()
	return object, err
}

// ObjectOf reads raw. It returns nil unless raw is one object with distinct names.
func ObjectOf(raw []byte) (object Object) {
	if Kind(raw) != '{' {
		return nil
	}
	err := strictjson.Scan(raw, func(d *jsontext.Decoder) (err error) {
		object, err = readMembers(d, raw, make(Object, 0, 4), nil)
		return err
	}, lenient...)
	if err != nil || object.distinct() != nil {
		return nil
	}
	return object
}

// ArrayOf reads raw. It returns nil unless raw is one array.
func ArrayOf(raw []byte) []json.RawMessage {
	if Kind(raw) != '[' {
		return nil
	}
	items := []json.RawMessage{}
	err := strictjson.Scan(raw, func(d *jsontext.Decoder) error {
		_, err := d.ReadToken()
		for err == nil && d.PeekKind() != ']' {
			var item []byte
			item, err = d.ReadValue()
			items = append(items, slices.Clip(item))
		}
		if err == nil {
			_, err = d.ReadToken()
		}
		return err
	}, lenient...)
	if err != nil {
		return nil
	}
	return items
}

func (o Object) distinct() error {
	seen := make(map[string]bool)
	for i, member := range o {
		var again bool
		if len(o) > 16 {
			again = seen[string(member.Name)]
			seen[string(member.Name)] = true
		} else {
			again = slices.ContainsFunc(o[:i], func(m Member) bool { return bytes.Equal(m.Name, member.Name) })
		}
		if again {
			return fmt.Errorf("the key %.100q appears twice in one object", string(member.Name))
		}
	}
	return nil
}

// Kind returns the first byte of a JSON value, '0' for any number, and 0 if there is none.
func Kind(raw []byte) jsontext.Kind { return jsontext.Value(raw).Kind() }

// Get returns a member's value, or nil.
func (o Object) Get(name string) json.RawMessage {
	for _, member := range o {
		if string(member.Name) == name {
			return member.Value
		}
	}
	return nil
}

// Text returns a member that is a string, or "".
func (o Object) Text(name string) string { return Text(o.Get(name)) }

// Object returns a member that is an object, or nil.
func (o Object) Object(name string) Object { return ObjectOf(o.Get(name)) }

// True reports whether a member is true.
func (o Object) True(name string) bool { return string(o.Get(name)) == "true" }

// Without returns the object without the named members, in any letter case. It leaves o as it is.
func (o Object) Without(names ...string) Object {
	isNamed := func(m Member) bool { return m.Among(names...) }
	if !slices.ContainsFunc(o, isNamed) {
		return slices.Clip(o)
	}
	return slices.DeleteFunc(slices.Clone(o), isNamed)
}

// Among reports whether the member has one of the names, in any letter case.
func (m Member) Among(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return casefold.EqualBytes(m.Name, []byte(name)) })
}

// With returns an object in which name has value, or is absent if value is empty. It leaves o as it is.
func (o Object) With(name string, value json.RawMessage) Object {
	o = o.Without(name)
	if len(value) == 0 {
		return o
	}
	return append(o, Member{[]byte(name), value})
}

// JSON writes the members that have a value. It copies the values without reading them again: they are valid already,
// they must keep their bytes, and an encoder's second pass over a large result would be much of the call's cost.
func (o Object) JSON() json.RawMessage {
	size := len("{}")
	for _, member := range o {
		size += len(member.Name) + len(`"":,`) + len(member.Value)
	}
	out := append(make([]byte, 0, size), '{')
	for _, member := range o {
		if len(member.Value) == 0 {
			continue
		}
		out, _ = jsontext.AppendQuote(strictjson.Separate(out), member.Name) // Invalid UTF-8 is mended.
		out = append(out, ':')
		out = append(out, member.Value...)
	}
	return append(out, '}')
}

// Array writes items as an array.
func Array(items []json.RawMessage) json.RawMessage {
	size := len("[]")
	for _, item := range items {
		size += len(item) + len(",")
	}
	out := append(make([]byte, 0, size), '[')
	for _, item := range items {
		out = append(strictjson.Separate(out), item...)
	}
	return append(out, ']')
}

// Quote writes text as a JSON string.
func Quote(text string) json.RawMessage { return strictjson.AppendString(nil, text) }

// Text returns the string that a value from this package holds, or "" if it is no string.
func Text(raw json.RawMessage) string {
	if len(raw) < 2 || raw[0] != '"' {
		return ""
	}
	return string(strictjson.Unquote(raw))
}
