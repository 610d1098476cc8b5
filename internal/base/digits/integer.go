// Package digits turns the common numbers into decimal digits and back, with the results of strconv in less time.
package digits

import (
	"encoding/binary"
	"math/bits"
)

// zeros is a word of the character 0.
const zeros = 0x3030303030303030

// AppendInt appends n in decimal. It makes eight digits at a time in one word, where strconv makes two.
func AppendInt(dst []byte, n int64) []byte {
	u := uint64(n)
	if n < 0 {
		dst, u = append(dst, '-'), -u
	}
	return appendPadded(dst, u, count(u))
}

// count returns the number of digits. It is ready long before the digits are, so what follows them need not wait.
func count(u uint64) int {
	u |= 1
	n := bits.Len64(u) * 1233 >> 12
	_, below := bits.Sub64(u, tens[n], 0)
	return n + 1 - int(below)
}

// appendPadded appends u, which is below 10^width, as that many digits.
func appendPadded(dst []byte, u uint64, width int) []byte {
	switch {
	case width <= 8:
		end := len(dst) + width
		return binary.LittleEndian.AppendUint64(dst, (eightDigits(u)|zeros)>>(-8*width&63))[:end]
	case width <= 16:
		end := len(dst) + width - 8
		dst = binary.LittleEndian.AppendUint64(dst, (eightDigits(u/1e8)|zeros)>>(-8*width&63))[:end]
	default:
		dst = appendPadded(dst, u/1e8, width-8)
	}
	return binary.LittleEndian.AppendUint64(dst, eightDigits(u%1e8)|zeros)
}

// AppendScaled appends u / 10^scale with scale digits after the point, for a scale from 1 to Max.
func AppendScaled(dst []byte, u uint64, scale int) []byte {
	whole := u / tens[scale]
	return appendPadded(append(appendPadded(dst, whole, count(whole)), '.'), u-whole*tens[scale], scale)
}

// eightDigits spreads u, which is below 10^8, over a word: one digit a byte, the first one lowest.
// Each step halves all lanes at once, dividing by a multiplication that is exact in the lane's range.
func eightDigits(u uint64) uint64 {
	first := u * 109951163 >> 40
	fours := first | (u-10000*first)<<32
	high := fours * 10486 >> 20 & 0x0000007f0000007f
	twos := high | (fours-100*high)<<16
	high = twos * 103 >> 10 & 0x000f000f000f000f
	return high | (twos-10*high)<<8
}
