package restcases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/cli/sqltest/testcase"
	"github.com/sluice-sql/sluice/internal/format"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// pollPause is the time between two looks at the queries' progress.
const pollPause = 20 * time.Millisecond

// createTopic leaves a topic that exists as it is. Records of any age stay, as the times in cases are near 1970.
func (s *sandbox) createTopic(ctx context.Context, name string, partitions int32) error {
	_, err := s.admin.CreateTopic(ctx, partitions, 1, map[string]*string{"retention.ms": new("-1")}, name)
	if errors.Is(err, kerr.TopicAlreadyExists) || errors.Is(err, kerr.InvalidTopicException) {
		return nil
	}
	return err
}

func (s *sandbox) createListed(ctx context.Context, topics []testcase.Topic, statements []string) error {
	declared := map[string]int32{}
	for _, statement := range s.parse(strings.Join(statements, "\n")) {
		d := testcase.DeclaredBy(statement)
		declared[d.Name] = cmp.Or(declared[d.Name], d.Partitions)
	}
	for _, topic := range topics {
		if err := errors.Join(s.createTopic(ctx, topic.Name, cmp.Or(topic.Partitions, declared[topic.Name], 1)), topic.Register(s.registry.Memory)); err != nil {
			return fmt.Errorf("topic %s: %w", topic.Name, err)
		}
	}
	return nil
}

// feed produces the inputs, and returns once the persistent queries have committed all that follows from them.
func (s *sandbox) feed(ctx context.Context, inputs []testcase.Record) error {
	records := make([]*kgo.Record, len(inputs))
	for i, input := range inputs {
		layout := s.layouts[input.Topic]
		if layout == nil {
			return fmt.Errorf("input %d: no stream or table has the topic %q", i+1, input.Topic)
		}
		encoded, err := input.Encode(ctx, s.registry, layout)
		if err != nil {
			return fmt.Errorf("input %d: %w", i+1, err)
		}
		records[i] = &kgo.Record{Topic: input.Topic, Key: encoded.Key, Value: encoded.Value, Timestamp: time.UnixMilli(encoded.Time)}
		for key, value := range encoded.Headers.All() {
			records[i].Headers = append(records[i].Headers, kgo.RecordHeader{Key: key, Value: value})
		}
		if key := encoded.Key; key != nil {
			if layout.Window != nil {
				key, _, _, _ = format.SplitWindow(key, layout.Window)
			}
			records[i].Partition = format.Partition(key, layout.Partitions)
		}
	}
	if err := s.kafka.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return fmt.Errorf("produce the inputs: %w", err)
	}
	for _, r := range records {
		s.inputs[position{r.Topic, r.Partition, r.Offset}] = true
	}
	for {
		behind, err := s.behind(ctx)
		if behind == "" || err != nil {
			return err
		}
		select {
		case <-time.After(pollPause):
		case <-ctx.Done():
			return fmt.Errorf("%w: %s", context.Cause(ctx), behind)
		}
	}
}

// behind names a task that has work left. The ends are read after the positions: if every task
// had committed up to them, then all that it wrote is below them too, and has been read.
func (s *sandbox) behind(ctx context.Context) (string, error) {
	cluster, err := s.server.Coordinator.AdminService().GetClusterStatus(ctx, &pb.GetClusterStatusRequest{Tasks: true})
	if err != nil || len(cluster.Queries) == 0 {
		return "", err
	}
	var positions []*pb.InputPosition
	var topics []string
	for _, query := range cluster.Queries {
		switch query.State {
		case pb.QueryState_QUERY_STATE_PAUSED:
		case pb.QueryState_QUERY_STATE_ERROR:
			return "", fmt.Errorf("query %s is failing: %s", query.Id, strings.Join(query.Errors, "; "))
		case pb.QueryState_QUERY_STATE_RUNNING:
			for _, task := range query.Tasks {
				for _, at := range task.Report.Positions {
					positions, topics = append(positions, at), append(topics, at.Topic)
				}
			}
		default:
			return fmt.Sprintf("query %s is in %s", query.Id, query.State), nil
		}
	}
	ends, err := s.admin.ListEndOffsets(ctx, topics...)
	for _, at := range positions {
		if end, known := ends.Lookup(at.Topic, at.Partition); !known || end.Err != nil || at.Offset < end.Offset {
			return fmt.Sprintf("partition %d of %s has been read up to offset %d of %d", at.Partition, at.Topic, at.Offset, end.Offset), err
		}
	}
	return "", err
}
