package main

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/test/testbed"
)

// place chooses a partition as Java's client does, as librdkafka does, or at random.
func place(r random, key []byte, partitions int) int {
	switch choice := r.IntN(3); {
	case choice == 0 && key != nil:
		return kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(&kgo.Record{Key: key}, partitions)
	case choice == 1:
		return int(crc32.ChecksumIEEE(key) % uint32(partitions))
	}
	return r.IntN(partitions)
}

func spellKey(r random, s *source, keys []any) []byte {
	if len(keys) > 1 {
		return spellObject(r, s.keys, keys)
	}
	switch key := keys[0].(type) {
	case nil:
		return nil
	case int:
		if s.keyFormat == "KAFKA" {
			return testbed.IntKey(int32(key))
		}
	case string:
		if s.keyFormat == "KAFKA" {
			return []byte(key)
		}
	}
	return []byte(spellValue(r, keys[0]))
}

// spellObject varies the order and case of the fields, and leaves some NULLs out.
func spellObject(r random, columns []column, values []any) []byte {
	if values == nil {
		return nil
	}
	var fields []string
	for _, i := range r.Perm(len(columns)) {
		if name := columns[i].name; values[i] != nil || r.chance(50) {
			fields = append(fields, fmt.Sprintf("%q:%s", pick(r, name, strings.ToLower(name)), spellValue(r, values[i])))
		}
	}
	return []byte("{" + strings.Join(fields, ",") + "}")
}

func spellValue(r random, value any) string {
	plain, _ := json.Marshal(value)
	escaped := strings.ReplaceAll(string(plain), "é", `\u00e9`)
	return pick(r, "", "", " ") + pick(r, string(plain), escaped) + pick(r, "", "", " ")
}

// produce writes one epoch. The tables come first, so that the rows are there before the events that are joined with them.
func produce(ctx context.Context, producer *kgo.Client, sources []*source, epoch int) error {
	for _, timings := range [][]timing{{scattered, changing, steady, fixed}, {ordered}, {disordered, shuffled, watched, yearLong}} {
		var batch []*kgo.Record
		for _, s := range sources {
			for _, r := range s.records {
				if r.epoch == epoch && slices.Contains(timings, s.timing) {
					batch = append(batch, &kgo.Record{Topic: s.from, Partition: int32(r.partition), Timestamp: time.UnixMilli(r.time), Key: r.key, Value: r.value})
				}
			}
		}
		if err := producer.ProduceSync(ctx, batch...).FirstErr(); err != nil {
			return err
		}
	}
	return nil
}
