package task

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/javatime"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var (
	errNullKey  = errors.New("a table's record has a null key")
	errNullTime = errors.New("the timestamp column is NULL")
)

// recordDecoder turns the records of a Scan into rows of its batch.
type recordDecoder struct {
	batch     *vector.Batch
	node      *pb.Node
	window    *format.WindowedKeys // nil without windows
	partition int32
	envelope  pb.Envelope
	// key is nil if no key column is read.
	key, value format.Decoder
	// recordType is nil unless the source reads one of its topic's types.
	recordType               format.Decoder
	keyColumns, valueColumns []*vector.Vector
	// keyTexts has the value columns with text from which the query makes a key.
	keyTexts []*vector.Vector
	pseudo   []pseudoColumn
	clock    *timeColumn
}

type pseudoColumn struct {
	*pb.ScanColumn
	out *vector.Vector
}

func newRecordDecoder(node *pb.Node, partition int32, reg registry.Client) (*recordDecoder, error) {
	scan := node.GetScan()
	d := &recordDecoder{
		batch: newBatch(node), node: node, partition: partition, envelope: scan.Topic.Value.GetEnvelope(),
		keyColumns:   make([]*vector.Vector, len(scan.Topic.Key.GetColumns())),
		valueColumns: make([]*vector.Vector, len(scan.Topic.Value.GetColumns())),
	}
	for i, column := range scan.Columns {
		var decoded **vector.Vector
		switch column.Part {
		case pb.ScanColumn_PART_KEY:
			decoded = &d.keyColumns[column.Index]
		case pb.ScanColumn_PART_VALUE:
			decoded = &d.valueColumns[column.Index]
		default:
			d.pseudo = append(d.pseudo, pseudoColumn{column, d.batch.Columns[i]})
			continue
		}
		if *decoded == nil {
			*decoded = d.batch.Columns[i]
		}
		d.batch.Columns[i] = *decoded
	}
	var err error
	if scan.Topic.Window != nil {
		if d.window, err = format.NewWindowedKeys(scan.Topic.Window); err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(d.keyColumns, func(v *vector.Vector) bool { return v != nil }) {
		if d.key, err = format.NewKeyDecoder(scan.Topic.Key, reg); err != nil {
			return nil, err
		}
	}
	if d.value, err = format.NewDecoder(scan.Topic.Value, reg); err != nil {
		return nil, err
	}
	d.recordType = format.NewTypeFilter(scan.Topic.Value, reg)
	d.clock, err = newTimeColumn(scan.Timestamp)
	return d, err
}

// checkKeysOf has the decoder refuse text that is not UTF-8 in the value columns that the plan makes keys of.
func (d *recordDecoder) checkKeysOf(plan *pb.Plan) {
	keys := findKeyColumns(plan)
	for i, column := range d.node.GetScan().Columns {
		v := d.batch.Columns[i]
		isKeyText := column.Part == pb.ScanColumn_PART_VALUE && keys[nodeColumn{d.node.Id, int32(i)}] && v.Type.Contains(types.KindString)
		if isKeyText && !slices.Contains(d.keyTexts, v) {
			d.keyTexts = append(d.keyTexts, v)
		}
	}
}

// KeyError marks a problem with a record's key, as opposed to its value.
type KeyError struct{ Err error }

func (e *KeyError) Error() string { return "the key: " + e.Err.Error() }
func (e *KeyError) Unwrap() error { return e.Err }

// decode fills one row, its Meta even on an error.
func (d *recordDecoder) decode(r *record.Record, row int) (rowerror.Reason, error) {
	// Filled in place, since a copy would have to wait for the stores that made it.
	meta := &d.batch.Meta[row]
	*meta = vector.Meta{}
	meta.Time, meta.Headers, meta.Offset, meta.Partition, meta.Scan = r.Time, r.Headers, r.Offset, d.partition, uint16(d.node.Id)
	// This comes first, as other types may have other keys too.
	if d.recordType != nil && r.Value != nil {
		if err := format.ValueSchemaHeader.Decode(d.recordType, r.Headers, r.Value, nil, row); err != nil {
			return rowerror.Undecodable, err
		}
	}
	key := r.Key
	var start, end int64
	var err error
	if d.window != nil && key != nil {
		if key, start, end, err = d.window.Split(key); err != nil {
			return rowerror.Undecodable, &KeyError{err}
		}
	}
	if key != nil && d.key != nil {
		err = format.KeySchemaHeader.Decode(d.key, r.Headers, key, d.keyColumns, row)
	}
	if key == nil || err != nil {
		if err := d.eventWithoutRow(r, row); err != nil {
			return rowerror.Undecodable, err
		}
		if err != nil && !errors.Is(err, format.ErrNull) {
			return rowerror.Undecodable, &KeyError{err}
		}
		if d.node.Table {
			return rowerror.NullKey, errNullKey
		}
		meta.Flags |= vector.NullKey
	}
	if r.Value == nil {
		if d.envelope == pb.Envelope_ENVELOPE_DEBEZIUM_STREAM {
			return rowerror.NullValue, format.ErrNoRow // It follows a delete, for the sake of compaction.
		}
		meta.Flags |= vector.Delete
	} else if err := format.ValueSchemaHeader.Decode(d.value, r.Headers, r.Value, d.valueColumns, row); err != nil {
		if !errors.Is(err, format.ErrNull) {
			return rowerror.Undecodable, err
		}
		meta.Flags |= vector.Delete
	} else if len(d.keyTexts) > 0 {
		if err := format.CheckKeyText(r.Value, d.keyTexts, row); err != nil {
			return rowerror.Undecodable, fmt.Errorf("a column that the query makes a key of: %w", err)
		}
	}
	if len(d.pseudo) > 0 {
		d.fillPseudo(r, row, start, end)
	}
	if d.clock != nil || meta.Time < 0 {
		if meta.Time, err = d.clock.read(d.batch, row); err != nil {
			return rowerror.BadTimestamp, err
		}
		for _, column := range d.pseudo {
			if column.Part == pb.ScanColumn_PART_ROWTIME {
				column.out.SetInt(row, meta.Time)
			}
		}
	}
	return "", nil
}

// eventWithoutRow returns the error of a change event that is about no one row, and so has no key that fits.
func (d *recordDecoder) eventWithoutRow(r *record.Record, row int) error {
	if d.envelope != pb.Envelope_ENVELOPE_DEBEZIUM_TABLE || r.Value == nil {
		return nil
	}
	err := format.ValueSchemaHeader.Decode(d.value, r.Headers, r.Value, d.valueColumns, row)
	if errors.Is(err, format.ErrTruncate) || errors.Is(err, format.ErrNoRow) || errors.Is(err, registry.ErrUnavailable) {
		return err
	}
	return nil
}

func (d *recordDecoder) fillPseudo(r *record.Record, row int, start, end int64) {
	for _, column := range d.pseudo {
		switch out := column.out; column.Part {
		case pb.ScanColumn_PART_ROWTIME:
			out.SetInt(row, r.Time)
		case pb.ScanColumn_PART_ROWPARTITION:
			out.SetInt(row, int64(d.partition))
		case pb.ScanColumn_PART_ROWOFFSET:
			out.SetInt(row, r.Offset)
		case pb.ScanColumn_PART_WINDOWSTART:
			if r.Key != nil {
				out.SetInt(row, start)
			}
		case pb.ScanColumn_PART_WINDOWEND:
			if r.Key != nil {
				out.SetInt(row, end)
			}
		case pb.ScanColumn_PART_HEADERS:
			setHeaders(out, row, r.Headers)
		case pb.ScanColumn_PART_HEADER:
			for key, value := range r.Headers.All() {
				if key == column.Header {
					setBytes(out, row, value)
				}
			}
		}
	}
}

func setHeaders(out *vector.Vector, row int, headers vector.Headers) {
	entries := out.Children[0]
	first := entries.Len()
	for key, value := range headers.All() {
		i := entries.Grow(1)
		entries.SetValid(i)
		entries.Children[0].SetString(i, key)
		setBytes(entries.Children[1], i, value)
	}
	out.SetSpan(row, first, entries.Len())
}

func setBytes(out *vector.Vector, row int, value []byte) {
	if value == nil {
		out.SetNull(row)
	} else {
		out.SetText(row, value)
	}
}

// timeColumn reads a record's time from a column. A nil one keeps the row's own time.
type timeColumn struct {
	column  int32
	members []int32
	pattern *javatime.Pattern
}

func newTimeColumn(c *pb.TimestampColumn) (column *timeColumn, err error) {
	if c != nil {
		column = &timeColumn{column: c.Column, members: c.Members}
		if c.Pattern != "" {
			column.pattern, err = javatime.Compile(c.Pattern)
		}
	}
	return column, err
}

// find returns the vector that has the time, or else the STRUCT around it that is NULL.
func (c *timeColumn) find(b *vector.Batch, row int) *vector.Vector {
	v := b.Columns[c.column]
	for _, member := range c.members {
		if v.IsNull(row) {
			break
		}
		v = v.Children[member]
	}
	return v
}

func (c *timeColumn) read(b *vector.Batch, row int) (millis int64, err error) {
	millis = b.Meta[row].Time
	if c != nil {
		switch v := c.find(b, row); {
		case v.IsNull(row):
			// A delete has no value to take a time from, and must not be lost for that.
			if b.Meta[row].Flags&vector.Delete == 0 {
				return 0, errNullTime
			}
		case v.Type.Kind != types.KindString:
			millis = v.Ints[row]
		case c.pattern == nil:
			if millis, err = sqlvalue.ParseISO(v.Texts[row], types.KindTimestamp); err != nil {
				return 0, fmt.Errorf("the timestamp column has no TIMESTAMP_FORMAT, and %w", err)
			}
		default:
			if millis, err = c.pattern.ParseMillis(v.Texts[row], time.UTC); err != nil {
				return 0, fmt.Errorf("the timestamp column: %w", err)
			}
		}
	}
	if millis < 0 {
		return 0, fmt.Errorf("the record's time, %d, is negative", millis)
	}
	return millis, nil
}
