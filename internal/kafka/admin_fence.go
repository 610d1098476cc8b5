package kafka

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// Fence ends the right of whoever holds these transactional ids to write, and returns once
// their open transactions have been aborted or, if already committing, committed. An abort may still
// lack its marker in a partition that takes no writes, whose readers then wait for it.
func (a *Admin) Fence(ctx context.Context, transactionalIDs []string) error {
	var group errgroup.Group
	group.SetLimit(16)
	for _, id := range transactionalIDs {
		group.Go(func() error {
			coordinator, began := a.router.coordinator(id), time.Now()
			return a.call(ctx, "fence transactional id "+id, func(ctx context.Context) error {
				_, err := coordinator.takeID(ctx, adminTimeout)
				if errors.Is(err, kerr.ConcurrentTransactions) && time.Since(began) > time.Second {
					// A Producer never aborts, so this abort is Kafka's own, which has raised the epoch.
					if state, _ := coordinator.state(ctx); state == "PrepareAbort" {
						return nil
					}
				}
				return err
			})
		})
	}
	return group.Wait()
}

// TransactionalIDs lists the ids that Kafka knows with this prefix.
func (a *Admin) TransactionalIDs(ctx context.Context, prefix string) (ids []string, err error) {
	err = a.call(ctx, "list transactions", func(ctx context.Context) error {
		if _, err := a.router.describe(ctx); err != nil {
			return err
		}
		brokers := a.router.liveBrokers()
		if len(brokers) == 0 {
			return errNotYet
		}
		ids = nil
		for _, id := range brokers {
			response, err := kmsg.NewPtrListTransactionsRequest().RequestWith(ctx, a.router.broker(id))
			if err == nil {
				err = kerr.ErrorForCode(response.ErrorCode)
			}
			if err != nil {
				return err
			}
			for _, transaction := range response.TransactionStates {
				if strings.HasPrefix(transaction.TransactionalID, prefix) {
					ids = append(ids, transaction.TransactionalID)
				}
			}
		}
		return nil
	})
	return ids, err
}
