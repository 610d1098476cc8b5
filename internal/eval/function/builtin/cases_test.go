package builtin_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/eval/function/builtin"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// testCase is one line of a file in testdata, and belongs to the function that it starts with:
//
//	ABS(-2) gives 2
//	ROUND(2.5) gives 3 as DECIMAL(1, 0)
//	SUM(x) for x in ARRAY[1, 2] gives 3
//	GENERATE_SERIES(1, 2, 0) fails with step
//	ABS('a') is refused with does not accept
//
// A line that starts with a star is an example: it appears in the reference, and is benchmarked.
type testCase struct {
	place, sql, rows, outcome, want string
	function                        *function.Function
	isExample                       bool
}

var caseLine = regexp.MustCompile(`^(\* )?((\w+)\(.*?)(?: for x in (.*?))? (gives|fails with|is refused with) (.*)$`)

func loadCases(t testing.TB) (cases []testCase) {
	files, _ := filepath.Glob("testdata/*.txt")
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for i, line := range strings.Split(string(data), "\n") {
			if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
				continue
			}
			place, m := fmt.Sprintf("%s:%d", filepath.Base(file), i+1), caseLine.FindStringSubmatch(line)
			if m == nil || builtin.Table().Lookup(m[3]) == nil {
				t.Fatalf("%s is not a case of a function", place)
			}
			cases = append(cases, testCase{place, m[2], m[4], m[5], m[6], builtin.Table().Lookup(m[3]), m[1] != ""})
		}
	}
	return cases
}

func bindText(sql string) (*pb.Expr, error) {
	parsed, err := syntax.ParseExpr(sql)
	if err != nil {
		return nil, err
	}
	return bind.Constant(parsed, &pb.Catalog{}, bind.Options{})
}

func evaluate(e *pb.Expr) (*vector.Vector, error) {
	program, err := expr.Compile(e, nil)
	if err != nil {
		return nil, err
	}
	result := program.Eval(nil, 1, everyRow(1), func(_ int, failure error) { err = failure })
	return result, err
}

// job is a case that is ready to run on n rows, with its arguments in columns.
type job struct {
	columns []*vector.Vector
	// run returns the result, which is in the last row, and the last failure.
	run func() (*vector.Vector, error)
}

// prepare puts the first so many constant arguments in columns, or for an aggregate those that use x.
func (c testCase) prepare(n, varying int) (*job, error) {
	if c.function.Kind == function.KindAggregate {
		return c.prepareAggregate(n)
	}
	e, err := c.bind()
	if err != nil {
		return nil, err
	}
	j := &job{}
	for i, arg := range e.Arguments[:min(varying, len(e.Arguments))] {
		if arg.Op == pb.Expr_OP_LITERAL && (i > 0 || !takesUnit(c.function)) {
			value, _ := evaluate(arg)
			e.Arguments[i] = j.addColumn(value, 0, 1, n)
		}
	}
	program, err := expr.Compile(e, nil)
	sel := everyRow(n)
	var failure error
	report := func(_ int, err error) { failure = err }
	j.run = func() (*vector.Vector, error) {
		failure = nil
		return program.Eval(j.columns, n, sel, report), failure
	}
	return j, err
}

func everyRow(n int) (sel []int32) {
	for row := range int32(n) {
		sel = append(sel, row)
	}
	return sel
}

func takesUnit(f *function.Function) bool { return strings.Contains(f.Overloads[0].String(), "UNIT") }

// addColumn adds a column of n rows that repeats so many values from first on.
func (j *job) addColumn(values *vector.Vector, first, count, n int) *pb.Expr {
	column := vector.New(values.Type)
	for row := range n {
		column.Copy(column.Grow(1), values, first+row%count)
	}
	j.columns = append(j.columns, column)
	return expr.Column(len(j.columns)-1, column.Type)
}

func (c testCase) bind() (*pb.Expr, error) {
	if c.function.Kind == function.KindScalar {
		return bindText(c.sql)
	}
	array, err := bindText(c.arguments()[0])
	if err != nil {
		return nil, err
	}
	return expr.TableCall(c.function.Name, []*pb.Expr{array})
}

func (c testCase) arguments() (texts []string) {
	parsed, _ := syntax.ParseExpr(c.sql)
	for _, arg := range parsed.(*syntax.Call).Args {
		texts = append(texts, syntax.Format(arg))
	}
	return texts
}

// prepareAggregate adds the case's rows once, or over and over until there are at least n.
func (c testCase) prepareAggregate(n int) (*job, error) {
	j := &job{}
	var args []*pb.Expr
	for _, text := range c.arguments() {
		e, err := bindText(fmt.Sprintf("TRANSFORM(%s, x => %s)", c.rows, text))
		if err != nil {
			return nil, err
		}
		array, err := evaluate(e)
		if err != nil {
			return nil, err
		}
		span := array.Spans[0]
		n = max(n, span.Len())
		arg := j.addColumn(array.Children[0], int(span.Start), span.Len(), n)
		if constant, err := bindText(text); err == nil {
			arg = constant
		}
		args = append(args, arg)
	}
	call, err := expr.AggregateCall(c.function.Name, args)
	if err != nil {
		return nil, err
	}
	for i, arg := range call.Arguments {
		if arg.Op != pb.Expr_OP_LITERAL {
			widen, _ := expr.Compile(arg, nil)
			j.columns[i] = widen.Eval(j.columns, n, everyRow(n), nil)
		}
	}
	accumulator, err := expr.NewAccumulator(call, nil)
	out := vector.New(expr.TypeOf(&pb.Expr{Type: call.Type}))
	j.run = func() (_ *vector.Vector, err error) {
		state := make([]byte, max(accumulator.Size(), 0))
		for row := 0; row < n && err == nil; row++ {
			state, err = accumulator.Add(state, j.columns, row)
		}
		out.Reset(1)
		return out, errors.Join(err, accumulator.Result(state, out, 0))
	}
	return j, err
}

// show spells a value as the cases do. Doubles get 12 digits, since the last few vary by processor.
func show(v *vector.Vector, row int) string {
	var parts []string
	switch kind := v.Type.Kind; {
	case v.IsNull(row):
		return "NULL"
	case kind == types.KindString:
		return syntax.QuoteString(string(v.Texts[row]))
	case kind == types.KindBytes:
		return fmt.Sprintf("0x%x", v.Texts[row])
	case kind == types.KindDouble:
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v.Floats[row], 'g', 12, 64), 64)
		return string(sqlvalue.AppendDouble(nil, rounded))
	case kind == types.KindArray:
		for i := v.Spans[row].Start; i < v.Spans[row].End; i++ {
			parts = append(parts, show(v.Children[0], int(i)))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case kind == types.KindMap:
		for i := v.Spans[row].Start; i < v.Spans[row].End; i++ {
			parts = append(parts, show(v.Children[0], int(i))+": "+show(v.Children[1], int(i)))
		}
	case kind == types.KindStruct:
		for i, field := range v.Type.Fields {
			parts = append(parts, field.Name+": "+show(v.Children[i], row))
		}
	default:
		return string(sqlvalue.AppendText(nil, v, row))
	}
	return "{" + strings.Join(parts, ", ") + "}"
}
