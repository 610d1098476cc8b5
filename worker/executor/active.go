package executor

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/chain"
	"github.com/sluice-sql/sluice/worker/internal/cursors"
	"github.com/sluice-sql/sluice/worker/task"
)

const (
	// A task takes this many steps in a row before the others have their turn.
	turnSteps = 8
	// turnTime ends a turn of slow steps early, so that commits and other tasks do not wait for all of them.
	turnTime = time.Second
)

// activeTask is a task while an executor runs it. Only ready and done are for other goroutines.
type activeTask struct {
	// The executor has the use of the slot's state until the task leaves.
	slot     *slot
	spec     spec
	task     *task.Task
	outbox   kafka.Outbox
	throttle *throttle
	// peers is nil unless a source partition is its only input.
	peers *peers
	// isNew says that it has never run before, on any worker.
	isNew bool
	// waitingSince is zero unless it waits for a peer. It waits for none before aloneUntil.
	waitingSince, aloneUntil time.Time
	// cursors parallels the task's positions.
	cursors []*kafka.Cursor
	// ready says that the task may have something to do, and notBefore when, if it has been put off.
	ready     atomic.Bool
	notBefore time.Time
	done      chan error

	// A stopping task takes no more steps, and leaves with err after its last commit.
	stopping bool
	err      error
	// discard says that what it has not yet sent cannot be trusted, and must not be committed.
	discard bool

	// sent is the outbox that is being committed, and sentAt how far it reaches. spare is the one before.
	sent, spare  *kafka.Outbox
	sentAt       []task.Position
	sentProblems task.Problems
	sentWaits    []*pb.WindowWait
	sentStanding task.Standing
	lastCommit   time.Time
	dirtyBytes   int64
	// lastEntry is when it last wrote to its sink's progress topic, or else when it began.
	lastEntry time.Time
	// backlog says that it is far behind in a source, and readsSource that it has an input which no task writes.
	backlog, readsSource bool
	// drainedAt is when it had first processed what other tasks have committed for it since its own last commit.
	// It is zero until then, and in a task that reads a source.
	drainedAt time.Time
	// commitsInBeat counts its commits between the beats around lastCommit.
	commitsInBeat int

	positions []task.Position
	// counted is what the status had been given at countedAt; settled says that nothing has happened since the time before.
	counted   task.Stats
	countedAt time.Time
	// worked says that it has had a turn or a commit since the last tick.
	worked, settled bool
	// heldByReaders says that it did nothing in its last turn, because its readers are too far behind.
	heldByReaders bool
	// busy is how much of its executor's time it has taken since tickedAt.
	busy     time.Duration
	tickedAt time.Time
}

func newActiveTask(s *slot, sp spec) *activeTask {
	return &activeTask{slot: s, spec: sp, outbox: kafka.Outbox{Compressor: s.inc.rt.compressor}, done: make(chan error, 1)}
}

// open builds the task. notify is called when it may have something to do.
func (a *activeTask) open(notify func()) (err error) {
	inc, query := a.slot.inc, a.spec.query
	interval, _ := a.interval()
	if query.Mark != nil {
		// The leader is waiting for the task to get there.
		interval = 0
	}
	a.task, err = task.New(task.Config{
		Query: query, Fragment: a.slot.key.fragment, Partition: a.slot.key.partition, State: a.slot.state, Registry: a.spec.registry,
		ShuffleTopic: func(id uint32) string { return inc.cfg.Names.Shuffle(query.Uid, id) },
		Open: func(in task.Input) record.Source {
			cursor := cursors.Open(a.slot.fetcher, in, interval, notify)
			if !in.Extra {
				a.cursors, a.readsSource = append(a.cursors, cursor), a.readsSource || !in.Shuffle && !in.Chained
			}
			return cursor
		},
		Output: &a.outbox, DeadLetterTopic: inc.cfg.Names.DeadLetters(), Changelog: a.slot.changelog.Topic,
		Rules: func(topic string) record.Rules { return inc.rt.rules.Of(inc.ctx, topic) },
		Report: func(reason rowerror.Reason, meta vector.Meta, err error) {
			if a.slot.status.mayLog(reason) {
				a.slot.status.logged(inc.cfg.ProcessingLog.Write(query, reason, meta, err))
			}
		},
		ShuffleBytes: int(inc.cfg.Budget.Shuffle), StopAfter: a.spec.stopAfter, Now: time.Now, MissedKeys: &a.slot.missedKeys,
		ListEnds: func(partitions []record.Partition) <-chan record.Ends {
			return cursors.ListEnds(a.spec.ctx, a.slot.fetcher, partitions, notify)
		},
	})
	if err != nil {
		return err
	}
	a.throttle = inc.throttles.join(a.slot.key)
	a.counted, a.countedAt, a.lastCommit = a.stats(), time.Now(), time.Now()
	a.slot.status.commit(a.task.Positions(nil), a.task.Problems(), a.task.Waits(), a.task.Standing())
	a.lastEntry, a.tickedAt = a.lastCommit, a.lastCommit
	if query.Paused {
		a.slot.status.enter(pb.TaskState_TASK_STATE_PAUSED, query)
	} else {
		a.slot.status.enter(pb.TaskState_TASK_STATE_RUNNING, query)
	}
	return nil
}

func (a *activeTask) close() {
	a.count(time.Now())
	a.throttle.leave()
	a.task.Close()
}

// stop ends the task. After any error but one of input, what it has not yet sent is thrown away.
func (a *activeTask) stop(err error) {
	a.stopping = true
	if err != nil {
		a.err, a.discard = err, a.discard || !errors.As(err, new(*task.InputError))
	}
}

func (a *activeTask) dirty() bool { return a.task.Dirty() && !a.discard }

// wantsTurn clears ready, and reports whether it was set or the task's timer is due.
func (a *activeTask) wantsTurn(now time.Time) bool {
	// Most tasks are idle, and a load costs less than a swap.
	notified := !a.stopping && a.ready.Load() && a.ready.Swap(false)
	return notified || a.hasTimer() && !now.Before(a.notBefore)
}

// hasTimer reports whether the task wants a turn at notBefore, even without input.
func (a *activeTask) hasTimer() bool { return !a.stopping && !a.notBefore.IsZero() }

// turn steps the task until it has nothing to do, has had its steps or has written room bytes.
func (a *activeTask) turn(now time.Time, steps int, room int64) {
	a.notBefore, a.worked = time.Time{}, true
	if a.spec.query.Paused {
		return
	}
	if a.heldByReaders = a.slot.waitsForReaders(now); a.heldByReaders {
		a.notBefore = now.Add(readersPause)
		return
	}
	defer a.addBusy(time.Now())
	if a.throttle.ahead(a.task, now) {
		a.notBefore = now.Add(throttlePause)
		return
	}
	limit, worked := a.outbox.Bytes()+room, true
	for step := 0; worked && step < steps && a.outbox.Bytes() < limit; step++ {
		var err error
		if worked, err = a.task.Step(); err != nil {
			a.stop(err)
			return
		}
		a.slot.state.Trim()
		if time.Since(now) > turnTime {
			break
		}
	}
	if worked {
		a.ready.Store(true)
	}
	a.throttle.publish(a.task, now)
	a.notBefore, a.dirtyBytes = a.task.WaitsUntil(), a.slot.state.DirtyBytes()
	a.positions = a.task.Positions(a.positions[:0])
	a.backlog = slices.ContainsFunc(a.positions, func(p task.Position) bool { return !p.Shuffle && p.Lag() > backlogRecords })
	if a.readsSource || worked || a.backlog || !a.dirty() || slices.ContainsFunc(a.cursors, (*kafka.Cursor).Starved) {
		a.drainedAt = time.Time{}
	} else if a.drainedAt.IsZero() {
		a.drainedAt = now
	}
}

func (a *activeTask) addBusy(since time.Time) { a.busy += time.Since(since) }

// prepare moves all that the task has done to sent. Its last record is one of the changelog.
func (a *activeTask) prepare(now time.Time) error {
	defer a.addBusy(time.Now())
	changelog, entry := a.slot.changelog, record.Record{Time: record.Now}
	err := a.task.Prepare(func(key, value []byte) {
		entry.Key, entry.Value = key, value
		a.outbox.Write(changelog, &entry)
	})
	if err == nil {
		a.addEntry(now)
		a.noteCommit(now)
		a.sent, a.sentAt, a.dirtyBytes = a.outbox.Take(a.spare), a.task.Positions(nil), 0
		a.sentProblems, a.sentWaits, a.sentStanding = a.task.Problems(), a.task.Waits(), a.task.Standing()
	}
	return err
}

// addEntry has the commit tell the readers of the task's sink what is new, if anything.
func (a *activeTask) addEntry(now time.Time) {
	sink, entry := a.task.Entry()
	if entry == nil {
		return
	}
	a.lastEntry = now
	a.outbox.AddReceipt(sink, record.Partition{Topic: a.spec.query.Chain.ProgressTopic}, func(topicID []byte, written []record.Range) ([]byte, error) {
		return chain.Encode(entry, topicID, written)
	})
}

// committed moves the state on, once Kafka has what was sent.
func (a *activeTask) committed(now time.Time) {
	defer a.addBusy(time.Now())
	a.slot.unread.add(a.sent.Shuffled)
	a.slot.state.Commit(a.sent.LastOffset()+1, now)
	a.slot.status.commit(a.sentAt, a.sentProblems, a.sentWaits, a.sentStanding)
	if a.err == nil {
		a.slot.status.recovered()
	}
	a.spare, a.sent, a.sentAt, a.worked = a.sent, nil, nil, true
	if a.spec.query.Plan.GetIdleTimeoutMs() > 0 || a.sentStanding.Settling {
		// The commit may have opened windows, whose timeout the next step plans, or written the rows that a takeover waits for.
		a.ready.Store(true)
	}
}

func (a *activeTask) stats() task.Stats {
	stats := a.task.Stats()
	stats.Nodes = slices.Clone(stats.Nodes)
	return stats
}

func (a *activeTask) count(now time.Time) {
	stats := a.stats()
	a.positions = a.task.Positions(a.positions[:0])
	for i, cursor := range a.cursors {
		// A task that is paused or waits does not read, and so does not learn of new records.
		a.positions[i].End = cursor.End()
	}
	a.slot.status.progress(a.counted, stats, now.Sub(a.countedAt), a.positions, a.slot.state.Bytes())
	awaited := a.task.Awaited()
	if a.heldByReaders {
		awaited = "the readers of its shuffle"
	}
	a.slot.status.awaiting(awaited, a.task.Flow())
	// A result counts as held until it has been committed.
	if a.sent == nil && !a.task.Dirty() {
		a.slot.status.holding(a.task.Waits())
	}
	a.counted, a.countedAt = stats, now
}

// tick does what must be done now and then, even with no input.
func (a *activeTask) tick(now time.Time) {
	// A tick may have waited for a long turn, which is already in busy.
	elapsed := time.Since(a.tickedAt)
	a.slot.status.working(a.busy, elapsed, a.slot.inc.cfg.LoadWindow)
	a.busy, a.tickedAt = 0, a.tickedAt.Add(elapsed)
	// While a task is here all of its changelog comes from here, unless the process has stood still.
	if position := a.slot.state.Position(); now.Sub(position.CaughtUp) < time.Hour {
		a.slot.state.Restored(position.Offset, now)
	}
	a.slot.state.Trim()
	if err := a.slot.state.Err(); err != nil {
		a.stop(err)
	}
	if now.Sub(a.lastEntry) > kafka.ProgressRepeat && !a.spec.query.Paused {
		a.task.RepeatEntry()
	}
	if !a.worked && a.settled {
		a.countedAt = now
		return
	}
	a.count(now)
	a.settled, a.worked = !a.worked, false
	unread := func(p task.Position) bool { return p.End == record.Unknown || p.Lag() > 0 }
	if !a.stopping && !a.task.Dirty() && a.sent == nil && !slices.ContainsFunc(a.positions, unread) {
		a.slot.status.recovered()
	}
}
