package strictjson

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// A Document is a parsed value, with what spares later steps another pass over it. It refers to the text that it
// was read from. If Value is an object, its members may be added, deleted or replaced. Before anything inside
// a member is changed in place, [Document.Edit] must be called.
type Document struct {
	Value any
	// Keys has the distinct keys that the text had, at any depth. It is nil if there were many.
	Keys []string

	members []member
	// edited names the members whose text may be out of date.
	edited []string
}

// A member of a document's outermost object is kept as it was read.
type member struct {
	name  string
	value any
	text  []byte
	// spaced means that text has white space between its tokens.
	spaced bool
}

// ParseDocument reads as [Parse] does.
func ParseDocument(data []byte) (doc Document, err error) {
	keep := func(r *reader, name string) (any, error) {
		start := r.decoder.InputOffset()
		sizeBefore := r.compactSize
		value, err := r.parseValue()
		text := bytes.TrimLeft(data[start:r.decoder.InputOffset()], ": \t\r\n")
		spaced := len(text)+len(",") != r.compactSize-sizeBefore
		doc.members = append(doubledIfFull(doc.members), member{name, value, text, spaced})
		return value, err
	}
	err = scan(data, func(r *reader) error {
		if r.decoder.PeekKind() == '{' {
			doc.members = make([]member, 0, 4)
			doc.Value, err = r.parseObject(keep)
		} else {
			doc.Value, err = r.parseValue()
		}
		if !r.names.incomplete {
			doc.Keys = slices.Clone(r.names.list)
		}
		return err
	}, findsDuplicates...)
	if err != nil {
		return Document{}, err
	}
	return doc, nil
}

// Edit notes that something inside a member may be changed in place.
func (d *Document) Edit(name string) {
	object, _ := d.Value.(map[string]any)
	switch object[name].(type) {
	case []any, map[string]any:
		if !slices.Contains(d.edited, name) {
			d.edited = append(d.edited, name)
		}
	}
}

// AppendLike gives the same bytes as the function [AppendLike], with the document's text as the model.
// A member that is still as it was read is written from its text.
func (d *Document) AppendLike(dst []byte, object map[string]any) (_ []byte, err error) {
	dst = append(dst, '{')
	written := make([]string, 0, 8)
	for _, m := range d.members {
		value, present := object[m.name]
		if !present {
			continue
		}
		written = append(doubledIfFull(written), m.name)
		dst = append(AppendString(Separate(dst), m.name), ':')
		switch {
		case !identical(value, m.value) || slices.Contains(d.edited, m.name):
			dst, err = AppendLike(dst, value, m.text)
		case m.spaced || hasOptionalEscape(m.text):
			dst, err = jsontext.AppendFormat(dst, m.text, findsDuplicates...)
		default:
			dst = append(dst, m.text...)
		}
		if err != nil {
			return nil, err
		}
	}
	return appendOthers(dst, object, written)
}

// hasOptionalEscape reports whether valid JSON has an escape that [AppendString] might not use.
func hasOptionalEscape(text []byte) bool {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return false
		}
		if escaped := text[i+1]; escaped == 'u' || escaped == '/' {
			return true
		}
		text = text[i+2:]
	}
}

// identical reports whether two values are one array or object in memory, or equal scalars.
func identical(value, parsed any) bool {
	switch parsed := parsed.(type) {
	case []any:
		array, ok := value.([]any)
		return ok && len(array) == len(parsed) && (len(array) == 0 || &array[0] == &parsed[0])
	case map[string]any:
		object, ok := value.(map[string]any)
		return ok && reflect.ValueOf(object).Pointer() == reflect.ValueOf(parsed).Pointer()
	default:
		return value == parsed
	}
}
