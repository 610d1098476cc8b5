package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

// TopicRecord is a record that a TopicReader has read or a TopicWriter is to write.
type TopicRecord = kgo.Record

// TopicHeader is a header of a TopicRecord.
type TopicHeader = kgo.RecordHeader

// TopicReader reads one topic on a client of its own, outside any consumer group. It is for
// short reads such as PRINT, not for the input of queries. It belongs to one goroutine.
type TopicReader struct{ client *kgo.Client }

// TopicRead says what a TopicReader reads.
type TopicRead struct {
	Topic string
	// Start has the first offset of each partition to read.
	Start map[int32]int64
	// Uncommitted includes the records of open and aborted transactions.
	Uncommitted bool
	// Markers includes transaction markers. A reader that waits for a partition's last offset needs them.
	Markers bool
}

// NewTopicReader does not wait for Kafka. The caller must close the reader.
func (s Settings) NewTopicReader(read TopicRead) (*TopicReader, error) {
	start := map[int32]kgo.Offset{}
	for partition, offset := range read.Start {
		start[partition] = kgo.NewOffset().At(offset)
	}
	options := []kgo.Opt{kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{read.Topic: start}), kgo.FetchMaxBytes(1 << 20)}
	if !read.Uncommitted {
		options = append(options, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	if read.Markers {
		options = append(options, kgo.KeepControlRecords())
	}
	client, err := s.NewClient(options...)
	if err != nil {
		return nil, err
	}
	return &TopicReader{client}, nil
}

// Poll waits for records, or for ctx to end. It may return both records and an error.
func (r *TopicReader) Poll(ctx context.Context) ([]*TopicRecord, error) {
	fetches := r.client.PollFetches(ctx)
	return fetches.Records(), fetches.Err()
}

// Close closes the reader's client.
func (r *TopicReader) Close() { r.client.Close() }

// ReadRange visits each partition's committed records from its start offset to its end offset, and stops at an error.
func (s Settings) ReadRange(ctx context.Context, topic string, start, end []int64, visit func(*TopicRecord) error) error {
	unread := map[int32]int64{}
	for partition, offset := range start {
		if offset < end[partition] {
			unread[int32(partition)] = offset
		}
	}
	if len(unread) == 0 {
		return nil
	}
	reader, err := s.NewTopicReader(TopicRead{Topic: topic, Start: unread, Markers: true})
	if err != nil {
		return err
	}
	defer reader.Close()
	for len(unread) > 0 {
		records, err := reader.Poll(ctx)
		if err != nil {
			return err
		}
		for _, record := range records {
			if record.Offset < end[record.Partition] && !record.Attrs.IsControl() {
				if err := visit(record); err != nil {
					return err
				}
			}
			if record.Offset+1 >= end[record.Partition] {
				delete(unread, record.Partition)
			}
		}
	}
	return nil
}
