package scalar

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"github.com/sluice-sql/sluice/internal/base/limits"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/eval/javastring"
)

// standardStringFunctions have PostgreSQL's meaning. Unlike ksqlDB's, they count code points.
func standardStringFunctions() []fn.Function {
	const trimRules = " The characters are a set, by default the space alone."
	byteLength := fn.Map1(func(data []byte) int64 { return int64(len(data)) })
	return []fn.Function{
		entry("LENGTH", "The number of characters, or of bytes. An emoji counts as one, where LEN counts two.",
			fn.Sig("(text STRING) INT", fn.Map1(characterCount)), fn.Sig("(data BYTES) INT", byteLength)),
		entry("OCTET_LENGTH", "The number of bytes, in UTF-8 for a string.", fn.Sig("(text $) INT", byteLength).For("STRING", "BYTES")),
		entry("SUBSTR", "The characters from a position on, up to a length; also written `SUBSTRING(text FROM position FOR length)`. "+
			"Positions below 1 lie before the text and use up length. A negative length fails.",
			fn.Sig("(text STRING, position BIGINT, length BIGINT?) STRING", fn.Rows(substr))),
		entry("LEFT", "The first n characters, or for a negative n all but the last so many.",
			fn.Sig("(text STRING, n BIGINT) STRING", fn.Map2(func(text []byte, n int64) []byte {
				if n < 0 {
					n += characterCount(text)
				}
				return text[:characterOffset(text, n)]
			}))),
		entry("RIGHT", "The last n characters, or for a negative n all but the first so many.",
			fn.Sig("(text STRING, n BIGINT) STRING", fn.Map2(func(text []byte, n int64) []byte {
				if n < 0 {
					return text[characterOffset(text, -max(n, -int64(len(text)))):]
				}
				return text[characterOffset(text, characterCount(text)-n):]
			}))),
		entry("STRPOS", "The position of the first occurrence of part, or 0; also written `POSITION(part IN text)`.",
			fn.Sig("(text STRING, part STRING) INT", fn.Map2(func(text, part []byte) int64 {
				if at := bytes.Index(text, part); at >= 0 {
					return characterCount(text[:at]) + 1
				}
				return 0
			}))),
		entry("STARTS_WITH", "Whether the text begins with the prefix.", fn.Sig("(text STRING, prefix STRING) BOOLEAN", predicate(bytes.HasPrefix))),
		entry("ENDS_WITH", "Whether the text ends with the suffix.", fn.Sig("(text STRING, suffix STRING) BOOLEAN", predicate(bytes.HasSuffix))),
		entry("BTRIM", "The text without the characters at either end; also written `TRIM(BOTH characters FROM text)`."+trimRules, trimming(true, true)),
		entry("LTRIM", "The text without the characters at its start; also written `TRIM(LEADING characters FROM text)`."+trimRules, trimming(true, false)),
		entry("RTRIM", "The text without the characters at its end; also written `TRIM(TRAILING characters FROM text)`."+trimRules, trimming(false, true)),
		entry("SPLIT_PART", "The n-th part between the delimiters, from 1, or from the end if n is negative. It is empty if there are not so many.",
			fn.Sig("(text STRING, delimiter STRING, n BIGINT) STRING", fn.Try3(splitPart))),
		entry("SPLIT_INDEX", "The part between the delimiters with an index from 0, as in Flink. It is NULL if there is none.",
			fn.Sig("(text STRING, delimiter STRING, index BIGINT) STRING", fn.Try3(func(text, delimiter []byte, index int64) ([]byte, error) {
				if part, ok := partAt(text, delimiter, index); ok && len(text) > 0 {
					return part, nil
				}
				return nil, fn.ErrNull
			}))),
		entry("REPEAT", "The text n times over.", fn.Sig("(text STRING, n BIGINT) STRING", fn.Append2(repeat))),
		entry("REVERSE", "The characters in the opposite order.", fn.Sig("(text STRING) STRING", fn.Append1(func(dst, text []byte) ([]byte, error) {
			for len(text) > 0 {
				_, width := utf8.DecodeLastRune(text)
				dst, text = append(dst, text[len(text)-width:]...), text[:len(text)-width]
			}
			return dst, nil
		}))),
	}
}

func characterCount(text []byte) int64 {
	if javastring.IsASCII(text) {
		return int64(len(text))
	}
	count := int64(0)
	for ; len(text) > 0; count++ {
		_, width := utf8.DecodeRune(text)
		text = text[width:]
	}
	return count
}

// characterOffset returns the bytes that the first n characters take.
func characterOffset(text []byte, n int64) (offset int) {
	for ; n > 0 && offset < len(text); n-- {
		_, width := utf8.DecodeRune(text[offset:])
		offset += width
	}
	return offset
}

func predicate(test func(text, part []byte) bool) fn.Kernel {
	return fn.Map2(func(text, part []byte) int64 {
		if test(text, part) {
			return 1
		}
		return 0
	})
}

var errNegativeLength = errors.New("the length is negative")

func substr(c *fn.Call, row int) error {
	text, position := c.Args[0].Texts[row], c.Args[1].Ints[row]
	text = text[characterOffset(text, max(position, 1)-1):]
	if len(c.Args) > 2 {
		length := c.Args[2].Ints[row]
		if length < 0 {
			return errNegativeLength
		}
		if position < 1 {
			length = max(length+position, 1) - 1
		}
		text = text[:characterOffset(text, length)]
	}
	c.Out.SetText(row, text)
	return nil
}

func trimming(leading, trailing bool) fn.Overload {
	space := []byte(" ")
	return fn.Sig("(text STRING, characters STRING?) STRING", fn.Rows(func(c *fn.Call, row int) error {
		text, set := c.Args[0].Texts[row], textOr(c, 1, row, space)
		inSet := func(r rune) bool { return bytes.ContainsRune(set, r) }
		if leading {
			text = bytes.TrimLeftFunc(text, inSet)
		}
		if trailing {
			text = bytes.TrimRightFunc(text, inSet)
		}
		c.Out.SetText(row, text)
		return nil
	}))
}

var errPartZero = errors.New("the parts count from 1, or from -1 at the end")

func splitPart(text, delimiter []byte, n int64) ([]byte, error) {
	switch {
	case n == 0:
		return nil, errPartZero
	case n < 0 && len(delimiter) > 0:
		n += int64(bytes.Count(text, delimiter)) + 2
	case n == -1:
		n = 1
	}
	part, _ := partAt(text, delimiter, max(n, 0)-1)
	return part, nil
}

// partAt returns the part with an index from 0. An empty delimiter splits nothing.
func partAt(text, delimiter []byte, index int64) (part []byte, ok bool) {
	if len(delimiter) == 0 && index == 0 {
		return text, true
	}
	for ok = index >= 0 && len(delimiter) > 0; ok && index > 0; index-- {
		_, text, ok = bytes.Cut(text, delimiter)
	}
	if !ok {
		return nil, false
	}
	part, _, _ = bytes.Cut(text, delimiter)
	return part, true
}

func repeat(dst, text []byte, n int64) ([]byte, error) {
	if len(text) > 0 && n > int64(limits.GeneratedBytes/len(text)) {
		return nil, fn.ErrTooLong
	}
	for ; n > 0 && len(text) > 0; n-- {
		dst = append(dst, text...)
	}
	return dst, nil
}
