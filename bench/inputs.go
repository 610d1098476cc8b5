package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/bench/nexmark"
	"github.com/sluice-sql/sluice/bench/workload"
	"github.com/sluice-sql/sluice/internal/format/registry"
)

const (
	partitions = 2
	batchBytes = 256 << 10
	// keptBytes bounds the inputs that are kept for later runs, before compression.
	keptBytes = 24 << 30
)

func connect(broker string, opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts, kgo.SeedBrokers(broker), kgo.MetadataMinAge(50*time.Millisecond),
		kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.ProducerBatchMaxBytes(batchBytes))...)
}

// An input is a topic of generated events.
type input struct {
	nexmark.Encoder
	topic string
	bytes int64
	arena []byte
}

func topicName(format nexmark.Format, source nexmark.Source, data nexmark.Data) string {
	if format == nexmark.Wide && source != nexmark.Bids {
		format = nexmark.JSON
	}
	return fmt.Sprintf("%s-%s-%d", source, format, data.Rounds)
}

// record returns the event numbered n. Records share large buffers, which are never reused.
func (in *input) record(n int64) *kgo.Record {
	key, millis, value := in.Encode(n)
	if cap(in.arena) < 8+len(value) {
		in.arena = make([]byte, 0, batchBytes)
	}
	both := append(binary.BigEndian.AppendUint64(in.arena, uint64(key)), value...)
	in.arena, in.bytes = both[len(both):], in.bytes+int64(len(both))
	return &kgo.Record{Topic: in.topic, Key: both[:8], Value: both[8:], Timestamp: time.UnixMilli(millis)}
}

// createTopics returns once the topics' partitions answer.
func (b *bench) createTopics(ctx context.Context, topics ...string) error {
	created, err := b.admin.CreateTopics(ctx, partitions, 1, map[string]*string{"retention.ms": new("-1")}, topics...)
	if err = errors.Join(err, created.Error()); err != nil {
		return fmt.Errorf("create %v: %w", topics, err)
	}
	for _, topic := range topics {
		if err := await(ctx, func() error { _, err := b.stableOffsets(ctx, topic); return err }); err != nil {
			return err
		}
	}
	return nil
}

// offsets has an offset for each partition of a topic.
type offsets [partitions]int64

// stableOffsets returns how far a topic can be read by a reader of committed records.
func (b *bench) stableOffsets(ctx context.Context, topic string) (stable offsets, err error) {
	listed, err := b.admin.ListCommittedOffsets(ctx, topic)
	if err = errors.Join(err, listed.Error()); err != nil {
		return stable, fmt.Errorf("list the offsets of %s: %w", topic, err)
	}
	listed.Each(func(o kadm.ListedOffset) { stable[o.Partition] = o.Offset })
	return stable, nil
}

// preload makes sure that the workload's sources hold the data, and deletes inputs that have long been unused.
func (b *bench) preload(ctx context.Context, w workload.Workload, data nexmark.Data) error {
	for _, source := range w.Sources {
		topic := topicName(w.Format, source, data)
		if i := b.findInput(topic); i >= 0 {
			in := b.inputs[i]
			b.inputs = append(slices.Delete(b.inputs, i, i+1), in)
			continue
		}
		log.Printf("writing %d events to %s", data.Count(source), topic)
		in := &input{topic: topic, Encoder: nexmark.Encoder{Data: data, Source: source, Format: w.Format}}
		if schema := w.Format.Schema(source); schema != "" {
			kind := map[nexmark.Format]registry.Type{nexmark.Avro: registry.Avro, nexmark.Protobuf: registry.Protobuf}[w.Format]
			in.SchemaID = uint32(b.schemas.Put(topic+"-value", &registry.Schema{Type: kind, Text: schema}))
		}
		if err := b.createTopics(ctx, topic); err != nil {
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
		b.client.PurgeTopicsFromClient(b.inputs[0].topic) // It may be written again, under a new topic id.
	}
	return nil
}

func (b *bench) findInput(topic string) int {
	return slices.IndexFunc(b.inputs, func(in *input) bool { return in.topic == topic })
}

// write produces all of an input's events, calling pace before each but the closing ones.
func (b *bench) write(ctx context.Context, in *input, pace func(n int64)) error {
	promise := kgo.AbortingFirstErrPromise(b.client)
	for n := int64(0); n < in.Data.Count(in.Source) && ctx.Err() == nil; n++ {
		pace(n)
		b.client.Produce(ctx, in.record(n), promise.Promise())
	}
	for n := range nexmark.Closing() {
		b.client.Produce(ctx, in.record(n), promise.Promise())
	}
	return errors.Join(b.client.Flush(ctx), promise.Err())
}

// dataOf returns data of at least the given rounds: some that is already written, if it is not much longer.
func (b *bench) dataOf(w workload.Workload, rounds int64) nexmark.Data {
	for _, in := range slices.Backward(b.inputs) {
		if in.Data.Rounds >= rounds && in.Data.Rounds <= rounds*4/3 && in.topic == topicName(w.Format, w.Sources[0], in.Data) {
			return in.Data
		}
	}
	return nexmark.Data{Seed: b.seed, Rounds: rounds}
}
