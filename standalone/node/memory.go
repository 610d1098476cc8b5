package node

import (
	"os"
	"runtime/debug"

	"github.com/sluice-sql/sluice/internal/base/heap"
	"github.com/sluice-sql/sluice/worker"
)

const minGarbage = 40 << 20

// TuneGC fits Go's collector to a worker's memory budget, unless GOGC or GOMEMLIMIT do. It affects the whole process.
func TuneGC(budget int64) {
	if os.Getenv("GOGC") == "" {
		heap.Follow(func(stats heap.Stats) bool {
			debug.SetGCPercent(gcPercent(stats.Live, stats.Scanned))
			return true
		})
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(worker.HeapLimit(budget))
	}
}

// gcPercent allows garbage in proportion to what a collection costs, which is the part of the heap
// that has pointers. State and records have none, so a heap of them need not double between collections.
func gcPercent(live, scanned int64) int {
	// The runtime scales its own smallest heap by the percentage.
	const smallestHeap = 4 << 20
	return int(100 * max(minGarbage, 4*scanned, live/10) / max(live, smallestHeap))
}
