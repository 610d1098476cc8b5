package packed

import (
	"bytes"
	"encoding/binary"
	"math"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Decode returns the rows, which share no memory with data. They are allocated together,
// so keeping one keeps the others; their strings stand alone.
func Decode(data []byte) ([]*pb.Row, error) {
	rowCount, valueCount, plain := count(data)
	if !plain {
		var list pb.RowList
		err := proto.Unmarshal(data, &list)
		return list.Rows, err
	}
	rows, rowSlab := make([]*pb.Row, rowCount), make([]pb.Row, rowCount)
	values, valueSlab := make([]*pb.Value, valueCount), make([]pb.Value, valueCount)
	var kinds kinds
	next := 0
	for i := range rows {
		var row []byte
		row, data, _ = field(data, tagRow)
		first := next
		for value, rest, ok := field(row, tagValue); ok; value, rest, ok = field(rest, tagValue) {
			if !kinds.decode(value, &valueSlab[next], rowCount) {
				if err := proto.Unmarshal(value, &valueSlab[next]); err != nil {
					return nil, err
				}
			}
			values[next], next, row = &valueSlab[next], next+1, rest
		}
		rows[i] = &rowSlab[i]
		rows[i].Values, rows[i].Tombstone = values[first:next:next], len(row) > 0
	}
	return rows, nil
}

// field takes the first field off data, if it has the tag and a length.
func field(data []byte, tag byte) (content, rest []byte, ok bool) {
	if len(data) < 2 || data[0] != tag {
		return nil, data, false
	}
	if end := 2 + int(data[1]); data[1] < 0x80 && end <= len(data) {
		return data[2:end], data[end:], true
	}
	content, width := protowire.ConsumeBytes(data[1:])
	if width < 0 {
		return nil, data, false
	}
	return content, data[1+width:], true
}

// count also reports whether the rows are laid out as this package writes them.
func count(data []byte) (rows, values int, plain bool) {
	for ; len(data) > 0; rows++ {
		var row []byte
		if row, data, plain = field(data, tagRow); !plain {
			return 0, 0, false
		}
		for _, rest, ok := field(row, tagValue); ok; _, rest, ok = field(rest, tagValue) {
			values, row = values+1, rest
		}
		if len(row) > 0 && (len(row) != 2 || row[0] != tagTombstone || row[1] != 1) {
			return 0, 0, false
		}
	}
	return rows, values, true
}

// kinds holds spare wrappers of the common kinds of value.
type kinds struct {
	nulls      []pb.Value_Null
	booleans   []pb.Value_Boolean
	integers   []pb.Value_Integer
	doubles    []pb.Value_Double
	decimals   []pb.Value_Decimal
	strings    []pb.Value_String_
	timestamps []pb.Value_Timestamp
	bytes      []pb.Value_Bytes
}

// keep stores a wrapper in a slab, which it renews with n more when it has run out.
func keep[T any](slab *[]T, n int, wrapper T) *T {
	if len(*slab) == 0 {
		*slab = make([]T, n)
	}
	kept := &(*slab)[0]
	*kept, *slab = wrapper, (*slab)[1:]
	return kept
}

// decode reports false for all but one well-formed field of a common kind.
func (k *kinds) decode(data []byte, to *pb.Value, rows int) bool {
	if len(data) < 2 {
		return false
	}
	switch tag := data[0]; tag {
	case tagNull, tagBoolean, tagInteger:
		switch x, width := protowire.ConsumeVarint(data[1:]); {
		case width != len(data)-1:
		case tag == tagInteger:
			to.Kind = keep(&k.integers, rows, pb.Value_Integer{Integer: int64(x)})
		case tag == tagBoolean:
			to.Kind = keep(&k.booleans, rows, pb.Value_Boolean{Boolean: x != 0})
		case x == 0:
			to.Kind = keep(&k.nulls, rows, pb.Value_Null{})
		}
	case tagDouble:
		if len(data) == 9 {
			to.Kind = keep(&k.doubles, rows, pb.Value_Double{Double: math.Float64frombits(binary.LittleEndian.Uint64(data[1:]))})
		}
	case tagBytes:
		if content, rest, ok := field(data, tag); ok && len(rest) == 0 {
			to.Kind = keep(&k.bytes, rows, pb.Value_Bytes{Bytes: bytes.Clone(content)})
		}
	case tagString, tagDecimal, tagTimestamp:
		switch text, rest, ok := field(data, tag); {
		case !ok || len(rest) > 0 || !utf8.Valid(text):
		case tag == tagString:
			to.Kind = keep(&k.strings, rows, pb.Value_String_{String_: string(text)})
		case tag == tagDecimal:
			to.Kind = keep(&k.decimals, rows, pb.Value_Decimal{Decimal: string(text)})
		default:
			to.Kind = keep(&k.timestamps, rows, pb.Value_Timestamp{Timestamp: string(text)})
		}
	}
	return to.Kind != nil
}
