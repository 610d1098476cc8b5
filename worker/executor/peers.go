package executor

import (
	"slices"
	"time"
)

const (
	// A task waits for others to catch up for at most longestWait, and then goes on alone for aloneTime.
	longestWait, aloneTime = 10 * time.Second, 30 * time.Second
	// A script creates its queries one by one. Once a second has joined a backlog, they wait this long for each further one.
	gatherTime = 400 * time.Millisecond
	// A task that waits for others looks again this often, in case they have stopped.
	peersPause = 10 * time.Millisecond
)

// peers is the tasks of an executor whose only input is the same source partition. They take their steps in turn,
// so those at one place find the records unpacked and decoded by the first, and still in the CPU's cache.
type peers struct {
	tasks []*activeTask
	// next is the index of the task whose step is next, and round the loop's as of their last turn.
	next  int
	round uint64
	// gatherUntil is how long more tasks are expected.
	gatherUntil time.Time
}

// admit adds a task to the loop.
func (l *commitLoop) admit(a *activeTask) {
	l.tasks = append(l.tasks, a)
	partition, ok := a.task.Share(&l.scans)
	if !ok {
		return
	}
	if l.peers[partition] == nil {
		l.peers[partition] = new(peers)
	}
	a.peers, a.positions = l.peers[partition], a.task.Positions(a.positions[:0])
	notBehind := func(b *activeTask) bool { return b.positions[0].Offset >= a.positions[0].Offset }
	if a.isNew && slices.ContainsFunc(a.peers.tasks, notBehind) {
		a.peers.gatherUntil = time.Now().Add(gatherTime)
	}
	a.peers.tasks = append(a.peers.tasks, a)
}

// dismiss undoes admit, but for the task's place in the loop.
func (l *commitLoop) dismiss(a *activeTask) {
	a.task.Unshare(&l.scans)
	if p := a.peers; p != nil {
		if p.tasks = slices.DeleteFunc(p.tasks, func(other *activeTask) bool { return other == a }); len(p.tasks) == 0 {
			delete(l.peers, a.positions[0].Partition)
		}
	}
}

// turnTogether gives peers the steps of one turn each, once in a round.
func (l *commitLoop) turnTogether(p *peers, now time.Time) {
	if p.round == l.round {
		return
	}
	p.round = l.round
	for step, stepped := 0, true; stepped && step < turnSteps; step++ {
		stepped = false
		for range p.tasks {
			if l.full() {
				return
			}
			p.next %= len(p.tasks)
			a := p.tasks[p.next]
			p.next++
			if !a.wantsTurn(now) {
				continue
			}
			if a.waitsForPeers(now) {
				a.ready.Store(true)
				a.notBefore = now.Add(peersPause)
				continue
			}
			l.turn(a, now, 1)
			stepped = true
		}
		if time.Since(now) > turnTime {
			return
		}
	}
}

// waitsForPeers reports whether the task should let a peer arrive or catch up, so that they can read the rest of a backlog once.
// That pays if the gap is short beside the backlog. A task that has caught up with its source waits for nobody.
func (a *activeTask) waitsForPeers(now time.Time) bool {
	own := a.positions[0]
	closeBehind := func(b *activeTask) bool {
		gap := own.Offset - b.positions[0].Offset
		return gap > 0 && gap <= own.Lag()/2 && b.isCatchingUp()
	}
	waits := a.backlog && !now.Before(a.aloneUntil) && a.spec.ctx.Err() == nil &&
		(now.Before(a.peers.gatherUntil) || slices.ContainsFunc(a.peers.tasks, closeBehind))
	switch {
	case !waits:
		a.waitingSince = time.Time{}
	case a.waitingSince.IsZero():
		a.waitingSince = now
	case now.Sub(a.waitingSince) > longestWait:
		a.aloneUntil = now.Add(aloneTime)
	}
	return waits
}

// isCatchingUp reports whether nothing but the CPU and the next fetch limits the task.
func (a *activeTask) isCatchingUp() bool {
	held := a.stopping || a.spec.query.Paused || !a.notBefore.IsZero() || a.task.Slow() || a.task.Pending()
	return !held && (a.ready.Load() || a.cursors[0].Starved())
}
