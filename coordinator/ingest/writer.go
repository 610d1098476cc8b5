package ingest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Writer writes batches, laid out as a sink's input, to one topic. It serves one goroutine.
type Writer struct {
	topic   *kafka.Topic
	out     *kafka.TopicWriter
	encoder *format.RecordEncoder
	// lastSize is the bytes of the last batch, a guess at the next.
	lastSize int
}

// badRow is a row that cannot be written.
type badRow struct {
	row int
	error
}

// NewWriter returns a writer to an existing topic. The caller must close it.
func (s *Service) NewWriter(ctx context.Context, layout *pb.Topic) (*Writer, error) {
	topic, err := s.Kafka.ExistingTopic(ctx, layout.Name)
	if err != nil {
		return nil, err
	}
	layout = proto.CloneOf(layout)
	layout.Partitions = topic.Partitions()
	// Writing with the subjects' own schemas registers no new version, and keeps the bytes of keys.
	for _, serde := range []**pb.Serde{&layout.Key, &layout.Value} {
		if *serde, err = format.Adopt(ctx, s.Registry, *serde); err != nil {
			return nil, err
		}
	}
	w := &Writer{topic: topic}
	if w.encoder, err = format.NewRecordEncoder(layout, s.Registry); err != nil {
		return nil, err
	}
	w.out, err = s.Writers.Acquire(topic)
	return w, err
}

// Close releases the writer. Records that have been sent are still written.
func (w *Writer) Close() { w.out.Release() }

// Topic describes the topic as it was when the writer was made.
func (w *Writer) Topic() *kafka.Topic { return w.topic }

// Send starts to write what Encode returned. The end of ctx cancels the records that have not been sent yet.
func (w *Writer) Send(ctx context.Context, records []kafka.TopicRecord) *kafka.PendingWrite {
	return w.out.Send(ctx, records)
}

// write starts to write all of the batch's rows, or none if one is a badRow. The batch is free on return.
func (w *Writer) write(ctx context.Context, batch *vector.Batch) (*kafka.PendingWrite, error) {
	records, err := w.Encode(batch)
	if err != nil {
		return nil, err
	}
	return w.Send(ctx, records), nil
}

// Encode returns a record for each of the batch's rows.
func (w *Writer) Encode(batch *vector.Batch) ([]kafka.TopicRecord, error) {
	records := make([]kafka.TopicRecord, len(batch.Sel))
	buffer, size := make([]byte, 0, w.lastSize), 0
	// Rows with no key stay together, and so in order, within a batch.
	unkeyed := rand.Int32N(w.topic.Partitions())
	for i, row := range batch.Sel {
		var record format.Record
		var err error
		if buffer, err = w.encoder.Encode(buffer, batch, int(row), &record); errors.Is(err, registry.ErrUnavailable) {
			return nil, err
		} else if err != nil {
			return nil, badRow{i, err}
		}
		bytes := len(record.Key) + len(record.Value) + len(batch.Meta[row].Headers)
		if bytes > limits.RecordBytes {
			return nil, badRow{i, fmt.Errorf("the record has %d bytes, more than the limit of %d", bytes, limits.RecordBytes)}
		}
		if millis := batch.Meta[row].Time; millis > kafka.LatestWritableTime {
			return nil, badRow{i, fmt.Errorf("ROWTIME %d is past the year 2262: it must be in milliseconds", millis)}
		}
		size += bytes
		if record.Partition == format.AnyPartition {
			record.Partition = unkeyed
		}
		records[i] = kafka.TopicRecord{Key: record.Key, Value: record.Value, Partition: record.Partition, Timestamp: time.UnixMilli(batch.Meta[row].Time)}
		for key, value := range batch.Meta[row].Headers.All() {
			records[i].Headers = append(records[i].Headers, kafka.TopicHeader{Key: key, Value: value})
		}
	}
	w.lastSize = size
	return records, nil
}
