package operator

import (
	"bytes"
	"maps"
	"slices"
	"testing"

	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func TestTableFilterDeletesRowsThatStopMatching(t *testing.T) {
	g := &graph{}
	f := g.fragment()
	g.sink(f, g.filter(f, g.materialize(f, g.scan(f, true), true), binaryOp(pb.Expr_OP_LESS, column(1), number(5))), 1)
	agree(t, g, true, workload{count: 300, keys: 5, values: 10, sources: []uint32{1}, pace: 2}, func(events []event) (results []result) {
		shown := map[int64]bool{}
		for _, e := range events {
			matches := !e.deleted && e.value < 5
			if matches {
				results = append(results, result{text(e.key), text(e.value), e.time})
			} else if shown[e.key] {
				results = append(results, result{text(e.key), tombstone, e.time})
			}
			shown[e.key] = matches
		}
		return results
	})
}

func TestStatsCountRowsAndMisses(t *testing.T) {
	g := &graph{}
	f := g.fragment()
	stream, table := g.scan(f, false), g.scan(f, true)
	small := g.filter(f, stream, binaryOp(pb.Expr_OP_LESS, column(1), number(5)))
	n := &pb.Node{Columns: fields(bigints(3)...), Operator: &pb.Node_StreamTableJoin{StreamTableJoin: &pb.StreamTableJoin{Join: joinOn(inner, false)}}}
	r := newRig(t, g.sink(f, g.add(f, n, small, table), 1), mode{})
	r.step(
		event{source: 2, key: 1, value: 7}, event{source: 1, key: 1, value: 4}, event{source: 1, key: 2, value: 4},
		event{source: 1, key: 1, value: 5}, event{source: 1, key: 1, value: null}, event{source: 1, key: 1, deleted: true},
	)
	sameRows(t, "rows", r.results, []result{{"1", "4 7", 0}})
	if got, want := r.tasks[0].Stats(), []NodeStats{{1, 5, 0}, {2, 1, 0}, {3, 2, 0}, {4, 1, 1}, {5, 1, 0}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRetractionDoesNotRepeatAnError(t *testing.T) {
	g := &graph{}
	f := g.fragment()
	condition := binaryOp(pb.Expr_OP_GREATER, binaryOp(pb.Expr_OP_DIVIDE, number(10), column(1)), number(0))
	r := newRig(t, g.sink(f, g.filter(f, g.materialize(f, g.scan(f, true), true), condition), 1), mode{})
	r.step(event{source: 1, key: 1, value: 0}, event{source: 1, key: 1, value: 2})
	if want := (map[rowerror.Reason]int{rowerror.Expression: 1}); !maps.Equal(r.reports, want) {
		t.Errorf("reported %v, want %v", r.reports, want)
	}
}

func TestProjectLeavesValuesOfDeletesNull(t *testing.T) {
	g := &graph{}
	f := g.fragment()
	constant := g.project(f, g.scan(f, false), column(0), number(7))
	r := newRig(t, g.sink(f, g.project(f, constant, column(1), column(0)), 1), mode{})
	r.step(event{source: 1, key: 1}, event{source: 1, key: 2, deleted: true})
	sameRows(t, "rekeyed", r.results, []result{{"7", "1", 0}, {"null", tombstone, 0}})
}

func TestExplodeZipsAndBoundsItsBatches(t *testing.T) {
	g := &graph{}
	f := g.fragment()
	arrays := []*pb.Expr{must(expr.Array([]*pb.Expr{column(1), column(0), number(9)})), must(expr.Array([]*pb.Expr{column(1)}))}
	input := g.project(f, g.scan(f, false), column(0), column(1), arrays[1])
	n := &pb.Node{
		Columns:  fields(types.BigInt, types.BigInt, types.Array(types.BigInt), types.BigInt, types.BigInt),
		Operator: &pb.Node_Explode{Explode: &pb.Explode{Arrays: arrays}},
	}
	g.sink(f, g.add(f, n, input), 1)
	agree(t, g, false, workload{count: 1500, keys: 5, values: 10, sources: []uint32{1}, pace: 2}, func(events []event) (results []result) {
		for _, e := range grouped(events) {
			own := text(e.value) + " [" + text(e.value) + "] "
			for _, zipped := range []string{text(e.value, e.value), text(e.key, null), text(9, null)} {
				results = append(results, result{text(e.key), own + zipped, e.time})
			}
		}
		return results
	})
}

// textBatch has one row for each value, all of the same key.
func textBatch(values ...[]byte) []*vector.Batch {
	b := vector.NewBatch([]*types.Type{types.BigInt, types.String})
	for _, value := range values {
		row := b.Append(vector.Meta{})
		b.Columns[0].SetInt(row, 1)
		b.Columns[1].SetText(row, value)
	}
	return []*vector.Batch{b}
}

func TestOversizeRowIsReportedAndReplacesTheOldOne(t *testing.T) {
	g := &graph{}
	f := g.fragment()
	scan := g.scan(f, true)
	scan.Columns = fields(types.BigInt, types.String)
	r := newRig(t, g.sink(f, g.materialize(f, scan, true), 1), mode{})
	r.check(r.tasks[0].Step(textBatch([]byte("small"), bytes.Repeat([]byte("x"), maxStoredBytes))))
	sameRows(t, "rows", r.results, []result{{"1", "small", 0}, {"1", tombstone, 0}})
	if r.reports[rowerror.Unwritable] != 1 {
		t.Errorf("reported %v", r.reports)
	}
}
