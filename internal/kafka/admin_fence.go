package kafka

import (
	"context"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// Fence ends the right of whoever holds these transactional ids to write, and returns once
// their open transactions have been aborted or, if already committing, committed.
func (a *Admin) Fence(ctx context.Context, transactionalIDs []string) error {
	var group errgroup.Group
	group.SetLimit(16)
	for _, id := range transactionalIDs {
		group.Go(func() error {
			return a.call(ctx, "fence transactional id "+id, func(ctx context.Context) error {
				_, err := takeTransactionalID(ctx, a.client, id, adminTimeout)
				return err
			})
		})
	}
	return group.Wait()
}

// takeTransactionalID asks for a new epoch. Kafka answers CONCURRENT_TRANSACTIONS until the id's open transaction has its markers.
func takeTransactionalID(ctx context.Context, client *kgo.Client, id string, timeout time.Duration) (producerID, error) {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = &id, int32(timeout.Milliseconds())
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return producerID{}, err
	}
	return producerID{response.ProducerID, response.ProducerEpoch}, kerr.ErrorForCode(response.ErrorCode)
}

// TransactionalIDs lists the ids that Kafka knows with this prefix.
func (a *Admin) TransactionalIDs(ctx context.Context, prefix string) (ids []string, err error) {
	err = a.call(ctx, "list transactions", func(ctx context.Context) error {
		response, err := kmsg.NewPtrListTransactionsRequest().RequestWith(ctx, a.client)
		if err != nil {
			return err
		}
		ids = nil
		for _, transaction := range response.TransactionStates {
			if strings.HasPrefix(transaction.TransactionalID, prefix) {
				ids = append(ids, transaction.TransactionalID)
			}
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	return ids, err
}

func retriableInTransaction(err error) bool {
	var network net.Error
	return kerr.IsRetriable(err) || errors.Is(err, kerr.ConcurrentTransactions) || errors.As(err, &network) || kgo.IsRetryableBrokerErr(err)
}
