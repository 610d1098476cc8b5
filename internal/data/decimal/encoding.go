package decimal

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"slices"
	"strconv"

	"github.com/sluice-sql/sluice/internal/base/digits"
	"github.com/sluice-sql/sluice/internal/base/limits"
)

// maxTextDigits leaves room for text that is rounded to the widest type.
const maxTextDigits = 2 * limits.DecimalDigits

// Parse reads a number such as -12.50, 3., .5 or 2e-3, keeping the scale that it is spelled with.
func Parse(text []byte) (Number, error) {
	rest, negative := bytes.CutPrefix(text, []byte("-"))
	if !negative {
		rest = bytes.TrimPrefix(rest, []byte("+"))
	}
	var n Number
	count, end, point, wide := 0, 0, false, false
	for ; end < len(rest); end++ {
		c := rest[end]
		if c == '.' && !point {
			point = true
			continue
		}
		if c < '0' || c > '9' {
			break
		}
		wide = wide || n.small > (math.MaxInt64-9)/10
		n.small = n.small*10 + int64(c-'0')
		count++
		if point {
			n.scale++
		}
	}
	exponent, ok := parseExponent(rest[end:])
	if !ok || count == 0 {
		return Number{}, fmt.Errorf("%.64q is not a number", string(text))
	}
	if count > maxTextDigits || magnitude(exponent) > maxTextDigits {
		return Number{}, fmt.Errorf("%.64q has more than %d digits", string(text), maxTextDigits)
	}
	n.scale -= int(exponent)
	if wide {
		n = FromBig(parseWide(rest[:end]), n.scale)
	}
	if negative {
		n = n.Neg()
	}
	return n, nil
}

// parseWide reads the digits around a point as one number, a machine word of them at a time.
func parseWide(text []byte) *big.Int {
	unscaled, part := new(big.Int), new(big.Int)
	word, count := uint64(0), 0
	for i, c := range text {
		if c != '.' {
			word, count = word*10+uint64(c-'0'), count+1
		}
		if count == digits.Max || i == len(text)-1 {
			unscaled.Add(unscaled.Mul(unscaled, bigPow10(count)), part.SetUint64(word))
			word, count = 0, 0
		}
	}
	return unscaled
}

func parseExponent(text []byte) (int64, bool) {
	if len(text) == 0 {
		return 0, true
	}
	exponent, err := strconv.ParseInt(string(text[1:]), 10, 64)
	return exponent, err == nil && (text[0] == 'e' || text[0] == 'E')
}

// Append writes n in plain notation with its full scale.
func (n Number) Append(dst []byte) []byte {
	if n.scale < 0 {
		n, _ = n.Round(0, Exact)
	}
	if n.large == nil && n.scale == 0 {
		return digits.AppendInt(dst, n.small)
	}
	if n.Sign() < 0 {
		dst = append(dst, '-')
	}
	if n.large == nil && n.scale <= digits.Max {
		return digits.AppendScaled(dst, magnitude(n.small), n.scale)
	}
	var buffer [24]byte
	text := n.appendDigits(buffer[:0])
	for range n.scale + 1 - len(text) {
		dst = append(dst, '0')
	}
	dst = append(dst, text...)
	if n.scale == 0 {
		return dst
	}
	return slices.Insert(dst, len(dst)-n.scale, '.')
}

func (n Number) appendDigits(dst []byte) []byte {
	if n.large != nil {
		return append(dst, new(big.Int).Abs(n.large).String()...)
	}
	return strconv.AppendUint(dst, magnitude(n.small), 10)
}

func (n Number) String() string { return string(n.Append(nil)) }

// FromBytes reads an unscaled value in big-endian two's complement, as Avro and Protobuf store it.
func FromBytes(data []byte, scale int) Number {
	negative := len(data) > 0 && data[0] >= 0x80
	if len(data) > 8 {
		unscaled := new(big.Int).SetBytes(data)
		if negative {
			unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
		}
		return FromBig(unscaled, scale)
	}
	var unscaled int64
	if negative {
		unscaled = -1
	}
	for _, b := range data {
		unscaled = unscaled<<8 | int64(b)
	}
	return New(unscaled, scale)
}

// AppendBytes writes the unscaled value in the shortest big-endian two's complement.
func (n Number) AppendBytes(dst []byte) []byte {
	if n.large == nil {
		for i := bits.Len64(uint64(n.small^n.small>>63)) / 8; i >= 0; i-- {
			dst = append(dst, byte(n.small>>(8*i)))
		}
		return dst
	}
	positive, flip := n.large, byte(0)
	if positive.Sign() < 0 {
		positive, flip = new(big.Int).Not(positive), 0xff
	}
	for _, b := range positive.FillBytes(make([]byte, positive.BitLen()/8+1)) {
		dst = append(dst, b^flip)
	}
	return dst
}
