package jsonfmt

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/sluice-sql/sluice/internal/base/digits"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

// The functions of this file take the position where a token starts and return the one after it.

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// unusual marks the high bit of the first byte of a word, if any, that is a quote,
// a backslash, a control character or not ASCII. Later bytes may be marked wrongly.
func unusual(w uint64) uint64 {
	return (w | (w - ones*' ') | ((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones)) & highs
}

// plainRunPortable passes over the bytes that stand for themselves in a string, a word at a time.
func plainRunPortable(data []byte, i int) int {
	for ; i+8 <= len(data); i += 8 {
		if marks := unusual(binary.LittleEndian.Uint64(data[i:])); marks != 0 {
			return i + bits.TrailingZeros64(marks)>>3
		}
	}
	for i < len(data) && data[i]-' ' < utf8.RuneSelf-' ' && data[i] != '"' && data[i] != '\\' {
		i++
	}
	return i
}

// at returns the byte at i, or 0, which starts no token, past the end.
func at(data []byte, i int) byte {
	if uint(i) < uint(len(data)) {
		return data[i]
	}
	return 0
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r') }

func skipSpace(data []byte, i int) int {
	for i < len(data) && isSpace(data[i]) {
		i++
	}
	return i
}

func syntaxError(data []byte, i int, expected string) error {
	if i >= len(data) {
		return fmt.Errorf("invalid JSON: expected %s, but the record ends", expected)
	}
	return fmt.Errorf("invalid JSON at byte %d: expected %s, found %q", i, expected, data[i:i+1])
}

// skipString checks a string's framing, and tells whether it is all unescaped ASCII.
func skipString(data []byte, i int) (end int, plain bool, err error) {
	i = plainRun(data, i+1)
	if at(data, i) == '"' {
		return i + 1, true, nil
	}
	for {
		switch c := at(data, i); {
		case c == '"':
			return i + 1, false, nil
		case c == '\\':
			if unescaped[at(data, i+1)] == 0 {
				if _, ok := hexEscape(data, i); !ok {
					return i, false, syntaxError(data, i+1, "an escape sequence")
				}
			}
			i += 2
		case c < ' ':
			return i, false, syntaxError(data, i, "the rest of a string")
		}
		for at(data, i) >= utf8.RuneSelf {
			i++
		}
		i = plainRun(data, i)
	}
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// hexValues has -1 for a byte that is no hexadecimal digit.
var hexValues = func() (values [256]int8) {
	for b := range values {
		values[b] = int8(max(strings.IndexByte("0123456789abcdef", byte(b)), strings.IndexByte("0123456789ABCDEF", byte(b))))
	}
	return values
}()

func hexEscape(data []byte, i int) (unit rune, ok bool) {
	if i+6 > len(data) || data[i] != '\\' || data[i+1] != 'u' {
		return 0, false
	}
	for _, digit := range data[i+2 : i+6] {
		unit = unit<<4 | rune(hexValues[digit])
	}
	return unit, unit >= 0
}

// appendUnescaped appends the inside of a string that skipString accepted. A lone surrogate becomes U+FFFD.
func appendUnescaped(dst, text []byte) []byte {
	// No escape is shorter than what it stands for.
	dst = slices.Grow(dst, len(text))
	out, n := dst[len(dst):len(dst)+len(text)], 0
	for i := 0; i < len(text); {
		if i+8 <= len(text) {
			w := binary.LittleEndian.Uint64(text[i:])
			binary.LittleEndian.PutUint64(out[n:], w)
			w ^= ones * '\\'
			run := bits.TrailingZeros64((w-ones)&^w&highs) >> 3
			if i, n = i+run, n+run; run == 8 {
				continue
			}
		}
		switch {
		case text[i] != '\\':
			out[n], i, n = text[i], i+1, n+1
		case text[i+1] != 'u':
			out[n], i, n = unescaped[text[i+1]], i+2, n+1
		default:
			r, _ := hexEscape(text, i)
			if i += 6; utf16.IsSurrogate(r) {
				low, _ := hexEscape(text, i)
				if r = utf16.DecodeRune(r, low); r != utf8.RuneError {
					i += 6
				}
			}
			n += utf8.EncodeRune(out[n:], r)
		}
	}
	return dst[:len(dst)+n]
}

// leadingDigits counts the digits at the start of a word.
func leadingDigits(w uint64) int {
	return bits.TrailingZeros64(((w+ones*(0x7f-'9'))|(w-ones*'0'))&highs) >> 3
}

func skipDigits(data []byte, i int) int {
	for ; i+8 <= len(data); i += 8 {
		if n := leadingDigits(binary.LittleEndian.Uint64(data[i:])); n < 8 {
			return i + n
		}
	}
	for at(data, i)-'0' <= 9 {
		i++
	}
	return i
}

// readDigits appends the digits from i on to n, which wraps around past 19 of them.
func readDigits(data []byte, i int, n uint64) (uint64, int) {
	for ; i+8 <= len(data); i += 8 {
		w := binary.LittleEndian.Uint64(data[i:])
		count := leadingDigits(w)
		// Three multiplications sum neighbouring digits, then pairs, then fours.
		w = (w << (64 - 8*uint(count))) & (ones * 0x0f) * (10<<8 + 1) >> 8
		w = w & 0x00ff00ff00ff00ff * (100<<16 + 1) >> 16
		n = n*digits.Pow10(count) + w&0x0000ffff0000ffff*(10000<<32+1)>>32
		if count < 8 {
			return n, i + count
		}
	}
	for ; at(data, i)-'0' <= 9; i++ {
		n = n*10 + uint64(data[i]-'0')
	}
	return n, i
}

func skipNumber(data []byte, i int) (int, error) {
	if data[i] == '-' {
		i++
	}
	end := i + 1
	if at(data, i) != '0' {
		end = skipDigits(data, i)
	}
	if end > i && at(data, end) == '.' {
		i = end + 1
		end = skipDigits(data, i)
	}
	if end > i && at(data, end)|0x20 == 'e' {
		if i = end + 1; at(data, i) == '+' || at(data, i) == '-' {
			i++
		}
		end = skipDigits(data, i)
	}
	if end == i {
		return i, syntaxError(data, i, "a digit")
	}
	return end, nil
}

func skipWord(data []byte, i int, word string) (int, error) {
	if end := i + len(word); end <= len(data) && string(data[i:end]) == word {
		return end, nil
	}
	return i, syntaxError(data, i, word)
}

// skipValue checks the framing of a value at the given depth of nesting.
func skipValue(data []byte, i, depth int) (int, error) {
	switch c := at(data, i); {
	case c == '"':
		end, _, err := skipString(data, i)
		return end, err
	case c-'0' <= 9 || c == '-':
		return skipNumber(data, i)
	case c == 'n':
		return skipWord(data, i, "null")
	case c == 't':
		return skipWord(data, i, "true")
	case c == 'f':
		return skipWord(data, i, "false")
	case c == '{' || c == '[':
		return skipNested(data, i, depth)
	case isSpace(c):
		return skipValue(data, skipSpace(data, i), depth)
	}
	return i, syntaxError(data, i, "a value")
}

func skipNested(data []byte, i, depth int) (int, error) {
	if depth > limits.ValueDepth {
		return i, codec.ErrTooDeep
	}
	closer := data[i] + 2 // of [ or {
	i, more := enter(data, i, closer)
	var err error
	for more {
		if closer == '}' {
			if _, i, err = skipName(data, i); err != nil {
				return i, err
			}
		}
		if i, err = skipValue(data, i, depth+1); err != nil {
			return i, err
		}
		i, more, err = advance(data, i, closer)
	}
	return i, err
}

// enter passes the opening bracket of an array or object, and the closing one if it is empty.
func enter(data []byte, i int, closer byte) (next int, more bool) {
	if i = skipSpace(data, i+1); at(data, i) == closer {
		return i + 1, false
	}
	return i, true
}

// advance passes the comma or the closing bracket after an element or member.
func advance(data []byte, i int, closer byte) (next int, more bool, err error) {
	switch i = skipSpace(data, i); at(data, i) {
	case ',':
		return skipSpace(data, i+1), true, nil
	case closer:
		return i + 1, false, nil
	}
	return i, false, syntaxError(data, i, "a comma or "+string(closer))
}

// skipName passes a member's name, which ends before nameEnd, and the colon after it.
func skipName(data []byte, i int) (nameEnd, next int, err error) {
	if at(data, i) != '"' {
		return i, i, syntaxError(data, i, "a field name")
	}
	if nameEnd, _, err = skipString(data, i); err != nil {
		return i, i, err
	}
	if i = skipSpace(data, nameEnd); at(data, i) != ':' {
		return i, i, syntaxError(data, i, "a colon")
	}
	return nameEnd, skipSpace(data, i+1), nil
}
