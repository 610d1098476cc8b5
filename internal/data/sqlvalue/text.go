// Package sqlvalue reads, writes and compares single values of any type, in place in their
// vectors. It has no state. Text that it stores is copied into the vector unless noted.
package sqlvalue

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"strconv"

	"github.com/sluice-sql/sluice/internal/base/digits"
	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
)

// AppendText writes a value as CAST AS STRING does. NULL is "null" and BYTES are base64.
func AppendText(dst []byte, v *vector.Vector, row int) []byte {
	if v.IsNull(row) {
		return append(dst, "null"...)
	}
	switch v.Type.Kind {
	case types.KindBoolean:
		return strconv.AppendBool(dst, v.Ints[row] != 0)
	case types.KindDouble:
		return AppendDouble(dst, v.Floats[row])
	case types.KindDecimal:
		return decimal.At(v, row).Append(dst)
	case types.KindString:
		return append(dst, v.Texts[row]...)
	case types.KindBytes:
		return base64.StdEncoding.AppendEncode(dst, v.Texts[row])
	case types.KindDate:
		return AppendDate(dst, v.Ints[row])
	case types.KindTime:
		return AppendTime(dst, v.Ints[row])
	case types.KindTimestamp:
		return AppendTimestamp(dst, v.Ints[row])
	case types.KindArray:
		return appendArray(dst, v, row)
	case types.KindMap:
		return appendMap(dst, v, row)
	case types.KindStruct:
		return appendStruct(dst, v, row)
	default:
		return strconv.AppendInt(dst, v.Ints[row], 10)
	}
}

func appendArray(dst []byte, v *vector.Vector, row int) []byte {
	dst = append(dst, '[')
	span := v.Spans[row]
	for i := span.Start; i < span.End; i++ {
		if i > span.Start {
			dst = append(dst, ", "...)
		}
		dst = AppendText(dst, v.Children[0], int(i))
	}
	return append(dst, ']')
}

func appendMap(dst []byte, v *vector.Vector, row int) []byte {
	dst = append(dst, '{')
	var buffer [16]int32
	for k, i := range MapOrder(buffer[:0], v, row) {
		if k > 0 {
			dst = append(dst, ", "...)
		}
		dst = append(AppendText(dst, v.Children[0], int(i)), '=')
		dst = AppendText(dst, v.Children[1], int(i))
	}
	return append(dst, '}')
}

func appendStruct(dst []byte, v *vector.Vector, row int) []byte {
	dst = append(dst, "Struct{"...)
	start := len(dst)
	for i, member := range v.Children {
		if member.IsNull(row) {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = append(append(dst, v.Type.Fields[i].Name...), '=')
		dst = AppendText(dst, member, row)
	}
	return append(dst, '}')
}

// AppendDouble writes f as Java does: 4.0, but 1.0E7 and 2.5E-4 outside [0.001, 10^7).
func AppendDouble(dst []byte, f float64) []byte {
	size := math.Abs(f)
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size == 0 || size >= 1e-3 && size < 1e7:
		return digits.AppendDouble(dst, f)
	}
	var buffer [32]byte
	text := strconv.AppendFloat(buffer[:0], f, 'E', -1, 64)
	if bytes.IndexByte(text, '.') < 0 {
		text = strconv.AppendFloat(buffer[:0], f, 'E', 1, 64)
	}
	sign := bytes.IndexByte(text, 'E') + 1
	dst = append(dst, text[:sign]...)
	if text[sign] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, bytes.TrimLeft(text[sign+1:], "0")...)
}

// Trim strips spaces and control characters from both ends, as Java's trim does.
func Trim(text []byte) []byte {
	for len(text) > 0 && text[0] <= ' ' {
		text = text[1:]
	}
	for len(text) > 0 && text[len(text)-1] <= ' ' {
		text = text[:len(text)-1]
	}
	return text
}

// ParseText sets a row as CAST from STRING does. A STRING row becomes a view of text.
func ParseText(text []byte, v *vector.Vector, row int) error {
	if v.Type.Kind == types.KindString {
		v.SetText(row, text)
		return nil
	}
	text = Trim(text)
	switch v.Type.Kind {
	case types.KindBoolean:
		value, ok := ParseBoolean(text)
		if !ok {
			return invalid(text, v.Type)
		}
		v.SetBool(row, value)
	case types.KindInt, types.KindBigInt:
		n, err := strconv.ParseInt(string(text), 10, 64)
		if err != nil {
			return invalid(text, v.Type)
		}
		return SetInteger(v, row, n)
	case types.KindDouble:
		f, err := strconv.ParseFloat(string(text), 64)
		if err != nil || math.IsNaN(f) || math.IsInf(f, 0) || bytes.IndexByte(text, '_') >= 0 {
			return invalid(text, v.Type)
		}
		v.SetFloat(row, f)
	case types.KindDecimal:
		n, err := decimal.Parse(text)
		if err != nil {
			return err
		}
		return n.Store(v, row, decimal.HalfUp)
	case types.KindBytes:
		data, err := base64.RawStdEncoding.AppendDecode(v.Arena.Tail(len(text)), bytes.TrimRight(text, "="))
		if err != nil {
			return fmt.Errorf("%w: expected base64", invalid(text, v.Type))
		}
		v.SetText(row, v.Arena.Keep(data))
	case types.KindDate, types.KindTime, types.KindTimestamp:
		n, err := parseTemporal(text, v.Type.Kind)
		if err != nil {
			return err
		}
		v.SetInt(row, n)
	default:
		return invalid(text, v.Type)
	}
	return nil
}

// ParseBoolean reads 1, 0, or a leading part of true, yes, false or no, in any case.
func ParseBoolean(text []byte) (value, ok bool) {
	starts := func(word string) bool {
		return len(text) > 0 && len(text) <= len(word) && text[0]|0x20 == word[0] && bytes.EqualFold(text, []byte(word[:len(text)]))
	}
	value = starts("true") || starts("yes") || starts("1")
	return value, value || starts("false") || starts("no") || starts("0")
}

// SetInteger sets an INT or BIGINT row, and fails if n is out of the type's range.
func SetInteger(v *vector.Vector, row int, n int64) error {
	if v.Type.Kind == types.KindInt && n != int64(int32(n)) {
		return fmt.Errorf("%d is out of range for %s", n, v.Type)
	}
	v.SetInt(row, n)
	return nil
}

func invalid(text []byte, t *types.Type) error {
	return fmt.Errorf("%.64q is not a valid %s", string(text), t)
}
