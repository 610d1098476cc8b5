// Package kafkafmt is the KAFKA format: one column as Kafka's own serializers write it.
// INT is 4 bytes, BIGINT and DOUBLE are 8, all big-endian; STRING is UTF-8; BYTES are as they are.
package kafkafmt

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

// Check reports whether the format can hold the columns.
func Check(layout codec.Layout) error {
	if len(layout.Columns) > 1 {
		return fmt.Errorf("it holds one column, not %d", len(layout.Columns))
	}
	for _, column := range layout.Columns {
		switch column.Type.Kind {
		case types.KindInt, types.KindBigInt, types.KindDouble, types.KindString, types.KindBytes:
		default:
			return fmt.Errorf("it holds only INT, BIGINT, DOUBLE, STRING and BYTES, but there is %s", column)
		}
	}
	return nil
}

// Decoder reads one column. It has no state.
type Decoder struct{}

// Decode implements [codec.Decoder].
func (Decoder) Decode(data []byte, columns []*vector.Vector, row int) error {
	v := columns[0]
	if v == nil {
		return nil
	}
	switch kind := v.Type.Kind; {
	case kind == types.KindString:
		v.SetText(row, codec.ValidText(data))
	case kind == types.KindBytes:
		v.SetText(row, data)
	case len(data) != width(kind):
		return fmt.Errorf("a KAFKA %s has %d bytes, not %d", kind, width(kind), len(data))
	case kind == types.KindDouble:
		v.SetFloat(row, math.Float64frombits(binary.BigEndian.Uint64(data)))
	case len(data) == 4:
		v.SetInt(row, int64(int32(binary.BigEndian.Uint32(data))))
	default:
		v.SetInt(row, int64(binary.BigEndian.Uint64(data)))
	}
	return nil
}

func width(kind types.Kind) int {
	if kind == types.KindInt {
		return 4
	}
	return 8
}

// Write is the format's [codec.Writer].
func Write(dst []byte, columns []*vector.Vector, row int) ([]byte, error) {
	switch v := columns[0]; {
	case v.Type.Kind == types.KindString:
		return append(dst, codec.ValidText(v.Texts[row])...), nil
	case v.Type.Kind == types.KindBytes:
		return append(dst, v.Texts[row]...), nil
	case v.Type.Kind == types.KindDouble:
		return binary.BigEndian.AppendUint64(dst, math.Float64bits(v.Floats[row])), nil
	case width(v.Type.Kind) == 4:
		return binary.BigEndian.AppendUint32(dst, uint32(v.Ints[row])), nil
	default:
		return binary.BigEndian.AppendUint64(dst, uint64(v.Ints[row])), nil
	}
}
