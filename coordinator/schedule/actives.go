package schedule

// choices bounds how many equally good candidates are compared for one decision,
// which keeps Plan linear in the number of tasks.
const choices = 64

// placeOrphans grants every task that has no holder. Those whose state is somewhere
// go there first, however many it has: output resumes sooner, and rebalance evens it out.
func (p *planner) placeOrphans() {
	var cold []*Task
	for i := range p.wanted {
		t := &p.wanted[i]
		if t.Holder != None {
			continue
		}
		if worker := p.heir(t); worker != None {
			p.grant(t, worker)
		} else {
			cold = append(cold, t)
		}
	}
	for _, t := range cold {
		worker := p.besideReaders(t)
		if worker == None {
			worker = p.roomiest(t)
		}
		p.grant(t, worker)
		p.unstarted[t] = true
	}
}

func (p *planner) grant(t *Task, worker int) {
	p.count(t, -1)
	t.Holder, t.Target = worker, None
	p.count(t, +1)
}

// heir is the worker that has the most of the task's state, or None. Among equals it is
// the task's target, or else the one with the fewest tasks.
func (p *planner) heir(t *Task) int {
	best := t.Target
	if !t.Stateful {
		return best
	}
	for _, c := range t.Copies {
		switch w := c.Worker; {
		case !p.usable(w):
		case best == None, t.warmth(w) > t.warmth(best):
			best = w
		case t.warmth(w) == t.warmth(best) && best != t.Target && p.actives.count[w] < p.actives.count[best]:
			best = w
		}
	}
	return best
}

// roomiest is, of the workers with the fewest tasks, the one with the fewest of the task's group.
func (p *planner) roomiest(t *Task) int {
	order := p.actives.order
	best := order[0]
	fewest := p.groups[groupOnWorker{t.Group, best}]
	for _, w := range order[1:min(len(order), choices)] {
		if fewest == 0 || p.actives.count[w] > p.actives.count[best] {
			break
		}
		if n := p.groups[groupOnWorker{t.Group, w}]; n < fewest {
			best, fewest = w, n
		}
	}
	return best
}

// drain finds a target for each task of a draining worker.
func (p *planner) drain() {
	for i := range p.wanted {
		t := &p.wanted[i]
		if p.usable(t.home()) {
			continue
		}
		worker := p.heir(t)
		if worker == None {
			worker = p.roomiest(t)
		}
		p.move(t, worker)
	}
}

// rebalance moves tasks from the worker that has the most to those that have the fewest, until they
// are within the tolerance or their load leaves no room.
func (p *planner) rebalance() {
	tolerance := tolerance(len(p.Tasks), len(p.actives.order))
	var homes [][]*Task
	for rank := 0; rank < min(len(p.actives.order), choices); {
		from, to := p.actives.fullest(), p.actives.order[rank]
		if p.actives.count[from]-p.actives.count[to] <= tolerance {
			return
		}
		if homes == nil {
			homes = p.tasksByHome()
		}
		// A task moves once in a plan, so it need not be listed at its new home.
		tasks := homes[from]
		i := p.cheapestMove(tasks, from, to)
		if i == None {
			rank++
			continue
		}
		if p.unstarted[tasks[i]] {
			p.grant(tasks[i], to)
		} else {
			p.move(tasks[i], to)
		}
		tasks[i] = tasks[len(tasks)-1]
		homes[from], rank = tasks[:len(tasks)-1], 0
	}
}

// tolerance is how far two workers' counts may differ: one task and 3%. With exact balance,
// each task that failed over to its standby would push another off that worker.
func tolerance(tasks, workers int) int { return 1 + tasks/workers/32 }

func (p *planner) tasksByHome() [][]*Task {
	homes := make([][]*Task, len(p.Workers))
	for i := range p.wanted {
		t := &p.wanted[i]
		homes[t.home()] = append(homes[t.home()], t)
	}
	return homes
}

// cheapestMove picks the task to move, or None. Calling off a move costs nothing and redirecting one
// little. Otherwise it is best to spread a group out, then to join readers of the same input, and then to copy the least state.
func (p *planner) cheapestMove(tasks []*Task, from, to int) int {
	const (
		besideReaders  = 3
		perGroupMember = 8
		alreadyMoving  = 1 << 24
		staysPut       = 1 << 28
	)
	best, bestGain := None, 0
	for i := len(tasks) - 1; i >= max(0, len(tasks)-4*choices); i-- {
		t := tasks[i]
		if !p.loads.fits(t, to) {
			continue
		}
		gain := t.warmth(to) + perGroupMember*(p.groups[groupOnWorker{t.Group, from}]-p.groups[groupOnWorker{t.Group, to}])
		if p.readers[t.Input][to] > 0 {
			gain += besideReaders
		}
		if t.Holder == to {
			gain += staysPut
		} else if t.Target != None || p.unstarted[t] {
			gain += alreadyMoving
		}
		if best == None || gain > bestGain {
			best, bestGain = i, gain
		}
	}
	return best
}
