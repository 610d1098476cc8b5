package executor

import (
	"cmp"
	"time"

	"github.com/sluice-sql/sluice/internal/base/beat"
)

const (
	// A task with this many records left to read has a backlog, and commits this many times less often.
	backlogRecords  = 20_000
	backlogSlowdown = 10
	// An early commit waits this part of an interval for the rest of the upstream commit's records.
	gatherPart = 100
	// Each further early commit of a task between two beats waits this part of an interval longer than the last.
	earlyBackoffPart = 8
)

// commitClock decides when the tasks of an executor are committed. Those that have caught up are fetched for on the
// beat, and share a regular commit once they have processed what came.
type commitClock struct {
	// regular is the start of the last regular commit. Others do not move it, or one busy query could put the rest off for ever.
	regular time.Time
	// processed is a time since which all of those tasks have been fetched for and have had their turns.
	processed time.Time
}

// onBeat returns when to commit on the first beat after last. A slow broker or task holds that up for half an interval at most.
func (c commitClock) onBeat(last time.Time, interval time.Duration) time.Time {
	next := beat.Next(last, interval)
	if c.processed.Before(next) {
		return next.Add(interval / 2)
	}
	return next
}

// note takes the start of each commit.
func (c *commitClock) note(now time.Time, interval time.Duration) {
	if !now.Before(c.onBeat(c.regular, interval)) {
		c.regular = now
	}
}

// interval returns the task's commit interval, and whether that is its query's own.
func (a *activeTask) interval() (_ time.Duration, own bool) {
	set := time.Duration(a.spec.query.Plan.GetSettings().GetCommitIntervalMs()) * time.Millisecond
	return cmp.Or(set, a.slot.inc.cfg.CommitInterval), set > 0
}

// commitsEarly reports whether the task's rows have already waited for a commit upstream, and so need not wait for another.
// A query that has asked for a longer interval than the worker's wants fewer commits instead.
func (a *activeTask) commitsEarly() bool {
	interval, _ := a.interval()
	return !a.drainedAt.IsZero() && interval <= a.slot.inc.cfg.CommitInterval
}

// due returns when the task wants to be committed.
func (a *activeTask) due(c commitClock) (due time.Time) {
	interval, own := a.interval()
	switch {
	case a.stopping || a.task.Urgent():
		return time.Time{}
	case own && a.readsSource:
		return c.onBeat(a.lastCommit, interval)
	case own:
		// What the tasks upstream commit on the beat comes just after it.
		due = beat.Next(a.lastCommit, interval).Add(min(interval/2, a.slot.inc.cfg.CommitInterval))
	case a.backlog:
		return a.lastCommit.Add(backlogSlowdown * interval)
	default:
		due = c.onBeat(c.regular, interval)
	}
	if !a.commitsEarly() {
		return due
	}
	early := a.drainedAt.Add(interval / gatherPart)
	if spaced := a.lastCommit.Add(time.Duration(a.commitsInBeat) * interval / earlyBackoffPart); spaced.After(early) {
		early = spaced
	}
	if early.Before(due) {
		return early
	}
	return due
}

// joins reports whether the task takes part in a commit that starts now.
func (a *activeTask) joins(c commitClock, now time.Time) bool {
	return a.commitsEarly() || !a.due(c).After(now)
}

// noteCommit takes the start of each of the task's commits.
func (a *activeTask) noteCommit(now time.Time) {
	if interval, _ := a.interval(); !now.Before(beat.Next(a.lastCommit, interval)) {
		a.commitsInBeat = 0
	}
	a.lastCommit, a.commitsInBeat, a.drainedAt = now, a.commitsInBeat+1, time.Time{}
}

// holdsCommitUp reports whether the task has caught up with a source, and has yet to process what was last fetched of it.
func (a *activeTask) holdsCommitUp() bool {
	return a.readsSource && !a.backlog && !a.stopping && a.ready.Load()
}
