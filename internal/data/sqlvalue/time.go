package sqlvalue

import (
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

// AppendDate writes epoch days as 2031-04-05. ISO 8601 needs a sign before a year of five digits or more.
func AppendDate(dst []byte, days int64) []byte {
	t := time.Unix(days*(DayMillis/1000), 0).UTC()
	year, month, day := t.Date()
	switch {
	case year > 9999:
		return t.AppendFormat(append(dst, '+'), time.DateOnly)
	case year < 0:
		return t.AppendFormat(dst, time.DateOnly)
	}
	dst = appendPair(appendPair(dst, year/100), year%100)
	return appendPair(append(appendPair(append(dst, '-'), int(month)), '-'), day)
}

// appendClock writes a time of day as 06:07:08.009.
func appendClock(dst []byte, timeOfDay int64) []byte {
	seconds, millis := int(timeOfDay/1000), int(timeOfDay%1000)
	dst = append(appendPair(dst, seconds/3600), ':')
	dst = append(appendPair(dst, seconds/60%60), ':')
	dst = append(appendPair(dst, seconds%60), '.', byte('0'+millis/100))
	return appendPair(dst, millis%100)
}

// appendPair writes two digits, in a fraction of the time that a layout of package time takes.
func appendPair(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }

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
	days, timeOfDay := SplitDays(millis)
	return appendClock(append(AppendDate(dst, days), 'T'), timeOfDay)
}

// AppendISO writes a DATE, TIME or TIMESTAMP as ISO 8601 with all its digits: 2031-04-05T06:07:08.000Z.
func AppendISO(dst []byte, kind types.Kind, n int64) []byte {
	switch kind {
	case types.KindTime:
		_, timeOfDay := SplitDays(n)
		return appendClock(dst, timeOfDay)
	case types.KindDate:
		return AppendDate(dst, n)
	default:
		return append(AppendTimestamp(dst, n), 'Z')
	}
}
