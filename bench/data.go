package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/go-faster/jx"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const partitions = 2

func (b *bench) createTopics(ctx context.Context, topics ...string) error {
	created, err := b.admin.CreateTopics(ctx, partitions, 1, map[string]*string{"retention.ms": new("-1")}, topics...)
	return errors.Join(err, created.Error())
}

// preload writes persons and bids at Nexmark's 1:46, both keyed by person. All
// persons precede the first bid, so a join has one right answer in every engine.
func (b *bench) preload(ctx context.Context, seed uint64) error {
	if err := b.createTopics(ctx, "persons", "bids"); err != nil {
		return err
	}
	const start, letters = 1_700_000_000_000, "abcdefghijklmnopqrstuvwxyz"
	random := rand.New(rand.NewPCG(seed, 0))
	text := func(n int) []byte {
		s := make([]byte, n)
		for i := range s {
			s[i] = letters[random.IntN(len(letters))]
		}
		return s
	}
	promise := kgo.AbortingFirstErrPromise(b.client)
	send := func(topic string, key, ts int64, value []byte) {
		record := &kgo.Record{Topic: topic, Key: strconv.AppendInt(nil, key, 10), Value: value, Timestamp: time.UnixMilli(ts)}
		b.client.Produce(ctx, record, promise.Promise())
	}
	for id := range b.events/46 + 1 {
		send("persons", id, start-60_000, fmt.Appendf(nil, `{"name":"%s","city":"%s"}`, text(14), text(9)))
	}
	for i := range b.events {
		newest := i * 3 / 46
		auction := newest / 100 * 100
		if random.IntN(2) == 0 {
			auction = max(0, newest-random.Int64N(100))
		}
		bidder, ts := max(0, i/46-random.Int64N(1000)), start+i/10
		if random.IntN(10) == 0 {
			ts -= random.Int64N(3000)
		}
		send("bids", bidder, ts, fmt.Appendf(nil,
			`{"auction":%d,"bidder":%d,"price":%d,"channel":"channel-%d","url":"https://example.com/%s/item.htm?query=1","ts":%d,"extra":"%s"}`,
			auction, bidder, 100+random.IntN(1_000_000), random.IntN(100), text(16), ts, text(80)))
	}
	return errors.Join(b.client.Flush(ctx), promise.Err())
}

// A digest identifies a set of rows whatever their order.
type digest struct{ rows, sum uint64 }

var hashSeed = maphash.MakeSeed()

// hashRow ignores the order and case of field names and a decimal's trailing zeros.
func hashRow(record *kgo.Record) (uint64, error) {
	sum := maphash.Bytes(hashSeed, record.Key)
	err := jx.DecodeBytes(record.Value).ObjBytes(func(d *jx.Decoder, name []byte) error {
		value, err := d.Raw()
		if value.Type() == jx.Number && bytes.ContainsRune(value, '.') {
			value = bytes.TrimSuffix(bytes.TrimRight(value, "0"), []byte("."))
		}
		sum += maphash.Bytes(hashSeed, append(bytes.ToLower(name), value...))
		return err
	})
	return maphash.Comparable(hashSeed, sum), err
}

// digestSink reads a topic's committed rows; for a table, the last of each key.
func (b *bench) digestSink(ctx context.Context, topic string, table bool) (digest, error) {
	var d digest
	stable, err := b.admin.ListCommittedOffsets(ctx, topic)
	if err = errors.Join(err, stable.Error()); err != nil {
		return d, err
	}
	ends := map[int32]int64{}
	stable.Each(func(o kadm.ListedOffset) {
		if o.Offset > 0 {
			ends[o.Partition] = o.Offset
		}
	})
	reader, err := kgo.NewClient(kgo.SeedBrokers(b.kafka), kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return d, err
	}
	defer reader.Close()
	latest := map[string]uint64{}
	for len(ends) > 0 {
		fetches := reader.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return d, err
		}
		for record := range fetches.RecordsAll() {
			if record.Offset+1 >= ends[record.Partition] {
				delete(ends, record.Partition)
			}
			if record.Attrs.IsControl() {
				continue
			}
			hash, err := hashRow(record)
			if err != nil {
				return d, fmt.Errorf("%s offset %d: %w", topic, record.Offset, err)
			}
			if table {
				old, seen := latest[string(record.Key)]
				latest[string(record.Key)] = hash
				if seen {
					d.sum += hash - old
					continue
				}
			}
			d.rows++
			d.sum += hash
		}
	}
	return d, nil
}
