package main

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/test/testbed"
)

const (
	plainSink = "plain"
	// plainClients is as many as the workers have producers, since Kafka holds up some transactions for longer than others.
	plainClients = 4
)

// partitionsOf gives the plain client a partition on each broker, as Sluice has, so that no fault passes it by.
func partitionsOf(topic string) int32 {
	if topic == plainSink {
		return trialBrokers
	}
	return partitions
}

// runPlainClient is what Sluice's pauses are compared with. Until ctx ends, it commits a record with the load's
// time to each partition of a topic, again and again. After an error it starts afresh.
func runPlainClient(ctx context.Context, to kafkaAccess, number int, clock *recordClock) {
	for ctx.Err() == nil {
		client, err := testbed.NewClient(to.brokers, append(to.options(), kgo.TransactionalID(fmt.Sprint(to.prefix, plainSink, number)), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
		if err != nil {
			return
		}
		for err == nil {
			err = commitOnce(ctx, client, to.prefix+plainSink, time.UnixMilli(clock.now()))
			time.Sleep(commitInterval)
		}
		client.Close()
	}
}

func commitOnce(ctx context.Context, client *kgo.Client, topic string, recordTime time.Time) error {
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	var records []*kgo.Record
	for partition := range partitionsOf(plainSink) {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Timestamp: recordTime})
	}
	if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return err
	}
	return client.EndTransaction(ctx, kgo.TryCommit)
}
