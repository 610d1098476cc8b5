package worker

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/task"
)

const (
	// A task takes this many steps in a row before the others have their turn.
	turnSteps = 8
	// turnTime ends a turn of slow steps early, so that commits and other tasks do not wait for all of them.
	turnTime = time.Second
	// A task with this many records left to read has a backlog, and commits this many times less often.
	backlogRecords  = 20_000
	backlogSlowdown = 10
	// A broker that takes longer to say where a source ends is having an outage, which is no quiet time.
	listingTime = 2 * time.Second
)

// job is one stay of a task on an executor. Only ready and done are for other goroutines.
type job struct {
	*slot
	order  order
	task   *task.Task
	outbox kafka.Outbox
	pace   *pace
	// cursors parallels the task's positions.
	cursors []*kafka.Cursor
	// ready says that the job may have something to do, and notBefore when, if it has been put off.
	ready     atomic.Bool
	notBefore time.Time
	done      chan error

	// stopping jobs take no more steps, and leave with err once all that is sound has been committed.
	stopping, spoilt bool
	err              error

	// sent is the outbox that is being committed, and sentAt how far it reaches.
	sent       *kafka.Outbox
	sentAt     []task.Position
	lastCommit time.Time
	dirtyBytes int64
	// burstDone says that it reads only shuffles, and has processed all that they are known to hold.
	backlog, burstDone bool

	positions []task.Position
	// counted is what the status had been given at countedAt; settled says that nothing has happened since the time before.
	counted         task.Stats
	countedAt       time.Time
	active, settled bool
}

func newJob(s *slot, o order) *job {
	return &job{slot: s, order: o, outbox: kafka.Outbox{Compressor: s.inc.compressor}, done: make(chan error, 1)}
}

// open builds the task. wake is called when it has news.
func (j *job) open(wake func()) (err error) {
	inc, query := j.inc, j.order.query
	j.task, err = task.New(task.Config{
		Query: query, Fragment: j.key.fragment, Partition: j.key.partition, State: j.state, Registry: j.order.registry,
		ShuffleTopic: func(id uint32) string { return inc.names.Shuffle(query.Uid, id) },
		Open: func(in task.Input) record.Source {
			j.cursors = append(j.cursors, openInput(j.fetcher, in, wake))
			return j.cursors[len(j.cursors)-1]
		},
		Output: &j.outbox,
		Report: func(reason rowerror.Reason, meta vector.Meta, err error) {
			if j.status.drop(reason) {
				inc.logRecord(query, reason, meta, err)
			}
		},
		ShuffleBytes: int(inc.budget.shuffle), StopAfter: j.order.stopAfter, Now: time.Now,
		ListEnds: func(partitions []record.Partition) <-chan record.Ends { return j.listEnds(partitions, wake) },
	})
	if err != nil {
		return err
	}
	j.pace = inc.pacers.join(j.key)
	j.counted, j.countedAt, j.lastCommit = j.stats(), time.Now(), time.Now()
	j.status.commit(j.task.Positions(nil))
	if query.Paused {
		j.status.enter(pb.TaskState_TASK_STATE_PAUSED, query)
	} else {
		j.status.enter(pb.TaskState_TASK_STATE_RUNNING, query)
	}
	return nil
}

func (j *job) listEnds(partitions []record.Partition, wake func()) <-chan record.Ends {
	answer := make(chan record.Ends, 1)
	go func() {
		ctx, cancel := context.WithTimeout(j.order.ctx, listingTime)
		defer cancel()
		ends, err := j.fetcher.Ends(ctx, partitions, false)
		if err != nil {
			// The task asks again, and its cursors report a broker that stays away.
			ends = nil
		}
		answer <- ends
		wake()
	}()
	return answer
}

func openInput(fetcher *kafka.Fetcher, in task.Input, notify func()) *kafka.Cursor {
	cfg := kafka.CursorConfig{Partition: in.Partition, Offset: in.Offset, TopicID: in.TopicID, Watch: in.Watch, Notify: notify}
	if in.Shuffle {
		cfg.MaxOpen = kafka.MaxOpen
	}
	return fetcher.Open(cfg)
}

func (j *job) close() {
	j.count(time.Now())
	j.pace.leave()
	j.task.Close()
}

// stop ends the job. After any error but one of input, what it has not yet sent is thrown away.
func (j *job) stop(err error) {
	j.stopping = true
	if err != nil {
		j.err, j.spoilt = err, j.spoilt || !errors.As(err, new(*task.InputError))
	}
}

func (j *job) dirty() bool { return j.task.Dirty() && !j.spoilt }

// turn steps the task until it has nothing to do, has had its share or has written room bytes.
func (j *job) turn(now time.Time, room int64) {
	j.notBefore, j.active = time.Time{}, true
	if j.order.query.Paused {
		return
	}
	if j.pace.ahead(j.task, now) {
		j.notBefore = now.Add(pacePause)
		return
	}
	limit, worked := j.outbox.Bytes()+room, true
	for step := 0; worked && step < turnSteps && j.outbox.Bytes() < limit; step++ {
		var err error
		if worked, err = j.task.Step(); err != nil {
			j.stop(err)
			return
		}
		j.state.Trim()
		if time.Since(now) > turnTime {
			break
		}
	}
	if worked {
		j.ready.Store(true)
	}
	j.pace.publish(j.task, now)
	j.notBefore, j.dirtyBytes = j.task.WaitsUntil(), j.state.DirtyBytes()
	j.positions = j.task.Positions(j.positions[:0])
	j.backlog = slices.ContainsFunc(j.positions, func(p task.Position) bool { return !p.Shuffle && p.Lag() > backlogRecords })
	j.burstDone = !slices.ContainsFunc(j.positions, func(p task.Position) bool { return !p.Shuffle || p.Lag() > 0 })
}

// due returns when the job wants to be committed. Jobs that have caught up share their executor's beat.
func (j *job) due(c cadence) time.Time {
	interval := j.inc.cfg.CommitInterval
	switch own := j.order.query.Plan.GetSettings().GetCommitIntervalMs(); {
	case j.stopping:
		return time.Time{}
	case own > 0:
		return j.lastCommit.Add(time.Duration(own) * time.Millisecond)
	case j.backlog:
		return j.lastCommit.Add(backlogSlowdown * interval)
	case j.burstDone:
		// Its rows have already waited for a beat upstream, so it need not wait for another.
		early := slices.MaxFunc([]time.Time{j.lastCommit.Add(interval / 2), c.last.Add(interval / 10)}, time.Time.Compare)
		return slices.MinFunc([]time.Time{early, c.beat.Add(interval)}, time.Time.Compare)
	default:
		return c.beat.Add(interval)
	}
}

// prepare moves all that the task has done to sent. Its last record is one of the changelog.
func (j *job) prepare(now time.Time) error {
	changelog, entry := j.changelog(), record.Record{Time: now.UnixMilli()}
	err := j.task.Prepare(func(key, value []byte) {
		entry.Key, entry.Value = key, value
		j.outbox.Write(changelog, &entry)
	})
	if err == nil {
		j.sent, j.sentAt, j.lastCommit, j.dirtyBytes = j.outbox.Take(), j.task.Positions(nil), now, 0
	}
	return err
}

// committed follows the news that Kafka has what was sent.
func (j *job) committed(now time.Time) {
	j.state.Commit(j.sent.LastOffset()+1, now)
	j.status.commit(j.sentAt)
	if j.err == nil {
		j.status.recovered()
	}
	j.sent, j.sentAt, j.active = nil, nil, true
	if j.order.query.Plan.GetIdleTimeoutMs() > 0 {
		// The commit may have opened windows, whose timeout the next step plans.
		j.ready.Store(true)
	}
}

func (j *job) stats() task.Stats {
	stats := j.task.Stats()
	stats.Nodes = slices.Clone(stats.Nodes)
	return stats
}

func (j *job) count(now time.Time) {
	stats := j.stats()
	j.positions = j.task.Positions(j.positions[:0])
	for i, cursor := range j.cursors {
		// A task that is paused or waits does not read, and so does not learn of new records.
		j.positions[i].End = cursor.End()
	}
	j.status.progress(j.counted, stats, now.Sub(j.countedAt), j.positions, j.state.Bytes())
	j.status.waiting(j.task.Waits(), j.task.Awaited())
	j.counted, j.countedAt = stats, now
}

// tick does what must be done now and then, even with no input.
func (j *job) tick(now time.Time) {
	// While a task is here all of its changelog comes from here, unless the process has stood still.
	if position := j.state.Position(); now.Sub(position.CaughtUp) < time.Hour {
		j.state.Restored(position.Offset, now)
	}
	j.state.Trim()
	if err := j.state.Err(); err != nil {
		j.stop(err)
	}
	if !j.active && j.settled {
		j.countedAt = now
		return
	}
	j.count(now)
	j.settled, j.active = !j.active, false
	unread := func(p task.Position) bool { return p.End == record.Unknown || p.Lag() > 0 }
	if !j.stopping && !j.task.Dirty() && j.sent == nil && !slices.ContainsFunc(j.positions, unread) {
		j.status.recovered()
	}
}
