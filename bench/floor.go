package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/bench/dataset"
)

func floorCommand(j *job) ([]string, error) {
	self, err := os.Executable()
	return []string{self, floorName, j.Kafka, j.Topic(dataset.Bids), j.ID, j.commit.String()}, err
}

// copyTopic is the floor: it only consumes records and produces the same bytes, in transactions.
func copyTopic(ctx context.Context, args []string) error {
	if len(args) != 4 {
		return errors.New("usage: bench floor BROKER SOURCE SINK COMMIT_INTERVAL")
	}
	broker, source, sink := args[0], args[1], args[2]
	interval, err := time.ParseDuration(args[3])
	if err != nil {
		return err
	}
	client, err := connect(broker, kgo.ConsumeTopics(source), kgo.TransactionalID(sink), kgo.FetchMaxWait(interval),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(interval), kgo.MaxBufferedRecords(50_000))
	if err != nil {
		return err
	}
	defer client.Close()
	for ctx.Err() == nil {
		if err := copyTransaction(ctx, client, sink, interval); err != nil {
			return err
		}
	}
	return nil
}

func copyTransaction(ctx context.Context, client *kgo.Client, sink string, interval time.Duration) error {
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	open, cancel := context.WithTimeout(ctx, interval)
	defer cancel()
	promise := kgo.AbortingFirstErrPromise(client)
	for open.Err() == nil {
		fetches := client.PollFetches(open)
		if err := fetches.Err(); err != nil && open.Err() == nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			record.Topic = sink
			client.Produce(ctx, record, promise.Promise())
		}
	}
	if err := errors.Join(client.Flush(ctx), promise.Err()); err != nil {
		return err
	}
	return client.EndTransaction(ctx, kgo.TryCommit)
}
