package main

import (
	"errors"
	"fmt"
	"maps"

	"github.com/callbound/callbound/internal/gateway/deploy"
	"github.com/callbound/callbound/internal/gateway/pins"
	"github.com/spf13/cobra"
)

func init() { commands = append(commands, newPin) }

func newPin() *cobra.Command {
	var dryRun, yes bool
	cmd := &cobra.Command{
		Use:   "pin [UPSTREAM...]",
		Short: "Show how the upstreams' tool definitions have changed, and accept them",
		Long: "Show how the upstreams' tool definitions and instructions differ from the pinned ones, " +
			"and accept them.\n" +
			"On a terminal it asks first. A running gateway takes up the new pins by itself.\n" +
			"With no configuration it takes the servers that wrap guards, and needs a terminal or --yes.",
		Example: "  callbound pin\n  callbound pin --dry-run files",
		RunE: func(cmd *cobra.Command, names []string) error {
			if !meansWrapped(cmd) {
				return pin(cmd, names, dryRun, yes)
			}
			// On a laptop, a command with no terminal may be the agent's own.
			unattended := !yes && !isTerminal(cmd.InOrStdin())
			return eachWrapped(cmd, names, func() error { return pin(cmd, nil, dryRun || unattended, yes) })
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only show the difference, and exit with 1 if there is one")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

func pin(cmd *cobra.Command, names []string, dryRun, yes bool) error {
	out := cmd.OutOrStdout()
	c, err := loadConfig(cmd, "pins")
	if err != nil {
		return err
	}
	pinned, err := pins.Read(string(c.Pins))
	if err != nil {
		return err
	}
	upstreams, err := deploy.ListTools(cmd.Context(), c, names...)
	if err != nil {
		return err
	}
	changed := pins.Pins{}
	var unreached error
	for _, u := range upstreams {
		if u.Offered == nil {
			err := fmt.Errorf("%s did not list its tools, and its pins stay as they are: %w", u.Name, u.Err)
			unreached = errors.Join(unreached, err)
		} else if diff := pins.Diff(u.Name, pinned[u.Name], u.Offered); diff != "" || pinned[u.Name] == nil {
			changed[u.Name] = u.Offered
			fmt.Fprint(out, diff)
		} else {
			fmt.Fprintf(out, "%s: %d tools, as pinned.\n", u.Name, len(u.Offered.Names()))
		}
	}
	if len(changed) == 0 {
		return unreached
	}
	if dryRun || !yes && declined(cmd, "Accept these definitions?") {
		return errors.Join(unreached, errors.New("the definitions differ, and nothing was pinned"))
	}
	if _, err := pins.Update(string(c.Pins), func(stored pins.Pins) { maps.Copy(stored, changed) }); err != nil {
		return err
	}
	fmt.Fprintf(out, "Pinned in %s.\n", c.Pins)
	return errors.Join(unreached, checkConfiguration(cmd))
}
