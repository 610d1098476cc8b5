package aggregate

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"
)

// exact is mantissa × 2^exponent. It holds any sum or product of finite doubles without rounding,
// and reuses its memory. The mantissa is odd or 0, so equal numbers have equal bytes.
type exact struct {
	mantissa big.Int
	exponent int
	shifted  big.Int
}

func (e *exact) setFloat(f float64) {
	const mantissaBits = 53
	fraction, exponent := math.Frexp(f)
	e.mantissa.SetInt64(int64(fraction * (1 << mantissaBits)))
	e.exponent = exponent - mantissaBits
	e.normalize()
}

func (e *exact) normalize() {
	if zeros := e.mantissa.TrailingZeroBits(); zeros > 0 {
		e.mantissa.Rsh(&e.mantissa, zeros)
		e.exponent += int(zeros)
	} else if e.mantissa.Sign() == 0 {
		e.exponent = 0
	}
}

// setProduct takes factors other than e itself.
func (e *exact) setProduct(a, b *exact) {
	e.mantissa.Mul(&a.mantissa, &b.mantissa)
	e.exponent = a.exponent + b.exponent
}

// add adds other, or subtracts it if sign is negative.
func (e *exact) add(other *exact, sign int64) {
	if e.exponent > other.exponent {
		e.mantissa.Lsh(&e.mantissa, uint(e.exponent-other.exponent))
		e.exponent = other.exponent
	}
	if e.shifted.Lsh(&other.mantissa, uint(other.exponent-e.exponent)); sign < 0 {
		e.shifted.Neg(&e.shifted)
	}
	e.mantissa.Add(&e.mantissa, &e.shifted)
	e.normalize()
}

// round returns the nearest f × 2^exponent. Keeping the two apart lets a quotient of huge numbers be finite.
func (e *exact) round() (f float64, exponent int) {
	dropped := max(e.mantissa.BitLen()-64, 0)
	// The dropped bits end in 1. Setting the lowest kept bit tells the conversion so.
	top := e.shifted.Rsh(e.shifted.Abs(&e.mantissa), uint(dropped)).Uint64() | 1
	return float64(e.mantissa.Sign()) * float64(top), e.exponent + dropped
}

// appendTo writes varint(exponent), varint(the length of the magnitude, with the number's sign) and the magnitude, big-endian.
func (e *exact) appendTo(dst []byte) []byte {
	size := (e.mantissa.BitLen() + 7) / 8
	dst = binary.AppendVarint(binary.AppendVarint(dst, int64(e.exponent)), int64(size*e.mantissa.Sign()))
	dst = slices.Grow(dst, size)[:len(dst)+size]
	e.mantissa.FillBytes(dst[len(dst)-size:])
	return dst
}

// read is the reverse of appendTo, and returns the bytes that follow. No bytes are 0.
func (e *exact) read(b []byte) []byte {
	exponent, width := binary.Varint(b)
	signedSize, more := binary.Varint(b[width:])
	b, e.exponent = b[width+more:], int(exponent)
	size := max(signedSize, -signedSize)
	if e.mantissa.SetBytes(b[:size]); signedSize < 0 {
		e.mantissa.Neg(&e.mantissa)
	}
	return b[size:]
}

// squareRoot returns that of f × 2^exponent.
func squareRoot(f float64, exponent int) (float64, int) {
	return math.Sqrt(math.Ldexp(f, exponent&1)), exponent >> 1
}
