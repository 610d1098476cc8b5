package schedule

func (p *planner) countReader(t *Task, worker, delta int) {
	if t.Input == 0 {
		return
	}
	if p.readers[t.Input] == nil {
		p.readers[t.Input] = map[int]int{}
	}
	if p.readers[t.Input][worker] += delta; p.readers[t.Input][worker] == 0 {
		delete(p.readers[t.Input], worker)
	}
}

// besideReaders is the worker with the most readers of the task's input that has room for it, or None.
// A group too small to reach every worker follows nobody, or all queries of a small topic would share one.
func (p *planner) besideReaders(t *Task) int {
	workers, best := len(p.actives.order), None
	if p.groupSizes[t.Group] < workers {
		return None
	}
	share, readers := (p.groupSizes[t.Group]+workers-1)/workers, p.readers[t.Input]
	for w, n := range readers {
		hasRoom := p.groups[groupOnWorker{t.Group, w}] < share && p.actives.count[w]-p.actives.count[p.actives.order[0]] <= share
		if hasRoom && p.loads.fits(t, w) && (best == None || n > readers[best] || n == readers[best] && w < best) {
			best = w
		}
	}
	return best
}
