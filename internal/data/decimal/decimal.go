// Package decimal is exact arithmetic on DECIMAL values.
//
// A Number is an immutable value, safe to share. While its unscaled value fits a machine
// integer, nothing here allocates; past that it moves to math/big. Read one from a vector
// with At or from text with Parse, and write it back with Store.
package decimal

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/sluice-sql/sluice/internal/base/digits"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
)

// SmallDigits is the number of digits that always fit a machine integer.
const SmallDigits = 18

// ErrDivisionByZero is the failure of a zero divisor.
var ErrDivisionByZero = errors.New("division by zero")

// Pow10 returns 10^n for n from 0 to SmallDigits.
func Pow10(n int) int64 { return int64(digits.Pow10(n)) }

// bigTens has the powers of ten for the precisions that databases and registries use.
var bigTens = func() (powers [80]*big.Int) {
	powers[0] = big.NewInt(1)
	for i := 1; i < len(powers); i++ {
		powers[i] = new(big.Int).Mul(powers[i-1], big.NewInt(10))
	}
	return powers
}()

// bigPow10 returns 10^n, which the caller must not change.
func bigPow10(n int) *big.Int {
	if n < len(bigTens) {
		return bigTens[n]
	}
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

// Number is unscaled * 10^-scale. The zero value is 0.
type Number struct {
	small int64    // never vector.Wide, so that it can be negated
	large *big.Int // set only if the value does not fit small
	scale int
}

// New returns unscaled * 10^-scale.
func New(unscaled int64, scale int) Number {
	if unscaled == vector.Wide {
		return Number{large: big.NewInt(unscaled), scale: scale}
	}
	return Number{small: unscaled, scale: scale}
}

// FromBig returns unscaled * 10^-scale. The argument must not change afterwards.
func FromBig(unscaled *big.Int, scale int) Number {
	if unscaled.IsInt64() {
		return New(unscaled.Int64(), scale)
	}
	return Number{large: unscaled, scale: scale}
}

// At returns a row of a DECIMAL, INT or BIGINT vector, which must not be NULL.
func At(v *vector.Vector, row int) Number {
	if n := v.Ints[row]; n != vector.Wide {
		return Number{small: n, scale: v.Type.Scale}
	}
	return Number{large: v.Big(row), scale: v.Type.Scale}
}

// Store sets a row of a DECIMAL vector to n at the vector's scale, or one of an INT or BIGINT vector to
// n's whole part. It fails if that is out of range, or if the mode is Exact and a DECIMAL needs rounding.
func (n Number) Store(v *vector.Vector, row int, mode Rounding) error {
	if v.Type.Kind != types.KindDecimal {
		whole, fits := n.Int64()
		if !fits || v.Type.Kind == types.KindInt && whole != int64(int32(whole)) {
			return fmt.Errorf("%s is out of range for %s", n, v.Type)
		}
		v.SetInt(row, whole)
		return nil
	}
	m, exact := n.Round(v.Type.Scale, mode)
	switch {
	case !exact && mode == Exact:
		return fmt.Errorf("%s does not fit %s without rounding", n, v.Type)
	case !m.Fits(v.Type.Precision):
		return fmt.Errorf("%s has too many digits for %s", n, v.Type)
	case m.large != nil:
		v.SetBig(row, m.large)
	default:
		v.SetInt(row, m.small)
	}
	return nil
}

// Scale returns the number of digits after the point. It is negative for a number like 2e3.
func (n Number) Scale() int { return n.scale }

// Small returns the unscaled value, if it is a machine integer.
func (n Number) Small() (int64, bool) { return n.small, n.large == nil }

// Big returns the unscaled value, which the caller must not change.
func (n Number) Big() *big.Int {
	if n.large != nil {
		return n.large
	}
	return big.NewInt(n.small)
}

// Sign returns -1, 0 or 1.
func (n Number) Sign() int {
	if n.large != nil {
		return n.large.Sign()
	}
	return int(min(max(n.small, -1), 1))
}

// Fits reports whether the unscaled value has at most the given number of digits.
func (n Number) Fits(precision int) bool {
	if n.large != nil {
		return n.large.CmpAbs(bigPow10(precision)) < 0
	}
	return precision > SmallDigits || magnitude(n.small) < uint64(Pow10(precision))
}

// Type returns the type of n as a literal: 12.50 is DECIMAL(4, 2) and .5 is DECIMAL(2, 1).
func (n Number) Type() *types.Type {
	n, _ = n.Round(max(n.scale, 0), Exact)
	return types.Decimal(max(len(n.appendDigits(nil)), n.scale+1), n.scale)
}

// Int64 returns the whole part of n, if it fits.
func (n Number) Int64() (int64, bool) {
	whole, _ := n.Round(0, Down)
	if whole.large != nil {
		return whole.large.Int64(), whole.large.IsInt64()
	}
	return whole.small, true
}

// Float64 returns the DOUBLE that is nearest to n.
func (n Number) Float64() float64 {
	// Both operands are exact, so the one division rounds correctly.
	if n.large == nil && magnitude(n.small) < 1<<53 && uint(n.scale) <= SmallDigits {
		return float64(n.small) / float64(Pow10(n.scale))
	}
	var buffer [32]byte
	// The only error is a value out of range, for which infinity is the answer.
	f, _ := strconv.ParseFloat(string(n.Append(buffer[:0])), 64)
	return f
}

// FromFloat returns the shortest decimal that reads back as f.
func FromFloat(f float64) (Number, error) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return Number{}, fmt.Errorf("%v is not a DECIMAL", f)
	}
	var buffer [32]byte
	return Parse(strconv.AppendFloat(buffer[:0], f, 'e', -1, 64))
}

// MulSmall multiplies two unscaled values. It reports false if either or the product needs math/big.
func MulSmall(a, b int64) (int64, bool) {
	high, low := bits.Mul64(magnitude(a), magnitude(b))
	return a * b, high == 0 && low <= math.MaxInt64 && a != vector.Wide && b != vector.Wide
}

// AddSmall adds two unscaled values. It reports false if either or the sum needs math/big.
func AddSmall(a, b int64) (int64, bool) {
	sum := a + b
	return sum, (a^sum)&(b^sum) >= 0 && min(a, b, sum) != vector.Wide
}

func magnitude(n int64) uint64 {
	sign := n >> 63
	return uint64(n ^ sign - sign)
}
