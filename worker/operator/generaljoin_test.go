package operator

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// generalJoinPlan joins source 1 with the table 2 on V. The columns are V, the left K and the right K.
func generalJoinPlan(kind pb.JoinKind, leftIsTable bool) *graph {
	g := &graph{}
	f := g.fragment()
	leftRows, rightRows := g.scan(f, leftIsTable), g.scan(f, true)
	spec := &pb.GeneralJoin{
		Join: &pb.Join{
			Kind: kind, LeftKeys: []int32{1}, RightKeys: []int32{1}, LeftColumns: []int32{0}, RightColumns: []int32{0},
			Condition: binaryOp(pb.Expr_OP_NOT_EQUAL, column(1), column(2)),
		},
		Left: &pb.JoinSide{}, Right: &pb.JoinSide{KeyColumns: 1, Moves: true}, RetentionMs: 1000,
	}
	if leftIsTable {
		leftRows, spec.Left, spec.RetentionMs = g.materialize(f, leftRows, true), spec.Right, 0
	}
	node := &pb.Node{Columns: fields(bigints(3)...), Table: leftIsTable, Operator: &pb.Node_GeneralJoin{GeneralJoin: spec}}
	return g.sink(f, g.add(f, node, leftRows, g.materialize(f, rightRows, true)), 3)
}

// A fan-out goes on from its cursor after each commit and restore, and the changes behind it wait their turn.
func TestLargeFanOutOfGeneralJoin(t *testing.T) {
	const rows = 200_000
	for _, leftIsTable := range []bool{true, false} {
		kind := pb.JoinKind_JOIN_KIND_LEFT
		if leftIsTable {
			kind = pb.JoinKind_JOIN_KIND_FULL
		}
		r := newRig(t, generalJoinPlan(kind, leftIsTable), mode{})
		// Each right row's results: those that it has in the table, or all that it has given in the stream.
		pairs, paddings, emitted := make([]int, rows), make([]int, rows), 0
		count := func(_ *pb.Node, b *vector.Batch) error {
			for _, row := range b.Sel {
				counts, change := pairs, 1
				if b.Columns[1].IsNull(int(row)) {
					counts = paddings
				}
				if b.Meta[row].Flags&vector.Delete != 0 {
					change = -1
				}
				counts[b.Columns[2].Ints[row]] += change
			}
			emitted += len(b.Sel)
			return nil
		}
		r.tasks[0].cfg.Emit = count
		var events []event
		for id := range int64(rows) {
			events = append(events, event{source: 2, key: id, value: 7})
		}
		// The stream's event is older than the deletes of half of the rows, so it meets those among the earlier ones.
		for id := int64(rows / 2); id < rows && !leftIsTable; id++ {
			events = append(events, event{source: 2, key: id, time: 20, deleted: true})
		}
		r.step(events...)
		emitted = 0
		r.step(event{source: 1, key: 0, value: 7, time: 10}, event{source: 2, key: rows/2 - 1, time: 30, deleted: true}, event{source: 1, key: 1, value: 7, time: 40})
		require.Equal(t, int64(10), r.tasks[0].BacklogTime())
		parts := 0
		for ; r.tasks[0].Pending(); parts++ {
			require.Less(t, emitted, 2*fanOutBytes/responseBytes)
			r.commitTask(r.tasks[0])
			r.restore()
			r.tasks[0].cfg.Emit, emitted = count, 0
			r.check(r.tasks[0].Resume())
		}
		require.Greater(t, parts, 2)
		for id := range rows {
			want := 2
			switch {
			case leftIsTable && id == rows/2-1:
				want = 0
			case id < 2, !leftIsTable && id >= rows/2-1:
				want = 1
			}
			if pairs[id] != want || paddings[id] != 0 {
				t.Fatalf("table %v: row %d has %d pairs and %d padded results, want %d and none", leftIsTable, id, pairs[id], paddings[id], want)
			}
		}
	}
}
