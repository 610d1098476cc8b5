package javaregex

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// class reads what follows an opening bracket: ranges, nested classes and intersections.
func (t *translator) class() class {
	defer t.nest()()
	negate := t.accept("^")
	result := class(nil).negated()
	var members class
	for first := true; ; first = false {
		t.skipComments()
		if t.rest == "" {
			t.fail("a character class is not closed")
			return nil
		}
		closed := !first && t.accept("]")
		switch {
		case closed || t.accept("&&"):
			if members != nil {
				result, members = result.intersect(members), nil
			}
		case t.accept("["):
			members = append(members, t.class()...)
		default:
			members = append(members, t.fold(t.classRange())...)
		}
		if len(members) > maxLooseRanges {
			members = members.merged()
		}
		if closed && negate {
			return result.negated()
		} else if closed {
			return result
		}
	}
}

// maxLooseRanges keeps a class that repeats large members small.
const maxLooseRanges = 1 << 16

func (t *translator) classRange() class {
	low := t.classMember()
	if !low.isOne() || strings.HasPrefix(t.rest, "-]") || strings.HasPrefix(t.rest, "-[") || !t.accept("-") {
		return low
	}
	high := t.classMember()
	if !high.isOne() || high[0][0] < low[0][0] {
		t.fail("a range of characters is invalid")
		return nil
	}
	return class{{low[0][0], high[0][0]}}
}

func (t *translator) classMember() class {
	if t.accept(`\`) {
		return t.escape()
	}
	r := t.next()
	return class{{r, r}}
}

// escape reads what follows a backslash and stands for one character of some class.
func (t *translator) escape() class {
	r := t.next()
	var c class
	switch letter := r | 0x20; {
	case r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r):
		return class{{r, r}}
	case letter == 'p':
		c = t.property()
	case shorthands[letter] != nil:
		c = t.shorthand(letter)
	default:
		r = t.escapedCharacter(r)
		return class{{r, r}}
	}
	if unicode.IsUpper(r) {
		return t.fold(c).negated()
	}
	return c
}

func (t *translator) shorthand(letter rune) class {
	if name := unicodeShorthands[letter]; name != "" && t.has(unicodeClasses) {
		return namedClass(name, true)
	}
	return shorthands[letter]
}

func (t *translator) property() class {
	name := string(t.next())
	if name == "{" {
		name = t.until("}")
	}
	c := namedClass(name, t.has(unicodeClasses))
	if c == nil {
		t.fail("unknown character property %.64q", name)
	}
	return c
}

func (t *translator) escapedCharacter(letter rune) rune {
	switch control := strings.IndexRune("tnrfae", letter); {
	case control >= 0:
		return rune("\t\n\r\f\a\x1b"[control])
	case letter == 'c':
		return t.next() ^ 0x40
	case letter == '0':
		digits := min(len(t.rest)-len(strings.TrimLeft(t.rest, "01234567")), 3)
		if digits == 3 && t.rest[0] > '3' {
			digits = 2
		}
		return t.code(t.take(digits), 8)
	case letter == 'x' && t.accept("{"):
		return t.code(t.until("}"), 16)
	case letter == 'x':
		return t.code(t.take(2), 16)
	case letter == 'u':
		r := t.code(t.take(4), 16)
		if r >= 0xD800 && r < 0xDC00 && t.accept(`\u`) {
			return utf16.DecodeRune(r, t.code(t.take(4), 16))
		}
		return r
	default:
		t.fail(`unsupported escape \%c`, letter)
		return 0
	}
}

func (t *translator) take(n int) (text string) {
	if len(t.rest) < n {
		t.fail("it ends too early")
		return ""
	}
	text, t.rest = t.rest[:n], t.rest[n:]
	return text
}

func (t *translator) code(digits string, base int) rune {
	n, err := strconv.ParseUint(digits, base, 32)
	if err != nil || n > unicode.MaxRune {
		t.fail("%.16q is not the code of a character", digits)
		return 0
	}
	return rune(n)
}
