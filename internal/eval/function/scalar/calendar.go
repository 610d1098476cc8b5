package scalar

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/calendar"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/eval/javatime"
)

func calendarFunctions() []fn.Function {
	const bare = " It may also be written without parentheses, unless a column has that name."
	instant := func(millis int64) int64 { return millis }
	part := func(name, description string) fn.Function {
		f := timeFields[name]
		overloads := []fn.Overload{fn.Sig("(timestamp TIMESTAMP) BIGINT", fn.Map1(f.whole))}
		if f.inTime {
			overloads = append(overloads, fn.Sig("(time TIME) BIGINT", fn.Map1(f.whole)))
		}
		return entry(name, description, overloads...)
	}
	return []fn.Function{
		volatile(entry("NOW", "The time on the clock when the row is processed.", fn.Sig("() TIMESTAMP", clock(instant)))),
		volatile(entry("CURRENT_TIMESTAMP", "The same as NOW."+bare, fn.Sig("() TIMESTAMP", clock(instant)))),
		volatile(entry("CURRENT_DATE", "Today in UTC."+bare, fn.Sig("() DATE", clock(dayOf)))),
		volatile(entry("CURRENT_TIME", "The time of day in UTC."+bare, fn.Sig("() TIME", clock(timeOfDay)))),
		entry("EXTRACT", "A field in UTC, usually written `EXTRACT(field FROM time)`: MILLENNIUM, CENTURY, DECADE, YEAR, QUARTER, MONTH, DAY, DOY, "+
			"DOW (Sunday is 0), ISODOW (Sunday is 7), WEEK and ISOYEAR (by ISO 8601), HOUR, MINUTE, SECOND, MILLISECONDS and MICROSECONDS "+
			"(all three within the minute), or EPOCH (seconds since 1970). SECOND and EPOCH are DECIMALs with three places.",
			fn.SigAt("(field UNIT, time $) BIGINT", extract).For("TIMESTAMP", "TIME").Typed(extractedType)),
		entry("DATE_PART", "EXTRACT as a DOUBLE.", fn.SigAt("(field UNIT, time $) DOUBLE", extract).For("TIMESTAMP", "TIME")),
		part("YEAR", "The year in UTC."),
		part("QUARTER", "The quarter in UTC, from 1 to 4."),
		part("MONTH", "The month in UTC, from 1 to 12."),
		part("DAY", "The day of the month in UTC."),
		part("HOUR", "The hour in UTC, from 0 to 23."),
		part("MINUTE", "The minute of the hour."),
		part("SECOND", "The whole seconds of the minute."),
		entry("DATE_TRUNC", "The start of the unit that holds the timestamp, in a zone that is UTC by default. "+
			"The units go from MILLISECOND to YEAR, and on to DECADE, CENTURY and MILLENNIUM. Weeks start on Monday.",
			fn.SigAt("(unit UNIT, timestamp TIMESTAMP, zone STRING?) TIMESTAMP", truncate)),
		entry("TIMESTAMPDIFF", "The whole units from one time to another, negative if the second is earlier. "+
			"A day is 24 hours, and a month is complete where TIMESTAMPADD would arrive.",
			fn.SigAt("(unit UNIT, from $, to $) BIGINT", difference).For("TIMESTAMP", "TIME")),
	}
}

// clock reads the clock once for a batch.
func clock(convert func(millis int64) int64) fn.Kernel {
	return func(c *fn.Call) {
		now := convert(time.Now().UnixMilli())
		for _, row := range c.Sel {
			c.Out.SetInt(int(row), now)
		}
	}
}

func dayOf(millis int64) int64 {
	day, _ := sqlvalue.SplitDays(millis)
	return day
}

func timeOfDay(millis int64) int64 {
	_, rest := sqlvalue.SplitDays(millis)
	return rest
}

// unit is a number of milliseconds or of months.
type unit struct{ millis, months int64 }

var units = map[string]unit{
	"MILLISECOND": {millis: 1}, "SECOND": {millis: 1000}, "MINUTE": {millis: 60_000}, "HOUR": {millis: 3_600_000},
	"DAY": {millis: sqlvalue.DayMillis}, "WEEK": {millis: 7 * sqlvalue.DayMillis},
	"MONTH": {months: 1}, "QUARTER": {months: 3}, "YEAR": {months: 12},
	"DECADE": {months: 120}, "CENTURY": {months: 1200}, "MILLENNIUM": {months: 12_000},
}

// unitName returns a call's first argument in the singular and in upper case.
func unitName(s *fn.Site) string {
	name, _ := s.Text(0)
	return strings.TrimSuffix(strings.ToUpper(string(name)), "S")
}

// unitOf returns the unit of a call whose last required argument is the time. A TIME has no months.
func unitOf(s *fn.Site) (unit, error) {
	name, _ := s.Text(0)
	u, ok := units[unitName(s)]
	switch {
	case !ok:
		return u, expected("the unit MILLISECONDS, SECONDS, MINUTES, HOURS, DAYS, WEEKS, MONTHS, QUARTERS or YEARS")(string(name))
	case u.months > 0 && s.Args[len(s.Args)-1].Type == types.Time:
		return u, fmt.Errorf("a TIME has no %s", unitName(s))
	}
	return u, nil
}

// timeField is what EXTRACT takes from epoch milliseconds, or from a time of day if inTime is set.
type timeField struct {
	of     func(millis int64) int64
	inTime bool
	// seconds is the type of a field that of gives in thousandths.
	seconds *types.Type
}

func (f timeField) whole(millis int64) int64 {
	if f.seconds != nil {
		return f.of(millis) / 1000
	}
	return f.of(millis)
}

func dateField(of func(date time.Time) int) timeField {
	return timeField{of: func(millis int64) int64 { return int64(of(calendar.Date(dayOf(millis)))) }}
}

// era numbers spans of years from 1, and backward from -1 before the year 1: there is no year 0.
func era(year, years int) int {
	if year > 0 {
		return (year + years - 1) / years
	}
	return year/years - 1
}

var timeFields = map[string]timeField{
	"MILLENNIUM": dateField(func(d time.Time) int { return era(d.Year(), 1000) }),
	"CENTURY":    dateField(func(d time.Time) int { return era(d.Year(), 100) }),
	"DECADE":     dateField(func(d time.Time) int { return int(calendar.Floor(int64(d.Year()), 10) / 10) }),
	"YEAR":       dateField(func(d time.Time) int { return era(d.Year(), 1) }),
	"QUARTER":    dateField(func(d time.Time) int { return (int(d.Month()) + 2) / 3 }),
	"MONTH":      dateField(func(d time.Time) int { return int(d.Month()) }),
	"DAY":        dateField(time.Time.Day),
	"DOY":        dateField(time.Time.YearDay),
	"DOW":        dateField(func(d time.Time) int { return int(d.Weekday()) }),
	"ISODOW":     dateField(func(d time.Time) int { return (int(d.Weekday())+6)%7 + 1 }),
	"WEEK":       dateField(func(d time.Time) int { _, week := d.ISOWeek(); return week }),
	"ISOYEAR":    dateField(func(d time.Time) int { year, _ := d.ISOWeek(); return era(year, 1) }),

	"HOUR":        {of: func(t int64) int64 { return timeOfDay(t) / 3_600_000 }, inTime: true},
	"MINUTE":      {of: func(t int64) int64 { return timeOfDay(t) / 60_000 % 60 }, inTime: true},
	"SECOND":      {of: func(t int64) int64 { return timeOfDay(t) % 60_000 }, inTime: true, seconds: types.Decimal(5, 3)},
	"MILLISECOND": {of: func(t int64) int64 { return timeOfDay(t) % 60_000 }, inTime: true},
	"MICROSECOND": {of: func(t int64) int64 { return timeOfDay(t) % 60_000 * 1000 }, inTime: true},
	// The lowest integer is no DECIMAL's value.
	"EPOCH": {of: func(t int64) int64 { return max(t, math.MinInt64+1) }, inTime: true, seconds: types.Decimal(19, 3)},
}

func extractedType(s *fn.Site) (*types.Type, error) {
	if t := timeFields[unitName(s)].seconds; t != nil {
		return t, nil
	}
	return types.BigInt, nil
}

func extract(s *fn.Site) (fn.Kernel, error) {
	f, ok := timeFields[unitName(s)]
	switch {
	case !ok:
		name, _ := s.Text(0)
		return nil, expected("a field such as YEAR, MONTH, DAY, DOW, HOUR, MINUTE, SECOND or EPOCH")(string(name))
	case s.Args[1].Type == types.Time && !f.inTime:
		return nil, fmt.Errorf("a TIME has no %s", unitName(s))
	case s.Result != types.Double:
		return fn.Map2(func(_ []byte, millis int64) int64 { return f.of(millis) }), nil
	}
	scale := 1.0
	if f.seconds != nil {
		scale = 1000
	}
	return fn.Map2(func(_ []byte, millis int64) float64 { return float64(f.of(millis)) / scale }), nil
}

func truncate(s *fn.Site) (fn.Kernel, error) {
	u, err := unitOf(s)
	if err != nil {
		return nil, err
	}
	inZone := fn.Memo(func(id string) (func(millis int64) int64, error) {
		zone, err := javatime.LoadZone(id)
		return u.truncation(zone), err
	})
	if id, constant := s.Text(2); constant {
		if _, err := inZone(id); err != nil {
			return nil, err
		}
	}
	utc := []byte("UTC")
	return fn.Rows(func(c *fn.Call, row int) error {
		start, err := inZone(textOr(c, 2, row, utc))
		if err != nil {
			return err
		}
		millis := c.Args[1].Ints[row]
		if millis < -calendar.LastTime || millis > calendar.LastTime {
			return errTimestampRange
		}
		c.Out.SetInt(row, start(millis))
		return nil
	}), nil
}

// truncation returns what finds the start of the unit that holds a time.
func (u unit) truncation(zone *time.Location) func(millis int64) int64 {
	if u.months == 0 && u.millis < sqlvalue.DayMillis {
		// The time keeps its own offset, so an hour that the clocks repeat stays two hours.
		return func(millis int64) int64 {
			offset := javatime.OffsetMillis(zone, millis)
			return calendar.Floor(millis+offset, u.millis) - offset
		}
	}
	const remembered = 63
	periods, step, origin := calendar.NewPeriods(zone, u.months > 0, remembered), u.months+u.millis/sqlvalue.DayMillis, int64(0)
	if u.months >= units["CENTURY"].months {
		origin = (1 - 1970) * 12
	}
	return func(millis int64) int64 {
		return periods.Start(calendar.Floor(periods.At(millis)-origin, step) + origin)
	}
}

func difference(s *fn.Site) (fn.Kernel, error) {
	u, err := unitOf(s)
	return fn.Try3(func(_ []byte, from, to int64) (int64, error) {
		if u.months > 0 {
			return monthsBetween(from, to) / u.months, nil
		}
		if millis := to - from; millis < 0 == (to < from) {
			return millis / u.millis, nil
		}
		return 0, errBigIntRange
	}), err
}

func monthsBetween(from, to int64) int64 {
	if to < from {
		return -monthsBetween(to, from)
	}
	first, _ := calendar.MonthOf(dayOf(from))
	last, _ := calendar.MonthOf(dayOf(to))
	months := last - first
	if day := calendar.AddMonths(dayOf(from), months); day > dayOf(to) || day == dayOf(to) && timeOfDay(from) > timeOfDay(to) {
		months--
	}
	return months
}

// addMonths moves a DATE or a TIMESTAMP.
func addMonths(t *types.Type, value, months int64) (int64, error) {
	if t == types.Date {
		day := calendar.AddMonths(value, months)
		if day != int64(int32(day)) {
			return 0, errDateRange
		}
		return day, nil
	}
	day := calendar.AddMonths(dayOf(value), months)
	if max(day, -day) >= math.MaxInt64/sqlvalue.DayMillis {
		return 0, errTimestampRange
	}
	return day*sqlvalue.DayMillis + timeOfDay(value), nil
}
