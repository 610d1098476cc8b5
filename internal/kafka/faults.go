package kafka

import (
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
	// A topic or partition that no broker knows for this long is gone, and not just new.
	missingLimit = 3 * time.Second
	// askTimeout bounds the questions that a commit can do without.
	askTimeout = 3 * time.Second
)

// requestError is the failure of a whole request, and so says nothing of a partition in it.
type requestError struct{ error }

func (e *requestError) Unwrap() error { return e.error }

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// tooLarge reports whether the broker refused the batch for its size, and so has none of it.
func (l *lane) tooLarge() bool { return isAny(l.err, kerr.MessageTooLarge, kerr.RecordListTooLarge) }

// mayPass reports whether the lane's batch is worth sending again.
func (l *lane) mayPass() bool {
	switch {
	case isAny(l.err, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID):
		if l.missingSince.IsZero() {
			l.missingSince = time.Now()
		}
		return time.Since(l.missingSince) < missingLimit
	case isAny(l.err, kerr.CorruptMessage, kgo.ErrClientClosed):
		return false
	case errors.As(l.err, new(*requestError)) && !errors.As(l.err, new(*kerr.Error)):
		return true
	default:
		return passingTransactionError(l.err) || isAny(l.err, errUnanswered, kerr.OperationNotAttempted)
	}
}

// ownFault reports whether an error is about a partition or its records, and not about the producer or its transaction.
func ownFault(err error) bool {
	return !errors.As(err, new(*requestError)) && !isAny(err,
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
