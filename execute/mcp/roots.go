package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/callbound/callbound/internal/mcpwire"
)

// An older-era server asks for roots as it starts, when no call is there to carry the question, and gets an error.
// So the client is asked before its call is sent, and the server is told that the roots changed. A server that has
// asked and does not ask again would work without them. It is started again, and this time its question has an answer.

const (
	// rootsWait is how long a server has to fetch changed roots. Some never do.
	rootsWait = time.Second
	// rootsWaitIfUsed is the same for a server that is known to fetch them, and so is only slow.
	rootsWaitIfUsed = 5 * time.Second
	// rootsSettle lets it apply them, which the protocol does not acknowledge. It is spent once for each change.
	rootsSettle = 750 * time.Millisecond
)

var rootsState = json.RawMessage(`{"roots":true}`)

var (
	errRootsUnknown = errors.New("the client must be asked for its roots")
	errRootsMissed  = errors.New("the server must start again to be given the client's roots")
)

// roots is what one connection's server is told of the client's roots.
type roots struct {
	mu      sync.Mutex
	version string
	result  json.RawMessage
	fetched chan struct{}
	// missed means that the server's last question came when there was no answer.
	missed bool
	// used means that the server has fetched every change.
	used atomic.Bool
}

// rootsSource returns the client whose roots the server must have before it gets r, if there is one.
func (u *Upstream) rootsSource(ctx context.Context, r *request, client *mcpwire.Client) *mcpwire.Client {
	if r.answerable.Has(mcpwire.Roots) {
		return client
	}
	// A call whose result is restricted can ask its client nothing, but the front may have asked before it.
	if behind := mcpwire.ClientOf(ctx); u.config.Roots && r.grant.Valid() && behind != nil && behind.Roots != nil {
		return behind
	}
	return nil
}

// settleRoots returns a connection whose server has the client's roots, or else errRootsUnknown.
// Calls pass one at a time, so that none reaches the server ahead of the roots that another has brought.
func (l *connector) settleRoots(ctx context.Context, client *mcpwire.Client) (*conn, error) {
	select {
	case l.settling <- struct{}{}:
		defer func() { <-l.settling }()
	case <-ctx.Done():
		return nil, notSent(ctx.Err())
	}
	c, err := l.get(ctx)
	if err != nil {
		return nil, err
	}
	result := client.Roots
	if bytes.Equal(client.Round.State, rootsState) {
		result = client.Round.Responses.Get(inputKey)
	} else if result == nil && !c.roots.hasVersion(client.RootsVersion) {
		return nil, errRootsUnknown
	}
	if c.roots.set(client.RootsVersion, result) {
		c.announceRoots(ctx)
	}
	if err := ctx.Err(); err != nil {
		return nil, notSent(err)
	}
	if next := c.roots.forRestart(); next != nil {
		return l.restartWith(ctx, c, next)
	}
	return c, nil
}

func (c *conn) announceRoots(ctx context.Context) {
	wait := rootsWait
	if c.roots.used.Swap(false) {
		wait = rootsWaitIfUsed
	}
	changed := mcpwire.Request(nil, mcpwire.RootsChanged, nil)
	if err := c.transport.post(ctx, c.connector.currentCaller(), changed); err == nil {
		c.roots.await(ctx, wait)
	}
}

// restartWith replaces c with a connection that has roots from its start. It cuts no other call short.
func (l *connector) restartWith(ctx context.Context, c *conn, next *roots) (*conn, error) {
	if c.hang.calls.Load() > 0 {
		return nil, notSent(errRootsMissed)
	}
	l.startRoots.Store(next)
	defer l.startRoots.Store(nil) // A later start must not get roots that the client may have changed.
	c.end(errRootsMissed)
	c, err := l.get(ctx)
	if err != nil {
		return nil, err
	}
	c.roots.await(ctx, rootsWaitIfUsed)
	if err := ctx.Err(); err != nil {
		return nil, notSent(err)
	}
	return c, nil
}

// await gives the server time to fetch the roots, and then to apply them.
func (r *roots) await(ctx context.Context, wait time.Duration) {
	r.mu.Lock()
	fetched := r.fetched
	r.mu.Unlock()
	pause(ctx, wait, fetched)
	if r.used.Load() {
		pause(ctx, rootsSettle, nil)
	}
}

func (r *roots) hasVersion(version string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return version != "" && version == r.version
}

// set reports whether the roots have changed. A nil result leaves them as they were.
func (r *roots) set(version string, result json.RawMessage) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.version = version
	if result == nil || bytes.Equal(result, r.result) {
		return false
	}
	r.result = bytes.Clone(result)
	r.fetched = make(chan struct{}, 1)
	return true
}

// forRestart returns a copy of the roots if the server wanted them and has gone without.
func (r *roots) forRestart() *roots {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.missed || r.result == nil {
		return nil
	}
	return &roots{version: r.version, result: r.result}
}

// fetch returns the client's last roots, or nil.
func (r *roots) fetch() json.RawMessage {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.missed = r.result == nil
	r.used.Store(!r.missed)
	signal(r.fetched)
	return r.result
}
