package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/cli/explain"
	"github.com/callbound/callbound/internal/cli/operator"
	"github.com/callbound/callbound/internal/gateway/config"
	"github.com/callbound/callbound/internal/gateway/deploy"
	"github.com/callbound/callbound/journal"
	"github.com/callbound/callbound/marks"
	"github.com/spf13/cobra"
)

func init() { commands = append(commands, newExplain) }

type explainFlags struct {
	as     string
	at     time.Time
	claims []string
	marks  []string
	json   bool
}

func newExplain() *cobra.Command {
	var f explainFlags
	cmd := &cobra.Command{
		Use:   "explain TOOL [ARGUMENTS | -] | CALL_ID",
		Short: "Show a call's stages without executing it",
		Long: "Show what each stage makes of a call, and which of the rule's conditions decided it.\n" +
			"Nothing is recorded or executed. A CALL_ID is explained from the journal.\n" +
			"The caller is --as, else the holder of " + deploy.TokenVariable + ", else the OS user.",
		Example: `  callbound explain --as bob export_case '{"record_id": "case-123", "format": "pdf"}'` + "\n" +
			"  callbound explain 019b7e2c-5d1a-7c3e-9f40-2a6d8b1c4e55",
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			slog.SetDefault(slog.New(slog.DiscardHandler)) // The account says what went wrong.
			if meansWrapped(cmd) {
				return askWhichWrapped()
			}
			if len(args) == 1 && uuid.Validate(args[0]) == nil {
				return f.recorded(cmd, args[0])
			}
			return f.live(cmd, args)
		},
	}
	cmd.Flags().StringVar(&f.as, "as", "", "the caller's `SUBJECT`")
	cmd.Flags().StringArrayVar(&f.claims, "claim", nil,
		"with --as, a further claim as `NAME=VALUE`; a value that is JSON is read as JSON")
	cmd.Flags().StringArrayVar(&f.marks, "mark", nil,
		"suppose that the caller has this `MARK`, in place of those in the journal; '' for none")
	cmd.Flags().Func("at", "the `TIME` that the rule sees, such as 2027-01-31T09:00:00Z (default: now)",
		setMoment(&f.at))
	cmd.Flags().BoolVar(&f.json, "json", false, "print the account as JSON")
	return cmd
}

func (f *explainFlags) live(cmd *cobra.Command, args []string) (err error) {
	call := callbound.Call{Tool: args[0]}
	if slices.Equal(args[1:], []string{"-"}) {
		if call.Args, err = io.ReadAll(io.LimitReader(cmd.InOrStdin(), callbound.MaxArgsBytes+1)); err != nil {
			return err
		}
	} else if len(args) == 2 {
		call.Args = []byte(args[1])
	}
	d, err := deploy.Load(configFile(cmd), deploy.Options{})
	if err != nil {
		return err
	}
	defer d.Close()
	if call.Caller, err = f.caller(cmd, d.Config); err != nil {
		return err
	}
	var supposed *marks.Set
	if f.marks != nil {
		supposed = marks.Of(slices.DeleteFunc(f.marks, func(mark string) bool { return mark == "" })...)
	}
	account, err := explain.Live(cmd.Context(), d, call, cmp.Or(f.at, time.Now()), supposed)
	if err != nil {
		return err
	}
	return printReport(cmd, f.json, account, account.Print)
}

func (f *explainFlags) caller(cmd *cobra.Command, c *config.Config) (callbound.Caller, error) {
	further, err := parseClaims(f.claims)
	switch {
	case err != nil:
		return callbound.Caller{}, err
	case f.as != "":
		return operator.Suppose(c, f.as, further)
	case len(further) > 0:
		return callbound.Caller{}, errors.New("--claim goes with --as")
	}
	caller, err := operator.Caller(cmd.Context(), c)
	if err != nil && !operator.HasToken() {
		err = fmt.Errorf("%w, or name the caller with --as", err)
	}
	return caller, err
}

func (f *explainFlags) recorded(cmd *cobra.Command, id string) error {
	if f.as != "" || !f.at.IsZero() || f.claims != nil || f.marks != nil {
		return errors.New("a recorded call has its own caller and time; leave out --as, --claim, --mark and --at")
	}
	return readJournal(cmd, func(j *journal.Journal) error {
		call, err := j.Call(cmd.Context(), id)
		if err != nil {
			return fmt.Errorf("%s: %w", id, err)
		}
		account := explain.Recorded(cmd.Context(), j, &call.Record, configFile(cmd))
		return printReport(cmd, f.json, account, account.Print)
	})
}
