package scalar

import (
	"bytes"
	"errors"
	"math"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/transform"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/eval/javastring"
)

func stringFunctions() []fn.Function {
	const padRules = " A longer text is cut to its first length characters. An empty padding or a negative length gives NULL."
	return []fn.Function{
		entry("LEN", "The length of a string, or the number of bytes.",
			fn.Sig("(text STRING) INT", fn.Map1(func(text []byte) int64 { return int64(javastring.Length(text)) })),
			fn.Sig("(data BYTES) INT", fn.Map1(func(data []byte) int64 { return int64(len(data)) }))),
		entry("UCASE", "The text in upper case.",
			perSite("(text STRING) STRING", func() fn.Kernel { return fn.Append1(changeCase('a', cases.Upper(language.Und))) })),
		entry("LCASE", "The text in lower case.",
			perSite("(text STRING) STRING", func() fn.Kernel { return fn.Append1(changeCase('A', cases.Lower(language.Und))) })),
		entry("INITCAP", "The text with each word's first letter in upper case and the others in lower case. Leading white space is dropped.",
			perSite("(text STRING) STRING", capitalize)),
		entry("TRIM", "The text without spaces and control characters at either end.", fn.Sig("(text STRING) STRING", fn.Map1(sqlvalue.Trim))),
		entry("CONCAT", "The parts joined together, leaving out those that are NULL.",
			fn.Sig("(first $, rest $...) $", fn.AppendRows(func(dst []byte, c *fn.Call, row int) ([]byte, error) {
				return joinArguments(dst, c, 0, row, nil)
			})).For("STRING", "BYTES").WithNulls()),
		entry("CONCAT_WS", "The parts with a separator between them, leaving out those that are NULL. A NULL separator gives NULL.",
			fn.Sig("(separator $, parts $...) $", fn.AppendRows(concatSeparated)).For("STRING", "BYTES").WithNulls()),
		entry("SUBSTRING", "The part from a position on, up to a length if one is given. A negative position counts from the end. "+
			"What lies outside the text is ignored.",
			fn.Sig("(text $, position INT, length INT?) $", fn.Rows(substring)).For("STRING", "BYTES")),
		entry("REPLACE", "The text with each occurrence of old replaced.", fn.Sig("(text STRING, old STRING, new STRING) STRING", fn.Append3(replace))),
		entry("INSTR", "The position of an occurrence of part, by default the first from the start. A negative position searches backward "+
			"from that far before the end. It is 0 if there is none, or if either string is NULL.",
			fn.Sig("(text STRING, part STRING, position INT?, occurrence INT?) INT", fn.Rows(positionOf)).WithNulls()),
		entry("LPAD", "The text, brought to a length by repeating the padding before it."+padRules, padding(true)),
		entry("RPAD", "The text, brought to a length by repeating the padding after it."+padRules, padding(false)),
		entry("SPLIT", "The parts between the delimiters, empty ones included. An empty delimiter gives each character or byte.",
			fn.Sig("(text $, delimiter $) ARRAY<$>", fn.Rows(split)).For("STRING", "BYTES")),
		entry("SPLIT_TO_MAP", "Splits the text into entries, and each entry into a key and a value. An entry without the key delimiter is dropped, "+
			"a value ends at a second one, and the last entry with a key wins. Delimiters that are empty or equal give NULL.",
			withScratch("(text STRING, entry_delimiter STRING, key_delimiter STRING) MAP<STRING, STRING>", splitToMap)),
	}
}

// changeCase flips the ASCII letters from first on itself, and leaves other text to the caser.
func changeCase(first byte, caser cases.Caser) func(dst, text []byte) ([]byte, error) {
	var flipped [256]byte
	for b := range flipped {
		if flipped[b] = byte(b); byte(b)-first < 26 {
			flipped[b] ^= 0x20
		}
	}
	var general transform.Transformer = caser
	return func(dst, text []byte) (out []byte, err error) {
		if !javastring.IsASCII(text) {
			out, _, err = transform.Append(general, dst, text)
			return out, err
		}
		out = append(dst, text...)
		added := out[len(dst):]
		for i, b := range added {
			added[i] = flipped[b]
		}
		return out, nil
	}
}

func capitalize() fn.Kernel {
	toLower := changeCase('A', cases.Lower(language.Und))
	var lower []byte
	return fn.Append1(func(dst, text []byte) (_ []byte, err error) {
		lower, err = toLower(lower[:0], text)
		for at, startsWord := 0, true; at < len(lower); at++ {
			switch b := lower[at]; {
			case b == ' ' || b >= '\t' && b <= '\r':
				if startsWord = true; len(dst) > 0 {
					dst = append(dst, b)
				}
			case startsWord:
				r, width := utf8.DecodeRune(lower[at:])
				dst, at, startsWord = utf8.AppendRune(dst, unicode.ToUpper(r)), at+width-1, false
			default:
				dst = append(dst, b)
			}
		}
		return dst, err
	})
}

func joinArguments(dst []byte, c *fn.Call, from, row int, separator []byte) ([]byte, error) {
	var before []byte
	for _, arg := range c.Args[from:] {
		if arg.IsNull(row) {
			continue
		}
		if dst, before = append(append(dst, before...), arg.Texts[row]...), separator; len(dst) > limits.GeneratedBytes {
			return nil, fn.ErrTooLong
		}
	}
	return dst, nil
}

var errNoParts = errors.New("there is nothing to join after the separator")

func concatSeparated(dst []byte, c *fn.Call, row int) ([]byte, error) {
	switch {
	case len(c.Args) == 1:
		return nil, errNoParts
	case c.Args[0].IsNull(row):
		return nil, fn.ErrNull
	default:
		return joinArguments(dst, c, 1, row, c.Args[0].Texts[row])
	}
}

// ruler measures a STRING in UTF-16 units, and BYTES in bytes.
type ruler struct{ bytes bool }

func rulerOf(c *fn.Call) ruler { return ruler{bytes: c.Args[0].Type == types.Bytes} }

func (r ruler) length(text []byte) int {
	if r.bytes {
		return len(text)
	}
	return javastring.Length(text)
}

func (r ruler) offset(text []byte, units int) int {
	if r.bytes {
		return min(units, len(text))
	}
	return javastring.Offset(text, units)
}

func (r ruler) prefix(text []byte, units int) []byte {
	if r.bytes {
		return text[:min(units, len(text))]
	}
	return javastring.Prefix(text, units)
}

func substring(c *fn.Call, row int) error {
	r, text, position := rulerOf(c), c.Args[0].Texts[row], int(c.Args[1].Ints[row])
	start := max(position-1, 0)
	if position < 0 {
		start = max(r.length(text)+position, 0)
	}
	if len(c.Args) > 2 {
		text = text[:r.offset(text, start+max(int(c.Args[2].Ints[row]), 0))]
	}
	c.Out.SetText(row, text[r.offset(text, start):])
	return nil
}

func replace(dst, text, old, replacement []byte) ([]byte, error) {
	for len(dst) <= limits.GeneratedBytes {
		at := bytes.Index(text, old)
		if at < 0 {
			return append(dst, text...), nil
		}
		dst, text = append(append(dst, text[:at]...), replacement...), text[at+len(old):]
		if len(old) == 0 {
			_, width := utf8.DecodeRune(text)
			if width == 0 {
				return dst, nil
			}
			dst, text = append(dst, text[:width]...), text[width:]
		}
	}
	return nil, fn.ErrTooLong
}

func positionOf(c *fn.Call, row int) error {
	for _, arg := range c.Args[2:] {
		if arg.IsNull(row) {
			return nil
		}
	}
	c.Out.SetInt(row, 0)
	if c.Args[0].IsNull(row) || c.Args[1].IsNull(row) {
		return nil
	}
	text, part := c.Args[0].Texts[row], c.Args[1].Texts[row]
	position, occurrence := intOr(c, 2, row, 1), intOr(c, 3, row, 1)
	at := -1
	if position < 0 {
		at = findBackward(javastring.Prefix(text, max(javastring.Length(text)+position+1, 0)), part, occurrence)
	} else if position <= len(text)+1 {
		at = findForward(text, part, javastring.Offset(text, position-1), occurrence)
	}
	if at >= 0 {
		c.Out.SetInt(row, int64(javastring.Length(text[:at])+1))
	}
	return nil
}

// findForward returns the offset of an occurrence, or -1. Occurrences may overlap.
func findForward(text, part []byte, from, occurrence int) int {
	for ; occurrence > 0 && from <= len(text); occurrence-- {
		at := bytes.Index(text[from:], part)
		if at < 0 {
			break
		}
		if from += at; occurrence == 1 {
			return from
		}
		_, width := utf8.DecodeRune(text[from:])
		from += max(width, 1)
	}
	return -1
}

func findBackward(text, part []byte, occurrence int) int {
	for ; occurrence > 0; occurrence-- {
		at := bytes.LastIndex(text, part)
		if occurrence == 1 {
			return at
		} else if at <= 0 {
			break
		}
		text = text[:at+len(part)]
		_, width := utf8.DecodeLastRune(text)
		text = text[:len(text)-width]
	}
	return -1
}

func padding(left bool) fn.Overload {
	return fn.Sig("(text $, length INT, padding $) $", fn.AppendRows(func(dst []byte, c *fn.Call, row int) ([]byte, error) {
		r, text, length, pad := rulerOf(c), c.Args[0].Texts[row], int(c.Args[1].Ints[row]), c.Args[2].Texts[row]
		padLength, missing := r.length(pad), length-r.length(text)
		switch {
		case padLength == 0 || length < 0:
			return nil, fn.ErrNull
		case missing <= 0:
			return append(dst, r.prefix(text, length)...), nil
		case missing/padLength > limits.GeneratedBytes/len(pad):
			return nil, fn.ErrTooLong
		}
		if !left {
			dst, text = append(dst, text...), nil
		}
		for ; missing >= padLength; missing -= padLength {
			dst = append(dst, pad...)
		}
		return append(append(dst, r.prefix(pad, missing)...), text...), nil
	})).For("STRING", "BYTES")
}

func split(c *fn.Call, row int) error {
	text, delimiter := c.Args[0].Texts[row], c.Args[1].Texts[row]
	if len(delimiter) == 0 && len(text) > 0 {
		return splitCharacters(c, row, text)
	}
	n := bytes.Count(text, delimiter) + min(len(delimiter), 1)
	if n > limits.GeneratedElements {
		return fn.ErrTooMany
	}
	first, parts := c.Out.SetElements(row, n), c.Out.Children[0]
	for i := range n - 1 {
		at := bytes.Index(text, delimiter)
		parts.SetText(first+i, text[:at])
		text = text[at+len(delimiter):]
	}
	parts.SetText(first+n-1, text)
	return nil
}

func splitCharacters(c *fn.Call, row int, text []byte) error {
	widest := math.MaxInt
	if rulerOf(c).bytes {
		widest = 1
	}
	parts := newList(c.Out, row)
	for len(text) > 0 && !parts.isOverfull() {
		_, width := utf8.DecodeRune(text)
		width = min(width, widest)
		parts.addText(text[:width])
		text = text[width:]
	}
	return parts.finish()
}

func splitToMap(b *mapBuilder, c *fn.Call, row int) error {
	entries, keys := c.Args[1].Texts[row], c.Args[2].Texts[row]
	if len(entries) == 0 || len(keys) == 0 || bytes.Equal(entries, keys) {
		return nil
	}
	b.start(c.Out, row)
	for rest, more := c.Args[0].Texts[row], true; more && !b.isOverfull(); {
		var item []byte
		item, rest, more = bytes.Cut(rest, entries)
		if key, value, ok := bytes.Cut(item, keys); ok {
			value, _, _ = bytes.Cut(value, keys)
			b.values().SetText(b.putText(key), value)
		}
	}
	return b.finish()
}
