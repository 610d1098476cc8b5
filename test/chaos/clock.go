package main

import (
	"sync"
	"time"
)

const clockStep = int64(tickInterval / time.Millisecond / 2)

// recordClock gives the load its record times, in equal steps, and remembers when. It is safe to share.
type recordClock struct {
	first int64
	mu    sync.Mutex
	given []time.Time
}

func newRecordClock() *recordClock {
	return &recordClock{first: time.Now().Truncate(time.Minute).UnixMilli(), given: []time.Time{time.Now()}}
}

func (c *recordClock) now() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.first + int64(len(c.given)-1)*clockStep
}

func (c *recordClock) advance() int64 {
	c.mu.Lock()
	c.given = append(c.given, time.Now())
	c.mu.Unlock()
	return c.now()
}

// age is how long ago a record time was given, or zero if it has not been.
func (c *recordClock) age(recordTime int64) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if step := (recordTime - c.first) / clockStep; step >= 0 && step < int64(len(c.given)) {
		return time.Since(c.given[step])
	}
	return 0
}
