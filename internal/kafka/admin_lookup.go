package kafka

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// ExistingTopic is Topic for one that must exist: a missing topic is an error.
func (a *Admin) ExistingTopic(ctx context.Context, name string) (*Topic, error) {
	topic, err := a.Topic(ctx, name)
	if topic == nil && err == nil {
		return nil, noSuchTopic(name)
	}
	return topic, err
}

func noSuchTopic(name string) error { return fmt.Errorf("topic %s does not exist", name) }

// all lists the topic's partitions.
func (t *Topic) all() (partitions []record.Partition) {
	for index := range t.Partitions() {
		partitions = append(partitions, record.Partition{Topic: t.Name, Index: index})
	}
	return partitions
}

// OffsetRange returns the start and end offsets of each partition.
func (a *Admin) OffsetRange(ctx context.Context, topic *Topic) (start, end []int64, err error) {
	if start, err = a.StartOffsets(ctx, topic); err == nil {
		end, err = a.EndOffsets(ctx, topic)
	}
	return start, end, err
}

// EndsTogether is EndOffsets for several topics, with one request to each leader. The spread is how long those took.
func (a *Admin) EndsTogether(ctx context.Context, topics []string) (ends map[string][]int64, spread time.Duration, err error) {
	err = a.call(ctx, "read the ends of "+strings.Join(topics, ", "), func(ctx context.Context) error {
		described, err := a.router.describe(ctx, topics...)
		if err != nil {
			return err
		}
		var partitions []record.Partition
		for _, name := range topics {
			topic, err := described.topic(name)
			if topic == nil {
				return cmp.Or(err, noSuchTopic(name))
			}
			partitions = append(partitions, topic.all()...)
		}
		began := time.Now()
		listed, err := a.router.listOffsets(ctx, described, partitions, atEnd, readCommitted)
		ends, spread = map[string][]int64{}, time.Since(began)
		for _, p := range partitions {
			ends[p.Topic] = append(ends[p.Topic], listed[p])
		}
		return err
	})
	return ends, spread, err
}

// InitialOffsets returns where a new reader begins: at the end of each partition if latest is set, else at its start.
func (a *Admin) InitialOffsets(ctx context.Context, topic *Topic, latest bool) ([]int64, error) {
	if latest {
		return a.EndOffsets(ctx, topic)
	}
	return a.StartOffsets(ctx, topic)
}
