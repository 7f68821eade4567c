package export

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/journal"
)

func TestTextStaysTextInASpreadsheet(t *testing.T) {
	for text, want := range map[string]string{
		"alice":                  "alice",
		"Маша, \"m\"":            "Маша, \"m\"",
		"mark7":                  "mark7",
		"SEPT2":                  "'SEPT2",
		"=HYPERLINK(\"x\")":      "'=HYPERLINK(\"x\")",
		"+1":                     "'+1",
		"-1":                     "'-1",
		"@SUM(A1)":               "'@SUM(A1)",
		" =1":                    "' =1",
		"＝1":                     "'＝1",
		"108234567890123456789":  "'108234567890123456789",
		"TRUE":                   "'TRUE",
		"a;=1+1":                 "a;'=1+1",
		"a\r\n=1":                `a\r\n=1`,
		strings.Repeat("é", 1e5): strings.Repeat("é", maxCell/2) + "… (cut: the JSON export has all of it)",
	} {
		caller, err := callbound.NewCaller(map[string]any{"sub": text, "iss": text, "azp": text})
		if err != nil {
			t.Fatal(err)
		}
		call := &journal.Call{
			Record: callbound.Record{Caller: caller, Tool: text, Detail: text, Named: []string{text}},
			Events: []journal.Event{{Kind: journal.KindRejection, By: caller.ID(), Note: text}, {Kind: journal.KindSettlement, By: caller.ID()}},
		}
		var out bytes.Buffer
		if _, err := CSV(&out, func(yield func(*journal.Call, error) bool) { yield(call, nil) }); err != nil {
			t.Fatal(err)
		}
		rows, err := csv.NewReader(&out).ReadAll()
		if err != nil || len(rows) != 2 {
			t.Fatalf("%d rows, error %v", len(rows), err)
		}
		for _, column := range []string{"caller", "issuer", "agent", "tool", "resources", "answered_by", "settled_by", "note", "detail"} {
			if got := rows[1][slices.Index(columns, column)]; got != want {
				t.Errorf("%s: %.40q became %.40q, want %.40q", column, text, got, want)
			}
		}
	}
}

// A spreadsheet splits a row at commas or at semicolons, by its locale. Neither way may give a formula.
func FuzzCell(f *testing.F) {
	for _, seed := range []string{"alice", "=1+1", "a;=1", `a";  "@x`, "a\n-1", "a;;+1", "\t=1", "＝1", "a;\xff="} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		cell := asText(text)
		if !utf8.ValidString(cell) || strings.ContainsAny(cell, "\r\n\t") || len(cell) > 32_767 {
			t.Fatalf("%q does not stay in one cell", cell)
		}
		for part := range strings.SplitSeq(cell, ";") {
			if strings.IndexAny(strings.TrimLeft(part, ` "`), "=+-@＝＋－＠") == 0 {
				t.Fatalf("%q has the formula %q", cell, part)
			}
		}
	})
}
