package testbed

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// NewProducer returns a client that gets over a restart of the broker quickly.
func NewProducer(brokers ...string) (*kgo.Client, error) { return NewClient(brokers) }

// NewClient is NewProducer with more options.
func NewClient(brokers []string, more ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(slices.Clip(more), kgo.SeedBrokers(brokers...), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.Lz4Compression()),
		kgo.UnknownTopicRetries(-1), kgo.AlwaysRetryEOF(), kgo.MetadataMinAge(100*time.Millisecond), kgo.RetryBackoffFn(shortBackoff))...)
}

func shortBackoff(int) time.Duration { return 100 * time.Millisecond }

// CreateTopics gives each topic the brokers' default number of replicas.
func CreateTopics(ctx context.Context, client *kgo.Client, partitions int32, topics ...string) error {
	created, err := kadm.NewClient(client).CreateTopics(ctx, partitions, -1, nil, topics...)
	return errors.Join(err, created.Error())
}

// IntKey is an INT key in the KAFKA format.
func IntKey(key int32) []byte { return binary.BigEndian.AppendUint32(nil, uint32(key)) }

// Follow gives each committed record of the topics to visit, on one goroutine, until ctx ends.
func Follow(ctx context.Context, brokers, topics []string, visit func(*kgo.Record), more ...kgo.Opt) error {
	consumer, err := kgo.NewClient(append(slices.Clip(more), kgo.SeedBrokers(brokers...), kgo.ConsumeTopics(topics...), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.AlwaysRetryEOF(), kgo.FetchMaxWait(250*time.Millisecond), kgo.MetadataMinAge(100*time.Millisecond), kgo.RetryBackoffFn(shortBackoff))...)
	if err != nil {
		return err
	}
	go func() {
		defer consumer.Close()
		for ctx.Err() == nil {
			// The client retries after errors. One that it does not get over shows as lost results.
			consumer.PollFetches(ctx).EachRecord(visit)
		}
	}()
	return nil
}
