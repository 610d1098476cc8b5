package restcases

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/cli/sqltest/testcase"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka/record"
)

func (s *sandbox) checkOutputs(ctx context.Context, outputs []testcase.Record) error {
	expected := map[string][]testcase.Record{}
	for _, output := range outputs {
		expected[output.Topic] = append(expected[output.Topic], output)
	}
	for _, topic := range slices.Sorted(maps.Keys(expected)) {
		if err := s.checkTopic(ctx, topic, expected[topic]); err != nil {
			return err
		}
	}
	return nil
}

// checkTopic interleaves the partitions as want does, since only each one's own order is fixed.
func (s *sandbox) checkTopic(ctx context.Context, topic string, want []testcase.Record) error {
	layout := s.layouts[topic]
	if layout == nil {
		return fmt.Errorf("outputs: no stream or table has the topic %q", topic)
	}
	partitions, err := s.written(ctx, topic)
	if err != nil {
		return err
	}
	var m testcase.Matcher
	var got []testcase.Record
	for len(partitions) > 0 {
		like := want[min(len(got), len(want)-1)]
		heads := make([]testcase.Record, len(partitions))
		for i, records := range partitions {
			if heads[i], err = testcase.DecodeRecord(ctx, s.registry, layout, records[0], like); err != nil {
				return fmt.Errorf("a record of topic %s cannot be read back: %w", topic, err)
			}
		}
		next := max(0, slices.IndexFunc(heads, func(head testcase.Record) bool {
			return m.Diff(layout, []testcase.Record{like}, []testcase.Record{head}) == nil
		}))
		got = append(got, heads[next])
		if partitions[next] = partitions[next][1:]; len(partitions[next]) == 0 {
			partitions = slices.Delete(partitions, next, next+1)
		}
	}
	return m.Diff(layout, want, got)
}

// written returns the committed records, other than the case's inputs, of each partition that has any.
func (s *sandbox) written(ctx context.Context, topic string) ([][]record.Record, error) {
	ends, err := s.admin.ListEndOffsets(ctx, topic)
	if err != nil {
		return nil, err
	}
	unread := ends[topic]
	maps.DeleteFunc(unread, func(_ int32, end kadm.ListedOffset) bool { return end.Offset == 0 })
	consumer, err := kgo.NewClient(kgo.SeedBrokers(s.server.Kafka), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return nil, err
	}
	defer consumer.Close()
	partitions := map[int32][]record.Record{}
	for len(unread) > 0 {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, fmt.Errorf("read topic %s: %w", topic, err)
		}
		for r := range fetches.RecordsAll() {
			if r.Offset+1 >= unread[r.Partition].Offset {
				delete(unread, r.Partition)
			}
			if !r.Attrs.IsControl() && !s.inputs[position{topic, r.Partition, r.Offset}] {
				partitions[r.Partition] = append(partitions[r.Partition], record.Record{Key: r.Key, Value: r.Value, Headers: vector.PackHeaders(r.Headers), Time: r.Timestamp.UnixMilli()})
			}
		}
	}
	return slices.Collect(maps.Values(partitions)), nil
}
