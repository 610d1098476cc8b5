package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
	"github.com/sluice-sql/sluice/internal/base/lists"
)

// selection is one SELECT. It collects the rows of FROM in groups, which without aggregates have
// one row each, and then computes its outputs with each group's first row in the slots.
type selection struct {
	*run
	source     source
	groupBy    []operand
	aggregated bool
	having     []condition
	windows    []*window
	// sets are the arrays of the functions that return rows.
	sets []operand
	// outputs are the columns, then the keys of ORDER BY, then those of DISTINCT ON.
	outputs []operand

	// group and elements are what the outputs are being computed for.
	group    *group
	elements row
}

// joined is a row of FROM: what each of its slots held.
type joined []row

type group struct {
	rows []joined
	// numbers has the value of each window function.
	numbers []int64
}

// window is a call of ROW_NUMBER, RANK or DENSE_RANK.
type window struct {
	*pgsql.Expr
	partition, order []operand
}

func (r *run) selection(written *pgsql.Select, orderBy []pgsql.Order, outer *scope) table {
	sc := &scope{parent: outer}
	s := &selection{run: r, source: r.from(written.From, sc), aggregated: written.GroupBy != nil || written.Having != nil}
	for _, c := range r.conditions(written.Where, sc) {
		s.source.filter(c)
	}
	sc.selection = s
	fields := s.items(written.Items, sc)
	output := func(key *pgsql.Expr) operand {
		if i := r.outputIndex(key, fields); i >= 0 {
			return s.outputs[i]
		}
		return r.expression(key, sc)
	}
	for _, key := range orderBy {
		s.outputs = append(s.outputs, output(key.Expr))
	}
	s.outputs = append(s.outputs, lists.Map(written.DistinctOn, output)...)
	for _, key := range written.GroupBy {
		// Unlike in ORDER BY, a column of FROM comes before one of the result.
		if in, i := r.find(sc.inputs, key); in != nil && key.Form == pgsql.Column {
			s.groupBy = append(s.groupBy, r.column(in, i))
		} else {
			s.groupBy = append(s.groupBy, output(key))
		}
	}
	s.having = r.conditions(written.Having, sc)
	columns, sortKeys := len(fields), len(fields)+len(orderBy)
	return table{fields: fields, rows: func() []row {
		rows, seen := s.rows(), map[string]bool{}
		sortBy(r, rows, orderBy, func(values row) row { return values[columns:sortKeys] })
		if written.DistinctOn != nil {
			rows = slices.DeleteFunc(rows, func(values row) bool { return len(r.unseen([]row{values[sortKeys:]}, seen)) == 0 })
		}
		rows = lists.Map(rows, func(values row) row { return values[:columns] })
		if written.Distinct {
			return r.unseen(rows, seen)
		}
		return rows
	}}
}

func (s *selection) items(items []pgsql.Item, sc *scope) (fields []field) {
	add := func(name string, x operand) {
		s.outputs, fields = append(s.outputs, x), append(fields, field{name, x.typ})
	}
	for _, item := range items {
		e, before := item.Expr, len(fields)
		if e.Form != pgsql.Star {
			add(cmp.Or(item.Alias, outputName(e)), s.expression(e, sc))
			continue
		}
		for _, in := range sc.inputs {
			for i, f := range in.fields {
				if s.step(compileSteps) && (e.Qualifier == in.name && in.name != "" || e.Qualifier == "" && !slices.Contains(in.merged, f.name)) {
					add(f.name, s.column(in, i))
				}
			}
		}
		if len(fields) == before {
			s.failf(e.At, pgsql.UndefinedTable, "FROM has nothing that this star stands for")
		}
	}
	return fields
}

func (s *selection) restore(saved joined) {
	for i, slot := range s.source.slots() {
		s.slots[slot] = saved[i]
	}
}

func (s *selection) enter(g *group) {
	if s.group = g; len(g.rows) > 0 {
		s.restore(g.rows[0])
	} else {
		s.clear(s.source)
	}
}

func (s *selection) groups() (groups []*group) {
	byKey := map[string]*group{}
	s.group, s.elements = &group{numbers: make([]int64, len(s.windows))}, make(row, len(s.sets))
	collect := func() {
		g := &group{}
		if s.aggregated {
			key := s.key(evalAll(s.groupBy))
			g = cmp.Or(byKey[key], g)
			byKey[key] = g
		}
		if g.rows == nil {
			groups = append(groups, g)
		}
		g.rows = append(g.rows, lists.Map(s.source.slots(), func(slot int) row { return s.slots[slot] }))
		s.step(keepSteps * (3 + len(s.source.slots())))
	}
	// Clients join many relations to one that is empty here, such as that of foreign keys.
	if !s.source.isEmpty() {
		s.source.scan(collect)
	}
	if s.aggregated && s.groupBy == nil && groups == nil {
		groups = []*group{{}}
	}
	return slices.DeleteFunc(groups, func(g *group) bool {
		g.numbers = make([]int64, len(s.windows))
		s.enter(g)
		return !s.holds(s.having)
	})
}

func (s *selection) rows() (rows []row) {
	groups := s.groups()
	for i := range s.windows {
		s.number(slices.Clone(groups), i)
	}
	for _, g := range groups {
		s.enter(g)
		sets, count := evalAll(s.sets), 1
		if len(sets) > 0 {
			count = slices.Max(lists.Map(sets, func(set value) int { return len(asArray(set)) }))
		}
		for n := 0; n < count && s.err == nil; n++ {
			for i, set := range sets {
				if s.elements[i] = nil; n < len(asArray(set)) {
					s.elements[i] = asArray(set)[n]
				}
			}
			rows = s.keep(rows, evalAll(s.outputs))
		}
	}
	return rows
}

// number computes one window function for every group.
func (s *selection) number(groups []*group, i int) {
	type progress struct {
		rows, rank, denseRank int64
		key                   string
	}
	w, partitions := s.windows[i], map[string]progress{}
	sortBy(s.run, groups, w.OrderBy, func(g *group) row { s.enter(g); return evalAll(w.order) })
	for _, g := range groups {
		s.enter(g)
		partition, key := s.key(evalAll(w.partition)), s.key(evalAll(w.order))
		p := partitions[partition]
		if p.rows++; p.rows == 1 || key != p.key || w.Name == "row_number" {
			p.rank, p.denseRank, p.key = p.rows, p.denseRank+1, key
		}
		if partitions[partition], g.numbers[i] = p, p.rank; w.Name == "dense_rank" {
			g.numbers[i] = p.denseRank
		}
	}
}

func orderExpressions(keys []pgsql.Order) []*pgsql.Expr {
	return lists.Map(keys, func(key pgsql.Order) *pgsql.Expr { return key.Expr })
}

// selectionCall compiles an aggregate, a window function or a function that returns rows, and reports false for any other call.
func (r *run) selectionCall(e *pgsql.Expr, sc *scope) (operand, bool) {
	s := sc.selection
	fold, isAggregate := aggregates[e.Name]
	switch {
	case !isAggregate && !e.Over && setFunctions[e.Name].call == nil:
		return operand{}, false
	case s == nil:
		r.failf(e.At, pgsql.SyntaxError, "%s cannot stand here", e.Name)
	case e.Over && !slices.Contains([]string{"row_number", "rank", "dense_rank"}, e.Name):
		r.failf(e.At, pgsql.FeatureNotSupported, "in a catalog query, OVER can only follow ROW_NUMBER, RANK and DENSE_RANK")
	case e.Over:
		w := &window{e, r.expressions(e.PartitionBy, sc), r.expressions(orderExpressions(e.OrderBy), sc)}
		i := len(s.windows)
		s.windows = append(s.windows, w)
		return operand{typ: pgtype.Int8OID, eval: func() value { return s.group.numbers[i] }}, true
	case isAggregate:
		return s.aggregate(e, fold, &scope{parent: sc.parent, inputs: sc.inputs}), true
	default:
		set, _ := r.setCall(e, sc)
		i := len(s.sets)
		s.sets = append(s.sets, set)
		return operand{typ: elementOf(set.typ), eval: func() value { return s.elements[i] }}, true
	}
	return constant(unknownType, nil), true
}

// aggregate folds the arguments of a group's rows.
type aggregate struct {
	// result is 0 for the type of the argument.
	result uint32
	// fold gets at least one row.
	fold func(r *run, rows []row) value
}

func first(values row) value { return values[0] }

func least(_ *run, rows []row) value { return slices.MinFunc(lists.Map(rows, first), order) }

func greatest(_ *run, rows []row) value { return slices.MaxFunc(lists.Map(rows, first), order) }

var aggregates = map[string]aggregate{
	"count":     {pgtype.Int8OID, func(_ *run, rows []row) value { return int64(len(rows)) }},
	"min":       {0, least},
	"max":       {0, greatest},
	"bool_and":  {0, least},
	"bool_or":   {0, greatest},
	"array_agg": {0, func(_ *run, rows []row) value { return lists.Map(rows, first) }},
	"sum": {pgtype.NumericOID, func(_ *run, rows []row) value {
		total := 0.0
		for _, values := range rows {
			n, _ := asNumber(values[0])
			total += n
		}
		return total
	}},
	"string_agg": {pgtype.TextOID, func(r *run, rows []row) value {
		var text strings.Builder
		for i, values := range rows {
			if i > 0 && len(values) > 1 {
				text.WriteString(r.text(values[1], unknownType))
			}
			text.WriteString(r.text(values[0], unknownType))
		}
		return text.String()
	}},
}

func (s *selection) aggregate(e *pgsql.Expr, a aggregate, sc *scope) operand {
	s.aggregated = true
	args, keys, filter := s.expressions(e.Args, sc), s.expressions(orderExpressions(e.OrderBy), sc), s.conditions(e.Filter, sc)
	if len(args) == 0 {
		args = []operand{constant(pgtype.BoolOID, true)}
	}
	typ, keepsNulls := cmp.Or(a.result, args[0].typ), e.Name == "array_agg"
	if keepsNulls {
		typ = ArrayType(typ)
	}
	return operand{typ: typ, eval: func() value {
		if len(s.group.rows) > 0 {
			defer s.enter(s.group)
		}
		members := slices.Clone(s.group.rows)
		sortBy(s.run, members, e.OrderBy, func(member joined) row { s.restore(member); return evalAll(keys) })
		var rows []row
		for _, member := range members {
			if s.restore(member); s.holds(filter) {
				if values := evalAll(args); values[0] != nil || keepsNulls {
					rows = s.keep(rows, values)
				}
			}
		}
		if e.Distinct {
			rows = s.unseen(rows, map[string]bool{})
		}
		if len(rows) == 0 && e.Name != "count" {
			return nil
		}
		return a.fold(s.run, rows)
	}}
}
