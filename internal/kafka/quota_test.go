package kafka_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/record"
)

func TestAThrottledFetchIsNoFailure(t *testing.T) {
	p, brokers := onSickBroker(t)
	p.commit("a")
	var fetches, lookups atomic.Int32
	brokers.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		brokers.KeepControl()
		return &kmsg.FetchResponse{Version: request.GetVersion(), ThrottleMillis: 20}, nil, fetches.Add(1) <= 5
	})
	// A cursor that has failed looks for its leader again.
	brokers.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if len(request.(*kmsg.MetadataRequest).Topics) > 0 {
			lookups.Add(1)
		}
		return nil, nil, false
	})
	r := p.open(0)
	require.Eventually(t, p.fetcher.Throttled, time.Minute, time.Millisecond)
	require.Equal(t, []string{"a"}, r.values(1))
	require.LessOrEqual(t, lookups.Load(), int32(len(brokers.Addresses)))
}

func TestATransactionThatAQuotaCannotCarryFailsAtOnceAndSizesTheNext(t *testing.T) {
	p, brokers := onSickBroker(t)
	brokers.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		topic := request.(*kmsg.ProduceRequest).Topics[0]
		// 10 kB a second
		return &kmsg.ProduceResponse{Version: request.GetVersion(), ThrottleMillis: int32(len(topic.Partitions[0].Records) / 10),
			Topics: []kmsg.ProduceResponseTopic{{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: []kmsg.ProduceResponseTopicPartition{{}}}},
		}, nil, true
	})
	producer, o := p.producer(""), new(kafka.Outbox)
	for range 2 {
		o.Write(p.Partition, &record.Record{Value: make([]byte, 600_000)})
	}
	err := producer.Commit(t.Context(), []*kafka.Outbox{o})
	require.ErrorIs(t, err, kafka.ErrThrottled)
	require.NotErrorIs(t, err, context.DeadlineExceeded)
	require.NoError(t, o.Fault())
	require.True(t, producer.Quota.Throttled())
	require.InEpsilon(t, 20_000, producer.Quota.Limit(), 0.5)
}
