package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/internal/cli/layout"
	"github.com/callbound/callbound/internal/policy/policyinput"
	"github.com/callbound/callbound/internal/text/textfile"
)

const margin = "                "

// Print writes a line or more for each stage.
func (a *Account) Print(s *layout.Screen) {
	tone := layout.Bad
	if status := callbound.Status(a.Status); status.OK() || status == Allowed {
		tone = layout.Good
	} else if status == callbound.NeedsApproval {
		tone = layout.Unsure
	}
	when := "nothing was recorded or sent"
	if a.CallID != "" {
		when = a.Time.Local().Format(time.RFC3339) + ", " + a.CallID
	}
	heading := s.Paint(layout.Bold, cmp.Or(a.Tool, "a request")+" as "+cmp.Or(a.Caller, "a stranger")+": ")
	s.Line(heading, s.Paint(tone, a.Status), s.Paint(layout.Faint, " ("+when+")"))
	s.Line()

	// A call that would be sent ends at authorize, and the later stages show what would follow.
	wouldGoOn := a.CallID == "" && a.stage == audit.StageAuthorize && a.Reason == ""
	for stage := range max(a.stage, audit.StageExecute) + 1 {
		mark := s.Paint(layout.Good, "✓ ")
		lines := a.evidence(stage)
		switch {
		case stage > a.stage && wouldGoOn:
			mark = s.Paint(layout.Faint, "→ ")
		case stage > a.stage:
			mark = s.Paint(layout.Faint, "· ")
			lines = nil
		case stage == a.stage && !wouldGoOn && tone != layout.Good:
			mark = s.Paint(tone, "✗ ")
			lines = append(lines, a.cause()...)
		}
		label := layout.Pad(mark+stage.String(), len(margin))
		if lines == nil {
			s.Line(label)
		}
		for _, line := range lines {
			s.Hang(label, textfile.Clip(line, maxShown))
			label = margin
		}
		if stage == audit.StageAuthorize {
			PrintConditions(s, margin, a.Conditions)
			if trial := TrialInWords(a.Trial); trial != "" {
				s.Hang(margin, "the trial "+trial)
			}
		}
	}
	for _, note := range a.Notes {
		s.Line()
		s.Hang("", note)
	}
}

func (a *Account) evidence(stage audit.Stage) (lines []string) {
	switch stage {
	case audit.StageAuthenticate:
		if a.Claims != nil {
			lines = append(lines, string(a.Claims))
		}
	case audit.StageValidate:
		if a.Args != nil {
			lines = append(lines, string(a.Args))
		}
		if len(a.Filled) > 0 {
			lines = append(lines, "Callbound fills "+strings.Join(a.Filled, ", "))
		}
	case audit.StageResolve:
		for _, r := range a.Resources {
			lines = append(lines, describe(r)...)
		}
	case audit.StageAuthorize:
		lines = append(lines, "policy "+short(a.Policy))
	case audit.StageRecord:
		lines = slices.Clone(a.Terms)
		if len(a.Leaves) > 0 {
			lines = append(lines, "marks the caller with "+strings.Join(a.Leaves, ", "))
		}
	case audit.StageExecute:
		if a.target != "" {
			lines = append(lines, "would send those arguments to "+strings.Join(strings.Fields(a.target), " "))
		}
		if a.Binding != "" {
			lines = append(lines, fmt.Sprintf("bound by %s (%s)", a.Binding, a.Binding.Strength()))
		}
		lines = append(lines, a.Masks...)
		if a.CallID != "" && a.Detail != "" && callbound.Status(a.Status).OK() {
			lines = append(lines, a.Detail)
		}
	}
	return lines
}

func describe(r callbound.Resource) []string {
	head := fmt.Sprintf("%s is %s:%s", r.Role, r.Type, r.ID)
	if r.Missing {
		head += ", which does not exist"
	} else if r.Version != "" {
		head += " at version " + r.Version
	}
	if r.Facts == nil {
		return []string{head}
	}
	return []string{head, policyinput.Show(r.Facts)}
}

func (a *Account) cause() (lines []string) {
	if len(a.Errors) == 0 {
		return []string{a.Status + Why(&callbound.Record{Reason: a.Reason, Detail: a.Detail})}
	}
	for _, problem := range a.Errors {
		lines = append(lines, strings.TrimPrefix(problem.Path+": "+problem.Message, ": "))
	}
	return lines
}

// short abbreviates a digest, and leaves any other version as it is.
func short(text string) string {
	if sum, ok := strings.CutPrefix(text, "sha256:"); ok {
		return fmt.Sprintf("%.8s", sum)
	}
	return text
}
