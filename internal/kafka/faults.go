package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// A topic or partition that is not found this many times in a row is gone, and not just new.
	maxMisses = 30
	// askTimeout bounds the questions that a commit can do without.
	askTimeout = 3 * time.Second
)

// requestError is the failure of a whole request, and so says nothing of a partition in it.
type requestError struct{ error }

func (e *requestError) Unwrap() error { return e.error }

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// endure prepares the lanes that have failed for another try, or returns the error that ends the transaction.
func (p *Producer) endure(ctx context.Context, failed []*lane) error {
	var final, waiting []*lane
	for _, l := range failed {
		if l.misses++; !isAny(l.err, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID) {
			l.misses = 0
		}
		switch {
		case isAny(l.err, kerr.MessageTooLarge, kerr.RecordListTooLarge) && l.full[0].count() > 1:
			// As in Kafka's own client, a topic's max.message.bytes is found by halving.
			p.limits[l.to.Topic], l.unsure = min(cmp.Or(p.limits[l.to.Topic], batchBytes), l.full[0].plainBytes/2), false
		case l.misses > maxMisses || !mayPass(l.err):
			final = append(final, l)
		default:
			if l.failures++; ctx.Err() == nil {
				l.behindMarkers = errors.Is(l.err, kerr.ConcurrentTransactions)
			}
			if !l.behindMarkers {
				l.leader = noLeader
			}
			waiting = append(waiting, l)
		}
	}
	if len(final) > 0 || len(waiting) == 0 {
		return blame(final)
	}
	worst := slices.MaxFunc(waiting, func(a, b *lane) int { return a.failures - b.failures })
	err := pauseAfter(ctx, worst.err, worst.failures)
	if errors.Is(err, context.DeadlineExceeded) {
		// The deadline also cuts short the lanes that were getting on.
		p.traceStall(where(waiting, func(l *lane) bool { return l.failures == worst.failures && !l.behindMarkers }))
	}
	return err
}

// mayPass reports whether a batch is worth sending again after an error.
func mayPass(err error) bool {
	switch {
	case isAny(err, kerr.CorruptMessage, kgo.ErrClientClosed):
		return false
	case errors.As(err, new(*requestError)) && !errors.As(err, new(*kerr.Error)):
		return true
	default:
		return passingTransactionError(err) || isAny(err, errUnanswered, kerr.OperationNotAttempted)
	}
}

// ownFault reports whether an error is about a partition or its records, and not about the producer or its
// transaction. A topic that has been recreated is new only to this producer.
func ownFault(err error) bool {
	return !errors.As(err, new(*requestError)) && !isAny(err, ErrRecreated,
		kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidProducerIDMapping, kerr.UnknownProducerID,
		kerr.InvalidTxnState, kerr.TransactionAbortable, kerr.OutOfOrderSequenceNumber, kerr.DuplicateSequenceNumber,
		kerr.TransactionalIDAuthorizationFailed)
}

// blame tells the outboxes that are at fault, and returns the error that says the most.
func blame(failed []*lane) (err error) {
	for _, l := range failed {
		own := ownFault(l.err)
		if own || err == nil {
			err = fmt.Errorf("writing to %s partition %d: %w", l.to.Topic, l.to.Index, l.err)
		}
		for _, o := range l.writers {
			if own && o.fault == nil {
				o.fault = err
			}
		}
	}
	return err
}

var errStalled = errors.New("the broker has not taken the records in time: the partition may lack a leader or in-sync replicas")

// traceStall blames the lanes that used up a commit's time. If even the transaction's
// coordinator does not answer, the fault is none of theirs.
func (p *Producer) traceStall(stalled []*lane) {
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	transactions, err := kadm.NewClient(p.client).DescribeTransactions(ctx, p.transactionalID)
	if err != nil || transactions[p.transactionalID].Err != nil {
		return
	}
	for _, l := range stalled {
		l.err = errStalled
	}
	_ = blame(stalled) // The commit's error is its deadline.
}
