package deploy

import (
	"context"
	"log/slog"
	"maps"
	"os"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/gateway/pins"
)

// pinsInterval is how soon a running gateway notices `callbound pin`.
const pinsInterval = 500 * time.Millisecond

// Start connects to the MCP upstreams, and pins the tools of each that is seen for the first time.
// Until Stop, it gives publish the tools now and after every change, one set at a time.
func (d *Deployment) Start(publish func([]*callbound.CompiledTool)) {
	ctx, stop := context.WithCancel(context.Background())
	var logged map[string]string
	var noticed map[notice]bool
	refresh := func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if ctx.Err() != nil {
			return
		}
		d.repin()
		d.tools = d.assemble()
		logged = logProblems(d.tools, logged)
		noticed = d.logNotices(noticed)
		publish(Compiled(d.tools))
	}
	d.mu.Lock()
	d.stop = stop
	d.mu.Unlock()
	for _, conn := range d.connections {
		if conn.mcp != nil {
			conn.start(refresh)
		}
	}
	path := string(d.Config.Pins)
	seen := stampOf(path) // before the first read, so that no change is missed
	refresh()
	go watchFile(ctx, path, seen, refresh)
}

// logProblems warns of each problem that was not logged last time, and returns all of them, by tool.
func logProblems(tools []Tool, logged map[string]string) map[string]string {
	problems := map[string]string{}
	for _, tool := range tools {
		if tool.Problem == "" || tool.Problem == notListedYet {
			continue
		}
		problems[tool.Name] = tool.Problem
		if tool.Problem != logged[tool.Name] {
			slog.Warn("a tool is not served", "tool", tool.Name, "why", tool.Problem)
		}
	}
	return problems
}

func watchFile(ctx context.Context, path string, seen fileStamp, onChange func()) {
	ticks := time.Tick(pinsInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if now := stampOf(path); now != seen {
			seen = now
			onChange()
		}
	}
}

// A fileStamp changes when a file does. It is zero for a file that is not there.
type fileStamp struct{ modified, size int64 }

func stampOf(path string) fileStamp {
	info, err := os.Stat(path)
	if err != nil {
		return fileStamp{}
	}
	return fileStamp{info.ModTime().UnixNano(), info.Size()}
}

// Stop ends the publishing. Calls under way keep their connections until Close.
func (d *Deployment) Stop() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stop != nil {
		d.stop()
	}
}

// repin reads the pins again, and pins the upstreams that are seen for the first time.
// Pins that have gone from the file stay in force, so removing it accepts nothing.
func (d *Deployment) repin() {
	stored, err := pins.Read(string(d.Config.Pins))
	if err != nil {
		slog.Error("the pins cannot be read, so those in force stay", "error", err)
	}
	maps.Copy(d.pins, stored)
	for name, conn := range d.connections {
		if offered, _ := conn.state(); offered != nil && d.pins[name] == nil {
			d.pinFirstSight(name, offered)
		}
	}
}

// Await returns once every MCP upstream has been tried, or with ctx's error.
func (d *Deployment) Await(ctx context.Context) error {
	return d.await(ctx, func(string) bool { return true })
}

// AwaitUnpinned is Await for the upstreams whose tools are not known until they answer.
func (d *Deployment) AwaitUnpinned(ctx context.Context) error {
	return d.await(ctx, func(name string) bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		return d.pins[name] == nil
	})
}

func (d *Deployment) await(ctx context.Context, wanted func(name string) bool) error {
	for name, conn := range d.connections {
		if conn.mcp != nil && wanted(name) {
			select {
			case <-conn.tried:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

// An Upstream is what is known of an MCP upstream now.
type Upstream struct {
	Name  string
	Tried bool
	// Err is why it cannot be used.
	Err error
	// Offered is nil until it has listed its tools, and Pinned until they are first pinned.
	Offered, Pinned pins.Tools
}

// Upstreams returns the MCP upstreams, sorted by name.
func (d *Deployment) Upstreams() []Upstream {
	d.mu.Lock()
	defer d.mu.Unlock()
	var upstreams []Upstream
	for _, name := range sortedNames(d.connections) {
		if conn := d.connections[name]; conn.mcp != nil {
			u := Upstream{Name: name, Pinned: d.pins[name]}
			u.Offered, u.Err = conn.state()
			u.Err = whyUnusable(name, u.Err, u.Pinned != nil)
			select {
			case <-conn.tried:
				u.Tried = true
			default:
			}
			upstreams = append(upstreams, u)
		}
	}
	return upstreams
}
