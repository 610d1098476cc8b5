package kafka_test

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
)

// neighbours returns the only partitions of n more topics, with the same fetcher.
func (p *partition) neighbours(n int) (all []*partition) {
	for i := range n {
		other := *p
		other.Topic = fmt.Sprint(p.Topic, i)
		other.id = p.create(other.Topic, nil)
		all = append(all, &other)
	}
	return all
}

// readAtRandom commits to one partition after another, and reads each with cursors that come and go.
func readAtRandom(t *testing.T, partitions []*partition, between func()) {
	random, producer := rand.New(rand.NewPCG(1, 2)), partitions[0].producer("")
	readers, written := make([]*reader, len(partitions)), make([][]string, len(partitions))
	for i, p := range partitions {
		readers[i] = p.open(0)
	}
	for step := range 40 {
		i, value := random.IntN(len(partitions)), fmt.Sprint(step)
		require.NoError(t, producer.Commit(t.Context(), []*kafka.Outbox{partitions[i].outbox(value)}))
		written[i] = append(written[i], value)
		require.Equal(t, []string{value}, readers[i].values(1))
		if random.IntN(4) == 0 {
			readers[i].Close()
			readers[i] = partitions[i].open(0)
			require.Equal(t, written[i], readers[i].values(len(written[i])))
		}
		between()
	}
}

func TestCursorsComeAndGoInAFetchSession(t *testing.T) {
	readAtRandom(t, newPartition(t).neighbours(8), func() {})
}

func TestAFetchNamesOnlyWhatHasChangedAndOutlivesItsSession(t *testing.T) {
	p, brokers := onSickBroker(t)
	p.admin = kafkatest.Admin(t, brokers.Addresses)
	partitions := p.neighbours(8)
	brokers.LeadAll()
	var empty atomic.Int32
	brokers.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if asked := request.(*kmsg.FetchRequest); asked.SessionEpoch > 0 && len(asked.Topics) == 0 {
			empty.Add(1)
		}
		return nil, nil, false
	})
	steps := 0
	readAtRandom(t, partitions, func() {
		if steps++; steps%10 == 0 {
			brokers.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.FetchSessionIDNotFound, Count: 1})
		}
	})
	require.Eventually(t, func() bool { return empty.Load() > 0 }, time.Minute, time.Millisecond)
}

func TestASessionThatKeepsAForgottenPartitionIsReplaced(t *testing.T) {
	p, brokers := onSickBroker(t)
	p.admin = kafkatest.Admin(t, brokers.Addresses)
	partitions := p.neighbours(8)
	brokers.LeadAll()
	var polled, forgotten, replaced atomic.Bool
	brokers.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if asked := request.(*kmsg.FetchRequest); asked.MaxWaitMillis > 0 && asked.SessionEpoch >= 0 {
			for _, topic := range asked.Topics {
				polled.CompareAndSwap(false, topic.TopicID == [16]byte(partitions[0].id))
			}
			replaced.CompareAndSwap(false, forgotten.Load() && asked.SessionEpoch == 0)
			forgotten.CompareAndSwap(false, len(asked.ForgottenTopics) > 0)
			asked.ForgottenTopics = nil
		}
		return nil, nil, false
	})
	first := partitions[0].open(0)
	for _, other := range partitions[1:] {
		other.open(0)
	}
	require.Eventually(t, polled.Load, time.Minute, time.Millisecond)
	first.Close()
	require.NoError(t, partitions[0].producer("").Commit(t.Context(), []*kafka.Outbox{partitions[0].outbox("unread")}))
	require.Eventually(t, replaced.Load, time.Minute, time.Millisecond)
}
