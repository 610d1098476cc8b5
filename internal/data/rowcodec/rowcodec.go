// Package rowcodec is Sluice's own encoding of rows, used in state and shuffles.
// The formats that embed it carry its version.
//
// A row is its values one after another, with no types or names. A value starts with
// a uvarint tag, which is 0 for NULL:
//
//	integers, times, small decimals  tag 2 + zigzag(n), or tag 1 and a big integer
//	big integer                      uvarint(2*length + sign), big-endian magnitude
//	DOUBLE                           tag 1, 8 bytes little-endian
//	STRING, BYTES                    tag 1 + length, the bytes
//	ARRAY, MAP                       tag 1 + count, the elements or key-value pairs
//	STRUCT                           tag 1, the members
//
// Equal values have equal bytes (but for the order of a map's entries) and no encoding
// is a prefix of another, so an encoded row serves as a key. Keys do not sort by value.
package rowcodec

import (
	"encoding/binary"
	"errors"
	"math"
	"math/big"

	"github.com/zeebo/xxh3"

	"github.com/sluice-sql/sluice/internal/base/varint"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
)

// ErrCorrupt says that bytes are not a row of the expected types.
var ErrCorrupt = errors.New("stored row is corrupt")

const (
	tagNull = iota
	tagPresent
	tagSmallInts
)

// Append encodes one row of the columns.
func Append(dst []byte, columns []*vector.Vector, row int) []byte {
	for _, column := range columns {
		// Integers are written here, which saves a call for most values.
		if column.Layout() == vector.LayoutInts && !column.IsNull(row) {
			if tag, small := smallIntTag(column.Ints[row]); small {
				dst = binary.AppendUvarint(dst, tag)
				continue
			}
		}
		dst = AppendValue(dst, column, row)
	}
	return dst
}

func smallIntTag(n int64) (tag uint64, small bool) {
	zigzag := uint64(n<<1 ^ n>>63)
	return zigzag + tagSmallInts, zigzag <= math.MaxUint64-tagSmallInts
}

// Partition returns the task to which a shuffle sends an encoded key.
func Partition(key []byte, partitions int) int32 { return int32(xxh3.Hash(key) % uint64(partitions)) }

// AppendValue encodes one value.
func AppendValue(dst []byte, v *vector.Vector, row int) []byte {
	if v.IsNull(row) {
		return append(dst, tagNull)
	}
	switch v.Layout() {
	case vector.LayoutInts:
		if tag, small := smallIntTag(v.Ints[row]); small {
			return binary.AppendUvarint(dst, tag)
		}
		return appendBig(append(dst, tagPresent), v.Big(row))
	case vector.LayoutFloats:
		f := v.Floats[row]
		if f != f {
			f = math.NaN()
		}
		return binary.LittleEndian.AppendUint64(append(dst, tagPresent), math.Float64bits(f))
	case vector.LayoutTexts:
		text := v.Texts[row]
		return append(binary.AppendUvarint(dst, uint64(len(text))+tagPresent), text...)
	case vector.LayoutSpans:
		span := v.Spans[row]
		dst = binary.AppendUvarint(dst, uint64(span.Len())+tagPresent)
		for i := span.Start; i < span.End; i++ {
			dst = Append(dst, v.Children, int(i))
		}
		return dst
	default:
		return Append(append(dst, tagPresent), v.Children, row)
	}
}

func appendBig(dst []byte, n *big.Int) []byte {
	magnitude := n.Bytes()
	header := uint64(len(magnitude)) << 1
	if n.Sign() < 0 {
		header |= 1
	}
	return append(binary.AppendUvarint(dst, header), magnitude...)
}

// Decode fills one existing row of the columns and returns the bytes after it.
// Text values are views into src.
func Decode(src []byte, columns []*vector.Vector, row int) ([]byte, error) {
	at := 0
	for _, column := range columns {
		// Integers and text are read here, which saves a call for most values.
		switch tag, next := varint.Uint(src, at); {
		case next > len(src):
			return nil, ErrCorrupt
		case column.Layout() == vector.LayoutInts && tag >= tagSmallInts:
			column.SetInt(row, smallInt(tag))
			at = next
		case column.Layout() == vector.LayoutTexts && tag != tagNull && tag-tagPresent <= uint64(len(src)-next):
			at = next + int(tag-tagPresent)
			column.SetText(row, src[next:at:at])
		default:
			rest, err := DecodeValue(src[at:], column, row)
			if err != nil {
				return nil, err
			}
			at = len(src) - len(rest)
		}
	}
	return src[at:], nil
}

func smallInt(tag uint64) int64 {
	zigzag := tag - tagSmallInts
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// DecodeValue fills one existing row of v and returns the bytes after the value.
func DecodeValue(src []byte, v *vector.Vector, row int) ([]byte, error) {
	tag, width := binary.Uvarint(src)
	if width <= 0 {
		return nil, ErrCorrupt
	}
	src = src[width:]
	if tag == tagNull {
		v.SetNull(row)
		return src, nil
	}
	switch v.Layout() {
	case vector.LayoutInts:
		if tag == tagPresent {
			return decodeBig(src, v, row)
		}
		v.SetInt(row, smallInt(tag))
		return src, nil
	case vector.LayoutFloats:
		if len(src) < 8 {
			return nil, ErrCorrupt
		}
		v.SetFloat(row, math.Float64frombits(binary.LittleEndian.Uint64(src)))
		return src[8:], nil
	case vector.LayoutStruct:
		v.SetValid(row)
		return Decode(src, v.Children, row)
	}
	// Every element takes a byte at least, which bounds a corrupt count.
	count := tag - tagPresent
	if count > uint64(len(src)) {
		return nil, ErrCorrupt
	}
	if v.Layout() == vector.LayoutTexts {
		v.SetText(row, src[:count:count])
		return src[count:], nil
	}
	first := v.SetElements(row, int(count))
	for i := range int(count) {
		var err error
		if src, err = Decode(src, v.Children, first+i); err != nil {
			return nil, err
		}
	}
	return src, nil
}

func decodeBig(src []byte, v *vector.Vector, row int) ([]byte, error) {
	header, width := binary.Uvarint(src)
	if width <= 0 || header>>1 > uint64(len(src)-width) {
		return nil, ErrCorrupt
	}
	end := width + int(header>>1)
	n := new(big.Int).SetBytes(src[width:end])
	if header&1 != 0 {
		n.Neg(n)
	}
	switch {
	case v.Type.Kind == types.KindDecimal:
		v.SetBig(row, n)
	case n.IsInt64():
		v.SetInt(row, n.Int64())
	default:
		return nil, ErrCorrupt
	}
	return src[end:], nil
}
