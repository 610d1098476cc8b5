package schedule

import "sort"

// ladder keeps the usable workers in order of a load that changes by one at a time.
type ladder struct {
	order    []int
	position []int // in order, by worker
	load     []int // by worker
}

func newLadder(workers []Worker) *ladder {
	l := &ladder{position: make([]int, len(workers)), load: make([]int, len(workers))}
	for w, worker := range workers {
		if worker.usable() {
			l.position[w] = len(l.order)
			l.order = append(l.order, w)
		}
	}
	return l
}

// add changes a worker's load by +1 or -1. The worker first swaps to the edge of
// those with the same load, so the order holds.
func (l *ladder) add(worker, delta int) {
	load := l.load[worker]
	edge := l.firstAbove(load - 1)
	if delta > 0 {
		edge = l.firstAbove(load) - 1
	}
	other, at := l.order[edge], l.position[worker]
	l.order[at], l.order[edge] = other, worker
	l.position[other], l.position[worker] = at, edge
	l.load[worker] += delta
}

func (l *ladder) firstAbove(load int) int {
	return sort.Search(len(l.order), func(i int) bool { return l.load[l.order[i]] > load })
}

func (l *ladder) lightest() int { return l.order[0] }

func (l *ladder) heaviest() int { return l.order[len(l.order)-1] }
