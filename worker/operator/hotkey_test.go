package operator

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// The left side keeps two million rows under one key, and then goes on while the oldest expire.
// The cost of a commit is taken as the bytes that it logs and the keys that it reads from the disk.
func TestHotKeyOfStreamJoin(t *testing.T) {
	const rowsPerMs, keptMs, totalMs, commitMs = 50, 40_000, 60_000, 1000
	spec := &pb.StreamStreamJoin{GraceMs: new(int64(keptMs))}
	r := newRig(t, streamJoinPlan(leftOuter, spec, false), mode{evicts: true})
	seen, matched := make([]bool, rowsPerMs*totalMs), 0
	r.tasks[0].cfg.Emit = func(_ *pb.Node, b *vector.Batch) error {
		for _, row := range b.Sel {
			id := b.Columns[1].Ints[row]
			if seen[id] {
				t.Fatalf("row %d came out twice", id)
			}
			if seen[id] = true; !b.Columns[2].IsNull(int(row)) {
				matched++
			}
		}
		return nil
	}
	var logged, read []int
	var events []event
	probes := 0
	for now := int64(0); now < totalMs; now += commitMs {
		events = events[:0]
		for id := now * rowsPerMs; id < (now+commitMs)*rowsPerMs; id++ {
			events = append(events, event{source: 1, key: 1, value: id, time: id / rowsPerMs})
		}
		// A right row reaches for some of the oldest that are kept.
		if old := now + commitMs - keptMs; old >= 0 {
			events, probes = append(events, event{source: 2, key: 1, time: old}), probes+1
		}
		r.logged = 0
		before := r.tasks[0].db.Misses()
		for step := range slices.Chunk(events, vector.BatchRows) {
			r.step(step...)
		}
		r.commit()
		logged, read = append(logged, r.logged), append(read, int(r.tasks[0].db.Misses()-before))
	}
	require.Less(t, slices.Max(logged), logged[1]*3/2)
	require.Less(t, slices.Max(read), rowsPerMs*commitMs/20)
	require.Less(t, r.storedBytes(), logged[1]*keptMs/commitMs*5/4)

	r.step(event{source: 1, key: 2, value: 0, time: 1 << 30})
	r.commit()
	require.Equal(t, -1, slices.Index(seen, false), "a row was lost")
	require.Equal(t, probes*rowsPerMs, matched)
	require.Empty(t, r.reports)
	require.Less(t, r.storedBytes(), 1000)
}
