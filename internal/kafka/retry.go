package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/internal/base/sleep"
)

const (
	// markerPause is the first wait for Kafka to finish the transaction before.
	markerPause = 5 * time.Millisecond
	// A broker that has asked for that wait more often in a row may be a deposed one, which would ask for ever.
	usualMarkerWaits = 5
)

// backoff gives the wait after the latest of some failures in a row.
type backoff func(failure error, failures int) time.Duration

func fixedBackoff(pause time.Duration) backoff {
	return func(error, int) time.Duration { return pause }
}

func transactionBackoff(failure error, failures int) time.Duration {
	if errors.Is(failure, kerr.ConcurrentTransactions) {
		return min(time.Duration(failures)*markerPause, 2*retryPause)
	}
	return retryPause
}

// temporary reports whether a request may succeed if it is sent again, perhaps to another broker.
func temporary(err error) bool {
	if errors.As(err, new(*kerr.Error)) {
		return kerr.IsRetriable(err) || errors.Is(err, kerr.ConcurrentTransactions)
	}
	return errors.As(err, new(*requestError)) && !errors.Is(err, kgo.ErrClientClosed) || errors.Is(err, errUnanswered)
}

// retry calls attempt until it succeeds, its error is not retriable or ctx ends. It returns the last attempt's error.
func retry(ctx context.Context, retriable func(error) bool, pause backoff, attempt func() error) error {
	for failures := 1; ; failures++ {
		err := attempt()
		if err == nil || !retriable(err) || sleep.For(ctx, pause(err, failures)) != nil {
			return err
		}
	}
}

// retryTransactional is retry for a request to a transaction's coordinator.
func retryTransactional(ctx context.Context, attempt func() error) error {
	err := retry(ctx, temporary, transactionBackoff, attempt)
	if temporary(err) {
		return outOfTime(ctx, err)
	}
	return err
}

// outOfTime is the error of retries that ctx has ended.
func outOfTime(ctx context.Context, lastFailure error) error {
	return fmt.Errorf("%w, after: %w", ctx.Err(), lastFailure)
}
