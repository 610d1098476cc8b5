package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-sql/sluice/bench/digest"
)

// A sinkReader digests the committed records of a job's sinks.
type sinkReader struct {
	broker     string
	topics     []string
	partitions []*partitionReader // in the order of a sample's offsets
}

type partitionReader struct {
	*digest.Sink
	sink, index int
	partition   int32
	next        int64
	results     []digest.Digest // at the samples that have been reached
}

func newSinkReader(j *job) *sinkReader {
	r := &sinkReader{broker: j.Kafka, topics: j.Results()}
	for sink := range r.topics {
		for partition := range int32(j.Format.Partitions()) {
			r.partitions = append(r.partitions, &partitionReader{Sink: digest.NewSink(j.Layout), sink: sink, index: len(r.partitions), partition: partition})
		}
	}
	return r
}

func (r *sinkReader) reader(topic string, partition int32) *partitionReader {
	return r.partitions[slices.Index(r.topics, topic)*len(r.partitions)/len(r.topics)+int(partition)]
}

// result returns what the records that have been read add up to.
func (r *sinkReader) result() (all digest.Digest) {
	for _, p := range r.partitions {
		all.Merge(p.InSink(p.sink))
	}
	return all
}

// consume returns a client that reads on from where the partitions are. Closing it keeps it from fetching while the engine works.
func (r *sinkReader) consume(opts ...kgo.Opt) (*kgo.Client, error) {
	from := map[string]map[int32]kgo.Offset{}
	for _, topic := range r.topics {
		from[topic] = map[int32]kgo.Offset{}
	}
	for _, p := range r.partitions {
		from[r.topics[p.sink]][p.partition] = kgo.NewOffset().At(p.next)
	}
	return connect(r.broker, append(opts, kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.ConsumePartitions(from))...)
}

// fill sets the result that the sinks held at each of the samples, which follow those of earlier calls.
func (r *sinkReader) fill(ctx context.Context, samples []sample) error {
	client, err := r.consume(kgo.KeepControlRecords(), kgo.FetchMaxWait(100*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	for _, p := range r.partitions {
		p.results = nil
	}
	for slices.ContainsFunc(r.partitions, func(p *partitionReader) bool { return !p.reach(p.next, samples) }) {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		var group errgroup.Group
		fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
			group.Go(func() error { return r.reader(fetched.Topic, fetched.Partition).read(fetched.Records, samples) })
		})
		if err := group.Wait(); err != nil {
			return err
		}
	}
	for _, p := range r.partitions {
		for i, result := range p.results {
			samples[i].result.Merge(result.InSink(p.sink))
		}
	}
	return nil
}

// reach notes the partition's result for the samples that end by an offset, and reports whether all do.
func (p *partitionReader) reach(offset int64, samples []sample) bool {
	for len(p.results) < len(samples) && samples[len(p.results)].stable[p.index] <= offset {
		p.results = append(p.results, p.Digest)
	}
	return len(p.results) == len(samples)
}

func (p *partitionReader) read(records []*kgo.Record, samples []sample) error {
	for _, record := range records {
		if p.reach(record.Offset, samples) {
			break
		}
		if err := p.apply(record); err != nil {
			return err
		}
	}
	return nil
}

func (p *partitionReader) apply(record *kgo.Record) error {
	if p.next = record.Offset + 1; record.Attrs.IsControl() {
		return nil
	}
	if err := p.Apply(record.Key, record.Value); err != nil {
		return fmt.Errorf("%w: %s, partition %d, offset %d: %w", errUnequal, record.Topic, record.Partition, record.Offset, err)
	}
	return nil
}
