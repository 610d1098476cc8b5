package task

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"

	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/operator"
)

// The values of a dead letter's header sluice.error.content.
const (
	holdsRecord  = "record"
	holdsRow     = "row"
	holdsNothing = "none"
)

// deadLetters writes a record to the task's output for each error, so that it commits with the task's position.
type deadLetters struct {
	task *Task
	to   *pb.DeadLetters
	// nodes has the fragment's by id. direct marks those whose every row comes from one record of the same step.
	nodes    map[uint32]*pb.Node
	direct   map[uint32]bool
	encoders map[uint32]format.Encoder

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
		task: t, to: t.plan.Settings.DeadLetters,
		nodes: map[uint32]*pb.Node{}, direct: map[uint32]bool{}, encoders: map[uint32]format.Encoder{},
	}
	for _, node := range t.fragment.Nodes {
		d.nodes[node.Id] = node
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

func (d *deadLetters) reject(f operator.Failure) {
	l := letter{reason: f.Reason, meta: f.Meta, err: f.Err, holds: holdsNothing, Record: record.Record{Time: f.Meta.Time, Headers: f.Meta.Headers}}
	if original, ok := d.original(f); ok {
		l.holds, l.Record = holdsRecord, original
	} else if row := d.encode(f.Row); row != nil {
		l.holds, l.Value = holdsRow, row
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
	encoder, known := d.encoders[row.Node]
	if !known {
		// Two columns may have one name.
		columns := slices.Clone(d.nodes[row.Node].Columns)
		for i, column := range columns {
			if slices.ContainsFunc(columns[:i], func(c *pb.Field) bool { return c.Name == column.Name }) {
				columns[i] = &pb.Field{Name: column.Name + "#" + strconv.Itoa(i), Type: column.Type}
			}
		}
		encoder, _ = format.NewEncoder(&pb.Serde{Format: pb.Format_FORMAT_JSON, Columns: columns}, nil)
		d.encoders[row.Node] = encoder
	}
	if encoder == nil {
		return nil
	}
	value, _, _ := encoder.Encode(nil, row.Columns, row.Index)
	return value
}

func (d *deadLetters) step() (bool, error) {
	worked, err := d.task.step()
	// Also after an InputError, since the position that has been reached is then committed.
	for _, in := range d.task.inputs {
		if scan, ok := in.(*scanInput); ok {
			scan.releaseUndecoded()
		}
	}
	d.send()
	return worked, err
}

func (d *deadLetters) flushed() error {
	d.send()
	return nil
}

// send writes the letters in the order of their records, and only the first for each record or row.
func (d *deadLetters) send() {
	compare := func(a, b letter) int {
		order := cmp.Or(cmp.Compare(a.meta.Scan, b.meta.Scan), cmp.Compare(a.meta.Partition, b.meta.Partition), cmp.Compare(a.meta.Offset, b.meta.Offset))
		if order != 0 {
			return order
		}
		return bytes.Compare(a.Value, b.Value)
	}
	slices.SortStableFunc(d.letters, compare)
	for i := range d.letters {
		if i == 0 || compare(d.letters[i-1], d.letters[i]) != 0 {
			d.write(&d.letters[i])
		}
	}
	clear(d.letters)
	d.letters = d.letters[:0]
}

// write stamps the letter with the present time, or retention could remove that of an old record at once.
func (d *deadLetters) write(l *letter) {
	t := d.task
	if d.packHeaders(l); format.CheckSize(len(l.Key)+len(l.Value)+len(d.headers)) != nil {
		l.holds, l.Record = holdsNothing, record.Record{Time: l.Time}
		d.packHeaders(l)
	}
	t.cfg.Output.Write(
		record.Partition{Topic: d.to.Topic, Index: l.meta.Partition % d.to.Partitions},
		&record.Record{Key: l.Key, Value: l.Value, Headers: vector.Headers(d.headers), Time: record.Now})
	t.cfg.Report(l.reason, l.meta, l.err)
}

// packHeaders packs the record's own headers, and then those that describe the error.
func (d *deadLetters) packHeaders(l *letter) {
	d.headers = append(d.headers[:0], l.Headers...)
	add := func(name, value string) { d.headers = vector.AppendHeader(d.headers, name, []byte(value)) }
	add("sluice.error.query", d.task.cfg.Query.Id)
	add("sluice.error.reason", string(l.reason))
	add("sluice.error.message", rowerror.Text(l.err))
	if l.meta.Offset != operator.NoRecord {
		add("sluice.error.topic", ScannedTopic(d.task.plan, l.meta.Scan))
		add("sluice.error.partition", strconv.Itoa(int(l.meta.Partition)))
		add("sluice.error.offset", strconv.FormatInt(l.meta.Offset, 10))
	}
	add("sluice.error.timestamp", strconv.FormatInt(l.Time, 10))
	add("sluice.error.content", l.holds)
}

// decodedAt returns a record of the batch that was last decoded.
func (in *scanInput) decodedAt(offset int64) (record.Record, bool) {
	i, found := slices.BinarySearchFunc(in.decoded, offset, func(r record.Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
	if !found {
		return record.Record{}, false
	}
	return in.decoded[i], true
}

// releaseUndecoded rejects the records that the input's position has passed. Decoding runs ahead of
// that, and a letter for a record that is still to come would be written again after a restart.
func (in *scanInput) releaseUndecoded() {
	for len(in.undecoded) > 0 && in.undecoded[0].Meta.Offset < in.offset() {
		in.task.policy.reject(in.undecoded[0])
		in.undecoded = in.undecoded[1:]
	}
}
