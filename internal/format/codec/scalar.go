package codec

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
)

// DefaultPrecision is the precision of a decimal whose schema states none.
const DefaultPrecision = 64

// numberRoom fits the text of any integer or double.
const numberRoom = 32

// Converts reports whether a scalar that a schema types as from can be read into a column
// of kind to: integers widen, times are integers, and all but BYTES become STRING.
func Converts(from, to types.Kind) bool {
	short := from == types.KindInt || from == types.KindDate || from == types.KindTime
	integer := short || from == types.KindBigInt || from == types.KindTimestamp
	switch to {
	case from:
		return true
	case types.KindString:
		return from != types.KindBytes && from < types.KindArray
	case types.KindInt:
		return short
	case types.KindBigInt:
		return integer
	case types.KindDate, types.KindTime, types.KindTimestamp, types.KindDecimal:
		return from == types.KindInt || from == types.KindBigInt
	case types.KindDouble:
		return from == types.KindInt || from == types.KindBigInt || from == types.KindDecimal
	default:
		return false
	}
}

// Reads is Converts for a reader, which can also check each value. So an INT column goes on taking those that fit once a schema has a long.
func Reads(from, to types.Kind) bool {
	return Converts(from, to) || from == types.KindBigInt && to == types.KindInt
}

// Writes reports whether every value of a scalar column can be written to a field that a schema types as field.
func Writes(column, field *types.Type) bool {
	switch {
	case column.Kind == types.KindDecimal && field.Kind == types.KindDecimal:
		return column.Scale <= field.Scale && column.Precision-column.Scale <= field.Precision-field.Scale
	case column.Kind == field.Kind:
		return true
	case field.Kind == types.KindInt || field.Kind == types.KindBigInt:
		return Converts(column.Kind, field.Kind)
	}
	return false
}

// Mismatch is the error for a value that a column cannot take, or the other way round.
func Mismatch(found string, t *types.Type) error {
	return fmt.Errorf("%s does not match the type %s", found, t)
}

// ErrTooManyDigits means that rounding has carried a decimal past the precision that its schema promises to readers.
var ErrTooManyDigits = errors.New("the decimal has more digits than its schema's precision")

// CheckPrecision returns ErrTooManyDigits unless the number fits.
func CheckPrecision(n decimal.Number, precision int) error {
	if !n.Fits(precision) {
		return fmt.Errorf("%w of %d: CAST the column to a wider DECIMAL", ErrTooManyDigits, precision)
	}
	return nil
}

// DecimalType returns the type of a schema's decimal.
func DecimalType(precision, scale int) (*types.Type, error) {
	if precision == 0 {
		precision = DefaultPrecision
	}
	if scale < 0 || scale > precision || precision > limits.DecimalDigits {
		return nil, fmt.Errorf("a decimal of precision %d and scale %d is out of range: the limit is %d digits", precision, scale, limits.DecimalDigits)
	}
	return types.Decimal(precision, scale), nil
}

// SetInteger stores an integer in a column of any type that it converts to.
func SetInteger(v *vector.Vector, row int, n int64) error {
	switch v.Type.Kind {
	case types.KindInt, types.KindDate:
		if n != int64(int32(n)) {
			return fmt.Errorf("%d is out of the range of %s", n, v.Type)
		}
	case types.KindTime:
		if n < 0 || n >= sqlvalue.DayMillis {
			return fmt.Errorf("%d is not a number of milliseconds within a day", n)
		}
	case types.KindDouble:
		v.SetFloat(row, float64(n))
		return nil
	case types.KindDecimal:
		return decimal.New(n, 0).Store(v, row, decimal.Exact)
	case types.KindString:
		v.SetText(row, v.Arena.Keep(strconv.AppendInt(v.Arena.Tail(numberRoom), n, 10)))
		return nil
	default:
	}
	v.SetInt(row, n)
	return nil
}

// SetBool stores a boolean in a BOOLEAN or STRING column.
func SetBool(v *vector.Vector, row int, b bool) {
	if v.Type.Kind == types.KindString {
		v.SetString(row, strconv.FormatBool(b))
	} else {
		v.SetBool(row, b)
	}
}

// SetDouble stores a double in a DOUBLE or STRING column.
func SetDouble(v *vector.Vector, row int, f float64) {
	if v.Type.Kind == types.KindString {
		v.SetText(row, v.Arena.Keep(sqlvalue.AppendDouble(v.Arena.Tail(numberRoom), f)))
	} else {
		v.SetFloat(row, f)
	}
}

// SetFloat stores a float, given as its bits, in a DOUBLE or STRING column. As text it has a float's few digits.
func SetFloat(v *vector.Vector, row int, bits uint32) {
	f := float64(math.Float32frombits(bits))
	if v.Type.Kind == types.KindString {
		f, _ = strconv.ParseFloat(View(strconv.AppendFloat(v.Arena.Tail(numberRoom), f, 'g', -1, 32)), 64) // It parses its own output.
	}
	SetDouble(v, row, f)
}

// DecimalFrom reads an unscaled value in two's complement.
func DecimalFrom(unscaled []byte, scale int) (decimal.Number, error) {
	// A byte holds more than two digits, so this refuses nothing that could fit.
	if len(unscaled) > limits.DecimalDigits || scale > limits.DecimalDigits || scale < -limits.DecimalDigits {
		return decimal.Number{}, fmt.Errorf("a decimal has more than the limit of %d digits", limits.DecimalDigits)
	}
	return decimal.FromBytes(unscaled, scale), nil
}

// SetDecimal stores an unscaled value in two's complement in a DECIMAL, DOUBLE or STRING column.
func SetDecimal(v *vector.Vector, row int, unscaled []byte, scale int) error {
	n, err := DecimalFrom(unscaled, scale)
	if err != nil {
		return err
	}
	switch v.Type.Kind {
	case types.KindDouble:
		v.SetFloat(row, n.Float64())
	case types.KindString:
		v.SetText(row, v.Arena.Keep(n.Append(v.Arena.Tail(numberRoom))))
	default:
		return n.Store(v, row, decimal.Exact)
	}
	return nil
}

// ParseScalar stores the text of a number, a time or BYTES, as JSON strings and DELIMITED fields spell them.
func (e *Encoding) ParseScalar(text []byte, v *vector.Vector, row int) error {
	switch v.Type.Kind {
	case types.KindDouble:
		f, err := strconv.ParseFloat(View(sqlvalue.Trim(text)), 64)
		if err != nil {
			return Mismatch(Quote(text), v.Type)
		}
		v.SetFloat(row, f)
	case types.KindDecimal:
		n, err := decimal.Parse(text)
		if err != nil {
			return err
		}
		return n.Store(v, row, decimal.Exact)
	case types.KindBytes:
		encoding := base64.StdEncoding
		if len(text)%4 != 0 {
			encoding = base64.RawStdEncoding
		}
		raw, err := encoding.AppendDecode(v.Arena.Tail(len(text)), text)
		if err != nil {
			return fmt.Errorf("BYTES must be base64: %w", err)
		}
		v.SetText(row, v.Arena.Keep(raw))
	default:
		// The usual ISO forms are told by one byte, since a failed ParseInt allocates.
		if len(text) > 4 && (text[4] == '-' || text[2] == ':') && v.Type.IsTemporal() {
			return SetISO(v, row, text)
		}
		n, err := strconv.ParseInt(View(text), 10, 64)
		switch {
		case err == nil:
			return e.SetInteger(v, row, n)
		case v.Type.IsTemporal():
			return SetISO(v, row, text)
		}
		return Mismatch(Quote(text), v.Type)
	}
	return nil
}

// SetISO stores ISO 8601 text in a DATE, TIME or TIMESTAMP column.
func SetISO(v *vector.Vector, row int, text []byte) error {
	n, err := sqlvalue.ParseISO(text, v.Type.Kind)
	if err == nil {
		v.SetInt(row, n)
	}
	return err
}

// Quote shows the start of a text in an error.
func Quote(text []byte) string { return fmt.Sprintf("%.40q", text) }
