package operator

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const streamSource, tableSource = 1, 2

func historyPlan(period int64) *graph {
	join := &pb.StreamTableJoin{Join: joinOn(leftOuter, false), HistoryMs: period}
	return joinPlan(&pb.Node{Operator: &pb.Node_StreamTableJoin{StreamTableJoin: join}}, false, true)
}

// rowAsOf searches all the changes that a key has ever had.
func rowAsOf(changes []event, time, horizon int64) int64 {
	if len(changes) == 0 {
		return null
	}
	// A change counts unless a later one goes back to its time or before.
	var counted []event
	for _, c := range changes {
		counted = append(slices.DeleteFunc(counted, func(earlier event) bool { return earlier.time >= c.time }), c)
	}
	hasRow := !counted[len(counted)-1].deleted
	for i, c := range counted {
		ended := i+1 < len(counted) && counted[i+1].time <= max(time, horizon)
		if !ended && !c.deleted && (c.time <= time || hasRow) {
			return c.value
		}
	}
	return null
}

func TestAnEventGetsTheRowOfItsTime(t *testing.T) {
	for seed := range uint64(12) {
		random, period := rand.New(rand.NewPCG(seed, 0)), int64(40)<<(seed%3*3)
		var events []event
		var want []result
		var now int64
		changes := map[int64][]event{}
		for i := range int64(2000) {
			e := event{source: streamSource + random.Uint32N(2), key: random.Int64N(1 + int64(seed)), value: i, time: i}
			if random.IntN(4) == 0 {
				e.time = max(i-random.Int64N(100), 0)
			}
			if now = max(now, e.time); e.source == tableSource {
				e.deleted = random.IntN(4) == 0
				changes[e.key] = append(changes[e.key], e)
			} else {
				want = append(want, result{text(e.key), text(e.value, rowAsOf(changes[e.key], e.time, now-period)), e.time})
			}
			events = append(events, e)
		}
		for _, m := range modes {
			r := newRig(t, historyPlan(period), m)
			for step := range slices.Chunk(events, min(m.batchRows, 300)) {
				if r.step(step...); random.Float64() < m.commits {
					if r.commitTask(r.tasks[0]); random.Float64() < m.restores/10 {
						r.restore()
					}
				}
			}
			sameRows(t, fmt.Sprintf("seed %d, %+v", seed, m), r.results, want)
		}
	}
}

func TestHistoryHoldsOnlyRecentChanges(t *testing.T) {
	const keys, period, bookkeeping = 500, 1000, 3 // two registers, and the timers' directory
	r := newRig(t, historyPlan(period), mode{batchRows: keys})
	write := func(time int64, deleted bool) int {
		for key := range int64(keys) {
			r.step(event{source: tableSource, key: key, time: time, deleted: deleted})
		}
		r.commitTask(r.tasks[0])
		return len(r.tasks[0].changelog)
	}
	pass := func(time int64) int {
		r.step(event{source: streamSource, time: time})
		r.commitTask(r.tasks[0])
		return len(r.tasks[0].changelog)
	}
	if entries := write(1, false); entries > keys+bookkeeping {
		t.Errorf("keys that were written once take %d entries", entries)
	}
	write(2, false)
	if entries := pass(2 * period); entries > keys+bookkeeping {
		t.Errorf("%d entries are left of keys that were not written again", entries)
	}
	write(2*period, true)
	if entries := pass(4 * period); entries > bookkeeping {
		t.Errorf("%d entries are left of deleted keys", entries)
	}
}

func TestAHotKeysHistoryLogsLittleForEachChange(t *testing.T) {
	const versions = 200_000
	r := newRig(t, historyPlan(2*versions), mode{batchRows: 1000})
	changes := make([]event, versions)
	for i := range changes {
		changes[i] = event{source: tableSource, value: int64(i), time: int64(i)}
	}
	for step := range slices.Chunk(changes, 1000) {
		r.step(step...)
	}
	r.commitTask(r.tasks[0])
	r.step(event{source: tableSource, time: versions}, event{source: streamSource, time: 1234})
	if dirty := r.tasks[0].state.DirtyBytes(); dirty > 64<<10 {
		t.Errorf("one more version changed %d bytes", dirty)
	}
	sameRows(t, "an early event", r.results, []result{{text(0), text(0, 1234), 1234}})
}
