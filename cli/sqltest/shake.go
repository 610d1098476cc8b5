package sqltest

import (
	"errors"
	"maps"
	"slices"
	"time"
)

// disturb does to a query, between records, what a cluster might.
func (e *engine) disturb(q *query) error {
	// Where updates are merged, a commit rightly shows in the output. Such a query is interrupted in its rerun.
	if e.shake == nil || q.holdsUpdates() || e.shake.IntN(4) == 0 {
		return nil
	}
	return e.interrupt(q)
}

// interrupt commits a query, and may then evict its state, restart it or restore it.
func (e *engine) interrupt(q *query) error {
	if err := q.runner.Commit(); err != nil {
		return q.failure(err)
	}
	choice := e.shake.IntN(4)
	if q.runner.TimeoutRunning() {
		// A restart rightly starts an idle timeout again.
		choice = 0
	}
	switch choice {
	case 0:
		for _, fragment := range q.def.Plan.Fragments {
			for _, task := range q.runner.State(q.def.Uid, fragment.Id) {
				task.Evict()
			}
		}
	case 1:
		return errors.Join(q.runner.Close(), e.start(q))
	case 2:
		return errors.Join(q.runner.Drop(), e.restore(q), e.start(q))
	}
	return nil
}

func (q *query) logChange(task string, key, value []byte) {
	if q.changelogs[task] == nil {
		q.changelogs[task] = map[string][]byte{}
	}
	q.changelogs[task][string(key)] = slices.Clone(value)
}

// restore rebuilds a query's state from its changelogs alone.
func (e *engine) restore(q *query) error {
	for name, changelog := range q.changelogs {
		task, err := e.state.Task(name)
		if err != nil {
			return err
		}
		for _, key := range slices.Sorted(maps.Keys(changelog)) {
			task.Restore([]byte(key), changelog[key])
		}
		task.Restored(int64(len(changelog)), time.Now())
		if err := task.Close(); err != nil {
			return err
		}
	}
	return nil
}

// batchSize picks how many of the next n records of a topic arrive together.
func (e *engine) batchSize(topic string, n int) int {
	if e.shake == nil || e.races(topic, map[any]bool{}) {
		return 1
	}
	return 1 + e.shake.IntN(n)
}

// races reports whether records of the topic reach some query or topic by two routes, or
// make a round trip in a foreign-key join. Their order then rightly depends on batching.
func (e *engine) races(topic string, reached map[any]bool) bool {
	if reached[topic] {
		return true
	}
	reached[topic] = true
	for _, q := range e.queries {
		scans, sinks := q.topics()
		for _, scanned := range scans {
			if scanned != topic {
				continue
			}
			if reached[q] || racesItself(q.def.Plan, topic) {
				return true
			}
			reached[q] = true
			if slices.ContainsFunc(sinks, func(sink string) bool { return e.races(sink, reached) }) {
				return true
			}
		}
	}
	return false
}
