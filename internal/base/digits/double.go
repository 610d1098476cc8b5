package digits

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
)

// Max is the most digits that always fit a uint64.
const Max = 19

// A float64 is a mantissa of 53 bits, whose first is implied, times a power of two.
const (
	fractionBits = 52
	// unitExponent is the stored exponent at which the mantissa's last bit is worth 1.
	unitExponent = 1023 + fractionBits
)

var tens = func() (powers [Max + 1]uint64) {
	powers[0] = 1
	for i := 1; i <= Max; i++ {
		powers[i] = 10 * powers[i-1]
	}
	return powers
}()

// Pow10 returns 10^n for n from 0 to Max.
func Pow10(n int) uint64 { return tens[n] }

// Double returns the float64 nearest to n / 10^scale, for a scale of at most Max.
func Double(n uint64, scale int) float64 {
	if n < 1<<(fractionBits+1) {
		// Both operands are exact, so their quotient is correctly rounded.
		return float64(n) / float64(tens[scale])
	}
	// The quotient gets 62 or 63 bits. Its last one says whether anything follows, so that the conversion rounds it rightly.
	nShift, tenShift := bits.LeadingZeros64(n), bits.LeadingZeros64(tens[scale])
	n <<= nShift
	quotient, remainder := bits.Div64(n>>2, n<<62, tens[scale]<<tenShift)
	power := math.Float64frombits(uint64(1023+tenShift-nShift-62) << fractionBits)
	return float64(int64(quotient|min(remainder, 1))) * power
}

// AppendDouble appends a finite f without an exponent, with the fewest digits that read back as f, and at least one after the point.
func AppendDouble(dst []byte, f float64) []byte {
	size := math.Abs(f)
	if f == math.Trunc(f) {
		if size >= 1 && size < 1<<fractionBits {
			return append(AppendInt(dst, int64(f)), ".0"...)
		}
		return strconv.AppendFloat(dst, f, 'f', 1, 64)
	}
	// The size is mantissa / 2^shift. At a power of two the next float64 down is nearer than the next one up.
	stored := math.Float64bits(size)
	mantissa, shift := stored&(1<<fractionBits-1)|1<<fractionBits, unitExponent-uint(stored>>fractionBits)
	if shift > 62 || mantissa == 1<<fractionBits {
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	// At this many places, the numbers that read back as f span from 1 to 10 units of the last. So at most one
	// of them ends in 0, and that is the shortest. If none does, all are as long, and the nearest is best.
	places := shift*1233>>12 + 1
	scaled := func(halves uint64) (units, rest uint64) {
		high, low := bits.Mul64(halves, tens[places])
		return high<<(63-shift) | low>>(shift+1), low << (63 - shift)
	}
	below, _ := scaled(2*mantissa - 1)
	above, _ := scaled(2*mantissa + 1)
	units := above / 10 * 10
	if units <= below {
		nearest, rest := scaled(2 * mantissa)
		if units = nearest; rest|nearest&1 > 1<<63 {
			units++
		}
	}
	if f < 0 {
		dst = append(dst, '-')
	}
	whole := mantissa >> shift
	return appendFraction(append(AppendInt(dst, int64(whole)), '.'), (units-whole*tens[places])*tens[Max-places])
}

// appendFraction appends n, which is not 0, as Max digits without the zeros at their end.
func appendFraction(dst []byte, n uint64) []byte {
	word := eightDigits(n / 1e11)
	if rest := n % 1e11; rest != 0 {
		dst, word = binary.LittleEndian.AppendUint64(dst, word|zeros), eightDigits(rest/1e3)
		if rest %= 1e3; rest != 0 {
			dst, word = binary.LittleEndian.AppendUint64(dst, word|zeros), eightDigits(rest*1e5)
		}
	}
	dst = binary.LittleEndian.AppendUint64(dst, word|zeros)
	return dst[:len(dst)-bits.LeadingZeros64(word)>>3]
}
