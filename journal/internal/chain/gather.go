package chain

import "time"

// A commit costs about as much processor time for one write as for dozens, and on a fast disk few arrive during the
// last one. Most writes that a commit answers are soon followed by another: a call's record by its outcome, and that by
// the caller's next call. So a busy writer waits until as many have come as the last commit answered or left waiting.
// If they do not come, the next commit is smaller, and so is its wait. A few callers never wait.
const (
	fewestToGather = 4
	waitPerWrite   = 200 * time.Microsecond
	longestWait    = 2 * time.Millisecond
)

// gather follows a commit, and returns when the next should begin.
func (w *Writer) gather() {
	expected := min(w.expected, maxBatch)
	w.expected = 0
	if expected >= fewestToGather {
		w.queue.await(expected, min(time.Duration(expected)*waitPerWrite, longestWait))
	}
}
