// Package cursors opens a task's inputs on Kafka, for persistent and push queries alike.
package cursors

import (
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/worker/task"
)

// Open starts to read an input. notify is called when the cursor has something new, and must not block.
func Open(fetcher *kafka.Fetcher, in task.Input, notify func()) *kafka.Cursor {
	cfg := kafka.CursorConfig{Partition: in.Partition, Offset: in.Offset, TopicID: in.TopicID, Watch: in.Watch, Notify: notify}
	if in.Shuffle {
		cfg.MaxOpen = kafka.MaxOpen
	}
	return fetcher.Open(cfg)
}
