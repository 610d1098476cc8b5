package executor

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/base/wake"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/worker/task"
)

// Tasks are counted, and their state looked after, this often.
const tickInterval = 500 * time.Millisecond

// errUnused ends an isolated executor that no task needs.
var errUnused = errors.New("the executor has no tasks left")

// commitLoop steps and commits the tasks of an executor until its producer fails.
// But for its channels it belongs to the executor's goroutine.
type commitLoop struct {
	inc              *Incarnation
	executor         *executor
	confirmed, ended chan struct{}
	// err is set before ended is closed.
	err      *rollback
	arrivals chan *activeTask
	wakeup   wake.Signal

	producer *kafka.Producer
	tasks    []*activeTask
	// nextTurn is the index of the task whose turn is next.
	nextTurn int
	// round counts the calls of takeTurns.
	round uint64
	scans task.Scans
	peers map[record.Partition]*peers
	// outputBytes and dirtyBytes sum up what the tasks have not yet sent.
	outputBytes, dirtyBytes int64
	clock                   commitClock
	// outcome is set while the producer is in use, and gets the result.
	outcome      chan error
	hasCommitted bool
	// stale says that the producer knows topics of a dropped query, whose names may come back as new topics.
	stale bool
}

func newCommitLoop(e *executor) *commitLoop {
	return &commitLoop{
		inc: e.inc, executor: e, confirmed: make(chan struct{}), ended: make(chan struct{}),
		arrivals: make(chan *activeTask), wakeup: wake.NewSignal(), peers: map[record.Partition]*peers{},
	}
}

// runTask runs a task until its spec is replaced or it fails. Nothing of it is being committed when runTask returns.
func (l *commitLoop) runTask(a *activeTask) error {
	notify := func() {
		a.ready.Store(true)
		l.wakeup.Notify()
	}
	if err := a.open(notify); err != nil {
		return err
	}
	defer a.close()
	defer context.AfterFunc(a.spec.ctx, notify)()
	a.ready.Store(true)
	select {
	case l.arrivals <- a:
		return <-a.done
	case <-l.ended:
		return l.err
	}
}

// run returns the error that ends the loop, once it has let go of the producer and of every task.
func (l *commitLoop) run(ctx context.Context) error {
	err := l.process(ctx)
	if l.outcome != nil {
		if l.finish(<-l.outcome) == nil {
			l.release()
		}
	}
	if l.producer != nil {
		l.producer.Close()
	}
	tasks := l.tasks
	for _, a := range tasks {
		// Its state may be behind Kafka now, or another worker may have the task.
		l.inc.cfg.Tables.Withdraw(a.slot.key.proto())
	}
	// Slots that come back must find the next loop.
	l.inc.running.Go(func() {
		<-l.ended
		for _, a := range tasks {
			if a.err == nil {
				a.err = l.err
			}
			a.done <- a.err
		}
	})
	return err
}

func (l *commitLoop) process(ctx context.Context) (err error) {
	defer bug.Recover(&err)
	ticker, alarm := time.NewTicker(tickInterval), time.NewTimer(time.Hour)
	defer ticker.Stop()
	defer alarm.Stop()
	for {
		polled, pollEnded := l.executor.fetcher().Polled()
		untilTimer := l.takeTurns(time.Now())
		if !slices.ContainsFunc(l.tasks, (*activeTask).holdsCommitUp) {
			l.clock.processed = polled
		}
		l.release()
		untilCommit := l.commitIfDue(ctx, time.Now())
		if untilCommit == never {
			pollEnded = nil
		}
		alarm.Reset(min(untilTimer, untilCommit))
		select {
		case <-pollEnded:
		case <-l.wakeup:
		case <-alarm.C:
		case a := <-l.arrivals:
			l.admit(a)
		case err := <-l.outcome:
			if err := l.finish(err); err != nil {
				return err
			}
		case now := <-ticker.C:
			for _, a := range l.tasks {
				a.tick(now)
				a.slot.status.throttling(l.executor.quota.Throttled() || a.slot.fetcher.Throttled())
			}
			// Only an idle producer may go: an open transaction would hold its topics' readers up until it timed out.
			idle := len(l.tasks) == 0 && l.outcome == nil
			if idle && l.inc.removeIfUnused(l.executor) {
				return errUnused
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// never is a wait that something else will end.
const never = time.Hour

// full reports whether the next transaction has no room for more.
func (l *commitLoop) full() bool {
	return l.room() <= 0 || l.dirtyBytes >= l.executor.budget.Dirty
}

// room returns the bytes of output that the next transaction can still take.
func (l *commitLoop) room() int64 {
	return min(l.executor.budget.Output, l.executor.quota.Limit()-l.dirtyBytes) - l.outputBytes
}

// takeTurns gives a turn to each task that has something to do, and returns how long until the first timer.
func (l *commitLoop) takeTurns(now time.Time) time.Duration {
	wait := never
	l.round++
	for range l.tasks {
		// A full transaction holds the tasks back, and they their cursors, until the one before it is committed.
		if l.full() {
			return never
		}
		l.nextTurn %= len(l.tasks)
		a := l.tasks[l.nextTurn]
		l.nextTurn++
		if a.peers != nil && len(a.peers.tasks) > 1 {
			l.turnTogether(a.peers, now)
		} else if a.wantsTurn(now) {
			l.turn(a, now, turnSteps)
		}
		if a.hasTimer() {
			wait = min(wait, a.notBefore.Sub(now))
		}
	}
	return wait
}

func (l *commitLoop) turn(a *activeTask, now time.Time, steps int) {
	if a.spec.ctx.Err() != nil {
		a.stop(nil)
		return
	}
	output, dirty := a.outbox.Bytes(), a.dirtyBytes
	a.turn(now, steps, l.room())
	l.outputBytes += a.outbox.Bytes() - output
	l.dirtyBytes += a.dirtyBytes - dirty
	if a.ready.Load() {
		l.wakeup.Notify()
	}
}

// release gives the tasks that have stopped and have nothing left to commit back to their slots.
func (l *commitLoop) release() {
	kept := l.tasks[:0]
	for _, a := range l.tasks {
		if !a.stopping || a.sent != nil || a.dirty() {
			kept = append(kept, a)
			continue
		}
		l.outputBytes -= a.outbox.Bytes()
		l.dirtyBytes -= a.dirtyBytes
		l.stale = l.stale || !l.inc.isLive(a.slot.key.query)
		l.dismiss(a)
		a.done <- a.err
		l.wakeup.Notify()
	}
	clear(l.tasks[len(kept):])
	l.tasks = kept
}
