package worker

import (
	"sync/atomic"

	"github.com/sluice-sql/sluice/internal/base/heap"
	"github.com/sluice-sql/sluice/worker/executor"
)

const (
	// boundingMemory is the least budget that bounds the whole process. A smaller one only shrinks the shares.
	boundingMemory = 256 << 20
	// minOutsideHeap is for the program's code and a small RocksDB.
	minOutsideHeap = 80 << 20
)

// HeapLimit returns the part of a memory budget that is for Go's runtime.
func HeapLimit(memory int64) int64 {
	return max(memory, boundingMemory) - max(memory/5, minOutsideHeap)
}

// budget divides a worker's memory. What is left over is for the garbage collector's slack.
type budget struct {
	cache, disk int64
	records     executor.Budget
}

func (c Config) budget() budget {
	memory, each := c.MemoryBytes, c.MemoryBytes/int64(c.Executors)
	return budget{cache: memory / 2, disk: max(memory/8, min(memory/2, 32<<20)), records: executor.Budget{
		Fetch: min(each/32, 16<<20), Output: min(each/32, 16<<20), Dirty: min(each/32, 16<<20), Shuffle: min(memory/128, 8<<20), Unread: c.ShuffleBacklog,
	}}
}

// cacheBeside returns the cache's budget beside the rest of a heap, which grows with tasks, partitions, queries and
// the size of rows. The cache gives way, down to a quarter of its share, to leave a quarter of the heap for garbage.
func (b budget) cacheBeside(rest, heapLimit int64) int64 {
	return min(max(heapLimit-heapLimit/4-rest, b.cache/4), b.cache)
}

// fitCache applies cacheBeside after each garbage collection.
func (w *Worker) fitCache() error {
	var closed atomic.Bool
	w.closers = append(w.closers, func() { closed.Store(true) })
	heap.Follow(func(stats heap.Stats) bool {
		w.db.SetBudget(w.budget.cacheBeside(max(stats.Live-w.db.Used(), 0), stats.Limit))
		return !closed.Load()
	})
	return nil
}
