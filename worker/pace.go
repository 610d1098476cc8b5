package worker

import (
	"math"
	"slices"
	"sync"
	"time"
)

const (
	// A task that has sent this much while another of its fragment lagged in record time is put off for pacePause.
	leadBytes = 2 << 20
	pacePause = 2 * time.Millisecond
	// A task that has had no turn for this long is not waited for, so a stuck one stops no other.
	paceMemory = 100 * time.Millisecond
)

// pacers keeps the tasks of a fragment on this worker in step, so that the readers
// of their shuffles need not pass blocks over and fetch them again.
type pacers struct {
	mu     sync.Mutex
	groups map[taskKey][]*pace
}

// paced is what a pace asks of its task.Task.
type paced interface {
	Sending() (feeding bool, sent int64)
	Time() int64
}

// pace is one task's place in its group. The lock of pacers guards time and at.
type pace struct {
	pacers *pacers
	group  taskKey
	// It had reached time, with more to come, at the moment at.
	time int64
	at   time.Time
	// level is what it had sent when it last was not ahead.
	level int64
}

func groupOf(key taskKey) taskKey { return taskKey{query: key.query, fragment: key.fragment} }

func (ps *pacers) join(key taskKey) *pace {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.groups == nil {
		ps.groups = map[taskKey][]*pace{}
	}
	p := &pace{pacers: ps, group: groupOf(key)}
	ps.groups[p.group] = append(ps.groups[p.group], p)
	return p
}

func (p *pace) leave() {
	ps := p.pacers
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.groups[p.group] = slices.DeleteFunc(ps.groups[p.group], func(other *pace) bool { return other == p })
	if len(ps.groups[p.group]) == 0 {
		delete(ps.groups, p.group)
	}
}

func (p *pace) publish(t paced, now time.Time) {
	if feeding, _ := t.Sending(); !feeding {
		now = time.Time{}
	}
	p.pacers.mu.Lock()
	defer p.pacers.mu.Unlock()
	p.time, p.at = t.Time(), now
}

func (p *pace) ahead(t paced, now time.Time) bool {
	_, sent := t.Sending()
	if sent == p.level {
		return false
	}
	p.pacers.mu.Lock()
	defer p.pacers.mu.Unlock()
	hindmost := int64(math.MaxInt64)
	for _, other := range p.pacers.groups[p.group] {
		if now.Sub(other.at) < paceMemory {
			hindmost = min(hindmost, other.time)
		}
	}
	if t.Time() <= hindmost {
		p.level = sent
	}
	return sent-p.level > leadBytes
}
