package calendar

import (
	"math"
	"math/bits"
	"time"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
)

// LastTime is where the calendar ends, 146 million years on. The margin keeps sums of times from overflowing.
const LastTime = math.MaxInt64 / 2

// Periods numbers the days or the months of a zone. Day 0 is a Monday and month 0 a January, so multiples
// of 7 start weeks, and those of 3 and 12 quarters and years. It is not safe for concurrent use.
type Periods struct {
	zone   *time.Location
	months bool
	// starts has a place for each number modulo its length. It spares all but the first row of a period the zone's rules.
	starts []periodStart
}

type periodStart struct {
	number, time int64
	known        bool
}

// NewPeriods returns days or months. It remembers the starts of at least so many consecutive ones.
func NewPeriods(zone *time.Location, months bool, remembered int) *Periods {
	return &Periods{zone, months, make([]periodStart, 1<<bits.Len(uint(remembered)))}
}

// Start returns when a period begins.
func (p *Periods) Start(number int64) int64 {
	s := &p.starts[number&int64(len(p.starts)-1)]
	if !s.known || s.number != number {
		day := number + Monday
		if p.months {
			day = FirstDay(number)
		}
		*s = periodStart{number, DayStart(day, p.zone), true}
	}
	return s.time
}

// At returns the last period that starts at or before a time.
func (p *Periods) At(millis int64) int64 {
	const meanMonth = 146_097 * sqlvalue.DayMillis / (400 * 12)
	millis = min(max(millis, -LastTime), LastTime)
	// The estimate is off by one or two at most.
	number := millis/sqlvalue.DayMillis - Monday
	if p.months {
		number = millis / meanMonth
	}
	for p.Start(number) > millis {
		number--
	}
	for p.Start(number+1) <= millis {
		number++
	}
	return number
}
