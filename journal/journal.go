// Package journal keeps the durable record of calls, on SQLite or, with package journal/postgres, on PostgreSQL.
//
// It is a front over its internal packages:
//
//   - store opens the database, and has all that differs between the two kinds.
//   - chain appends each process's events to a hash chain, and signs checkpoints of the chains.
//   - ledger keeps the keys, approvals and budgets that calls have taken, and the marks that they have left.
//   - search indexes the chains, and verify checks both. feed reads the chains in order.
//   - locks has the locks between processes.
//
// docs/journal-format.md gives the format.
package journal

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/journal/internal/chain"
	"github.com/callbound/callbound/journal/internal/locks"
	"github.com/callbound/callbound/journal/internal/search"
	"github.com/callbound/callbound/journal/internal/store"
)

// Errors that callers may tell apart.
var (
	// ErrBusy is back-pressure: the queue is full, and nothing was written.
	ErrBusy = chain.ErrBusy
	// ErrLost means that the journal is missing, or was replaced or rolled back. See [Restore] and [AcceptLoss].
	ErrLost = store.ErrLost
	// ErrShed means that a refusal was past the budget for refusals, and was only counted.
	ErrShed = errors.New("the refusal was counted and not recorded, because there are too many")
	// ErrClosed is the answer to a write after Close.
	ErrClosed = errors.New("the journal is closed")
	// ErrReadOnly is the answer to a write under [ReadOnly].
	ErrReadOnly = errors.New("the journal is open for reading only")
	// ErrNoCall means that no call has the id.
	ErrNoCall = errors.New("the journal has no such call")
)

// A Journal is safe for concurrent use, and several processes may share its database.
type Journal struct {
	settings
	store *store.Store
	index *search.Index

	// These are nil under ReadOnly.
	writer  *chain.Writer
	indexer *search.Indexer
	locks   *locks.Table

	refusals  *refusalBudget
	suspended suspendedCache
	// holding has a holder for each call in flight that has taken something in the ledger, by call id.
	holding sync.Map
	// policies has the digests of the texts that are known to be in the database.
	policies sync.Map
	// presentMarks serve calls, and pastMarks a replay.
	presentMarks, pastMarks markCopies

	close func() error
}

var _ callbound.Journal = (*Journal)(nil)

// Open opens the journal at target, which is a SQLite file or a postgres:// URL, and creates it if need be.
// It fails with [ErrLost] if records that were committed are missing.
func Open(ctx context.Context, target string, options ...Option) (*Journal, error) {
	s, err := newSettings(target, options)
	if err == nil {
		err = s.checkFileExists(target)
	}
	if err != nil {
		return nil, fmt.Errorf("journal: %w", err)
	}
	j, err := open(ctx, target, s)
	if err != nil {
		return nil, fmt.Errorf("journal: %w", err)
	}
	return j, nil
}

func open(ctx context.Context, target string, s settings) (*Journal, error) {
	db, err := store.Open(ctx, target, s.readOnly)
	if err != nil {
		return nil, err
	}
	j := &Journal{
		settings: s, store: db, index: &search.Index{Store: db}, refusals: newRefusalBudget(), close: db.Close,
	}
	if j.readOnly {
		return j, nil
	}
	if err := j.checkWhole(ctx, db, chain.Link{}); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	j.locks = locks.New(db)
	j.indexer = search.NewIndexer(db, j.segment, j.commit)
	lost := make(chan error, 1)
	j.writer = chain.StartWriter(chain.WriterOptions{
		Store: db, Log: j.log, Now: j.now, Check: j.checkWhole, AfterCommit: j.committed,
		Appended: j.indexer.Appended, Lost: func(err error) { lost <- err },
	})
	stopUpkeep := j.startUpkeep(lost)
	j.close = sync.OnceValue(func() error {
		stopUpkeep()
		return j.shutDown()
	})
	if err = j.firstCheckpoint(ctx); err == nil {
		err = j.completeLedger(ctx)
	}
	if err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

// Close writes what is queued and a last checkpoint, and closes the database.
func (j *Journal) Close() error { return j.close() }

func (j *Journal) shutDown() error {
	ctx, cancel := context.WithTimeout(context.Background(), chain.CommitTimeout)
	defer cancel()
	var err error
	if j.writer.Head().ID != 0 {
		j.writer.StopIfLost(j.store.InPlace())
	}
	if errors.Is(j.Err(), ErrLost) {
		err = j.Err()
	} else {
		err = errors.Join(j.recordShed(ctx), j.indexer.Through(ctx, j.writer.Head().ID))
	}
	j.writer.Close(ErrClosed)
	j.endChain(ctx)
	j.locks.Close()
	if j.writer.Head().ID != 0 {
		err = errors.Join(err, j.checkpoint(ctx))
	}
	return errors.Join(err, j.store.Close())
}

// Err says why calls cannot be recorded now, or is nil. It clears by itself, unless it is [ErrLost].
func (j *Journal) Err() error {
	if j.readOnly {
		return ErrReadOnly
	}
	return j.writer.Err()
}

// QueueDepth is the number of writes that wait for a commit.
func (j *Journal) QueueDepth() int {
	if j.readOnly {
		return 0
	}
	return j.writer.QueueDepth()
}

func (j *Journal) commit(ctx context.Context, w *chain.Write) error {
	if j.readOnly {
		return ErrReadOnly
	}
	return j.writer.Commit(ctx, w)
}

// change commits a rare change with the events that it returns. It excludes every other change of state while it runs.
func (j *Journal) change(ctx context.Context, change func(*store.Tx) ([]byte, error)) error {
	return j.commit(ctx, &chain.Write{Change: change, Exclusive: true})
}
