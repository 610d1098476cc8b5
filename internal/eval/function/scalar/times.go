package scalar

import (
	"errors"
	"fmt"
	"time"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/eval/javatime"
)

func timeFunctions() []fn.Function {
	now := func() int64 { return time.Now().UnixMilli() }
	const (
		toTimestamp = "(unit UNIT, count INT, timestamp TIMESTAMP) TIMESTAMP"
		toDate      = "(unit UNIT, count INT, date DATE) DATE"
		toTime      = "(unit UNIT, count INT, time TIME) TIME"
	)
	return []fn.Function{
		volatile(entry("UNIX_TIMESTAMP", "The milliseconds since 1970-01-01 00:00 UTC of a timestamp, or of now.",
			fn.Sig("() BIGINT", generate(now)), fn.Sig("(timestamp TIMESTAMP) BIGINT", identity))),
		volatile(entry("UNIX_DATE", "The days since 1970-01-01 of a date, or of today in UTC.",
			fn.Sig("() INT", generate(func() int64 { return now() / sqlvalue.DayMillis })), fn.Sig("(date DATE) INT", identity))),
		entry("FROM_UNIXTIME", "The timestamp so many milliseconds after 1970-01-01 00:00 UTC.", fn.Sig("(milliseconds BIGINT) TIMESTAMP", identity)),
		entry("FROM_DAYS", "The date so many days after 1970-01-01.", fn.Sig("(days INT) DATE", identity)),
		entry("FORMAT_TIMESTAMP", "Writes a timestamp with a pattern, in a zone that is GMT by default.",
			formatInstant("(timestamp TIMESTAMP, pattern STRING, zone STRING?) STRING", javatime.GMT)),
		entry("PARSE_TIMESTAMP", "Reads a timestamp with a pattern, in a zone that is GMT by default. A zone in the text wins, "+
			"and fields that the pattern lacks come from 1970-01-01 00:00.",
			parseInstant("(text STRING, pattern STRING, zone STRING?) TIMESTAMP", javatime.GMT)),
		entry("FORMAT_DATE", "Writes a date with a pattern, which may not hold a time of day or a zone.",
			formatPart("(date DATE, pattern STRING) STRING", (*javatime.Pattern).AppendDate)),
		entry("FORMAT_TIME", "Writes a time of day with a pattern, which may not hold a date or a zone.",
			formatPart("(time TIME, pattern STRING) STRING", (*javatime.Pattern).AppendTime)),
		entry("PARSE_DATE", "Reads a date with a pattern, by the lenient rules of Java's SimpleDateFormat: numbers have any width and "+
			"trailing text is ignored. A day that does not exist fails, as does a time other than midnight.",
			parsePart("(text STRING, pattern STRING) DATE", compileLenient, parseMidnight)),
		entry("PARSE_TIME", "Reads a time of day with a pattern, which may not hold a date.",
			parsePart("(text STRING, pattern STRING) TIME", javatime.Compile, (*javatime.Pattern).ParseTime)),
		entry("TIMESTAMPADD", "The timestamp so many units later. The units go from MILLISECONDS to YEARS. A day is always 24 hours, "+
			"and a day that the new month lacks becomes its last.", shifting(toTimestamp, 1, shiftTimestamp)),
		entry("TIMESTAMPSUB", "The timestamp so many units earlier. A day is always 24 hours.", shifting(toTimestamp, -1, shiftTimestamp)),
		entry("DATEADD", "The date so many units later. A part of a day is cut off toward 1970-01-01.", shifting(toDate, 1, shiftDate)),
		entry("DATESUB", "The date so many units earlier. A part of a day is cut off toward 1970-01-01.", shifting(toDate, -1, shiftDate)),
		entry("TIMEADD", "The time of day so many units later, going round at midnight.", shifting(toTime, 1, shiftTime)),
		entry("TIMESUB", "The time of day so many units earlier, going round at midnight.", shifting(toTime, -1, shiftTime)),
		entry("CONVERT_TZ", "What the clocks of one zone show when those of another show the timestamp. "+
			"For a time that a clock change skips or repeats, the offset from before the change counts.",
			perSite("(timestamp TIMESTAMP, from_zone STRING, to_zone STRING) TIMESTAMP", convertZone)),
		entry("TIMESTAMPTOSTRING", "Deprecated: use FORMAT_TIMESTAMP. This takes epoch milliseconds, and its default zone is the server's.",
			formatInstant("(milliseconds BIGINT, pattern STRING, zone STRING?) STRING", time.Local)),
		entry("STRINGTOTIMESTAMP", "Deprecated: use PARSE_TIMESTAMP. This gives epoch milliseconds, and its default zone is the server's.",
			parseInstant("(text STRING, pattern STRING, zone STRING?) BIGINT", time.Local)),
		entry("DATETOSTRING", "Deprecated: use FORMAT_DATE. This takes the days since 1970-01-01.",
			formatPart("(days INT, pattern STRING) STRING", (*javatime.Pattern).AppendDate)),
		entry("STRINGTODATE", "Deprecated: use PARSE_DATE. This gives the days since 1970-01-01, and needs the whole text to be a whole date.",
			parsePart("(text STRING, pattern STRING) INT", javatime.Compile, (*javatime.Pattern).ParseDate)),
	}
}

// patternAndZone makes a cached reader of the second argument and of the optional third.
func patternAndZone(usual *time.Location) func(c *fn.Call, row int) (*javatime.Pattern, *time.Location, error) {
	compile, load := fn.Memo(javatime.Compile), fn.Memo(javatime.LoadZone)
	return func(c *fn.Call, row int) (pattern *javatime.Pattern, zone *time.Location, err error) {
		zone = usual
		if pattern, err = compile(c.Args[1].Texts[row]); err == nil && len(c.Args) > 2 {
			zone, err = load(c.Args[2].Texts[row])
		}
		return pattern, zone, err
	}
}

func formatInstant(signature string, usual *time.Location) fn.Overload {
	return perSite(signature, func() fn.Kernel {
		settings, formatter := patternAndZone(usual), new(javatime.Formatter)
		return fn.AppendRows(func(dst []byte, c *fn.Call, row int) ([]byte, error) {
			pattern, zone, err := settings(c, row)
			if err != nil {
				return nil, err
			}
			return formatter.Append(dst, pattern, c.Args[0].Ints[row], zone), nil
		})
	})
}

func parseInstant(signature string, usual *time.Location) fn.Overload {
	return perSite(signature, func() fn.Kernel {
		settings := patternAndZone(usual)
		return fn.Rows(func(c *fn.Call, row int) error {
			pattern, zone, err := settings(c, row)
			if err != nil {
				return err
			}
			millis, err := pattern.ParseMillis(c.Args[0].Texts[row], zone)
			c.Out.SetInt(row, millis)
			return err
		})
	})
}

func formatPart(signature string, write func(*javatime.Pattern, []byte, int64) ([]byte, error)) fn.Overload {
	return perSite(signature, func() fn.Kernel {
		compile := fn.Memo(javatime.Compile)
		return fn.Append2(func(dst []byte, n int64, text []byte) ([]byte, error) {
			pattern, err := compile(text)
			if err != nil {
				return nil, err
			}
			return write(pattern, dst, n)
		})
	})
}

func parsePart(signature string, newPattern func(string) (*javatime.Pattern, error), read func(*javatime.Pattern, []byte) (int64, error)) fn.Overload {
	return perSite(signature, func() fn.Kernel {
		compile := fn.Memo(newPattern)
		return fn.Try2(func(text, patternText []byte) (int64, error) {
			pattern, err := compile(patternText)
			if err != nil {
				return 0, err
			}
			return read(pattern, text)
		})
	})
}

func compileLenient(pattern string) (*javatime.Pattern, error) {
	return javatime.CompileLenient(pattern, time.Now())
}

var errDateRange = errors.New("the result is out of range for DATE")

func parseMidnight(pattern *javatime.Pattern, text []byte) (int64, error) {
	millis, err := pattern.ParseMillis(text, javatime.GMT)
	if err != nil {
		return 0, err
	} else if millis%sqlvalue.DayMillis != 0 {
		return 0, fmt.Errorf("%.64q is not a date: it has a time of day", string(text))
	}
	return shiftDate(0, millis)
}

// shifting moves its last argument by a count of units, forward for direction 1 and back for -1.
func shifting(signature string, direction int64, shift func(value, millis int64) (int64, error)) fn.Overload {
	return fn.SigAt(signature, func(s *fn.Site) (fn.Kernel, error) {
		u, err := unitOf(s)
		return fn.Try3(func(_ []byte, count, value int64) (int64, error) {
			if u.months > 0 {
				return addMonths(s.Result, value, direction*count*u.months)
			}
			return shift(value, direction*count*u.millis)
		}), err
	})
}

var errTimestampRange = errors.New("the result is out of range for TIMESTAMP")

func shiftTimestamp(timestamp, millis int64) (int64, error) {
	if sum := timestamp + millis; sum > timestamp == (millis > 0) {
		return sum, nil
	}
	return 0, errTimestampRange
}

func shiftDate(days, millis int64) (int64, error) {
	if days = (days*sqlvalue.DayMillis + millis) / sqlvalue.DayMillis; days != int64(int32(days)) {
		return 0, errDateRange
	}
	return days, nil
}

func shiftTime(timeOfDay, millis int64) (int64, error) {
	_, timeOfDay = sqlvalue.SplitDays(timeOfDay + millis)
	return timeOfDay, nil
}

func convertZone() fn.Kernel {
	source, target := fn.Memo(javatime.LoadZone), fn.Memo(javatime.LoadZone)
	return fn.Try3(func(millis int64, fromID, toID []byte) (int64, error) {
		from, err := source(fromID)
		if err != nil {
			return 0, err
		}
		to, err := target(toID)
		if err != nil {
			return 0, err
		}
		instant := javatime.InstantOf(millis, from)
		return shiftTimestamp(millis, instant-millis+javatime.OffsetMillis(to, instant))
	})
}
