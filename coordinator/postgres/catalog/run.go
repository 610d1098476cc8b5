package catalog

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
	"github.com/sluice-sql/sluice/internal/base/limits"
)

// run compiles a query into closures, and holds what they work on. The first error sticks:
// after it, compiling gives stand-ins and every loop stops.
type run struct {
	ctx            context.Context
	session        Session
	parameterTypes []uint32
	parameters     []*string

	// slots has the current row of each relation in the statement, so a subquery sees the rows around it.
	// An outer join leaves nil for a relation without a match.
	slots []row
	// reads lists the slot of each column that has been compiled. What an expression adds to it is what it depends on.
	reads []int

	objects    *objects
	contents   map[*systemRelation][]row
	patterns   map[string]compiledPattern
	namespaces map[uint32]*namespace
	steps      int
	err        error
}

func newRun(ctx context.Context, parameterTypes []uint32) *run {
	return &run{
		ctx: ctx, parameterTypes: slices.Clone(parameterTypes),
		contents: map[*systemRelation][]row{}, patterns: map[string]compiledPattern{}, namespaces: map[uint32]*namespace{},
	}
}

type row = []value

// field is a column of a relation or of a query.
type field struct {
	name string
	typ  uint32
}

// table is a compiled relation or query.
type table struct {
	// oid is 0 unless it is a system relation.
	oid    int64
	fields []field
	rows   func() []row
	// outer are the slots that its rows depend on.
	outer []int
}

// operand is a compiled expression.
type operand struct {
	typ  uint32
	eval func() value
	// settle is set for a parameter that has no type yet, and records the one that it gets.
	settle func(uint32)
}

func constant(typ uint32, v value) operand { return operand{typ: typ, eval: func() value { return v }} }

func (r *run) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *run) failf(at pgsql.Token, code pgsql.Code, format string, args ...any) {
	r.fail(pgsql.Errorf(code, format, args...).At(at))
}

// What is compiled or kept costs more steps than what is only computed, so the limit bounds memory too.
const compileSteps, keepSteps, bytesPerStep = 50, 4, 16

// step counts work, and reports whether the query may go on.
func (r *run) step(n int) bool {
	const betweenChecks = 1 << 14
	before := r.steps
	if r.steps += n; r.steps > limits.CatalogQuerySteps && r.err == nil {
		r.fail(pgsql.Errorf(pgsql.ProgramLimitExceeded, "the catalog query takes more than the limit of %d steps", limits.CatalogQuerySteps))
	}
	if before/betweenChecks != r.steps/betweenChecks {
		r.fail(context.Cause(r.ctx))
	}
	return r.err == nil
}

func (r *run) keep(rows []row, added row) []row {
	if !r.step(keepSteps * (1 + len(added))) {
		return rows
	}
	return append(rows, added)
}

func (r *run) newSlot() int {
	r.slots = append(r.slots, nil)
	return len(r.slots) - 1
}

// readSince returns the slots below a bound that have been read since the list had some length.
func (r *run) readSince(mark, below int) []int {
	r.step(len(r.reads) - mark)
	read := slices.DeleteFunc(slices.Clone(r.reads[mark:]), func(slot int) bool { return slot >= below })
	slices.Sort(read)
	return slices.Compact(read)
}

// track compiles a table and finds what it depends on. One that depends on nothing is computed only once.
func (r *run) track(compile func() table) table {
	mark, firstOwn := len(r.reads), len(r.slots)
	t := compile()
	t.outer = r.readSince(mark, firstOwn)
	r.reads = append(r.reads[:mark], t.outer...)
	compute := t.rows
	var kept []row
	done := false
	t.rows = func() []row {
		if !done && r.err == nil {
			kept, done = compute(), len(t.outer) == 0
		}
		return kept
	}
	return t
}

func evalAll(operands []operand) row {
	values := make(row, len(operands))
	for i, x := range operands {
		values[i] = x.eval()
	}
	return values
}

// scope is the names that an expression can use.
type scope struct {
	parent *scope
	inputs []*input
	common map[string]table
	// selection is set where aggregates, window functions and functions that return rows may stand.
	selection *selection
}

// input is a relation in FROM.
type input struct {
	name   string
	oid    int64
	slot   int
	fields []field
	// merged are the columns that USING has joined to those of another input.
	merged []string
}

func (r *run) column(in *input, i int) operand {
	r.reads = append(r.reads, in.slot)
	return operand{typ: in.fields[i].typ, eval: func() value {
		if current := r.slots[in.slot]; current != nil {
			return current[i]
		}
		return nil
	}}
}

// find returns the one column with a name among some inputs, or nil.
func (r *run) find(inputs []*input, e *pgsql.Expr) (found *input, index int) {
	for _, in := range inputs {
		if e.Qualifier != "" && e.Qualifier != in.name || e.Qualifier == "" && slices.Contains(in.merged, e.Name) {
			continue
		}
		r.step(len(in.fields))
		if i := slices.IndexFunc(in.fields, func(f field) bool { return f.name == e.Name }); i >= 0 {
			if found != nil {
				r.failf(e.At, pgsql.AmbiguousColumn, "the column %s is ambiguous", e.Name)
			}
			found, index = in, i
		}
	}
	return found, index
}

// wholeRow serves name.* as the argument of a function.
func (r *run) wholeRow(e *pgsql.Expr, sc *scope) operand {
	for ; sc != nil; sc = sc.parent {
		for _, in := range sc.inputs {
			if in.name == e.Qualifier {
				r.reads = append(r.reads, in.slot)
				return operand{typ: pgtype.RecordOID, eval: func() value { return record{in.fields, r.slots[in.slot]} }}
			}
		}
	}
	r.failf(e.At, pgsql.SyntaxError, "a star cannot stand here")
	return constant(unknownType, nil)
}

func (r *run) resolve(e *pgsql.Expr, sc *scope) operand {
	for ; sc != nil; sc = sc.parent {
		if in, i := r.find(sc.inputs, e); in != nil {
			return r.column(in, i)
		}
		for _, in := range sc.inputs {
			if e.Name == "tableoid" && in.oid != 0 && (e.Qualifier == "" || e.Qualifier == in.name) {
				return constant(pgtype.OIDOID, in.oid)
			}
		}
	}
	r.failf(e.At, pgsql.UndefinedColumn, "the column %s does not exist", e.Name)
	return constant(unknownType, nil)
}
