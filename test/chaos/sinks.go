package main

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/test/testbed"
)

// rowKey is an INT key, and the start of its window or its place if it has one.
type rowKey struct {
	id     int32
	window int64
}

// values has the columns of all sinks.
type values struct{ N, Serial, Amount, Revision int64 }

// row is one record of a sink.
type row struct {
	key rowKey
	values
	// extra is the column of an addition, or 0.
	extra                      int64
	bulky, deleted, unreadable bool
	partition                  int32
	offset                     int64
}

func parseRow(record *kgo.Record) row {
	r := row{partition: record.Partition, offset: record.Offset, deleted: record.Value == nil}
	switch len(record.Key) {
	case 12:
		r.key.window = int64(binary.BigEndian.Uint64(record.Key[4:]))
		fallthrough
	case 4:
		r.key.id = int32(binary.BigEndian.Uint32(record.Key))
	default:
		var key struct {
			ID    int32
			Place int64
		}
		r.unreadable = json.Unmarshal(record.Key, &key) != nil
		r.key = rowKey{key.ID, key.Place}
	}
	var value struct {
		values
		Extra int64
		Note  string
	}
	if !r.deleted && json.Unmarshal(record.Value, &value) != nil {
		r.unreadable = true
	}
	r.values, r.extra, r.bulky = value.values, value.Extra, value.Note == bulkyNote
	r.unreadable = r.unreadable || !r.bulky && value.Note != ""
	return r
}

// sinks holds all that the queries have committed. It is safe to share.
type sinks struct {
	mu   sync.Mutex
	rows map[string][]row
	// reached is the latest record time in each partition of each sink.
	reached  map[string][]int64
	lastNews time.Time
	// delays has, for each sink, the greatest age that a partition's newest result has had when a newer one came.
	delays map[string]time.Duration
}

func watchSinks(ctx context.Context, at kafkaAccess, clock *recordClock, names ...string) (*sinks, error) {
	s := &sinks{rows: map[string][]row{}, reached: map[string][]int64{}, lastNews: time.Now(), delays: map[string]time.Duration{}}
	var topics []string
	for _, sink := range names {
		topics, s.reached[sink] = append(topics, at.prefix+sink), make([]int64, partitionsOf(sink))
	}
	return s, testbed.Follow(ctx, at.brokers, topics, func(record *kgo.Record) {
		sink, r := strings.TrimPrefix(record.Topic, at.prefix), parseRow(record)
		s.mu.Lock()
		defer s.mu.Unlock()
		if sink != plainSink {
			s.rows[sink], s.lastNews = append(s.rows[sink], r), time.Now()
		}
		if reached := &s.reached[sink][r.partition]; record.Timestamp.UnixMilli() > *reached {
			s.delays[sink], *reached = max(s.delays[sink], clock.age(*reached)), record.Timestamp.UnixMilli()
		}
	}, at.options()...)
}

// takeDelays returns the longest since the last call, of any query and of the plain client. It names that query's sink.
func (s *sinks) takeDelays() (slowest string, sluice, plain time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range queries {
		if s.delays[q.sink] >= sluice {
			slowest, sluice = q.sink, s.delays[q.sink]
		}
	}
	plain = s.delays[plainSink]
	clear(s.delays)
	return slowest, sluice.Round(time.Millisecond), plain.Round(time.Millisecond)
}

// past names a partition that has no result of input later than a record time.
func (s *sinks) past(recordTime int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for sink, times := range s.reached {
		for partition, reached := range times {
			if reached <= recordTime {
				return fmt.Errorf("partition %d of %s has no new results", partition, sink)
			}
		}
	}
	return nil
}

// settle returns the verdict once the sinks have stopped changing. It waits longer for results that are missing.
func (s *sinks) settle(ctx context.Context, input history, changes changes) verdict {
	const quietIfRight, quietIfWrong = 2 * time.Second, 30 * time.Second
	for began := time.Now(); ; time.Sleep(quietIfRight / 4) {
		s.mu.Lock()
		v, quiet := check(input, changes, s.rows), min(time.Since(s.lastNews), time.Since(began))
		s.mu.Unlock()
		if v.err() == nil && quiet > quietIfRight || quiet > quietIfWrong || time.Since(began) > testbed.Patience || ctx.Err() != nil {
			return v
		}
	}
}
