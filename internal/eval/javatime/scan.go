package javatime

import (
	"bytes"
	"fmt"
	"time"
)

// parsed holds the fields that a text gave.
type parsed struct {
	values [fieldCount]int64 // the zone's is an offset in seconds
	set    fieldSet
	region *time.Location
	named  *zoneName
}

// put sets a field, and fails if the text already gave it another value.
func (r *parsed) put(f field, n int64) bool {
	agrees := !r.set.has(f) || r.values[f] == n
	r.values[f], r.set = n, r.set|1<<f
	return agrees
}

func (r *parsed) or(f field, absent int64) int64 {
	if r.set.has(f) {
		return r.values[f]
	}
	return absent
}

// scanner matches text against a pattern's elements.
type scanner struct {
	parsed
	pattern *Pattern
	rest    []byte
}

// scan reads the fields of the whole text.
func (s *scanner) scan() error {
	length := len(s.rest)
	if !s.elements(s.pattern.elements[s.fixedStart():]) {
		return fmt.Errorf("it does not match at position %d", length-len(s.rest)+1)
	}
	if len(s.rest) > 0 && !s.pattern.lenient {
		return fmt.Errorf("text is left over at position %d", length-len(s.rest)+1)
	}
	return s.check(s.pattern.lenient)
}

// fixedStart is a short way through the first elements, while they are single characters and numbers with just their least digits.
// It returns how many it has taken.
func (s *scanner) fixedStart() (taken int) {
	text, at := s.rest, 0
	for ; taken < len(s.pattern.elements); taken++ {
		e := &s.pattern.elements[taken]
		if e.kind == kindLiteral && len(e.text) == 1 && at < len(text) && text[at] == e.text[0] {
			at++
			continue
		}
		if e.kind != kindNumber && e.kind != kindFraction || s.set.has(e.field) {
			break
		}
		end, n := at, int64(0)
		for ; end < len(text) && isDigit(text[end]); end++ {
			n = n*10 + int64(text[end]-'0')
		}
		if end-at != e.width || e.width > e.most {
			break
		}
		if e.kind == kindFraction {
			n *= pow10(9 - e.width)
		}
		s.values[e.field], s.set, at = n, s.set|1<<e.field, end
	}
	s.rest = text[at:]
	return taken
}

func (s *scanner) elements(elements []element) bool {
	for i := 0; i < len(elements); i++ {
		e, ok := &elements[i], true
		if e.kind == kindPadded || s.pattern.lenient && e.kind != kindLiteral {
			s.rest = bytes.TrimLeft(s.rest, " \t")
		}
		switch e.kind {
		case kindLiteral:
			ok = s.skip(e.text)
		case kindNumber, kindShortYear, kindFraction:
			ok = s.number(e)
		case kindName:
			ok = s.name(e)
		case kindOffset:
			ok = s.offset() || s.skip(e.text) && s.put(zoneField, 0)
		case kindGMTOffset:
			ok = s.skip("GMT") && (s.offset() || s.put(zoneField, 0))
		case kindZoneID, kindZoneName:
			ok = s.zone(e)
		case kindOptional:
			if before := *s; !s.elements(elements[i+1 : i+1+e.inner]) {
				*s = before
			}
			i += e.inner
		}
		if !ok {
			return false
		}
	}
	return true
}

// skip passes over the given text, in any case.
func (s *scanner) skip(text string) bool {
	if len(s.rest) < len(text) {
		return false
	}
	for i := range len(text) {
		if a, b := s.rest[i], text[i]; a != b && (a^b != 0x20 || !isLetter(a)) {
			return false
		}
	}
	s.rest = s.rest[len(text):]
	return true
}

func isDigit(ch byte) bool { return ch-'0' <= 9 }

func countDigits(text []byte, most int) (n int) {
	for n < most && n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

func digitsValue(digits []byte) (n int64) {
	for _, digit := range digits {
		n = n*10 + int64(digit-'0')
	}
	return n
}

func (s *scanner) number(e *element) bool {
	lenient, free := s.pattern.lenient, e.width < e.most
	negative := free && s.skip("-")
	// A year of four letters has a sign exactly if it has more digits than that.
	marksExcess := !lenient && e.field <= weekYear && e.width >= 4
	signed := negative || marksExcess && s.skip("+")

	length := countDigits(s.rest, e.most)
	switch {
	case e.reserved == 0 || !free:
	case lenient:
		length = min(length, e.width)
	default:
		length = min(length, max(e.width, countDigits(s.rest, e.most+e.reserved)-e.reserved))
	}
	if length == 0 || !lenient && length < e.width || marksExcess && !negative && signed != (length > e.width) {
		return false
	}
	n := digitsValue(s.rest[:length])
	switch s.rest = s.rest[length:]; {
	case negative:
		n = -n
	case e.kind == kindFraction:
		n *= pow10(9 - length)
	case e.kind == kindShortYear && length == 2:
		_, since := floorDivide(n-s.pattern.firstYear, 100)
		n = s.pattern.firstYear + since
	}
	return s.put(e.field, n) || lenient
}

func (s *scanner) name(e *element) bool {
	styles := [...]int{styleFull, styleShort}
	if e.width == styleNarrow && !s.pattern.lenient {
		styles[0] = styleNarrow
	}
	for _, style := range styles {
		for i := range names[e.field] {
			if s.skip(nameOf(e.field, i, style)) {
				return s.put(e.field, int64(i)+ranges[e.field].low)
			}
		}
	}
	return false
}

// offset takes any spelling of an offset, whatever the element's style.
func (s *scanner) offset() bool {
	seconds, length := readOffset(s.rest)
	s.rest = s.rest[length:]
	return length > 0 && s.put(zoneField, int64(seconds))
}

func (s *scanner) zone(e *element) bool {
	word := s.rest[:len(s.rest)-len(bytes.TrimLeftFunc(s.rest, func(r rune) bool {
		return r < 0x80 && (isLetter(byte(r)) || isDigit(byte(r))) || r == '/' || r == '_' || r == '+' || r == '-'
	}))]
	if bytes.IndexByte(word, '/') < 0 {
		if s.skip("UTC") || s.skip("GMT") || len(word) == 2 && s.skip("UT") || len(word) == 1 && s.skip("Z") {
			return s.offset() || s.put(zoneField, 0)
		}
		if s.offset() || e.kind == kindZoneName && s.zoneName() {
			return true
		}
	}
	if s.region = loadRegion(word); s.region != nil {
		s.rest = s.rest[len(word):]
	}
	return s.region != nil
}

// zoneName takes a name such as PST or Pacific Standard Time.
func (s *scanner) zoneName() bool {
	for _, full := range [...]bool{true, false} {
		for i := range zoneNames {
			if name := &zoneNames[i]; full && s.skip(name.full) || !full && s.skip(name.short) {
				s.named = name
				return true
			}
		}
	}
	return false
}
