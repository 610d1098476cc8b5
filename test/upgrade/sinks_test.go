package upgrade

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/test/testbed"
)

// sinks holds all that the queries have committed. It is safe to share.
type sinks struct {
	mu      sync.Mutex
	records map[string][]*kgo.Record
}

func (s *sinks) watch(ctx context.Context, broker string, queries ...query) error {
	var topics []string
	for _, q := range queries {
		topics = append(topics, q.sink)
	}
	return testbed.Follow(ctx, []string{broker}, topics, func(record *kgo.Record) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.records[record.Topic] = append(s.records[record.Topic], record)
	})
}

// past names a sink that has no result of input later than a record time.
func (s *sinks) past(recordTime int64, queries ...query) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range queries {
		if !slices.ContainsFunc(s.records[q.sink], func(r *kgo.Record) bool { return r.Timestamp.UnixMilli() > recordTime }) {
			return fmt.Errorf("%s has no new results", q.sink)
		}
	}
	return nil
}

var fieldName = regexp.MustCompile(`"\w+":`)

// rows counts a sink's rows, each written as its key and a JSON array of its values.
func (s *sinks) rows(q query) map[string]int {
	s.mu.Lock()
	records := s.records[q.sink]
	s.mu.Unlock()
	if !q.appends {
		latest := map[string]*kgo.Record{}
		for _, r := range records {
			if latest[string(r.Key)] = r; r.Value == nil {
				delete(latest, string(r.Key))
			}
		}
		records = slices.Collect(maps.Values(latest))
	}
	rows := map[string]int{}
	for _, r := range records {
		values := []byte("{tombstone}")
		if r.Value != nil {
			values = fieldName.ReplaceAll(r.Value, nil)
		}
		rows[fmt.Sprintf("%d [%s]", int32(binary.BigEndian.Uint32(r.Key)), values[1:len(values)-1])]++
	}
	return rows
}

// check says how the sinks differ from what the input calls for.
func (s *sinks) check(in input, queries ...query) error {
	var faults []error
	for _, q := range queries {
		surplus, expected := s.rows(q), 0
		q.expect(in, func(key int32, values ...any) {
			text, _ := json.Marshal(values)
			surplus[fmt.Sprintf("%d %s", key, text)]--
			expected++
		})
		var missing, extra []string
		for _, row := range slices.Sorted(maps.Keys(surplus)) {
			if surplus[row] < 0 {
				missing = append(missing, row)
			} else if surplus[row] > 0 {
				extra = append(extra, row)
			}
		}
		faults = append(faults, testbed.Unless(expected > 0 && len(missing)+len(extra) == 0, "%s lacks %d of %d rows, such as %.200q, and has %d too many, such as %.200q",
			q.sink, len(missing), expected, missing[:min(3, len(missing))], len(extra), extra[:min(3, len(extra))]))
	}
	return errors.Join(faults...)
}
