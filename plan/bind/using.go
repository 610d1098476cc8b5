package bind

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// sharedColumn is a column of USING. Without a source before it, its name means this one and not those of the sides.
type sharedColumn struct {
	field
	replaces []field
	// position is its place in its USING.
	position int
}

// visible returns the columns that a name without a source may mean.
func (s *scope) visible(name string) []field {
	found := s.named(name)
	for _, shared := range s.shared {
		if shared.name == name {
			found = append(slices.DeleteFunc(found, shared.hides), shared.field)
		}
	}
	return found
}

func (c sharedColumn) hides(f field) bool { return slices.Contains(c.replaces, f) }

// sharedFirst orders the columns of "*": each one of USING once and under its own name, and then the rest.
func (s *scope) sharedFirst(fields []field) []field {
	for _, shared := range s.shared {
		fields = slices.DeleteFunc(fields, func(f field) bool {
			return slices.ContainsFunc(shared.replaces, func(hidden field) bool { return hidden.column.ID == f.column.ID })
		})
		f := shared.field
		f.column.Name = f.name
		fields = slices.Insert(fields, shared.position, f)
	}
	return fields
}

// using binds a join with USING, by a function that binds one with ON. The right source is already in the scope.
func (b *binder) using(sc *scope, join *syntax.Join, bindJoin func(*syntax.Join) (relation, error)) (relation, error) {
	before := &scope{inputs: sc.inputs[:len(sc.inputs)-1], shared: sc.shared}
	joining := sc.inputs[len(sc.inputs)-1]
	withOn := *join
	var sides [][]field
	for i, name := range join.Using {
		if slices.ContainsFunc(join.Using[:i], func(other syntax.Name) bool { return other.Value == name.Value }) {
			return relation{}, syntax.Errorf(name, "USING has %s twice", syntax.Format(name)).Suggest("remove one")
		}
		leftRef, rightRef := &syntax.ColumnRef{Range: name.Range, Name: name.Value}, &syntax.ColumnRef{Range: name.Range, Source: joining.alias, Name: name.Value}
		left, err := before.resolve(leftRef, "USING")
		if err != nil {
			return relation{}, err
		}
		right, err := sc.resolve(rightRef, "USING")
		if err != nil {
			return relation{}, err
		}
		if sides, b.bound[leftRef] = append(sides, []field{left, right}), left.column.Ref(); left.owner != nil {
			leftRef.Source = left.owner.alias
		}
		withOn.On = andAlso(withOn.On, &syntax.Binary{Range: name.Range, Op: syntax.Equal, Left: leftRef, Right: rightRef})
	}
	r, err := bindJoin(&withOn)
	for i := 0; i < len(sides) && err == nil; i++ {
		shared := sharedColumn{field: sides[i][0], replaces: sides[i], position: i}
		switch join.Kind {
		case syntax.RightJoin:
			shared.field = sides[i][1]
		case syntax.FullJoin:
			shared.owner = nil
			r, shared.column, err = b.eitherSide(r, shared.name, sides[i][0].column, sides[i][1].column)
		default:
		}
		sc.shared = append(sc.shared, shared)
		if r.combinedKey {
			r.keys = shared.withHiddenKeys(r.keys)
		}
	}
	return r, err
}

// withHiddenKeys marks the parts of a key that "*" leaves out because of USING, so that a stored table still gets them.
func (c sharedColumn) withHiddenKeys(keys []key) []key {
	return lists.Map(keys, func(k key) key {
		k.generated = k.generated || !k.spelled(c.column.Ref()) && slices.ContainsFunc(c.replaces, func(f field) bool { return k.spelled(f.column.Ref()) })
		return k
	})
}

// eitherSide gives a FULL join a column with the value of whichever of two is not padded. That may be a part of its key.
func (b *binder) eitherSide(r relation, name string, left, right logical.Column) (relation, logical.Column, error) {
	if join, ok := r.node.SkipRowWise().Op.(*logical.Join); ok && join.General == nil {
		keyed := r.node.SkipRowWise().Inputs[1].Op.(*logical.Project)
		for i, k := range r.keys {
			if slices.Contains(logical.Reads(keyed.Definitions()[join.RightKeys[i].ID]), right.ID) {
				r.keys = slices.Clone(r.keys)
				r.keys[i] = keyOf(k.value, syntax.QuoteName(name))
				return r, b.columns[k.value.Index], nil
			}
		}
	}
	either, err := expr.Call("COALESCE", expr.WidenNumbers([]*pb.Expr{left.Ref(), right.Ref()}))
	if err != nil {
		return r, left, err
	}
	column := b.newColumn(name, expr.TypeOf(either))
	return r.then(&logical.Project{Outputs: append(logical.Pass(r.node.Columns()), logical.Output{Column: column, Expr: either})}), column, nil
}
