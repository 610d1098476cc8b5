package wasm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/function"
)

// A column of n values is n bytes that are 1 for NULL, and then, with numbers in little-endian order:
//
//	BOOLEAN, integers, times, DOUBLE  n values of 8 bytes
//	STRING, BYTES, DECIMAL (as text)  n lengths of 4 bytes, and all the bytes
//	ARRAY, MAP                        n counts of 4 bytes, and a column of all the elements, or of the keys and then the values
//	STRUCT                            a column for each member

var order = binary.LittleEndian

// absent stands for the row of a member whose STRUCT is NULL.
const absent = -1

func isText(t *types.Type) bool {
	return t.Kind == types.KindDecimal || vector.LayoutOf(t) == vector.LayoutTexts
}

// isFixed reports whether each value of a type takes 8 bytes.
func isFixed(t *types.Type) bool { return !isText(t) && !t.IsNested() }

// extend adds n zeros to dst, and also returns them.
func extend(dst []byte, n int) (all, added []byte) {
	all = append(dst, make([]byte, n)...)
	return all, all[len(dst):]
}

// appendColumn encodes some rows of a vector.
func appendColumn(dst []byte, v *vector.Vector, rows []int32) []byte {
	dst, nulls := extend(dst, len(rows))
	for i, row := range rows {
		if row == absent || v.IsNull(int(row)) {
			nulls[i] = 1
		}
	}
	switch {
	case isText(v.Type):
		return appendTexts(dst, v, rows, nulls)
	case v.Type.IsNested():
		return appendNested(dst, v, rows, nulls)
	}
	dst, values := extend(dst, 8*len(rows))
	isDouble := v.Layout() == vector.LayoutFloats
	for i, row := range rows {
		switch {
		case nulls[i] != 0:
		case isDouble:
			order.PutUint64(values[8*i:], math.Float64bits(v.Floats[row]))
		default:
			order.PutUint64(values[8*i:], uint64(v.Ints[row]))
		}
	}
	return dst
}

func appendTexts(dst []byte, v *vector.Vector, rows []int32, nulls []byte) []byte {
	lengthsAt := len(dst)
	dst, _ = extend(dst, 4*len(rows))
	for i, row := range rows {
		start := len(dst)
		switch {
		case nulls[i] != 0:
		case v.Type.Kind == types.KindDecimal:
			dst = decimal.At(v, int(row)).Append(dst)
		default:
			dst = append(dst, v.Texts[row]...)
		}
		order.PutUint32(dst[lengthsAt+4*i:], uint32(len(dst)-start))
	}
	return dst
}

func appendNested(dst []byte, v *vector.Vector, rows []int32, nulls []byte) []byte {
	inner := make([]int32, 0, len(rows))
	for i, row := range rows {
		switch isStruct := v.Layout() == vector.LayoutStruct; {
		case isStruct && nulls[i] != 0:
			inner = append(inner, absent)
		case isStruct:
			inner = append(inner, row)
		case nulls[i] != 0:
			dst = order.AppendUint32(dst, 0)
		default:
			dst = order.AppendUint32(dst, uint32(v.Spans[row].Len()))
			inner = appendRange(inner, v.Spans[row])
		}
	}
	for _, child := range v.Children {
		dst = appendColumn(dst, child, inner)
	}
	return dst
}

func appendRange(rows []int32, span vector.Span) []int32 {
	for row := span.Start; row < span.End; row++ {
		rows = append(rows, row)
	}
	return rows
}

var errMalformedResult = errors.New("the function's result is malformed")

// reader decodes a module's response, in which it trusts nothing.
type reader struct {
	rest []byte
	// elements counts those of arrays and maps.
	elements int
}

func (r *reader) take(n int) ([]byte, error) {
	if n > len(r.rest) {
		return nil, errMalformedResult
	}
	b := r.rest[:n]
	r.rest = r.rest[n:]
	return b, nil
}

// failure is an error that a function has returned for a row of its batch.
type failure struct {
	index int
	err   error
}

// failures reads the start of a response.
func (r *reader) failures(failures []failure, rows int) ([]failure, error) {
	count, err := r.take(4)
	if err != nil || int(order.Uint32(count)) > rows {
		return nil, errMalformedResult
	}
	for range order.Uint32(count) {
		header, err := r.take(8)
		if err != nil || int(order.Uint32(header)) >= rows {
			return nil, errMalformedResult
		}
		message, err := r.take(int(order.Uint32(header[4:])))
		if err != nil {
			return nil, err
		}
		failures = append(failures, failure{int(order.Uint32(header)), errors.New(printable(message))})
	}
	return failures, nil
}

// column sets some rows of a vector to copies of the next column's values.
func (r *reader) column(v *vector.Vector, rows []int32) error {
	width := 4
	if isFixed(v.Type) {
		width = 8
	} else if v.Layout() == vector.LayoutStruct {
		width = 0
	}
	fixed, err := r.take((1 + width) * len(rows))
	if err != nil {
		return err
	}
	switch nulls, values := fixed[:len(rows)], fixed[len(rows):]; {
	case isFixed(v.Type):
		err = setNumbers(v, rows, nulls, values)
	case isText(v.Type):
		err = r.texts(v, rows, nulls, values)
	case v.Layout() == vector.LayoutSpans:
		err = r.collections(v, rows, nulls, values)
	default:
		err = r.structs(v, rows, nulls)
	}
	return err
}

// bounds returns the range of a type that is held as an integer.
func bounds(t *types.Type) (least, greatest int64) {
	switch t.Kind {
	case types.KindBoolean:
		return 0, 1
	case types.KindInt, types.KindDate:
		return math.MinInt32, math.MaxInt32
	case types.KindTime:
		return 0, sqlvalue.DayMillis - 1
	default:
		return math.MinInt64, math.MaxInt64
	}
}

func setNumbers(v *vector.Vector, rows []int32, nulls, values []byte) error {
	least, greatest := bounds(v.Type)
	isDouble := v.Layout() == vector.LayoutFloats
	for i, row := range rows {
		switch n := int64(order.Uint64(values[8*i:])); {
		case nulls[i] != 0:
			v.SetNull(int(row))
		case isDouble:
			v.SetFloat(int(row), math.Float64frombits(uint64(n)))
		case n < least || n > greatest:
			return fmt.Errorf("the function's result %d is out of range for %s", n, v.Type)
		default:
			v.SetInt(int(row), n)
		}
	}
	return nil
}

func (r *reader) texts(v *vector.Vector, rows []int32, nulls, lengths []byte) error {
	for i, row := range rows {
		text, err := r.take(int(order.Uint32(lengths[4*i:])))
		switch {
		case err != nil:
		case nulls[i] != 0:
			v.SetNull(int(row))
		case len(text) > limits.GeneratedBytes:
			err = function.ErrTooLong
		case v.Type.Kind == types.KindDecimal:
			err = setDecimal(v, int(row), text)
		case v.Type == types.String && !utf8.Valid(text):
			err = errors.New("the function's result is not UTF-8")
		default:
			v.CopyText(int(row), text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func setDecimal(v *vector.Vector, row int, text []byte) error {
	n, err := decimal.Parse(text)
	if err != nil {
		return fmt.Errorf("the function's result: %w", err)
	}
	return n.Store(v, row, decimal.HalfUp)
}

func (r *reader) structs(v *vector.Vector, rows []int32, nulls []byte) error {
	if err := r.children(v, rows); err != nil {
		return err
	}
	for i, row := range rows {
		if v.SetValid(int(row)); nulls[i] != 0 {
			v.Clear(int(row))
		}
	}
	return nil
}

func (r *reader) children(v *vector.Vector, rows []int32) error {
	for _, child := range v.Children {
		if err := r.column(child, rows); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) collections(v *vector.Vector, rows []int32, nulls, counts []byte) error {
	total := 0
	for i := range rows {
		total += int(order.Uint32(counts[4*i:]))
	}
	if r.elements += total; r.elements > limits.GeneratedElements {
		return function.ErrTooMany
	}
	if total*leastBytes(v.Children) > len(r.rest) {
		return errMalformedResult
	}
	inner := make([]int32, 0, total)
	for i, row := range rows {
		v.SetElements(int(row), int(order.Uint32(counts[4*i:])))
		if inner = appendRange(inner, v.Spans[row]); nulls[i] != 0 {
			v.SetNull(int(row))
		}
	}
	if err := r.children(v, inner); err != nil {
		return err
	}
	if v.Type.Kind == types.KindMap && slices.ContainsFunc(rows, func(row int32) bool { return repeatsKey(v.Children[0], v.Spans[row]) }) {
		return errors.New("the function's result is a MAP that has a key twice")
	}
	return nil
}

// leastBytes is what one row of the columns takes at least. It keeps a false count from taking memory.
func leastBytes(columns []*vector.Vector) (n int) {
	for _, v := range columns {
		if v.Layout() == vector.LayoutStruct {
			n += 1 + leastBytes(v.Children)
		} else {
			n += 1 + 4
		}
	}
	return n
}

func repeatsKey(keys *vector.Vector, span vector.Span) bool {
	seen := map[string]bool{}
	var key []byte
	for row := span.Start; row < span.End; row++ {
		key = sqlvalue.AppendKey(key[:0], keys, int(row))
		seen[string(key)] = true
	}
	return len(seen) < span.Len()
}
