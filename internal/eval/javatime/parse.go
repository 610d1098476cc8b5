package javatime

import (
	"errors"
	"fmt"
	"math/bits"
	"time"
)

// ParseMillis reads an instant. A zone in the text wins over the given one, and missing fields
// come from 1970-01-01 00:00. Case is ignored. A day that its month lacks is an error.
func (p *Pattern) ParseMillis(text []byte, zone *time.Location) (int64, error) {
	return p.parse(text, func(r parsed) (int64, error) {
		days, _, err := r.date(p.lenient)
		if err != nil {
			return 0, err
		}
		ofDay, _, err := r.timeOfDay(p.lenient)
		switch local := days*dayMillis + ofDay; {
		case r.set.has(zoneField):
			return local - r.values[zoneField]*1000, err
		case r.named != nil:
			return r.named.instantOf(local), err
		case r.region != nil:
			return InstantOf(local, r.region), err
		default:
			return InstantOf(local, zone), err
		}
	})
}

// ParseDate reads epoch days from text that gives a whole date.
func (p *Pattern) ParseDate(text []byte) (int64, error) {
	return p.parse(text, func(r parsed) (int64, error) {
		days, whole, err := r.date(p.lenient)
		if err == nil && !whole {
			err = errors.New("it does not give a whole date")
		}
		return days, err
	})
}

// ParseTime reads milliseconds of the day from text that gives the hour, and no date.
func (p *Pattern) ParseTime(text []byte) (int64, error) {
	return p.parse(text, func(r parsed) (int64, error) {
		ofDay, whole, err := r.timeOfDay(p.lenient)
		if r.set&dateFields != 0 {
			err = errors.New("a TIME has no date")
		} else if !whole {
			err = errors.New("it does not give the hour of the day")
		}
		return ofDay % dayMillis, err
	})
}

func (p *Pattern) parse(text []byte, resolve func(parsed) (int64, error)) (n int64, err error) {
	s := scanner{pattern: p, rest: text}
	if err = s.scan(); err == nil {
		n, err = resolve(s.parsed)
	}
	if err != nil {
		return 0, fmt.Errorf("cannot read %.64q with the pattern %.64q: %w", string(text), p.text, err)
	}
	return n, nil
}

// check tests the fields' ranges. Lenient fields need only be too small to overflow.
func (r *parsed) check(lenient bool) error {
	for set := r.set &^ (1 << zoneField); set != 0; set &= set - 1 {
		f := bits.TrailingZeros32(uint32(set))
		n, valid := r.values[f], &ranges[f]
		if (n < valid.low || n > valid.high) && (!lenient || max(n, -n) > maxYear) {
			return fmt.Errorf("%d is not a valid %s", n, valid.name)
		}
	}
	return nil
}

// date returns the epoch days, and whether the fields settle them without defaults.
func (r *parsed) date(lenient bool) (days int64, whole bool, err error) {
	const plainDate = 1<<yearOfEra | 1<<month | 1<<dayOfMonth
	y := r.or(yearOfEra, r.or(weekYear, 1970))
	if r.or(era, 1) == 0 {
		y = 1 - y
	}
	y = r.or(year, y)
	whole = r.set.has(year) || r.set.has(yearOfEra)
	m, d := r.or(month, 1), r.or(dayOfMonth, 1)
	// In a week that starts on Sunday.
	weekday := r.or(localDayOfWeek, r.or(dayOfWeek, 0)%7+1) - 1
	hasWeekday := r.set.has(localDayOfWeek) || r.set.has(dayOfWeek)
	switch {
	case r.set.has(julianDay):
		days, whole = r.values[julianDay]-julianEpoch, true
	case r.set.has(dayOfYear):
		if days = epochDays(y, 1, r.values[dayOfYear]); r.values[dayOfYear] < 1 || days >= epochDays(y+1, 1, 1) {
			return 0, false, fmt.Errorf("the year %d has no day %d", y, r.values[dayOfYear])
		}
	case r.set.has(weekOfYear) && !r.set.has(dayOfMonth):
		days = weekStart(epochDays(r.or(weekYear, y), 1, 1)) + 7*(r.values[weekOfYear]-1) + weekday
		whole = hasWeekday && (whole || r.set.has(weekYear))
	case r.set.has(weekOfMonth) && !r.set.has(dayOfMonth):
		days = weekStart(epochDays(y, m, 1)) + 7*(r.values[weekOfMonth]-1) + weekday
		whole = whole && hasWeekday && r.set.has(month)
	default:
		days = epochDays(y, m, d)
		if m < 1 || m > 12 || d < 1 || (d > 28 && days >= epochDays(y, m+1, 1)) {
			return 0, false, fmt.Errorf("the year %d has no day %d in month %d", y, d, m)
		}
		whole = whole && r.set.has(month) && r.set.has(dayOfMonth)
	}
	if whole && !lenient && r.set&dateFields != plainDate {
		err = r.agree(days*dayMillis, dateFields&^(1<<dayOfMonth))
	}
	return days, whole, err
}

// timeOfDay returns the milliseconds, a whole day for 24:00, and whether the fields settle the hour.
func (r *parsed) timeOfDay(lenient bool) (millis int64, whole bool, err error) {
	const halfDayFields = 1<<halfDay | 1<<hourOfHalfDay | 1<<clockHourOfHalfDay
	hour := r.or(hourOfHalfDay, r.values[clockHourOfHalfDay]%12) + 12*r.values[halfDay]
	whole = r.set.has(halfDay) && r.set&halfDayFields != 1<<halfDay
	if r.set.has(hourOfDay) || r.set.has(clockHourOfDay) {
		hour, whole = r.or(hourOfDay, r.values[clockHourOfDay]%24), true
	}
	millis = ((hour*60+r.values[minute])*60+r.values[second])*1000 + r.values[nano]/1e6
	switch {
	case lenient:
		return millis + r.values[milliOfDay], whole, nil
	case r.set.has(milliOfDay) || r.set.has(nanoOfDay):
		return r.or(milliOfDay, r.values[nanoOfDay]/1e6), true, nil
	case millis > dayMillis:
		err = errors.New("the hour 24 is only valid as 24:00")
	case whole && r.set&halfDayFields != 0:
		err = r.agree(millis, 1<<halfDay)
	}
	return millis, whole, err
}

// agree checks fields that say the same thing twice, such as a date and its day of the week.
func (r *parsed) agree(local int64, fields fieldSet) error {
	m := momentOf(local, GMT)
	for set := r.set & fields; set != 0; set &= set - 1 {
		if f := field(bits.TrailingZeros32(uint32(set))); m.get(f) != r.values[f] {
			return fmt.Errorf("the %s contradicts the other fields", ranges[f].name)
		}
	}
	return nil
}
