package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/fairshare/answers"
	"github.com/callbound/callbound/internal/httpclient"
)

const (
	// maxLookupsPerCaller is how many of one caller's look-ups may wait for the upstream's answer at once.
	maxLookupsPerCaller = 32
	// maxAttempts bounds the connections that a request tries, when one after another turns out to be closed.
	maxAttempts = 3
)

// Do sends the request, and returns when the response's header has come. The response must be closed.
// When ctx ends, the request is aborted at once, also while the body is being read.
//
// If a connection turns out to be closed, a read is sent again. A write is sent on another
// only if it had not been sent.
func (c *Client) Do(ctx context.Context, request *Request) (*Response, error) {
	caller := request.caller()
	if request.isLookup() {
		if err := c.lookups.Take(ctx, caller.ID(), 1); err != nil {
			return nil, notSent(fmt.Errorf("waiting for the caller's other look-ups: %w", err))
		}
		defer c.lookups.Return(caller.ID(), 1)
	}
	if c.config.Users != nil {
		return c.sendAsUser(ctx, request)
	}
	var token *token
	if c.tokens != nil {
		var err error
		if token, err = c.tokens.get(ctx, caller); err != nil {
			return nil, notSent(err)
		}
	}
	return c.sendWith(ctx, request, token)
}

// ExpectWrite says that a write is likely to follow the read that is about to be sent. Its connection is then
// opened meanwhile.
func (c *Client) ExpectWrite() { c.transport.ExpectWrite(c.base) }

func (c *Client) sendWith(ctx context.Context, request *Request, token *token) (*Response, error) {
	response, err := c.send(ctx, request, token)
	if err != nil {
		return nil, err
	}
	if token != nil && response.Status == http.StatusUnauthorized {
		token.refused.Store(true)
	}
	response.credentials = issuedCredentials(response, token)
	return response, nil
}

func (c *Client) send(ctx context.Context, request *Request, token *token) (*Response, error) {
	mayHaveArrived := false
	for attempt := 1; ; attempt++ {
		response, failure := c.attempt(ctx, request, token)
		if failure == nil {
			c.answered.Store(true)
			return response, nil
		}
		mayHaveArrived = mayHaveArrived || !failure.NotSent
		mayRepeat := failure.NotSent || request.isRead()
		if failure.SpentConnection && mayRepeat && attempt < maxAttempts {
			c.transport.CloseIdleConnections() // they are likely to be as old
			continue
		}
		err := explainFailure(failure)
		if ctx.Err() != nil {
			err = fmt.Errorf("gave up on the response: %w", ctx.Err())
		}
		if !mayHaveArrived {
			err = notSent(c.markUnknownHost(err))
		}
		return nil, err
	}
}

func (c *Client) attempt(ctx context.Context, request *Request, token *token) (*Response, *httpclient.Failure) {
	if err := ctx.Err(); err != nil {
		return nil, &httpclient.Failure{NotSent: true, Err: err}
	}
	outgoing, err := c.build(ctx, request, token)
	if err != nil {
		return nil, &httpclient.Failure{NotSent: true, Err: err}
	}
	// The exchange outlives ctx once the response is closed, so that Close can save the connection.
	exchange, abort := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, abort)
	outgoing = outgoing.WithContext(exchange)
	outgoing.Close = c.closed.Load()

	roundTrip := c.transport.RoundTrip
	if request.isRead() {
		roundTrip = c.transport.RoundTripRead
	}
	incoming, err := roundTrip(outgoing)
	if err == nil && incoming.StatusCode < http.StatusOK {
		incoming.Body.Close()
		err = &httpclient.Failure{Err: errors.New("the server switched protocols")}
	}
	if err != nil {
		detach()
		abort()
		failure, _ := errors.AsType[*httpclient.Failure](err)
		return nil, failure
	}
	memory := cmp.Or(answers.MemoryOf(ctx), c.memory)
	return &Response{
		Status:   incoming.StatusCode,
		ctx:      ctx,
		sent:     outgoing.Header,
		incoming: incoming,
		arrival:  memory.Arrive(answers.Caller(request.caller().ID())),
		abort:    abort,
		detach:   detach,
	}, nil
}

func notSent(cause error) error {
	return fmt.Errorf("%w: %w", callbound.ErrNotSent, markPermanent(cause))
}

// explainFailure words a failure to get or read a response.
// It leaves out net/http's text, which may quote the response.
func explainFailure(err error) error {
	if failure, ok := errors.AsType[*httpclient.Failure](err); ok && failure.NotSent {
		return failure.Err
	}
	if broken, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("reading the response: %w", broken)
	}
	switch text := err.Error(); {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("gave up on the response: %w", context.DeadlineExceeded)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), strings.Contains(text, "closed idle connection"):
		return fmt.Errorf("the upstream closed the connection before its response was complete: %w",
			io.ErrUnexpectedEOF)
	case strings.Contains(text, "headers exceeded"), strings.Contains(text, "header list larger"):
		return fmt.Errorf("the response's headers are longer than %d KiB", httpclient.MaxHeaderBytes>>10)
	case strings.HasPrefix(text, "http2:"), strings.HasPrefix(text, "stream error"):
		return errors.New("the HTTP/2 stream was ended before the response was complete")
	default:
		return errors.New("the response is not valid HTTP")
	}
}
