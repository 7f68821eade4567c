package strictjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

// What Parse accepts, a loose reader reads the same way, and both writers give back.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"b":[1,{"z":null,"a":-0.10e+2}],"a":"\u00e9\n"}`, `9007199254740995`, `{"a":1,"a":2}`, `[{"a":{"\u0062":null,"b":null}}]`, `{1:2}`, `{"\udc00":1}`, `[]`, `"\ud800"`, `1 2`,
		`{ "a" : [ ] , "b":{},"c":[[],{"d":1 }],"e":"\/\\u","f":"\n\"","":[true,null]}`,
	} {
		f.Add([]byte(seed), []byte(`{"a":[{"x":1}],"c":2}`))
	}
	f.Fuzz(func(t *testing.T, data, model []byte) {
		value, err := Parse(data)
		if err != nil {
			return
		}
		if !jsontext.Value(data).IsValid() {
			t.Fatalf("%q was taken, and has more than one reading", data)
		}
		loose := json.NewDecoder(bytes.NewReader(data))
		loose.UseNumber()
		var want any
		if err := loose.Decode(&want); err != nil || !reflect.DeepEqual(value, want) {
			t.Fatalf("got %#v, want %#v (%v)", value, want, err)
		}
		checkDocument(t, data, value)
		if _, err := Parse(model); err != nil {
			model = data
		}
		sorted, _ := Append(nil, value)
		like, _ := AppendLike(nil, value, model)
		for _, written := range [][]byte{sorted, like} {
			if again, err := Parse(written); err != nil || !reflect.DeepEqual(again, value) {
				t.Fatalf("%s does not read back as %s: %v", written, data, err)
			}
		}
	})
}

// checkDocument compares a document's shortcuts with the long ways.
func checkDocument(t *testing.T, data []byte, value any) {
	doc, err := ParseDocument(data)
	if err != nil || !reflect.DeepEqual(doc.Value, value) {
		t.Fatalf("%s is the document %#v (%v)", data, doc.Value, err)
	}
	keys, values := map[string]bool{}, 0
	census(value, keys, &values)
	if doc.Keys != nil && !slices.Equal(slices.Sorted(slices.Values(doc.Keys)), slices.Sorted(maps.Keys(keys))) {
		t.Fatalf("%s has the keys %q", data, doc.Keys)
	}
	if CheckCount(data, values) != nil || CheckCount(data, values-1) == nil {
		t.Fatalf("%s is not counted as %d values and keys", data, values)
	}
	copied, _ := From(value)
	canonical, _ := AppendCanonical(nil, value)
	if want, _ := Append(nil, Map(copied, func(n json.Number) any { return CanonicalNumber(n) })); !bytes.Equal(canonical, want) {
		t.Fatalf("got %s, want %s", canonical, want)
	}
	if object, ok := doc.Value.(map[string]any); ok {
		got, err := doc.AppendLike(nil, object)
		if want, _ := AppendLike(nil, value, data); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("got %s, %v; want %s", got, err, want)
		}
	}
}

func census(value any, keys map[string]bool, values *int) {
	*values++
	items, _ := value.([]any)
	for _, item := range items {
		census(item, keys, values)
	}
	members, _ := value.(map[string]any)
	for name, member := range members {
		keys[name] = true
		*values++
		census(member, keys, values)
	}
}

func TestADocumentWritesWhatWasChanged(t *testing.T) {
	doc, _ := ParseDocument([]byte(`{"same":[1],"edited":[1],"gone":1,"text":"old","cut":[1,2],"other":[1],"less":{"z":1,"y":2,"x":3}}`))
	object := doc.Value.(map[string]any)
	delete(object, "gone")
	doc.Edit("edited")
	object["edited"].([]any)[0] = false
	object["added"] = true
	object["text"] = "new"
	object["cut"] = object["cut"].([]any)[:1]
	object["other"] = []any{nil}
	less := maps.Clone(object["less"].(map[string]any))
	delete(less, "y")
	object["less"] = less
	got, err := doc.AppendLike(nil, object)
	if want := `{"same":[1],"edited":[false],"text":"new","cut":[1],"other":[null],"less":{"z":1,"x":3},"added":true}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestADocumentListsAllItsKeysOrNone(t *testing.T) {
	for _, count := range []int{1, maxListedNames, maxListedNames + 1, 1000, 2} {
		row := map[string]any{}
		for i := range count {
			row[fmt.Sprintf("k%dk", i)] = nil // These share their places in names.recent.
		}
		data, _ := Append(nil, []any{row, row})
		checkDocument(t, data, []any{row, row})
		if doc, _ := ParseDocument(data); (doc.Keys == nil) != (count > maxListedNames) {
			t.Errorf("of %d keys, %d are listed", count, len(doc.Keys))
		}
	}
}

func TestAppendLikeTakesOnlyTheOrder(t *testing.T) {
	value, _ := Parse([]byte(`{"a":[{"x":1,"y":2},{"q":1,"p":2}],"m":0,"z":"new"}`))
	got, err := AppendLike(nil, value, []byte(`{"z":"old","gone":1,"a":[{"y":0,"x":0}]}`))
	if want := `{"z":"new","a":[{"y":2,"x":1},{"p":2,"q":1}],"m":0}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestFrom(t *testing.T) {
	got, err := From(map[string]any{"n": int64(9007199254740995), "s": []string{"a"}, "d": json.Number("1.10")})
	want := map[string]any{"n": json.Number("9007199254740995"), "s": []any{"a"}, "d": json.Number("1.10")}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, %v", got, err)
	}
	loop := map[string]any{}
	loop["self"] = loop
	for i, bad := range []any{"\xff", map[string]any{"\xff": 1}, json.Number("1,2"), json.Number("1e999"), func() {}, loop} {
		if _, err := From(bad); err == nil {
			t.Errorf("value %d passed for JSON", i)
		}
	}
}
