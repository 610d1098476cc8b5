package javaregex

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
)

// class is a set of characters, as inclusive ranges.
type class [][2]rune

// spans makes a class from the two ends of each range.
func spans(ends string) (c class) {
	for pair := range slices.Chunk([]rune(ends), 2) {
		c = append(c, [2]rune(pair))
	}
	return c
}

func fromTables(tables ...*unicode.RangeTable) (c class) {
	add := func(low, high, stride rune) {
		for ; stride > 1 && low < high; low += stride {
			c = append(c, [2]rune{low, low})
		}
		c = append(c, [2]rune{low, high})
	}
	for _, table := range tables {
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return c
}

func (c class) isOne() bool { return len(c) == 1 && c[0][0] == c[0][1] }

// merged returns the ranges in order, with none touching another.
func (c class) merged() (out class) {
	for _, r := range slices.SortedFunc(slices.Values(c), func(a, b [2]rune) int { return cmp.Compare(a[0], b[0]) }) {
		if last := len(out) - 1; last >= 0 && r[0] <= out[last][1]+1 {
			out[last][1] = max(out[last][1], r[1])
		} else {
			out = append(out, r)
		}
	}
	return out
}

func (c class) negated() (out class) {
	var next rune
	for _, r := range append(c.merged(), [2]rune{unicode.MaxRune + 1, unicode.MaxRune + 1}) {
		if r[0] > next {
			out = append(out, [2]rune{next, r[0] - 1})
		}
		next = r[1] + 1
	}
	return out
}

func (c class) intersect(other class) class { return append(c.negated(), other.negated()...).negated() }

// folded adds the other cases of the characters up to the given one.
func (c class) folded(highest rune) class {
	out := slices.Clone(c)
	for _, cased := range unicode.CaseRanges {
		for _, r := range c {
			for ch := max(r[0], rune(cased.Lo)); ch <= min(r[1], rune(cased.Hi), highest); ch++ {
				for other := unicode.SimpleFold(ch); other != ch; other = unicode.SimpleFold(other) {
					if other <= highest {
						out = append(out, [2]rune{other, other})
					}
				}
			}
		}
	}
	return out.merged()
}

var surrogates = class{{0xD800, 0xDFFF}}

// String spells the class so that both Go's regexp and regexp2 read it.
func (c class) String() string {
	if c.isOne() && !utf16.IsSurrogate(c[0][0]) {
		return quote(c[0][0])
	}
	if c = c.intersect(surrogates.negated()); len(c) == 0 {
		return "[^\\x00-\U0010FFFF]"
	}
	var out strings.Builder
	for _, r := range c {
		out.WriteString(quote(r[0]) + "-" + quote(r[1]))
	}
	return "[" + out.String() + "]"
}

func quote(r rune) string {
	if r <= unicode.MaxASCII {
		return fmt.Sprintf(`\x%02x`, r)
	}
	return string(r)
}

var (
	lineEnds = spans("\n\n\r\r\u0085\u0085\u2028\u2029")
	// shorthands holds \d, \s, \w, \h and \v.
	shorthands = map[rune]class{
		'd': spans("09"), 's': spans("\t\r  "), 'w': spans("09AZ__az"), 'v': spans("\n\r\u0085\u0085\u2028\u2029"),
		'h': spans("\t\t  \u00a0\u00a0\u1680\u1680\u180e\u180e\u2000\u200a\u202f\u202f\u205f\u205f\u3000\u3000"),
	}
	unicodeShorthands = map[rune]string{'d': "digit", 's': "space", 'w': "word"}
	posixClasses      = map[string]string{
		"Lower": "az", "Upper": "AZ", "ASCII": "\x00\x7f", "Alpha": "AZaz", "Digit": "09", "Alnum": "09AZaz",
		"Punct": "!/:@[`{~", "Graph": "!~", "Print": " ~", "Blank": "\t\t  ", "Cntrl": "\x00\x1f\x7f\x7f",
		"XDigit": "09AFaf", "Space": "\t\r  ",
	}
	alphabetic = []*unicode.RangeTable{unicode.L, unicode.Nl, unicode.Other_Alphabetic}
	lowercase  = []*unicode.RangeTable{unicode.Ll, unicode.Other_Lowercase}
	uppercase  = []*unicode.RangeTable{unicode.Lu, unicode.Other_Uppercase}
	properties = map[string][]*unicode.RangeTable{
		"alphabetic": alphabetic, "alpha": alphabetic, "alnum": append(slices.Clip(alphabetic), unicode.Nd),
		"lowercase": lowercase, "lower": lowercase, "uppercase": uppercase, "upper": uppercase, "titlecase": {unicode.Lt},
		"letter": {unicode.L}, "digit": {unicode.Nd}, "letterordigit": {unicode.L, unicode.Nd},
		"punctuation": {unicode.P}, "punct": {unicode.P}, "control": {unicode.Cc}, "cntrl": {unicode.Cc},
		"whitespace": {unicode.White_Space}, "space": {unicode.White_Space}, "ideographic": {unicode.Ideographic},
		"word": append(slices.Clip(alphabetic), unicode.M, unicode.Nd, unicode.Pc, unicode.Join_Control),
	}
)

// namedClass returns the class of \p{name}, or nil. With unicodeClasses, POSIX names reach past ASCII.
func namedClass(name string, unicodeClasses bool) class {
	if ends, ok := posixClasses[name]; ok && (!unicodeClasses || properties[strings.ToLower(name)] == nil) {
		return spans(ends)
	}
	for _, prefix := range []string{"Is", "java", "script=", "sc=", "general_category=", "gc="} {
		name = strings.TrimPrefix(name, prefix)
	}
	if table := unicode.Categories[name]; table != nil {
		return fromTables(table)
	}
	for script, table := range unicode.Scripts {
		if strings.EqualFold(script, name) {
			return fromTables(table)
		}
	}
	if name == "InCombiningDiacriticalMarks" {
		return spans("\u0300\u036f")
	}
	return fromTables(properties[strings.ToLower(strings.ReplaceAll(name, "_", ""))]...)
}
