package expr_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func power(base, n int) *big.Int {
	return new(big.Int).Exp(big.NewInt(int64(base)), big.NewInt(int64(n)), nil)
}

func fits(n *big.Int, t *types.Type) bool {
	if t.Kind == types.KindDecimal {
		return n.CmpAbs(power(10, t.Precision)) < 0
	}
	return n.IsInt64() && (t == types.BigInt || n.Int64() == int64(int32(n.Int64())))
}

// randomNumbers favours the values next to where machine integers and types end.
func randomNumbers(r *rand.Rand, rows int) *vector.Vector {
	precision := 1 + r.IntN(40)
	v := vector.New([]*types.Type{types.Int, types.BigInt, types.Decimal(precision, r.IntN(precision+1)), types.Decimal(20, 2)}[r.IntN(4)])
	for v.Len() < rows {
		n := []*big.Int{power(2, 31), power(2, 63), power(10, r.IntN(41)), big.NewInt(r.Int64() >> r.IntN(64)), new(big.Int)}[r.IntN(5)]
		if n.Add(n, big.NewInt(r.Int64N(3)-1)); r.IntN(2) == 0 {
			n.Neg(n)
		}
		switch {
		case r.IntN(20) == 0:
			v.Grow(1)
		case !fits(n, v.Type):
		case v.Type.Kind == types.KindDecimal:
			v.SetBig(v.Grow(1), n)
		default:
			v.SetInt(v.Grow(1), n.Int64())
		}
	}
	return v
}

func randomSelection(r *rand.Rand, rows int) (sel []int32) {
	share := []float64{1, 0.5, 0.05}[r.IntN(3)]
	for row := range rows {
		if r.Float64() < share {
			sel = append(sel, int32(row))
		}
	}
	return sel
}

// naive computes one row with exact fractions.
func naive(op pb.Expr_Op, result *types.Type, left, right *vector.Vector, row int) string {
	if left.IsNull(row) || right.IsNull(row) {
		return map[bool]string{true: "false", false: "null"}[result == types.Boolean]
	}
	a := new(big.Rat).SetFrac(left.Big(row), power(10, left.Type.Scale))
	b := new(big.Rat).SetFrac(right.Big(row), power(10, right.Type.Scale))
	order := a.Cmp(b)
	switch op {
	case pb.Expr_OP_ADD:
		a.Add(a, b)
	case pb.Expr_OP_SUBTRACT:
		a.Sub(a, b)
	case pb.Expr_OP_MULTIPLY:
		a.Mul(a, b)
	case pb.Expr_OP_DIVIDE, pb.Expr_OP_MODULO:
		if b.Sign() == 0 {
			return "null ! division by zero"
		}
		q := new(big.Rat).Quo(a, b)
		if op == pb.Expr_OP_MODULO || result.Kind != types.KindDecimal {
			q.SetInt(new(big.Int).Quo(q.Num(), q.Denom()))
		}
		if op == pb.Expr_OP_MODULO {
			q.Sub(a, q.Mul(q, b))
		}
		a = q
	default:
		return fmt.Sprint([]bool{order == 0, order != 0, order < 0, order <= 0, order > 0, order >= 0}[op-pb.Expr_OP_EQUAL])
	}
	a.SetString(a.FloatString(result.Scale)) // rounds half up
	text := a.FloatString(result.Scale)
	if !fits(a.Mul(a, new(big.Rat).SetInt(power(10, result.Scale))).Num(), result) {
		return "null ! " + text
	}
	return text
}

func TestExactOperatorsAgreeWithFractions(t *testing.T) {
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 0))
		rows := 1 + r.IntN(140)
		columns := []*vector.Vector{randomNumbers(r, rows), randomNumbers(r, rows)}
		for op := pb.Expr_OP_ADD; op <= pb.Expr_OP_GREATER_EQUAL; op++ {
			e := must(expr.Binary(op, expr.Column(0, columns[0].Type), expr.Column(1, columns[1].Type)))
			sel := randomSelection(r, rows)
			for i, got := range outcomes(e, nil, columns, rows, sel) {
				row, result := int(sel[i]), expr.TypeOf(e)
				if want := result.String() + " " + naive(op, result, columns[0], columns[1], row); !agrees(got, want) {
					t.Fatalf("seed %d: %s %s %s: got %s, want %s", seed,
						sqlvalue.AppendText(nil, columns[0], row), op, sqlvalue.AppendText(nil, columns[1], row), got, want)
				}
			}
		}
	}
}

// overColumns reads the literals 1001 and 1002 as the first and second column.
func overColumns(sql string) *pb.Expr {
	return expr.Rewrite(must(parse(sql)), func(e *pb.Expr) *pb.Expr {
		if n := e.GetLiteral().GetInteger(); n > 1000 {
			return expr.Column(int(n-1001), expr.TypeOf(e))
		}
		return e
	})
}

func TestBatchesGiveWhatSingleRowsGive(t *testing.T) {
	// The volatile term keeps the calls around a column from being folded before it is one.
	const a, b = "(1001 + CAST(RANDOM() AS INT))", "(1002 + CAST(RANDOM() AS INT))"
	for _, sql := range []string{
		"CASE WHEN $a > 1 THEN 6 / $b WHEN $b IN (0, 2, $a) THEN $a % $b ELSE -$a END",
		"$a <> 0 AND 4 / $a > $b OR NOT (6 / $b = 2)",
		"STRUCT(x := ARRAY[$a, 6 / $b], y := CAST($a AS STRING) + 'z')",
		"CASE WHEN $a > 0 THEN STRUCT(x := ARRAY[ARRAY[1], ARRAY[$b]]) END->x[$a]",
		"MAP($a := 'p', $b := 'q', 1 := 'r')[$b]",
		"TRANSFORM(GENERATE_SERIES(0, $a), x => FILTER(GENERATE_SERIES(x, 3), y => 6 / (y + $b) > x))",
		"REDUCE(GENERATE_SERIES($a, $b), CAST($b AS STRING), (s, x) => s + CAST(6 / x + $a AS STRING))",
		"ARRAY[STRUCT(k := 'constant')]",
	} {
		e := overColumns(strings.NewReplacer("$a", a, "$b", b).Replace(sql))
		batched, single := must(expr.Compile(e, nil)), must(expr.Compile(e, nil))
		r := rand.New(rand.NewPCG(1, 0))
		columns, one := vector.NewColumns([]*types.Type{types.Int, types.Int}), vector.NewColumns([]*types.Type{types.Int, types.Int})
		for range 30 {
			rows := r.IntN(200)
			for _, column := range columns {
				column.Reset(rows)
				for row := range rows {
					if column.SetInt(row, r.Int64N(6)-2); rows%2 == 0 && r.IntN(8) == 0 {
						column.SetNull(row)
					}
				}
			}
			sel := randomSelection(r, rows)
			for i, got := range run(batched, columns, rows, sel) {
				for c, column := range one {
					column.Reset(1)
					column.Set(0, columns[c], int(sel[i]))
				}
				if want := run(single, one, 1, []int32{0})[0]; got != want {
					t.Fatalf("%s: row %d of %d gives %s, but alone %s", sql, sel[i], rows, got, want)
				}
			}
		}
	}
}

func TestLikeAgreesWithRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 0))
	draw := func(alphabet string) string {
		text, letters := make([]rune, r.IntN(7)), []rune(alphabet)
		for i := range text {
			text[i] = letters[r.IntN(len(letters))]
		}
		return string(text)
	}
	columns := vector.NewColumns([]*types.Type{types.String, types.String})
	for range 5000 {
		columns[0].SetString(columns[0].Grow(1), draw("aé"))
		columns[1].SetString(columns[1].Grow(1), draw("aé%%_"))
	}
	e := must(expr.Like(expr.Column(0, types.String), expr.Column(1, types.String), ""))
	for row, got := range outcomes(e, nil, columns, 5000, vector.Sequence(nil, 5000)) {
		text, pattern := columns[0].Texts[row], string(columns[1].Texts[row])
		want := must(regexp.Match("^"+strings.NewReplacer("%", ".*", "_", ".").Replace(pattern)+"$", text))
		if got != fmt.Sprint("BOOLEAN ", want) {
			t.Fatalf("%s LIKE %s: got %s", text, pattern, got)
		}
	}
}

var commonShapes = []string{
	"0.908 * CAST(1001 AS BIGINT)",
	"1001 % 123 = 0",
	"1001 > 10 AND 1002 * 1.5 < 900 OR 1001 IN (1, 5, 7)",
	"CASE WHEN 1001 < 100 THEN 'low' ELSE CAST(1002 AS STRING) END LIKE '%1_'",
}

func commonBatch(sql string) func() {
	columns := vector.NewColumns([]*types.Type{types.Int, types.Int})
	for row := range int64(vector.BatchRows) {
		columns[0].SetInt(columns[0].Grow(1), row*7919%1000)
		columns[1].SetInt(columns[1].Grow(1), row)
	}
	e := overColumns(sql)
	program, sel := must(expr.Compile(e, nil)), vector.Sequence(nil, vector.BatchRows)
	return func() { program.Eval(columns, vector.BatchRows, sel, nil) }
}

func TestCommonShapesDoNotAllocate(t *testing.T) {
	for _, sql := range commonShapes {
		if allocations := testing.AllocsPerRun(20, commonBatch(sql)); allocations > 0 {
			t.Errorf("%s allocates %v times a batch", sql, allocations)
		}
	}
}

func BenchmarkBatch(b *testing.B) {
	for _, sql := range commonShapes {
		b.Run(sql, func(b *testing.B) {
			eval := commonBatch(sql)
			for b.Loop() {
				eval()
			}
		})
	}
}
