package mcpwire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/internal/text/casefold"
)

// Limits on a client's envelope.
const (
	maxMembers  = 128
	maxIDLength = 1024
)

// A Message is a JSON-RPC request, notification or response. It refers to the bytes that it was read from.
type Message struct {
	// ID keeps its bytes, and is nil in a notification.
	ID     json.RawMessage
	Method string
	// Body has the members of the params or the result, and Raw has its bytes.
	Body Object
	Raw  json.RawMessage
	// Meta is a client's _meta.
	Meta  Object
	Error *Error
}

// IsRequest reports whether the message wants a response.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// ParseServer reads a server's message. After an error, the message has as much of its id and method as was sure.
func ParseServer(data []byte) (*Message, *Error) {
	var room [4]Member
	message, _, fault := parse(data, room[:0])
	return message, fault
}

// ParseClient is [ParseServer] for a client's message, which must have one reading only.
// The params' "arguments" are left to the gate, so that a call with malformed ones is answered as a call.
func ParseClient(data []byte) (*Message, *Error) {
	var room [4]Member
	message, envelope, fault := parse(data, room[:0])
	if fault != nil {
		return message, fault
	}
	meta := message.Body.Get("_meta")
	message.Meta = ObjectOf(meta)
	err := unambiguous(envelope, envelopeNames, "params", "result")
	if err == nil {
		err = unambiguous(message.Body, paramNames, "arguments")
	}
	if err == nil {
		err = unambiguous(message.Meta, metaNames)
	}
	if err == nil && message.Meta == nil && meta != nil && Kind(meta) != 'n' {
		err = errors.New(`"_meta" must be an object`)
	}
	if err != nil {
		return message, &Error{Code: CodeInvalidRequest, Message: err.Error()}
	}
	return message, nil
}

func parse(data []byte, envelope Object) (*Message, Object, *Error) {
	message, isObject := new(Message), Kind(data) == '{'
	err := strictjson.Scan(data, func(d *jsontext.Decoder) (err error) {
		if !isObject {
			return d.SkipValue()
		}
		envelope, err = readMembers(d, data, envelope, &message.Body)
		return err
	}, lenient...)
	message.ID = soleID(envelope)
	message.Method = envelope.Text("method")
	switch {
	case err != nil:
		return message, nil, &Error{Code: CodeParse, Message: "the message is not JSON: " + err.Error()}
	case !isObject:
		return message, nil, &Error{Code: CodeInvalidRequest, Message: "a JSON-RPC message must be an object"}
	}
	if err := message.fill(envelope); err != nil {
		return message, nil, &Error{Code: CodeInvalidRequest, Message: err.Error()}
	}
	return message, envelope, nil
}

// soleID returns the id if there is just one, and it can be sent back.
func soleID(envelope Object) (id json.RawMessage) {
	for _, member := range envelope {
		if member.Among("id") {
			if id != nil || string(member.Name) != "id" {
				return nil
			}
			id = member.Value
		}
	}
	if !IsID(id) {
		return nil
	}
	return id
}

// IsID reports whether raw may be a request's id or a progress token.
func IsID(raw json.RawMessage) bool {
	return len(raw) <= maxIDLength && (Kind(raw) == '0' || Kind(raw) == '"' && jsontext.Value(raw).IsValid())
}

// SameID reports whether two ids are equal. Strings may be escaped differently, and never equal numbers.
func SameID(a, b json.RawMessage) bool {
	return bytes.Equal(a, b) || Kind(a) == '"' && Kind(b) == '"' && Text(a) == Text(b)
}

func (m *Message) fill(envelope Object) error {
	if err := errors.Join(envelope.distinct(), m.Body.distinct()); err != nil {
		return err
	}
	id, params := envelope.Get("id"), envelope.Get("params")
	result, failure := envelope.Get("result"), envelope.Get("error")
	m.Error = ParseError(failure)
	switch {
	case envelope.Text("jsonrpc") != "2.0":
		return errors.New(`"jsonrpc" must be "2.0"`)
	case id != nil && m.ID == nil && (m.Error == nil || Kind(id) != 'n'):
		return fmt.Errorf(`"id" must be one string or number of at most %d bytes`, maxIDLength)
	case envelope.Get("method") != nil:
		if m.Method == "" || result != nil || failure != nil {
			return errors.New(`a request needs a "method" that is a string, and has no "result" or "error"`)
		}
		if m.Body != nil {
			m.Raw = params
		} else if params != nil && Kind(params) != 'n' {
			return errors.New(`"params" must be an object`)
		}
	case params == nil && m.Error != nil && (result == nil || Kind(result) == 'n'):
	case params == nil && m.ID != nil && m.Body != nil && (failure == nil || Kind(failure) == 'n'):
		m.Raw = result
	default:
		return errors.New(`a message needs a "method", or else an "id" and either a "result" object or an "error"`)
	}
	return nil
}

var (
	envelopeNames = []string{"jsonrpc", "id", "method", "params", "result", "error"}
	paramNames    = []string{"name", "arguments", "_meta", "uri", "cursor", "requestState", "inputResponses"}
	metaNames     = []string{"progressToken", MetaVersion, MetaCapabilities}
)

// unambiguous refuses what a reader that ignores letter case, or mends bad text, would read differently.
// It does not look inside the members named in except.
func unambiguous(object Object, known []string, except ...string) error {
	if len(object) > maxMembers {
		return fmt.Errorf("an object in the envelope has more than %d keys", maxMembers)
	}
	folded := make([]string, 0, 8)
	for _, member := range object {
		key := casefold.Key(string(member.Name))
		twin := slices.Contains(folded, key)
		folded = append(folded, key)
		exact := slices.Contains(known, string(member.Name))
		if twin || !exact && member.Among(known...) {
			return fmt.Errorf("the key %.100q differs from another only by letter case", string(member.Name))
		}
		if !exact && bytes.ContainsRune(member.Name, utf8.RuneError) {
			return errors.New("a key is not valid Unicode")
		}
		// The lenient scan lets through only repeated keys, escaped surrogates and invalid UTF-8.
		doubtful := func() bool { return bytes.ContainsAny(member.Value, `{\`) || !utf8.Valid(member.Value) }
		if !slices.Contains(except, string(member.Name)) && doubtful() {
			if err := strictjson.Scan(member.Value, (*jsontext.Decoder).SkipValue); err != nil {
				return fmt.Errorf("in %.100q: %w", string(member.Name), err)
			}
		}
	}
	return nil
}

// jsonRPC is what every message begins with.
var jsonRPC = Member{[]byte("jsonrpc"), Quote("2.0")}

// Request writes a request, or a notification if id is nil.
func Request(id json.RawMessage, method string, params json.RawMessage) []byte {
	return Object{jsonRPC, {[]byte("id"), id}, {[]byte("method"), Quote(method)}, {[]byte("params"), params}}.JSON()
}

// Response writes a response.
func Response(id, result json.RawMessage) []byte {
	return Object{jsonRPC, {[]byte("id"), id}, {[]byte("result"), result}}.JSON()
}

// ErrorResponse writes an error response. A nil id is written as null.
func ErrorResponse(id json.RawMessage, fault *Error) []byte {
	if id == nil {
		id = json.RawMessage("null")
	}
	return Object{jsonRPC, {[]byte("id"), id}, {[]byte("error"), fault.JSON()}}.JSON()
}

// TextBlock writes a block of content that says text.
func TextBlock(text string) json.RawMessage {
	return Object{}.With("type", Quote("text")).With("text", Quote(text)).JSON()
}

// Failure writes a tool result that says text and is an error. fault may be nil.
func Failure(text string, fault *Error) json.RawMessage {
	result := Object{}.
		With("content", Array([]json.RawMessage{TextBlock(text)})).
		With("isError", json.RawMessage("true"))
	if fault != nil {
		result = result.With("_meta", Object{}.With(MetaError, fault.JSON()).JSON())
	}
	return result.JSON()
}
