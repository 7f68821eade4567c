package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/gateway/config"
	"github.com/callbound/callbound/internal/text/glob"
	"github.com/callbound/callbound/journal"
)

func newForget() *cobra.Command {
	var f journal.Forgetting
	cmd := &cobra.Command{
		Use:   "forget --tool NAME",
		Short: "Free the once keys and budgets of a tool that is gone",
		Long: "Free the once keys and budgets of a tool that is gone. Its calls stay in the journal.\n" +
			"For a tool that was renamed, say `was: NAME` on its successor instead.\n" +
			"For a tool that stays, --budgets empties its budgets, and --once accepts an edit of its once.",
		Example: "  callbound log forget --tool refund\n  callbound log forget --tool refund --budgets",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case f.Tool == "":
				return errors.New("name the tool with --tool")
			case cmd.Flag("journal").Changed:
				return errors.New("forgetting needs the configuration, so name that with -c instead of --journal")
			}
			return changeJournal(cmd, func(c *config.Config, j *journal.Journal, who []callbound.Caller) error {
				f.By = who[0].ID()
				return forget(cmd, c, j, f)
			})
		},
	}
	cmd.Flags().StringVar(&f.Tool, "tool", "", "the `NAME` under which the keys and budgets are kept")
	cmd.Flags().BoolVar(&f.OnlyBudgets, "budgets", false, "empty only its budgets, and keep its once keys")
	cmd.Flags().BoolVar(&f.OnlyOnce, "once", false, "accept an edit of its once, and keep its keys and budgets")
	cmd.MarkFlagsMutuallyExclusive("budgets", "once")
	yesFlag(cmd)
	return cmd
}

func forget(cmd *cobra.Command, c *config.Config, j *journal.Journal, f journal.Forgetting) error {
	what := f.What()
	if !f.OnlyBudgets && !f.OnlyOnce {
		if user := onceKeysUser(c, f.Tool); user != "" {
			return fmt.Errorf("the tool %q still relies on these once keys; remove it from the configuration first, "+
				"or keep the keys: --budgets empties its budgets, and --once accepts an edit of its `once`", user)
		}
	}
	if declined(cmd, fmt.Sprintf("Forget %s of %q for good?", what, f.Tool)) {
		return errors.New("nothing was forgotten")
	}
	if err := j.Forget(cmd.Context(), f); err != nil {
		return fmt.Errorf("%q: %w", f.Tool, err)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Forgot %s of %q.\n", what, f.Tool)
	return nil
}

// onceKeysUser names the entry whose `once` keys are kept under owner, if there is one.
func onceKeysUser(c *config.Config, owner string) string {
	for name, tool := range c.Tools {
		if glob.Match(cmp.Or(tool.Was, name), owner) && tool.Once != "" {
			return name
		}
	}
	return ""
}
