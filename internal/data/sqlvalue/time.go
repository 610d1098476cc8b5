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

// AppendISO writes a DATE, TIME or TIMESTAMP as ISO 8601 with all its digits: 2031-04-05T06:07:08.000Z.
func AppendISO(dst []byte, kind types.Kind, n int64) []byte {
	if kind == types.KindTime {
		return time.UnixMilli(n).UTC().AppendFormat(dst, "15:04:05.000")
	}
	layout := "2006-01-02T15:04:05.000Z"
	if kind == types.KindDate {
		n, layout = n*DayMillis, time.DateOnly
	}
	t := time.UnixMilli(n).UTC()
	if t.Year() > 9999 {
		dst = append(dst, '+')
	}
	return t.AppendFormat(dst, layout)
}
