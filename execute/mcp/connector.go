package mcp

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/callbound/callbound"
)

const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 30 * time.Second
	// hurriedRetry is the longest that a failed attempt makes calls fail without a new one.
	hurriedRetry = time.Second
	// steadyAfter is how long a connection must last for its loss to begin a new series of retries.
	steadyAfter = 10 * time.Second
)

// A connector keeps one connection to the server alive: it connects, and connects again whenever that is lost.
type connector struct {
	upstream *Upstream
	// caller is whose the connector is, with its latest token. It is a stranger on the primary connector.
	caller atomic.Pointer[callbound.Caller]
	ctx    context.Context
	stop   context.CancelCauseFunc

	conn  atomic.Pointer[conn]
	hurry chan struct{}
	// settling is held while the server is given roots, and startRoots is set while it starts again for them.
	settling   chan struct{}
	startRoots atomic.Pointer[roots]
	// noProbe is set once the process has died of server/discover, as some older ones do.
	noProbe bool
	// health is the last report, or nil before the first.
	health *string

	mu       sync.Mutex
	next     *attempt
	failure  error
	failUpTo time.Time

	// users and idle belong to the callers' pool.
	users int
	idle  *time.Timer
	used  time.Time
}

type attempt struct {
	done chan struct{}
	conn *conn
	err  error
}

func newConnector(u *Upstream, caller callbound.Caller) *connector {
	l := &connector{upstream: u, hurry: make(chan struct{}, 1), next: &attempt{done: make(chan struct{})}}
	l.settling = make(chan struct{}, 1)
	l.caller.Store(&caller)
	l.ctx, l.stop = context.WithCancelCause(context.Background())
	return l
}

func (l *connector) currentCaller() callbound.Caller { return *l.caller.Load() }

func (l *connector) run() {
	var retry backoff
	for l.ctx.Err() == nil {
		c, err := l.connect()
		l.publish(c, err, min(retry.delay, hurriedRetry))
		l.report(err)
		if err == nil {
			retry.begin()
			c.followTools()
			<-c.ctx.Done()
			c.transport.close()
			if l.ctx.Err() == nil && !errors.Is(context.Cause(c.ctx), errRootsMissed) {
				cause := printable(context.Cause(c.ctx).Error())
				l.upstream.log.Warn("lost the connection to the MCP server", "cause", cause)
			}
		}
		pause(l.ctx, retry.next(), l.hurry)
	}
}

// publish hands an attempt's result to those who wait. After a failure, calls fail at once for failFor.
func (l *connector) publish(c *conn, err error, failFor time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-l.hurry: // its sender gets this attempt's result
	default:
	}
	l.conn.Store(c)
	l.failure = err
	if needsSignIn(err) || refusesCaller(err) { // The very next call may come after the sign-in, or with another token.
		failFor = 0
	}
	l.failUpTo = time.Now().Add(failFor)
	l.next.conn = c
	l.next.err = err
	close(l.next.done)
	l.next = &attempt{done: make(chan struct{})}
}

// report tells of a change in the connector's health.
func (l *connector) report(err error) {
	u := l.upstream
	health := ""
	if err != nil {
		health = printable(err.Error())
	}
	if l.ctx.Err() != nil || l.health != nil && *l.health == health {
		return
	}
	l.health = &health
	if l != u.primary && refusesCaller(err) {
		u.log.Warn("no session can be opened for one caller", "caller", l.currentCaller().Subject(), "cause", health)
	} else if err != nil && !needsSignIn(err) {
		err = errors.New(health)
		u.log.Error("the MCP server cannot be used, and will be tried again", "cause", health)
	}
	if l == u.primary && u.onHealth != nil {
		u.onHealth(err)
	}
}

// refusesCaller reports whether a failure is one caller's, as when they lack a claim, and not the server's.
func refusesCaller(err error) bool { return errors.Is(err, callbound.ErrRefused) }

func (l *connector) live() *conn {
	if c := l.conn.Load(); c != nil && c.ctx.Err() == nil {
		return c
	}
	return nil
}

// get returns the connection, or waits for the result of one attempt to make it.
func (l *connector) get(ctx context.Context) (*conn, error) {
	if c := l.live(); c != nil {
		return c, nil
	}
	l.mu.Lock()
	c := l.live()
	next := l.next
	failure := l.failure
	failedJustNow := failure != nil && time.Now().Before(l.failUpTo)
	if c == nil && !failedJustNow {
		signal(l.hurry)
	}
	l.mu.Unlock()
	if c != nil {
		return c, nil
	}
	if !failedJustNow {
		select {
		case <-next.done:
			failure = next.err
			if failure == nil {
				return next.conn, nil
			}
		case <-ctx.Done():
			failure = errors.New("the MCP server is still starting")
		case <-l.ctx.Done():
			failure = context.Cause(l.ctx)
		}
	}
	return nil, notSent(failure)
}

// ready is get for a call. A write is never sent again, so a session that may have ended unnoticed is tried first.
func (l *connector) ready(ctx context.Context, write bool) (*conn, error) {
	c, err := l.get(ctx)
	if err == nil && c.hang.verdict.Load() != nil {
		if err = c.awaitVerdict(ctx); err == nil {
			c, err = l.get(ctx)
		}
	}
	if err != nil || !write {
		return c, err
	}
	if session, ok := c.transport.(*httpTransport); ok && session.mayHaveEnded() {
		session.client.ExpectWrite()
		session.ping(ctx)
		return l.get(ctx)
	}
	return c, nil
}
