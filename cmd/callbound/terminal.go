package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/callbound/callbound/internal/cli/layout"
	"github.com/callbound/callbound/internal/export"
	"github.com/callbound/callbound/internal/strictjson"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// isTerminal takes a command's reader or writer.
func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// confirm asks a question, and takes anything but a yes, an interrupt too, for a no.
func confirm(cmd *cobra.Command, question string) bool {
	cmd.PrintErr(question + " [y/N] ")
	line, _ := readLine(cmd.Context(), bufio.NewReader(cmd.InOrStdin()))
	if cmd.Context().Err() != nil {
		cmd.PrintErrln()
		return false
	}
	answer := strings.ToLower(strings.TrimSpace(line))
	return answer == "y" || answer == "yes"
}

// declined asks a question, unless the command has --yes or there is no terminal to ask on.
func declined(cmd *cobra.Command, question string) bool {
	yes, _ := cmd.Flags().GetBool("yes")
	return !yes && isTerminal(cmd.InOrStdin()) && !confirm(cmd, question)
}

// yesFlag gives a command the flag that [declined] reads.
func yesFlag(cmd *cobra.Command) { cmd.Flags().BoolP("yes", "y", false, "do not ask on a terminal") }

// readLine returns nothing on an interrupt. more is false if no further line can come.
func readLine(ctx context.Context, input *bufio.Reader) (line string, more bool) {
	typed := make(chan string, 1)
	go func() {
		line, _ := input.ReadString('\n') // The end of the input ends the line.
		typed <- line
	}()
	select {
	case line := <-typed:
		return line, strings.HasSuffix(line, "\n")
	case <-ctx.Done():
		return "", false
	}
}

// printReport writes a report for a program or for a person.
func printReport(cmd *cobra.Command, asJSON bool, report any, show func(*layout.Screen)) error {
	if asJSON {
		return printJSON(cmd.OutOrStdout(), report, jsontext.WithIndent("  "))
	}
	show(layout.New(cmd.OutOrStdout()))
	return nil
}

// printJSON writes a value and a line break. It escapes the characters that could steer a terminal.
func printJSON(out io.Writer, value any, options ...json.Options) error {
	options = append(options, strictjson.NumbersAsDigits, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	text, err := json.Marshal(value, options...)
	if err != nil {
		return err
	}
	return export.JSONLine(out, text)
}
