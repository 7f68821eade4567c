package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/callbound/callbound/internal/cli/operator"
	"github.com/callbound/callbound/internal/text/textfile"
)

func newAcceptLoss() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "accept-loss",
		Short:   "Go on without the records that the journal has lost, and leave a signed trace",
		Example: "  callbound log accept-loss",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			const question = "The lost calls' keys and budgets are forgotten, so they can be sent again. Go on?"
			if declined(cmd, question) {
				return errors.New("nothing was accepted")
			}
			return acceptLoss(cmd)
		},
	}
	yesFlag(cmd)
	return cmd
}

func acceptLoss(cmd *cobra.Command) error {
	c, err := loadDeployment(cmd)
	if err != nil {
		return err
	}
	who, err := operator.Callers(cmd.Context(), c)
	if err != nil {
		return err
	}
	loss, err := operator.AcceptLoss(cmd.Context(), c, who[0].ID())
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Accepted and recorded that %s.\n"+
		"The lost calls can be sent again, so compare with your upstreams' records. Then start the gateways.\n",
		textfile.Printable(loss.Finding))
	return nil
}
