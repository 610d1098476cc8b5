package aggregate_test

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/eval/function/builtin"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// group drives one accumulator. A call reads "NAME arg ...", where x is the value, n
// is the number of rows added before, and the other arguments are settings.
type group struct {
	fn.Accumulator
	t        *testing.T
	overload *fn.Overload
	result   *types.Type
	args     []*vector.Vector
	x, n     *vector.Vector
	state    []byte
}

// newGroup makes the call exact if it starts with that word.
func newGroup(t *testing.T, call string, typ *types.Type, settings *pb.ExprSettings) *group {
	call, exact := strings.CutPrefix(call, "exact ")
	g := &group{t: t, x: vector.New(typ), n: vector.New(types.Int)}
	g.n.SetInt(g.n.Grow(1), 0)
	var args []*pb.Expr
	words := strings.Fields(call)
	for _, word := range words[1:] {
		column := map[string]*vector.Vector{"x": g.x, "n": g.n}[word]
		if g.args = append(g.args, column); column != nil {
			args = append(args, expr.Column(0, column.Type))
		} else if k, err := strconv.ParseInt(word, 10, 32); err == nil {
			args = append(args, expr.Literal(&pb.Value{Kind: &pb.Value_Integer{Integer: k}}, types.Int))
		} else {
			args = append(args, expr.Literal(&pb.Value{Kind: &pb.Value_Boolean{Boolean: word == "true"}}, types.Boolean))
		}
	}
	site, err := builtin.Table().Lookup(words[0]).Resolve(args)
	g.check(err)
	site.Settings, site.Exact, g.overload, g.result = settings, exact, site.Overload, site.Result
	g.Accumulator, err = site.Accumulator()
	g.check(err)
	g.state = g.initial()
	return g
}

func (g *group) check(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

func (g *group) initial() []byte { return make([]byte, max(g.Size(), 0)) }

// take adds a value, or removes one that starts with ~. An array's elements are joined by +.
func (g *group) take(value string) (err error) {
	value, undo := strings.CutPrefix(value, "~")
	g.x.Reset(1)
	if value != "null" && g.x.Type.Kind == types.KindArray {
		elements := strings.Split(value, "+")
		g.x.SetElements(0, len(elements))
		for i, element := range elements {
			g.check(sqlvalue.ParseText([]byte(element), g.x.Children[0], i))
		}
	} else if f, err := strconv.ParseFloat(value, 64); err == nil && g.x.Type == types.Double {
		g.x.SetFloat(0, f)
	} else if value != "null" {
		g.check(sqlvalue.ParseText([]byte(value), g.x, 0))
	}
	if undo {
		g.state, err = g.Remove(g.state, g.args, 0)
		return err
	}
	g.state, err = g.Add(g.state, g.args, 0)
	g.n.Ints[0]++
	return err
}

func (g *group) text() string {
	out, state := vector.New(g.result), slices.Clone(g.state)
	err := g.Result(state, out, out.Grow(1))
	clear(state) // The result is a copy.
	if err != nil && out.IsNull(0) {
		return "error"
	}
	if g.result == types.Double && !out.IsNull(0) {
		return fmt.Sprintf("%.4f", out.Floats[0])
	}
	return string(sqlvalue.AppendText(nil, out, 0))
}

func TestResults(t *testing.T) {
	const largest = "9223372036854775807"
	for _, c := range []struct {
		call         string
		typ          *types.Type
		values, want string
	}{
		{"COUNT", types.Int, "1 null 3 ~1", "2"},
		{"COUNT x", types.String, "a null b", "2"},
		{"COUNT_DISTINCT x", types.String, "a null b a", "2"},
		{"SUM x", types.Int, "", "0"},
		{"SUM x", types.Int, "2147483647 1", "2147483648"},
		{"SUM x", types.BigInt, largest + " " + largest + " -5 ~" + largest, "9223372036854775802"},
		{"SUM x", types.BigInt, "-9223372036854775808", "-9223372036854775808"},
		{"SUM x", types.Decimal(3, 1), "99.9 0.1", "100.0"},
		{"SUM x", types.BigInt, largest + " 1", "error"},
		{"SUM x", types.Decimal(40, 1), "1e30 -3e30 0.5 ~1e30", "-2999999999999999999999999999999.5"},
		{"exact SUM x", types.Double, "1 Infinity", "+Inf"},
		{"exact SUM x", types.Double, "-Infinity Infinity", "NaN"},
		{"exact AVG x", types.Double, "1 ~1", "null"},
		{"exact VAR_SAMP x", types.Double, "1 2 NaN", "NaN"},
		{"exact CORRELATION x x", types.Double, "0.1 0.1 7 ~7", "NaN"},
		{"SUM_LIST x", types.Array(types.Int), "1+2 null 4+5 ~1+2", "9"},
		{"AVG x", types.BigInt, largest + " " + largest, "9223372036854775808.0000"},
		{"AVG x", types.Double, "null", "null"},
		{"VAR_SAMP x", types.Double, "1 ~1", "null"},
		{"AVG x", types.Int, "1 2", "1.5000"},
		{"MIN x", types.Date, "2031 null 2030-05", "2030-05-01"},
		{"MIN x", types.Double, "", "null"},
		{"MAX x", types.Decimal(30, 0), "1 1e25 7", "10000000000000000000000000"},
		{"VAR_SAMP x", types.Double, "2 4 9", "13.0000"},
		{"STDDEV_SAMP x", types.Double, "1 3 5", "2.0000"},
		{"STDDEV_SAMPLE x", types.Double, "1 3 ~1", "0.0000"},
		{"CORRELATION x x", types.Double, "1 null 2", "1.0000"},
		{"CORRELATION x x", types.Double, "1 1", "NaN"},
		{"COLLECT_LIST x", types.String, "a b null a c ~a", "[a, b, null, c]"},
		{"COLLECT_SET x", types.Int, "2 null 1 2 null", "[2, null, 1]"},
		{"HISTOGRAM x", types.String, "a null a b ~b", "{null=1, a=2}"},
		{"TOPK x 3", types.Int, "5 1 null 9 5 2", "[9, 5, 5]"},
		{"TOPK x n 2", types.Int, "5 1 5 5 5 5 7", "[Struct{sort_col=7,col0=6}, Struct{sort_col=5,col0=0}]"},
		{"TOPKDISTINCT x 2", types.String, "b b b b b a", "[b, a]"},
		{"EARLIEST_BY_OFFSET x", types.Int, "null 2 3", "2"},
		{"EARLIEST_BY_OFFSET x false", types.Int, "null 2", "null"},
		{"EARLIEST_BY_OFFSET x 2", types.String, "null a b c", "[a, b]"},
		{"LATEST_BY_OFFSET x", types.String, "a b null", "b"},
		{"LATEST_BY_OFFSET x 2 false", types.Int, "1 2 3 4 5 null", "[5, null]"},
		{"ATTR x", types.String, "a a null", "null"},
		{"ATTR x", types.String, "a b a ~b", "a"},
	} {
		g := newGroup(t, c.call, c.typ, nil)
		for _, value := range strings.Fields(c.values) {
			g.check(g.take(value))
		}
		if got := g.text(); got != c.want {
			t.Errorf("%s of %s: got %s, want %s", c.call, c.values, got, c.want)
		}
	}
}

// needExact lists the functions that keep what it takes to undo a row only in an exact call.
var needExact = []string{"COUNT_DISTINCT", "APPROX_COUNT_DISTINCT", "COLLECT_SET", "TOPK", "TOPKDISTINCT", "MAX_BY"}

func TestMergesAndUndosEqualPlainAdds(t *testing.T) {
	numbers := []*types.Type{types.BigInt, types.Double, types.Decimal(30, 2)}
	all := append([]*types.Type{types.String}, numbers...)
	for call, ts := range map[string][]*types.Type{
		"COUNT x": all, "COUNT_DISTINCT x": all, "APPROX_COUNT_DISTINCT x": all, "MIN x": all, "MAX x": all, "ATTR x": all,
		"COLLECT_LIST x": all, "COLLECT_SET x": all, "TOPK x 3": all, "TOPK x n 3": all, "TOPKDISTINCT x 3": all,
		"EARLIEST_BY_OFFSET x": all, "LATEST_BY_OFFSET x false": all, "EARLIEST_BY_OFFSET x 3": all, "LATEST_BY_OFFSET x 3": all,
		"SUM x": numbers, "AVG x": numbers[:2], "VAR_SAMP x": numbers[1:2], "CORRELATION x x": numbers[1:2], "HISTOGRAM x": all[:1],
		"exact SUM x": numbers, "exact AVG x": numbers[:2], "exact STDDEV_SAMP x": numbers[1:2], "exact CORRELATION x x": numbers[1:2],
		"exact COUNT_DISTINCT x": all, "exact APPROX_COUNT_DISTINCT x": all, "exact TOPK x 3": all, "exact TOPKDISTINCT x 3": all,
		"MAX_BY x x": all, "exact MIN_BY x x": all, "ARRAY_AGG x": all,
	} {
		for seed := range uint64(40) {
			r := rand.New(rand.NewPCG(seed, 0))
			typ := ts[r.IntN(len(ts))]
			g, plain := newGroup(t, call, typ, nil), newGroup(t, call, typ, nil)
			var values []string
			merged := g.initial()
			for range r.IntN(6) {
				g.state = g.initial()
				for range r.IntN(30) {
					values = append(values, []string{"null", strconv.Itoa(r.IntN(3)), strconv.Itoa(r.IntN(90) - 40)}[r.IntN(3)])
					g.check(g.take(values[len(values)-1]))
				}
				var err error
				merged, err = g.Merge(merged, g.state)
				g.check(err)
			}
			g.state = merged
			name := strings.Fields(call)[0]
			undoes := g.overload.Undoable && !slices.Contains(needExact, name)
			for removals := r.IntN(len(values) + 1); undoes && removals > 0; removals-- {
				value := values[r.IntN(len(values))]
				g.check(g.take("~" + value))
				slices.Reverse(values)
				at := slices.Index(values, value)
				values = slices.Delete(values, at, at+1)
				slices.Reverse(values)
			}
			if g.overload.OrderFree {
				r.Shuffle(len(values), func(i, j int) { values[i], values[j] = values[j], values[i] })
			}
			for _, value := range values {
				g.check(plain.take(value))
			}
			if got, want := g.text(), plain.text(); !same(got, want) {
				t.Fatalf("%s of %s, seed %d: got %s, want %s", call, typ, seed, got, want)
			}
		}
	}
}

// A query keeps its aggregates' states when the numbers of its source get wider.
func TestStatesAreTheSameInWiderNumbers(t *testing.T) {
	calls := []string{
		"COUNT_DISTINCT x", "APPROX_COUNT_DISTINCT x", "MIN x", "MAX x", "ATTR x", "COLLECT_LIST x", "COLLECT_SET x", "TOPK x 3", "TOPK x n 3", "TOPKDISTINCT x 3",
		"EARLIEST_BY_OFFSET x", "LATEST_BY_OFFSET x 3", "SUM x", "exact SUM x", "exact COUNT_DISTINCT x", "exact TOPK x 3", "MAX_BY x x", "exact MIN_BY x x", "ARRAY_AGG x",
	}
	for narrow, wide := range map[*types.Type]*types.Type{types.Int: types.BigInt, types.Decimal(4, 2): types.Decimal(18, 2), types.Decimal(19, 2): types.Decimal(36, 2)} {
		for _, call := range calls {
			before, after := newGroup(t, call, narrow, nil), newGroup(t, call, wide, nil)
			for _, value := range []string{"7", "null", "-40", "7", "99", "0"} {
				before.check(before.take(value))
				after.check(after.take(value))
			}
			if !slices.Equal(before.state, after.state) {
				t.Errorf("%s has another state for %s than for %s", call, wide, narrow)
			}
		}
	}
}

// same allows for the rounding of doubles and the order of a map's entries.
func same(got, want string) bool {
	a, errA := strconv.ParseFloat(got, 64)
	b, errB := strconv.ParseFloat(want, 64)
	entries := func(text string) []string { return slices.Sorted(strings.SplitSeq(strings.Trim(text, "{}"), ", ")) }
	return got == want || errA == nil && errB == nil && math.Abs(a-b) < 2e-4 ||
		strings.HasPrefix(got, "{") && slices.Equal(entries(got), entries(want))
}

func TestSequencedStatesMergeInOrderOfArrival(t *testing.T) {
	for call, want := range map[string]string{
		"EARLIEST_BY_OFFSET x": "a", "LATEST_BY_OFFSET x": "f", "EARLIEST_BY_OFFSET x 3": "[a, b, c]", "LATEST_BY_OFFSET x 3": "[d, e, f]",
	} {
		g := newGroup(t, call, types.String, nil)
		g.Accumulator = g.Accumulator.(fn.Sequenced).WithSequence(&g.n.Ints[0])
		var states [2][]byte
		for i, value := range strings.Fields("a b c d e f") {
			g.state = states[i%2]
			g.check(g.take(value))
			states[i%2] = g.state
		}
		var err error
		g.state, err = g.Merge(states[1], states[0])
		if got := g.text(); err != nil || got != want {
			t.Errorf("%s: got %s (%v), want %s", call, got, err, want)
		}
	}
}

func TestDistinctCountsOfManyValues(t *testing.T) {
	for _, n := range []int{500, 3000, 40_000, 200_000} {
		for call, tolerance := range map[string]float64{"COUNT_DISTINCT x": 0, "APPROX_COUNT_DISTINCT x": 0.03} {
			g, half := newGroup(t, call, types.BigInt, nil), newGroup(t, call, types.BigInt, nil)
			for i := range n * 2 / 3 {
				g.check(errors.Join(g.take(strconv.Itoa(i)), half.take(strconv.Itoa(n-1-i))))
			}
			var err error
			g.state, err = g.Merge(g.state, half.state)
			g.check(err)
			if got, _ := strconv.ParseFloat(g.text(), 64); math.Abs(got/float64(n)-1) > tolerance {
				t.Errorf("%s of %d values is %v", call, n, got)
			}
		}
	}
}

func TestLimitsAreReported(t *testing.T) {
	settings, large := &pb.ExprSettings{CollectListLimit: 2, CollectSetLimit: 3}, strings.Repeat("x", limits.StateValueBytes/5)
	for _, c := range []struct {
		call, padding string
		settings      *pb.ExprSettings
		taken         int
	}{
		{"COLLECT_LIST x", "", settings, 2}, {"COLLECT_SET x", "", settings, 3}, {"HISTOGRAM x", "", nil, 1000},
		{"COLLECT_LIST x", large, nil, 4}, {"COUNT_DISTINCT x", large, nil, 4}, {"TOPK x 9", large, nil, 4},
		{"LATEST_BY_OFFSET x 9", large, nil, 4}, {"MAX x", strings.Repeat(large, 5), nil, 0},
	} {
		g := newGroup(t, c.call, types.String, c.settings)
		for i := range c.taken {
			g.check(g.take(strconv.Itoa(i) + c.padding))
		}
		before, want := g.text(), fn.ErrFull
		if c.padding == "" {
			want = fn.ErrIgnored
		}
		if err := g.take("last" + c.padding); !errors.Is(err, want) || g.text() != before {
			t.Errorf("%s took value %d, with error %v", c.call, c.taken+1, err)
		}
	}
}

// Rows of any size come and go. The results must be those of exact fractions over the rows that stay.
func TestExactStatisticsForgetRemovedRows(t *testing.T) {
	passing := []string{"NaN", "Infinity", "-Infinity", "1.7e308", "1.7e308", "-1e17", "4.9e-324"}
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		n, scale := 2+r.IntN(8), math.Pow(10, float64(r.IntN(200)-100))
		values := slices.Clone(passing[r.IntN(len(passing)):])
		leaving := slices.Clone(values)
		sum, squares := new(big.Rat), new(big.Rat)
		for range n {
			f := (r.NormFloat64() + float64(seed%2)*1e9) * scale
			x := new(big.Rat).SetFloat64(f)
			values = append(values, strconv.FormatFloat(f, 'e', -1, 64))
			sum.Add(sum, x)
			squares.Add(squares, x.Mul(x, x))
		}
		r.Shuffle(len(values), func(i, j int) { values[i], values[j] = values[j], values[i] })
		mean := new(big.Rat).Quo(sum, big.NewRat(int64(n), 1))
		squares.Sub(squares, new(big.Rat).Mul(sum, mean))
		float := func(x *big.Rat) float64 { f, _ := x.Float64(); return f }
		variance := float(squares) / float64(n-1)
		for call, want := range map[string]float64{
			"SUM x": float(sum), "AVG x": float(mean), "VAR_SAMP x": variance, "STDDEV_SAMP x": math.Sqrt(variance), "CORRELATION x x": 1,
		} {
			g := newGroup(t, "exact "+call, types.Double, nil)
			for _, value := range values {
				g.check(g.take(value))
			}
			for _, value := range leaving {
				g.check(g.take("~" + value))
			}
			out := vector.New(types.Double)
			g.check(g.Result(g.state, out, out.Grow(1)))
			if got := out.Floats[0]; got != want && (call == "SUM x" || !(math.Abs(got/want-1) < 1e-15)) {
				t.Fatalf("%s, seed %d: got %v, want %v", call, seed, got, want)
			}
		}
	}
}
