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

// appendInstant writes by a layout that starts with the year. ISO 8601 needs a sign before one of five digits or more.
func appendInstant(dst []byte, millis int64, layout string) []byte {
	const year10000 = 253_402_300_800_000
	if millis >= year10000 {
		dst = append(dst, '+')
	}
	return time.UnixMilli(millis).UTC().AppendFormat(dst, layout)
}

// AppendDate writes epoch days as 2031-04-05.
func AppendDate(dst []byte, days int64) []byte {
	return appendInstant(dst, days*DayMillis, time.DateOnly)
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
	return appendInstant(dst, millis, "2006-01-02T15:04:05.000")
}

// AppendISO writes a DATE, TIME or TIMESTAMP as ISO 8601 with all its digits: 2031-04-05T06:07:08.000Z.
func AppendISO(dst []byte, kind types.Kind, n int64) []byte {
	switch kind {
	case types.KindTime:
		return time.UnixMilli(n).UTC().AppendFormat(dst, "15:04:05.000")
	case types.KindDate:
		return AppendDate(dst, n)
	default:
		return appendInstant(dst, n, "2006-01-02T15:04:05.000Z")
	}
}
