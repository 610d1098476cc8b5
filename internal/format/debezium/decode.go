package debezium

import (
	"errors"
	"fmt"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

// Compile returns a format's decoder of a layout.
type Compile func(codec.Layout) (codec.Decoder, error)

// decoder has the format read an event into one row of its own, and copies from that.
type decoder struct {
	layout  codec.Layout
	stream  bool
	compile Compile
	// The rest is set by the first Decode, which tells the wanted columns.
	// event has the operation, the new row, and the other fields that are wanted.
	// old has the old row, and is read only for the few events that need it.
	event, old *reader
	places     []place
}

// The first columns of the event's reader.
const opAt, afterAt = 0, 1

// place says where a wanted column is read to.
type place struct {
	column int
	// at is a member of the row, or else a column of the event's reader.
	at    int
	ofRow bool
	// mayBeUnavailable is false for a column that cannot hold Debezium's placeholder.
	mayBeUnavailable bool
}

// NewDecoder returns a decoder of change events. A table's gives [codec.ErrNull] for a delete,
// [ErrTruncate] for a truncate and [codec.ErrNoRow] for a message. A stream's gives a row for each event.
func NewDecoder(layout codec.Layout, stream bool, compile Compile) codec.Decoder {
	return &decoder{layout: layout, stream: stream, compile: compile}
}

func (d *decoder) prepare(columns []*vector.Vector) (err error) {
	// The lower-case names match exactly, which leaves the upper-case ones to the user's columns.
	row, rowEncoding := types.Struct(), codec.Encoding{Members: []codec.Encoding{}}
	fields := []types.Field{opAt: {Name: "op", Type: types.String}, afterAt: {Name: "after", Type: row}}
	encodings := make([]codec.Encoding, len(fields))
	noPrefix := d.stream && declaresEvent(d.layout.Columns)
	d.places = nil
	for c, column := range d.layout.Columns {
		if columns[c] == nil {
			continue
		}
		field, encoding := eventField(column, noPrefix), d.layout.Encoding.Member(c)
		p := place{column: c, ofRow: field == "", mayBeUnavailable: (field == "" || isRow(field)) && canBeUnavailable(column.Type)}
		if p.ofRow {
			p.at, row.Fields, rowEncoding.Members = len(row.Fields), append(row.Fields, column), append(rowEncoding.Members, encoding)
		} else {
			if !isRow(field) {
				encoding = codec.Encoding{} // The user's unit is that of the table's columns, and not of ts_ms.
			}
			p.at, fields, encodings = len(fields), append(fields, types.Field{Name: field, Type: column.Type}), append(encodings, encoding)
		}
		d.places = append(d.places, p)
	}
	encodings[afterAt] = rowEncoding
	if d.old, err = newReader(d.compile, []types.Field{{Name: "before", Type: row}}, []codec.Encoding{rowEncoding}); err != nil {
		return err
	}
	d.event, err = newReader(d.compile, fields, encodings)
	return err
}

func (d *decoder) Decode(data []byte, columns []*vector.Vector, row int) error {
	if d.event == nil {
		if err := d.prepare(columns); err != nil {
			return err
		}
	}
	if err := d.event.read(data); err != nil {
		return err
	}
	image, err := d.rowOfEvent(data)
	if err != nil {
		return err
	}
	for _, p := range d.places {
		holder := d.event.columns
		if p.ofRow {
			holder = image.Children
		}
		from := holder[p.at]
		if p.mayBeUnavailable && isUnavailable(from, 0) {
			if from, err = d.unchanged(data, p); err != nil {
				return err
			}
		}
		columns[p.column].Copy(row, from, 0)
	}
	return nil
}

// rowOfEvent returns the row that the event which was just read is about. It may be NULL on a stream.
func (d *decoder) rowOfEvent(data []byte) (*vector.Vector, error) {
	var op []byte
	if v := d.event.columns[opAt]; !v.IsNull(0) {
		op = v.Texts[0]
	}
	after := d.event.columns[afterAt]
	switch string(op) {
	case "r", "c", "u":
		if after.IsNull(0) {
			return nil, fmt.Errorf("the change event has the operation %s, but no row in after", op)
		}
		return after, nil
	case "d":
		if !d.stream {
			return nil, codec.ErrNull
		}
		return d.old.columns[0], d.old.read(data)
	case "t":
		if !d.stream {
			return nil, ErrTruncate
		}
	case "m":
		if !d.stream {
			return nil, codec.ErrNoRow
		}
	default:
		return nil, unknownOperation(op)
	}
	return after, nil
}

var errUnavailable = errors.New("it has Debezium's placeholder for a large value that did not change, and not the value: " +
	"have the database send it, in PostgreSQL with ALTER TABLE ... REPLICA IDENTITY FULL, or leave the column out of the query")

// unchanged returns the value of a column that the new row has a placeholder for, if the old row has it.
func (d *decoder) unchanged(data []byte, p place) (*vector.Vector, error) {
	if p.ofRow {
		if err := d.old.read(data); err != nil {
			return nil, err
		}
		// An old row with just the key has NULL or an empty value here, which is never a large one.
		if old := d.old.columns[0].Children[p.at]; !isEmpty(old, 0) && !isUnavailable(old, 0) {
			return old, nil
		}
	}
	return nil, codec.InField(d.layout.Columns[p.column].Name, errUnavailable)
}

// reader holds some fields of one event.
type reader struct {
	decoder codec.Decoder
	columns []*vector.Vector
}

func newReader(compile Compile, fields []types.Field, encodings []codec.Encoding) (*reader, error) {
	decoder, err := compile(codec.Layout{Columns: fields, Encoding: codec.Encoding{Members: encodings}})
	if err != nil {
		return nil, err
	}
	return &reader{decoder, vector.NewColumns(types.Of(fields))}, nil
}

func (r *reader) read(data []byte) error {
	for _, v := range r.columns {
		v.Reset(1)
	}
	return r.decoder.Decode(data, r.columns, 0)
}

// keyDecoder refuses a table's key that lacks a column, where rows would otherwise share the key NULL.
type keyDecoder struct {
	codec.Decoder
	columns []types.Field
}

// NewKeyDecoder returns a decoder that needs a value for each of the layout's columns.
func NewKeyDecoder(layout codec.Layout, compile Compile) (codec.Decoder, error) {
	decoder, err := compile(layout)
	return &keyDecoder{decoder, layout.Columns}, err
}

func (d *keyDecoder) Decode(data []byte, columns []*vector.Vector, row int) error {
	if err := d.Decoder.Decode(data, columns, row); err != nil {
		return err
	}
	for c, v := range columns {
		if v != nil && v.IsNull(row) {
			return fmt.Errorf("it has no value for %s: the PRIMARY KEY must be that of the database's table", d.columns[c].Name)
		}
	}
	return nil
}
