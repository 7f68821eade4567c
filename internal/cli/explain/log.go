package explain

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/approval"
	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/internal/text/textfile"
	"github.com/callbound/callbound/journal"
)

// PrintTable writes a row for each call, in constant memory, and counts them.
func PrintTable(out io.Writer, calls iter.Seq2[*journal.Call, error]) (count int, err error) {
	return printTable(out, calls, "POLICY\tRESOURCES", func(call *journal.Call) []string {
		return []string{cell(short(call.Policy.Digest), 8), resourcesCell(call)}
	})
}

// PrintTrials is [PrintTable] with what the trial made of each call.
func PrintTrials(out io.Writer, calls iter.Seq2[*journal.Call, error]) (count int, err error) {
	return printTable(out, calls, "RESOURCES\tTRIAL", func(call *journal.Call) []string {
		return []string{resourcesCell(call), cell(TrialInWords(call.Trial), 200)}
	})
}

// printTable takes the heading and the cells of the last columns.
func printTable(
	out io.Writer, calls iter.Seq2[*journal.Call, error], heading string, cells func(*journal.Call) []string,
) (count int, err error) {
	const alignedRows = 1000
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for call, err := range calls {
		if err != nil {
			return count, errors.Join(err, table.Flush())
		}
		count++
		if count == 1 {
			fmt.Fprintln(table, "TIME\tCALL\tCALLER\tTOOL\tSTATUS\t"+heading)
		}
		row := []string{
			call.Time.Local().Format(time.DateTime),
			cell(call.CallID, 40),
			cell(call.Caller.Subject(), 40),
			cell(call.Tool, 40),
			cell(StatusInWords(call), 40),
		}
		fmt.Fprintln(table, strings.Join(append(row, cells(call)...), "\t"))
		if count%alignedRows == 0 {
			if err := table.Flush(); err != nil {
				return count, err
			}
		}
	}
	return count, table.Flush()
}

func resourcesCell(call *journal.Call) string {
	const named = 2
	var resources []string
	for _, r := range call.Resources[:min(named, len(call.Resources))] {
		versioned := cell(r.Name(), 80) + "@" + cell(short(r.Version), 24)
		resources = append(resources, strings.TrimSuffix(versioned, "@-"))
	}
	for _, name := range call.Named[:min(named-len(resources), len(call.Named))] {
		resources = append(resources, cell(name, 80))
	}
	if more := len(call.Resources) + len(call.Named) - named; more > 0 {
		resources = append(resources, fmt.Sprintf("and %d more", more))
	}
	return cmp.Or(strings.Join(resources, ", "), "-")
}

// TrialInWords says what a trial made of a call, such as "would deny (policy_denied)". It is empty if none was asked.
func TrialInWords(trial audit.Trial) string {
	verdict := strings.ReplaceAll(string(trial.Verdict), "_", " ")
	return verdict + Why(&callbound.Record{Reason: trial.Reason, Detail: trial.Detail})
}

// cell shortens text in the middle, since a path's end tells as much as its start.
func cell(text string, width int) string {
	runes := []rune(textfile.Printable(cmp.Or(text, "-")))
	if len(runes) <= width {
		return string(runes)
	}
	return string(runes[:width/2]) + "…" + string(runes[len(runes)-width/2+1:])
}

// StatusInWords returns a call's present status, with its reason or what has happened since.
func StatusInWords(call *journal.Call) string {
	var notes []string
	switch {
	case call.InFlight:
		notes = append(notes, "in flight")
	case call.Settlements() > 0:
		notes = append(notes, "settled")
	case call.Reason != "":
		notes = append(notes, string(call.Reason))
	case call.Request != nil:
		notes = append(notes, string(call.Request.State))
		if needed := approval.StillNeeded(call); needed > 0 && call.Request.State == audit.RequestWaiting {
			notes = append(notes, fmt.Sprintf("needs %d more", needed))
		}
	}
	if call.Probe {
		notes = append(notes, "probe")
	}
	if notes == nil {
		return string(call.Status)
	}
	return fmt.Sprintf("%s (%s)", call.Status, strings.Join(notes, ", "))
}

// PrintRecord writes all that the journal has of a call, with its policy's text.
func PrintRecord(out io.Writer, call *journal.Call) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(name, format string, args ...any) {
		if text := fmt.Sprintf(format, args...); text != "" {
			fmt.Fprintf(table, "%s\t%s\n", name, textfile.Printable(text))
		}
	}
	row("Call", "%s", call.CallID)
	row("Time", "%s", call.Time.Local().Format(time.RFC3339))
	row("Caller", "%s", call.Caller.Subject())
	row("Agent", "%s", call.Caller.Agent())
	row("Claims", "%s", call.Caller.ClaimsJSON())
	if call.Tool != "" {
		row("Tool", "%s (%s)", call.Tool, call.Effect)
	}
	row("Arguments", "%s", call.Args)
	row("Redacted", "%s", strings.Join(call.Redacted, ", "))
	for _, r := range call.Resources {
		row("Resource", "%s", strings.Join(describe(r), ", "))
	}
	row("Named", "%s", strings.Join(call.Named, ", "))
	if call.InProcess {
		row("Executor", "the caller's program, which enforces the grant and reports the outcome")
	}
	if call.Binding != "" {
		row("Binding", "%s (%s)", call.Binding, call.Binding.Strength())
	}
	if r := call.Request; r != nil {
		row("Request", "%s, with the time limit %s", r.State, r.Expires.Local().Format(time.RFC3339))
		row("Spent by", "%s", r.SpentBy)
		row("Overtaken by", "%s", r.OvertakenBy)
	}
	row("Approved in", "%s", call.ApprovedIn)
	row("Resumes", "%s", call.Resumes)
	row("Status", "%s", StatusInWords(call))
	row("Stage", "%s", call.Stage)
	row("Detail", "%s", call.Detail)
	row("Trial", "%s", TrialInWords(call.Trial))
	row("Marked", "%s", strings.Join(call.Marked, ", "))
	for _, e := range call.Events {
		row("Then", "%s", eventInWords(e))
	}
	row("Policy", "%s", call.Policy.Digest)
	for line := range strings.Lines(call.Policy.Text) {
		row("", "%s", strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
	}
	return table.Flush()
}

func eventInWords(e journal.Event) string {
	text := fmt.Sprintf("%s %s", e.Time.Local().Format(time.RFC3339), e.Kind)
	if e.By.Subject != "" {
		text += fmt.Sprintf(" by %s (%s)", e.By.Subject, e.By.Issuer)
	}
	if e.Kind == journal.KindOutcome || e.Kind == journal.KindSettlement {
		text += ": " + string(e.Status)
	}
	if e.NoEffect {
		text += ", with no effect"
	}
	if e.Note != "" {
		text += fmt.Sprintf(", %q", e.Note)
	}
	return text
}
