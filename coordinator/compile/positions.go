package compile

import (
	"context"

	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/plan"
)

// positions is the plan.Positions of a real cluster.
type positions struct{ kafka *kafka.Admin }

func (p positions) Extent(ctx context.Context, name string) (extent plan.Extent, err error) {
	topic, err := p.kafka.ExistingTopic(ctx, name)
	if err != nil {
		return extent, err
	}
	extent.TopicID = topic.ID
	extent.First, extent.End, err = p.kafka.OffsetRange(ctx, topic)
	return extent, err
}

func (p positions) AtTime(ctx context.Context, name string, millis int64) ([]int64, error) {
	topic, err := p.kafka.ExistingTopic(ctx, name)
	if err != nil {
		return nil, err
	}
	return p.kafka.OffsetsAt(ctx, topic, millis)
}

func (p positions) Committed(ctx context.Context, group, name string) ([]int64, error) {
	topic, err := p.kafka.ExistingTopic(ctx, name)
	if err != nil {
		return nil, err
	}
	return p.kafka.GroupOffsets(ctx, group, topic)
}

func (p positions) Members(ctx context.Context, group string) (int, error) {
	return p.kafka.GroupMembers(ctx, group)
}
