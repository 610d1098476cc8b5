// Package calendar is the arithmetic of days, weeks and months, which windows and the time functions share.
//
// Days count from 1970-01-01 and months from January 1970, in the Gregorian calendar. Times are epoch milliseconds.
package calendar

import (
	"time"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/eval/javatime"
)

// Monday is the day on which the week of 1970-01-01 starts.
const Monday = -3

// Floor returns the greatest multiple of step at or below n.
func Floor(n, step int64) int64 {
	rest := n % step
	if rest < 0 {
		rest += step
	}
	return n - rest
}

// Date returns the midnight in UTC that starts a day.
func Date(day int64) time.Time { return time.Unix(day*(sqlvalue.DayMillis/1000), 0).UTC() }

// MonthOf returns the month that holds a day, and the day's number in it from 1.
func MonthOf(day int64) (month, dayOfMonth int64) {
	y, m, d := Date(day).Date()
	return int64(y-1970)*12 + int64(m-1), int64(d)
}

// FirstDay returns the day on which a month starts.
func FirstDay(month int64) int64 {
	return time.Date(1970, time.Month(month+1), 1, 0, 0, 0, 0, time.UTC).Unix() / (sqlvalue.DayMillis / 1000)
}

// AddMonths moves a day by months. A day that the new month lacks becomes its last.
func AddMonths(day, months int64) int64 {
	month, dayOfMonth := MonthOf(day)
	return min(FirstDay(month+months)+dayOfMonth, FirstDay(month+months+1)) - 1
}

// DayStart returns when a day begins in a zone: at its first midnight, or when the clocks jump past it.
func DayStart(day int64, zone *time.Location) int64 {
	return javatime.InstantOf(day*sqlvalue.DayMillis, zone)
}
