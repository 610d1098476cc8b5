package summary_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/eval/summary"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// row is two BIGINT columns. A negative number stands for NULL.
type row [2]int64

var bigints = []*types.Type{types.BigInt, types.BigInt}

func column(i int) *pb.Expr { return expr.Column(i, types.BigInt) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func batchesOf(rows []row, size int) (batches []*vector.Batch) {
	for chunk := range slices.Chunk(rows, size) {
		b := vector.NewBatch(bigints)
		for _, r := range chunk {
			at := b.Append(vector.Meta{})
			for c, n := range r {
				if n >= 0 {
					b.Columns[c].SetInt(at, n)
				}
			}
		}
		batches = append(batches, b)
	}
	return batches
}

// summarize deals batches out to three reducers, and emits the answer.
func summarize(t testing.TB, spec *pb.Summary, budget int, batches []*vector.Batch, emit summary.Emit) {
	finisher := summary.NewFinisher(spec, budget)
	defer finisher.Close()
	for worker := range 3 {
		reducer, err := summary.NewReducer(spec, budget, finisher.AddBatch)
		check(t, err)
		for i := worker; i < len(batches); i += 3 {
			check(t, reducer.Add(batches[i]))
		}
		check(t, reducer.Flush())
	}
	check(t, finisher.Finish(emit))
}

func answer(t *testing.T, spec *pb.Summary, budget int, rows []row) (got []row) {
	summarize(t, spec, budget, batchesOf(rows, 100), func(b *vector.Batch) error {
		for _, at := range b.Sel {
			r := row{-1, -1}
			for c, v := range b.Columns {
				if !v.IsNull(int(at)) {
					r[c] = v.Ints[at]
				}
			}
			got = append(got, r)
		}
		return nil
	})
	return got
}

func randomRows(count int, keys int64) []row {
	random, rows := rand.New(rand.NewPCG(1, 2)), make([]row, count)
	for i := range rows {
		rows[i] = row{random.Int64N(keys) - 1, random.Int64N(50) - 1}
	}
	return rows
}

// ordered gives two columns, by the second descending and then by the first.
func ordered(limit *int64) *pb.Summary {
	return &pb.Summary{
		Columns: []*pb.Field{{Type: types.BigInt.Proto()}, {Type: types.BigInt.Proto()}}, Outputs: []*pb.Expr{column(0), column(1)},
		Order: []*pb.SortKey{{Value: column(1), Descending: true}, {Value: column(0)}}, Limit: limit,
	}
}

func grouped(t testing.TB, function string, limit *int64) *pb.Summary {
	call, err := expr.AggregateCall(function, []*pb.Expr{column(1)})
	check(t, err)
	spec := ordered(limit)
	spec.Aggregate = &pb.Aggregate{Keys: []int32{0}, Calls: []*pb.AggregateCall{call}}
	return spec
}

func model(rows []row, function string, limit *int64) []row {
	if function != "" {
		results, seen := map[int64]int64{}, map[row]bool{}
		for _, r := range rows {
			if function == "SUM" {
				results[r[0]] += max(r[1], 0)
			} else if results[r[0]] += 0; r[1] >= 0 && !seen[r] {
				results[r[0]], seen[r] = results[r[0]]+1, true
			}
		}
		rows = nil
		for key, result := range results {
			rows = append(rows, row{key, result})
		}
	}
	rows = slices.SortedFunc(slices.Values(rows), func(a, b row) int {
		return cmp.Or(cmp.Compare(b[1], a[1]), cmp.Compare(uint64(a[0]), uint64(b[0])))
	})
	if limit != nil {
		rows = rows[:min(int64(len(rows)), *limit)]
	}
	return rows
}

// TestAnswersDoNotDependOnMemory runs each summary with budgets that hold all, part and hardly any of it.
func TestAnswersDoNotDependOnMemory(t *testing.T) {
	rows := randomRows(12_000, 3000)
	for _, function := range []string{"", "SUM", "COUNT_DISTINCT"} {
		for _, limit := range []*int64{nil, new(int64(0)), new(int64(7)), new(int64(2000)), new(int64(math.MaxInt64))} {
			spec, want := ordered(limit), model(rows, function, limit)
			if function != "" {
				spec = grouped(t, function, limit)
			}
			for _, budget := range []int{1 << 30, 200 << 10, 8 << 10} {
				if got := answer(t, spec, budget, rows); !slices.Equal(got, want) {
					t.Fatalf("%v in %d bytes: got %d rows, want %d, or others", spec, budget, len(got), len(want))
				}
			}
		}
	}
}

func TestWorkersSendLittle(t *testing.T) {
	for _, spec := range []*pb.Summary{ordered(new(int64(10))), grouped(t, "SUM", nil)} {
		sent := 0
		reducer, err := summary.NewReducer(spec, 1<<20, func(b *vector.Batch) error { sent += len(b.Sel); return nil })
		check(t, err)
		for _, b := range batchesOf(randomRows(100_000, 10), 1000) {
			check(t, reducer.Add(b))
		}
		if check(t, reducer.Flush()); sent != 10 {
			t.Errorf("%v: sent %d rows", spec, sent)
		}
	}
}

func TestNoRowsCountAsZero(t *testing.T) {
	spec := grouped(t, "COUNT", nil)
	spec.Aggregate.Keys, spec.Outputs, spec.Order = nil, spec.Outputs[:1], nil
	if got := answer(t, spec, 1<<20, nil); !slices.Equal(got, []row{{0, -1}}) {
		t.Errorf("got %v", got)
	}
}

func TestSortKeysOrderAsComparisonsDo(t *testing.T) {
	for kind, texts := range map[*types.Type][]string{
		types.String:         {"", "\x00", "\x00\x00", "\x01", "a", "a\x00", "ab", "é", "\uE000", "\uFFFD", "😀"},
		types.Bytes:          {"", "AA==", "gA==", "gIA=", "/w==", "fw==", "AAA="},
		types.Double:         {"-1e300", "-1", "-0.0", "0", "1e-300", "2"},
		types.BigInt:         {fmt.Sprint(math.MinInt64), "-1", "0", "256", fmt.Sprint(math.MaxInt64)},
		types.Decimal(9, 2):  {"-2.56", "-0.01", "0", "10"},
		types.Decimal(40, 2): {"-1e30", "-2.57", "-2.56", "-2.55", "-0.01", "0", "2.55", "2.56", "1e30"},
	} {
		v := vector.New(kind)
		v.Grow(len(texts))
		for i, text := range texts {
			check(t, sqlvalue.FromProto(&pb.Value{Kind: &pb.Value_String_{String_: text}}, v, i))
		}
		key := func(i int) string { return string(sqlvalue.AppendSortKey(nil, v, i)) }
		for i := range texts {
			for j := range texts {
				if cmp.Compare(key(i), key(j)) != sqlvalue.Compare(v, i, v, j) || key(i) != key(j) && strings.HasPrefix(key(i), key(j)) {
					t.Errorf("%s: %q and %q", kind, texts[i], texts[j])
				}
			}
		}
	}
}

// BenchmarkSummary gives the cost of one row.
func BenchmarkSummary(b *testing.B) {
	for name, spec := range map[string]*pb.Summary{"top-10": ordered(new(int64(10))), "sort": ordered(nil), "group": grouped(b, "SUM", nil)} {
		b.Run(name, func(b *testing.B) {
			batches := batchesOf(randomRows(b.N, 1000), vector.BatchRows)
			b.ReportAllocs()
			b.ResetTimer()
			summarize(b, spec, 16<<20, batches, func(*vector.Batch) error { return nil })
		})
	}
}

// The values take more than any one state may hold.
func TestADistinctCountOfAnySize(t *testing.T) {
	const distinct = 600_000
	rows := make([]row, distinct+5000)
	for i := range rows {
		rows[i] = row{1, 1<<60 + int64(i%distinct)}
	}
	if got := answer(t, grouped(t, "COUNT_DISTINCT", nil), 1<<20, rows); !slices.Equal(got, []row{{1, distinct}}) {
		t.Errorf("got %v", got)
	}
}
