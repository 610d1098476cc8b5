package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/function"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Cast builds CAST(x AS t).
func Cast(x *pb.Expr, t *types.Type) (*pb.Expr, error) {
	from := TypeOf(x)
	if from == types.Null && isLiteral(x) {
		return Literal(nil, t), nil
	}
	if !castable(from, t) {
		return nil, fmt.Errorf("cannot cast %s to %s", from, t)
	}
	return build(pb.Expr_OP_CAST, t, x), nil
}

// TryCast builds TRY_CAST(x AS t).
func TryCast(x *pb.Expr, t *types.Type) (*pb.Expr, error) {
	e, err := Cast(x, t)
	if err != nil || isLiteral(e) {
		return e, err
	}
	return build(pb.Expr_OP_TRY_CAST, t, x), nil
}

// WidenNumbers returns the items in the one type that holds them all, or as they are unless all are numbers or NULL.
func WidenNumbers(items []*pb.Expr) []*pb.Expr {
	if slices.ContainsFunc(items, func(e *pb.Expr) bool { return !TypeOf(e).IsNumber() && TypeOf(e) != types.Null }) {
		return items
	}
	widened, _, err := unify(items)
	if err != nil {
		return items
	}
	return widened
}

func castable(from, to *types.Type) bool {
	switch {
	case from.IsNested() && from.Kind == to.Kind:
		return membersConvert(from, to, castable)
	case to == types.String:
		return from != types.Bytes
	case from == types.String:
		return !to.IsNested()
	case from == types.Timestamp:
		return to.IsTemporal()
	default:
		return from.IsNumber() && to.IsNumber() || assignable(from, to)
	}
}

// Coerce converts x to t by the rules of INSERT VALUES: it only widens, and a decimal must fit
// without rounding. A struct's fields go by name, and those that t lacks are dropped.
// A constant that does not fit is an error here, and one that does is folded.
func Coerce(x *pb.Expr, t *types.Type) (*pb.Expr, error) {
	if from := TypeOf(x); !assignable(from, t) {
		return nil, fmt.Errorf("expected %s, but the value is %s", t, from)
	}
	return convertNow(Fold(x), t)
}

func assignable(from, to *types.Type) bool {
	if !from.IsNested() || from.Kind != to.Kind {
		return function.Widens(from, to) || from == types.Date && to == types.Timestamp
	}
	return membersConvert(from, to, assignable)
}

// membersConvert applies a rule to the members of two nested types of one kind. Fields pair by name.
func membersConvert(from, to *types.Type, rule func(from, to *types.Type) bool) bool {
	if from.Kind != types.KindStruct {
		return slices.EqualFunc(from.Children(), to.Children(), rule)
	}
	for _, field := range from.Fields {
		if i := to.FieldIndex(field.Name); i >= 0 && !rule(field.Type, to.Fields[i].Type) {
			return false
		}
	}
	return true
}

// implicit converts x to t. A literal that does not convert is left to fail for each row.
func implicit(x *pb.Expr, t *types.Type) *pb.Expr {
	converted, _ := convertNow(x, t)
	return converted
}

// convertNow converts x to t, at once if it is a literal. Even with an error, it returns the conversion.
func convertNow(x *pb.Expr, t *types.Type) (*pb.Expr, error) {
	if TypeOf(x).Equal(t) {
		return x, nil
	}
	return foldNode(build(pb.Expr_OP_COERCE, t, x))
}

// commonType returns the type that holds a and also b, or nil. A struct gains the fields of both.
func commonType(a, b *types.Type) *types.Type {
	switch {
	case a.IsNumber() && b.IsNumber():
		return function.WiderNumber(a, b)
	case a == types.Null || a == types.Date && b == types.Timestamp:
		return b
	case !a.IsNested() || a.Kind != b.Kind:
		if assignable(b, a) {
			return a
		}
		return nil
	}
	t, err := widenMembers(a, b, func(i int, member *types.Type) (*types.Type, error) {
		return widenByType(member, b.Children()[i])
	})
	if err != nil {
		return nil
	}
	return t
}

func widenByType(t, other *types.Type) (*types.Type, error) {
	if common := commonType(t, other); common != nil {
		return common, nil
	}
	return nil, fmt.Errorf("%s does not go with %s; add a CAST", other, t)
}

// widenMembers copies t, passing each member that pairs with child number i of other through widen.
func widenMembers(t, other *types.Type, widen func(i int, member *types.Type) (*types.Type, error)) (*types.Type, error) {
	wider := *t
	wider.Fields = slices.Clone(t.Fields)
	for i := range other.Children() {
		member := &wider.Elem
		if t.Kind == types.KindMap && i == 0 {
			member = &wider.Key
		} else if t.Kind == types.KindStruct {
			name := other.Fields[i].Name
			if wider.FieldIndex(name) < 0 {
				wider.Fields = append(wider.Fields, types.Field{Name: name, Type: types.Null})
			}
			member = &wider.Fields[wider.FieldIndex(name)].Type
		}
		var err error
		if *member, err = widen(i, *member); err != nil {
			return nil, err
		}
	}
	return &wider, nil
}

// unify brings the items of a list to one type: the first typed one sets it and later ones
// widen it. Literals also convert from and to STRING, even inside constructors.
func unify(items []*pb.Expr) (converted []*pb.Expr, t *types.Type, err error) {
	if t, err = widenByAll(types.Null, items, 0, 1); err != nil {
		return nil, nil, err
	}
	converted = make([]*pb.Expr, len(items))
	for i, item := range items {
		if converted[i], err = convertItem(item, t); err != nil {
			return nil, nil, err
		}
	}
	return converted, t, nil
}

func widenByAll(t *types.Type, items []*pb.Expr, first, step int) (_ *types.Type, err error) {
	for i := first; i < len(items) && err == nil; i += step {
		t, err = widenBy(t, items[i])
	}
	return t, err
}

func widenBy(t *types.Type, item *pb.Expr) (*types.Type, error) {
	own := TypeOf(item)
	text, isText := item.GetLiteral().GetKind().(*pb.Value_String_)
	switch {
	case isConstructor(item) && own.Kind == t.Kind:
		// The arguments of a constructor take turns among its children.
		step := len(own.Children())
		return widenMembers(t, own, func(i int, member *types.Type) (*types.Type, error) {
			return widenByAll(member, item.Arguments, i, step)
		})
	case isText && t.IsNumber():
		number, err := numberLiteral(text.String_)
		if err != nil {
			return nil, fmt.Errorf("expected %s: %w", t, err)
		}
		own = TypeOf(number)
	case isText && t == types.Boolean:
		if _, ok := sqlvalue.ParseBoolean(sqlvalue.Trim([]byte(text.String_))); !ok {
			return nil, fmt.Errorf("%.64q is not a valid BOOLEAN", text.String_)
		}
		own = t
	case isLiteral(item) && t == types.String && (own.IsNumber() || own == types.Boolean):
		own = t
	}
	return widenByType(t, own)
}

func isConstructor(e *pb.Expr) bool {
	return e.Op == pb.Expr_OP_ARRAY || e.Op == pb.Expr_OP_MAP || e.Op == pb.Expr_OP_STRUCT
}

// numberLiteral reads text as the narrowest integer, or as a DECIMAL if it has a point or an exponent.
func numberLiteral(text string) (*pb.Expr, error) {
	n, err := decimal.Parse(sqlvalue.Trim([]byte(text)))
	if err != nil {
		return nil, err
	}
	whole, fits := n.Int64()
	if !fits || strings.ContainsAny(text, ".eE") {
		return Literal(&pb.Value{Kind: &pb.Value_Decimal{Decimal: n.String()}}, n.Type()), nil
	}
	t := types.BigInt
	if whole == int64(int32(whole)) {
		t = types.Int
	}
	return Literal(&pb.Value{Kind: &pb.Value_Integer{Integer: whole}}, t), nil
}

// convertItem converts an item to a type that widenBy gave for it.
func convertItem(item *pb.Expr, t *types.Type) (_ *pb.Expr, err error) {
	if text, ok := item.GetLiteral().GetKind().(*pb.Value_String_); ok && t.IsNumber() {
		if item, err = numberLiteral(text.String_); err != nil {
			return nil, err
		}
	}
	own := TypeOf(item)
	if !isConstructor(item) || own.Equal(t) {
		return convertNow(item, t)
	}
	args, members := slices.Clone(item.Arguments), t.Children()
	if t.Kind == types.KindStruct {
		args = slices.Repeat([]*pb.Expr{Literal(nil, types.Null)}, len(members))
		for i, field := range own.Fields {
			args[t.FieldIndex(field.Name)] = item.Arguments[i]
		}
	}
	for i := range args {
		if args[i], err = convertItem(args[i], members[i%len(members)]); err != nil {
			return nil, err
		}
	}
	return build(item.Op, t, args...), nil
}
