package schedule

import "slices"

// placeStandbys gives each stateful task its standbys. One that is in place stays unless
// another zone has appeared or its worker has far more than its share: a new one costs a restore.
func (p *planner) placeStandbys() {
	zones := map[string]bool{}
	for _, w := range p.standbys.order {
		zones[p.Workers[w].Zone] = true
	}
	total := 0
	for i := range p.wanted {
		t := &p.wanted[i]
		want := p.standbysWanted(t)
		t.Standbys = slices.DeleteFunc(t.Standbys, func(w int) bool { return w == t.Holder || w == t.Target })
		t.Standbys = t.Standbys[:min(len(t.Standbys), want)]
		if want > 0 && t.Target == None && len(zones) > 1 && len(t.Standbys) == want && !p.spansZones(t) {
			t.Standbys = t.Standbys[:want-1]
		}
		for _, w := range t.Standbys {
			p.standbys.add(w, +1)
		}
		total += want
	}
	share := (total + len(p.standbys.order) - 1) / len(p.standbys.order)
	share += share / 4
	for i := range p.wanted {
		t := &p.wanted[i]
		// The holder of a moving task will be one of its standbys.
		if t.Target != None {
			continue
		}
		p.relieve(t, share, len(zones) > 1)
		for len(t.Standbys) < p.standbysWanted(t) {
			worker := p.nextStandby(t, share, len(zones) > 1)
			t.Standbys = append(t.Standbys, worker)
			p.standbys.add(worker, +1)
		}
	}
}

func (p *planner) standbysWanted(t *Task) int {
	if !t.Stateful {
		return 0
	}
	return min(p.Standbys, len(p.standbys.order)-1)
}

// spansZones says whether a standby would outlive the loss of the holder's zone.
func (p *planner) spansZones(t *Task) bool {
	return slices.ContainsFunc(t.Standbys, func(w int) bool { return p.Workers[w].Zone != p.Workers[t.Holder].Zone })
}

// relieve moves the task's last standby off a worker that has more than the share, if another has less.
func (p *planner) relieve(t *Task, share int, zoned bool) {
	last := len(t.Standbys) - 1
	if last < 0 || p.standbys.count[t.Standbys[last]] <= share {
		return
	}
	from := t.Standbys[last]
	t.Standbys = t.Standbys[:last]
	to := p.nextStandby(t, share, zoned)
	if p.standbys.count[to] >= share {
		to = from
	}
	t.Standbys = append(t.Standbys, to)
	p.standbys.add(from, -1)
	p.standbys.add(to, +1)
}

// nextStandby picks a worker that has some of the task's state and less than the share, or else a
// lightly loaded one. The standbys of one holder's tasks are scattered, so that its loss is shared out.
func (p *planner) nextStandby(t *Task, share int, zoned bool) int {
	leaveZone := zoned && !p.spansZones(t)
	fits := func(w int) bool {
		return w != t.Holder && !slices.Contains(t.Standbys, w) &&
			(!leaveZone || p.Workers[w].Zone != p.Workers[t.Holder].Zone)
	}
	for _, c := range t.Copies {
		if p.usable(c.Worker) && fits(c.Worker) && p.standbys.count[c.Worker] < share {
			return c.Worker
		}
	}
	best, compared := None, 0
	for _, w := range p.standbys.order {
		if best != None && (compared == choices || p.standbys.count[w] > p.standbys.count[best] || p.pairs[pair{t.Holder, best}] == 0) {
			break
		}
		if !fits(w) {
			continue
		}
		compared++
		if best == None || p.pairs[pair{t.Holder, w}] < p.pairs[pair{t.Holder, best}] {
			best = w
		}
	}
	p.pairs[pair{t.Holder, best}]++
	return best
}

// pair is a holder and a standby of one task.
type pair struct{ holder, standby int }
