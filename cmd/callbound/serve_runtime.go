package main

import (
	"os"
	"runtime"
)

// ballast is never touched. Go collects garbage each time that the heap has doubled, which for a gateway's few
// megabytes is every two hundred calls. These bytes add the same room to any heap, where a higher GOGC would also
// multiply a large heap's peak.
var ballast []byte //nolint:unused // Only its size matters.

// spareThreads keep the cores busy while other threads wait for the disk, or for the system to wake them.
const spareThreads = 2

// tuneForLoad sets Go's runtime up for a gateway that many callers share.
func tuneForLoad() {
	ballast = make([]byte, 8<<20)
	// Under a container's CPU limit, more threads would only use it up sooner.
	if cores := runtime.NumCPU(); runtime.GOMAXPROCS(0) == cores && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(cores + spareThreads)
	}
}
