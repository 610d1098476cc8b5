package sqlvalue

import (
	"encoding/binary"

	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
)

// AppendSortKey encodes a value that is neither NULL nor nested, so that bytes.Compare orders
// values of one type as Compare does. No encoding is a prefix of another.
func AppendSortKey(dst []byte, v *vector.Vector, row int) []byte {
	switch kind := v.Type.Kind; {
	case kind == types.KindDouble:
		return appendOrdered(dst, doubleRank(v.Floats[row]))
	case kind == types.KindDecimal && v.Type.Precision > decimal.SmallDigits:
		n := decimal.At(v, row).Big()
		magnitude := n.Bytes()
		for i := 0; n.Sign() < 0 && i < len(magnitude); i++ {
			magnitude[i] = ^magnitude[i]
		}
		return append(appendOrdered(dst, int64(n.Sign()*len(magnitude))), magnitude...)
	case kind == types.KindString || kind == types.KindBytes:
		for _, c := range v.Texts[row] {
			if kind == types.KindBytes {
				c ^= 0x80
			} else if c == 0xEE || c == 0xEF {
				c += 0x10 // see CompareStrings
			}
			if dst = append(dst, c); c == 0 {
				dst = append(dst, 1)
			}
		}
		return append(dst, 0, 0)
	default:
		return appendOrdered(dst, v.Ints[row])
	}
}

func appendOrdered(dst []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(n)^1<<63)
}
