package inspect

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sluice-sql/sluice/coordinator/rpc"
	"github.com/sluice-sql/sluice/internal/kafka"
)

const (
	// tailEntries is how far back Entries looks in each partition.
	tailEntries = 50
	tailTimeout = 10 * time.Second
)

// LogTail reads the end of the processing log, and keeps what it last read. It is safe to share.
type LogTail struct {
	Kafka    *kafka.Admin
	Settings kafka.Settings
	Topic    string

	mu         sync.Mutex
	start, end []int64
	entries    [][]byte
}

// Entries returns the values of the processing log's last records. Its cost does not grow
// with the log, and it fetches nothing while no record is added. The caller must not change them.
func (tail *LogTail) Entries(ctx context.Context) ([][]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, tailTimeout)
	defer cancel()
	topic, err := tail.Kafka.Topic(ctx, tail.Topic)
	if topic == nil || err != nil {
		return nil, rpc.Status(ctx, err)
	}
	start, end, err := tail.Kafka.OffsetRange(ctx, topic)
	if err != nil {
		return nil, rpc.Status(ctx, err)
	}
	for partition := range start {
		start[partition] = max(start[partition], end[partition]-tailEntries)
	}
	tail.mu.Lock()
	defer tail.mu.Unlock()
	if !slices.Equal(start, tail.start) || !slices.Equal(end, tail.end) {
		entries, err := tail.Settings.ReadValues(ctx, topic.Name, start, end)
		if err != nil {
			return nil, rpc.Status(ctx, err)
		}
		tail.start, tail.end, tail.entries = start, end, entries
	}
	return tail.entries, nil
}
