package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice-sql/sluice/internal/base/sleep"
)

const (
	// A topic or partition that is not found this many times in a row is gone, and not just new.
	maxNotFound = 30
	// A partition that lacks in-sync replicas for this long fails the transaction, so that the other queries in it can go on.
	maxLacking = 5 * time.Second
	// maxMarkerWait is longer than Kafka takes to drop a hung broker, after which the markers get written.
	maxMarkerWait = 15 * time.Second
	// describeTimeout bounds the requests that a commit can do without.
	describeTimeout = 3 * time.Second
)

// requestError is the failure of a whole request, and so says nothing of a partition in it.
type requestError struct{ error }

func (e *requestError) Unwrap() error { return e.error }

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// retryState counts a partition's failures since its last acknowledged batch.
type retryState struct {
	failures int
	// notFound counts the latest failures in a row that did not find the partition.
	notFound int
	// lackingSince is when Kafka first said that it lacks in-sync replicas.
	lackingSince time.Time
	// awaitsMarkers says that it waits for Kafka to finish the transaction before, through no fault of its own.
	awaitsMarkers bool
	// markersSince is when that wait began, and markersCheckedAt when its cause was last looked for.
	markersSince, markersCheckedAt time.Time
	// degraded says that at the last check the transaction before had a partition without all its replicas.
	degraded bool
}

// countNotFound takes each failure, and reports whether the partition is gone.
func (r *retryState) countNotFound(err error) (gone bool) {
	if isAny(err, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID) {
		r.notFound++
	} else {
		r.notFound = 0
	}
	return r.notFound > maxNotFound
}

// lacksReplicas takes each failure, and reports whether the partition has lacked in-sync replicas for too long.
func (r *retryState) lacksReplicas(err error) bool {
	if !isAny(err, kerr.NotEnoughReplicas, kerr.NotEnoughReplicasAfterAppend) {
		return false
	}
	if r.lackingSince.IsZero() {
		r.lackingSince = time.Now()
	}
	return time.Since(r.lackingSince) > maxLacking
}

// countRetry takes a failure that will be retried. One that the end of ctx caused says nothing of the markers.
func (r *retryState) countRetry(ctx context.Context, err error) {
	r.failures++
	if ctx.Err() == nil {
		r.awaitsMarkers = errors.Is(err, kerr.ConcurrentTransactions)
	}
}

// prepareRetries readies the writes that have failed for another try, or returns the error that ends the transaction.
func (p *Producer) prepareRetries(ctx context.Context, failed []*partitionWrite) error {
	var final, waiting []*partitionWrite
	for _, w := range failed {
		gone := w.retries.countNotFound(w.err)
		switch {
		case isAny(w.err, kerr.MessageTooLarge, kerr.RecordListTooLarge) && w.batcher.full[0].count() > 1:
			// As in Kafka's own client, a topic's max.message.bytes is found by halving.
			first := &w.batcher.full[0]
			p.limits[w.to.Topic], first.maybeWritten = min(p.batchLimit(w.to.Topic), first.plainBytes/2), false
		case isRefusal(w.err):
			if w.err = w.findRefused(); w.err != nil {
				final = append(final, w)
			}
		case gone || w.retries.lacksReplicas(w.err) || !worthResending(w.err):
			final = append(final, w)
		default:
			w.retries.countRetry(ctx, w.err)
			if !w.retries.awaitsMarkers || w.retries.failures > usualMarkerWaits {
				w.route.leader = noLeader
			}
			waiting = append(waiting, w)
		}
	}
	if len(final) > 0 || len(waiting) == 0 {
		return assignFaults(final)
	}
	worst := slices.MaxFunc(waiting, func(a, b *partitionWrite) int { return a.retries.failures - b.retries.failures })
	if p.isStuck(ctx, &worst.retries) {
		return ErrStuck
	}
	if sleep.For(ctx, transactionBackoff(worst.err, worst.retries.failures)) == nil {
		return nil
	}
	err := outOfTime(ctx, worst.err)
	if errors.Is(err, context.DeadlineExceeded) {
		// The deadline also cuts short the writes that were making progress.
		p.traceStall(where(waiting, func(w *partitionWrite) bool {
			return w.retries.failures == worst.retries.failures && !w.retries.awaitsMarkers
		}))
	}
	return err
}

// isStuck reports whether a write should give up waiting for the markers of the transaction before.
// It is slow to while all replicas seem to be in sync: then one hangs, and Kafka will soon do without it.
func (p *Producer) isStuck(ctx context.Context, r *retryState) bool {
	switch {
	case !r.awaitsMarkers || r.markersSince.IsZero():
		r.markersSince = time.Now()
		return false
	case time.Since(r.markersSince) > maxMarkerWait:
		return true
	case time.Since(r.markersSince) < stuckAfter-checkInterval || time.Since(r.markersCheckedAt) < checkInterval:
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	topics, _ := p.router.describe(ctx, topicsOf(p.lastWritten)...) // Without an answer it waits on.
	// One sighting may be of the very change that lets the markers through.
	degradedBefore := r.degraded
	r.degraded, r.markersCheckedAt = slices.ContainsFunc(p.lastWritten, topics.isDegraded), time.Now()
	return degradedBefore && r.degraded
}

// worthResending reports whether a batch is worth sending again after an error.
func worthResending(err error) bool {
	return !errors.Is(err, kerr.CorruptMessage) && (temporary(err) || errors.Is(err, kerr.OperationNotAttempted))
}

// ownFault reports whether an error is about a partition or its records, and not about the producer or its
// transaction. A topic that has been recreated is new only to this producer.
func ownFault(err error) bool {
	return !errors.As(err, new(*requestError)) && !isAny(err, ErrRecreated,
		kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidProducerIDMapping, kerr.UnknownProducerID,
		kerr.InvalidTxnState, kerr.TransactionAbortable, kerr.OutOfOrderSequenceNumber, kerr.DuplicateSequenceNumber,
		kerr.TransactionalIDAuthorizationFailed)
}

// assignFaults sets the fault of the outboxes that are at fault, and returns the error that says the most.
func assignFaults(failed []*partitionWrite) (err error) {
	for _, w := range failed {
		own := ownFault(w.err)
		if own || err == nil {
			err = fmt.Errorf("writing to %s partition %d: %w", w.to.Topic, w.to.Index, w.err)
		}
		for _, o := range w.writers {
			if own && o.fault == nil {
				o.fault = err
			}
		}
	}
	return err
}

var errStalled = errors.New("the broker has not taken the records in time: the partition may lack a leader or in-sync replicas")

// traceStall blames the writes that used up a commit's time. If even the transaction's
// coordinator does not answer, the fault is none of theirs.
func (p *Producer) traceStall(stalled []*partitionWrite) {
	ctx, cancel := context.WithTimeout(context.Background(), describeTimeout)
	defer cancel()
	if _, err := p.coordinator.state(ctx); err != nil {
		return
	}
	for _, w := range stalled {
		w.err = errStalled
	}
	_ = assignFaults(stalled) // The commit's error is its deadline.
}
