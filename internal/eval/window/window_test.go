package window_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/eval/window"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const day = 24 * 60 * 60 * 1000

// periodOf numbers a time's day or month by what the zone's clocks show.
func periodOf(millis int64, zone *time.Location, months bool) int64 {
	y, m, d := time.UnixMilli(millis).In(zone).Date()
	if months {
		return int64(y-1970)*12 + int64(m-1)
	}
	return time.Date(y, m, d, 0, 0, 0, 0, time.UTC).UnixMilli()/day + 3
}

// The zones change their clocks at midnight, by half an hour, or by a whole day.
func TestCalendarWindowsFollowTheClocksOfTheirZone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"UTC", "America/New_York", "America/Sao_Paulo", "America/Havana", "Australia/Lord_Howe", "Asia/Kathmandu", "Pacific/Apia"} {
		zone, err := time.LoadLocation(name)
		require.NoError(t, err)
		for _, c := range []struct {
			size, advance int64
			months        bool
		}{{1, 1, false}, {7, 7, false}, {7, 1, false}, {5, 2, false}, {1, 1, true}, {12, 3, true}} {
			w := &pb.Window{TimeZone: name, SizeMs: c.size * day, AdvanceMs: c.advance * day}
			if c.months {
				w.SizeMonths, w.AdvanceMonths = c.size, c.advance
			}
			a := window.New(w)
			for range 150 {
				at := time.Date(2010+random.IntN(9), time.Month(1+random.IntN(12)), 1, 0, 0, 0, 0, time.UTC)
				if _, change := at.In(zone).ZoneBounds(); !change.IsZero() && change.Year() < 2030 {
					at = change
				}
				now := at.UnixMilli() + (random.Int64N(120)-60)*30*60_000 - random.Int64N(2)
				period := periodOf(now, zone, c.months)
				first, last := a.Covering(now)
				require.Less(t, a.Ended(now), first)
				require.Greater(t, a.Next(last), now)
				before, _ := a.Covering(first - 1)
				for start := before; start <= last; start = a.Next(start) {
					number, end := periodOf(start, zone, c.months), a.End(start)
					aligned := number - number%c.advance
					require.Less(t, periodOf(start-1, zone, c.months), aligned, "%v at %d", w, now)
					require.Less(t, periodOf(end-1, zone, c.months), aligned+c.size, "%v at %d", w, now)
					require.GreaterOrEqual(t, periodOf(end, zone, c.months), aligned+c.size, "%v at %d", w, now)
					require.Equal(t, period < aligned+c.size, start >= first, "%v at %d", w, now)
					require.Equal(t, end <= now, start <= a.Ended(now), "%v at %d", w, now)
					from, to := a.StartsEnding(end)
					require.True(t, from <= start && start <= to, "%v at %d", w, now)
				}
			}
		}
	}
}

func TestTheEndsOfTime(t *testing.T) {
	weeks := window.New(&pb.Window{TimeZone: "Asia/Tokyo", SizeMs: 7 * day})
	first, last := weeks.Covering(0)
	require.Equal(t, []int64{0, 0, 4*day - 9*3_600_000}, []int64{first, last, weeks.End(0)})
	require.Negative(t, weeks.Ended(-day))
	_, last = weeks.Covering(math.MaxInt64)
	require.Equal(t, int64(math.MaxInt64), weeks.Next(weeks.Next(last)))
	require.Equal(t, int64(math.MaxInt64), weeks.End(math.MaxInt64))
	require.Error(t, window.Check(&pb.Window{TimeZone: "Mars/Olympus"}))
}
