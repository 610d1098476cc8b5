package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// Ends returns where partitions end: with committed set, at their last stable offsets,
// and else at their high watermarks, past all open transactions. It asks the leaders that
// the brokers within reach know of. Only ProveEnd is right even if all of those are out of date.
func (f *Fetcher) Ends(ctx context.Context, partitions []record.Partition, committed bool) (record.Ends, error) {
	isolation := readUncommitted
	if committed {
		isolation = readCommitted
	}
	ctx, cancel := context.WithTimeout(ctx, failureLimit)
	defer cancel()
	var ends record.Ends
	err := retry(ctx, temporary, fixedBackoff(retryPause), func() (err error) {
		ends, err = f.router.currentOffsets(ctx, partitions, atEnd, isolation)
		return err
	})
	if err != nil {
		return nil, err
	}
	return ends, nil
}

// ProveEnd returns an offset before which lies every record that the partition has acknowledged so far.
//
// It writes a tombstone for a key that must have no other use, outside any transaction and perhaps more than once.
// A deposed leader cannot acknowledge that, since its in-sync replicas have stopped following it.
func (f *Fetcher) ProveEnd(ctx context.Context, partition record.Partition, key []byte) (end int64, err error) {
	b := batcher{limit: batchBytes}
	b.add(&record.Record{Key: key, Time: time.Now().UnixMilli()})
	b.close()
	tombstone := b.full[0]
	tombstone.data[attributesAt+1] &^= transactionalBit
	tombstone.stamp(producerID{-1, -1}, -1)
	throttled := func(err error) bool { return temporary(err) && f.Throttled() }
	err = retry(ctx, throttled, fixedBackoff(retryPause), func() error {
		ctx, cancel := context.WithTimeout(ctx, failureLimit)
		defer cancel()
		return retry(ctx, temporary, fixedBackoff(retryPause), func() (err error) {
			end, err = f.append(ctx, partition, tombstone.data)
			return err
		})
	})
	if err != nil {
		return 0, fmt.Errorf("finding the end of %s partition %d by a write: %w", partition.Topic, partition.Index, err)
	}
	return end, nil
}

// append returns the offset of a batch once all in-sync replicas have it.
func (f *Fetcher) append(ctx context.Context, to record.Partition, batch []byte) (int64, error) {
	topics, err := f.router.describe(ctx, to.Topic)
	if err != nil {
		return 0, err
	}
	topic := kmsg.ProduceRequestTopic{Topic: to.Topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: to.Index, Records: batch}}}
	led, err := topics.leaderOf(to, &topic.TopicID)
	if err != nil {
		return 0, err
	}
	request := kmsg.NewPtrProduceRequest()
	request.Acks, request.TimeoutMillis, request.Topics = -1, int32(failureLimit.Milliseconds()/2), []kmsg.ProduceRequestTopic{topic}
	response, err := request.RequestWith(ctx, broker{f.router, led.broker, forProofs})
	if err != nil {
		return 0, err
	}
	f.note(response.ThrottleMillis)
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return 0, errUnanswered
	}
	answer := response.Topics[0].Partitions[0]
	return answer.BaseOffset, kerr.ErrorForCode(answer.ErrorCode)
}
