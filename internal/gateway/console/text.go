package console

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/text/textfile"
)

// show writes out what could hide or reorder text. Markup is left to the template.
func show(value any) string { return textfile.Printable(fmt.Sprint(value)) }

// showLines is show for text whose lines and tabs are layout, such as a policy.
func showLines(text string) string {
	return textfile.PrintableLines(strings.TrimRight(strings.ReplaceAll(text, "\t", "    "), "\n"))
}

// showShort is show for a cell of a table.
func showShort(text string) string {
	if start := fmt.Sprintf("%.160s", text); len(start) < len(text) {
		return show(start) + "…"
	}
	return show(text)
}

func showCount(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func showDuration(d time.Duration) string {
	switch {
	case d < time.Microsecond:
		return "<1 µs"
	case d < time.Millisecond:
		return fmt.Sprintf("%d µs", d.Microseconds())
	case d < time.Second:
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

// A tone is a group of statuses with one colour.
type tone string

const (
	done     tone = "done"
	refused  tone = "refused"
	waiting  tone = "waiting"
	trouble  tone = "trouble"
	inFlight tone = "flying"
)

func toneOf(status callbound.Status) tone {
	switch status {
	case callbound.Succeeded, callbound.Accepted:
		return done
	case callbound.NeedsApproval, callbound.NeedsSignIn:
		return waiting
	case callbound.Unavailable, callbound.Failed, callbound.Unknown:
		return trouble
	default:
		return refused
	}
}

// A token is a piece of JSON. Each string is one, so that right-to-left letters cannot move what is beside them.
type token struct{ Class, Text string }

// maxLaidOut is the size of the largest JSON that is indented and coloured.
const maxLaidOut = 32 << 10

// A jsonBudget is the number of bytes of JSON that a page may still show.
type jsonBudget struct {
	left int
	// Cut means that something was left out.
	Cut bool
}

// layOutAlone is layOut for JSON that shares its budget with nothing else.
func layOutAlone(json []byte) []token {
	budget := jsonBudget{left: maxOnPage}
	return budget.layOut(json)
}

// layOut indents and colours JSON, as far as the budget goes.
func (b *jsonBudget) layOut(json []byte) []token {
	fits := min(max(b.left, 0), len(json), maxLaidOut)
	b.left -= len(json)
	if b.left < 0 {
		b.Cut = true
		start := bytes.ToValidUTF8(json[:fits], nil)
		return []token{{"", show(string(start))}, {"cut", " … cut short"}}
	}
	if len(json) > maxLaidOut {
		return []token{{"", show(string(json))}}
	}
	indented := jsontext.Value(json).Clone()
	if indented.Indent(jsontext.WithIndent("  ")) != nil || len(indented) > 8*len(json) {
		indented = json
	}
	var tokens []token
	for rest := string(indented); rest != ""; {
		start := strings.IndexByte(rest, '"')
		if start < 0 {
			return append(tokens, token{"", rest})
		}
		end := start + 1
		for ; end < len(rest)-1 && rest[end] != '"'; end++ {
			if rest[end] == '\\' {
				end++
			}
		}
		end = min(end+1, len(rest))
		class := "string"
		if strings.HasPrefix(rest[end:], ":") {
			class = "key"
		}
		tokens = append(tokens, token{"", rest[:start]}, token{class, show(rest[start:end])})
		rest = rest[end:]
	}
	return tokens
}

// blockSize bounds the text that a browser lays out in one piece. Outside Latin script, the time that it takes
// to wrap a piece grows with the square of its length.
const blockSize = 2000

// blocksOf cuts long text, at a space where there is one. Short text has no blocks.
func blocksOf(text string) (blocks []string) {
	if len(text) <= blockSize {
		return nil
	}
	for len(text) > blockSize {
		end := blockSize
		if space := strings.LastIndexByte(text[:end], ' '); space > end/2 {
			end = space + 1
		}
		for !utf8.RuneStart(text[end]) {
			end--
		}
		blocks = append(blocks, text[:end])
		text = text[end:]
	}
	return append(blocks, text)
}

var callID = regexp.MustCompile(`\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b`)

// linkCalls shows a call's detail, with the class "call" on each id of a call.
// An id in quotes is a resource's.
func linkCalls(detail string) (tokens []token) {
	text := show(detail)
	done := 0
	for _, at := range callID.FindAllStringIndex(text, 20) {
		if !strings.HasSuffix(text[:at[0]], `"`) {
			tokens = append(tokens, token{"", text[done:at[0]]}, token{"call", text[at[0]:at[1]]})
			done = at[1]
		}
	}
	return append(tokens, token{"", text[done:]})
}

// quoteCode gives the class "code" to what the console's own sentence has between backticks.
func quoteCode(sentence string) (tokens []token) {
	for i, part := range strings.Split(sentence, "`") {
		tokens = append(tokens, token{[]string{"", "code"}[i%2], part})
	}
	return tokens
}
