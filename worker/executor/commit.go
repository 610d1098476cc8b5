package executor

import (
	"context"
	"time"

	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/kafka"
)

// commitIfDue starts a transaction if the producer is free and a task wants one. It returns how long until one does.
func (l *commitLoop) commitIfDue(ctx context.Context, now time.Time) time.Duration {
	if l.outcome != nil {
		return never
	}
	if l.stale {
		l.stale = false
		l.useProducer(func() error { return l.renewProducer(ctx) })
		return never
	}
	wait, full := never, l.full()
	for _, a := range l.tasks {
		if a.dirty() {
			wait = min(wait, a.due(l.clock).Sub(now))
		}
	}
	if wait > 0 && !full {
		return wait
	}
	if full {
		l.executor.quota.Raise()
	}
	var outboxes []*kafka.Outbox
	for _, a := range l.tasks {
		if a.dirty() && (full || a.joins(l.clock, now)) {
			if err := a.prepare(now); err != nil {
				a.stop(err)
			} else {
				outboxes = append(outboxes, a.sent)
			}
		}
	}
	l.outputBytes, l.dirtyBytes = 0, 0
	for _, a := range l.tasks {
		l.outputBytes += a.outbox.Bytes()
		l.dirtyBytes += a.dirtyBytes
	}
	if len(outboxes) > 0 {
		l.clock.note(now, l.inc.cfg.CommitInterval)
		commit := func() error { return l.producer.Commit(ctx, outboxes) }
		l.useProducer(func() error { return l.inc.rt.commits.observe(commit) })
	}
	return 0
}

// useProducer lends the producer to another goroutine, so that the tasks go on meanwhile.
// A panic there is an error like any other, after which only Kafka knows what was committed.
func (l *commitLoop) useProducer(use func() error) {
	outcome := make(chan error, 1)
	l.outcome = outcome
	go func() {
		var err error
		defer func() { outcome <- err }()
		defer bug.Recover(&err)
		err = use()
	}()
}

// renewProducer replaces the producer between two transactions, which costs the tasks nothing.
func (l *commitLoop) renewProducer(ctx context.Context) (err error) {
	l.producer.Close()
	l.producer, err = l.executor.connect(ctx)
	return err
}

// finish takes the result of the producer's use. After an error no task's state moves
// on, since Kafka may or may not have committed: each one is restored from its changelog.
func (l *commitLoop) finish(err error) error {
	l.outcome = nil
	now := time.Now()
	for _, a := range l.tasks {
		switch {
		case a.sent == nil:
		case err == nil:
			a.committed(now)
			l.hasCommitted = true
		default:
			if fault := a.sent.Fault(); fault != nil {
				a.stop(fault)
				l.inc.isolate(a.slot.key.query)
			}
		}
	}
	return err
}
