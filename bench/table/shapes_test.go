package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/testing/gatetest"
)

// A shape is a kind of large argument: items between an opening and a closing text. %[1]d is an item's number.
type shape struct{ name, schema, opening, item, closing string }

var shapes = []shape{
	{"string", `{"type":"string"}`, `"`, `Line %[1]d of a file, with \"quotes\".\n`, `"`},
	{"numbers", `{"type":"array","items":{"type":"number"}}`, `[`, `-0.%[1]d7,`, `0]`},
	{"keys", `{"type":"object","additionalProperties":{"type":"string"}}`, `{`, `"key-%[1]d":"value %[1]d",`, `"end":""}`},
	{
		"trees", `{"type":"array","items":{"$ref":"#/$defs/tree"}}`,
		`[`, strings.Repeat(`{"n":%[1]d,"parts":[`, 30) + strings.Repeat(`]}`, 30) + `,`, `{}]`,
	},
	{
		"spaced", `{"type":"array","items":{"properties":{"id":{"type":"integer"},"email":{"type":"string"},"city":{}}}}`,
		`[`, `{"id": %[1]d, "email": "user%[1]d@example.com", "city": "Z\u00fcrich", "paid": true, "total": %[1]d.25}, `, `{}]`,
	},
}

func (s shape) arguments(size int) []byte {
	args := []byte(`{"record_id":"case-00000","data":` + s.opening)
	for i := 1; len(args) < size; i++ {
		args = fmt.Appendf(args, s.item, i)
	}
	return append(args, s.closing+"}"...)
}

func (s shape) measure(b *testing.B, size int, effect callbound.Effect) {
	tool := export{}.toolSet(b)[0]
	tool.Schema = []byte(`{"type":"object","properties":{"record_id":{"type":"string"},"data":` + s.schema + `},
		"$defs":{"tree":{"properties":{"n":{"type":"integer"},"parts":{"items":{"$ref":"#/$defs/tree"}}}}}}`)
	if effect == callbound.Write {
		writing(&tool)
	}
	gate := must(callbound.New(callbound.Options{Journal: new(gatetest.Journal)}, tool))
	call := callbound.Call{Caller: gatetest.Caller(subject(0)), Tool: tool.Name, Args: s.arguments(size)}
	for b.Loop() {
		if outcome := gate.Call(b.Context(), call); outcome.Status != callbound.Succeeded {
			b.Fatal(outcome.Status, outcome.Message, outcome.Errors)
		}
	}
}

func BenchmarkShape(b *testing.B) {
	for _, s := range shapes {
		b.Run(s.name+"/1MB", func(b *testing.B) { s.measure(b, 1_000_000, callbound.Read) })
		b.Run(s.name+"/1MB,write", func(b *testing.B) { s.measure(b, 1_000_000, callbound.Write) })
		if s.name != "trees" && s.name != "spaced" { // These would be past the limit on values.
			b.Run(s.name+"/10MB", func(b *testing.B) { s.measure(b, 10_000_000, callbound.Read) })
		}
	}
}
