package strictjson_test

import (
	"encoding/json"
	"testing"

	"github.com/callbound/callbound/internal/strictjson"
)

func TestCanonicalNumber(t *testing.T) {
	for number, want := range map[json.Number]json.Number{
		"1": "1", "1.0": "1", "1e0": "1", "-0": "0", "-0.0": "0", "1.50E2": "150", "-25e-3": "-0.025",
		"-12": "-12", "-0.50": "-0.5", "0.05": "0.05", "10.00": "10", "-012": "-12", "01.5": "1.5",
		"9007199254740993.0": "9007199254740993", "1e999999999": "1e999999999", "none": "none",
	} {
		if got := strictjson.CanonicalNumber(number); got != want {
			t.Errorf("%s: got %s, want %s", number, got, want)
		}
	}
}
