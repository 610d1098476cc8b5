package coordinator

import (
	"context"

	"github.com/sluice-sql/sluice/plan"
)

// positions is the plan.Positions of a real cluster.
type positions struct{ c *Coordinator }

func (p positions) Extent(ctx context.Context, name string) (extent plan.Extent, err error) {
	topic, err := p.c.existingTopic(ctx, name)
	if err != nil {
		return extent, err
	}
	extent.TopicID = topic.ID
	if extent.First, err = p.c.kafka.StartOffsets(ctx, topic); err == nil {
		extent.End, err = p.c.kafka.EndOffsets(ctx, topic)
	}
	return extent, err
}

func (p positions) AtTime(ctx context.Context, name string, millis int64) ([]int64, error) {
	topic, err := p.c.existingTopic(ctx, name)
	if err != nil {
		return nil, err
	}
	return p.c.kafka.OffsetsAt(ctx, topic, millis)
}

func (p positions) Committed(ctx context.Context, group, name string) ([]int64, error) {
	topic, err := p.c.existingTopic(ctx, name)
	if err != nil {
		return nil, err
	}
	return p.c.kafka.GroupOffsets(ctx, group, topic)
}

func (p positions) Members(ctx context.Context, group string) (int, error) {
	return p.c.kafka.GroupMembers(ctx, group)
}
