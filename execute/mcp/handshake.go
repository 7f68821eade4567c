package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"slices"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/mcpwire"
	"github.com/callbound/callbound/permit"
)

const (
	// startTimeout allows for a server that installs itself as it starts.
	startTimeout = time.Minute
	// probeTimeout is how long a process may be silent on server/discover, as some older ones are for good.
	probeTimeout = 2 * time.Second
)

var errDiedOfProbe = errors.New("the process ended when asked for its revisions")

// connect returns a connection that is ready for calls.
func (l *connector) connect() (*conn, error) {
	c, err := l.dial()
	if errors.Is(err, errDiedOfProbe) {
		l.noProbe = true
		c, err = l.dial()
		l.noProbe = err == nil
	}
	return c, err
}

func (l *connector) dial() (_ *conn, err error) {
	c := &conn{connector: l, relist: make(chan struct{}, 1)}
	c.ctx, c.end = context.WithCancelCause(l.ctx)
	if known := l.startRoots.Load(); known != nil {
		c.roots.set(known.version, known.result)
	}
	if client := l.upstream.config.HTTP; client != nil {
		c.transport = &httpTransport{conn: c, client: client}
	} else if err := startStdio(c); err != nil {
		c.end(err)
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			err = callbound.Permanent(err)
		}
		return nil, err
	}
	ctx, cancel := context.WithTimeout(l.ctx, startTimeout)
	defer cancel()
	if err = c.handshake(ctx); err == nil {
		c.listen()
		err = c.listTools(ctx)
	}
	if err != nil {
		c.end(err)
		c.transport.close()
		return nil, err
	}
	return c, nil
}

// handshake finds the server's era. Any answer but a modern one means the older era.
func (c *conn) handshake(ctx context.Context) error {
	config := &c.connector.upstream.config
	switch {
	case config.Revision == mcpwire.Modern:
		return c.discover(ctx)
	case config.Revision != "" || c.connector.noProbe:
		return c.initialize(ctx, cmp.Or(config.Revision, mcpwire.LatestOlder))
	}
	probe, cancel := ctx, context.CancelFunc(func() {})
	if config.HTTP == nil {
		probe, cancel = context.WithTimeout(ctx, probeTimeout)
	}
	defer cancel()
	if c.discover(probe) == nil {
		return nil
	}
	silent := probe.Err() != nil
	err := c.initialize(ctx, mcpwire.LatestOlder)
	_, answered := errors.AsType[*mcpwire.Error](err)
	switch {
	case answered && silent && c.discover(ctx) == nil: // a modern server that was slow to start
		return nil
	case err != nil && config.HTTP == nil && c.ctx.Err() != nil && ctx.Err() == nil:
		return errDiedOfProbe
	default:
		return err
	}
}

// declare writes the capabilities that the server is told of.
func (u *Upstream) declare(input mcpwire.Capabilities) json.RawMessage {
	if !u.config.Apps {
		return input.JSON()
	}
	return mcpwire.ObjectOf(input.JSON()).With("extensions", json.RawMessage(mcpwire.AppsExtensions)).JSON()
}

func (c *conn) discover(ctx context.Context) error {
	response, err := c.roundTrip(ctx, c.ownRequest(mcpwire.Discover, nil, permit.ForHandshake))
	if err != nil {
		return fmt.Errorf("%s: %w", mcpwire.Discover, err)
	}
	isModern := func(raw json.RawMessage) bool { return mcpwire.Text(raw) == mcpwire.Modern }
	if !slices.ContainsFunc(mcpwire.ArrayOf(response.Body.Get("supportedVersions")), isModern) {
		return callbound.Permanent(errors.New("the server does not speak revision " + mcpwire.Modern))
	}
	c.revision.set(mcpwire.Modern)
	c.offers = response.Body.Object("capabilities")
	c.instructions = response.Body.Text("instructions")
	return nil
}

func (c *conn) initialize(ctx context.Context, revision string) error {
	allowedInput := c.connector.upstream.allowedInput
	declared := mcpwire.ObjectOf(c.connector.upstream.declare(allowedInput))
	if allowedInput.Has(mcpwire.Roots) {
		declared = declared.With("roots", json.RawMessage(`{"listChanged":true}`))
	}
	params := mcpwire.Object{}.With("protocolVersion", mcpwire.Quote(revision)).
		With("capabilities", declared.JSON()).With("clientInfo", mcpwire.Self())
	response, err := c.roundTrip(ctx, c.ownRequest(mcpwire.Initialize, params, permit.ForHandshake))
	if err != nil {
		return fmt.Errorf("%s: %w", mcpwire.Initialize, err)
	}
	revision = response.Body.Text("protocolVersion")
	if !mcpwire.IsOlder(revision) {
		return callbound.Permanent(fmt.Errorf("the server speaks revision %.100q, which Callbound does not", revision))
	}
	c.revision.set(revision)
	c.offers = response.Body.Object("capabilities")
	c.instructions = response.Body.Text("instructions")
	initialized := mcpwire.Request(nil, mcpwire.Initialized, nil)
	if err := c.transport.post(ctx, c.connector.currentCaller(), initialized); err != nil {
		return fmt.Errorf("%s: %w", mcpwire.Initialized, err)
	}
	return nil
}

// listen opens the stream on which the server tells of changes, where that takes asking.
func (c *conn) listen() {
	if !c.modern() {
		if session, ok := c.transport.(*httpTransport); ok {
			go session.listen()
		}
		return
	}
	var wanted mcpwire.Object
	for _, family := range []string{"tools", "prompts", "resources"} {
		if c.offers.Object(family).True("listChanged") {
			wanted = wanted.With(family+"ListChanged", json.RawMessage("true"))
		}
	}
	if wanted == nil {
		return
	}
	go func() {
		var retry backoff
		for ok := true; ok; ok = pause(c.ctx, retry.next(), nil) {
			r := c.ownRequest(mcpwire.Listen, mcpwire.Object{}.With("notifications", wanted.JSON()), "")
			r.listener = func(m *mcpwire.Message) {
				if !c.handleGeneral(m) && m.Method == mcpwire.Acknowledged {
					signal(c.relist) // a change may have been missed
				}
			}
			retry.begin()
			_, _ = c.roundTrip(c.ctx, r) // lists are fetched again in time even if this never works
		}
	}()
}
