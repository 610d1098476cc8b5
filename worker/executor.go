package worker

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/kafka"
)

const reconnectPause = 200 * time.Millisecond

// rollback sends a task back to its slot through no fault of its own.
type rollback struct {
	error
	// stuck says that this is no passing mishap: no producer can be had, or commits time out or keep failing.
	stuck bool
}

func (r *rollback) Unwrap() error { return r.error }

// executor runs tasks on one goroutine and commits them under one transactional id.
// Its life is a series of terms, each of which lasts until the first error of its producer.
type executor struct {
	inc             *incarnation
	transactionalID string
	budget          budget
	current         atomic.Pointer[term]
}

func (inc *incarnation) startExecutor(number int) *executor {
	e := &executor{inc: inc, transactionalID: inc.names.TransactionalID(inc.name, number), budget: inc.budget}
	if apart := number >= inc.cfg.Executors; apart {
		e.budget.output, e.budget.dirty = e.budget.output/shrinkApart, e.budget.dirty/shrinkApart
	}
	e.current.Store(newTerm(e))
	inc.running.Go(e.run)
	return e
}

func (e *executor) run() {
	ctx := e.inc.ctx
	var lastFailure string
	for first := true; ctx.Err() == nil; first = false {
		t := e.current.Load()
		var err error
		if t.producer, err = e.connect(ctx); err == nil {
			close(t.confirmed)
			err = t.serve(ctx)
			t.err = &rollback{error: err, stuck: errors.Is(err, context.DeadlineExceeded) || !first && !t.hasCommitted}
		} else {
			t.err = &rollback{error: err, stuck: true}
		}
		e.current.Store(newTerm(e))
		close(t.ended)
		if ctx.Err() == nil && t.err.Error() != lastFailure {
			e.inc.cfg.Logger.Warn("a producer has failed; its tasks go back to their last commit", "error", t.err)
		}
		if lastFailure = ""; t.err.stuck {
			lastFailure = t.err.Error()
			sleep(ctx, reconnectPause)
		}
	}
}

// connect first takes the transactional id and then has it confirmed. A revocation either
// comes before the confirmation, which then fails, or fences the producer that is returned.
func (e *executor) connect(ctx context.Context) (*kafka.Producer, error) {
	producer, err := kafka.NewProducer(ctx, e.inc.cfg.Kafka, e.transactionalID)
	if err != nil {
		return nil, err
	}
	if err := e.inc.confirm(ctx, e.transactionalID); err != nil {
		producer.Close()
		return nil, err
	}
	return producer, nil
}

// confirmedTerm waits for a term whose producer may write.
func (e *executor) confirmedTerm(ctx context.Context) (*term, error) {
	t := e.current.Load()
	select {
	case <-t.confirmed:
	case <-t.ended:
		return nil, t.err
	case <-ctx.Done():
	}
	return t, ctx.Err()
}

// term is an executor between two failures. But for its channels it belongs to the executor's goroutine.
type term struct {
	*executor
	confirmed, ended chan struct{}
	// err is set before ended is closed.
	err      *rollback
	arrivals chan *job
	wake     bell

	producer *kafka.Producer
	jobs     []*job
	// first is the job whose turn is next.
	first int
	// outputBytes and dirtyBytes sum up what the jobs have not yet sent.
	outputBytes, dirtyBytes int64
	cadence                 cadence
	// hurried says that the fetchers have had their last call before the next commit.
	hurried bool
	// outcome is set while the producer is in use, and gets the result.
	outcome      chan error
	hasCommitted bool
	// stale says that the producer knows topics of a dropped query, whose names may come back as new topics.
	stale bool
}

func newTerm(e *executor) *term {
	return &term{executor: e, confirmed: make(chan struct{}), ended: make(chan struct{}), arrivals: make(chan *job), wake: newBell()}
}

// host runs a job until its order ends or it fails. Nothing of it is being committed when host returns.
func (t *term) host(j *job) error {
	wake := func() {
		j.ready.Store(true)
		t.wake.ring()
	}
	if err := j.open(wake); err != nil {
		return err
	}
	defer j.close()
	defer context.AfterFunc(j.order.ctx, wake)()
	j.ready.Store(true)
	select {
	case t.arrivals <- j:
		return <-j.done
	case <-t.ended:
		return t.err
	}
}

// serve returns the error that ends the term, once it has let go of the producer and of every job.
func (t *term) serve(ctx context.Context) error {
	err := t.loop(ctx)
	if t.outcome != nil {
		if t.finish(<-t.outcome) == nil {
			t.release()
		}
	}
	if t.producer != nil {
		t.producer.Close()
	}
	jobs := t.jobs
	for _, j := range jobs {
		// Its state may be behind Kafka now, or another worker may have the task.
		t.inc.tables.withdraw(j.key)
	}
	// Slots that come back must find the next term.
	t.inc.running.Go(func() {
		<-t.ended
		for _, j := range jobs {
			if j.err == nil {
				j.err = t.err
			}
			j.done <- j.err
		}
	})
	return err
}

func (t *term) loop(ctx context.Context) (err error) {
	defer bug.Recover(&err)
	ticker, alarm := time.NewTicker(reportInterval), time.NewTimer(time.Hour)
	defer ticker.Stop()
	defer alarm.Stop()
	for {
		nextTurn := t.takeTurns(time.Now())
		t.release()
		nextCommit := t.commitIfDue(ctx, time.Now())
		alarm.Reset(min(nextTurn, nextCommit))
		select {
		case <-t.wake:
		case <-alarm.C:
		case j := <-t.arrivals:
			t.jobs = append(t.jobs, j)
		case err := <-t.outcome:
			if err := t.finish(err); err != nil {
				return err
			}
		case now := <-ticker.C:
			for _, j := range t.jobs {
				j.tick(now)
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// never is a wait that something else will end.
const never = time.Hour

// full reports whether the next transaction has no room for more.
func (t *term) full() bool {
	return t.outputBytes >= t.budget.output || t.dirtyBytes >= t.budget.dirty
}

// takeTurns gives a turn to each job that has something to do, and returns how long until one that is put off has.
func (t *term) takeTurns(now time.Time) time.Duration {
	wait := never
	for range t.jobs {
		// A full transaction holds the jobs back, and they their cursors, until the one before it is committed.
		if t.full() {
			return never
		}
		t.first %= len(t.jobs)
		j := t.jobs[t.first]
		t.first++
		if ready := j.ready.Load() && j.ready.Swap(false); !j.stopping && (ready || !j.notBefore.IsZero() && !now.Before(j.notBefore)) {
			t.turn(j, now)
		}
		if !j.stopping && !j.notBefore.IsZero() {
			wait = min(wait, j.notBefore.Sub(now))
		}
	}
	return wait
}

func (t *term) turn(j *job, now time.Time) {
	if j.order.ctx.Err() != nil {
		j.stop(nil)
		return
	}
	output, dirty := j.outbox.Bytes(), j.dirtyBytes
	j.turn(now, t.budget.output-t.outputBytes)
	t.outputBytes += j.outbox.Bytes() - output
	t.dirtyBytes += j.dirtyBytes - dirty
	if j.ready.Load() {
		t.wake.ring()
	}
}

// release gives the jobs that have stopped and have nothing left to commit back to their slots.
func (t *term) release() {
	kept := t.jobs[:0]
	for _, j := range t.jobs {
		if !j.stopping || j.sent != nil || j.dirty() {
			kept = append(kept, j)
			continue
		}
		t.outputBytes -= j.outbox.Bytes()
		t.dirtyBytes -= j.dirtyBytes
		t.stale = t.stale || !t.inc.isLive(j.key.query)
		j.done <- j.err
		t.wake.ring()
	}
	clear(t.jobs[len(kept):])
	t.jobs = kept
}
