package export

import (
	"cmp"
	"encoding/csv"
	"io"
	"iter"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/callbound/callbound/internal/text/textfile"
	"github.com/callbound/callbound/journal"
)

var columns = []string{
	"time", "call_id", "caller", "issuer", "agent", "tool", "effect", "status", "reason", "in_flight", "no_effect",
	"resources", "args", "approval", "answered_by", "approved_in", "settled_by", "note", "detail", "policy", "probe",
}

// CSV writes a heading and a row for each call, in constant memory, and counts the calls.
func CSV(out io.Writer, calls iter.Seq2[*journal.Call, error]) (count int, err error) {
	// Without the byte order mark, spreadsheets guess another encoding.
	if _, err := io.WriteString(out, "\uFEFF"+strings.Join(columns, ",")+"\r\n"); err != nil {
		return 0, err
	}
	table := csv.NewWriter(out)
	table.UseCRLF = true
	for call, failure := range calls {
		if err = failure; err == nil {
			err = table.Write(rowOf(call))
		}
		if err != nil {
			break
		}
		count++
	}
	table.Flush()
	return count, cmp.Or(err, table.Error())
}

func rowOf(call *journal.Call) []string {
	var resources []string
	for _, r := range call.Resources {
		resources = append(resources, r.Name())
	}
	resources = append(resources, call.Named...)
	var approval, answeredBy, settledBy, note string
	if call.Request != nil {
		approval = string(call.Request.State)
	}
	for _, e := range call.Events {
		note = cmp.Or(e.Note, note)
		if e.Kind == journal.KindSettlement {
			settledBy = e.By.Subject
		} else {
			answeredBy = cmp.Or(e.By.Subject, answeredBy)
		}
	}
	return []string{
		call.Time.UTC().Format(time.RFC3339Nano), call.CallID,
		asText(call.Caller.Subject()), asText(call.Caller.Issuer()), asText(call.Caller.Agent()), asText(call.Tool),
		call.Effect.String(), string(call.Status), string(call.Reason),
		strconv.FormatBool(call.InFlight), strconv.FormatBool(call.NoEffect),
		asText(strings.Join(resources, ", ")), asText(string(printableJSON(call.Args))),
		approval, asText(answeredBy), call.ApprovedIn, asText(settledBy), asText(note), asText(call.Detail),
		call.Policy.Digest, strconv.FormatBool(call.Probe),
	}
}

// maxCell keeps a cell under the 32,767 characters of a spreadsheet, past which it spills into further rows.
const maxCell = 30_000

var (
	// plainStart begins a text that no spreadsheet takes for a formula or a number.
	plainStart = regexp.MustCompile(`^($|[\pL{\[])`)
	// wordValue is a word that a spreadsheet takes for a truth value or a date.
	wordValue = regexp.MustCompile(`(?i)^(true|false|(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|` +
		`aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?)[-/., \d]*\d)$`)
	// laterFormula would begin a cell where lists are split at semicolons, since quotes then do not hold a row's
	// later cells together.
	laterFormula = regexp.MustCompile(`;([\s"]*[-=+@＝＋－＠])`)
)

// asText returns a cell that a spreadsheet shows as text. Where it might not, an apostrophe comes first.
func asText(text string) string {
	text = textfile.Printable(text)
	if strings.Contains(text, ";") {
		text = laterFormula.ReplaceAllString(text, ";'$1")
	}
	if len(text) > maxCell {
		text = textfile.Clip(text, maxCell) + " (cut: the JSON export has all of it)"
	}
	if !plainStart.MatchString(text) || wordValue.MatchString(text) {
		return "'" + text
	}
	return text
}
