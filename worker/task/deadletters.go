package task

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/sluice-sql/sluice/internal/data/deadletter"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/operator"
)

// deadLetters counts the records that are left out and writes them to the task's output, so that both commit with the task's position.
type deadLetters struct {
	task *Task
	// keeps is false if the records are only counted.
	keeps bool
	// builtIn and chosen are the cluster's topic and the query's own, once they have been used.
	builtIn, chosen *destination
	// direct marks the nodes whose every row comes from one record of the same step.
	direct   map[uint32]bool
	encoders map[*pb.Node]format.Encoder

	letters []letter
	headers []byte
}

type letter struct {
	reason rowerror.Reason
	meta   vector.Meta
	err    error
	holds  string
	record.Record
}

func newDeadLetters(t *Task) *deadLetters {
	d := &deadLetters{
		task: t, keeps: (t.cfg.DeadLetterTopic != "" || t.plan.Settings.GetDeadLetters() != nil) && !discards(t.cfg.Query),
		direct: map[uint32]bool{}, encoders: map[*pb.Node]format.Encoder{},
	}
	for _, node := range t.fragment.Nodes {
		switch node.Operator.(type) {
		case *pb.Node_Scan:
			d.direct[node.Id] = true
		case *pb.Node_Filter, *pb.Node_Project, *pb.Node_Explode, *pb.Node_StreamTableJoin:
			d.direct[node.Id] = d.direct[node.Inputs[0].Node]
		case *pb.Node_Union:
			d.direct[node.Id] = !slices.ContainsFunc(node.Inputs, func(p *pb.Port) bool { return !d.direct[p.Node] })
		}
	}
	return d
}

func (d *deadLetters) add(f operator.Failure) {
	l := letter{reason: f.Reason, meta: f.Meta, err: f.Err, holds: deadletter.HoldsNothing, Record: record.Record{Time: f.Meta.Time, Headers: f.Meta.Headers}}
	if original, ok := d.original(f); ok {
		l.holds, l.Record = deadletter.HoldsRecord, original
	} else if d.keeps {
		if l.Value = d.encode(f.Row); l.Value != nil {
			l.holds = deadletter.HoldsRow
		}
	}
	d.letters = append(d.letters, l)
}

func (d *deadLetters) original(f operator.Failure) (record.Record, bool) {
	if d.direct[f.Row.Node] {
		for _, in := range d.task.inputs {
			if scan, ok := in.(*scanInput); ok && scan.base.node.Id == uint32(f.Meta.Scan) && scan.base.partition.Index == f.Meta.Partition {
				return scan.decodedAt(f.Meta.Offset)
			}
		}
	}
	return record.Record{}, false
}

// encode returns a row as a JSON object, or nil if that cannot be done: its letter then still has the position.
func (d *deadLetters) encode(row operator.Row) []byte {
	if row.Columns == nil {
		return nil
	}
	// A late row may be that of the fragment which sent it.
	node := cmp.Or(d.task.pipeline.Node(row.Node), findNode(d.task.plan, row.Node))
	encoder, known := d.encoders[node]
	if !known {
		// Two columns may have one name.
		columns := slices.Clone(node.GetColumns())
		for i, column := range columns {
			if slices.ContainsFunc(columns[:i], func(c *pb.Field) bool { return c.Name == column.Name }) {
				columns[i] = &pb.Field{Name: column.Name + "#" + strconv.Itoa(i), Type: column.Type}
			}
		}
		encoder, _ = format.NewEncoder(&pb.Serde{Format: pb.Format_FORMAT_JSON, Columns: columns}, nil)
		d.encoders[node] = encoder
	}
	if encoder == nil {
		return nil
	}
	value, _, _ := encoder.Encode(nil, row.Columns, row.Index)
	return value
}

// send deals with the letters in the order of their records. A record gets one, as does a row on which several expressions fail.
func (d *deadLetters) send() {
	if len(d.letters) == 0 {
		return
	}
	compare := func(a, b letter) int {
		order := cmp.Or(cmp.Compare(a.meta.Scan, b.meta.Scan), cmp.Compare(a.meta.Partition, b.meta.Partition), cmp.Compare(a.meta.Offset, b.meta.Offset))
		if order != 0 {
			return order
		}
		return bytes.Compare(a.Value, b.Value)
	}
	slices.SortStableFunc(d.letters, compare)
	t := d.task
	for i := range d.letters {
		l := &d.letters[i]
		if i > 0 && compare(d.letters[i-1], *l) == 0 && (l.holds == deadletter.HoldsRecord || l.reason == rowerror.Expression) {
			continue
		}
		if t.muted() && !t.takeover.letters.concerns(l.meta) {
			continue
		}
		if d.keeps {
			if err := d.keep(l); err != nil {
				t.stopAt(operator.Failure{Meta: l.meta, Err: fmt.Errorf(
					"the record can be neither processed nor kept: raise the topic's max.message.bytes, or give the query ON_ERROR = 'skip'. %w. It was left out because %w", err, l.err)})
				continue
			}
		}
		t.count(&t.problems.Drops, l.reason, l.meta, l.err)
	}
	clear(d.letters)
	d.letters = d.letters[:0]
}

// decodedAt returns a record of the batch that was last decoded.
func (in *scanInput) decodedAt(offset int64) (record.Record, bool) {
	i, found := record.Search(in.decoded, offset)
	if !found && in.chained != nil {
		i = indexOf(in.decoded, offset)
		found = i >= 0
	}
	if !found {
		return record.Record{}, false
	}
	return in.decoded[i], true
}

// releaseUndecoded rejects the records that the input's position has passed. Decoding runs ahead of
// that, and a letter for a record that is still to come would be written again after a restart.
func (in *scanInput) releaseUndecoded() {
	for len(in.undecoded) > 0 && in.passed(in.undecoded[0].Meta.Offset) {
		in.task.reject(in.undecoded[0])
		in.undecoded = in.undecoded[1:]
	}
}
