package jsonfmt

import (
	"encoding/binary"
	"slices"
)

// A producer writes the same text between the values of every record, such as `,"price":`. An object
// learns these texts, and which of them follow each other, also inside the values that it only skips.
// A kernel then follows what was learned, and stops wherever a record has anything else.

const (
	// stepBytes is the longest text that is predicted.
	stepBytes = 64
	// maxChoices is how many steps are tried at one place. More than one are needed around optional fields, or where their order varies.
	maxChoices = 8
)

// step is the text from one value to the next, or to the end of an object or array.
type step struct {
	text [stepBytes]byte
	// mask has a bit for each byte of the text.
	mask uint64
	// head selects the text in its first two words.
	head   [2]uint64
	length int
	role   role
	// to is the place after the step's value, or after the object or array that the step closes.
	to *place
	// exact is the member of the step's name and folded the one of its upper case, or -1.
	exact, folded int32
}

// role says what comes after a step.
type role uint8

const (
	rolePass  role = iota // a value that nobody wants
	roleTake              // a value for the object's members
	roleLeave             // nothing: the step closes a value that is being passed
	roleEnd               // nothing: the step closes the object that is being read
)

// place is where a step starts: after a value, or at an opening bracket.
type place struct {
	// next has the steps that have been seen here, and then nil.
	next [maxChoices + 1]*step
	// inside is the opening bracket of the value before this place, if that is passed step by step.
	inside *place
	// irregular says that it will not be, as its steps are hard to predict.
	irregular bool
	container *container
	// closer is the bracket that may come here, or 0 at an opening one.
	closer byte
}

// expect has a step tried here, in place of the oldest if there are too many.
func (p *place) expect(s *step) {
	if s.length <= stepBytes && !slices.Contains(p.next[:], s) {
		copy(p.next[1:maxChoices], p.next[:])
		p.next[0] = s
	}
}

// value is a well-framed scalar that came after a step of roleTake.
type value struct {
	exact, folded int32
	start, end    uint32
	form          form
	// integer is set for formInteger.
	integer int64
}

type form uint8

const (
	formOther    form = iota
	formInteger       // at most integerDigits digits, and perhaps a sign
	formPlain         // a string of unescaped ASCII
	formEscaped       // a string of ASCII with escapes
	formNotASCII      // any other string
)

const (
	integerDigits = 16
	// numberBytes is the length from which a number is left to the caller.
	numberBytes = 32
)

// followPortable takes predicted steps from a place at i, and puts the scalars that are wanted in values.
// It returns a step of roleEnd with the position after it, or another step with the position of a value that the caller
// must deal with, or else no step and the place where none fits.
func followPortable(data []byte, i int, from *place, values []value) (next int, last *step, reached *place, taken int) {
	for {
		s := from.next[0]
		if s == nil || !s.isShortlyAt(data, i) {
			if s = from.match(data, i); s == nil {
				return i, nil, from, taken
			}
		}
		switch i += s.length; {
		case s.role == roleEnd:
			return i, s, from, taken
		case s.role == roleLeave:
			from = s.to
			continue
		case data[i]|0x20 == '{' && s.to.inside != nil:
			from = s.to.inside
			continue
		}
		var end int
		var form form
		var integer int64
		switch c := data[i]; {
		case c == '"':
			if end, form = plainRun(data, i+1)+1, formPlain; at(data, end-1) != '"' {
				end, form = otherString(data, i)
			}
		case c-'0' <= 9 || c == '-':
			end, form, integer = simpleNumber(data, i)
		default:
			end = simpleWord(data, i)
		}
		if end >= len(data) || s.role == roleTake && taken == len(values) {
			return i, s, from, taken
		}
		if s.role == roleTake {
			v := &values[taken]
			v.exact, v.folded, v.start, v.end, v.form, v.integer = s.exact, s.folded, uint32(i), uint32(end), form, integer
			taken++
		}
		i, from = end, s.to
	}
}

// isShortlyAt is a quick test that passes most of the steps that match, and no others.
func (s *step) isShortlyAt(data []byte, i int) bool {
	rest := data[i:]
	if len(rest) <= 16 || s.length > 16 {
		return false
	}
	low, high := binary.LittleEndian.Uint64(rest)^binary.LittleEndian.Uint64(s.text[:]), binary.LittleEndian.Uint64(rest[8:])^binary.LittleEndian.Uint64(s.text[8:])
	return low&s.head[0]|high&s.head[1] == 0 && rest[s.length] > ' ' && rest[s.length] != ']'
}

// match returns the first step that is at i. A step that leads to a value is not, if it is only the start of a longer one.
func (p *place) match(data []byte, i int) *step {
	for _, s := range &p.next {
		if s == nil {
			break
		}
		if end := i + s.length; end <= len(data) && string(data[i:end]) == string(s.text[:s.length]) {
			if c := at(data, end); s.role >= roleLeave || c > ' ' && c != ']' {
				return s
			}
		}
	}
	return nil
}

// The functions below return the end of a scalar, or that of the data for one that is left to the caller.

func simpleWord(data []byte, i int) (end int) {
	if c := data[i]; c == 'n' || c == 't' || c == 'f' {
		if end, err := skipValue(data, i, 0); err == nil {
			return end
		}
	}
	return len(data)
}

// otherString takes a string that is not plain.
func otherString(data []byte, start int) (end int, _ form) {
	end, _, err := skipString(data, start)
	switch {
	case err != nil:
		return len(data), formOther
	case slices.Max(data[start:end]) > 0x7f:
		return end, formNotASCII
	}
	return end, formEscaped
}

// simpleNumber takes a short number without an exponent.
func simpleNumber(data []byte, start int) (end int, f form, integer int64) {
	first, sign := start, int64(1)
	if data[start] == '-' {
		first, sign = start+1, -1
	}
	size, end := readDigits(data, first, 0)
	valid := end == first+1 || end > first && data[first] != '0'
	if point := end; at(data, point) == '.' {
		end = skipDigits(data, point+1)
		valid = valid && end > point+1
	} else if end-first <= integerDigits {
		f, integer = formInteger, sign*int64(size)
	}
	if !valid || end-start >= numberBytes || at(data, end)|0x20 == 'e' {
		return len(data), formOther, 0
	}
	return end, f, integer
}
