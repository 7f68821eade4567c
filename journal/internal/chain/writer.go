package chain

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/callbound/callbound/journal/internal/store"
)

const (
	// CommitTimeout bounds one commit on PostgreSQL.
	CommitTimeout = 20 * time.Second
	retryOwed     = 250 * time.Millisecond
)

// WriterOptions are what a [Writer] needs. Its goroutine calls the functions.
type WriterOptions struct {
	Store *store.Store
	Log   *slog.Logger
	Now   func() time.Time
	// Check is asked on each new connection, before anything is written through it. It gets the chain's head.
	Check func(ctx context.Context, q store.Querier, head Link) error
	// Appended is told of each block, once it is durable. It must not keep the block's events.
	Appended func(Block)
	// Lost is told, once, that the writer has stopped because records are missing.
	Lost func(error)
	// AfterCommit, if set, sees and may replace the result of each commit. It is for tests.
	AfterCommit func(error) error
}

// A Writer is the one goroutine of a process that commits. Each commit takes whatever arrived during the last one.
type Writer struct {
	WriterOptions
	queue   *queue
	session *store.Session
	buffer  []byte
	// appended has the blocks of the last commit, until its writes have been answered.
	appended []Block
	// expected is how many writes the last commit answered or left waiting. See gather.
	expected int
	// head is never read back from the database, so a tail that was cut off leaves a gap.
	head atomic.Pointer[Link]

	// doubt is a commit that failed, and may yet have happened. Nothing is written until that is known.
	doubt *doubt
	// owed are outcomes that nobody waits for, which are written as soon as the database allows.
	owed []*Write

	// failure is why the last commit failed. lost is set for good.
	failure, lost atomic.Pointer[error]
	stopped       chan struct{}
}

// StartWriter starts a writer. It takes a chain at its first write.
func StartWriter(options WriterOptions) *Writer {
	w := &Writer{
		WriterOptions: options, queue: newQueue(), session: options.Store.Session(), stopped: make(chan struct{}),
	}
	w.head.Store(&Link{})
	go w.run()
	return w
}

// Commit returns nil once the write is durable. After an error it may be durable all the same: see [Write.Undo].
func (w *Writer) Commit(ctx context.Context, write *Write) error {
	write.done = make(chan error, 1)
	if err := w.queue.add(write); err != nil {
		return err
	}
	select {
	case err := <-write.done:
		return err
	case <-ctx.Done():
		if write.claimed.CompareAndSwap(false, true) {
			return ctx.Err()
		}
		return <-write.done
	}
}

// Head is the last block that this process wrote. It is zero before the first write.
func (w *Writer) Head() Link { return *w.head.Load() }

// QueueDepth is the number of writes that wait for a commit.
func (w *Writer) QueueDepth() int { return w.queue.depth() }

// Err says why nothing can be written now, or is nil.
func (w *Writer) Err() error {
	if lost := w.lost.Load(); lost != nil {
		return *lost
	}
	if failure := w.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// StopIfLost fails every later write, for good, if err is [store.ErrLost].
func (w *Writer) StopIfLost(err error) {
	if errors.Is(err, store.ErrLost) && w.lost.CompareAndSwap(nil, &err) {
		w.Log.Error("no more calls will be sent", "error", err)
		w.Lost(err)
	}
}

// Close commits what is queued. Later writes get the reason.
func (w *Writer) Close(reason error) {
	w.queue.close(reason)
	<-w.stopped
}

func (w *Writer) run() {
	defer close(w.stopped)
	defer w.session.Close()
	var batch []*Write
	for open := true; open; {
		var retry <-chan time.Time
		if w.owes() && w.lost.Load() == nil {
			retry = time.After(retryOwed)
		}
		select {
		case <-w.queue.wake:
		case <-retry:
		}
		for more := true; more; {
			batch, open = w.queue.take(batch[:0])
			w.flush(batch)
			clear(batch)
			w.gather()
			// A batch can leave outcomes owing, which get one more try at once.
			more = w.queue.depth() > 0 || len(batch) > 0 && len(w.owed) > 0
		}
	}
	if w.owes() {
		w.Log.Error("the journal closed before it could record some outcomes, so their calls read as unknown")
	}
}

func (w *Writer) owes() bool { return w.doubt != nil || len(w.owed) > 0 }

// flush answers every write in the batch.
func (w *Writer) flush(batch []*Write) {
	// A call that has given up is not sent, so it need not be admitted.
	batch = slices.DeleteFunc(batch, func(x *Write) bool { return x.Kind == KindAdmitted && x.claimed.Load() })
	if len(batch) == 0 && !w.owes() {
		return
	}
	ctx := context.Background()
	if w.Store.Postgres() { // SQLite has its busy_timeout, and would spend a goroutine on each statement.
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, CommitTimeout)
		defer cancel()
	}
	_, err := w.resolveDoubt(ctx)
	for err == nil && len(w.owed) > 0 {
		owed, _ := takeFrom(&w.owed, nil, maxBatch)
		err = w.commitBatch(ctx, owed)
	}
	if err != nil {
		w.fail(batch, err, nil)
	} else if len(batch) > 0 {
		_ = w.commitBatch(ctx, batch) // Each write got the error.
	}
}

// fail answers a batch that is not known to be durable, and remembers the outcomes that it leaves owing.
// own is set if the batch's own commit is in doubt.
func (w *Writer) fail(batch []*Write, cause error, own *doubt) {
	w.StopIfLost(cause)
	if w.lost.Load() == nil {
		cause = fmt.Errorf("the journal cannot be written: %w", cause)
		if w.failure.Swap(&cause) == nil {
			w.Log.Error("calls are unavailable", "error", cause)
		}
	}
	for _, x := range batch {
		switch {
		case x.Kind == KindOutcome && own != nil:
			own.ifLost = append(own.ifLost, x)
		case x.Kind == KindOutcome && len(w.owed) < maxQueued:
			w.owed = append(w.owed, x)
		case own != nil:
			own.ifLanded = appendUndo(own.ifLanded, x)
		}
		x.answer(cause)
	}
}

func appendUndo(owed []*Write, x *Write) []*Write {
	if x.Undo == nil {
		return owed
	}
	if undo := x.Undo(); undo != nil {
		return append(owed, undo)
	}
	return owed
}
