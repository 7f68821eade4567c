package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/cli/operator"
	"github.com/callbound/callbound/internal/gateway/config"
	"github.com/callbound/callbound/journal"
)

func newPrune() *cobra.Command {
	var before time.Time
	cmd := &cobra.Command{
		Use:     "prune --before TIME",
		Short:   "Remove old calls for good, and leave a signed trace; once keys stay",
		Example: "  callbound log prune --before 90d\n  callbound log prune --before 2027-01-01 --yes",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			question := "Remove for good what was recorded before " + localTime(before) + "?"
			switch {
			case before.IsZero():
				return errors.New("say how old a call must be with --before, such as --before 90d")
			case before.After(time.Now()):
				return errors.New("--before is in the future")
			case declined(cmd, question):
				return errors.New("nothing was pruned")
			}
			return prune(cmd, before)
		},
	}
	cmd.Flags().Func("before",
		"remove what was recorded before this `TIME`: 90d, 2027-01-31 or 2027-01-31T09:00:00Z", setMoment(&before))
	yesFlag(cmd)
	return cmd
}

func prune(cmd *cobra.Command, before time.Time) error {
	c, err := loadDeployment(cmd)
	if err != nil {
		return err
	}
	if err := operator.MakeRoom(cmd.Context(), c); err != nil {
		return err
	}
	return changeJournal(cmd, func(c *config.Config, j *journal.Journal, who []callbound.Caller) error {
		if !operator.CanSign(c) {
			return fmt.Errorf("pruning needs the gateway's keys in %s and its checkpoints in %s", c.Keys, c.Checkpoints)
		}
		pruned, err := j.Prune(cmd.Context(), before, who[0].ID())
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		fmt.Fprintf(out, "Pruned what was recorded before %s. Calls removed: %d.\n",
			localTime(pruned.Before), pruned.Calls)
		if pruned.Kept > 0 {
			fmt.Fprintf(out, "Older calls that stay, because they can still be answered or settled, "+
				"or hold an approval: %d.\n", pruned.Kept)
		}
		return nil
	})
}

func localTime(t time.Time) string { return t.Local().Format(time.RFC3339) }
