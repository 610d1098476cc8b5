package executor

import (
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

// ownInterval returns the commit interval that the task's query has set, or zero.
func (a *activeTask) ownInterval() time.Duration {
	return time.Duration(a.spec.query.Plan.GetSettings().GetCommitIntervalMs()) * time.Millisecond
}

// due returns when the task wants to be committed.
func (a *activeTask) due(c commitClock) time.Time {
	interval := a.slot.inc.cfg.CommitInterval
	switch own := a.ownInterval(); {
	case a.stopping || a.task.Urgent():
		return time.Time{}
	case own > 0 && a.readsSource:
		return c.onBeat(a.lastCommit, own)
	case own > 0:
		// What the tasks upstream commit on the beat comes just after it.
		return beat.Next(a.lastCommit, own).Add(min(own/2, interval))
	case a.backlog:
		return a.lastCommit.Add(backlogSlowdown * interval)
	}
	due := c.onBeat(c.regular, interval)
	if !a.drainedAt.IsZero() {
		// Its rows have already waited for a regular commit upstream, so they need not wait for another.
		early := a.drainedAt.Add(interval / gatherPart)
		if spaced := a.lastCommit.Add(time.Duration(a.commitsInBeat) * interval / earlyBackoffPart); spaced.After(early) {
			early = spaced
		}
		if early.Before(due) {
			return early
		}
	}
	return due
}

// joins reports whether the task takes part in a commit that starts now.
func (a *activeTask) joins(c commitClock, now time.Time) bool {
	return !a.due(c).After(now) || !a.drainedAt.IsZero() && a.ownInterval() == 0
}

// noteCommit takes the start of each of the task's commits.
func (a *activeTask) noteCommit(now time.Time) {
	if !now.Before(beat.Next(a.lastCommit, a.slot.inc.cfg.CommitInterval)) {
		a.commitsInBeat = 0
	}
	a.lastCommit, a.commitsInBeat, a.drainedAt = now, a.commitsInBeat+1, time.Time{}
}

// holdsCommitUp reports whether the task has caught up with a source, and has yet to process what was last fetched of it.
func (a *activeTask) holdsCommitUp() bool {
	return a.readsSource && !a.backlog && !a.stopping && a.ready.Load()
}
