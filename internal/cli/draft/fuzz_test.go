package draft

import (
	"slices"
	"testing"
)

// FuzzPick holds that an answer chooses some of the tools, in their order and each once, and that a second copy of the
// answer adds nothing.
func FuzzPick(f *testing.F) {
	for _, answer := range []string{"1, 3", "2-3 1-1", "GET /a*", "tag:x,get_*", "3-2", "99999999999999999999", "(["} {
		f.Add(answer)
	}
	tools := []Tool{
		{Name: "get_a", Remote: "get_a", request: "GET /a/{id}"},
		{Name: "list_b", Remote: "list_b", tags: []string{"x"}},
		{Name: "put_c", Remote: "put_c", request: "PUT /c"},
	}
	namesOf := func(answer string) (names []string, err error) {
		chosen, err := Pick(tools, answer)
		for _, tool := range chosen {
			names = append(names, tool.Name)
		}
		return names, err
	}
	f.Fuzz(func(t *testing.T, answer string) {
		names, err := namesOf(answer)
		if (err == nil) == (names == nil) || !slices.IsSorted(names) || len(slices.Compact(slices.Clone(names))) < len(names) {
			t.Errorf("%q chose %q, %v", answer, names, err)
		}
		if again, _ := namesOf(answer + "," + answer); !slices.Equal(again, names) {
			t.Errorf("%q chose %q, and twice over %q", answer, names, again)
		}
	})
}
