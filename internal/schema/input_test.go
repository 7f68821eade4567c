package schema

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/internal/text/casefold"
)

const draft7 = `"$schema":"http://json-schema.org/draft-07/schema#",`

func input(schema string, o Options) *Input { return must(CompileInput([]byte(schema), o)) }

func object(text string) map[string]any { return parse(text).(map[string]any) }

func text(value any) string { return string(must(strictjson.Marshal(value))) }

type calls map[string]string

// expect takes, by arguments, a part of the problems as "path: message", or "" for a valid call.
func expect(t *testing.T, in *Input, want calls) {
	t.Helper()
	for args, part := range want {
		var lines []string
		problems := in.Check(object(args))
		if sooner := in.CheckWithKeys(object(args), must(strictjson.ParseDocument([]byte(args))).Keys); !slices.Equal(sooner, problems) {
			t.Errorf("%s: got %v with its keys, and %v without", args, sooner, problems)
		}
		for _, p := range problems {
			lines = append(lines, p.Path+": "+p.Message+"\n")
		}
		if got := strings.Join(lines, ""); !strings.Contains(got, part) || (got == "") != (part == "") {
			t.Errorf("%.200s:\n got %swant %s", args, got, part)
		}
	}
}

// expectPublished also holds the published schema to the same verdicts.
func expectPublished(t *testing.T, in *Input, want calls) {
	t.Helper()
	expect(t, in, want)
	published, err := Compile(in.Published())
	if err != nil || object(string(in.Published()))["type"] != "object" {
		t.Fatalf("%s: %v", in.Published(), err)
	}
	for args, part := range want {
		if problems := published.Check(parse(args)); (problems == nil) != (part == "") {
			t.Errorf("%s against %s: %v", args, in.Published(), problems)
		}
	}
}

func TestClosing(t *testing.T) {
	const a = `{"properties":{"dryRun":{"type":"boolean"}}}`
	for _, schema := range []string{
		a, `{"allOf":[` + a + `]}`, `{"anyOf":[` + a + `,{"required":["b"],"additionalProperties":false}]}`, `{"oneOf":[` + a + `]}`,
		`{"if":true,"then":` + a + `}`, `{"patternProperties":{"^dryR":{"type":"boolean"}}}`,
		`{"$ref":"#/definitions/T","definitions":{"T":` + a + `}}`, `{` + draft7 + `"$ref":"#/definitions/T","definitions":{"T":` + a + `}}`,
	} {
		in := input(schema, Options{})
		expectPublished(t, in, calls{`{"dryRun":true}`: "", `{"dry_run":true}`: `/dry_run: "dry_run" is not a known property`, `{"dryRun":1}`: "must be a boolean"})
		if strings.Contains(schema, "$ref") && object(string(in.Published()))["$ref"] != "#/definitions/T" {
			t.Errorf("the reference is gone from %s", in.Published())
		}
		expectPublished(t, input(schema, Options{Open: true}), calls{`{"other":1}`: ""})
	}
	for _, schema := range []string{`{"type":"object"}`, `true`, `{"properties":{"a":{}},"additionalProperties":true}`, `{"properties":{},"unevaluatedProperties":{}}`} {
		in := input(schema, Options{})
		if expectPublished(t, in, calls{`{"other":1}`: ""}); in.Names() != nil {
			t.Errorf("%s has only %v", schema, in.Names())
		}
	}
	expectPublished(t, input(``, Options{}), calls{`{}`: "", `{"a":1}`: "there are none"})
	expectPublished(t, input(`{"properties":{"a":{"properties":{}}},"required":["b"]}`, Options{}), calls{`{"a":{"x":1},"b":1}`: ""})
	expectPublished(t, input(`{"properties":{},"not":{"required":["a","b"]}}`, Options{}), calls{`{"a":1}`: "not a known"})
}

func TestCaseTwins(t *testing.T) {
	expect(t, input(`{"additionalProperties":true,"not":{"required":["admin"]},"properties":{"name":{},"key":{},"x":{},"X":{},
		"labels":{"additionalProperties":{"properties":{"id":{}}}},"child":{"$ref":"#"},
		"list":{"prefixItems":[{}],"items":{"anyOf":[{},{"properties":{"id":{}}}]}},"more":{"patternProperties":{"^p":{"required":["id"]}}}}}`, Options{}), calls{
		`{"name":"view","NAME":"purge"}`: `/NAME: "NAME" differs only by letter case from "name"`,
		`{"Name":1}`:                     "letter case",
		`{"\u212aey":1}`:                 "letter case",
		`{"Admin":true}`:                 "letter case",
		`{"x":1,"X":2}`:                  "",
		`{"labels":{"a":{},"A":{}}}`:     "",
		`{"labels":{"a":{"ID":1}}}`:      "/labels/a/ID:",
		`{"child":{"child":{"kEy":1}}}`:  "/child/child/kEy:",
		`{"list":[{"ID":1},{"Id":1}]}`:   "/list/1/Id:",
		`{"list":[{"ID":1}]}`:            "",
		`{"more":{"p":{"id":1,"ID":2}}}`: "/more/p/ID:",
		`{"other":{"name":1,"NAME":2}}`:  "",
	})
	for r := range rune(0x20000) {
		if twin := unicode.SimpleFold(r); casefold.Key(string(r)) != casefold.Key(string(twin)) {
			t.Errorf("%U and %U fold apart", r, twin)
		}
	}
}

func TestHidden(t *testing.T) {
	const body = `{"properties":{"tenant":{"type":"string","default":"x"},"id":{"$ref":"#HERE/properties/tenant"}},"required":["tenant","id"],"additionalProperties":false}`
	for _, schema := range []string{
		strings.Replace(body, "HERE", "", 1),
		`{"allOf":[` + strings.Replace(body, "HERE", "/allOf/0", 1) + `]}`,
		`{` + draft7 + `"$ref":"#/definitions/T","definitions":{"T":` + strings.Replace(body, "HERE", "/definitions/T", 1) + `}}`,
	} {
		in := input(schema, Options{Hidden: []string{"tenant"}})
		expectPublished(t, in, calls{
			`{"id":"a"}`: "", `{"id":1}`: "must be a string", `{"id":"a","tenant":"b"}`: "is filled in for you", `{"id":"a","Tenant":"b"}`: "is filled in for you",
			`{"id":"a","tenan":1}`: `use only "id"`,
		})
		args := object(`{"id":"a"}`)
		if in.Check(args); len(args) != 1 || strings.Contains(string(in.Published()), "tenant") || !slices.Equal(in.Names(), []string{"id", "tenant"}) {
			t.Errorf("args %v, names %v, published %s", args, in.Names(), in.Published())
		}
		if problems := must(Compile(in.Full())).Check(parse(`{"id":"a","tenant":"b"}`)); problems != nil || !in.Declares("tenant") || in.Declares("other") {
			t.Errorf("%s: %v", in.Full(), problems)
		}
		if in.CheckFilled("tenant", "a") != nil || in.CheckFilled("tenant", parse(`1`)) == nil || in.CheckFilled("other", "a") == nil {
			t.Errorf("%s: CheckFilled is wrong", schema)
		}
	}
	expect(t, input(`{"type":"object"}`, Options{Hidden: []string{"tenant"}}), calls{`{"TENANT":1}`: "filled in", `{"a":{"tenant":1}}`: ""})
	expect(t, input(`{"properties":{"tenant":{},"child":{"$ref":"#"}},"required":["tenant"]}`, Options{Hidden: []string{"tenant"}}), calls{`{"child":{}}`: "/child/tenant:"})
}

func TestDefaults(t *testing.T) {
	const schema = `{"$defs":{"d":{"default":[{"n":1}]}},"properties":{"a":{"$ref":"#/$defs/d"},"null":{"type":"string","default":null},
		"wrong":{"type":"integer","default":"x"},"page":{"default":1},"cursor":{},"nested":{"properties":{"n":{"default":1}}}}%s}`
	for _, test := range []struct {
		extra, args, want string
		options           Options
	}{
		{"", `{"nested":{}}`, `{"a":[{"n":1}],"nested":{},"page":1}`, Options{}},
		{"", `{"a":null,"page":2}`, `{"a":null,"page":2}`, Options{}},
		{"", `{}`, `{}`, Options{NoDefaults: true}},
		{`,"not":{"required":["page","cursor"]}`, `{"cursor":1}`, `{"a":[{"n":1}],"cursor":1}`, Options{}},
		{`,"maxProperties":1`, `{}`, `{"a":[{"n":1}]}`, Options{}},
		{"", `{"a":1}`, `{"a":1,"page":7}`, Options{Tighten: []byte(`{"properties":{"page":{"default":7}}}`)}},
	} {
		in := input(fmt.Sprintf(schema, test.extra), test.options)
		for range 2 {
			args := object(test.args)
			if problems := in.Check(args); problems != nil || text(args) != test.want {
				t.Errorf("%s became %s (%v), want %s", test.args, text(args), problems, test.want)
			}
			if list, ok := args["a"].([]any); ok {
				clear(list[0].(map[string]any))
			}
		}
	}
}

func TestTighten(t *testing.T) {
	const schema = `{%s"properties":{"n":{"type":"integer","minimum":0,"maximum":100},"m":{"$ref":"#/properties/n"},"s":{"enum":["a","b","c"]},
		"o":{"properties":{"x":{}},"additionalProperties":{"type":"string"}},"l":{"items":{"pattern":"^a"}}}}`
	for _, dialect := range []string{"", draft7} {
		for tighten, want := range map[string]calls{
			`{"properties":{"n":{"minimum":-5,"maximum":10}},"required":["n"]}`:               {`{"n":10,"m":50}`: "", `{"n":11}`: "at most 10", `{"n":-1}`: "at least 0", `{}`: "required"},
			`{"properties":{"m":{"maximum":10}}}`:                                             {`{"n":50,"m":10}`: "", `{"m":11}`: "at most 10", `{"m":"1"}`: "came as a string"},
			`{"properties":{"s":{"enum":["b","z"]},"n":false}}`:                               {`{"s":"b"}`: "", `{"s":"a"}`: "one of", `{"s":"z"}`: "one of", `{"n":1}`: "not allowed"},
			`{"properties":{"o":{"properties":{"y":{"maxLength":1}}}}}`:                       {`{"o":{"y":"a"}}`: "", `{"o":{"y":1}}`: "a string", `{"o":{"y":"ab"}}`: "at most 1"},
			`{"properties":{"l":{"items":{"pattern":"z$"}}}}`:                                 {`{"l":["az"]}`: "", `{"l":["a"]}`: "z$", `{"l":["z"]}`: "^a"},
			`{"properties":{"n":{}},"additionalProperties":false}`:                            {`{"n":1}`: "", `{"m":1}`: "not a known"},
			`{"properties":{"n":{"$ref":"#/definitions/x"}},"definitions":{"x":{"const":3}}}`: {`{"n":3}`: "", `{"n":4}`: "must be 3"},
			`{"if":{"required":["s"]},"then":{"required":["n"]}}`:                             {`{}`: "", `{"s":"a"}`: "required"},
		} {
			expectPublished(t, input(fmt.Sprintf(schema, dialect), Options{Tighten: []byte(tighten)}), want)
		}
	}
	in := input(`{"type":"object","properties":{"z":{"type":"integer","default":100,"maximum":1000},"a":{"type":"string"}}}`, Options{Tighten: []byte(`{"properties":{"z":{"maximum":10}}}`)})
	expectPublished(t, in, calls{`{}`: "/z: must be given, because its default does not fit", `{"z":10}`: ""})
	if want := `{"type":"object","properties":{"z":{"type":"integer","maximum":10},"a":{"type":"string"}},"additionalProperties":false,"required":["z"]}`; string(in.Published()) != want {
		t.Errorf("got %s", in.Published())
	}
	expect(t, input(`{"properties":{"o":{}}}`, Options{Tighten: []byte(`{"properties":{"o":{"properties":{"force":{"const":false}}}}}`)}), calls{`{"o":{"Force":true}}`: "letter case"})
}

func TestWithEnums(t *testing.T) {
	for _, test := range []struct{ property, offered, want string }{
		{`{"type":"string"}`, `["a",7,"a",null]`, `{"type":"string","enum":["a","7"]}`},
		{`{"type":"integer"}`, `["9007199254740993","x"]`, `{"type":"integer","enum":[9007199254740993]}`},
		{`{"enum":["a","b"]}`, `["b","c"]`, `{"enum":["b"]}`},
		{`{"type":["string","null"]}`, `["a"]`, `{"type":["string","null"],"enum":["a",null]}`},
		{`{"type":"string"}`, `[]`, `{"type":"string","not":{}}`},
		{`{"type":"array","items":{"type":"string"}}`, `["a",7]`, `{"type":"array","items":{"type":"string","enum":["a","7"]}}`},
		{`{"type":"array","maxItems":5}`, `[]`, `{"type":"array","maxItems":0}`},
		{`{"type":["string","array"]}`, `["a"]`, `{"type":["string","array"],"anyOf":[{"enum":["a"]},{"items":{"enum":["a"]},"type":"array"}]}`},
	} {
		in := input(`{"type":"object","properties":{"id":`+test.property+`}}`, Options{})
		before := string(in.Published())
		got := string(in.WithEnums(map[string][]any{"id": parse(test.offered).([]any)}))
		if want := strings.Replace(before, test.property, test.want, 1); got != want || string(in.Published()) != before {
			t.Errorf(" got %s\nwant %s", got, want)
		}
	}
	in := input(`{`+draft7+`"$ref":"#/definitions/T","definitions":{"s":{"type":"string"},"T":{"properties":{"id":{"$ref":"#/definitions/s"},"other":{"$ref":"#/definitions/T/properties/id"}}}}}`, Options{})
	offered := must(Compile(in.WithEnums(map[string][]any{"id": {"a"}})))
	if offered.Check(parse(`{"id":"a","other":"b"}`)) != nil || offered.Check(parse(`{"id":"b"}`)) == nil {
		t.Errorf("got %s", in.WithEnums(map[string][]any{"id": {"a"}}))
	}
}

func TestSchemasThatAreRefused(t *testing.T) {
	var chain strings.Builder
	for i := range 1500 {
		fmt.Fprintf(&chain, `"%d":{"$ref":"#/$defs/%d"},`, i, i+1)
	}
	for _, test := range []struct{ schema, tighten, want string }{
		{`{"$ref":"#/$defs/0","$defs":{` + chain.String() + `"1500":{}}}`, "", "too entangled"},
		{`{"allOf":[` + strings.Repeat("true,", maxSubschemas) + `{}]}`, "", "more than 20000"},
		{`{"properties":{"n":{"type":"int"}}}`, "", "/properties/n/type"},
		{`{"properties":{"n":{"pattern":"("}}}`, "", "/properties/n/pattern"},
		{`{"properties":{"n":{"pattern":"\\p{L}\\_"}}}`, "", "/properties/n/pattern"},
		{`{"$ref":"https://schemas.example/a.json"}`, "", "nothing is fetched"},
		{`{"$ref":"file:///schema.json"}`, "", "nothing is fetched"},
		{`{"$ref":"other.json"}`, "", `"other.json", and nothing is fetched`},
		{`{"$schema":"https://schemas.example/mine"}`, "", "nothing is fetched"},
		{`{"$ref":"#/$defs/missing"}`, "", "#/$defs/missing"},
		{`{"allOf":[{"$ref":"#"}]}`, "", "circle"},
		{`{"type":"array"}`, "", "takes no object"},
		{`{"type":"object","type":"object"}`, "", "twice"},
		{`{"if":{"properties":{"hidden":{"const":1}}},"then":{}}`, "", `tests "hidden"`},
		{`{"properties":{"amount":{}}}`, `{"properties":{"amuont":{"maximum":1}}}`, `did you mean "amount"`},
		{`{"properties":{"amount":{}}}`, `{"amount":{"maximum":1}}`, "would be ignored"},
		{`{"properties":{"amount":{}}}`, `{"properties":{"amount":{"max":1}}}`, `"max" at "#/properties/amount"`},
		{`{"properties":{"amount":{}}}`, `{` + draft7 + `"required":["amount"]}`, "dialect"},
	} {
		_, err := CompileInput([]byte(test.schema), Options{Tighten: []byte(test.tighten), Hidden: []string{"hidden"}})
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%.200s: got %v, want %s", test.schema, err, test.want)
		}
	}
}
