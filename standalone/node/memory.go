package node

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// minHeapLimit covers what a process needs whatever its budget. Below it, the collector would never rest.
	minHeapLimit = 128 << 20
	minGarbage   = 40 << 20
)

// TuneGC fits Go's collector to a worker's memory budget, unless GOGC or GOMEMLIMIT do. The heap is
// held a little below the budget, as RocksDB's fifth of it is outside the heap, and its allocator
// wastes as much again. It affects the whole process.
func TuneGC(budget int64) {
	if os.Getenv("GOGC") == "" {
		paceGC()
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(max(budget-budget/8, minHeapLimit))
	}
}

// paceGC sets when the next collection starts, and runs again after it.
func paceGC() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(samples)
	debug.SetGCPercent(gcPercent(samples[0].Value.Uint64(), samples[1].Value.Uint64()))
	runtime.AddCleanup(new(*byte), func(struct{}) { paceGC() }, struct{}{})
}

// gcPercent allows garbage in proportion to what a collection costs, which is the part of the heap
// that has pointers. State and records have none, so a heap of them need not double between collections.
func gcPercent(live, scanned uint64) int {
	// The runtime scales its own smallest heap by the percentage.
	const smallestHeap = 4 << 20
	return int(100 * max(minGarbage, 4*scanned, live/5) / max(live, smallestHeap))
}
