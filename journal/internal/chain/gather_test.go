package chain

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestGatherWaitsOnlyForTheWritesItExpects(t *testing.T) {
	const pace = 100 * time.Microsecond
	for name, c := range map[string]struct {
		expected, arriving, size int
		closes                   bool
		want                     time.Duration
	}{
		"a few callers":      {expected: fewestToGather - 1, want: 0},
		"all come back":      {expected: 8, arriving: 12, want: 8 * pace},
		"some stay away":     {expected: 8, arriving: 3, want: 8 * waitPerWrite},
		"many stay away":     {expected: 200, want: longestWait},
		"a commit is full":   {expected: 8, arriving: 12, size: maxBatchBytes / 2, want: 2 * pace},
		"the journal closes": {expected: 8, arriving: 1, closes: true, want: pace},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := &Writer{queue: newQueue(), expected: c.expected}
				go func() {
					for range c.arriving {
						time.Sleep(pace)
						_ = w.queue.add(&Write{Event: make([]byte, c.size)})
					}
					if c.closes {
						w.queue.close(errors.New("closed"))
					}
				}()
				start := time.Now()
				w.gather()
				if waited := time.Since(start); waited != c.want {
					t.Errorf("it waited %v, want %v", waited, c.want)
				}
				if c.closes && len(w.queue.wake) == 0 {
					t.Error("the writer would sleep through the close")
				}
				time.Sleep(time.Second)
			})
		})
	}
}
