package strictjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

var readers = sync.Pool{New: func() any { return new(reader) }}

// Scan calls read with a decoder over data, which is strict unless options loosen it, and then refuses trailing data.
// The decoder reads data in place, so the raw values that it returns are slices of data.
func Scan(data []byte, read func(*jsontext.Decoder) error, options ...jsontext.Options) error {
	return scan(data, func(r *reader) error { return read(&r.decoder) }, options...)
}

func scan(data []byte, read func(*reader) error, options ...jsontext.Options) error {
	r := readers.Get().(*reader)
	defer func() {
		r.input = bytes.Buffer{}
		r.decoder.Reset(&r.input)
		readers.Put(r)
	}()
	r.input = *bytes.NewBuffer(data)
	r.compactSize = 0
	r.names.restart()
	r.decoder.Reset(&r.input, options...)
	if err := read(r); err != nil {
		return plain(err)
	}
	if _, err := r.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("there is more data after the JSON value")
	}
	return nil
}

// plain words a decoder's error without the decoder's name.
func plain(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the JSON ends before its value is complete")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return twice(syntax.JSONPointer.LastToken())
		}
		return fmt.Errorf("%w at byte %d", syntax.Err, syntax.ByteOffset)
	}
	return err
}

func twice(key string) error { return fmt.Errorf("the key %.100q appears twice in one object", key) }

// CheckCount refuses data with more than limit values and keys, before they take any memory.
// It leaves other faults to Parse.
func CheckCount(data []byte, limit int) error {
	if len(data) < 2*limit || mostValues(data) <= limit {
		return nil
	}
	count := 0
	_ = Scan(data, func(d *jsontext.Decoder) (err error) {
		for count <= limit && err == nil {
			var token jsontext.Token
			if token, err = d.ReadToken(); err == nil && token.Kind() != '}' && token.Kind() != ']' {
				count++
			}
		}
		return err
	}, findsDuplicates...) // Parse reads a repeated key's value before it refuses the key.
	if count > limit {
		return fmt.Errorf("the JSON has more than %d values and keys", limit)
	}
	return nil
}

// mostValues bounds the values and keys in data without reading it: all but the first follow one of these bytes.
func mostValues(data []byte) int {
	most := 1
	for _, before := range []byte("[{,:") {
		most += bytes.Count(data, []byte{before})
	}
	return most
}

// Unquote returns the text of a string that a decoder has read, which may be a slice of it.
// A lone surrogate becomes U+FFFD.
func Unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted)
	return text
}
