// Package window assigns times to tumbling and hopping windows, for the operators, the planner and the format of keys.
//
// A window is known by its start, which is never negative. Windows of a fixed size start at multiples of their
// advance. Those with a time zone follow its calendar, so their lengths vary; the one that holds time 0 starts there.
package window

import (
	"cmp"
	"fmt"
	"math"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/eval/calendar"
	"github.com/sluice-sql/sluice/internal/eval/javatime"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Assigner is the arithmetic of one kind of window. It is not safe for concurrent use.
type Assigner struct {
	// These count milliseconds, or else the days or months of periods.
	size, advance, pane int64
	periods             *calendar.Periods
}

// Check reports whether this machine knows a window's time zone.
func Check(w *pb.Window) error {
	_, err := javatime.LoadZone(cmp.Or(w.GetTimeZone(), "UTC"))
	return err
}

// New returns the assigner for a window that has passed Check.
func New(w *pb.Window) Assigner {
	size, advance := w.GetSizeMs(), w.GetAdvanceMs()
	var periods *calendar.Periods
	if w.GetTimeZone() != "" {
		zone, err := javatime.LoadZone(w.TimeZone)
		if err != nil {
			panic(fmt.Sprintf("window: %v", err))
		}
		if size, advance = size/sqlvalue.DayMillis, advance/sqlvalue.DayMillis; w.SizeMonths > 0 {
			size, advance = w.SizeMonths, w.AdvanceMonths
		}
		// A row needs the starts of its windows and their ends. The rest is for rows out of order.
		periods = calendar.NewPeriods(zone, w.SizeMonths > 0, int(min(2*size+32, 1024)))
	}
	advance = max(cmp.Or(advance, size), 1)
	return Assigner{size, advance, gcd(size, advance), periods}
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// Overlaps reports whether a time can be in several windows.
func (a *Assigner) Overlaps() bool { return a.advance < a.size }

// Covering returns the first and the last window that hold a time.
func (a *Assigner) Covering(time int64) (first, last int64) {
	if a.periods != nil {
		at := a.periods.At(time)
		return a.startAt(at - a.size + a.advance), a.startAt(at)
	}
	last = time - time%a.advance
	if a.advance == a.size {
		return last, last
	}
	return max(time-a.size+a.advance, 0) / a.advance * a.advance, last
}

// startAt returns the last window that starts with or before a period.
func (a *Assigner) startAt(period int64) int64 {
	return max(a.periods.Start(calendar.Floor(period, a.advance)), 0)
}

// Next returns the window after one, or math.MaxInt64.
func (a *Assigner) Next(start int64) int64 {
	if a.periods == nil {
		return plus(start, a.advance)
	}
	if next := a.startAt(a.periods.At(start) + a.advance); next > start {
		return next
	}
	return math.MaxInt64 // the calendar has ended
}

// End returns the first time after a window. The start may come from a topic's key, and so be any time.
func (a *Assigner) End(start int64) int64 {
	if a.periods == nil {
		return plus(start, a.size)
	}
	period := a.periods.At(start)
	// A window's first period may lie before time 0, or be a day that its zone skipped.
	if a.startAt(period) == start {
		period = calendar.Floor(period, a.advance)
	}
	return max(a.periods.Start(period+a.size), start)
}

// Ended returns the start at and below which windows have ended by a time. It need not be a window's.
func (a *Assigner) Ended(time int64) int64 {
	if a.periods == nil {
		return time - a.size
	}
	return a.endedPeriods(time)
}

func (a *Assigner) endedPeriods(time int64) int64 {
	return a.startAt(a.periods.At(time)-a.size+a.advance) - 1
}

// StartsEnding returns a range that holds the start of any window which ends at a time. Windows that
// end earlier start at or before its end, and those that end later at or after its beginning.
func (a *Assigner) StartsEnding(end int64) (from, to int64) {
	if a.periods == nil {
		start := max(end-a.size, 0)
		return start, start
	}
	period := a.periods.At(end) - a.size
	return max(a.periods.Start(period-1), 0), max(a.periods.Start(period+1), 0)
}

// Pane numbers the stretches of time in which all times share their windows.
func (a *Assigner) Pane(time int64) int64 {
	if a.periods != nil {
		time = a.periods.At(time)
	}
	return time / a.pane
}

// plus adds a length to a time, and stops at the end of time.
func plus(time, length int64) int64 {
	if sum := time + length; sum >= time {
		return sum
	}
	return math.MaxInt64
}
