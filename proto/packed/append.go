// Package packed writes and reads packed rows: the protobuf encoding of a pb.RowList.
// It gives the same results as the protobuf library at a fraction of the cost, since it needs
// no reflection and allocates by the batch. Packed rows can be joined by appending their bytes.
package packed

import (
	"encoding/binary"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// The field numbers and wire types of RowList, Row and Value.
const (
	tagRow       = 1<<3 | byte(protowire.BytesType)
	tagValue     = 1<<3 | byte(protowire.BytesType)
	tagTombstone = 2<<3 | byte(protowire.VarintType)

	tagNull      = 1<<3 | byte(protowire.VarintType)
	tagBoolean   = 2<<3 | byte(protowire.VarintType)
	tagInteger   = 3<<3 | byte(protowire.VarintType)
	tagDouble    = 4<<3 | byte(protowire.Fixed64Type)
	tagDecimal   = 5<<3 | byte(protowire.BytesType)
	tagString    = 6<<3 | byte(protowire.BytesType)
	tagBytes     = 7<<3 | byte(protowire.BytesType)
	tagTimestamp = 10<<3 | byte(protowire.BytesType)
)

// BeginRow starts a row. Append its values, and then call EndRow with start.
func BeginRow(dst []byte) (out []byte, start int) { return append(dst, tagRow, 0), len(dst) + 2 }

// EndRow finishes the row that BeginRow started.
func EndRow(dst []byte, start int, tombstone bool) []byte {
	if tombstone {
		dst = append(dst, tagTombstone, 1)
	}
	return setLength(dst, start)
}

// setLength writes the length of dst[start:] in the byte before it, and makes room if that is too little.
func setLength(dst []byte, start int) []byte {
	size := len(dst) - start
	if size < 0x80 {
		dst[start-1] = byte(size)
		return dst
	}
	var length [binary.MaxVarintLen64]byte
	return slices.Replace(dst, start-1, start, length[:binary.PutUvarint(length[:], uint64(size))]...)
}

// AppendNull adds a NULL to a row.
func AppendNull(dst []byte) []byte { return append(dst, tagValue, 2, tagNull, 0) }

// AppendBoolean adds a BOOLEAN to a row.
func AppendBoolean(dst []byte, x bool) []byte {
	return append(dst, tagValue, 2, tagBoolean, byte(protowire.EncodeBool(x)))
}

// AppendInteger adds an INT or a BIGINT to a row.
func AppendInteger(dst []byte, x int64) []byte {
	return protowire.AppendVarint(append(dst, tagValue, byte(1+protowire.SizeVarint(uint64(x))), tagInteger), uint64(x))
}

// AppendDouble adds a DOUBLE to a row.
func AppendDouble(dst []byte, x float64) []byte {
	return protowire.AppendFixed64(append(dst, tagValue, 9, tagDouble), math.Float64bits(x))
}

// AppendString adds a STRING, which must be UTF-8, to a row.
func AppendString[T string | []byte](dst []byte, x T) []byte { return appendSized(dst, tagString, x) }

// AppendBytes adds a BYTES value to a row.
func AppendBytes(dst, x []byte) []byte { return appendSized(dst, tagBytes, x) }

func appendSized[T string | []byte](dst []byte, tag byte, x T) []byte {
	dst = protowire.AppendVarint(append(dst, tagValue), uint64(1+protowire.SizeBytes(len(x))))
	return append(protowire.AppendVarint(append(dst, tag), uint64(len(x))), x...)
}

// AppendValue adds any value to a row. It fails for text that is not UTF-8.
func AppendValue(dst []byte, value *pb.Value) ([]byte, error) {
	out, err := proto.MarshalOptions{}.MarshalAppend(append(dst, tagValue, 0), value)
	if err != nil {
		return dst, err
	}
	return setLength(out, len(dst)+2), nil
}

// AppendRow adds a whole row, or after an error nothing.
func AppendRow(dst []byte, row *pb.Row) ([]byte, error) {
	out, start := BeginRow(dst)
	for _, value := range row.GetValues() {
		var err error
		if out, err = AppendValue(out, value); err != nil {
			return dst, err
		}
	}
	return EndRow(out, start, row.GetTombstone()), nil
}

// Truncate returns up to limit of the rows that this package wrote, and how many that is.
func Truncate(rows []byte, limit int64) (kept []byte, n int64) {
	rest := rows
	for ; n < limit; n++ {
		_, after, ok := field(rest, tagRow)
		if !ok {
			break
		}
		rest = after
	}
	return rows[:len(rows)-len(rest)], n
}
