package node

import (
	"os"
	"runtime/debug"
)

// TuneGC fits Go's collector to a worker's memory budget, unless GOGC or GOMEMLIMIT do. A small
// heap may grow fivefold between collections, which saves CPU. A large one is held a little below the
// budget, as RocksDB's fifth of it is outside the heap, and its allocator wastes as much again.
// It affects the whole process.
func TuneGC(budget int64) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(max(budget-budget/8, minHeapLimit))
	}
}

// minHeapLimit covers what a process needs whatever its budget. Below it, the collector would never rest.
const minHeapLimit = 128 << 20
