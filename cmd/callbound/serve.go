package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/callbound/callbound/internal/gateway"
	"github.com/callbound/callbound/internal/gateway/deploy"
	"github.com/callbound/callbound/internal/gateway/telemetry"
	"github.com/callbound/callbound/internal/text/textfile"
	"github.com/callbound/callbound/journal"
	"github.com/spf13/cobra"
)

func init() { commands = append(commands, newServe) }

func newServe() *cobra.Command {
	var stdio, child, dryRun bool
	var logFormat, logLevel string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the gateway",
		Long: "Run the gateway: MCP at /mcp and the HTTP API at /v1/, or MCP on standard input and output.\n" +
			"SIGHUP reloads the configuration and its policies. SIGTERM lets the calls under way end, and exits.",
		Example: "  callbound serve\n" +
			"  callbound serve --stdio -c laptop.yaml\n" +
			"  callbound serve --log-format json\n" +
			"  callbound serve --dry-run",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if child && !cmd.Flags().Changed("log-level") { // The log goes to the program's own terminal.
				logLevel = "warn"
			}
			logger, err := telemetry.NewLogger(cmd.ErrOrStderr(), logFormat, logLevel)
			if err != nil {
				return err
			}
			slog.SetDefault(logger)
			if dryRun {
				return checkConfiguration(cmd)
			}
			return serve(cmd, stdio, child)
		},
	}
	cmd.Flags().BoolVar(&stdio, "stdio", false, "serve one MCP client on standard input and output")
	cmd.Flags().BoolVar(&child, "child", false,
		"serve the program that started this one: print its address and secret, and end with standard input")
	cmd.MarkFlagsMutuallyExclusive("stdio", "child")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only check the configuration, against the pinned tools too")
	cmd.Flags().StringVar(&logFormat, "log-format", "text", "the log's `FORMAT`: text or json")
	cmd.Flags().StringVar(&logLevel, "log-level", "info",
		"the least `LEVEL` to log: debug (a line for each call), info, warn or error")
	return cmd
}

func serve(cmd *cobra.Command, stdio, child bool) (err error) {
	var parentSecret string
	if child {
		parentSecret = rand.Text()
	}
	ctx := cmd.Context()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	g, err := gateway.OpenAsChild(ctx, configFile(cmd), parentSecret)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, g.Close()) }()
	go reloadOn(ctx, hangups, g)
	if err := startAdmin(g); err != nil && (stdio || child) {
		// Each client starts a process of its own, and the first one's console shows the journal that they share.
		slog.Warn("this process serves no console or metrics", "error", err)
	} else if err != nil {
		return err
	}
	if stdio {
		// A client that has left must not cut off the calls under way.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		return g.ServeStdio(ctx, cmd.InOrStdin(), cmd.OutOrStdout())
	}
	if child {
		return serveParent(cmd, g, parentSecret)
	}
	tuneForLoad()
	listener, err := net.Listen("tcp", g.Deployment().Config.Listen)
	if err != nil {
		return fmt.Errorf("%w; stop what uses that address, or change `listen`", err)
	}
	return g.Serve(ctx, listener)
}

// serveParent serves on a free port of loopback until the parent closes standard input, as it does by ending.
// An interrupt from the terminal is the parent's to act on, since it may still have outcomes to report.
func serveParent(cmd *cobra.Command, g *gateway.Gateway, secret string) error {
	signal.Ignore(os.Interrupt, syscall.SIGPIPE)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, cmd.InOrStdin())
		stop()
	}()
	started := map[string]string{"url": "http://" + listener.Addr().String(), "secret": secret}
	if err := json.NewEncoder(cmd.OutOrStdout()).Encode(started); err != nil {
		return err
	}
	return g.Serve(ctx, listener)
}

func startAdmin(g *gateway.Gateway) error {
	address := g.Deployment().Config.Admin
	if address == "" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; stop what uses that address, or change `admin`", err)
	}
	_, err = g.StartAdmin(listener)
	return err
}

func reloadOn(ctx context.Context, signals <-chan os.Signal, g *gateway.Gateway) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
		}
		if err := g.Reload(ctx); err != nil {
			slog.Error("the configuration was not reloaded, and the old one still serves", "error", err)
		} else {
			slog.Info("reloaded", "tools", len(g.Deployment().Tools()))
		}
	}
}

func checkConfiguration(cmd *cobra.Command) error {
	d, err := gateway.Load(configFile(cmd), deploy.Options{})
	if err != nil {
		return err
	}
	defer d.Close()
	if err := d.CanServe(); err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	// A dry run also works where the journal is not, as in a build.
	if j, err := journal.Open(cmd.Context(), string(d.Config.Journal), journal.ReadOnly()); err == nil {
		if err := errors.Join(d.KeepsLedger(cmd.Context(), j), j.Close()); err != nil {
			return err
		}
	} else if !errors.Is(err, os.ErrNotExist) {
		fmt.Fprintln(out, textfile.Printable("The journal's keys and budgets were not checked: "+err.Error()))
	}
	for _, tool := range d.Tools() {
		if tool.Problem != "" {
			fmt.Fprintln(out, textfile.Printable(tool.Name+" is not served yet: "+tool.Problem))
		}
	}
	fmt.Fprintf(out, "%s is sound.\n", configFile(cmd))
	return nil
}
