package main

import (
	"bufio"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/callbound/callbound/internal/cli/draft"
	"github.com/spf13/cobra"
)

func init() { commands = append(commands, newInit) }

func newInit() *cobra.Command {
	var server draft.Server
	var only []string
	var pick bool
	cmd := &cobra.Command{
		Use:   "init URL | OPENAPI_FILE | -- COMMAND...",
		Short: "Draft a configuration from a server's real tools",
		Long: "Draft a configuration from an MCP server's tools or an OpenAPI document's operations,\n" +
			"and pin the tools. " +
			"The draft points out the arguments that look like resource keys,\nand allows nothing. " +
			"What might be a secret is written as a ${VARIABLE}. No file is replaced.",
		Example: "  callbound init -- npx -y @modelcontextprotocol/server-filesystem ~/notes\n" +
			"  callbound init https://mcp.example.com/mcp --header \"Authorization: Bearer $TOKEN\"\n" +
			"  callbound init openapi.yaml --url https://api.example.com -c api.yaml\n" +
			"  callbound init swagger.json --only 'tag:issue,GET /repos/*/raw/*'",
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case cmd.ArgsLenAtDash() == 0 && len(args) > 0:
				server.Command = args
			case len(args) != 1:
				return errors.New("name one URL or OpenAPI file, or a command after --; see callbound init --help")
			case strings.Contains(args[0], "://"):
				server.URL = args[0]
			default:
				server.OpenAPI = args[0]
			}
			server.Choose = func(tools []draft.Tool) ([]draft.Tool, error) {
				return chooseTools(cmd, tools, only, pick)
			}
			return initialize(cmd, server)
		},
	}
	cmd.Flags().StringVar(&server.Name, "name", "", "the upstream's `NAME` in the configuration")
	cmd.Flags().StringArrayVarP(&server.Headers, "header", "H", nil, "a `HEADER` for the server, as 'Name: value'")
	cmd.Flags().StringArrayVarP(&server.Env, "env", "e", nil, "a `VARIABLE` for the command, as NAME or NAME=VALUE")
	cmd.Flags().StringVar(&server.URL, "url", "", "the API's base `URL`, in place of the OpenAPI document's")
	cmd.Flags().StringSliceVar(&only, "only", nil,
		"write only the tools that match these `PATTERNS`: names, 'METHOD /path' or tag:NAME, with * for any text")
	cmd.Flags().BoolVar(&pick, "pick", false, "list the tools, and ask which to write")
	return cmd
}

// manyTools is more tools than anybody wants to write rules for at once.
const manyTools = 40

// chooseTools asks unbidden only at a terminal, where there are many tools and no flag has chosen.
func chooseTools(cmd *cobra.Command, tools []draft.Tool, only []string, pick bool) ([]draft.Tool, error) {
	atTerminal := isTerminal(cmd.InOrStdin()) && isTerminal(cmd.ErrOrStderr())
	if len(only) > 0 {
		var err error
		if tools, err = draft.Only(tools, only); err != nil {
			return nil, err
		}
	}
	if !pick && (len(only) > 0 || len(tools) <= manyTools || !atTerminal) {
		return tools, nil
	}
	draft.PrintChoices(cmd.ErrOrStderr(), tools)
	input := bufio.NewReader(cmd.InOrStdin())
	for {
		cmd.PrintErr("Which do you want? Give numbers, ranges such as 3-7, names or tag:NAME, or * for all: ")
		answer, more := readLine(cmd.Context(), input)
		chosen, err := draft.Pick(tools, answer)
		if err == nil || !more || !atTerminal {
			return chosen, err
		}
		cmd.PrintErrln(err)
	}
}

func initialize(cmd *cobra.Command, server draft.Server) error {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // A server may repeat its secret arguments in its log.
	result, err := draft.Init(cmd.Context(), configFile(cmd), server)
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "Wrote %s, with %d tools. None is allowed yet: the top of the file says how to go on.\n",
		configFile(cmd), len(result.Tools))
	if len(result.Tools) > manyTools {
		fmt.Fprintln(out, "For a shorter draft, choose tools with --only or --pick.")
	}
	if result.Pins != "" {
		fmt.Fprintf(out, "Pinned their definitions in %s.\n", result.Pins)
	}
	for _, variable := range result.Unset {
		fmt.Fprintf(out, "Set %s to %s. It might be a secret, so it is not in the file.\n",
			variable.Name, variable.Holds)
	}
	return nil
}
