package operator

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"testing"
	"time"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const hourMs, dayMs = 3_600_000, 24 * 3_600_000

func localDays(size, advance, grace int64) *pb.Window {
	w := timeWindow(size*dayMs, advance*dayMs, grace, 0)
	w.TimeZone = "America/New_York"
	return w
}

// windowsUpTo lists the bounds of all windows that start by a time.
func windowsUpTo(w *pb.Window, last int64) iter.Seq2[int64, int64] {
	at := func(offset int64) int64 { return offset }
	if w.TimeZone != "" {
		zone, _ := time.LoadLocation(w.TimeZone)
		at = func(offset int64) int64 {
			return time.Date(1969, 12, 29+int(offset/dayMs), 0, 0, 0, 0, zone).UnixMilli()
		}
	}
	return func(yield func(start, end int64) bool) {
		for offset := int64(0); at(offset) <= last; offset += w.AdvanceMs {
			if at(offset+w.AdvanceMs) > 0 && !yield(max(at(offset), 0), at(offset+w.SizeMs)) {
				return
			}
		}
	}
}

// The events span both clock changes of 1970, and many are late.
func TestWindowsOfLocalDays(t *testing.T) {
	events := workload{count: 400, keys: 2, values: 5, sources: []uint32{1}, pace: 42 * hourMs, disorder: 60 * hourMs}
	for _, w := range []*pb.Window{localDays(1, 1, 0), localDays(7, 7, hourMs), localDays(6, 4, 5*hourMs)} {
		t.Run(fmt.Sprint(w), func(t *testing.T) {
			for _, final := range []bool{false, true} {
				agree(t, aggregatePlan(orderFree, w, final, false), !final, events, timeWindowModel(orderFree, w, final))
			}
			random := rand.New(rand.NewPCG(1, 0))
			input := events.events(random)
			want := finalTable(timeWindowModel(orderFree, w, false)(input))
			for _, m := range modes {
				m.merges = true
				sameTable(t, fmt.Sprint("two phases, ", m), finalTable(newRig(t, aggregatePlan(orderFree, w, false, true), m).run(random, input)), want)
			}
		})
	}
}
