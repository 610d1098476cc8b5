package registry

import (
	"maps"
	"sync"
	"time"
)

const (
	// lagAllowance is how long a server may lack a schema that another server of the registry has given out.
	lagAllowance = 10 * time.Second
	// missMemory is how long a miss is remembered after it was last seen. It outlasts a task's pause between retries.
	missMemory = 2 * time.Minute
	// junkIDs is the number of unknown ids that shows a topic to hold records of another format.
	// Their first bytes pass for ever new ids, and waiting for each would stop the query.
	junkIDs = 3
	// maxMisses bounds the ids that are remembered for a subject.
	maxMisses = 64
)

// misses remembers since when the registry has lacked each schema. It outlives
// decoders, which are made anew whenever a paused task is retried.
type misses struct {
	mu        sync.Mutex
	bySubject map[string]map[string]miss
}

type miss struct{ first, last time.Time }

func (m miss) confirmed() bool { return m.last.Sub(m.first) >= lagAllowance }

// add notes that the schema at path was not found, and reports whether lag no longer explains that.
func (m *misses) add(subject, path string, now time.Time) (confirmed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.bySubject[subject] == nil {
		m.bySubject[subject] = map[string]miss{}
	}
	known := m.bySubject[subject]
	maps.DeleteFunc(known, func(_ string, old miss) bool { return now.Sub(old.last) > missMemory })
	this, seen := known[path]
	if !seen {
		this.first = now
	}
	this.last = now
	unknown := 0
	for _, other := range known {
		if other.confirmed() {
			unknown++
		}
	}
	if seen || unknown < junkIDs && len(known) < maxMisses {
		known[path] = this
	}
	return this.confirmed() || unknown >= junkIDs
}

// forget drops a schema that has turned up.
func (m *misses) forget(subject, path string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.bySubject[subject], path)
}
