package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/mcpwire"
	"github.com/callbound/callbound/permit"
	"github.com/callbound/callbound/upstream"
)

const (
	eventStream   = "text/event-stream"
	maxErrorBytes = 64 << 10
	// trustSession is how long after an answer a session is taken to be alive.
	trustSession = time.Second
)

// errSessionEnded is a 404 for a session's id, which a server gives without reading the request.
var errSessionEnded = errors.New("the server has ended the session")

// A statusError is an HTTP answer that is no JSON-RPC result.
type statusError struct {
	code int
	// fault is the JSON-RPC error in its body, if there is one.
	fault *mcpwire.Error
	// advice says whether a handshake is worth another try, and is nil for any other request.
	advice error
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("the server answered HTTP %d %s", e.code, http.StatusText(e.code))
	switch {
	case e.code/100 == 3:
		return text + "; a redirect is followed only at the handshake, " +
			"and only on the same origin, so configure the final URL"
	case e.fault == nil && (e.code == http.StatusNotFound || e.code == http.StatusMethodNotAllowed):
		return text + "; the URL must be a Streamable HTTP endpoint, often /mcp"
	default:
		return text
	}
}

// turnedAway reports whether the request was refused before it was acted on.
func (e *statusError) turnedAway() bool {
	return e.code == http.StatusUnauthorized || e.code == http.StatusForbidden || e.code == http.StatusTooManyRequests
}

func (e *statusError) Unwrap() error {
	if e.fault == nil {
		return e.advice
	}
	return errors.Join(e.fault, e.advice)
}

// An httpTransport speaks Streamable HTTP.
type httpTransport struct {
	conn    *conn
	client  *upstream.Client
	session atomicText
	// moved is nil unless the handshake was redirected.
	moved atomic.Pointer[endpoint]
	// ignoresPings is set once the server has ignored a ping.
	ignoresPings atomic.Bool
	answered     atomic.Int64 // Unix nanoseconds
}

func (t *httpTransport) mayHaveEnded() bool {
	silence := time.Duration(time.Now().UnixNano() - t.answered.Load())
	return t.session.get() != "" && silence > trustSession && !t.ignoresPings.Load()
}

// ping ends the connection if the server has ended the session.
func (t *httpTransport) ping(ctx context.Context) {
	limited, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := t.conn.roundTrip(limited, t.conn.ownRequest(mcpwire.Ping, nil, ""))
	if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, callbound.ErrNotSent) {
		t.ignoresPings.Store(true)
	}
}

func (t *httpTransport) headers(accept string) []upstream.Header {
	return append(make([]upstream.Header, 0, 6),
		upstream.Header{Name: mcpwire.HeaderVersion, Value: t.conn.revision.get()},
		upstream.Header{Name: mcpwire.HeaderSession, Value: t.session.get()},
		upstream.Header{Name: "Accept", Value: accept})
}

func (t *httpTransport) postHeaders() []upstream.Header {
	headers := t.headers("application/json, " + eventStream)
	return append(headers, upstream.Header{Name: "Content-Type", Value: "application/json"})
}

// mirror adds the headers that repeat a modern request's body. They come from what is sent, never from the client's.
func (c *conn) mirror(headers []upstream.Header, r *request) []upstream.Header {
	headers[0].Value = mcpwire.Modern
	headers = append(headers, upstream.Header{Name: mcpwire.HeaderMethod, Value: r.method})
	if mcpwire.NameParam(r.method) != "" {
		headers = append(headers, upstream.Header{Name: mcpwire.HeaderName, Value: mcpwire.EncodeHeader(r.name)})
	}
	if r.tool != nil {
		for _, m := range r.tool.presentMirrors(c) {
			header := upstream.Header{Name: m.Header, Argument: true}
			if value, ok := m.Value(r.args); ok {
				header.Value = mcpwire.EncodeHeader(value)
			}
			headers = append(headers, header)
		}
	}
	return headers
}

func (t *httpTransport) roundTrip(ctx context.Context, r *request, body []byte) (*mcpwire.Message, error) {
	headers := t.postHeaders()
	if r.modern {
		headers = t.conn.mirror(headers, r)
	}
	response, err := t.do(ctx, &upstream.Request{
		Method: http.MethodPost, Headers: headers, Body: body, Grant: r.grant, Caller: r.caller, Purpose: r.purpose,
		ReadOnly: r.method == mcpwire.Ping,
	})
	if err != nil {
		t.answered.Store(0)
		if needsSignIn(err) { // The next sign-in may be to another account.
			t.conn.end(err)
		}
		return nil, err
	}
	defer response.Close()
	if response.Status != http.StatusOK {
		return nil, t.refusal(r, response)
	}
	if r.method == mcpwire.Initialize {
		t.session.set(response.Header(mcpwire.HeaderSession))
		if t.session.get() != "" {
			t.conn.connector.upstream.issuesSessions.Store(true)
		}
	}
	if t.session.get() != "" {
		t.answered.Store(time.Now().UnixNano())
	}
	switch response.MediaType() {
	case eventStream:
		return t.readStream(ctx, r, response)
	case "application/json":
		data, err := response.ReadAll()
		if err != nil {
			return nil, err
		}
		m, err := t.receiveWhole(r, data)
		if m == nil && err == nil {
			err = errors.New("the server's answer is not the response to this request")
		}
		return m, err
	default:
		return nil, errors.New("the server's answer is neither JSON nor an event stream")
	}
}

func (t *httpTransport) refusal(r *request, response *upstream.Response) error {
	failure := &statusError{code: response.Status}
	if r.purpose == permit.ForHandshake {
		failure.advice = t.client.StatusError(response)
	}
	data, _ := io.ReadAll(io.LimitReader(response, maxErrorBytes))
	m, _ := mcpwire.ParseServer(response.Redact(data))
	failure.fault = m.Error
	if m.Error != nil {
		t.redact(m.Error)
	}
	switch code := response.Status; {
	case t.session.get() != "" && code == http.StatusNotFound:
		t.conn.end(errSessionEnded)
		return notSent(errSessionEnded)
	case t.session.get() != "" && code == http.StatusBadRequest && r.method == mcpwire.Ping:
		t.conn.end(errSessionEnded) // many servers say it this way
	case r.tool != nil && (code == http.StatusBadRequest || code == http.StatusNotFound || code/100 == 3):
		t.answered.Store(0)
		signal(t.conn.relist) // the tool, or the server itself, may have been replaced
	}
	return failure
}

// receive handles a message or a batch from r's own answer, and returns r's response if that is in it.
func (t *httpTransport) receive(r *request, data []byte) (response *mcpwire.Message, err error) {
	for m, fault := range messages(data) {
		switch {
		case fault != nil && ownID(m.ID) == r.id && m.Method == "":
			err = errors.New("the server's response is malformed: " + fault.Message)
		case fault != nil:
		case m.Method != "":
			t.conn.handleRelated(r, m)
		case ownID(m.ID) == r.id || m.ID == nil:
			response = m
			if m.Error != nil {
				t.redact(m.Error)
			}
		}
	}
	return response, err
}

func (t *httpTransport) post(ctx context.Context, caller callbound.Caller, body []byte) error {
	request := &upstream.Request{Method: http.MethodPost, Headers: t.postHeaders(), Body: body, Caller: caller}
	response, err := t.do(ctx, request)
	if err != nil {
		return err
	}
	defer response.Close()
	if response.Status >= http.StatusMultipleChoices {
		return &statusError{code: response.Status}
	}
	return nil
}

// close ends the session if its connector has been stopped. Otherwise calls may still be under way in it.
func (t *httpTransport) close() {
	if t.session.get() == "" || t.conn.connector.ctx.Err() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	caller := t.conn.connector.currentCaller()
	request := &upstream.Request{Method: http.MethodDelete, Headers: t.headers(""), Caller: caller}
	if response, err := t.do(ctx, request); err == nil {
		_ = response.Close()
	}
}
