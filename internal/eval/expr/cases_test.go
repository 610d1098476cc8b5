package expr_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/eval/function/builtin"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func parse(sql string) (*pb.Expr, error) {
	tree, err := syntax.ParseExpr(sql)
	if err != nil {
		return nil, err
	}
	return bind.Constant(tree, &pb.Catalog{}, bind.Options{})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A case is a line "SQL ==> outcome". The outcome is the type and the value, then "!" and the
// start of each failure that is reported; or "refused:" and a part of the message.
func TestCases(t *testing.T) {
	for _, file := range must(filepath.Glob("testdata/*.txt")) {
		for number, line := range strings.Split(string(must(os.ReadFile(file))), "\n") {
			sql, want, isCase := strings.Cut(line, " ==> ")
			if !isCase {
				continue
			}
			t.Run(fmt.Sprintf("%s:%d", filepath.Base(file), number+1), func(t *testing.T) {
				e, err := parse(sql)
				if reason, refused := strings.CutPrefix(want, "refused: "); refused || err != nil {
					if !refused || err == nil || !strings.Contains(err.Error(), reason) {
						t.Fatalf("%s: got error %v, want %s", sql, err, want)
					}
					return
				}
				if got := outcomes(e, nil, nil, 1, []int32{0})[0]; !agrees(got, want) {
					t.Errorf("%s: got %s, want %s", sql, got, want)
				}
				checkOverColumns(t, e, want)
			})
		}
	}
}

func agrees(got, want string) bool {
	return slices.EqualFunc(strings.Split(got, " ! "), strings.Split(want, " ! "), strings.HasPrefix) &&
		strings.Split(got, " ! ")[0] == strings.Split(want, " ! ")[0]
}

// checkOverColumns turns the literals into columns, so that nothing is folded, and tries several batches.
func checkOverColumns(t *testing.T, e *pb.Expr, want string) {
	const rows = 130
	var columns []*vector.Vector
	units := map[*pb.Expr]bool{} // which must stay constants
	expr.Walk(e, func(e *pb.Expr) bool {
		if e.Op == pb.Expr_OP_CALL && strings.Contains(builtin.Table().Lookup(e.Name).Overloads[0].String(), "UNIT") {
			units[e.Arguments[0]] = true
		}
		return true
	})
	e = expr.Rewrite(e, func(e *pb.Expr) *pb.Expr {
		if e.Op != pb.Expr_OP_LITERAL || units[e] {
			return e
		}
		column := vector.New(expr.TypeOf(e))
		for range rows {
			if err := sqlvalue.FromProto(e.Literal, column, column.Grow(1)); err != nil {
				t.Fatal(err)
			}
		}
		columns = append(columns, column)
		return expr.Column(len(columns)-1, column.Type)
	})
	for _, sel := range [][]int32{vector.Sequence(nil, rows), {1, 63, 64, 129}, nil} {
		for _, got := range outcomes(e, nil, columns, rows, sel) {
			if !agrees(got, want) {
				t.Fatalf("%s over %d rows: got %s, want %s", expr.String(e, nil), len(sel), got, want)
			}
		}
	}
}

func outcomes(e *pb.Expr, settings *pb.ExprSettings, columns []*vector.Vector, n int, sel []int32) []string {
	program := must(expr.Compile(e, settings))
	program.Eval(columns, n, sel, nil) // The second run shows whether the first left anything behind.
	return run(program, columns, n, sel)
}

func run(program *expr.Program, columns []*vector.Vector, n int, sel []int32) (texts []string) {
	failures := make([]string, n)
	result := program.Eval(columns, n, sel, func(row int, err error) { failures[row] += " ! " + err.Error() })
	if result.Len() != n {
		return []string{fmt.Sprintf("%d rows in place of %d", result.Len(), n)}
	}
	for _, row := range sel {
		texts = append(texts, fmt.Sprintf("%s %s%s", result.Type, sqlvalue.AppendText(nil, result, int(row)), failures[row]))
	}
	return texts
}

func TestSettings(t *testing.T) {
	for _, c := range []struct {
		sql      string
		settings *pb.ExprSettings
		want     string
	}{
		{"ARRAY[1, 1 / 0]", &pb.ExprSettings{NestedErrorsFail: true}, "ARRAY<INTEGER> null ! division by zero"},
		{"COALESCE(CAST('x' AS INT), 1)", &pb.ExprSettings{NestedErrorsFail: true}, `INTEGER null ! "x" is not`},
		{"CAST(CAST(NULL AS INT) AS STRING) IS NULL", &pb.ExprSettings{NullCastsToText: true}, "BOOLEAN false"},
		{"CAST(CAST(NULL AS INT) AS STRING) IS NULL", nil, "BOOLEAN true"},
	} {
		if got := outcomes(must(parse(c.sql)), c.settings, nil, 1, []int32{0})[0]; !agrees(got, c.want) {
			t.Errorf("%s with %v: got %s, want %s", c.sql, c.settings, got, c.want)
		}
	}
}

func TestCoerce(t *testing.T) {
	for _, c := range []struct{ sql, to, want string }{
		{"7", "DECIMAL(3, 2)", "7.00"},
		{"1.5", "DOUBLE", "1.5"},
		{"'2031-04'", "DATE", "'2031-04-01'"},
		{"STRUCT(b := 1, a := NULL)", "STRUCT<a STRING, b BIGINT, c INT>", "STRUCT(A := NULL, B := 1, C := NULL)"},
		{"MAP('k' := ARRAY[1])", "MAP<STRING, ARRAY<DOUBLE>>", "MAP('k' := ARRAY[1.0])"},
		{"1.005", "DECIMAL(3, 2)", "1.005 does not fit DECIMAL(3, 2) without rounding"},
		{"10", "DECIMAL(3, 2)", "10 has too many digits for DECIMAL(3, 2)"},
		{"1e0", "DECIMAL(3, 2)", "expected DECIMAL(3, 2), but the value is DOUBLE"},
		{"'1'", "INT", "expected INTEGER, but the value is STRING"},
	} {
		e, err := expr.Coerce(must(parse(c.sql)), must(bind.Type(must(syntax.ParseType(c.to)), &pb.Catalog{})))
		got := fmt.Sprint(err)
		if err == nil {
			got = expr.String(e, nil)
		}
		if got != c.want {
			t.Errorf("%s to %s: got %s, want %s", c.sql, c.to, got, c.want)
		}
	}
}

func TestFold(t *testing.T) {
	for sql, want := range map[string]string{
		"(1 + 2) * 3 > 8":                     "TRUE",
		"(2 - 1) / (1 - 1) + 1":               "(1 / 0) + 1",
		"RANDOM() < 1 + 1":                    "RANDOM() < 2.0",
		"GENERATE_SERIES(1, 1000 * 100)[-1]":  "GENERATE_SERIES(1, 100000)[-1]",
		"TRANSFORM(ARRAY[1], x => x + 2 * 3)": "TRANSFORM(ARRAY[1], (X) => X + 6)",
		"CASE WHEN RANDOM() IN (1, 2) THEN 'it''s' END LIKE '!%' ESCAPE '!'": "CASE WHEN RANDOM() IN (1.0, 2.0) THEN 'it''s' END LIKE '!%' ESCAPE '!'",
	} {
		if got := expr.String(expr.Fold(must(parse(sql))), nil); got != want {
			t.Errorf("%s: got %s, want %s", sql, got, want)
		}
	}
}
