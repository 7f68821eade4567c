package chain

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/callbound/callbound/journal/internal/store"
)

// ErrBusy is back-pressure: the queue is full, and nothing was written.
var ErrBusy = errors.New("the journal's queue is full")

// Limits on what waits, and on one commit. A write that is larger than a limit in bytes goes alone.
const (
	maxQueued       = 16384
	maxQueuedBytes  = 128 << 20
	maxBatch        = 256
	maxBatchBytes   = 256 << 10
	refusalsInBatch = 32
)

// A Write is an event, a change of state, or both, to be committed as one.
type Write struct {
	// Kind decides how the write is queued. It may be empty.
	Kind  Kind
	Event []byte
	// Change, if set, runs in the transaction, perhaps more than once. What it returns is appended in place of Event.
	Change func(*store.Tx) (events []byte, err error)
	// Keys name the state that Change uses. A change that cannot tell is Exclusive, and runs apart from all others.
	Keys      []int64
	Exclusive bool
	// Undo, if set, is asked when the write is durable but its waiter has not heard so. It may return nil.
	Undo func() *Write

	// claimed is set by whichever comes first: the writer with its answer, or the waiter that gives up.
	claimed atomic.Bool
	done    chan error
}

// answer reports whether anybody still waited.
func (w *Write) answer(err error) bool {
	if w.done == nil || !w.claimed.CompareAndSwap(false, true) {
		return false
	}
	w.done <- err
	return true
}

// A queue has a lane for refusals, and one for all else.
type queue struct {
	mu             sync.Mutex
	main, refusals []*Write
	bytes          int
	closed         error
	// wake is signalled for each write that is added, or under await only once there are enough.
	wake   chan struct{}
	enough int
}

func newQueue() *queue { return &queue{wake: make(chan struct{}, 1)} }

func (q *queue) add(w *Write) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed != nil:
		return q.closed
	case !q.hasRoom(w.Kind):
		return ErrBusy
	case w.Kind == KindRefused:
		q.refusals = append(q.refusals, w)
	default:
		q.main = append(q.main, w)
		q.bytes += len(w.Event)
	}
	if q.hasEnough() {
		q.signal()
	}
	return nil
}

func (q *queue) hasEnough() bool {
	return len(q.main)+len(q.refusals) >= q.enough || q.bytes >= maxBatchBytes || q.closed != nil
}

// await returns once this many writes wait, or a full commit's bytes, or else after the given time.
func (q *queue) await(writes int, atMost time.Duration) {
	timeout := time.After(atMost)
	for !q.setEnough(writes) {
		select {
		case <-q.wake:
		case <-timeout:
			writes = 0
		}
	}
	q.setEnough(0)
	q.signal() // The signal that was taken above may have been that of close.
}

// setEnough reports whether that many wait already.
func (q *queue) setEnough(writes int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.enough = writes
	return q.hasEnough()
}

func (q *queue) hasRoom(kind Kind) bool {
	switch kind {
	case KindOutcome:
		return true // Each follows an admitted call, so they are bounded too.
	case KindRefused:
		return len(q.refusals) < maxQueued
	default:
		return len(q.main) < maxQueued && q.bytes < maxQueuedBytes
	}
}

func (q *queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// take appends the next commit's writes to batch. Each lane has a share of every commit, so neither starves.
func (q *queue) take(batch []*Write) (_ []*Write, open bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	batch, size := takeFrom(&q.main, batch, maxBatch)
	q.bytes -= size
	share := refusalsInBatch
	if len(batch) == 0 {
		share = maxBatch
	}
	batch, _ = takeFrom(&q.refusals, batch, share)
	return batch, q.closed == nil
}

func takeFrom(lane *[]*Write, batch []*Write, limit int) (_ []*Write, size int) {
	n := 0
	for _, w := range (*lane)[:min(limit, len(*lane))] {
		// An exclusive write goes first, so that it can read every event before its own.
		if n > 0 && (w.Exclusive || size+len(w.Event) > maxBatchBytes) {
			break
		}
		n++
		size += len(w.Event)
	}
	batch = append(batch, (*lane)[:n]...)
	*lane = slices.Delete(*lane, 0, n)
	return batch, size
}

func (q *queue) depth() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.main) + len(q.refusals)
}

func (q *queue) close(reason error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = reason
	q.signal()
}
