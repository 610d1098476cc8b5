package sqlvalue

import (
	"fmt"
	"time"

	"github.com/sluice-sql/sluice/internal/data/types"
)

// DayMillis is the length of a day.
const DayMillis = 24 * 60 * 60 * 1000

// SplitDays cuts epoch milliseconds into epoch days and the time of that day.
func SplitDays(millis int64) (days, timeOfDay int64) {
	days, timeOfDay = millis/DayMillis, millis%DayMillis
	if timeOfDay < 0 {
		return days - 1, timeOfDay + DayMillis
	}
	return days, timeOfDay
}

// AppendDate writes epoch days as 2031-04-05.
func AppendDate(dst []byte, days int64) []byte {
	return time.UnixMilli(days*DayMillis).UTC().AppendFormat(dst, time.DateOnly)
}

// AppendTime writes a time of day as 06:07:08, or as 06:07 at zero seconds.
func AppendTime(dst []byte, millis int64) []byte {
	t := time.UnixMilli(millis).UTC()
	if t.Second() == 0 {
		return t.AppendFormat(dst, "15:04")
	}
	return t.AppendFormat(dst, time.TimeOnly)
}

// AppendTimestamp writes epoch milliseconds as 2031-04-05T06:07:08.000.
func AppendTimestamp(dst []byte, millis int64) []byte {
	return time.UnixMilli(millis).UTC().AppendFormat(dst, "2006-01-02T15:04:05.000")
}

// ParseTimestamp reads an ISO timestamp or a leading part of one, with an optional Z or offset.
func ParseTimestamp(text []byte) (int64, error) {
	s := scanner{rest: text}
	year, month, day := s.number(4, 9999), 1, 1
	if s.skip('-') {
		month = s.number(2, 12)
		if s.skip('-') {
			day = s.number(2, 31)
		}
	}
	date := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	millis := date.UnixMilli()
	if s.skip('T') {
		if s.atDigit() {
			millis += s.clock()
		}
		millis -= s.offset()
	}
	if !s.done() || month == 0 || date.Day() != day {
		return 0, fmt.Errorf("%.64q is not a date or timestamp: expected yyyy-MM-ddTHH:mm:ss.SSS or a leading part of it", string(text))
	}
	return millis, nil
}

// ParseDate reads the day of what ParseTimestamp accepts.
func ParseDate(text []byte) (int64, error) {
	millis, err := ParseTimestamp(text)
	days, _ := SplitDays(millis)
	return days, err
}

// ParseTime reads HH:mm[:ss[.SSS]] as milliseconds of the day.
func ParseTime(text []byte) (int64, error) {
	s := scanner{rest: text}
	millis := s.clock()
	if !s.done() || len(text) < len("HH:mm") {
		return 0, fmt.Errorf("%.64q is not a time: expected HH:mm[:ss[.SSS]]", string(text))
	}
	return millis % DayMillis, nil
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

func (s *scanner) clock() int64 {
	millis := s.number(2, 24) * 3_600_000
	if s.skip(':') {
		millis += s.number(2, 59) * 60_000
		if s.skip(':') {
			millis += s.number(2, 59) * 1000
			if s.skip('.') {
				millis += 100 * s.number(1, 9)
				for weight := 10; s.atDigit(); weight /= 10 {
					millis += weight * s.number(1, 9)
				}
			}
		}
	}
	s.bad = s.bad || millis > DayMillis // 24:00 is the end of the day.
	return int64(millis)
}

func (s *scanner) offset() int64 {
	west := s.skip('-')
	if !west && !s.skip('+') {
		s.skip('Z')
		return 0
	}
	minutes := s.number(2, 18) * 60
	if s.skip(':') || s.atDigit() {
		minutes += s.number(2, 59)
	}
	if west {
		minutes = -minutes
	}
	return int64(minutes) * 60_000
}
