// Package cursors opens a task's inputs on Kafka, for persistent and push queries alike.
package cursors

import (
	"context"
	"time"

	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/worker/task"
)

// Open starts to read an input. interval is that of the reader's commits, or zero if it wants each record at once.
// notify is called when the cursor has something new, and must not block.
func Open(fetcher *kafka.Fetcher, in task.Input, interval time.Duration, notify func()) *kafka.Cursor {
	cfg := kafka.CursorConfig{Partition: in.Partition, Offset: in.Offset, TopicID: in.TopicID, Watch: in.Watch, SkipRemoved: in.SkipRemoved, Notify: notify}
	if cfg.Bursts = in.Shuffle || in.Chained; !cfg.Bursts {
		cfg.Interval = interval
	}
	if in.Shuffle {
		cfg.MaxOpen = kafka.MaxOpen
	}
	return fetcher.Open(cfg)
}

// A broker that takes longer to say where a source ends is having an outage, which is no quiet time.
const listingTime = 2 * time.Second

// ListEnds is a task.Config.ListEnds that calls notify once it has its answer.
func ListEnds(ctx context.Context, fetcher *kafka.Fetcher, partitions []record.Partition, notify func()) <-chan record.Ends {
	answer := make(chan record.Ends, 1)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, listingTime)
		defer cancel()
		ends, err := fetcher.Ends(ctx, partitions, false)
		if err != nil {
			// The task asks again, and its cursors report a broker that stays away.
			ends = nil
		}
		answer <- ends
		notify()
	}()
	return answer
}
