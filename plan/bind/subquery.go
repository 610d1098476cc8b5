package bind

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// body is a query up to its select list.
type body struct {
	relation
	items []item
	scope *scope // nil for a UNION ALL
}

// commonTable is an entry of a WITH clause. It sees the entries before it.
type commonTable struct {
	*syntax.CommonTable
	earlier *commonTable
}

// find returns the innermost entry with the name, or nil.
func (t *commonTable) find(name string) *commonTable {
	for t != nil && t.Name.Value != name {
		t = t.earlier
	}
	return t
}

// query binds a statement's query or a subquery.
func (b *binder) query(q *syntax.Query, outermost bool) (body, error) {
	if err := checkShape(q, b.options, outermost); err != nil {
		return body{}, err
	}
	if err := b.bindPaging(q); err != nil {
		return body{}, err
	}
	defer func(with *commonTable) { b.with = with }(b.with)
	for i, entry := range q.With {
		if slices.ContainsFunc(q.With[:i], func(other *syntax.CommonTable) bool { return other.Name.Value == entry.Name.Value }) {
			return body{}, syntax.Errorf(entry.Name, "WITH defines %s twice", syntax.Format(entry.Name)).Suggest("rename one")
		}
		b.with = &commonTable{entry, b.with}
	}
	if len(q.Selects) > 1 {
		b.branches = append(b.branches, q.Selects...)
	}
	branches := make([]body, len(q.Selects))
	for i, s := range slices.Concat([]*syntax.Select{withOrderItems(q)}, q.Selects[1:]) {
		var err error
		if branches[i], err = b.selectBody(s, q.Emit, outermost); err != nil {
			return body{}, err
		}
		if b.options.Kind == Pull && len(q.Selects) > 1 {
			branches[i].relation = finalRows(branches[i].relation)
			branches[i].window, branches[i].bounds = nil, nil // Its rows are told apart only by what it selects.
		}
	}
	if err := checkHeaderPlaces(branches, outermost); err != nil {
		return body{}, err
	}
	if len(branches) > 1 {
		return b.unions(branches, q, outermost && b.options.Kind == Persistent)
	}
	return branches[0], nil
}

// subquery binds an entry of FROM or JOIN that reads a query, which sees the given WITH entries.
// Each use of a WITH entry is bound, and so computed, anew.
func (b *binder) subquery(at *syntax.Relation, q *syntax.Query, with *commonTable, joined bool) (*input, relation, error) {
	if at.Subquery == nil {
		if b.expanded += len(q.SourceText()); b.expanded > limits.StatementBytes {
			return nil, relation{}, tooManyUses(at)
		}
	}
	in := &input{alias: at.Alias.Value, at: at, derived: true, byName: map[string]field{}}
	switch {
	case in.alias != "":
	case at.Subquery == nil:
		in.alias = at.Name.Value
	case joined:
		return nil, relation{}, syntax.Errorf(at, "a subquery in a join needs a name").Suggest("write one after it, as in (SELECT ...) AS RECENT")
	default:
		in.alias = "SUBQUERY"
	}
	defer func(with *commonTable) { b.with = with }(b.with)
	b.with = with
	q = asTopN(q, b.options, false)
	b.nesting.reads(at, q)
	b.subqueries++
	result, err := b.query(q, false)
	b.subqueries--
	if err == nil && b.options.Kind == Pull {
		result, err = b.pullSubquery(q, result)
	}
	if err == nil {
		err = checkDistinct(result.items)
	}
	if err != nil {
		return nil, relation{}, err
	}
	in.source = &pb.Source{Name: in.alias, Table: result.node.Table}
	return in, b.derive(in, result, joined), nil
}

func tooManyUses(at syntax.Node) error {
	return syntax.Errorf(at, "with each view and WITH entry written out where it is used, the query is past the limit of %d sources or %d bytes",
		limits.QueryRelations, limits.StatementBytes).Suggest("store the part that repeats with CREATE ... AS SELECT")
}

// derive gives an input the columns of a subquery. The rows keep their key and window, selected or not.
func (b *binder) derive(in *input, result body, joined bool) relation {
	r, project := result.relation, &logical.Project{Rekeys: result.rekeyed}
	add := func(name string, e *pb.Expr) field {
		f := field{name: name, column: b.newColumn(in.label(name, joined), expr.TypeOf(e)), owner: in}
		project.Outputs = append(project.Outputs, logical.Output{Column: f.column, Expr: e})
		return f
	}
	for _, it := range result.items {
		in.listed = append(in.listed, add(it.name, it.expr))
		in.byName[it.name] = in.listed[len(in.listed)-1]
	}
	r.keys = nil
	for _, k := range result.keys {
		var text string
		at := len(project.Outputs)
		if found := k.unpadded().selecting(result.items); len(found) > 0 && !r.keyedAt(project.Outputs[found[0]].Column) {
			at, text = found[0], in.listed[found[0]].spelled(joined)
			in.keys = append(in.keys, in.listed[at])
		} else {
			add(b.label(k.value), k.value)
			text = k.text() + " (in " + in.alias + " too)"
		}
		output := &project.Outputs[at]
		output.Expr, output.OnDelete = k.value, !k.fromValue
		derived := keyOf(output.Ref(), text)
		derived.implicit, derived.generated = k.implicit, k.generated
		for i, it := range result.items {
			if k.spelled(it.expr) && !k.unpadded().spelled(it.expr) {
				derived.spellings = append(derived.spellings, spelling{in.listed[i].column.Ref(), in.listed[i].spelled(joined), true})
			}
		}
		r.keys = append(r.keys, derived)
	}
	for i, bound := range result.bounds {
		f := add([]string{windowStart, windowEnd}[i], bound.Ref())
		project.Outputs[len(project.Outputs)-1].OnDelete = true
		in.bounds, in.byName[f.name] = append(in.bounds, f), f
	}
	for i, f := range in.listed {
		if in.listed[i] = in.byName[f.name]; !isReserved(f.name) && !slices.Contains(in.keys, f) {
			in.values = append(in.values, f)
		}
	}
	r.node, r.bounds = r.node.Then(project), columnsOf(in.bounds)
	return r
}

func (r relation) keyedAt(column logical.Column) bool {
	return slices.ContainsFunc(r.keys, func(k key) bool { return k.spelled(column.Ref()) })
}
