package sqlvalue

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
)

// Compare orders two values of one kind that are neither NULL nor nested.
func Compare(a *vector.Vector, i int, b *vector.Vector, j int) int {
	switch a.Type.Kind {
	case types.KindDouble:
		return CompareDoubles(a.Floats[i], b.Floats[j])
	case types.KindDecimal:
		return decimal.At(a, i).Cmp(decimal.At(b, j))
	case types.KindString:
		return CompareStrings(a.Texts[i], b.Texts[j])
	case types.KindBytes:
		// Java's bytes are signed.
		return slices.CompareFunc(a.Texts[i], b.Texts[j], func(x, y byte) int { return cmp.Compare(int8(x), int8(y)) })
	default:
		return cmp.Compare(a.Ints[i], b.Ints[j])
	}
}

// CompareDoubles is a total order, in which -0 is below 0 and NaN is above all else.
func CompareDoubles(a, b float64) int { return cmp.Compare(doubleRank(a), doubleRank(b)) }

func doubleRank(f float64) int64 {
	if math.IsNaN(f) {
		return math.MaxInt64
	}
	n := int64(math.Float64bits(f))
	return n ^ int64(uint64(n>>63)>>1)
}

// CompareStrings orders UTF-8 text by UTF-16 unit, as Java does.
func CompareStrings(a, b []byte) int {
	for i := range min(len(a), len(b)) {
		x, y := a[i], b[i]
		if x == y {
			continue
		}
		// Characters past U+FFFF (first byte 0xF0 and up) are surrogates, which sort below U+E000 (0xEE).
		if min(x, y) >= 0xEE && (x >= 0xF0) != (y >= 0xF0) {
			return cmp.Compare(y, x)
		}
		return cmp.Compare(x, y)
	}
	return cmp.Compare(len(a), len(b))
}

// Equal reports whether two values of one shape are the same. Two NULLs are equal,
// and the order of a map's entries does not count.
func Equal(a *vector.Vector, i int, b *vector.Vector, j int) bool {
	if a.IsNull(i) || b.IsNull(j) {
		return a.IsNull(i) && b.IsNull(j)
	}
	switch a.Type.Kind {
	case types.KindString, types.KindBytes:
		return bytes.Equal(a.Texts[i], b.Texts[j])
	case types.KindArray:
		x, y := a.Spans[i], b.Spans[j]
		equal := x.Len() == y.Len()
		for k := 0; equal && k < x.Len(); k++ {
			equal = Equal(a.Children[0], int(x.Start)+k, b.Children[0], int(y.Start)+k)
		}
		return equal
	case types.KindMap:
		return a.Spans[i].Len() == b.Spans[j].Len() && bytes.Equal(AppendKey(nil, a, i), AppendKey(nil, b, j))
	case types.KindStruct:
		for c := range a.Children {
			if !Equal(a.Children[c], i, b.Children[c], j) {
				return false
			}
		}
		return true
	default:
		return Compare(a, i, b, j) == 0
	}
}

// AppendKey encodes a value as rowcodec.AppendValue does, but with the entries of maps sorted,
// so that two values of one type have the same bytes exactly when they are Equal.
func AppendKey(dst []byte, v *vector.Vector, row int) []byte {
	if !v.Type.IsNested() || v.IsNull(row) {
		return rowcodec.AppendValue(dst, v, row)
	}
	if v.Type.Kind == types.KindStruct {
		return appendKeys(append(dst, 1), v.Children, row)
	}
	span := v.Spans[row]
	dst = binary.AppendUvarint(dst, uint64(span.Len())+1)
	if v.Type.Kind == types.KindArray {
		for i := span.Start; i < span.End; i++ {
			dst = AppendKey(dst, v.Children[0], int(i))
		}
		return dst
	}
	entries := make([][]byte, span.Len())
	for k := range entries {
		entries[k] = appendKeys(nil, v.Children, int(span.Start)+k)
	}
	slices.SortFunc(entries, bytes.Compare)
	for _, entry := range entries {
		dst = append(dst, entry...)
	}
	return dst
}

func appendKeys(dst []byte, columns []*vector.Vector, row int) []byte {
	for _, column := range columns {
		dst = AppendKey(dst, column, row)
	}
	return dst
}

// MapOrder returns the child rows of a MAP value, in the memory of rows. They are in the order of
// a Java HashMap that was sized for its entries, as ksqlDB's are when it reads JSON.
func MapOrder(rows []int32, v *vector.Vector, row int) []int32 {
	span := v.Spans[row]
	buckets := uint32(4)
	for span.Len() > int(buckets/4*3) {
		buckets *= 2
	}
	rows = rows[:0]
	for i := span.Start; i < span.End; i++ {
		rows = append(rows, i)
	}
	bucket := func(i int32) uint32 {
		hash := javaHash(v.Children[0], int(i))
		return (hash ^ hash>>16) & (buckets - 1)
	}
	slices.SortFunc(rows, func(i, j int32) int { return cmp.Or(cmp.Compare(bucket(i), bucket(j)), cmp.Compare(i, j)) })
	return rows
}

// javaHash is hashCode for strings and integers. Other keys stay in the order in which they came.
func javaHash(v *vector.Vector, row int) (hash uint32) {
	switch {
	case v.IsNull(row):
	case v.Type.Kind == types.KindInt:
		hash = uint32(v.Ints[row])
	case v.Type.Kind == types.KindBigInt:
		hash = uint32(v.Ints[row] ^ v.Ints[row]>>32)
	case v.Type.Kind == types.KindString:
		for text := v.Texts[row]; len(text) > 0; {
			r, width := utf8.DecodeRune(text)
			if utf16.RuneLen(r) == 2 {
				high, low := utf16.EncodeRune(r)
				hash, r = 31*hash+uint32(high), low
			}
			hash, text = 31*hash+uint32(r), text[width:]
		}
	}
	return hash
}
