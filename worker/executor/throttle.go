package executor

import (
	"math"
	"slices"
	"sync"
	"time"
)

const (
	// A task that has sent this much while another of its fragment lagged in record time is put off for throttlePause.
	leadBytes     = 2 << 20
	throttlePause = 2 * time.Millisecond
	// A task that has had no turn for this long is not waited for, so a stuck one stops no other.
	progressLife = 100 * time.Millisecond
)

// throttles keeps the tasks of a fragment on this worker in step, so that the readers
// of their shuffles need not pass blocks over and fetch them again.
type throttles struct {
	mu     sync.Mutex
	groups map[taskKey][]*throttle
}

// sendingTask is what a throttle asks of its task.Task.
type sendingTask interface {
	Sending() (sending bool, sent int64)
	Time() int64
}

// throttle is one task's entry in its group. The lock of throttles guards time and at.
type throttle struct {
	throttles *throttles
	group     taskKey
	// It had reached time, with more to come, at the moment at.
	time int64
	at   time.Time
	// baseline is what it had sent when it last was not ahead.
	baseline int64
}

func groupOf(key taskKey) taskKey { return taskKey{query: key.query, fragment: key.fragment} }

func (ts *throttles) join(key taskKey) *throttle {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.groups == nil {
		ts.groups = map[taskKey][]*throttle{}
	}
	th := &throttle{throttles: ts, group: groupOf(key)}
	ts.groups[th.group] = append(ts.groups[th.group], th)
	return th
}

func (th *throttle) leave() {
	ts := th.throttles
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.groups[th.group] = slices.DeleteFunc(ts.groups[th.group], func(other *throttle) bool { return other == th })
	if len(ts.groups[th.group]) == 0 {
		delete(ts.groups, th.group)
	}
}

func (th *throttle) publish(t sendingTask, now time.Time) {
	if sending, _ := t.Sending(); !sending {
		now = time.Time{}
	}
	th.throttles.mu.Lock()
	defer th.throttles.mu.Unlock()
	th.time, th.at = t.Time(), now
}

func (th *throttle) ahead(t sendingTask, now time.Time) bool {
	_, sent := t.Sending()
	if sent == th.baseline {
		return false
	}
	th.throttles.mu.Lock()
	defer th.throttles.mu.Unlock()
	slowest := int64(math.MaxInt64)
	for _, other := range th.throttles.groups[th.group] {
		if now.Sub(other.at) < progressLife {
			slowest = min(slowest, other.time)
		}
	}
	if t.Time() <= slowest {
		th.baseline = sent
	}
	return sent-th.baseline > leadBytes
}
