package gateway

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/internal/gateway/config"
	"github.com/callbound/callbound/internal/gateway/deploy"
)

// Reload reads the configuration and its policies again. It refuses one that would take a working tool down.
// After an error the old one serves on, unchanged.
func (g *Gateway) Reload(ctx context.Context) (err error) {
	<-g.ready
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return errors.New("the gateway has stopped")
	}
	defer func() { g.reloadFailed.Store(err != nil) }()
	last := g.current.Load()
	d, err := Load(g.file, g.deployOptions(last.Deployment))
	if err != nil {
		return err
	}
	next, err := g.successor(ctx, d, last)
	if err != nil {
		d.Close()
		return err
	}
	// Once the old generation has stopped, this failure would leave its rules in force unnoticed.
	if err := g.Gate.Prepare(deploy.Compiled(d.Tools()), d.Awaited()...); err != nil {
		next.close()
		return fmt.Errorf("the journal cannot record the tools' keys and limits: %w", err)
	}

	// The order keeps a token that was checked under one `auth` from the tools of another:
	// the old callers end before the new tools are served, and the new callers begin after that.
	if next.auth.replaced != last.auth.replaced {
		close(last.auth.replaced)
	}
	last.Stop()
	g.activate(next)
	g.current.Store(next)
	if next.mcp != last.mcp {
		last.mcp.EndStreams()
	}
	g.retired[last] = true
	go g.closeWhen(g.Gate.Drained(), last)
	return nil
}

// successor returns the generation of d, if that can take the place of the last one.
func (g *Gateway) successor(ctx context.Context, d *deploy.Deployment, last *generation) (*generation, error) {
	if err := g.needsRestart(last.Config, d.Config); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, firstStartTime)
	defer cancel()
	if err := d.CanReplace(ctx, last.Deployment); err != nil {
		return nil, err
	}
	if err := d.KeepsLedger(ctx, g.Journal); err != nil {
		return nil, err
	}
	return g.newGeneration(d, last)
}

// closeWhen closes a retired generation once no call uses it, unless [Gateway.Close] has done so.
func (g *Gateway) closeWhen(drained <-chan struct{}, gen *generation) {
	<-drained
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.retired[gen] {
		delete(g.retired, gen)
		gen.close()
	}
}

func (g *Gateway) needsRestart(old, next *config.Config) error {
	var changed []string
	for key, same := range map[string]bool{
		"listen":  old.Listen == next.Listen,
		"admin":   old.Admin == next.Admin,
		"tls":     reflect.DeepEqual(old.TLS, next.TLS),
		"journal": old.Journal == next.Journal,
		"name":    old.Name == next.Name,
		"keys":    old.Keys == next.Keys,
		// Its default follows the journal.
		"retain":        old.Retain == next.Retain,
		"checkpoints":   old.Checkpoints == next.Checkpoints || old.Journal != next.Journal,
		"max_in_flight": old.MaxInFlight == next.MaxInFlight,
		// Even its defaults have a decision service sent the marks that other gates leave.
		"marks": deploy.SameMarking(old, next) && (old.UsesMarks() || next.Marks == nil),
		// On stdio, auth decides whether the OS user is the caller.
		"auth": !g.onStdio || (old.Auth == nil) == (next.Auth == nil),
	} {
		if !same {
			changed = append(changed, key)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	slices.Sort(changed)
	text := fmt.Sprintf("a change of %s needs a restart", strings.Join(changed, " or "))
	return errors.New(next.Describe(config.At{changed[0]}, text))
}

// drainTime is [longestCall] for all the generations that calls may still use.
func (g *Gateway) drainTime() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	longest := longestCall(g.Deployment())
	for gen := range g.retired {
		longest = max(longest, longestCall(gen.Deployment))
	}
	return longest
}

// longestCall is a time after which no call that has begun is still under way.
func longestCall(d *deploy.Deployment) time.Duration {
	var longest time.Duration
	for _, tool := range d.Tools() {
		longest = max(longest, tool.Tool().Timeout)
	}
	return longest + time.Duration(audit.NumStages)*callbound.DefaultStageTimeout
}
