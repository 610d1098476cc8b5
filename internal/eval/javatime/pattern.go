// Package javatime formats and parses times with the patterns of Java's DateTimeFormatter,
// such as yyyy-MM-dd'T'HH:mm:ss.SSSX, in US English.
//
// Compile a pattern and load a zone once. Both are immutable and safe to share, and using
// them allocates only to report an error. Times are epoch milliseconds, and dates epoch days.
package javatime

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

// field is a part of a time that a pattern letter stands for.
type field uint8

const (
	era field = iota
	yearOfEra
	year
	weekYear
	quarter
	month
	weekOfYear
	weekOfMonth
	alignedWeek
	dayOfYear
	dayOfMonth
	dayOfWeek      // Monday is 1
	localDayOfWeek // Sunday is 1
	julianDay
	halfDay
	hourOfDay
	clockHourOfDay
	hourOfHalfDay
	clockHourOfHalfDay
	minute
	second
	nano
	milliOfDay
	nanoOfDay
	zoneField
	fieldCount
)

type fieldSet uint32

const (
	dateFields fieldSet = 1<<halfDay - 1
	timeFields fieldSet = 1<<zoneField - 1<<halfDay
	allFields  fieldSet = 1<<fieldCount - 1
)

func (s fieldSet) has(f field) bool { return s&(1<<f) != 0 }

var fieldOfLetter = map[byte]field{
	'G': era, 'y': yearOfEra, 'u': year, 'Y': weekYear, 'Q': quarter, 'q': quarter, 'M': month, 'L': month,
	'w': weekOfYear, 'W': weekOfMonth, 'F': alignedWeek, 'D': dayOfYear, 'd': dayOfMonth, 'E': dayOfWeek,
	'e': localDayOfWeek, 'c': localDayOfWeek, 'g': julianDay, 'a': halfDay, 'H': hourOfDay, 'k': clockHourOfDay,
	'K': hourOfHalfDay, 'h': clockHourOfHalfDay, 'm': minute, 's': second, 'S': nano, 'n': nano,
	'A': milliOfDay, 'N': nanoOfDay,
	'V': zoneField, 'v': zoneField, 'z': zoneField, 'O': zoneField, 'X': zoneField, 'x': zoneField, 'Z': zoneField,
}

// kind is how an element is written.
type kind uint8

const (
	kindLiteral kind = iota
	kindNumber
	kindShortYear
	kindFraction
	kindName
	kindOffset
	kindGMTOffset
	kindZoneID
	kindZoneName
	kindOptional
	kindPadded
)

// maxDigits bounds a number, so that it fits an int64.
const maxDigits = 18

// element is one step of a pattern.
type element struct {
	kind  kind
	field field
	// width is the number of letters: the least digits of a number, and the style of anything else.
	width int
	// most is the greatest number of digits, less the reserved ones that adjacent numbers need.
	most, reserved int
	// text is a literal, or how a zero offset is written.
	text string
	// inner is the number of elements that follow and belong to an optional or padded one.
	inner int
	needs fieldSet // of an optional section
}

func (e *element) isNumeric() bool { return e.kind >= kindNumber && e.kind <= kindFraction }

// Pattern is a compiled pattern.
type Pattern struct {
	text     string
	elements []element
	needs    fieldSet // outside optional sections
	lenient  bool
	// firstYear starts the hundred years that two digits stand for.
	firstYear int64
}

// String returns the pattern as it was given.
func (p *Pattern) String() string { return p.text }

// Compile reads a DateTimeFormatter pattern.
func Compile(pattern string) (*Pattern, error) {
	return compile(&Pattern{text: pattern, firstYear: 2000})
}

// CompileLenient reads a pattern for parsing by the rules of the older SimpleDateFormat: numbers
// have any width, times of day roll over, trailing text is ignored, and a year of two digits lies
// in the 80 years before now or the 20 after.
func CompileLenient(pattern string, now time.Time) (*Pattern, error) {
	return compile(&Pattern{text: pattern, lenient: true, firstYear: int64(now.Year() - 80)})
}

func compile(p *Pattern) (*Pattern, error) {
	if len(p.text) > limits.TimePatternBytes {
		return nil, fmt.Errorf("the date-time pattern is longer than the limit of %d bytes", limits.TimePatternBytes)
	}
	c := compiler{Pattern: p, rest: p.text}
	var err error
	if p.needs, err = c.section(0); err != nil {
		return nil, fmt.Errorf("invalid date-time pattern %.64q: %w", p.text, err)
	}
	// In yyyyMMdd the year, which has no fixed width, must leave four digits.
	reserved := 0
	for i := len(p.elements) - 1; i >= 0; i-- {
		e := &p.elements[i]
		e.reserved = reserved
		if reserved += e.width; !e.isNumeric() {
			reserved = 0
		}
	}
	return p, nil
}

type compiler struct {
	*Pattern
	rest string
}

// section compiles up to the closing bracket or the end, and returns the fields that must be there.
func (c *compiler) section(depth int) (needs fieldSet, err error) {
	for c.rest != "" && err == nil {
		switch ch := c.rest[0]; {
		case isLetter(ch):
			err = c.letters()
			if err == nil {
				needs |= 1 << c.elements[len(c.elements)-1].field
			}
		case ch == '\'':
			err = c.quoted()
		case c.lenient || !strings.Contains("[]{}#", c.rest[:1]):
			c.elements, c.rest = append(c.elements, element{text: c.rest[:1]}), c.rest[1:]
		case ch == '[':
			at := len(c.elements)
			c.elements, c.rest = append(c.elements, element{}), c.rest[1:]
			var inner fieldSet
			inner, err = c.section(depth + 1)
			c.elements[at] = element{kind: kindOptional, inner: len(c.elements) - at - 1, needs: inner}
			// An empty literal keeps the section's last number apart from the next one.
			c.elements = append(c.elements, element{})
		case ch == ']' && depth > 0:
			c.rest = c.rest[1:]
			return needs, nil
		default:
			err = fmt.Errorf("unexpected %q", ch)
		}
	}
	return needs, err
}

func isLetter(ch byte) bool { return (ch|0x20)-'a' < 26 }

func (c *compiler) quoted() error {
	for end := 1; end < len(c.rest); end++ {
		if strings.HasPrefix(c.rest[end:], "''") {
			end++
		} else if c.rest[end] == '\'' {
			text := strings.ReplaceAll(c.rest[1:end], "''", "'")
			if text == "" {
				text = "'"
			}
			c.elements, c.rest = append(c.elements, element{text: text}), c.rest[end+1:]
			return nil
		}
	}
	return errors.New("a quote is not closed")
}

func (c *compiler) letters() error {
	letter := c.rest[0]
	count := len(c.rest) - len(strings.TrimLeft(c.rest, c.rest[:1]))
	c.rest = c.rest[count:]
	if letter == 'p' && c.rest != "" && isLetter(c.rest[0]) {
		c.elements = append(c.elements, element{kind: kindPadded, width: count, inner: 1})
		return c.letters()
	}
	f, known := fieldOfLetter[letter]
	if !known {
		return fmt.Errorf("unknown letter %q; put literal text in single quotes", letter)
	}
	e, longest := strictElement(letter, element{kind: kindNumber, field: f, width: count, most: maxDigits})
	if c.lenient {
		e, longest = lenientElement(letter, count, e), max(count, longest)
	}
	if count > longest || letter == 'V' && count != 2 || (letter == 'O' || letter == 'v') && count%3 != 1 {
		return fmt.Errorf("the letter %q cannot appear %d times in a row", letter, count)
	}
	c.elements = append(c.elements, e)
	return nil
}

// strictElement refines a plain number, and also returns how often the letter may repeat.
func strictElement(letter byte, e element) (element, int) {
	longest := 2
	switch letter {
	case 'y', 'u', 'Y':
		if e.width == 2 {
			e.kind, e.most = kindShortYear, 2
		}
		return e, maxDigits
	case 'n', 'N', 'A', 'g':
		return e, maxDigits
	case 'S':
		e.kind, e.most = kindFraction, e.width
		return e, 9
	case 'D':
		e.most = 3
		return e, 3
	case 'W', 'F':
		e.most = 1
		return e, 1
	case 'G', 'E':
		e.kind = kindName
		return e, 5
	case 'a':
		e.kind = kindName
		return e, 1
	case 'V', 'v', 'z', 'O', 'X', 'x', 'Z':
		return zoneElement(letter, e)
	case 'M', 'L', 'Q', 'q', 'e', 'c':
		if longest = 5; e.width > 2 {
			e.kind = kindName
		}
		if e.width > 2 && e.field == localDayOfWeek {
			e.field = dayOfWeek
		}
	}
	if e.width == 2 {
		e.most = 2
	}
	return e, longest
}

func zoneElement(letter byte, e element) (element, int) {
	switch {
	case letter == 'V':
		e.kind = kindZoneID
	case letter == 'v' || letter == 'z':
		e.kind = kindZoneName
		return e, 4
	case letter == 'O' || letter == 'Z' && e.width == 4:
		e.kind = kindGMTOffset
		return e, 4
	case letter == 'Z' && e.width < 4:
		e.kind, e.width, e.text = kindOffset, 2, "+0000"
	case letter == 'x':
		e.kind, e.text = kindOffset, [...]string{"+00", "+0000", "+00:00", "+0000", "+00:00"}[min(e.width, 5)-1]
	default:
		e.kind, e.text = kindOffset, "Z"
	}
	return e, 5
}

// lenientElement gives a letter the meaning that it has for SimpleDateFormat.
func lenientElement(letter byte, count int, e element) element {
	switch {
	case letter == 'u':
		e.kind, e.field = kindNumber, dayOfWeek
	case letter == 'S':
		e.kind, e.field = kindNumber, milliOfDay
	case (letter == 'y' || letter == 'Y') && count <= 2:
		e.kind = kindShortYear
	case e.field == zoneField:
		e.kind = kindZoneName
	}
	e.width, e.most = count, maxDigits
	return e
}
