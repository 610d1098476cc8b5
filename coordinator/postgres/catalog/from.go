package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
)

// source is a part of FROM. It runs as nested loops, in which each condition is tested as early as it can be.
type source interface {
	// scan fills the source's slots with each of its rows in turn.
	scan(visit func())
	// filter adds a condition, which may also read the slots of sources that are scanned outside this one.
	filter(condition)
	slots() []int
	// isEmpty reports whether it is known to have no rows, whatever the rows around it are.
	isEmpty() bool
}

// condition is one of the terms that AND joins.
type condition struct {
	test  operand
	reads []int
	// sides is set for an equality.
	sides []side
}

type side struct {
	operand
	reads []int
}

func (r *run) conditions(e *pgsql.Expr, sc *scope) []condition {
	if e == nil {
		return nil
	}
	isOperator := e.Form == pgsql.Call && len(e.Args) == 2
	if isOperator && e.Name == "and" {
		return append(r.conditions(e.Args[0], sc), r.conditions(e.Args[1], sc)...)
	}
	if isOperator && e.Name == "=" {
		return []condition{r.equality(r.side(e.Args[0], sc), r.side(e.Args[1], sc))}
	}
	whole := r.side(e, sc)
	return []condition{{test: r.coerce(whole.operand, pgtype.BoolOID), reads: whole.reads}}
}

func (r *run) side(e *pgsql.Expr, sc *scope) side {
	mark, known := len(r.reads), len(r.slots)
	x := r.expression(e, sc)
	return side{x, r.readSince(mark, known)}
}

func (r *run) equality(a, b side) condition {
	operands := []operand{a.operand, b.operand}
	test := r.apply(operators["="], operands)
	a.operand, b.operand = operands[0], operands[1]
	return condition{test, slices.Concat(a.reads, b.reads), []side{a, b}}
}

func (r *run) holds(conditions []condition) bool {
	for _, c := range conditions {
		if c.test.eval() != true {
			return false
		}
	}
	return r.step(1)
}

// scan reads one relation. It finds the rows for its equalities in a hash table.
type scan struct {
	*run
	table
	slot int
	// own are the conditions that read nothing but this relation, and passed the rows that meet them.
	own, conditions []condition
	passed          []row
	filtered        bool
	// A row is wanted if its keys equal the probes.
	keys, probes []operand
	index        map[string][]row
}

func (s *scan) slots() []int { return []int{s.slot} }

func (s *scan) filter(c condition) {
	if len(s.outer) == 0 && !slices.ContainsFunc(c.reads, func(slot int) bool { return slot != s.slot }) {
		s.own = append(s.own, c)
		return
	}
	s.conditions = append(s.conditions, c)
	for i, own := range c.sides {
		other := c.sides[1-i]
		if len(s.outer) == 0 && slices.Equal(own.reads, s.slots()) && !slices.Contains(other.reads, s.slot) {
			s.keys, s.probes = append(s.keys, own.operand), append(s.probes, other.operand)
		}
	}
}

// hash ignores case, for a bareName's sake. The conditions then tell the rows apart.
func (s *scan) hash(operands []operand) string { return strings.ToLower(s.key(evalAll(operands))) }

func (s *scan) candidates() []row {
	if s.own == nil {
		return s.rows()
	}
	if !s.filtered {
		for _, s.run.slots[s.slot] = range s.rows() {
			if s.step(1) && s.holds(s.own) {
				s.passed = append(s.passed, s.run.slots[s.slot])
			}
		}
		s.filtered = true
	}
	return s.passed
}

func (s *scan) isEmpty() bool { return len(s.outer) == 0 && len(s.candidates()) == 0 }

func (s *scan) scan(visit func()) {
	rows := s.candidates()
	if s.keys != nil && len(rows) > 0 {
		if s.index == nil {
			s.index = map[string][]row{}
			for _, s.run.slots[s.slot] = range rows {
				hash := s.hash(s.keys)
				s.index[hash] = append(s.index[hash], s.run.slots[s.slot])
			}
		}
		rows = s.index[s.hash(s.probes)]
	}
	for i := 0; i < len(rows) && s.step(1); i++ {
		if s.run.slots[s.slot] = rows[i]; s.holds(s.conditions) {
			visit()
		}
	}
}

// join scans its right side for each row of its left.
type join struct {
	*run
	left, right source
	// keepLeft and keepRight say which side's rows stay without a match. Only a full join has keepRight.
	keepLeft, keepRight bool
	// on is tested here in a full join, and otherwise by the right side. after is tested on the result.
	on, after []condition
	all       []int
}

func (j *join) slots() []int { return j.all }

func (j *join) isEmpty() bool {
	return !j.keepRight && (j.left.isEmpty() || !j.keepLeft && j.right.isEmpty())
}

func (j *join) filter(c condition) {
	readsRight := slices.ContainsFunc(j.right.slots(), func(slot int) bool { return slices.Contains(c.reads, slot) })
	switch j.step(1); {
	case j.keepRight, readsRight && j.keepLeft:
		j.after = append(j.after, c)
	case readsRight:
		j.right.filter(c)
	default:
		j.left.filter(c)
	}
}

func (j *join) scan(visit func()) {
	emit := func() {
		if j.holds(j.after) {
			visit()
		}
	}
	j.left.scan(func() {
		if !j.match(j.right, emit) && j.keepLeft {
			j.clear(j.right)
			emit()
		}
	})
	if j.keepRight {
		j.right.scan(func() {
			if !j.match(j.left, func() {}) {
				j.clear(j.left)
				emit()
			}
		})
	}
}

func (j *join) match(s source, visit func()) (found bool) {
	s.scan(func() {
		if j.holds(j.on) {
			found = true
			visit()
		}
	})
	return found
}

func (r *run) clear(s source) {
	for _, slot := range s.slots() {
		r.slots[slot] = nil
	}
}

// from compiles a part of FROM, and adds its inputs to the scope. Without FROM there is one row.
func (r *run) from(f *pgsql.From, sc *scope) source {
	if f == nil || !r.step(compileSteps) {
		return &scan{run: r, slot: r.newSlot(), table: table{rows: func() []row { return []row{{}} }}}
	}
	if f.Join != "" {
		return r.join(f, sc)
	}
	t := r.relation(f, sc)
	in := &input{name: cmp.Or(f.Alias, f.Name), oid: t.oid, slot: r.newSlot(), fields: renamed(t.fields, f.Columns)}
	sc.inputs = append(sc.inputs, in)
	return &scan{run: r, table: t, slot: in.slot}
}

func renamed(fields []field, names []string) []field {
	fields = slices.Clone(fields)
	for i := range min(len(fields), len(names)) {
		fields[i].name = names[i]
	}
	return fields
}

func (r *run) join(f *pgsql.From, sc *scope) source {
	first := len(sc.inputs)
	left := r.from(f.Left, sc)
	middle := len(sc.inputs)
	right := r.from(f.Right, sc)
	conditions := r.conditions(f.On, sc)
	for _, name := range f.Using {
		column := &pgsql.Expr{Form: pgsql.Column, At: f.At, Name: name}
		kept, merged := &scope{inputs: sc.inputs[first:middle]}, &scope{inputs: sc.inputs[middle:]}
		switch f.Join {
		case "right":
			kept, merged = merged, kept
		case "full":
			r.failf(f.At, pgsql.FeatureNotSupported, "in a catalog query, FULL JOIN needs ON")
		}
		conditions = append(conditions, r.equality(r.side(column, kept), r.side(column, merged)))
		for _, in := range merged.inputs {
			in.merged = append(in.merged, name)
		}
	}
	if f.Join == "right" {
		left, right = right, left
	}
	j := &join{run: r, left: left, right: right, keepLeft: f.Join != "inner", keepRight: f.Join == "full", all: slices.Concat(left.slots(), right.slots())}
	r.step(len(j.all))
	for _, c := range conditions {
		switch {
		case j.keepRight:
			j.on = append(j.on, c)
		case j.keepLeft:
			right.filter(c)
		default:
			j.filter(c)
		}
	}
	return j
}

func (r *run) relation(f *pgsql.From, sc *scope) table {
	if f.Query != nil {
		return r.query(f.Query, sc)
	}
	// Some views are also functions.
	system := systemRelations()[cmp.Or(f.Schema, systemSchema)+"."+f.Name]
	if f.Function != nil && system == nil {
		return r.track(func() table { return r.functionTable(f, sc) })
	}
	for ; sc != nil && f.Schema == ""; sc = sc.parent {
		if t, found := sc.common[f.Name]; found {
			r.reads = append(r.reads, t.outer...)
			return t
		}
	}
	if system == nil {
		r.fail(pgsql.Errorf(pgsql.UndefinedTable, "there is no system relation %s", f.Name).At(f.At).
			Suggest("a query of pg_catalog or information_schema cannot also read streams and tables"))
		return table{rows: func() []row { return nil }}
	}
	return table{oid: system.oid, fields: system.fields, rows: func() []row { return r.rowsOf(system) }}
}

func (r *run) functionTable(f *pgsql.From, sc *scope) table {
	set, returnsRows := r.setCall(f.Function, sc)
	if !returnsRows {
		set = r.array([]operand{r.expression(f.Function, sc)})
	}
	t := table{fields: []field{{cmp.Or(f.Alias, f.Name), elementOf(set.typ)}}}
	members := recordFunctions[f.Name]
	if members != nil {
		t.fields = slices.Clone(members)
	}
	if f.Ordinality {
		t.fields = append(t.fields, field{"ordinality", pgtype.Int8OID})
	}
	t.rows = func() (rows []row) {
		for i, element := range asArray(set.eval()) {
			values := row{element}
			if whole, ok := element.(record); ok && members != nil {
				values = slices.Clone(whole.values)
			}
			rows = r.keep(rows, append(values, int64(i+1))[:len(t.fields)])
		}
		return rows
	}
	return t
}
