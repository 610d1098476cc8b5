package main

import (
	"context"
	"errors"
	"fmt"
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
	keptBytes = 24 << 30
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
	bytes int64
	arena []byte
}

func topicName(format dataset.Format, source dataset.Source, data dataset.Data) string {
	if format == dataset.Wide && source != dataset.Bids {
		format = dataset.JSON
	}
	return fmt.Sprintf("%s-%s-%d", source, format, data.Rounds)
}

// record returns the event numbered n. Records share large buffers, which are never reused.
func (in *input) record(n int64) *kgo.Record {
	key, millis, value := in.Encode(n)
	if cap(in.arena) < len(key)+len(value) {
		in.arena = make([]byte, 0, batchBytes)
	}
	both := append(append(in.arena, key...), value...)
	in.arena, in.bytes = both[len(both):], in.bytes+int64(len(both))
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

// preload makes sure that the workload's sources hold the data, and deletes inputs that have long been unused.
func (b *bench) preload(ctx context.Context, w workload.Workload, data dataset.Data) error {
	for _, source := range w.Sources {
		topic := topicName(w.Format, source, data)
		if i := b.findInput(topic); i >= 0 {
			in := b.inputs[i]
			b.inputs = append(slices.Delete(b.inputs, i, i+1), in)
			continue
		}
		log.Printf("writing %d events to %s", data.Count(source), topic)
		in := &input{topic: topic, Encoder: dataset.Encoder{Data: data, Source: source, Format: w.Format}}
		if schema := w.Format.Schema(source); schema != "" {
			kind := map[dataset.Format]registry.Type{dataset.Avro: registry.Avro, dataset.Protobuf: registry.Protobuf}[w.Format]
			in.SchemaID = uint32(b.schemas.Put(topic+"-value", &registry.Schema{Type: kind, Text: schema}))
		}
		if err := b.createTopics(ctx, w.Format, topic); err != nil {
			return err
		}
		if err := b.write(ctx, in, func(int64) {}); err != nil {
			return err
		}
		syscall.Sync() // Otherwise the kernel would write it out during the next run.
		b.inputs = append(b.inputs, in)
	}
	var total int64
	for _, in := range b.inputs {
		total += in.bytes
	}
	for ; total > keptBytes && len(b.inputs) > len(w.Sources); b.inputs = b.inputs[1:] {
		total -= b.inputs[0].bytes
		if _, err := b.admin.DeleteTopic(ctx, b.inputs[0].topic); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) findInput(topic string) int {
	return slices.IndexFunc(b.inputs, func(in *input) bool { return in.topic == topic })
}

// write produces all of an input's events, calling pace before each but the closing ones.
func (b *bench) write(ctx context.Context, in *input, pace func(n int64)) error {
	client, err := b.producer(in.Format)
	if err != nil {
		return err
	}
	defer client.Close()
	promise := kgo.AbortingFirstErrPromise(client)
	for n := int64(0); n < in.Data.Count(in.Source) && ctx.Err() == nil; n++ {
		pace(n)
		client.Produce(ctx, in.record(n), promise.Promise())
	}
	for n := range in.Format.Closing() {
		client.Produce(ctx, in.record(n), promise.Promise())
	}
	return errors.Join(client.Flush(ctx), promise.Err())
}

// dataOf returns data of at least the given rounds: some that is already written, if it is not much longer.
func (b *bench) dataOf(w workload.Workload, rounds int64) dataset.Data {
	for _, in := range slices.Backward(b.inputs) {
		if in.Data.Rounds >= rounds && in.Data.Rounds <= rounds*4/3 && in.topic == topicName(w.Format, w.Sources[0], in.Data) {
			return in.Data
		}
	}
	return dataset.Data{Seed: b.seed, Rounds: rounds}
}
