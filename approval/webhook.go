package approval

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/internal/text/httptext"
)

const (
	minSecret       = 16
	maxUndelivered  = 1024
	maxNamed        = 20 // resources in one announcement
	deliveryTimeout = 15 * time.Second
)

// A Webhook announces each new request for approval, signed as Standard Webhooks are.
// An announcement names the call, and has none of its arguments or facts: approvers fetch those with their own token.
type Webhook struct {
	url    string
	secret []byte
	client *http.Client
	// pauses come between attempts.
	pauses []time.Duration

	mu          sync.Mutex
	undelivered chan struct{}
	closing     chan struct{}
	senders     sync.WaitGroup
	ctx         context.Context
	abort       func()
}

// NewWebhook returns a webhook that posts to address. A secret is "whsec_" and the key in base64, or the key itself.
func NewWebhook(address, secret string) (*Webhook, error) {
	if _, ok := httptext.ParseURL(address); !ok {
		return nil, errors.New("the webhook's url must be an http:// or https:// address")
	}
	key := []byte(strings.TrimSpace(secret))
	if encoded, ok := bytes.CutPrefix(key, []byte("whsec_")); ok {
		var err error
		if key, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(string(encoded), "=")); err != nil {
			return nil, errors.New(`the webhook's secret begins with "whsec_", and the rest is not base64`)
		}
	}
	if len(key) < minSecret {
		return nil, fmt.Errorf("the webhook's secret needs at least %d bytes: "+
			"make one with `echo whsec_$(openssl rand -base64 32)`", minSecret)
	}
	w := &Webhook{
		url: address, secret: key,
		pauses: []time.Duration{time.Second, 5 * time.Second, 30 * time.Second, 2 * time.Minute, 10 * time.Minute},
		client: &http.Client{
			Transport: &http.Transport{
				Proxy: http.ProxyFromEnvironment, MaxConnsPerHost: 8, IdleConnTimeout: time.Minute,
			},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Timeout:       deliveryTimeout,
		},
		undelivered: make(chan struct{}, maxUndelivered), closing: make(chan struct{}),
	}
	w.ctx, w.abort = context.WithCancel(context.Background())
	return w, nil
}

// Observe is for [callbound.Options].Observe. It returns at once.
func (w *Webhook) Observe(_ context.Context, record *callbound.Record) {
	if record.Status != callbound.NeedsApproval {
		return
	}
	resources := []any{}
	for _, r := range record.Resources[:min(len(record.Resources), maxNamed)] {
		resources = append(resources, map[string]any{"role": r.Role, "type": r.Type, "id": r.ID})
	}
	id := record.CallID
	body, err := strictjson.Append(nil, map[string]any{
		"type": "approval.requested", "timestamp": record.Time.UTC().Format(time.RFC3339Nano),
		"data": map[string]any{
			"call_id": id, "caller": record.Caller.Subject(), "issuer": record.Caller.Issuer(),
			"tool": record.Tool, "resources": resources,
		},
	})
	if err == nil {
		err = w.start(id, body)
	}
	if err != nil {
		giveUp(id, err)
	}
}

func giveUp(callID string, cause error) {
	slog.Error("a request for approval was not announced; it is still pending", "call_id", callID, "error", cause)
}

func (w *Webhook) start(id string, body []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	select {
	case <-w.closing:
		return errors.New("the webhook is closed")
	default:
	}
	select {
	case w.undelivered <- struct{}{}:
	default:
		return fmt.Errorf("%d announcements are waiting for the webhook already", maxUndelivered)
	}
	w.senders.Go(func() {
		defer func() { <-w.undelivered }()
		if err := w.deliver(id, body); err != nil {
			giveUp(id, err)
		}
	})
	return nil
}

func (w *Webhook) deliver(id string, body []byte) error {
	for attempt := 0; ; attempt++ {
		code, err := w.post(id, body)
		if code/100 == 2 {
			return nil
		}
		err = cmp.Or(err, fmt.Errorf("the webhook answered %d", code))
		if code == http.StatusGone || attempt == len(w.pauses) {
			return err
		}
		select {
		case <-time.After(w.pauses[attempt] + rand.N(w.pauses[attempt]/4)):
		case <-w.closing:
			return err
		}
	}
}

// post's errors never have the URL, which may be a secret.
func (w *Webhook) post(id string, body []byte) (code int, err error) {
	request, err := http.NewRequestWithContext(w.ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return 0, errors.Unwrap(err)
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Webhook-Id", id)
	request.Header.Set("Webhook-Timestamp", timestamp)
	request.Header.Set("Webhook-Signature", w.signature(id, timestamp, body))
	response, err := w.client.Do(request)
	if err != nil {
		return 0, errors.Unwrap(err)
	}
	response.Body.Close()
	return response.StatusCode, nil
}

func (w *Webhook) signature(id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, w.secret)
	fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// Close gives the attempts that are under way until ctx is done, and makes no more. Call it once.
func (w *Webhook) Close(ctx context.Context) {
	w.mu.Lock()
	close(w.closing)
	w.mu.Unlock()
	defer w.abort()
	defer context.AfterFunc(ctx, w.abort)()
	w.senders.Wait()
	w.client.CloseIdleConnections()
}
