package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/callbound/callbound/internal/cli/wrap"
	"github.com/callbound/callbound/internal/text/textfile"
	"github.com/spf13/cobra"
)

func init() { commands = append(commands, newWrap, newUnwrap, newWrapped) }

func newWrap() *cobra.Command {
	var options wrap.Options
	var start, yes, signIn bool
	cmd := &cobra.Command{
		Use:   "wrap [FILE...]",
		Short: "Guard the MCP servers of Claude, Codex, Cursor, Gemini CLI, opencode or VS Code",
		Long: "Guard the MCP servers of the installed clients, or those in the files that you name. It asks before\n" +
			"it starts them to list their tools, proposes rules, shows the difference, and asks again before it\n" +
			"writes. Rules, backups and the journal go in ~/.callbound.",
		Example: "  callbound wrap\n" +
			"  callbound wrap ~/.claude.json --only github --repo acme/shop\n" +
			"  callbound wrap .vscode/mcp.json --writes ask --yes",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if options.Binary, err = wrap.Binary(); err != nil {
				return err
			}
			options.Out = cmd.OutOrStdout()
			options.MayStart = consent(cmd, start || yes, "Start them?",
				"--start to see the proposal, or --yes to write it too")
			options.MayWrite = consent(cmd, yes, "\nWrite this?", "--yes to write this")
			options.MaySignIn = func(server string) error {
				return consent(cmd, signIn, "Sign in to "+server+" now?", "--connect to sign in")()
			}
			slog.SetDefault(slog.New(slog.DiscardHandler)) // A server may repeat its secret arguments in its log.
			return wrap.Wrap(cmd.Context(), args, options)
		},
	}
	cmd.Flags().BoolVar(&start, "start", false, "start the servers without asking")
	cmd.Flags().BoolVar(&signIn, "connect", false, "sign in to the servers that use OAuth without asking")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "start the servers and write the proposal without asking")
	cmd.Flags().StringArrayVar(&options.Only, "only", nil, "wrap only the server with this `NAME`; may be repeated")
	cmd.Flags().StringArrayVar(&options.Repositories, "repo", nil,
		"limit GitHub's server to this `OWNER/NAME`, or OWNER/*; may be repeated")
	cmd.Flags().StringVar((*string)(&options.Writes), "writes", string(wrap.AskRisky),
		"the `CHOICE` for tools that write: risky (ask before those), ask, allow or deny")
	return cmd
}

func consent(cmd *cobra.Command, given bool, question, flags string) func() error {
	return func() error {
		switch {
		case given:
		case !isTerminal(cmd.InOrStdin()):
			return fmt.Errorf("nothing was changed, because there is no terminal to ask on; pass %s", flags)
		case !confirm(cmd, question):
			return errors.New("nothing was changed")
		}
		return nil
	}
}

func newUnwrap() *cobra.Command {
	var only []string
	cmd := &cobra.Command{
		Use:     "unwrap [FILE...]",
		Short:   "Restore the entries that wrap changed in the clients' files",
		Example: "  callbound unwrap\n  callbound unwrap ~/.claude.json --only github",
		RunE: func(cmd *cobra.Command, args []string) error {
			return wrap.Unwrap(args, only, cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringArrayVar(&only, "only", nil, "restore only the server with this `NAME`; may be repeated")
	return cmd
}

func newWrapped() *cobra.Command {
	cmd := &cobra.Command{
		Use:   wrap.Command + " -c FILE [-- COMMAND...]",
		Short: "Serve a wrapped entry on standard input and output. Clients run this",
		Example: "  callbound wrapped -c ~/.callbound/clients/cursor-5f0c2a9e/memory.yaml " +
			"-- npx -y @modelcontextprotocol/server-memory",
		Hidden: true,
		// It does without the root's, since wrap.Start enters the configuration itself.
		PersistentPreRun: func(*cobra.Command, []string) {},
		RunE: func(cmd *cobra.Command, command []string) error {
			if err := wrap.Start(configFile(cmd), command); err != nil {
				return err
			}
			return serve(cmd, true, false)
		},
	}
	for _, name := range wrap.Flags {
		cmd.Flags().StringArray(name, nil, "kept for unwrap")
	}
	return cmd
}

// findWrapped lets every command load a wrapped server's configuration, and lets those that
// work on the journal find the wrapped servers' one where no configuration is named or at hand.
func findWrapped(cmd *cobra.Command) error {
	if !meansWrapped(cmd) {
		return wrap.Enter(configFile(cmd))
	}
	switch words := append(strings.Fields(cmd.CommandPath()), ""); words[1] {
	case "log", "settle", "approve", "reject", "standing", "marks":
		return cmd.Flag("config").Value.Set(wrap.SharedConfig())
	}
	return nil
}

// meansWrapped reports whether servers have been wrapped, and no other configuration is named or at hand.
func meansWrapped(cmd *cobra.Command) bool {
	_, err := os.Stat(configFile(cmd))
	return err != nil && !cmd.Flag("config").Changed && wrap.SharedConfig() != ""
}

// askWhichWrapped returns the error of a command that needs the rules of one wrapped server, and was named none.
func askWhichWrapped() error {
	var choices strings.Builder
	err := wrap.EachServer(nil, func(file string) error {
		fmt.Fprintf(&choices, "\n  -c %s", file)
		return nil
	})
	if choices.Len() == 0 {
		return err
	}
	return fmt.Errorf("this needs the rules of the server that has the tool; add one of:%s", &choices)
}

// eachWrapped runs a command on each wrapped server with one of the names, as if -c had named its configuration.
func eachWrapped(cmd *cobra.Command, names []string, run func() error) error {
	return wrap.EachServer(names, func(file string) error {
		fmt.Fprintln(cmd.OutOrStdout(), textfile.Printable(file))
		if err := cmd.Flag("config").Value.Set(file); err != nil {
			return err
		}
		return run()
	})
}

// onWrappedSignIn runs a command on the configuration at hand, or else on each address that wrapped servers of that
// name have. Entries with the same name and address share a sign-in.
func onWrappedSignIn(cmd *cobra.Command, name string, run func() error) error {
	if !meansWrapped(cmd) {
		return run()
	}
	done := map[string]bool{}
	return eachWrapped(cmd, []string{name}, func() error {
		address := os.Getenv(wrap.URLVariable)
		if done[address] {
			return nil
		}
		done[address] = true
		return run()
	})
}
