package worker

import (
	"context"
	"time"

	"github.com/sluice-sql/sluice/internal/kafka"
)

// cadence has the start of an executor's last commit, and of its last regular one. Commits
// in between do not move the beat, or one busy query could put the others off for ever.
type cadence struct{ last, beat time.Time }

func (c *cadence) note(now time.Time, interval time.Duration) {
	if c.last = now; now.Sub(c.beat) >= interval {
		c.beat = now
	}
}

// commitIfDue starts a transaction if the producer is free and a job wants one. It returns how long until one does.
func (t *term) commitIfDue(ctx context.Context, now time.Time) time.Duration {
	if t.outcome != nil {
		return never
	}
	if t.stale {
		t.stale = false
		t.useProducer(func() error { return t.renewProducer(ctx) })
		return never
	}
	wait, full := never, t.full()
	for _, j := range t.jobs {
		if j.dirty() {
			wait = min(wait, j.due(t.cadence).Sub(now))
		}
	}
	if wait > 0 && !full {
		return t.lastCall(wait)
	}
	t.hurried = false
	var outboxes []*kafka.Outbox
	for _, j := range t.jobs {
		if j.dirty() && (full || !j.due(t.cadence).After(now)) {
			if err := j.prepare(now); err != nil {
				j.stop(err)
			} else {
				outboxes = append(outboxes, j.sent)
			}
		}
	}
	t.outputBytes, t.dirtyBytes = 0, 0
	for _, j := range t.jobs {
		t.outputBytes += j.outbox.Bytes()
		t.dirtyBytes += j.dirtyBytes
	}
	if len(outboxes) > 0 {
		t.cadence.note(now, t.inc.cfg.CommitInterval)
		commit := func() error { return t.producer.Commit(ctx, outboxes) }
		t.useProducer(func() error { return t.inc.commits.observe(commit) })
	}
	return 0
}

// lastCall has the jobs' input fetched just before a commit, or records that have come since the
// last fetch would wait for the commit after it. It shortens the wait for the commit to that moment.
func (t *term) lastCall(wait time.Duration) time.Duration {
	const lead = 2 * time.Millisecond
	if wait > lead {
		return wait - lead
	}
	if !t.hurried {
		t.hurried = true
		for _, j := range t.jobs {
			if j.dirty() {
				j.fetcher.FetchNow()
			}
		}
	}
	return wait
}

// useProducer lends the producer to another goroutine, so that the jobs go on meanwhile.
func (t *term) useProducer(use func() error) {
	outcome := make(chan error, 1)
	t.outcome = outcome
	go func() { outcome <- use() }()
}

// renewProducer replaces the producer between two transactions, which costs the jobs nothing.
func (t *term) renewProducer(ctx context.Context) (err error) {
	t.producer.Close()
	t.producer, err = t.connect(ctx)
	return err
}

// finish takes the result of the producer's use. After an error no job's state moves
// on, since Kafka may or may not have committed: each one is restored from its changelog.
func (t *term) finish(err error) error {
	t.outcome = nil
	now := time.Now()
	for _, j := range t.jobs {
		switch {
		case j.sent == nil:
		case err == nil:
			j.committed(now)
			t.hasCommitted = true
		default:
			if fault := j.sent.Fault(); fault != nil {
				j.stop(fault)
				t.inc.setApart(j.key.query)
			}
		}
	}
	return err
}
