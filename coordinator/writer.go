package coordinator

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// writeTimeout is how long Kafka may take to acknowledge a batch of inserted rows.
const writeTimeout = 15 * time.Second

// writer writes batches, laid out as a sink's input, to one topic. It serves one goroutine.
type writer struct {
	c        *Coordinator
	producer *producer
	encoder  *format.RecordEncoder
	// lastSize is the bytes of the last batch, a guess at the next.
	lastSize int
}

// badRow is a row that cannot be written.
type badRow struct {
	row int
	error
}

func (c *Coordinator) newWriter(ctx context.Context, layout *pb.Topic) (*writer, error) {
	topic, err := c.existingTopic(ctx, layout.Name)
	if err != nil {
		return nil, err
	}
	layout = proto.CloneOf(layout)
	layout.Partitions = topic.Partitions()
	// Writing with the subjects' own schemas registers no new version, and keeps the bytes of keys.
	for _, serde := range []**pb.Serde{&layout.Key, &layout.Value} {
		if *serde, err = format.Adopt(ctx, c.config.Registry, *serde); err != nil {
			return nil, err
		}
	}
	w := &writer{c: c}
	if w.encoder, err = format.NewRecordEncoder(layout, c.config.Registry); err != nil {
		return nil, err
	}
	w.producer, err = c.producers.borrow(c.config.Kafka, topic)
	return w, err
}

func (w *writer) close() { w.c.producers.giveBack(w.producer) }

// write starts to write all of the batch's rows, or none if one is a badRow. The batch is free on return.
func (w *writer) write(ctx context.Context, batch *vector.Batch) (*pendingWrite, error) {
	records, err := w.encode(batch)
	if err != nil {
		return nil, err
	}
	return w.send(ctx, records), nil
}

func (w *writer) encode(batch *vector.Batch) ([]kgo.Record, error) {
	records := make([]kgo.Record, len(batch.Sel))
	buffer, size := make([]byte, 0, w.lastSize), 0
	// Rows with no key stay together, and so in order, within a batch.
	unkeyed := rand.Int32N(w.producer.topic.Partitions())
	for i, row := range batch.Sel {
		var record format.Record
		var err error
		if buffer, err = w.encoder.Encode(buffer, batch, int(row), &record); errors.Is(err, registry.ErrUnavailable) {
			return nil, err
		} else if err != nil {
			return nil, badRow{i, err}
		}
		bytes := len(record.Key) + len(record.Value)
		if bytes > limits.RecordBytes {
			return nil, badRow{i, fmt.Errorf("the record has %d bytes, more than the limit of %d", bytes, limits.RecordBytes)}
		}
		size += bytes
		if record.Partition == format.AnyPartition {
			record.Partition = unkeyed
		}
		records[i] = kgo.Record{Key: record.Key, Value: record.Value, Partition: record.Partition, Timestamp: time.UnixMilli(batch.Meta[row].Time)}
	}
	w.lastSize = size
	return records, nil
}

func (w *writer) send(ctx context.Context, records []kgo.Record) *pendingWrite {
	pending := &pendingWrite{rows: len(records), done: make(chan struct{}), writer: w}
	pending.remaining.Store(int64(len(records)))
	if len(records) == 0 {
		close(pending.done)
	}
	acknowledge := pending.acknowledge
	for i := range records {
		w.producer.Produce(ctx, &records[i], acknowledge)
	}
	return pending
}

// pendingWrite is a batch on its way to Kafka.
type pendingWrite struct {
	writer    *writer
	rows      int
	remaining atomic.Int64
	failure   atomic.Pointer[error]
	done      chan struct{}
}

func (p *pendingWrite) acknowledge(_ *kgo.Record, err error) {
	if err != nil {
		failure := err
		p.failure.CompareAndSwap(nil, &failure)
	}
	if p.remaining.Add(-1) == 0 {
		close(p.done)
	}
}

// wait returns nil once Kafka has every row. After an error it may have some.
func (p *pendingWrite) wait(ctx context.Context) error {
	topic := p.writer.producer.topic.Name
	select {
	case <-p.done:
		if err := p.failure.Load(); err != nil {
			return fmt.Errorf("cannot write to topic %s: %w", topic, *err)
		}
		return nil
	case <-time.After(writeTimeout):
		return fmt.Errorf("%w at %s to write to topic %s", kafka.ErrUnreachable, p.writer.c.config.Kafka.Address(), topic)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Coordinator) insertValues(ctx context.Context, at syntax.Node, insert *plan.Insert) error {
	w, err := c.newWriter(ctx, insert.Topic)
	if err != nil {
		return err
	}
	defer w.close()
	pending, err := w.write(ctx, insert.Batch)
	if errors.As(err, &badRow{}) {
		return syntax.Errorf(at, "%w", err)
	} else if err != nil {
		return err
	}
	return pending.wait(ctx)
}
