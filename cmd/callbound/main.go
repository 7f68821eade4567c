// Callbound is a gateway between AI agents and their tools.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/callbound/callbound/internal/gateway/config"
	"github.com/callbound/callbound/internal/text/textfile"
	"github.com/spf13/cobra"
)

// commands has a maker for each command. Each command's file adds its own.
var commands []func() *cobra.Command

// errReported makes a command exit with 1 and say no more: its output already shows what failed.
var errReported = errors.New("reported")

func main() {
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	if err := newRoot().ExecuteContext(ctx); err != nil {
		if !errors.Is(err, errReported) {
			message := strings.ReplaceAll(strings.TrimSpace(err.Error()), "\t", "  ")
			fmt.Fprintln(os.Stderr, textfile.PrintableLines(message))
		}
		os.Exit(1)
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "callbound",
		Short:         "Authorize AI agents' tool calls on the real resource, and record what happened",
		Example:       "  callbound demo\n  callbound serve -c callbound.yaml",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRun: func(cmd *cobra.Command, _ []string) {
			if err := findWrapped(cmd); err != nil {
				slog.Warn("the wrapped servers' configuration may not load", "cause", err)
			}
		},
	}
	root.PersistentFlags().StringP("config", "c", config.DefaultFile, "the configuration `FILE`")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	for _, command := range commands {
		root.AddCommand(command())
	}
	return root
}

func configFile(cmd *cobra.Command) string { return cmd.Flag("config").Value.String() }

// loadConfig reads the configuration and minds only the mistakes under the given top-level keys,
// so that a command needs no secret that it does not use.
func loadConfig(cmd *cobra.Command, sections ...string) (*config.Config, error) {
	c, err := config.Load(configFile(cmd))
	if err != nil {
		return nil, err
	}
	return c, c.Err(sections...)
}
