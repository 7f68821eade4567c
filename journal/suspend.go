package journal

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/journal/internal/chain"
	"github.com/callbound/callbound/journal/internal/store"
)

// The events of [Journal.Suspend] and [Journal.Reinstate].
const (
	KindSuspension    Kind = "suspension"
	KindReinstatement Kind = "reinstatement"
)

var (
	// ErrSuspended means that a caller is suspended.
	ErrSuspended = errors.New("the caller is suspended")
	// ErrNotSuspended means that there is no suspension to end.
	ErrNotSuspended = errors.New("the caller is not suspended")
)

// A Suspension stops the callers with one subject, whichever issuer vouches for them.
type Suspension struct {
	Subject string
	By      callbound.CallerID
	Note    string
	// Since is set by the journal.
	Since time.Time
}

// Suspend stops a subject's calls and answers until [Journal.Reinstate], in every gate on the journal within a second.
// It fails with [ErrSuspended] if that is so already.
func (j *Journal) Suspend(ctx context.Context, s Suspension) error {
	return j.changeSuspension(ctx, KindSuspension, s, func(tx *store.Tx) error {
		added, err := tx.Changed(`INSERT INTO callbound_suspensions VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
			[]byte(s.Subject), store.Nanos(tx.Now), []byte(s.By.Issuer), []byte(s.By.Subject), []byte(s.Note))
		if !added && err == nil {
			return fmt.Errorf("%w already", ErrSuspended)
		}
		return err
	})
}

// Reinstate ends the suspension of s.Subject by the word of s.By, or fails with [ErrNotSuspended].
func (j *Journal) Reinstate(ctx context.Context, s Suspension) error {
	return j.changeSuspension(ctx, KindReinstatement, s, func(tx *store.Tx) error {
		removed, err := tx.Changed(`DELETE FROM callbound_suspensions WHERE subject = $1`, []byte(s.Subject))
		if !removed && err == nil {
			return ErrNotSuspended
		}
		return err
	})
}

func (j *Journal) changeSuspension(ctx context.Context, kind Kind, s Suspension, apply func(*store.Tx) error) error {
	if s.Subject == "" || s.By.Subject == "" {
		return errors.New("a suspension needs a subject, and the name of whoever decides it")
	}
	head := chain.Head{Kind: kind, Time: store.Nanos(j.now()), Subject: s.Subject}
	event := encodePlain(head, chain.Body{By: chain.Person(s.By), Note: s.Note})
	return j.change(ctx, func(tx *store.Tx) ([]byte, error) { return event, apply(tx) })
}

// Suspensions lists those that hold now, oldest first.
func (j *Journal) Suspensions(ctx context.Context) (all []Suspension, err error) {
	if j.store.Format < 2 {
		return nil, nil
	}
	var s Suspension
	var since int64
	err = store.Each(ctx, j.store.Prepared(),
		`SELECT subject, since, by_issuer, by_subject, note FROM callbound_suspensions ORDER BY since`,
		nil, []any{&s.Subject, &since, &s.By.Issuer, &s.By.Subject, &s.Note}, func() error {
			s.Since = store.Time(since)
			all = append(all, s)
			return nil
		})
	return all, err
}

// A list of the suspended is read again in the background once it has half its greatest age, so that steady calls
// never wait for it. On PostgreSQL, where reading is a round trip, that goes on through pauses such as an agent makes
// between its calls. A journal that is idle for longer reads nothing.
const (
	maxListAge   = time.Second
	longestPause = time.Minute
	listTimeout  = callbound.DefaultStageTimeout
)

type suspendedCache struct {
	latest  atomic.Pointer[suspendedList]
	reading singleflight.Group
	// lastUsed is in Unix nanoseconds.
	lastUsed atomic.Int64
}

type suspendedList struct {
	subjects map[string]bool
	// asked is from before the read, so the list has every suspension that was made by then.
	asked time.Time
}

// Suspended implements [callbound.Journal].
func (j *Journal) Suspended(ctx context.Context, subject string) (bool, error) {
	called := time.Now()
	j.suspended.lastUsed.Store(called.UnixNano())
	list := j.suspended.latest.Load()
	for list == nil || called.Sub(list.asked) >= maxListAge {
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case result := <-j.suspended.reading.DoChan("", j.readSuspended):
			if result.Err != nil {
				return false, result.Err
			}
		}
		list = j.suspended.latest.Load()
	}
	if called.Sub(list.asked) >= maxListAge/2 {
		j.suspended.reading.DoChan("", j.readSuspended)
	}
	return list.subjects[subject], nil
}

func (j *Journal) readSuspended() (any, error) {
	ctx, cancel := context.WithTimeout(context.Background(), listTimeout)
	defer cancel()
	list := &suspendedList{subjects: map[string]bool{}, asked: time.Now()}
	all, err := j.Suspensions(ctx)
	if err != nil {
		return nil, err
	}
	for _, s := range all {
		list.subjects[s.Subject] = true
	}
	j.suspended.latest.Store(list)
	if j.store.Postgres() && time.Since(time.Unix(0, j.suspended.lastUsed.Load())) < longestPause {
		time.AfterFunc(maxListAge/2, func() {
			if j.suspended.latest.Load() == list {
				j.suspended.reading.DoChan("", j.readSuspended)
			}
		})
	}
	return list, nil
}

// checkNotSuspended is exact, since a change excludes every other.
func checkNotSuspended(tx *store.Tx, who callbound.CallerID) error {
	found, err := tx.One(`SELECT 1 FROM callbound_suspensions WHERE subject = $1`, []any{[]byte(who.Subject)}, new(int))
	if found {
		return ErrSuspended
	}
	return err
}
