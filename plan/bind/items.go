package bind

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// item is one column of the result, after stars are expanded.
type item struct {
	name string
	expr *pb.Expr
	at   *syntax.SelectItem
}

// checkResultNames keeps the names of pseudo columns and window bounds out of a result, where they would hide the real ones.
func checkResultNames(items []*syntax.SelectItem, sc *scope, stored bool) error {
	for _, it := range items {
		ref, _ := it.Expr.(*syntax.ColumnRef)
		if it.Star || it.Header != nil {
			continue
		}
		name := it.Alias.Value
		if name == "" && ref != nil && (ref.Source == "" || !sc.joined()) {
			name = ref.Name
		}
		switch {
		case !isReserved(name):
		case ref == nil || ref.Name != name:
			return syntax.Errorf(it.Alias, "%s is a reserved column name, so it cannot be an alias", name).Suggest("choose another name")
		case stored:
			return syntax.Errorf(it, "%s is a reserved column name, so a stream or table cannot have a column of that name", name).
				Suggest("give it an alias: %s AS EVENT_%s", syntax.Format(ref), name)
		}
	}
	return nil
}

// items binds and names the select list.
func (c *context) items(written []*syntax.SelectItem, partitioning *partitioning) ([]item, error) {
	var items []item
	names := newNamer(c.scope)
	for _, it := range written {
		bound, err := c.item(it, names, partitioning)
		if err != nil {
			return nil, err
		}
		if items = append(items, bound...); len(items) > limits.ResultColumns {
			return nil, syntax.Errorf(it, "a query can select at most %d columns", limits.ResultColumns)
		}
	}
	return items, nil
}

func (c *context) item(it *syntax.SelectItem, names *namer, partitioning *partitioning) ([]item, error) {
	if it.Expr == nil {
		return c.star(it, names, partitioning)
	}
	e, err := c.bind(it.Expr)
	switch {
	case err != nil:
		return nil, err
	case it.Star:
		return c.structStar(it, e)
	case expr.TypeOf(e).Contains(types.KindNull) && (expr.TypeOf(e) != types.Null || !c.inUnion()):
		return nil, bareNull(it.Expr)
	case it.Header != nil:
		return []item{{syntax.Format(it.Header), e, it}}, nil
	case it.Alias.Value != "":
		return []item{{it.Alias.Value, e, it}}, nil
	}
	return []item{{names.name(it.Expr), e, it}}, nil
}

func bareNull(at syntax.Node) error {
	return syntax.Errorf(at, "the type of a bare NULL is unknown").Suggest("give it one, as in CAST(NULL AS STRING)")
}

func (c *context) structStar(it *syntax.SelectItem, e *pb.Expr) ([]item, error) {
	t := expr.TypeOf(e)
	if t.Kind != types.KindStruct {
		return nil, syntax.Errorf(it, "->* needs a STRUCT, but %s is %s", syntax.Format(it.Expr), t)
	}
	if err := c.repeat(e, len(t.Fields)); err != nil {
		return nil, mistake(it, err)
	}
	items := make([]item, len(t.Fields))
	for i, f := range t.Fields {
		member, err := expr.Field(e, f.Name)
		if err != nil {
			return nil, mistake(it, err)
		}
		items[i] = item{f.Name, member, it}
	}
	return items, nil
}

// star expands "*" and "source.*".
func (c *context) star(it *syntax.SelectItem, names *namer, partitioning *partitioning) ([]item, error) {
	inputs, all := c.scope.inputs, it.Source.Value == ""
	if !all {
		in, err := c.scope.input(it.Source.Value, it.Source)
		if err != nil {
			return nil, err
		}
		inputs = []*input{in}
	}
	var fields, synthetic []field
	if all {
		synthetic = c.scope.syntheticKeys
	}
	for _, in := range inputs {
		switch {
		case partitioning != nil && c.scope.joined():
			// The dialect keeps the pseudo columns here, under their sources' names.
			fields = slices.Concat(fields, in.values, in.pseudo, in.keys, in.bounds)
		case partitioning != nil:
			fields = slices.Concat(fields, in.values, in.keys)
		case in.derived:
			fields = slices.Concat(fields, slices.DeleteFunc(slices.Clone(in.listed), func(f field) bool {
				return c.options.Kind == Persistent && isReserved(f.column.Name)
			}))
		case c.options.Kind == Persistent && !c.scope.joined():
			fields = slices.Concat(in.keys, in.values) // the window stays in the key
		default:
			fields = slices.Concat(fields, in.keys, in.bounds, in.values)
		}
	}
	if all {
		fields = c.scope.sharedFirst(fields)
	}
	if partitioning == nil {
		return fieldItems(it, slices.Concat(synthetic, fields)), nil
	}

	var items []item
	for i, e := range partitioning.exprs {
		if !all && c.scope.joined() && !slices.Equal(c.scope.owners(e), inputs) {
			continue
		}
		name := names.name(partitioning.written[i])
		if id, ok := logical.ColumnOf(e); ok {
			name = c.columns[id].Name
		}
		items = append(items, item{name, e, it})
	}
	rest := fieldItems(it, slices.Concat(fields, synthetic))
	return append(items, slices.DeleteFunc(rest, func(it item) bool { return indexOf(partitioning.exprs, it.expr) >= 0 })...), nil
}

func fieldItems(at *syntax.SelectItem, fields []field) []item {
	return lists.Map(fields, func(f field) item { return item{f.column.Name, f.column.Ref(), at} })
}
