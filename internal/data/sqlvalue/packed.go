package sqlvalue

import (
	"unicode/utf8"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/proto/packed"
)

// AppendPacked adds one row of a batch to packed rows, with the values that ToProto gives.
func AppendPacked(dst []byte, b *vector.Batch, row int) ([]byte, error) {
	out, start := packed.BeginRow(dst)
	for _, v := range b.Columns {
		switch kind := v.Type.Kind; {
		case v.IsNull(row):
			out = packed.AppendNull(out)
		case kind == types.KindBigInt || kind == types.KindInt:
			out = packed.AppendInteger(out, v.Ints[row])
		case kind == types.KindString && utf8.Valid(v.Texts[row]):
			out = packed.AppendString(out, v.Texts[row])
		case kind == types.KindBytes:
			out = packed.AppendBytes(out, v.Texts[row])
		case kind == types.KindDouble:
			out = packed.AppendDouble(out, v.Floats[row])
		case kind == types.KindBoolean:
			out = packed.AppendBoolean(out, v.Ints[row] != 0)
		default:
			var err error
			if out, err = packed.AppendValue(out, ToProto(v, row)); err != nil {
				return dst, err
			}
		}
	}
	return packed.EndRow(out, start, b.Meta[row].Flags&vector.Delete != 0), nil
}
