package task

import (
	"math"
	"slices"
	"time"

	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// queue is a sequence of rows that keep their order: a source partition, or one sender of a shuffle.
type queue interface {
	// head returns the time of the next row, if there is one, and ends what was seen after it was fetched.
	head() (int64, bool)
	ends() record.Ends
	// take moves the next row into the step, and those after it up to the time latest.
	// It reports whether it used up the rows that share their ends.
	take(step *step, latest int64) (bool, error)
	// idle reports whether the queue has given all that was on its way when ends was taken.
	idle(ends record.Ends) bool
	// reached returns the time up to which other queues need not wait for this one.
	reached() int64
	// fill looks for rows for an empty queue within a step, and reports whether it got anywhere.
	fill() (bool, error)
	// appendSources adds how far an idle queue has got in the source topics.
	appendSources([]*pb.SourceOffset) []*pb.SourceOffset
	// describe names the queue for a user.
	describe() string
}

// rankedQueue is a queue with the rules that rank its rows in the merge.
type rankedQueue struct {
	queue
	table bool
	// feedback rows neither wait nor are waited for.
	feedback bool
	// preload rows go before all others, and do not move the task's time.
	preload bool
	// oneBatch says that once the queue runs out, it has no more before the next step.
	oneBatch bool
	// trails is leaf.trails.
	trails bool
}

const (
	rankedTime = math.MaxInt64 / 4
	// The ranks of preloaded rows start here, and end below any other but that of feedback.
	preloadRank = math.MinInt64 + 1
)

// rank orders rows by time, tables first.
func (q *rankedQueue) rank(time int64) int64 {
	switch {
	case q.feedback:
		return math.MinInt64
	case q.preload:
		return preloadRank + min(max(time, 0), rankedTime)
	}
	rank := 2 * min(max(time, -rankedTime), rankedTime)
	if !q.table {
		rank++
	}
	return rank
}

// latest returns the last time at which the queue's rows have at most the rank.
func (q *rankedQueue) latest(rank int64) int64 {
	switch {
	case q.feedback || rank == math.MaxInt64 || q.preload && rank >= preloadRank+rankedTime:
		return math.MaxInt64
	case q.preload:
		return rank - preloadRank
	case q.table:
		return rank >> 1
	default:
		return (rank - 1) >> 1
	}
}

// step counts the rows that have been taken, and has the latest of their times.
type step struct {
	rows, room int
	time       int64
	// form is the form of the fragment that its rows need, if they need one.
	form *pb.Fragment
}

// merger picks the rows of each step from a task's queues.
type merger struct {
	batchRows int
	// byTime merges row by row; waits also holds rows back for queues that have more on the way.
	byTime, waits bool
	maxIdle       time.Duration
	now           func() time.Time

	time       int64
	waitsUntil time.Time
	// waited says that the extra wait is over, until every queue has rows again.
	waited bool
	// awaited is the queue that kept the last step from taking any row, if one did.
	awaited queue
	// grown names the one of topics whose new partitions did so.
	topics []*pb.Topic
	grown  string
	// formFor is set if the fragment has earlier forms. form is then that of the last step.
	formFor func(queue) *pb.Fragment
	form    *pb.Fragment

	queues []rankedQueue
	ready  []candidate
	empty  []*rankedQueue
}

// candidate is a queue that has a row. next is the rank of that row.
type candidate struct {
	*rankedQueue
	next int64
	// bound is the highest rank that may be taken before blocker has more; both are set once bounded.
	bound   int64
	blocker *rankedQueue
	bounded bool
}

func newMerger(t *Task, reached int64) merger {
	maxIdle, ordered := t.plan.Settings.GetMaxIdleMs(), Ordered(t.fragment)
	m := merger{batchRows: t.cfg.BatchRows, byTime: ordered, waits: ordered && maxIdle >= 0, now: t.cfg.Now, time: reached}
	if m.topics = sourceTopics(t.plan); len(t.fragment.Earlier) > 0 {
		m.formFor = t.formFor
	}
	if t.marker.GetKind() == pb.Mark_KIND_FINAL {
		m.topics = nil // The records of new partitions come after the limits.
	}
	if m.waits && m.now != nil {
		m.maxIdle = time.Duration(maxIdle) * time.Millisecond
	}
	return m
}

func (m *merger) queuesOf(inputs []input) []rankedQueue {
	m.queues = m.queues[:0]
	for _, in := range inputs {
		first := len(m.queues)
		m.queues = in.appendQueues(m.queues)
		for i := first; i < len(m.queues); i++ {
			m.queues[i].trails = in.leaf().trails
		}
	}
	return m.queues
}

// merge takes one step's rows. It also reports whether any queue read on.
func (m *merger) merge(inputs []input) (rows int, moved bool, err error) {
	return m.mergeQueues(func() []rankedQueue { return m.queuesOf(inputs) })
}

// mergeQueues is merge for the queues that list gives, which may change from round to round.
func (m *merger) mergeQueues(list func() []rankedQueue) (rows int, moved bool, err error) {
	s := step{room: m.batchRows, time: m.time}
	m.awaited, m.grown = nil, ""
	for s.rows < s.room {
		m.sort(list())
		if len(m.ready) == 0 || m.inIdleWait() {
			break
		}
		blocker, more, err := m.round(&s)
		if err == nil && blocker != nil && s.rows == 0 {
			m.awaited = blocker.queue
			moved, err = blocker.fill()
			if err != nil {
				err = &InputError{err}
			}
		}
		if err != nil {
			return 0, false, err
		}
		if !more {
			break
		}
	}
	m.time, m.form = s.time, s.form
	return s.rows, moved, nil
}

func (m *merger) sort(queues []rankedQueue) {
	m.ready, m.empty = m.ready[:0], m.empty[:0]
	for i := range queues {
		q := &queues[i]
		if time, ok := q.head(); ok {
			m.ready = append(m.ready, candidate{rankedQueue: q, next: q.rank(time)})
		} else if m.waits && !q.feedback || q.preload {
			m.empty = append(m.empty, q)
		}
	}
}

// inIdleWait reports whether the user's extra wait for an empty queue is running.
func (m *merger) inIdleWait() bool {
	if m.maxIdle == 0 || len(m.empty) == 0 {
		m.waitsUntil, m.waited = time.Time{}, false
		return false
	}
	if m.waited {
		return false
	}
	now := m.now()
	if m.waitsUntil.IsZero() {
		m.waitsUntil = now.Add(m.maxIdle)
	}
	if m.waited = !now.Before(m.waitsUntil); m.waited {
		m.waitsUntil = time.Time{}
	}
	return !m.waited
}

// round takes rows in order until a queue runs out, the step is full or an empty queue must be
// waited for. It returns that queue, and whether another round may find more.
func (m *merger) round(s *step) (blocker *rankedQueue, more bool, err error) {
	for s.rows < s.room {
		first, limit := m.first()
		if !first.bounded {
			m.setBound(first)
		}
		if first.next > first.bound {
			return first.blocker, false, nil
		}
		if m.formFor != nil && !s.admits(m.formFor(first.queue)) {
			return nil, false, nil
		}
		reached := s.time
		usedUp, err := first.take(s, first.latest(min(limit, first.bound)))
		if first.feedback || first.preload {
			s.time = reached
		}
		if usedUp || err != nil {
			return nil, !first.oneBatch, err
		}
		time, _ := first.head()
		first.next = first.rank(time)
	}
	return nil, false, nil
}

// first returns the queue with the earliest row, and the rank up to which it stays first. Earlier queues win ties.
func (m *merger) first() (*candidate, int64) {
	best, limit := 0, int64(math.MaxInt64)
	for i := 1; i < len(m.ready) && m.byTime; i++ {
		if next := m.ready[i].next; next < m.ready[best].next {
			best, limit = i, m.ready[best].next-1
		} else {
			limit = min(limit, next)
		}
	}
	return &m.ready[best], limit
}

// setBound finds how far a candidate may go before an empty queue must be waited for.
func (m *merger) setBound(c *candidate) {
	c.bound, c.bounded = math.MaxInt64, true
	if c.feedback {
		return
	}
	if topic := m.grownTopic(c.ends()); topic != "" {
		c.bound, m.grown = math.MinInt64, topic
		return
	}
	for _, q := range m.empty {
		if rank := q.rank(q.reached()); rank < c.bound && !q.idle(c.ends()) {
			c.bound, c.blocker = rank, q
		}
	}
	if c.trails && !slices.ContainsFunc(m.ready, func(other candidate) bool { return !other.trails }) {
		c.bound = math.MinInt64
	}
}
