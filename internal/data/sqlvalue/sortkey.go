package sqlvalue

import (
	"encoding/binary"

	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// AppendInOrder encodes a value that may be NULL, so that bytes.Compare follows a key of ORDER BY.
func AppendInOrder(dst []byte, v *vector.Vector, row int, key *pb.SortKey) []byte {
	const nullFirst, value, nullLast = 0, 1, 2
	switch null := v.IsNull(row); {
	case null && key.NullsFirst:
		return append(dst, nullFirst)
	case null:
		return append(dst, nullLast)
	}
	start := len(dst) + 1
	dst = AppendSortKey(append(dst, value), v, row)
	for at := start; key.Descending && at < len(dst); at++ {
		dst[at] = ^dst[at]
	}
	return dst
}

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
