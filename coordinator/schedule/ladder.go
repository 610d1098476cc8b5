package schedule

import "sort"

// ladder keeps the usable workers in order of a count that changes by one at a time.
type ladder struct {
	order    []int
	position []int // in order, by worker
	count    []int // by worker
}

func newLadder(workers []Worker) *ladder {
	l := &ladder{position: make([]int, len(workers)), count: make([]int, len(workers))}
	for w, worker := range workers {
		if worker.usable() {
			l.position[w] = len(l.order)
			l.order = append(l.order, w)
		}
	}
	return l
}

// add changes a worker's count by +1 or -1. The worker first swaps to the edge of
// those with the same count, so the order holds.
func (l *ladder) add(worker, delta int) {
	count := l.count[worker]
	edge := l.firstAbove(count - 1)
	if delta > 0 {
		edge = l.firstAbove(count) - 1
	}
	other, at := l.order[edge], l.position[worker]
	l.order[at], l.order[edge] = other, worker
	l.position[other], l.position[worker] = at, edge
	l.count[worker] += delta
}

func (l *ladder) firstAbove(count int) int {
	return sort.Search(len(l.order), func(i int) bool { return l.count[l.order[i]] > count })
}

func (l *ladder) fullest() int { return l.order[len(l.order)-1] }
