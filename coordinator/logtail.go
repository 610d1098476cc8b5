package coordinator

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/internal/kafka"
)

const (
	// tailEntries is how far back LatestLogEntries looks in each partition.
	tailEntries = 50
	tailTimeout = 10 * time.Second
)

// logTail is the end of the processing log as it was last read.
type logTail struct {
	mu         sync.Mutex
	start, end []int64
	entries    [][]byte
}

// LatestLogEntries returns the values of the processing log's last records. Its cost does not grow
// with the log, and it fetches nothing while the log stands still. The caller must not change them.
func (c *Coordinator) LatestLogEntries(ctx context.Context) ([][]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, tailTimeout)
	defer cancel()
	topic, err := c.topicWithOffsets(ctx, c.names.ProcessingLog())
	if topic == nil || err != nil {
		return nil, statusOf(ctx, err)
	}
	start, end := topic.StartOffsets, topic.EndOffsets
	for partition := range start {
		start[partition] = max(start[partition], end[partition]-tailEntries)
	}
	tail := &c.logTail
	tail.mu.Lock()
	defer tail.mu.Unlock()
	if !slices.Equal(start, tail.start) || !slices.Equal(end, tail.end) {
		entries, err := readValues(ctx, c.config.Kafka, topic.Name, start, end)
		if err != nil {
			return nil, statusOf(ctx, err)
		}
		tail.start, tail.end, tail.entries = start, end, entries
	}
	return tail.entries, nil
}

// readValues reads each partition of a topic from its start offset to its end offset.
func readValues(ctx context.Context, settings kafka.Settings, topic string, start, end []int64) (values [][]byte, err error) {
	unread := map[int32]kgo.Offset{}
	for partition, offset := range start {
		if offset < end[partition] {
			unread[int32(partition)] = kgo.NewOffset().At(offset)
		}
	}
	if len(unread) == 0 {
		return nil, nil
	}
	// The last offset may be a transaction's marker.
	client, err := settings.NewClient(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: maps.Clone(unread)}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxBytes(1<<20))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, err
		}
		for record := range fetches.RecordsAll() {
			if record.Offset < end[record.Partition] && !record.Attrs.IsControl() {
				values = append(values, record.Value)
			}
			if record.Offset+1 >= end[record.Partition] {
				delete(unread, record.Partition)
			}
		}
	}
	return values, nil
}
