package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/bench/dataset"
	"github.com/sluice-sql/sluice/bench/workload"
	"github.com/sluice-sql/sluice/internal/format/registry"
)

const (
	batchBytes = 256 << 10
	// keptBytes bounds the inputs that are kept for later runs, before compression.
	keptBytes = 40 << 30
)

func connect(broker string, opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(broker), kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.ProducerBatchMaxBytes(batchBytes)}, opts...)...)
}

// producer returns a client that writes a format's inputs. It writes the shop's as Java's producer does by default.
func (b *bench) producer(format dataset.Format) (*kgo.Client, error) {
	opts := []kgo.Opt{kgo.MaxBufferedRecords(50_000), kgo.ProducerLinger(5 * time.Millisecond)}
	if format == dataset.Shop {
		opts = append(opts, kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(16<<10))
	}
	return connect(b.kafka, opts...)
}

// An input is a topic of generated events.
type input struct {
	dataset.Encoder
	topic string
	arena []byte
}

func topicName(format dataset.Format, source dataset.Source, data dataset.Data) string {
	if format == dataset.Wide && source != dataset.Bids {
		format = dataset.JSON
	}
	return fmt.Sprintf("%s-%s-%d-%d", source, format, data.Seed, data.Rounds)
}

// bytes estimates the input's size from one event.
func (in *input) bytes() int64 {
	key, _, value := in.Encode(0)
	return in.Data.Count(in.Source) * int64(len(key)+len(value))
}

// all yields the numbers of the input's events, with the closing ones last.
func (in *input) all(yield func(int64) bool) {
	for n := range in.Data.Count(in.Source) {
		if !yield(n) {
			return
		}
	}
	in.Format.Closing()(yield)
}

// record returns the event numbered n. Records share large buffers, which are never reused.
func (in *input) record(n int64) *kgo.Record {
	key, millis, value := in.Encode(n)
	if cap(in.arena) < len(key)+len(value) {
		in.arena = make([]byte, 0, batchBytes)
	}
	both := append(append(in.arena, key...), value...)
	in.arena = both[len(both):]
	return &kgo.Record{Topic: in.topic, Key: both[:len(key)], Value: both[len(key):], Timestamp: time.UnixMilli(millis)}
}

// createTopics returns once the topics' partitions answer.
func (b *bench) createTopics(ctx context.Context, format dataset.Format, topics ...string) error {
	created, err := b.admin.CreateTopics(ctx, int32(format.Partitions()), 1, map[string]*string{"retention.ms": new("-1")}, topics...)
	if err = errors.Join(err, created.Error()); err != nil {
		return fmt.Errorf("create %v: %w", topics, err)
	}
	return await(ctx, func() error { _, err := b.stableOffsets(ctx, topics...); return err })
}

// offsets has an offset for each partition of some topics, in the order of the topics.
type offsets []int64

// stableOffsets returns how far topics can be read by a reader of committed records.
func (b *bench) stableOffsets(ctx context.Context, topics ...string) (stable offsets, err error) {
	listed, err := b.admin.ListCommittedOffsets(ctx, topics...)
	if err = errors.Join(err, listed.Error()); err != nil {
		return stable, fmt.Errorf("list the offsets of %v: %w", topics, err)
	}
	for _, topic := range topics {
		for partition := range int32(len(listed[topic])) {
			stable = append(stable, listed[topic][partition].Offset)
		}
	}
	return stable, nil
}

// registerSchemas gives the inputs' schemas the same ids in every call, as the inputs may outlive it.
func (b *bench) registerSchemas() {
	for _, format := range []dataset.Format{dataset.Avro, dataset.Protobuf} {
		for _, source := range []dataset.Source{dataset.Bids, dataset.Persons} {
			b.register(string(source)+"-"+string(format), format, source)
		}
	}
}

// register returns the id of a topic's schema, or zero if its format has none.
func (b *bench) register(topic string, format dataset.Format, source dataset.Source) uint32 {
	schema := format.Schema(source)
	if schema == "" {
		return 0
	}
	kind := map[dataset.Format]registry.Type{dataset.Avro: registry.Avro, dataset.Protobuf: registry.Protobuf}[format]
	return uint32(b.schemas.Put(topic+"-value", &registry.Schema{Type: kind, Text: schema}))
}

// preload makes sure that the workload's sources hold the data, and deletes inputs that have long been unused.
func (b *bench) preload(ctx context.Context, w workload.Workload, data dataset.Data) error {
	for _, source := range w.Sources {
		in := (&job{Workload: w, data: data}).input(source)
		in.SchemaID = b.register(in.topic, w.Format, source)
		if err := b.ensure(ctx, in); err != nil {
			return err
		}
		b.inputs = append(slices.DeleteFunc(b.inputs, func(old *input) bool { return old.topic == in.topic }), in)
	}
	var total int64
	for _, in := range b.inputs {
		total += in.bytes()
	}
	for ; total > keptBytes && len(b.inputs) > len(w.Sources); b.inputs = b.inputs[1:] {
		total -= b.inputs[0].bytes()
		if _, err := b.admin.DeleteTopic(ctx, b.inputs[0].topic); err != nil {
			return err
		}
	}
	return nil
}

// ensure writes an input, unless the broker has all of it already.
func (b *bench) ensure(ctx context.Context, in *input) error {
	if stable, err := b.stableOffsets(ctx, in.topic); err == nil {
		missing := in.Data.Count(in.Source) + int64(len(slices.Collect(in.Format.Closing())))
		for _, offset := range stable {
			missing -= offset
		}
		if missing == 0 {
			return nil
		}
		if _, err := b.admin.DeleteTopic(ctx, in.topic); err != nil {
			return err
		}
	}
	log.Printf("writing %d events to %s", in.Data.Count(in.Source), in.topic)
	if err := b.createTopics(ctx, in.Format, in.topic); err != nil {
		return err
	}
	defer syscall.Sync() // Otherwise the kernel would write it out during the next run.
	return b.write(ctx, in, in.all)
}

// write produces the events of an input that have the given numbers.
func (b *bench) write(ctx context.Context, in *input, events iter.Seq[int64]) error {
	client, err := b.producer(in.Format)
	if err != nil {
		return err
	}
	defer client.Close()
	promise := kgo.AbortingFirstErrPromise(client)
	for n := range events {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		client.Produce(ctx, in.record(n), promise.Promise())
	}
	return errors.Join(client.Flush(ctx), promise.Err())
}
