package main

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-sql/sluice/bench/digest"
)

// A sinkReader digests a sink's committed records, each partition on a goroutine of its own.
type sinkReader struct {
	broker, topic string
	partitions    [partitions]partitionReader
}

type partitionReader struct {
	*digest.Sink
	next int64
}

func newSinkReader(broker, topic string, layout digest.Layout) *sinkReader {
	r := &sinkReader{broker: broker, topic: topic}
	for i := range r.partitions {
		r.partitions[i].Sink = digest.NewSink(layout)
	}
	return r
}

// fill sets the result that the sink held at each of the samples, which follow those of earlier calls.
func (r *sinkReader) fill(ctx context.Context, samples []sample) error {
	var results [partitions][]digest.Digest
	group, ctx := errgroup.WithContext(ctx)
	for i := range int32(partitions) {
		group.Go(func() (err error) {
			results[i], err = r.readPartition(ctx, i, samples)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, partition := range results {
		for i, result := range partition {
			samples[i].result.Merge(result)
		}
	}
	return nil
}

// readPartition has a client only for as long as it reads, or it would go on fetching while the engine works.
func (r *sinkReader) readPartition(ctx context.Context, partition int32, samples []sample) (results []digest.Digest, err error) {
	p := &r.partitions[partition]
	client, err := connect(r.broker, kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(100*time.Millisecond),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{r.topic: {partition: kgo.NewOffset().At(p.next)}}))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	var fetched []*kgo.Record
	for _, s := range samples {
		for p.next < s.stable[partition] {
			if len(fetched) == 0 {
				fetches := client.PollFetches(ctx)
				if err := fetches.Err(); err != nil {
					return nil, err
				}
				fetched = fetches.Records()
				continue
			}
			record := fetched[0]
			if record.Offset >= s.stable[partition] {
				break
			}
			fetched, p.next = fetched[1:], record.Offset+1
			if record.Attrs.IsControl() {
				continue
			}
			if err := p.Apply(record.Key, record.Value); err != nil {
				return nil, fmt.Errorf("%w: partition %d, offset %d: %w", errUnequal, partition, record.Offset, err)
			}
		}
		results = append(results, p.Digest)
	}
	return results, nil
}
