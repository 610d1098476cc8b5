package scalar

import (
	"fmt"
	"unicode"
	"unicode/utf8"

	fn "github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/eval/javastring"
)

func maskFunctions() []fn.Function {
	const masks = "upper STRING, lower STRING, digit STRING, other STRING"
	partial := func(name, which string, fromEnd, hidesEnd bool) fn.Function {
		kernel := fn.AppendRows(func(dst []byte, c *fn.Call, row int) ([]byte, error) {
			return maskPart(dst, c, row, fromEnd, hidesEnd)
		})
		return entry(name, "As MASK, for "+which+" count characters. A negative count fails.",
			fn.Sig("(text STRING, count INT) STRING", kernel),
			fn.Sig("(text STRING, count INT, "+masks+") STRING", kernel).WithNulls())
	}
	return []fn.Function{
		entry("MASK", "Hides text: upper-case letters become X, lower-case ones x, digits n and all else a dash, or the given characters. "+
			"A NULL in place of one leaves that kind as it is.",
			fn.Sig("(text STRING) STRING", fn.AppendRows(maskWhole)),
			fn.Sig("(text STRING, "+masks+") STRING", fn.AppendRows(maskWhole)).WithNulls()),
		partial("MASK_LEFT", "only the first", false, false),
		partial("MASK_RIGHT", "only the last", true, true),
		partial("MASK_KEEP_LEFT", "all but the first", false, true),
		partial("MASK_KEEP_RIGHT", "all but the last", true, false),
	}
}

func maskWhole(dst []byte, c *fn.Call, row int) ([]byte, error) {
	if c.Args[0].IsNull(row) {
		return nil, fn.ErrNull
	}
	m, err := masksOf(c, 1, row)
	return m.append(dst, c.Args[0].Texts[row]), err
}

// maskPart cuts the text at a count from its start or its end, and hides one side.
func maskPart(dst []byte, c *fn.Call, row int, fromEnd, hidesEnd bool) ([]byte, error) {
	if c.Args[0].IsNull(row) || c.Args[1].IsNull(row) {
		return nil, fn.ErrNull
	}
	text, count := c.Args[0].Texts[row], int(c.Args[1].Ints[row])
	if count < 0 {
		return nil, fmt.Errorf("the count %d is negative", count)
	}
	if fromEnd {
		count = max(javastring.Length(text)-count, 0)
	}
	// A character that lies across the cut is hidden.
	m, err := masksOf(c, 2, row)
	if hidesEnd {
		kept := javastring.Prefix(text, count)
		return m.append(append(dst, kept...), text[len(kept):]), err
	}
	cut := javastring.Offset(text, count)
	return append(m.append(dst, text[:cut]), text[cut:]...), err
}

// masks holds what replaces upper case, lower case, digits and the rest.
type masks [4]rune

const unmasked = -1

func masksOf(c *fn.Call, from, row int) (masks, error) {
	m := masks{'X', 'x', 'n', '-'}
	for i, arg := range c.Args[from:] {
		if m[i] = unmasked; arg.IsNull(row) {
			continue
		}
		var width int
		if m[i], width = utf8.DecodeRune(arg.Texts[row]); width == 0 || width < len(arg.Texts[row]) {
			return m, fmt.Errorf("a mask must be one character, not %.64q", string(arg.Texts[row]))
		}
	}
	return m, nil
}

func maskKind(r rune) uint8 {
	switch {
	case unicode.IsUpper(r):
		return 0
	case unicode.IsLower(r):
		return 1
	case unicode.IsDigit(r):
		return 2
	default:
		return 3
	}
}

var asciiMaskKinds = func() (kinds [utf8.RuneSelf]uint8) {
	for r := range kinds {
		kinds[r] = maskKind(rune(r))
	}
	return kinds
}()

func (m *masks) append(dst, text []byte) []byte {
	for at := 0; at < len(text); at++ {
		r, kind := rune(text[at]), asciiMaskKinds[text[at]%utf8.RuneSelf]
		if r >= utf8.RuneSelf {
			var width int
			r, width = utf8.DecodeRune(text[at:])
			kind, at = maskKind(r), at+width-1
		}
		if mask := m[kind]; mask != unmasked {
			r = mask
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}
