package schema

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/callbound/callbound/internal/strictjson"
)

// A generator turns bytes into small schemas and values, from so few names and numbers that they often meet.
type generator struct{ bytes []byte }

func (g *generator) below(n int) int {
	if len(g.bytes) == 0 {
		return 0
	}
	next := int(g.bytes[0])
	g.bytes = g.bytes[1:]
	return next % n
}

func (g *generator) word(words string) string {
	choices := strings.Fields(words)
	return choices[g.below(len(choices))]
}

func (g *generator) name() string { return g.word("a b c ab") }

func (g *generator) number() any {
	return json.Number(g.word("0 1 2 1.0 -1 0.5 2e0 10 0.1 0.3 9007199254740992 9007199254740993"))
}

func (g *generator) list(item func() any) []any {
	items := []any{item()}
	for range g.below(3) {
		items = append(items, item())
	}
	return items
}

func (g *generator) object(name func() string, member func() any) Object {
	object := Object{}
	for range g.below(4) {
		object[name()] = member()
	}
	return object
}

func (g *generator) value(depth int) any {
	part := func() any { return g.value(depth - 1) }
	switch kind := g.below(8); {
	case kind == 0:
		return parse(g.word(`null true false [] "" "é😀"`))
	case kind == 1:
		return g.name()
	case kind == 2 || depth == 0:
		return g.number()
	case kind < 5:
		return g.list(part)
	default:
		return g.object(g.name, part)
	}
}

func (g *generator) schema(depth int, draft int) any {
	if depth == 0 || g.below(8) == 0 {
		return parse(g.word(`true false {"type":"integer"} {"type":"string"} {"const":1} {"required":["a"]}`))
	}
	sub := func() any { return g.schema(depth-1, draft) }
	pattern := func() string { return g.word("^a b$ ^.$ [bc]") }
	schema := Object{}
	for range 1 + g.below(3) {
		switch g.below(13) {
		case 0:
			schema["type"] = parse(g.word(`"object" "array" "number" "integer" "string" ["object","null"] ["array","boolean"]`))
		case 1:
			schema[g.word("const enum")] = []any{g.value(1)}
		case 2:
			schema[g.word("minimum maximum exclusiveMinimum exclusiveMaximum multipleOf")] = g.number()
		case 3:
			keyword := g.word("minLength maxLength minItems maxItems minProperties maxProperties minContains maxContains")
			schema[keyword] = json.Number(g.word("0 1 2"))
		case 4:
			schema["pattern"], schema["uniqueItems"] = pattern(), true
		case 5:
			schema["required"] = []any{g.name()}
			schema[g.word("dependentRequired dependencies")] = Object{g.name(): []any{g.name()}}
		case 6:
			schema[g.word("properties properties dependentSchemas dependencies")] = g.object(g.name, sub)
		case 7:
			schema["patternProperties"] = g.object(pattern, sub)
		case 8:
			schema[g.word("additionalProperties unevaluatedProperties propertyNames not")] = sub()
		case 9:
			schema[g.word("items contains unevaluatedItems additionalItems")] = sub()
		case 10:
			keyword := g.word("allOf anyOf oneOf prefixItems")
			if keyword == "prefixItems" && draft < 2020 {
				keyword = "items"
			}
			schema[keyword] = g.list(sub)
		case 11:
			schema["if"], schema[g.word("then else")] = sub(), sub()
		case 12:
			schema["$ref"] = g.word("#/definitions/d #/definitions/d #")
		}
	}
	if schema["$ref"] != nil && draft == 7 {
		// Draft 7 ignores what stands beside a reference, and the library heeds "const" there all the same.
		return Object{"$ref": schema["$ref"]}
	}
	return schema
}

// compare holds the validator to the library's own, and a View to the values that are valid.
// It returns how many values fitted, and how many did not.
func compare(t *testing.T, seed []byte) (valid, invalid int) {
	g := &generator{seed}
	draft := []int{2020, 2019, 7}[g.below(3)]
	root := asObject(g.schema(3, draft))
	root["definitions"] = Object{"d": g.schema(2, draft)}
	root["$schema"] = map[int]*jsonschema.Draft{
		2020: jsonschema.Draft2020, 2019: jsonschema.Draft2019, 7: jsonschema.Draft7,
	}[draft].String()
	doc := must(strictjson.Append(nil, root))

	ours, err := Compile(doc)
	if mended := Mend(doc); !slices.Equal(Mend(mended), mended) || err == nil && !slices.Equal(mended, doc) {
		t.Fatalf("%s is mended to %s, and then to %s", doc, mended, Mend(mended))
	}
	if err != nil {
		return 0, 0 // It has a circle of references, or a keyword's value is out of range.
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource(base, parse(string(doc))); err != nil {
		t.Fatal(err)
	}
	theirs := compiler.MustCompile(base)
	for range 8 {
		value := g.value(3)
		problems, want := ours.Check(value), theirs.Validate(value)
		if (problems == nil) != (want == nil) {
			t.Fatalf("schema %s\nvalue %s\nours: %v\nthe library's: %v", doc, text(value), problems, want)
		}
		if problems != nil {
			invalid++
			continue
		}
		valid++
		if why := ruledOut(NewView(root), value); why != "" {
			t.Fatalf("schema %s\nvalue %s is valid, and the view rules out %s", doc, text(value), why)
		}
	}
	return valid, invalid
}

func ruledOut(view View, value any) (why string) {
	switch v := value.(type) {
	case []any:
		if view.Excludes("array") {
			return "an array"
		}
		for _, item := range v {
			why += ruledOut(view.Items(), item)
		}
	case Object:
		if view.Excludes("object") {
			return "an object"
		}
		names, closed := view.Names()
		for name, member := range v {
			if closed && !slices.Contains(names, name) {
				return fmt.Sprintf("the member %q", name)
			}
			why += ruledOut(view.Member(name), member)
		}
	}
	return why
}

func randomBytes(seed uint64) []byte {
	bytes := make([]byte, 400)
	random := rand.New(rand.NewPCG(seed, 1))
	for i := range bytes {
		bytes[i] = byte(random.Uint32())
	}
	return bytes
}

func TestGeneratedSchemasAgreeWithTheLibrary(t *testing.T) {
	valid, invalid := 0, 0
	for seed := range uint64(3000) {
		fitted, failed := compare(t, randomBytes(seed))
		valid, invalid = valid+fitted, invalid+failed
	}
	if t.Logf("%d valid values, %d invalid", valid, invalid); min(valid, invalid) < 3000 {
		t.Error("too few values of one kind were compared")
	}
}

func FuzzCheck(f *testing.F) {
	for seed := range uint64(50) {
		f.Add(randomBytes(seed))
	}
	f.Fuzz(func(t *testing.T, seed []byte) { compare(t, seed) })
}
