package expr

import (
	"errors"
	"fmt"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/types"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Subscript builds base[index], for an ARRAY or a MAP.
func Subscript(base, index *pb.Expr) (*pb.Expr, error) {
	t, by := TypeOf(base), TypeOf(index)
	switch {
	case t.Kind == types.KindArray:
		if by != types.Int && by != types.BigInt && by != types.Null {
			return nil, fmt.Errorf("an ARRAY's index must be an integer, not %s", by)
		}
	case t.Kind != types.KindMap:
		return nil, fmt.Errorf("only an ARRAY or a MAP takes a subscript, not %s", t)
	case !assignable(by, t.Key):
		return nil, fmt.Errorf("cannot look up %s in %s", by, t)
	default:
		index = implicit(index, t.Key)
	}
	return build(pb.Expr_OP_SUBSCRIPT, t.Elem, base, index), nil
}

// Field builds x->name.
func Field(x *pb.Expr, name string) (*pb.Expr, error) {
	t := TypeOf(x)
	if t.Kind != types.KindStruct {
		return nil, fmt.Errorf("-> needs a STRUCT, not %s", t)
	}
	index := t.FieldIndex(name)
	if index < 0 {
		return nil, fmt.Errorf("%s has no field `%s`", t, name)
	}
	e := build(pb.Expr_OP_FIELD, t.Fields[index].Type, x)
	e.Index = int32(index)
	return e, nil
}

// Array builds ARRAY[elements...].
func Array(elements []*pb.Expr) (*pb.Expr, error) {
	elements, t, err := members("an ARRAY's elements", elements)
	if err != nil {
		return nil, err
	}
	return constructor(pb.Expr_OP_ARRAY, types.Array(t), elements)
}

// Map builds MAP(keys[i] := values[i], ...).
func Map(keys, values []*pb.Expr) (*pb.Expr, error) {
	keys, keyType, keyErr := members("a MAP's keys", keys)
	if keyErr != nil {
		return nil, keyErr
	}
	values, valueType, err := members("a MAP's values", values)
	if err != nil {
		return nil, err
	}
	var args []*pb.Expr
	for i := range keys {
		args = append(args, keys[i], values[i])
	}
	return constructor(pb.Expr_OP_MAP, types.Map(keyType, valueType), args)
}

func members(what string, items []*pb.Expr) ([]*pb.Expr, *types.Type, error) {
	items, t, err := unify(items)
	if err == nil && t == types.Null {
		err = errors.New("at least one must be given and not be a bare NULL, to set their type")
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", what, err)
	}
	return items, t, nil
}

// Struct builds STRUCT(names[i] := values[i], ...). A bare NULL member keeps the type types.Null.
func Struct(names []string, values []*pb.Expr) (*pb.Expr, error) {
	fields, seen := make([]types.Field, len(names)), map[string]bool{}
	for i, name := range names {
		if seen[name] {
			return nil, fmt.Errorf("STRUCT has the field `%s` twice", name)
		}
		fields[i], seen[name] = types.Field{Name: name, Type: TypeOf(values[i])}, true
	}
	return constructor(pb.Expr_OP_STRUCT, types.Struct(fields...), values)
}

func constructor(op pb.Expr_Op, t *types.Type, args []*pb.Expr) (*pb.Expr, error) {
	if depth(t) > limits.ValueDepth {
		return nil, fmt.Errorf("the value is nested deeper than the limit of %d levels", limits.ValueDepth)
	}
	return build(op, t, args...), nil
}

func depth(t *types.Type) (levels int) {
	for _, child := range t.Children() {
		levels = max(levels, 1+depth(child))
	}
	return levels
}
