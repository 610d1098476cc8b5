package inspect

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/coordinator/compile"
	"github.com/sluice-sql/sluice/coordinator/infer"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// defaultSample is how many records DESCRIBE TOPIC reads if it has no LIMIT.
const defaultSample = 1000

var errSampleFull = errors.New("the sample is full")

// describeTopic answers with CREATE statements for a topic.
func (in *Inspector) describeTopic(ctx context.Context, s *syntax.DescribeTopic, session *pb.Session, state *metastore.State) (*pb.StatementResult, error) {
	sample, err := in.sample(ctx, s)
	if err != nil {
		return nil, err
	}
	inference := &infer.Inference{
		Registry: in.Registry,
		Taken: func(name string) bool {
			return state.Catalog.GetSources()[name] != nil || state.Catalog.GetViews()[name] != nil
		},
		Compile: func(sql string) (*pb.Source, error) {
			parsed, err := syntax.Parse(sql, nil)
			if err != nil {
				return nil, err
			}
			action, err := in.Compiler.Compile(ctx, compile.Statement{Statement: parsed, Session: session}, state)
			if err != nil {
				return nil, err
			}
			return action.(*plan.Change).Catalog.PutSources[0], nil
		},
	}
	statements, err := inference.Statements(ctx, sample)
	if err != nil {
		return nil, err
	}
	return &pb.StatementResult{Message: strings.Join(statements, "\n\n"), Warnings: inference.Notes}, nil
}

func (in *Inspector) sample(ctx context.Context, s *syntax.DescribeTopic) (sample infer.Sample, err error) {
	count := int64(defaultSample)
	if s.Limit != nil {
		if count = s.Limit.Count; count < 1 || count > limits.SampleRecords {
			return sample, syntax.Errorf(s.Limit, "a sample has 1 to %d records", limits.SampleRecords)
		}
	}
	topic, err := compile.NamedTopic(ctx, in.Kafka, s.Topic)
	if err != nil {
		return sample, err
	}
	info, err := in.Compiler.Environment().DescribeTopic(ctx, topic.Name)
	if err != nil {
		return sample, err
	}
	sample = infer.Sample{Topic: topic.Name, Compacted: info != nil && info.Compacted}
	if sample.Records, err = in.readEnds(ctx, topic, count); err != nil {
		return sample, err
	}
	if !slices.ContainsFunc(sample.Records, func(r infer.Record) bool { return r.Value != nil }) {
		return sample, syntax.Errorf(s.Topic, "the sample of topic %s has no record with a value, so there is nothing to infer from", topic.Name)
	}
	return sample, nil
}

// readEnds reads about count records: each partition's share, half from its start and half from its end, since producers change.
func (in *Inspector) readEnds(ctx context.Context, topic *kafka.Topic, count int64) (records []infer.Record, _ error) {
	start, end, err := in.Kafka.OffsetRange(ctx, topic)
	if err != nil {
		return nil, err
	}
	total := int64(0)
	for p := range start {
		total += end[p] - start[p]
	}
	oldEnd, newStart := make([]int64, len(start)), make([]int64, len(start))
	for p := range start {
		half := int64(float64(end[p]-start[p])/float64(max(total, 1))*float64(count)/2) + 1
		oldEnd[p] = min(start[p]+half, end[p])
		newStart[p] = max(end[p]-half, oldEnd[p])
	}
	for _, offsets := range [][2][]int64{{start, oldEnd}, {newStart, end}} {
		size := 0
		err := in.Settings.ReadRange(ctx, topic.Name, offsets[0], offsets[1], func(r *kafka.TopicRecord) error {
			// A view would keep the whole fetch in memory.
			kept := record.Record{Key: slices.Clone(r.Key), Value: slices.Clone(r.Value), Headers: vector.PackHeaders(r.Headers), Offset: r.Offset}
			records = append(records, infer.Record{Record: kept, Partition: r.Partition})
			if size += kept.Size(); size > limits.SampleBytes/2 {
				return errSampleFull
			}
			return nil
		})
		if err != nil && !errors.Is(err, errSampleFull) {
			return nil, err
		}
	}
	return records, nil
}
