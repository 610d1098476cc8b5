package sqlvalue

import (
	"bytes"
	"fmt"
	"time"

	"github.com/sluice-sql/sluice/internal/data/types"
)

// maxYear is about the last year whose epoch milliseconds fit in 64 bits.
const maxYear = 292_000_000

// ParseTimestamp reads an ISO 8601 or RFC 3339 timestamp, or a leading part of one. It is in UTC unless it has an offset.
func ParseTimestamp(text []byte) (int64, error) {
	s := scanner{rest: text}
	millis := s.date()
	if s.skip('T') || s.skip(' ') || s.skip('t') {
		if s.atDigit() {
			millis += s.clock()
		}
		millis -= s.offset()
	} else if len(text) > len(time.DateOnly) {
		s.skip('Z') // as Debezium's IsoDate ends
	}
	if !s.done() {
		return 0, notATimestamp(text)
	}
	return millis, nil
}

func notATimestamp(text []byte) error {
	return fmt.Errorf("%.64q is not a date or timestamp: expected ISO 8601, such as 2031-04-05T06:07:08.009Z", string(text))
}

// ParseDate reads the day of what ParseTimestamp accepts.
func ParseDate(text []byte) (int64, error) {
	millis, err := ParseTimestamp(text)
	days, _ := SplitDays(millis)
	if days != int64(int32(days)) {
		return 0, fmt.Errorf("%.64q is out of range for DATE", string(text))
	}
	return days, err
}

// ParseTime reads HH:mm[:ss[.SSS]], with an optional offset, as milliseconds of the day in UTC.
func ParseTime(text []byte) (int64, error) {
	s := scanner{rest: text}
	hasMinutes := len(text) > 2 && text[2] == ':'
	_, millis := SplitDays(s.clock() - s.offset())
	if !s.done() || !hasMinutes {
		return 0, fmt.Errorf("%.64q is not a time: expected HH:mm[:ss[.SSS]]", string(text))
	}
	return millis, nil
}

// ParseISO reads a DATE, TIME or TIMESTAMP from a record's text. Unlike CAST it needs a whole date,
// so that a short number is not taken for a year.
func ParseISO(text []byte, kind types.Kind) (int64, error) {
	if text = Trim(text); kind != types.KindTime && len(text) < len(time.DateOnly) {
		return 0, notATimestamp(text)
	}
	return parseTemporal(text, kind)
}

func parseTemporal(text []byte, kind types.Kind) (int64, error) {
	switch kind {
	case types.KindDate:
		return ParseDate(text)
	case types.KindTime:
		return ParseTime(text)
	default:
		return ParseTimestamp(text)
	}
}

// scanner reads the fields of a time, whose trailing parts are optional. A mistake is sticky.
type scanner struct {
	rest []byte
	bad  bool
}

func (s *scanner) done() bool { return !s.bad && len(s.rest) == 0 }

func (s *scanner) atDigit() bool { return len(s.rest) > 0 && s.rest[0]-'0' <= 9 }

func (s *scanner) skip(c byte) bool {
	found := len(s.rest) > 0 && s.rest[0] == c
	if found {
		s.rest = s.rest[1:]
	}
	return found
}

// nextPart reports whether minutes or seconds follow. ISO 8601's basic form has no colon before them.
func (s *scanner) nextPart() bool { return s.skip(':') || s.atDigit() }

func (s *scanner) number(width, highest int) (n int) {
	for range width {
		if !s.atDigit() {
			s.bad = true
			return 0
		}
		n, s.rest = n*10+int(s.rest[0]-'0'), s.rest[1:]
	}
	s.bad = s.bad || n > highest
	return n
}

// year reads four digits, or more of them between a sign and a hyphen.
func (s *scanner) year() int {
	negative := s.skip('-')
	if !negative && !s.skip('+') {
		return s.number(4, 9999)
	}
	width := bytes.IndexByte(s.rest, '-')
	s.bad = s.bad || width < 4
	year := s.number(min(width, 9), maxYear)
	if negative {
		return -year
	}
	return year
}

// date returns the epoch milliseconds at which a day starts.
func (s *scanner) date() int64 {
	year, month, day := s.year(), 1, 1
	switch {
	case s.skip('-'):
		month = s.number(2, 12)
		if s.skip('-') {
			day = s.number(2, 31)
		}
	case len(s.rest) > 4 && s.rest[4] == 'T': // the basic form, 20310405T060708Z
		month, day = s.number(2, 12), s.number(2, 31)
	}
	date := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	s.bad = s.bad || month == 0 || day == 0 || (day > 28 && date.Day() != day)
	return date.UnixMilli()
}

func (s *scanner) clock() int64 {
	millis := s.number(2, 24) * 3_600_000
	if s.nextPart() {
		minute := s.number(2, 59)
		millis += minute * 60_000
		if s.nextPart() {
			second := s.number(2, 60)
			s.bad = s.bad || (second == 60 && minute != 59)
			millis += min(second, 59)*1000 + s.fraction() // A leap second counts as the one before it.
		}
	}
	s.bad = s.bad || millis > DayMillis // 24:00 is the end of the day.
	return int64(millis)
}

// fraction returns the whole milliseconds of a fraction of a second, which may have any length.
func (s *scanner) fraction() (millis int) {
	if s.skip('.') || s.skip(',') {
		millis = 100 * s.number(1, 9)
		for weight := 10; s.atDigit(); weight /= 10 {
			millis += weight * s.number(1, 9)
		}
	}
	return millis
}

// offset returns how many milliseconds the text's clock is ahead of UTC.
func (s *scanner) offset() (millis int64) {
	s.skip(' ')
	west := s.skip('-')
	switch {
	case west || s.skip('+'):
		seconds := s.number(2, 23) * 3600
		for weight := 60; weight > 0 && s.nextPart(); weight /= 60 {
			seconds += weight * s.number(2, 59)
		}
		millis = int64(seconds) * 1000
	case s.skip('Z') || s.skip('z'):
	default:
		s.rest = bytes.TrimPrefix(s.rest, []byte("UTC"))
		return 0
	}
	// Java and RFC 9557 add the zone's name in brackets. The offset has settled the instant.
	if s.skip('[') {
		var closed bool
		_, s.rest, closed = bytes.Cut(s.rest, []byte("]"))
		s.bad = s.bad || !closed
	}
	if west {
		return -millis
	}
	return millis
}
