// Package heap follows what Go's garbage collector finds.
package heap

import (
	"runtime"
	"runtime/metrics"
)

// Stats is the heap as of a collection, in bytes.
type Stats struct {
	// Live is what is in use, and Scanned the part of that which has pointers.
	Live, Scanned int64
	// Limit is the runtime's memory limit, or math.MaxInt64.
	Limit int64
}

// Follow calls visit now, and on another goroutine after each collection, until it returns false.
func Follow(visit func(Stats) bool) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}, {Name: "/gc/gomemlimit:bytes"}}
	metrics.Read(samples)
	if visit(Stats{int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64()), int64(samples[2].Value.Uint64())}) {
		runtime.AddCleanup(new(*byte), Follow, visit)
	}
}
