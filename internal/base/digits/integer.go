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
	switch {
	case u < 1e8:
		return appendShort(dst, u)
	case u < 1e16:
		dst = appendShort(dst, u/1e8)
	default:
		dst = binary.LittleEndian.AppendUint64(appendShort(dst, u/1e16), eightDigits(u/1e8%1e8)|zeros)
	}
	return binary.LittleEndian.AppendUint64(dst, eightDigits(u%1e8)|zeros)
}

func appendShort(dst []byte, u uint64) []byte {
	digits := eightDigits(u)
	leading := bits.TrailingZeros64(digits|1<<56) >> 3
	dst = binary.LittleEndian.AppendUint64(dst, (digits|zeros)>>(8*uint(leading)))
	return dst[:len(dst)-leading]
}

// eightDigits spreads u, which is below 10^8, over a word: one digit a byte, the first one lowest.
// Each step halves all lanes at once, dividing by a multiplication that is exact in the lane's range.
func eightDigits(u uint64) uint64 {
	fours := u/10000 | u%10000<<32
	high := fours * 10486 >> 20 & 0x0000007f0000007f
	twos := high | (fours-100*high)<<16
	high = twos * 103 >> 10 & 0x000f000f000f000f
	return high | (twos-10*high)<<8
}
