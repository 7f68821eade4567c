package chain

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/callbound/callbound/journal/internal/store"
)

const insertBlock = `INSERT INTO callbound_blocks VALUES ($1, $2, $3, $4)`

// commitBatch tries twice, since a connection may have died while it was idle.
func (w *Writer) commitBatch(ctx context.Context, batch []*Write) error {
	for failures := 0; ; {
		culprit, err := w.transact(ctx, batch)
		if culprit >= 0 {
			batch[culprit].answer(err)
			batch = slices.Delete(batch, culprit, culprit+1)
			continue
		}
		if err != nil {
			w.StopIfLost(err)
			w.session.Close()
			failures++
			landed, unresolved := w.resolveDoubt(ctx)
			if !landed && unresolved == nil && failures < 2 {
				continue
			}
			if !landed {
				w.fail(batch, err, w.doubt)
				return err
			}
		}
		w.expected = len(batch) + w.queue.depth()
		for _, x := range batch {
			if !x.answer(nil) {
				w.owed = appendUndo(w.owed, x)
			}
		}
		for _, b := range w.appended {
			w.Appended(b)
		}
		w.appended = nil
		return nil
	}
}

// connect sees to it that nothing is written to a database that lacks what was written before.
// A failover or a restore ends every connection, so each new one is checked.
func (w *Writer) connect(ctx context.Context) error {
	if lost := w.lost.Load(); lost != nil {
		return *lost
	}
	if w.session.Connected() {
		return nil
	}
	err := w.Check(ctx, w.session, w.Head())
	if err != nil {
		w.session.Close()
		w.StopIfLost(err)
	}
	return err
}

// transact commits the batch's changes and events. A batch that only appends is one statement.
// If one write is to blame for the error, culprit is its index and nothing was committed. Otherwise it is -1.
func (w *Writer) transact(ctx context.Context, batch []*Write) (culprit int, err error) {
	if err := w.connect(ctx); err != nil {
		return -1, err
	}
	if err := w.startChain(ctx); err != nil {
		return -1, err
	}
	begun, err := w.begin(ctx, batch)
	if err != nil {
		return -1, err
	}
	tx := &store.Tx{Ctx: ctx, Session: w.session, Now: w.Now()}
	events := w.buffer[:0]
	for i, x := range batch {
		event := x.Event
		if x.Change != nil {
			event, err = x.Change(tx)
		}
		if err != nil {
			if tx.Exec(`ROLLBACK`) != nil {
				return -1, err
			}
			return i, err
		}
		events = append(events, event...)
	}
	if cap(events) <= 2*maxBatchBytes {
		w.buffer = events
	}
	return -1, w.append(tx, events, begun)
}

// begin starts a transaction if any write has a change.
func (w *Writer) begin(ctx context.Context, batch []*Write) (begun bool, err error) {
	var keys []int64
	var exclusive bool
	for _, x := range batch {
		keys = append(keys, x.Keys...)
		exclusive = exclusive || x.Exclusive
		begun = begun || x.Change != nil
	}
	if !begun {
		return false, nil
	}
	return true, w.session.Begin(ctx, keys, exclusive)
}

// append ends the commit. If it has events, it stays in doubt unless append returns nil.
func (w *Writer) append(tx *store.Tx, events []byte, begun bool) (err error) {
	blocks := blocksOf(w.Head(), store.Nanos(tx.Now), events, begun)
	if len(blocks) > 0 {
		w.doubt = &doubt{first: blocks[0].Link, last: blocks[len(blocks)-1].Link}
	}
	var statements []store.Statement
	for _, b := range blocks {
		statements = append(statements, store.Bind(insertBlock, int64(b.ID), b.Written, b.Hash, b.Events))
	}
	if begun {
		statements = append(statements, store.Bind(`COMMIT`))
	}
	err = tx.ExecAll(statements...)
	if w.AfterCommit != nil {
		err = w.AfterCommit(err)
	}
	if err == nil {
		// SQLite commits happily to a file that has been removed, so this comes before anybody is told.
		err = w.session.InPlace()
	}
	if err != nil || len(blocks) == 0 {
		return err
	}
	w.head.Store(&w.doubt.last)
	w.doubt = nil
	if w.failure.Swap(nil) != nil {
		w.Log.Info("the journal can be written again")
	}
	w.appended = blocks
	return nil
}

// blocksOf makes one block of the events. In a transaction, it makes several of events that would be slow to read as
// one.
func blocksOf(head Link, written int64, events []byte, begun bool) (blocks []Block) {
	for len(events) > 0 {
		end := len(events)
		if begun && end > 2*maxBatchBytes {
			end = maxBatchBytes + bytes.IndexByte(events[maxBatchBytes:], '\n') + 1
		}
		b := head.Next(written, events[:end])
		blocks = append(blocks, b)
		head = b.Link
		events = events[end:]
	}
	return blocks
}

// startChain gives the process a chain at its first write, and another if that one is nearly full.
func (w *Writer) startChain(ctx context.Context) error {
	const blocksInOneCommit = 1 << 20
	if id := w.Head().ID; id != 0 && id.Place() < lastPlace-blocksInOneCommit {
		return nil
	}
	if err := w.session.Begin(ctx, nil, true); err != nil {
		return err
	}
	tx := &store.Tx{Ctx: ctx, Session: w.session}
	var number int64
	if _, err := tx.One(`SELECT coalesce(max(chain), 0) + 1 FROM callbound_chains`, nil, &number); err != nil {
		return err
	}
	if number > maxChain {
		return errors.New("it has as many chains as its format allows: start a new journal")
	}
	start := Origin(w.Store.ID, number)
	if err := tx.Exec(`INSERT INTO callbound_chains VALUES ($1, $2)`, number, int64(start.ID)); err != nil {
		return err
	}
	if err := tx.Exec(`COMMIT`); err != nil {
		return err
	}
	w.head.Store(&start)
	return nil
}
