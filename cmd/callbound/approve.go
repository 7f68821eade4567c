package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/approval"
	"github.com/callbound/callbound/internal/cli/operator"
	"github.com/callbound/callbound/internal/export"
	"github.com/callbound/callbound/internal/gateway/config"
	"github.com/callbound/callbound/internal/gateway/deploy"
	"github.com/callbound/callbound/internal/text/textfile"
	"github.com/callbound/callbound/journal"
)

func init() { commands = append(commands, newApprove, newReject) }

const whoAnswers = "A request under `by: local` is approved as the OS user, on a terminal. " +
	"For any other, put an approver's token in " + deploy.TokenVariable + "."

var spans = map[string]admission.Span{"once": admission.Once, "hour": admission.Hour, "always": admission.Always}

func newApprove() *cobra.Command {
	var note, lasts string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "approve [CALL_ID]",
		Short: "Approve a call, or list the requests that you may answer",
		Long:  "Approve a call, or list the requests that you may answer.\n\n" + whoAnswers,
		Example: "  callbound approve\n  callbound approve CALL_ID --note 'checked against the order'\n" +
			"  callbound approve CALL_ID --for hour",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			span := spans[lasts]
			if span == "" {
				return errors.New("--for is once, hour or always")
			}
			return atDesk(cmd, func(d desk) error {
				if len(args) == 0 {
					return d.list(asJSON)
				}
				return d.answer(args[0], span, note)
			})
		},
	}
	cmd.Flags().StringVar(&note, "note", "", "`TEXT` to keep with the answer")
	cmd.Flags().StringVar(&lasts, "for", "once",
		"the `SPAN` of the answer, where the rule offers more: once, hour or always")
	yesFlag(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "list a line of JSON for each request")
	return cmd
}

func newReject() *cobra.Command {
	var note string
	cmd := &cobra.Command{
		Use:     "reject CALL_ID",
		Short:   "Reject a call that waits for approval",
		Long:    "Reject a call that waits for approval.\n\n" + whoAnswers,
		Example: "  callbound reject CALL_ID --note 'wrong invoice'",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return atDesk(cmd, func(d desk) error { return d.answer(args[0], "", note) })
		},
	}
	cmd.Flags().StringVar(&note, "note", "", "`TEXT` to keep with the answer")
	return cmd
}

type desk struct {
	*approval.Desk
	cmd       *cobra.Command
	approvers []callbound.Caller
}

func atDesk(cmd *cobra.Command, work func(desk) error) error {
	return changeJournal(cmd, func(c *config.Config, j *journal.Journal, who []callbound.Caller) error {
		d, err := operator.Desk(c, j)
		if err != nil {
			return err
		}
		return work(desk{d, cmd, who})
	})
}

func (d desk) list(asJSON bool) error {
	count := 0
	for _, approver := range d.approvers {
		for call, err := range d.Pending(d.cmd.Context(), approver, "") {
			count++
			if err == nil {
				err = printRequest(d.cmd.OutOrStdout(), call, asJSON)
			}
			if err != nil {
				return err
			}
		}
	}
	if count == 0 && !asJSON {
		d.cmd.PrintErrln("There is no request that you may answer.")
		if !operator.HasToken() {
			d.cmd.PrintErrln(whoAnswers)
		}
	}
	return nil
}

func printRequest(out io.Writer, call *journal.Call, asJSON bool) error {
	if !asJSON {
		_, err := fmt.Fprintln(out, describeRequest(call))
		return err
	}
	text, err := approval.MarshalRequest(call)
	if err != nil {
		return err
	}
	return export.JSONLine(out, text)
}

func describeRequest(call *journal.Call) string {
	details := strings.ReplaceAll(strings.TrimSuffix(approval.Describe(call), "\n"), "\n", "\n  ")
	expires := call.Request.Expires.Local().Format(time.RFC3339)
	return fmt.Sprintf("%s, open until %s\n  %s\n", textfile.Printable(call.CallID), expires, details)
}

// answer takes the zero span for a no.
func (d desk) answer(id string, span admission.Span, note string) error {
	var refusal error
	for _, approver := range d.approvers {
		call, err := d.Request(d.cmd.Context(), approver, id)
		if errors.Is(err, approval.ErrForbidden) {
			refusal = cmp.Or(refusal, err)
			continue
		} else if err != nil {
			return err
		}
		// An agent's shell runs as the same user, but has no terminal.
		if span != "" && approver.Issuer() == callbound.OSIssuer && !isTerminal(d.cmd.InOrStdin()) {
			return errors.New("only the person at this machine may approve this call, and that needs a terminal")
		}
		fmt.Fprint(d.cmd.OutOrStdout(), describeRequest(call))
		if span != "" && declined(d.cmd, "Approve this call?") {
			return errors.New("nothing was answered")
		}
		return d.record(approver, id, span, note)
	}
	if !operator.HasToken() {
		return fmt.Errorf("%w\n%s", refusal, whoAnswers)
	}
	return refusal
}

func (d desk) record(approver callbound.Caller, id string, span admission.Span, note string) (err error) {
	done := "Rejected."
	if span == "" {
		_, err = d.Answer(d.cmd.Context(), approver, id, false, note)
	} else {
		var call *journal.Call
		call, err = d.Approve(d.cmd.Context(), approver, id, span, note)
		done = "Approved. It runs when its caller sends the same call again."
		if err == nil && approval.StillNeeded(call) > 0 {
			done = fmt.Sprintf("Your approval is recorded. The call needs %d more.", approval.StillNeeded(call))
		}
	}
	if err == nil {
		fmt.Fprintln(d.cmd.OutOrStdout(), done)
	}
	return err
}
