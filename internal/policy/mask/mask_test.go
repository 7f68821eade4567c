package mask

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/callbound/callbound/internal/strictjson"
)

func pick(r *rand.Rand, choices ...string) string { return choices[r.IntN(len(choices))] }

func randomJSON(r *rand.Rand, depth int) string {
	var parts []string
	switch kind := r.IntN(8); {
	case depth == 0 || kind == 0:
		return pick(r, `null`, `null`, `null`, `1.50`, `"\u00e9 \"{"`, `"b"`, `true`)
	case kind == 1:
		for range r.IntN(3) {
			parts = append(parts, randomJSON(r, depth-1))
		}
		return "[" + strings.Join(parts, " ,") + "]"
	}
	for _, name := range []string{pick(r, `"b"`, `"\u0062"`), `"a"`, `"A"`, `"c"`} {
		if r.IntN(3) > 0 {
			parts = append(parts, name+pick(r, ":", " : ")+randomJSON(r, depth-1))
		}
	}
	return "{" + strings.Join(parts, pick(r, ",", ",\n")) + "}"
}

// model masks a parsed value in place, and counts what each path hides.
type model struct {
	keeps  bool
	hidden map[string]int
	misfit bool
}

func (m *model) apply(value any, paths []Path, depth int) {
	array, isArray := value.([]any)
	object, isObject := value.(map[string]any)
	for _, p := range paths {
		m.misfit = m.misfit || value != nil && (p[depth] == EveryItem && !isArray || p[depth] != EveryItem && !isObject)
	}
	if m.misfit {
		return
	}
	for _, item := range array {
		m.apply(item, paths, depth+1)
	}
	for name, member := range object {
		var inside []Path
		ends := false
		for _, p := range paths {
			switch {
			case p[depth] != EveryMember && p[depth] != name && (m.keeps || !strings.EqualFold(p[depth], name)):
			case len(p) > depth+1:
				inside = append(inside, p)
			case m.keeps:
				ends = true
			default:
				ends = true
				m.hidden[p.String()]++
			}
		}
		if inside != nil && (!m.keeps || !ends) {
			m.apply(member, inside, depth+1)
		}
		if m.keeps && !ends && inside == nil || !m.keeps && ends {
			delete(object, name)
		}
	}
}

func TestMasksAgreeWithAModel(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	shortened := 0
	for round := range 5000 {
		text := []byte(randomJSON(r, 3))
		var paths []Path
		for range 1 + r.IntN(3) {
			path, _ := Parse("result" + pick(r, "", "", ".a", ".b", ".*", ".a.b", ".a[*]", "[*]") + pick(r, ".a", ".b", ".c", ".*"))
			paths = append(paths, path)
		}
		m := model{keeps: round%2 == 0, hidden: map[string]int{}}
		value, _ := strictjson.Parse(text)
		whole, _ := strictjson.AppendLike(nil, value, text)
		m.apply(value, paths, 0)
		want, _ := strictjson.AppendLike(nil, value, text)

		hidden := map[string]int{}
		got, err := Hide(text, paths, func(field int, value []byte) {
			if _, err := strictjson.Parse(value); err == nil && !m.keeps {
				hidden[paths[field].String()]++
			}
		})
		if m.keeps {
			got, err = KeepOnly(text, paths)
		}
		if (err != nil) != m.misfit || err == nil && (!slices.Equal(got, want) || fmt.Sprint(hidden) != fmt.Sprint(m.hidden)) {
			t.Fatalf("%s with %v: got %s, %v, %v; want %s, %+v", text, paths, got, hidden, err, want, m)
		}
		if err == nil && len(got) < len(whole) {
			shortened++
		}
	}
	if shortened < 1000 {
		t.Errorf("only %d masks took anything out", shortened)
	}
}

func TestTextWithoutOneReadingIsNotMasked(t *testing.T) {
	for _, text := range []string{
		``, `{`, `{"a":1,}`, `{"b":{"a":1}} {"a":2}`, `{"b":1,"b":2}`, `{"b":{"c":1,"c":2}}`, `{"b":"\ud800"}`, "{\"a\":\"\xff\"}", `{"a":[}`,
	} {
		hidden, errOfHide := Hide([]byte(text), []Path{{"a"}}, func(int, []byte) {})
		kept, errOfKeep := KeepOnly([]byte(text), []Path{{"a"}})
		if errOfHide == nil || errOfKeep == nil || hidden != nil || kept != nil {
			t.Errorf("%s gave %s and %s", text, hidden, kept)
		}
	}
}

func TestFirstNamedIn(t *testing.T) {
	for text, want := range map[string]bool{
		`{"x":[{"y":{}, "\u0053SN" :1}]}`: true, `{"ssn":null}`: true, `{"x":"ssn","y":["ssn"],"z":{"a":{}}}`: false, `"ssn"`: false,
	} {
		if got := FirstNamedIn([]byte(text), []Path{{"other"}, {"row", "ssn"}}); (got != nil) != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}
