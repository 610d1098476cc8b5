package expr

import (
	"cmp"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/function"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Program is a compiled expression and the buffers that it reuses.
type Program struct {
	root   node
	frame  frame
	budget function.Budget
	slow   bool
	// reports are held back until an evaluation is known to have stayed within its budget.
	reports []failure
	exact   *view          // the result, when it is a constant of another length
	pieced  *vector.Vector // the result, when it was computed row by row
}

// Compile prepares an expression that this package's constructors built. Settings may be nil.
func Compile(e *pb.Expr, settings *pb.ExprSettings) (*Program, error) {
	return newProgram(Fold(e), settings)
}

func newProgram(e *pb.Expr, settings *pb.ExprSettings) (*Program, error) {
	p := &Program{exact: newView(TypeOf(e)), pieced: vector.New(TypeOf(e))}
	root, err := (&compiler{settings: settings, program: p}).compile(e)
	if err != nil {
		return nil, err
	}
	p.root = guard{root}
	p.frame.report = func(row int, err error) { p.reports = append(p.reports, failure{row, err}) }
	return p, nil
}

// MayBeSlow reports whether a short row can take as long as limits.ExpressionRegexTime.
func (p *Program) MayBeSlow() bool { return p.slow }

// Eval computes the expression for the rows in sel, out of the n rows of columns. The result has
// n rows, of which those in sel are defined. It may be a column or hold views of one, and lasts
// until the next Eval. Each failure is passed to report, which may be nil, and gives NULL.
// A row fails if it passes the limits of a function.Budget, whatever the other rows are.
func (p *Program) Eval(columns []*vector.Vector, n int, sel []int32, report func(row int, err error)) *vector.Vector {
	if report == nil {
		report = func(int, error) {}
	}
	if result, ok := p.TryEval(columns, n, sel, report); ok {
		return result
	}
	p.pieced.Reset(n)
	for i, row := range sel {
		if len(sel) > 1 {
			if result, ok := p.TryEval(columns, n, sel[i:i+1], report); ok {
				p.pieced.Copy(int(row), result, int(row))
				continue
			}
		}
		report(int(row), p.budget.Err())
	}
	return p.pieced
}

// TryEval is Eval for a caller that can take fewer rows at a time. If the rows together pass the
// limits of one, it reports nothing and returns false. Report may not be nil.
func (p *Program) TryEval(columns []*vector.Vector, n int, sel []int32, report func(row int, err error)) (*vector.Vector, bool) {
	p.frame.inputs, p.frame.rows, p.budget, p.reports = columns, n, function.Budget{}, p.reports[:0]
	result := p.root.eval(&p.frame, sel)
	if p.budget.Spent() {
		return nil, false
	}
	for _, failed := range p.reports {
		report(failed.row, failed.err)
	}
	if result.Len() != n {
		result = p.exact.repeat(result, n)
	}
	return result, true
}

// node computes one part of an expression for the selected rows. Its result has at least
// frame.rows rows, and lasts until its next call.
type node interface {
	eval(f *frame, sel []int32) *vector.Vector
}

// frame is the batch that nodes work on: a program's input, or the elements under a lambda.
type frame struct {
	inputs []*vector.Vector
	rows   int
	report func(row int, err error)
	// failures are on their way up to the nearest guard.
	failures []failure
}

type failure struct {
	row int
	err error
}

// guard stops the failures below it: it reports the first of each row and makes that row NULL.
type guard struct{ node }

func (g guard) eval(f *frame, sel []int32) *vector.Vector {
	outer := len(f.failures)
	result := g.node.eval(f, sel)
	caught := f.failures[outer:]
	if len(caught) == 0 {
		return result
	}
	slices.SortStableFunc(caught, func(a, b failure) int { return cmp.Compare(a.row, b.row) })
	for _, failed := range slices.CompactFunc(caught, func(a, b failure) bool { return a.row == b.row }) {
		// Inputs and constants never fail, so this result belongs to the program.
		result.Clear(failed.row)
		f.report(failed.row, failed.err)
	}
	f.failures = f.failures[:outer]
	return result
}
