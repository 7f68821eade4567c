package explain

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/internal/cli/operator"
	"github.com/callbound/callbound/internal/cli/replay"
	"github.com/callbound/callbound/internal/gateway/deploy"
	"github.com/callbound/callbound/journal"
	"github.com/callbound/callbound/marks"
	"github.com/callbound/callbound/policy/cel"
)

// An Account is one call's way through the stages. It is for operators, never for callers.
type Account struct {
	// CallID is set for a recorded call.
	CallID string          `json:"call_id,omitempty"`
	Time   time.Time       `json:"time"`
	Tool   string          `json:"tool"`
	Caller string          `json:"caller"`
	Claims json.RawMessage `json:"claims,omitzero"`
	// Status is [Allowed] for a call that would be sent.
	Status string              `json:"status"`
	Stage  string              `json:"stage"`
	Reason audit.Reason        `json:"reason,omitempty"`
	Detail string              `json:"detail,omitempty"`
	Errors []callbound.Problem `json:"errors,omitempty"`
	// Message is what the caller would be told of the requirements that do not hold.
	Message string      `json:"message,omitempty"`
	Trial   audit.Trial `json:"trial,omitzero"`
	// Args are as the executor gets them, or as far as they came.
	Args       json.RawMessage       `json:"args,omitzero"`
	Filled     []string              `json:"filled,omitempty"`
	Resources  []callbound.Resource  `json:"resources"`
	Policy     string                `json:"policy,omitempty"`
	Conditions []callbound.Condition `json:"conditions"`
	Binding    callbound.Binding     `json:"binding,omitempty"`
	// Terms has what an allowed call would take or wait for.
	Terms []string `json:"terms,omitempty"`
	// Leaves has the marks that the call left, or that its tool's `mark` would.
	Leaves []string `json:"leaves,omitempty"`
	// Masks says what the result of a call that would be sent would lose.
	Masks []string `json:"masks,omitempty"`
	// PolicyChanged means that the configuration now has another rule than the one that decided the recorded call.
	PolicyChanged bool     `json:"policy_changed,omitzero"`
	Notes         []string `json:"notes,omitempty"`

	stage  audit.Stage
	target string
}

func newAccount(record *callbound.Record) *Account {
	return &Account{
		Time:      record.Time,
		Tool:      record.Tool,
		Caller:    record.Caller.Subject(),
		Claims:    record.Caller.ClaimsJSON(),
		Status:    string(record.Status),
		Stage:     record.Stage.String(),
		Reason:    record.Reason,
		Detail:    record.Detail,
		Trial:     record.Trial,
		Args:      record.Args,
		Filled:    record.Filled,
		Resources: record.Resources,
		Policy:    record.Policy.Digest,
		Binding:   record.Binding,
		Leaves:    record.Marked,
		stage:     record.Stage,
	}
}

// Live explains a call as if it arrived at now. It reads the sources, and neither records nor executes anything.
// The caller has the supposed marks, or if that is nil those in the journal.
func Live(
	ctx context.Context, d *deploy.Deployment, call callbound.Call, now time.Time, supposed *marks.Set,
) (*Account, error) {
	tool, err := d.Tool(call.Tool)
	if err != nil || d.Unpinned(tool) {
		if err := d.Learn(ctx); err != nil {
			return nil, err
		}
		if tool, err = d.Tool(call.Tool); err != nil {
			return nil, err
		}
	}
	suspended, journalErr := operator.Suspended(ctx, d.Config, call.Caller)
	if suspended {
		return newAccount(&callbound.Record{
			Time: now.UTC(), Caller: call.Caller, Tool: call.Tool,
			Status: callbound.Denied, Stage: audit.StageAuthenticate, Reason: audit.ReasonSuspended,
		}), nil
	}
	if err := d.Connect(ctx, tool); err != nil {
		return nil, err
	}
	readMarks := operator.MarksOf(ctx, d.Config, tool, call.Caller)
	if supposed != nil {
		readMarks = func() (*marks.Set, error) { return supposed, nil }
	}
	e := tool.ExplainMarked(ctx, call, now.UTC().Truncate(time.Microsecond), readMarks)
	a := newAccount(&e.Record)
	a.Status = Status(e)
	a.Errors = e.Errors
	a.Conditions = e.Conditions(ctx)
	a.Terms = terms(e.Terms)
	a.Leaves = e.Leaves
	a.Masks = masksInWords(e.Masks(ctx))
	a.target = tool.Tool().Target
	if journalErr != nil {
		a.Notes = append(a.Notes, "The journal cannot tell whether the caller is suspended: "+journalErr.Error())
	}
	switch e.Record.Reason {
	case audit.ReasonRequirement:
		a.Message = e.Message
	case audit.ReasonToolHeld:
		a.Detail = tool.Problem
	case audit.ReasonMissingScope:
		a.Detail = "the token needs the scopes " + strings.Join(tool.Tool().Scopes, " ")
	}
	return a, ctx.Err()
}

func terms(t admission.Terms) (words []string) {
	if t.OnceKey != (admission.Digest{}) {
		words = append(words, "would take its once key, unless an earlier call holds it")
	}
	if t.Approval != nil && t.Approval.Count > 1 {
		words = append(words, fmt.Sprintf("would wait for approval by %d people, unless it has that", t.Approval.Count))
	} else if t.Approval != nil {
		words = append(words, "would wait for an approval, unless it has one")
	}
	for _, c := range t.Charges {
		term := fmt.Sprintf("would use %v of the %v allowed in %v", c.Amount, c.Max, c.Window)
		if budget, shared := strings.CutPrefix(c.Owner, admission.BudgetPrefix); shared {
			term += " by the budget " + budget
		}
		words = append(words, term)
	}
	return words
}

func masksInWords(masks []callbound.Mask) (words []string) {
	for _, m := range masks {
		if len(m.Except) > 0 {
			words = append(words, "would hide all but "+strings.Join(m.Except, ", "))
		} else {
			words = append(words, "would hide "+strings.Join(m.Fields, ", "))
		}
	}
	return words
}

// Recorded explains a call from its record. The rule's conditions come from the recorded facts and time, under the
// rule that decided it. The configuration's file gives the tool's other settings.
func Recorded(ctx context.Context, j *journal.Journal, record *callbound.Record, configFile string) *Account {
	a := newAccount(record)
	a.CallID = record.CallID
	if record.Tool == "" && record.Stage == audit.StageAuthenticate {
		a.Notes = append(a.Notes, "The request was refused on its token, before it was read, so no tool is known.")
	}
	if len(record.Redacted) > 0 {
		a.Notes = append(a.Notes, "The journal leaves out "+strings.Join(record.Redacted, ", ")+".")
	}
	if record.Policy.Digest == "" || record.Policy.Text == deploy.ProbePolicy {
		return a
	}
	decider, err := replay.Open(configFile, nil)
	if err != nil {
		a.noConditions("the configuration has mistakes, which `callbound serve --dry-run` lists")
		return a
	}
	defer decider.Close()
	decider.Journal = j
	var rule callbound.Rule
	present := decider.Policy(record.Tool)
	a.PolicyChanged = present.Digest != "" && present.Digest != record.Policy.Digest
	if a.PolicyChanged {
		rule = cel.Rule(record.Policy.Text)
		const note = "The policy has changed since, and is now %s. %s `callbound log %s` has the old one's text."
		verdict := underNewPolicy(decider.Decide(ctx, record))
		a.Notes = append(a.Notes, fmt.Sprintf(note, short(present.Digest), verdict, record.CallID))
	}
	if record.Stage < audit.StageAuthorize {
		return a
	}
	switch decision := decider.Under(ctx, record, rule); {
	case decision.Uncertainty != "":
		a.noConditions(decision.Uncertainty)
	case decision.Allowed != replay.Allowed(record) || decision.Record.Stage != audit.StageAuthorize:
		a.noConditions("the tool's other settings no longer give the recorded decision")
	default:
		a.Conditions = decision.Conditions(ctx)
	}
	return a
}

func (a *Account) noConditions(why string) {
	a.Notes = append(a.Notes, "The rule's conditions cannot be shown: "+why+".")
}

func underNewPolicy(decision replay.Decision) string {
	switch {
	case decision.Uncertainty != "":
		return "There is no telling what that would decide: " + decision.Uncertainty + "."
	case decision.Allowed:
		return "That would allow this call."
	}
	return fmt.Sprintf("Under that, this call would be %s%s.", decision.Record.Status, Why(&decision.Record))
}
