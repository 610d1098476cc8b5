package digest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-faster/jx"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sluice-sql/sluice/bench/dataset"
)

// The values are read here and not by Sluice's own formats, which are among what is checked.

const frameBytes = 5

var errMalformed = errors.New("it does not hold the expected columns")

type decoder struct {
	Layout
	json jx.Decoder
}

func (d *decoder) decodeKey(key []byte) (e decoded, err error) {
	e.weight = 1
	switch {
	case d.KeyIsObject():
		err = d.object(&e, d.Keys, key)
	case len(d.Keys) == 1:
		e.row, e.closing = TextKey(key), bytes.HasPrefix(key, []byte("-"))
	case len(key) < keyBytes:
		err = errors.New("it does not start with a 64-bit integer")
	default:
		id := int64(binary.BigEndian.Uint64(key))
		e.row, e.closing = Key(id), id < 0
	}
	return e, err
}

func (d *decoder) decode(e *decoded, value []byte) (err error) {
	switch d.Format {
	case dataset.Avro:
		e.row, err = d.avro(e.row, value)
	case dataset.Protobuf:
		e.row, err = d.protobuf(e.row, value)
	default:
		err = d.object(e, d.Columns, value)
	}
	return err
}

// object reads JSON, whose fields must be the columns in order, in any case.
func (d *decoder) object(e *decoded, columns []Column, value []byte) error {
	d.json.ResetBytes(value)
	err := d.json.ObjBytes(func(field *jx.Decoder, name []byte) error {
		if len(columns) == 0 || !strings.EqualFold(string(name), columns[0].Name) {
			return fmt.Errorf("unexpected field %q", string(name))
		}
		column := columns[0]
		columns = columns[1:]
		switch {
		case field.Next() == jx.Null:
			e.row = e.row.null()
			return field.Null()
		case column.Nested:
			return e.nested(field)
		case column.Text:
			text, err := field.StrBytes()
			e.row = e.row.Text(text)
			return err
		}
		number, err := field.Raw()
		if err != nil {
			return err
		}
		whole, fraction, _ := bytes.Cut(number, []byte("."))
		unscaled, err := strconv.ParseInt(string(whole)+string(fraction), 10, 64)
		e.row = e.row.Decimal(unscaled, len(fraction))
		e.closing = e.closing || unscaled < 0
		if column.Name == "bids" || column.Name == "sold" || column.Name == "orders" {
			e.weight = unscaled
		}
		return err
	})
	if err == nil && len(columns) > 0 {
		return errMalformed
	}
	return err
}

func (e *decoded) nested(value *jx.Decoder) error {
	switch value.Next() {
	case jx.Object:
		return value.ObjBytes(func(field *jx.Decoder, name []byte) error {
			e.row = e.row.Text(bytes.ToLower(name))
			return e.nested(field)
		})
	case jx.Array:
		return value.Arr(e.nested)
	case jx.String:
		text, err := value.StrBytes()
		e.row = e.row.Text(text)
		return err
	}
	number, err := value.Raw()
	if err != nil {
		return err
	}
	double, err := strconv.ParseFloat(string(number), 64)
	e.row = e.row.Double(double)
	return err
}

// avro reads a record whose fields are all ["null", T].
func (d *decoder) avro(row Row, value []byte) (Row, error) {
	rest := value[min(frameBytes, len(value)):]
	for _, column := range d.Columns {
		if len(rest) == 0 {
			return 0, errMalformed
		}
		if rest[0] == 0 {
			row, rest = row.null(), rest[1:]
			continue
		}
		n, size := binary.Varint(rest[1:])
		if size <= 0 {
			return 0, errMalformed
		}
		switch rest = rest[1+size:]; {
		case !column.Text:
			row = row.Int(n)
		case n < 0 || n > int64(len(rest)):
			return 0, errMalformed
		default:
			row, rest = row.Text(rest[:n]), rest[n:]
		}
	}
	if len(rest) > 0 {
		return 0, errMalformed
	}
	return row, nil
}

// protobuf reads a file's first message, whose fields are numbered from 1 and absent when zero.
func (d *decoder) protobuf(row Row, value []byte) (Row, error) {
	rest := value[min(frameBytes+1, len(value)):]
	for i, column := range d.Columns {
		var text []byte
		var n uint64
		if number, _, tag := protowire.ConsumeTag(rest); tag > 0 && int(number) == i+1 {
			var size int
			if column.Text {
				text, size = protowire.ConsumeBytes(rest[tag:])
			} else {
				n, size = protowire.ConsumeVarint(rest[tag:])
			}
			if size < 0 {
				return 0, errMalformed
			}
			rest = rest[tag+size:]
		}
		if column.Text {
			row = row.Text(text)
		} else {
			row = row.Int(int64(n))
		}
	}
	if len(rest) > 0 {
		return 0, errMalformed
	}
	return row, nil
}
