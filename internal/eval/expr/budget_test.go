package expr_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// overN compiles an expression in which N is an INT column.
func overN(t *testing.T, sql string) *expr.Program {
	t.Helper()
	statement, err := syntax.Parse("INSERT INTO s VALUES (TRANSFORM(ARRAY[0], n => "+sql+"));", nil)
	if err != nil {
		t.Fatal(err)
	}
	call, err := bind.Constant(statement.(*syntax.InsertValues).Rows[0].Values[0], &pb.Catalog{}, bind.Options{})
	if err != nil {
		t.Fatal(err)
	}
	program, err := expr.Compile(expr.Rewrite(call.Arguments[1].Arguments[1], func(e *pb.Expr) *pb.Expr {
		if e.Op == pb.Expr_OP_PARAMETER && e.Name == "N" {
			return expr.Column(0, types.Int)
		}
		return e
	}), nil)
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func evalOver(program *expr.Program, ns ...int64) (results, failures []string) {
	column := vector.New(types.Int)
	for _, n := range ns {
		column.SetInt(column.Grow(1), n)
	}
	out := program.Eval([]*vector.Vector{column}, len(ns), vector.Sequence(nil, len(ns)), func(row int, err error) {
		failures = append(failures, fmt.Sprint(row, ": ", err))
	})
	for row := range ns {
		results = append(results, string(sqlvalue.AppendText(nil, out, row)))
	}
	return results, failures
}

func TestARowThatBuildsTooMuchFailsAlone(t *testing.T) {
	for _, sql := range []string{
		"TRANSFORM(GENERATE_SERIES(1, n), x => GENERATE_SERIES(1, n))",
		"TRANSFORM(GENERATE_SERIES(1, n), x => RPAD('', n, 'text'))",
		"TRANSFORM(ARRAY[LPAD('', n, 'text')], s => TRANSFORM(GENERATE_SERIES(1, n), x => s))[1]",
		"TRANSFORM(ARRAY[GENERATE_SERIES(1, n)], a => TRANSFORM(a, x => a))[1]",
		"TRANSFORM(ARRAY[GENERATE_SERIES(1, n)], a => TRANSFORM(a, x => COALESCE(a, a)[1]))[1]",
		"TRANSFORM(ARRAY[GENERATE_SERIES(1, n)], a => TRANSFORM(a, x => (CASE WHEN x > 0 THEN a END)[1]))[1]",
		"TRANSFORM(ARRAY[GENERATE_SERIES(1, n)], a => FILTER(a, x => REDUCE(a, 0, (sum, y) => sum + 1) > 0))[1]",
		"REDUCE(GENERATE_SERIES(2, n), ARRAY[1], (all_of, x) => ARRAY_CONCAT(all_of, ARRAY[x]))",
	} {
		results, failures := evalOver(overN(t, "ARRAY_LENGTH("+sql+")"), 2, 100_000, 3)
		if !slices.Equal(results, []string{"2", "null", "3"}) || len(failures) != 1 || !strings.HasPrefix(failures[0], "1: the expression builds more than") {
			t.Errorf("%s gives %q and reports %q", sql, results, failures)
		}
	}
}

func TestRowsThatPassTheLimitOnlyTogetherAllSucceed(t *testing.T) {
	ns := append(slices.Repeat([]int64{1_000_000}, 10), 0)
	results, failures := evalOver(overN(t, "ARRAY_LENGTH(GENERATE_SERIES(1, n)) / n"), ns...)
	if !slices.Equal(results, append(slices.Repeat([]string{"1"}, 10), "null")) || !slices.Equal(failures, []string{"10: division by zero"}) {
		t.Errorf("got %q and the reports %q", results, failures)
	}
}

func TestTheSearchesOfARowShareOneLimit(t *testing.T) {
	t.Parallel()
	program := overN(t, `TRANSFORM(GENERATE_SERIES(1, n), x => REGEXP_EXTRACT('^(a+)+\1$', LPAD('!', n, 'a')))`)
	if _, failures := evalOver(program, 5000); len(failures) != 1 || !strings.Contains(failures[0], "for one row") {
		t.Errorf("got the reports %q", failures)
	}
	if !program.MayBeSlow() || overN(t, "REGEXP_EXTRACT('(1+)+2', CAST(n AS STRING))").MayBeSlow() {
		t.Error("only a pattern that can backtrack without bound may be slow")
	}
}
