package executor

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/base/sleep"
	"github.com/sluice-sql/sluice/internal/kafka"
)

const reconnectPause = 200 * time.Millisecond

// rollback sends a task back to its slot through no fault of its own.
type rollback struct {
	error
	// stuck says that the failure lasts: no producer can be had, or commits time out or keep failing.
	stuck bool
}

func (r *rollback) Unwrap() error { return r.error }

// executor runs tasks on one goroutine and commits them under one transactional id.
// It runs one commitLoop after another, each until the first error of its producer.
type executor struct {
	inc             *Incarnation
	number          int
	transactionalID string
	// abandoned counts the transactional ids that it has had before.
	abandoned int
	budget    Budget
	quota     kafka.Quota
	current   atomic.Pointer[commitLoop]
}

func (inc *Incarnation) startExecutor(number int) *executor {
	e := &executor{inc: inc, number: number, transactionalID: inc.cfg.Names.TransactionalID(inc.name, number), budget: inc.cfg.Budget}
	if isolated := number >= inc.cfg.Executors; isolated {
		e.budget.Output, e.budget.Dirty = e.budget.Output/isolationShrink, e.budget.Dirty/isolationShrink
	}
	e.current.Store(newCommitLoop(e))
	inc.running.Go(e.run)
	return e
}

// fetcher returns that of its tasks' home.
func (e *executor) fetcher() *kafka.Fetcher { return e.inc.rt.fetchers[e.number%e.inc.cfg.Executors] }

func (e *executor) run() {
	ctx := e.inc.ctx
	var lastFailure string
	for first := true; ctx.Err() == nil; first = false {
		l := e.current.Load()
		var err error
		if l.producer, err = e.connect(ctx); err == nil {
			close(l.confirmed)
			err = l.run(ctx)
			keepsFailing := !first && !l.hasCommitted && !errors.Is(err, kafka.ErrThrottled)
			l.err = &rollback{error: err, stuck: errors.Is(err, context.DeadlineExceeded) || keepsFailing}
		} else {
			l.err = &rollback{error: err, stuck: true}
		}
		e.current.Store(newCommitLoop(e))
		close(l.ended)
		if errors.Is(err, errUnused) {
			return
		}
		if ctx.Err() == nil && l.err.Error() != lastFailure {
			e.inc.cfg.Logger.Warn("a producer has failed; its tasks go back to their last commit", errorAttrs(l.err)...)
		}
		lastFailure = ""
		if l.err.stuck {
			lastFailure = l.err.Error()
			_ = sleep.For(ctx, reconnectPause)
		}
	}
}

// connect first takes the transactional id and then has it confirmed. A revocation either
// comes before the confirmation, which then fails, or fences the producer that is returned.
func (e *executor) connect(ctx context.Context) (_ *kafka.Producer, err error) {
	defer bug.Recover(&err)
	settings := e.fetcher().Settings()
	producer, err := kafka.NewProducer(ctx, settings, e.transactionalID)
	if shared := e.number < e.inc.cfg.Executors; shared && errors.Is(err, kafka.ErrStuck) {
		// One query's partition must not stop all. Kafka has decided the old transaction, and a restore waits for its marker.
		e.abandoned++
		e.transactionalID = fmt.Sprint(e.inc.cfg.Names.TransactionalID(e.inc.name, e.number), ".", e.abandoned)
		producer, err = kafka.NewProducer(ctx, settings, e.transactionalID)
	}
	if err != nil {
		return nil, err
	}
	producer.Quota = &e.quota
	assignment, err := e.inc.confirm(ctx, e.transactionalID)
	if err != nil {
		producer.Close()
		return nil, err
	}
	e.inc.Apply(assignment)
	return producer, nil
}

// confirmedLoop waits for a loop whose producer may write.
func (e *executor) confirmedLoop(ctx context.Context) (*commitLoop, error) {
	l := e.current.Load()
	select {
	case <-l.confirmed:
	case <-l.ended:
		return nil, l.err
	case <-ctx.Done():
	}
	return l, ctx.Err()
}

// errorAttrs describes an error for the log, with the stack if it is a panic.
func errorAttrs(err error) []any {
	if p, ok := errors.AsType[*bug.Panic](err); ok {
		return []any{"error", err, "stack", string(p.Stack)}
	}
	return []any{"error", err}
}
