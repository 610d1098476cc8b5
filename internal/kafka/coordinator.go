package kafka

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// coordinator is a kmsg.Requestor for the broker that coordinates a transactional id. It belongs to one goroutine.
type coordinator struct {
	router          *router
	transactionalID string
	broker          int32
	// markerWaits counts the latest answers in a row that were CONCURRENT_TRANSACTIONS.
	markerWaits int
}

func (r *router) coordinator(transactionalID string) *coordinator {
	return &coordinator{router: r, transactionalID: transactionalID, broker: noLeader}
}

func (c *coordinator) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	if c.broker == noLeader {
		if err := c.find(ctx); err != nil {
			return nil, err
		}
	}
	response, err := c.router.broker(c.broker).Request(ctx, request)
	if err != nil {
		c.broker = noLeader
	}
	return response, err
}

// errorFor returns the error of an answer, and has the coordinator found again if it may have moved.
func (c *coordinator) errorFor(code int16) error {
	err := kerr.ErrorForCode(code)
	if c.markerWaits++; code != kerr.ConcurrentTransactions.Code {
		c.markerWaits = 0
	}
	if isAny(err, kerr.NotCoordinator, kerr.CoordinatorNotAvailable) || c.markerWaits > usualMarkerWaits {
		c.broker = noLeader
	}
	return err
}

func (c *coordinator) find(ctx context.Context) error {
	// This leaves out the brokers that are out of date, as their answers below carry no epoch to tell them by.
	if _, err := c.router.describe(ctx); err != nil {
		return err
	}
	replies, err := askSome[*kmsg.FindCoordinatorResponse](ctx, c.router, func() kmsg.Request {
		const ofTransaction = 1
		request := kmsg.NewPtrFindCoordinatorRequest()
		request.CoordinatorType, request.CoordinatorKey, request.CoordinatorKeys = ofTransaction, c.transactionalID, []string{c.transactionalID}
		return request
	})
	if err != nil {
		return err
	}
	response := replies[rand.IntN(len(replies))].response
	id, code := response.NodeID, response.ErrorCode
	if len(response.Coordinators) > 0 {
		id, code = response.Coordinators[0].NodeID, response.Coordinators[0].ErrorCode
	}
	if code == 0 && !slices.Contains(c.router.liveBrokers(), id) {
		code = kerr.CoordinatorNotAvailable.Code
	}
	if err := kerr.ErrorForCode(code); err != nil {
		return &requestError{err}
	}
	c.broker = id
	return nil
}

// takeID asks for a new epoch. Kafka answers CONCURRENT_TRANSACTIONS until the id's open transaction has its markers.
func (c *coordinator) takeID(ctx context.Context, timeout time.Duration) (producerID, error) {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = &c.transactionalID, int32(timeout.Milliseconds())
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return producerID{}, err
	}
	return producerID{response.ProducerID, response.ProducerEpoch}, c.errorFor(response.ErrorCode)
}

// state returns Kafka's name for that of the id's transaction, such as Ongoing.
func (c *coordinator) state(ctx context.Context) (string, error) {
	request := kmsg.NewPtrDescribeTransactionsRequest()
	request.TransactionalIDs = []string{c.transactionalID}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return "", err
	}
	if len(response.TransactionStates) != 1 {
		return "", errUnanswered
	}
	return response.TransactionStates[0].State, c.errorFor(response.TransactionStates[0].ErrorCode)
}
