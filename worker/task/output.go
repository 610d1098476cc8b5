package task

import (
	"errors"
	"fmt"

	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/operator"
	"github.com/sluice-sql/sluice/worker/shuffle"
)

type sink struct {
	topic *pb.Topic
	to    *destination
	// now is the time by which its rules are applied to a batch.
	now     int64
	encoder *format.RecordEncoder
	headers format.HeaderEncoder
	clock   *timeColumn
	table   *tableSink // nil for a stream
	scratch []byte
	// written counts its records, and newest is the latest of their times.
	written, newest int64
	// encoded and record are filled for each row in place: a copy would wait for the stores that made it.
	encoded format.Record
	record  record.Record
}

type shuffleOutput struct {
	*shuffle.Writer
	node *pb.Node
	// awaited says that the readers merge by time. They need progress for that, or to pass it on to other queries.
	awaited, sendsProgress, preload bool
}

// wanted returns nil if the readers have no use for progress.
func (o *shuffleOutput) wanted(progress *pb.ShuffleProgress) *pb.ShuffleProgress {
	if !o.sendsProgress {
		return nil
	}
	return progress
}

func (t *Task) openOutputs() error {
	for _, node := range t.fragment.Nodes {
		switch op := node.Operator.(type) {
		case *pb.Node_Sink:
			encoder, err := format.NewRecordEncoder(op.Sink.Topic, t.cfg.Registry)
			if err != nil {
				return err
			}
			clock, err := newTimeColumn(op.Sink.Timestamp)
			if err != nil {
				return err
			}
			t.sinks[node.Id] = &sink{topic: op.Sink.Topic, encoder: encoder, clock: clock, scratch: []byte{}}
			t.sinks[node.Id].headers.Written = op.Sink.Headers
			t.sinks[node.Id].to = t.destination(op.Sink.Topic.Name, record.DefaultBatchBytes)
			if t.sinks[node.Id].table, err = t.newTableSink(node); err != nil {
				return err
			}
		case *pb.Node_ShuffleWrite:
			edge := t.plan.Shuffles[op.ShuffleWrite.Shuffle]
			to := t.plan.Fragments[edge.ToFragment]
			writer := shuffle.NewWriter(shuffle.WriterConfig{
				Node: op.ShuffleWrite, Topic: t.cfg.ShuffleTopic(edge.Id), Sender: t.cfg.Partition, Partitions: to.Partitions,
				Columns: len(edge.Columns), Widenings: edge.Widenings, Output: t.cfg.Output, Broadcast: edge.Broadcast, Table: node.Table,
				// A block may end with a table's row and the one that it replaces.
				RowBytes: func() int { return t.rowLimit(t.cfg.ShuffleTopic(edge.Id), 2) },
				Refuse: func(b *vector.Batch, row int, err error) {
					refused := operator.Row{Node: t.pipeline.Node(node.Id).Inputs[0].Node, Columns: b.Columns, Index: row}
					t.reject(operator.Failure{Reason: rowerror.Unwritable, Meta: b.Meta[row], Err: err, Row: refused})
				},
			})
			awaited, chain := !edge.Feedback && Ordered(to), t.cfg.Query.Chain
			passedOn := chain.GetProgressTopic() != "" && (!edge.Feedback || chain.EveryUpdate)
			t.writers = append(t.writers, &shuffleOutput{writer, node, awaited, awaited || passedOn, edge.Preload})
			if edge.Broadcast {
				// A step's output stays as large as any other's.
				t.cfg.BatchRows = max(t.cfg.BatchRows/int(to.Partitions), 1)
			}
		}
	}
	return nil
}

func (t *Task) emit(end *pb.Node, b *vector.Batch) error {
	if s := t.sinks[end.Id]; s != nil {
		if t.muted() && s.table == nil {
			return nil
		}
		// An earlier form of the fragment has its own.
		s.headers.Written = end.GetSink().Headers
		return t.write(s, end.Inputs[0].Node, b)
	}
	t.recordsOut += int64(len(b.Sel))
	for _, w := range t.writers {
		if w.node.Id == end.Id {
			return w.Write(b)
		}
	}
	return t.cfg.Deliver(b)
}

// write takes the rows of the node input.
func (t *Task) write(s *sink, input uint32, b *vector.Batch) error {
	s.now = t.rulesTime()
	for _, row := range b.Sel {
		reason, err := t.writeRow(s, b, int(row))
		if err == nil {
			if s.table != nil && s.table.count > 0 {
				s.table.setRefused(b, int(row), false)
			}
			continue
		}
		err = t.refuse(reason, b.Meta[row], err, operator.Row{Node: input, Columns: b.Columns, Index: int(row)})
		if err == nil && s.table != nil {
			err = t.noteRefused(s, b, int(row))
		}
		if err != nil {
			return fmt.Errorf("writing to %s: %w", s.topic.Name, err)
		}
	}
	return nil
}

func (t *Task) writeRow(s *sink, b *vector.Batch, row int) (rowerror.Reason, error) {
	millis, err := s.clock.read(b, row)
	if err != nil {
		return rowerror.BadTimestamp, err
	}
	if s.table != nil && len(s.topic.GetKey().GetColumns()) == 1 && b.Columns[0].IsNull(row) {
		return rowerror.NullKey, errNullKey
	}
	encoded, r := &s.encoded, &s.record
	if s.scratch, err = s.encoder.Encode(s.scratch[:0], b, row, encoded); err != nil {
		return rowerror.Unwritable, err
	}
	if s.table != nil && (encoded.Key == nil || s.table.key != nil) {
		if err := s.table.checkKey(encoded.Key, b, row); isSchemaTrouble(err) {
			return rowerror.Unwritable, err
		} else if err != nil {
			return rowerror.Unwritable, refusal{s.topic.Name, err}
		}
	}
	r.Key, r.Value, r.Time = encoded.Key, encoded.Value, millis
	if r.Headers, err = s.headers.Encode(b.Meta[row].Headers, b.Columns, row); err != nil {
		return rowerror.Unwritable, err
	}
	if err := t.admit(s.to, r, s.now); err != nil {
		return rowerror.Unwritable, refusal{s.topic.Name, err}
	}
	to := record.Partition{Topic: s.topic.Name, Index: encoded.Partition}
	if to.Index == format.AnyPartition {
		// Records without keys keep the order that they had in their partition.
		to.Index = t.cfg.Partition % max(s.topic.Partitions, 1)
	}
	if rows := t.takeover.rows; rows != nil {
		rows.note(r)
	}
	if !t.muted() {
		t.send(s, to, r)
	}
	return "", nil
}

func (t *Task) send(s *sink, to record.Partition, r *record.Record) {
	t.recordsOut++
	s.written, s.newest = s.written+1, max(s.newest, r.Time)
	t.cfg.Output.Write(to, r)
}

// refusal is the error of a record that breaks its topic's rules.
type refusal struct {
	topic string
	err   error
}

func (r refusal) Error() string { return fmt.Sprintf("topic %s: %v", r.topic, r.err) }

// refuse rejects a row that cannot be written, or returns the error if that stops the task.
// No setting of the session stops it for a refusal or a value that is too large.
func (t *Task) refuse(reason rowerror.Reason, meta vector.Meta, err error, row operator.Row) error {
	settings := t.plan.Settings
	if isSchemaTrouble(err) ||
		reason == rowerror.Unwritable && settings.GetFailOnWriteError() && !format.Oversized(err) && !errors.As(err, new(refusal)) ||
		reason == rowerror.BadTimestamp && settings.GetFailOnBadTimestamp() && !t.strict() {
		return err
	}
	t.reject(operator.Failure{Reason: reason, Meta: meta, Err: err, Row: row})
	return nil
}

// isSchemaTrouble reports whether an encoder's error says nothing about the row.
func isSchemaTrouble(err error) bool {
	return errors.Is(err, registry.ErrUnavailable) || errors.Is(err, format.ErrSchema)
}
