package javatime

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

// Append writes an instant as the clocks of a zone show it.
func (p *Pattern) Append(dst []byte, millis int64, zone *time.Location) []byte {
	m := momentOf(millis, zone)
	return m.append(dst, p.elements, allFields)
}

// Formatter is Pattern.Append that remembers its last text, as the times of neighbouring rows are mostly close.
// The zero value is ready. It is not safe to share.
type Formatter struct {
	pattern *Pattern
	zone    *time.Location
	// text is that of the instants from index*period on, for one period. It is empty if there is none.
	period, index int64
	text          []byte
}

// Append writes an instant as the clocks of a zone show it.
func (f *Formatter) Append(dst []byte, p *Pattern, millis int64, zone *time.Location) []byte {
	if p != f.pattern || zone != f.zone {
		*f = Formatter{pattern: p, zone: zone, period: p.period(zone), text: f.text[:0]}
	}
	if f.period == 1 {
		return p.Append(dst, millis, zone)
	}
	if index, _ := floorDivide(millis, f.period); index != f.index || len(f.text) == 0 {
		f.index, f.text = index, p.Append(f.text[:0], millis, zone)
	}
	return append(dst, f.text...)
}

// period returns a number of milliseconds such that Append writes the same from each multiple of it up to the next.
func (p *Pattern) period(zone *time.Location) int64 {
	period := int64(dayMillis)
	if zone != GMT {
		period = 1000 // Offsets, and the times at which they change, are whole seconds.
	}
	for _, e := range p.elements {
		switch {
		case e.kind == kindFraction, e.field >= nano && e.field <= nanoOfDay:
			return 1
		case e.field == second:
			period = min(period, 1000)
		case timeFields.has(e.field):
			period = min(period, 60_000)
		}
	}
	return period
}

// AppendDate writes epoch days. It fails if the pattern needs a time of day or a zone.
func (p *Pattern) AppendDate(dst []byte, days int64) ([]byte, error) {
	return p.appendPart(dst, days*dayMillis, dateFields, "DATE")
}

// AppendTime writes milliseconds of the day. It fails if the pattern needs a date or a zone.
func (p *Pattern) AppendTime(dst []byte, millis int64) ([]byte, error) {
	return p.appendPart(dst, millis, timeFields, "TIME")
}

func (p *Pattern) appendPart(dst []byte, millis int64, has fieldSet, typeName string) ([]byte, error) {
	if p.needs&^has != 0 {
		return nil, fmt.Errorf("the pattern %.64q has a field that a %s lacks", p.text, typeName)
	}
	m := momentOf(millis, GMT)
	return m.append(dst, p.elements, has), nil
}

// moment is an instant, taken apart in a zone.
type moment struct {
	millis           int64
	zone             *time.Location
	offset           int   // seconds
	days, ofDay      int64 // local epoch days, and milliseconds of the day
	year, month, day int64
}

func momentOf(millis int64, zone *time.Location) moment {
	offset := OffsetMillis(zone, millis)
	days, ofDay := floorDivide(millis, dayMillis)
	carry, ofDay := floorDivide(ofDay+offset, dayMillis)
	days += carry
	y, m, d := time.Unix(days*daySeconds, 0).UTC().Date()
	return moment{millis, zone, int(offset / 1000), days, ofDay, int64(y), int64(m), int64(d)}
}

func floorDivide(n, by int64) (quotient, remainder int64) {
	if quotient, remainder = n/by, n%by; remainder < 0 {
		return quotient - 1, remainder + by
	}
	return quotient, remainder
}

// epochDays counts the days to a date. Its month and day may be out of range, and roll over.
func epochDays(year, month, day int64) int64 {
	return time.Date(int(year), time.Month(month), 1, 0, 0, 0, 0, time.UTC).Unix()/daySeconds + day - 1
}

// weekStart returns the Sunday on or before a day. The first week of a year or month holds its first day.
func weekStart(days int64) int64 {
	_, sinceSunday := floorDivide(days+4, 7)
	return days - sinceSunday
}

// julianEpoch is 1970-01-01 as a modified Julian day.
const julianEpoch = 40587

func (m *moment) get(f field) int64 {
	switch hour := m.ofDay / 3_600_000; f {
	case era:
		return min(max(m.year, 0), 1)
	case yearOfEra:
		return max(m.year, 1-m.year)
	case year:
		return m.year
	case weekYear:
		if weekStart(m.days) == weekStart(epochDays(m.year+1, 1, 1)) {
			return m.year + 1
		}
		return m.year
	case quarter:
		return (m.month + 2) / 3
	case month:
		return m.month
	case weekOfYear:
		return (m.days-weekStart(epochDays(m.get(weekYear), 1, 1)))/7 + 1
	case weekOfMonth:
		return (m.days-weekStart(m.days-m.day+1))/7 + 1
	case alignedWeek:
		return (m.day + 6) / 7
	case dayOfYear:
		return m.days - epochDays(m.year, 1, 1) + 1
	case dayOfMonth:
		return m.day
	case dayOfWeek:
		return m.days - weekStart(m.days-1)
	case localDayOfWeek:
		return m.days - weekStart(m.days) + 1
	case julianDay:
		return m.days + julianEpoch
	case halfDay:
		return hour / 12
	case hourOfDay:
		return hour
	case clockHourOfDay:
		return (hour+23)%24 + 1
	case hourOfHalfDay:
		return hour % 12
	case clockHourOfHalfDay:
		return (hour+11)%12 + 1
	case minute:
		return m.ofDay / 60_000 % 60
	case second:
		return m.ofDay / 1000 % 60
	case nano:
		return m.ofDay % 1000 * 1e6
	case milliOfDay:
		return m.ofDay
	default:
		return m.ofDay * 1e6
	}
}

func (m *moment) append(dst []byte, elements []element, has fieldSet) []byte {
	for i := 0; i < len(elements); i++ {
		switch e := &elements[i]; e.kind {
		case kindLiteral:
			if len(e.text) == 1 {
				dst = append(dst, e.text[0])
			} else {
				dst = append(dst, e.text...)
			}
		case kindNumber:
			n := m.get(e.field)
			if n > 9999 && e.field <= weekYear && e.width >= 4 && n >= pow10(e.width) {
				dst = append(dst, '+')
			}
			dst = appendNumber(dst, n, e.width)
		case kindShortYear:
			n := m.get(e.field) % 100
			dst = appendNumber(dst, max(n, -n), 2)
		case kindFraction:
			dst = appendNumber(dst, m.get(nano)/pow10(9-e.width), e.width)
		case kindName:
			dst = append(dst, nameOf(e.field, int(m.get(e.field)-ranges[e.field].low), e.width)...)
		case kindOptional:
			if e.needs&^has != 0 {
				i += e.inner
			}
		case kindPadded:
			start := len(dst)
			i++
			for dst = m.append(dst, elements[i:i+1], has); len(dst)-start < e.width; {
				dst = slices.Insert(dst, start, ' ')
			}
		default:
			dst = m.appendZone(dst, e)
		}
	}
	return dst
}

func (m *moment) appendZone(dst []byte, e *element) []byte {
	switch {
	case e.kind == kindZoneID:
		return append(dst, m.zone.String()...)
	case e.kind == kindZoneName:
		return appendZoneName(dst, time.UnixMilli(m.millis).In(m.zone), e.width == styleFull)
	case e.kind == kindGMTOffset:
		return appendGMTOffset(dst, m.offset, e.width == styleFull)
	case m.offset == 0:
		return append(dst, e.text...)
	default:
		return appendOffset(dst, m.offset, e.width)
	}
}

func appendNumber(dst []byte, n int64, width int) []byte {
	switch {
	case width == 2 && uint64(n) < 100:
		return append(dst, byte('0'+n/10), byte('0'+n%10))
	case width == 3 && uint64(n) < 1000:
		return append(dst, byte('0'+n/100), byte('0'+n/10%10), byte('0'+n%10))
	case width == 4 && uint64(n) < 10_000:
		return append(dst, byte('0'+n/1000), byte('0'+n/100%10), byte('0'+n/10%10), byte('0'+n%10))
	case n < 0:
		dst, n = append(dst, '-'), -n
	}
	for ; width > 1 && n < pow10(width-1); width-- {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, n, 10)
}

func pow10(exponent int) int64 {
	n := int64(1)
	for range exponent {
		n *= 10
	}
	return n
}
