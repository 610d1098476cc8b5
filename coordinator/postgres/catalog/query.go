package catalog

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
	"github.com/sluice-sql/sluice/internal/base/lists"
)

func (r *run) query(q *pgsql.Query, outer *scope) table {
	return r.track(func() table {
		sc := &scope{parent: outer, common: map[string]table{}}
		for _, common := range q.With {
			sc.common[common.Name] = r.commonTable(common, sc)
		}
		var t table
		switch {
		case q.Select != nil:
			t = r.selection(q.Select, q.OrderBy, sc)
		case q.Values != nil:
			t = r.sorted(r.values(q.Values, sc), q.OrderBy)
		case q.Right == nil:
			t = r.sorted(r.query(q.Left, sc), q.OrderBy)
		default:
			t = r.sorted(r.combine(q, r.query(q.Left, sc), r.query(q.Right, sc)), q.OrderBy)
		}
		return r.paged(t, q, sc)
	})
}

func (r *run) commonTable(common pgsql.CommonTable, sc *scope) table {
	q := common.Query
	if !common.Recursive || q.Operation != "union" {
		t := r.query(q, sc)
		t.fields = renamed(t.fields, common.Columns)
		return t
	}
	return r.track(func() table {
		seed := r.query(q.Left, sc)
		fields := renamed(seed.fields, common.Columns)
		// The rows of the last round count as a slot, so that what reads them is computed anew for each.
		var latest []row
		sc.common[common.Name] = table{fields: fields, rows: func() []row { return latest }, outer: []int{r.newSlot()}}
		next := r.query(q.Right, sc)
		fields = r.commonFields(fields, next.fields)
		return table{fields: fields, rows: func() (all []row) {
			seen := map[string]bool{}
			for latest = r.castRows(seed, fields); len(latest) > 0 && r.err == nil; latest = r.castRows(next, fields) {
				if !q.All {
					latest = r.unseen(latest, seen)
				}
				if all = append(all, latest...); len(next.outer) == 0 && len(all) > len(seed.rows()) {
					break // The second query does not read the table, so it is no recursion.
				}
			}
			return all
		}}
	})
}

func (r *run) values(written [][]*pgsql.Expr, sc *scope) table {
	var fields []field
	rows := lists.Map(written, func(list []*pgsql.Expr) table {
		operands := r.expressions(list, sc)
		one := table{rows: func() []row { return []row{evalAll(operands)} }}
		for i, x := range operands {
			one.fields = append(one.fields, field{"column" + strconv.Itoa(i+1), x.typ})
		}
		if fields == nil {
			fields = one.fields
		}
		fields = r.commonFields(fields, one.fields)
		return one
	})
	return table{fields: fields, rows: func() (all []row) {
		for _, one := range rows {
			all = append(all, r.castRows(one, fields)...)
		}
		return all
	}}
}

func (r *run) commonFields(a, b []field) []field {
	if len(a) != len(b) {
		r.fail(pgsql.Errorf(pgsql.SyntaxError, "rows of %d and of %d columns cannot be combined", len(a), len(b)))
		return a
	}
	common := slices.Clone(a)
	for i := range a {
		common[i].typ = commonType(a[i].typ, b[i].typ)
	}
	return common
}

// castRows returns a copy of a table's rows, in which strings without a type have those of the fields.
func (r *run) castRows(t table, fields []field) (rows []row) {
	for _, values := range t.rows() {
		values = slices.Clone(values)
		for i, f := range t.fields {
			if f.typ == unknownType {
				values[i] = r.cast(values[i], f.typ, fields[i].typ)
			}
		}
		rows = r.keep(rows, values)
	}
	return rows
}

func (r *run) unseen(rows []row, seen map[string]bool) []row {
	return slices.DeleteFunc(rows, func(values row) bool {
		key := r.key(values)
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}

func (r *run) combine(q *pgsql.Query, left, right table) table {
	fields := r.commonFields(left.fields, right.fields)
	return table{fields: fields, rows: func() []row {
		rows, others := r.castRows(left, fields), r.castRows(right, fields)
		if q.Operation == "union" {
			rows = append(rows, others...)
		}
		if !q.All {
			rows = r.unseen(rows, map[string]bool{})
		}
		if q.Operation == "union" {
			return rows
		}
		unmatched := map[string]int{}
		for _, values := range others {
			unmatched[r.key(values)]++
		}
		return slices.DeleteFunc(rows, func(values row) bool {
			key := r.key(values)
			unmatched[key]--
			return unmatched[key] >= 0 == (q.Operation == "except")
		})
	}}
}

// outputIndex returns the column of a result that a key names or numbers, or -1.
func (r *run) outputIndex(key *pgsql.Expr, fields []field) int {
	if key.Form == pgsql.Literal && key.At.Kind == pgsql.Number {
		position, _ := strconv.Atoi(key.At.Text)
		if position < 1 || position > len(fields) {
			r.failf(key.At, pgsql.UndefinedColumn, "the result has no column %s", key.At.Text)
			return -1
		}
		return position - 1
	}
	return slices.IndexFunc(fields, func(f field) bool { return key.Form == pgsql.Column && key.Qualifier == "" && key.Name == f.name })
}

func (r *run) sorted(t table, keys []pgsql.Order) table {
	columns := lists.Map(keys, func(key pgsql.Order) int {
		i := r.outputIndex(key.Expr, t.fields)
		if i < 0 {
			r.failf(key.Expr.At, pgsql.UndefinedColumn, "here ORDER BY takes only the names and positions of the result's columns")
		}
		return i
	})
	return table{fields: t.fields, rows: func() []row {
		rows := slices.Clone(t.rows())
		sortBy(r, rows, keys, func(values row) row { return lists.Map(columns, func(i int) value { return values[i] }) })
		return rows
	}}
}

func sortBy[T any](r *run, items []T, keys []pgsql.Order, valuesOf func(T) row) {
	if len(keys) == 0 {
		return
	}
	type keyed struct {
		item   T
		values row
	}
	all := lists.Map(items, func(item T) keyed { return keyed{item, valuesOf(item)} })
	slices.SortStableFunc(all, func(a, b keyed) int {
		for i := 0; i < len(keys) && r.step(1); i++ {
			reversed := keys[i].Descending
			if a.values[i] == nil || b.values[i] == nil {
				reversed = keys[i].NullsFirst
			}
			if result := order(a.values[i], b.values[i]); result != 0 && reversed {
				return -result
			} else if result != 0 {
				return result
			}
		}
		return 0
	})
	for i := range all {
		items[i] = all[i].item
	}
}

func (r *run) paged(t table, q *pgsql.Query, sc *scope) table {
	count := func(e *pgsql.Expr) operand {
		if e == nil {
			return constant(pgtype.Int8OID, nil)
		}
		return r.coerce(r.expression(e, sc), pgtype.Int8OID)
	}
	limit, offset := count(q.Limit), count(q.Offset)
	return table{fields: t.fields, rows: func() []row {
		rows := t.rows()
		within := func(n value) int64 { return max(0, min(asInt(n), int64(len(rows)))) }
		rows = rows[within(offset.eval()):]
		if n := limit.eval(); n != nil {
			rows = rows[:within(n)]
		}
		return rows
	}}
}

// outputName is the name that PostgreSQL gives a column without an alias.
func outputName(e *pgsql.Expr) string {
	switch {
	case e.Form == pgsql.Cast, e.Form == pgsql.Call && e.Name == "[]":
		if name := outputName(e.Args[0]); name != anonymous || e.Form != pgsql.Cast {
			return name
		}
		return cmp.Or(typeOf(typeNamed(strings.TrimSuffix(e.Name, "[]"))).name, e.Name)
	case e.Form == pgsql.Subquery && e.Query.Select != nil:
		first := e.Query.Select.Items[0]
		return cmp.Or(first.Alias, outputName(first.Expr))
	case e.Form == pgsql.Quantified, e.Form == pgsql.Call && (operators[e.Name].call != nil || e.Name == "and" || e.Name == "or"):
		return anonymous
	}
	return cmp.Or(e.Name, anonymous)
}

const anonymous = "?column?"
