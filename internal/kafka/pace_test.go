package kafka_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
)

func TestBurstsAreAwaitedApartFromQuietPartitions(t *testing.T) {
	p, brokers := onSickBroker(t)
	p.admin = kafkatest.Admin(t, brokers.Addresses)
	partitions := p.neighbours(2)
	busy, idle := partitions[0], partitions[1]
	brokers.LeadAll()
	var awaitedAlone, awaitedTogether atomic.Bool
	brokers.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		asked := request.(*kmsg.FetchRequest)
		forBusy := slices.ContainsFunc(asked.Topics, func(topic kmsg.FetchRequestTopic) bool { return topic.TopicID == [16]byte(busy.id) })
		if forBusy && asked.MaxWaitMillis > 0 {
			awaitedAlone.CompareAndSwap(false, len(asked.Topics) == 1)
			awaitedTogether.CompareAndSwap(false, len(asked.Topics) == 2)
		}
		return nil, nil, false
	})
	r := busy.openWith(kafka.CursorConfig{Bursts: true})
	idle.openWith(kafka.CursorConfig{Bursts: true})
	require.Eventually(t, awaitedTogether.Load, time.Minute, time.Millisecond)
	awaitedAlone.Store(false)
	producer := busy.producer("")
	for i := 0; i < 10 || !awaitedAlone.Load(); i++ {
		require.Less(t, i, 10_000)
		require.NoError(t, producer.Commit(t.Context(), []*kafka.Outbox{busy.outbox(fmt.Sprint(i))}))
		require.Equal(t, []string{fmt.Sprint(i)}, r.values(1))
	}
}

func TestACursorWithAnIntervalGetsItsRecordsAndItsPollsAreAnnounced(t *testing.T) {
	p := newPartition(t)
	r := p.openWith(kafka.CursorConfig{Interval: 20 * time.Millisecond})
	for i := range 5 {
		p.commit(fmt.Sprint(i))
		committed := time.Now()
		require.Equal(t, []string{fmt.Sprint(i)}, r.values(1))
		for polled, ended := p.fetcher.Polled(); polled.Before(committed); polled, ended = p.fetcher.Polled() {
			select {
			case <-ended:
			case <-time.After(time.Minute):
				t.Fatal("no poll follows the commit")
			}
		}
	}
}
