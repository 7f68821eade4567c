package gateway

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/callbound/callbound/internal/gateway/console"
	"github.com/callbound/callbound/internal/gateway/deploy"
	"github.com/callbound/callbound/internal/gateway/pins"
	"github.com/callbound/callbound/internal/gateway/telemetry"
	"github.com/callbound/callbound/internal/httpserver"
	"github.com/callbound/callbound/internal/text/httptext"
)

// An Admin serves /metrics, /readyz and the console.
type Admin struct {
	gateway *Gateway
	address string
	metrics *telemetry.Metrics
	console *console.Console
	server  *httpserver.Server
}

// StartAdmin serves the admin address on listener until [Gateway.Close]. Call it once.
// Calls are counted from then on.
func (g *Gateway) StartAdmin(listener net.Listener) (_ *Admin, err error) {
	a := &Admin{gateway: g, address: listener.Addr().String(), metrics: telemetry.NewMetrics(g.state)}
	a.console = console.New(console.Options{
		Gate:    g.Gate,
		Journal: g.Journal,
		Address: a.address,
		Current: func() (*deploy.Deployment, *console.Settings) {
			gen := g.current.Load()
			return gen.Deployment, gen.console
		},
	})
	mux := http.NewServeMux()
	mux.Handle("/", a.console)
	mux.HandleFunc("GET /metrics", a.serveMetrics)
	mux.HandleFunc("GET /readyz", g.serveReadiness)

	scheme := "http"
	var files httpserver.TLS
	if c := g.Deployment().Config; console.UsesTLS(c, a.address) {
		scheme = "https"
		files = deploy.ServerTLS(c)
	}
	if a.server, err = httpserver.NewServer(mux, files); err != nil {
		listener.Close()
		return nil, err
	}
	g.admin.Store(a)
	go func() {
		if err := a.server.Serve(listener); err != nil {
			slog.Error("the admin address is no longer served", "error", err)
		}
	}()
	slog.Info("admin", "url", scheme+"://"+a.address)
	return a, nil
}

// Link returns a one-time link that signs this process's user in to the console.
func (a *Admin) Link() (string, error) {
	return a.gateway.current.Load().console.Link(a.address)
}

// serveMetrics takes any IP address as the Host, since scrapers use them and DNS rebinding needs a name.
func (a *Admin) serveMetrics(w http.ResponseWriter, r *http.Request) {
	c := a.gateway.Deployment().Config
	name := (&url.URL{Host: r.Host}).Hostname()
	named := slices.ContainsFunc(append([]string{c.URL, c.Console.URL, c.Admin}, c.Hosts...), func(listed string) bool {
		u, err := url.Parse("//" + strings.TrimPrefix(strings.TrimPrefix(listed, "https://"), "http://"))
		return err == nil && strings.EqualFold(u.Hostname(), name)
	})
	if !named && net.ParseIP(name) == nil && !httptext.IsLoopback(name) {
		const format = "The host %.100q is not accepted. " +
			"If it is this gateway's name, add it to `hosts` in the configuration."
		http.Error(w, fmt.Sprintf(format, r.Host), http.StatusForbidden)
		return
	}
	a.metrics.ServeHTTP(w, r)
}

// close waits briefly, since browsers keep connections on which they have sent nothing yet.
func (a *Admin) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if a.server.Shutdown(ctx) != nil {
		a.server.Close()
	}
}

func (g *Gateway) state() telemetry.State {
	d := g.Deployment()
	state := telemetry.State{
		JournalQueue: g.Journal.QueueDepth(),
		Connected:    map[string]bool{},
		Changes:      map[string]int{},
		ReloadFailed: g.reloadFailed.Load(),
	}
	for _, tool := range d.Tools() {
		toolState := telemetry.ToolState{Name: tool.Name, Upstream: tool.Upstream, Held: tool.Problem != ""}
		state.Tools = append(state.Tools, toolState)
	}
	for _, u := range d.Upstreams() {
		state.Connected[u.Name] = u.Tried && u.Err == nil
		if u.Pinned != nil && u.Offered != nil {
			state.Changes[u.Name] = len(pins.Changes(u.Pinned, u.Offered))
		}
	}
	return state
}
