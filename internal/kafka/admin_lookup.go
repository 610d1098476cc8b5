package kafka

import (
	"context"
	"fmt"
)

// ExistingTopic is Topic for one that must exist: a missing topic is an error.
func (a *Admin) ExistingTopic(ctx context.Context, name string) (*Topic, error) {
	topic, err := a.Topic(ctx, name)
	if topic == nil && err == nil {
		return nil, fmt.Errorf("topic %s does not exist", name)
	}
	return topic, err
}

// OffsetRange returns the start and end offsets of each partition.
func (a *Admin) OffsetRange(ctx context.Context, topic *Topic) (start, end []int64, err error) {
	if start, err = a.StartOffsets(ctx, topic); err == nil {
		end, err = a.EndOffsets(ctx, topic)
	}
	return start, end, err
}

// InitialOffsets returns where a new reader begins: at the end of each partition if latest is set, else at its start.
func (a *Admin) InitialOffsets(ctx context.Context, topic *Topic, latest bool) ([]int64, error) {
	if latest {
		return a.EndOffsets(ctx, topic)
	}
	return a.StartOffsets(ctx, topic)
}
