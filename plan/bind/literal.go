package bind

import (
	"fmt"
	"math"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func literal(l *syntax.Literal) (*pb.Expr, error) {
	value := &pb.Value{}
	switch l.Kind {
	case syntax.NullLiteral:
		value.Kind = &pb.Value_Null{}
	case syntax.BooleanLiteral:
		value.Kind = &pb.Value_Boolean{Boolean: l.Bool}
	case syntax.IntegerLiteral:
		value.Kind = &pb.Value_Integer{Integer: l.Int}
	case syntax.DecimalLiteral:
		value.Kind = &pb.Value_Decimal{Decimal: l.Text}
	case syntax.DoubleLiteral:
		value.Kind = &pb.Value_Double{Double: l.Float}
	case syntax.StringLiteral:
		value.Kind = &pb.Value_String_{String_: l.Text}
	}
	return constantOf(value)
}

func bigintLiteral(n int64) *pb.Expr {
	return expr.Literal(&pb.Value{Kind: &pb.Value_Integer{Integer: n}}, types.BigInt)
}

func booleanLiteral(b bool) *pb.Expr {
	return expr.Literal(&pb.Value{Kind: &pb.Value_Boolean{Boolean: b}}, types.Boolean)
}

func stringLiteral(text string) *pb.Expr {
	return expr.Literal(&pb.Value{Kind: &pb.Value_String_{String_: text}}, types.String)
}

// parameter binds a "?" to its value, which is never read as SQL.
func (c *context) parameter(p *syntax.Parameter) (*pb.Expr, error) {
	if c.options.ParameterTypes != nil {
		return c.placeholder(p), nil
	}
	if p.Index >= len(c.options.Parameters) {
		return nil, syntax.Errorf(p, "parameter %d has no value: %d were given", p.Index+1, len(c.options.Parameters)).
			Suggest("pass one value for each ?")
	}
	e, err := constantOf(c.options.Parameters[p.Index])
	if err != nil {
		return nil, fmt.Errorf("parameter %d: %w", p.Index+1, err)
	}
	return e, nil
}

// constantOf types a value by what it holds, as if it had been written as a literal.
func constantOf(value *pb.Value) (*pb.Expr, error) {
	switch v := value.GetKind().(type) {
	case *pb.Value_Array:
		elements, err := constantsOf(v.Array.GetValues())
		if err != nil {
			return nil, err
		}
		return expr.Array(elements)
	case *pb.Value_Map:
		var pairs []*pb.Value
		for _, entry := range v.Map.GetEntries() {
			pairs = append(pairs, entry.GetKey(), entry.GetValue())
		}
		entries, err := constantsOf(pairs)
		if err != nil {
			return nil, err
		}
		return expr.Map(unzip(entries))
	case *pb.Value_Struct:
		members, err := constantsOf(lists.Map(v.Struct.GetMembers(), (*pb.ValueStruct_Member).GetValue))
		if err != nil {
			return nil, err
		}
		return expr.Struct(lists.Map(v.Struct.GetMembers(), (*pb.ValueStruct_Member).GetName), members)
	}
	t, err := scalarType(value)
	if err != nil || t == types.Null {
		return expr.Literal(nil, types.Null), err
	}
	// The round trip checks the text of dates and decimals, and gives equal values one spelling.
	checked := vector.New(t)
	if err := sqlvalue.FromProto(value, checked, checked.Grow(1)); err != nil {
		return nil, err
	}
	return expr.Literal(sqlvalue.ToProto(checked, 0), t), nil
}

func constantsOf(values []*pb.Value) ([]*pb.Expr, error) {
	exprs := make([]*pb.Expr, len(values))
	for i, value := range values {
		var err error
		if exprs[i], err = constantOf(value); err != nil {
			return nil, err
		}
	}
	return exprs, nil
}

func scalarType(value *pb.Value) (*types.Type, error) {
	switch v := value.GetKind().(type) {
	case *pb.Value_Boolean:
		return types.Boolean, nil
	case *pb.Value_Integer:
		if v.Integer < math.MinInt32 || v.Integer > math.MaxInt32 {
			return types.BigInt, nil
		}
		return types.Int, nil
	case *pb.Value_Double:
		return types.Double, nil
	case *pb.Value_Decimal:
		number, err := decimal.Parse([]byte(v.Decimal))
		if err != nil {
			return nil, err
		}
		t := number.Type()
		if t.Precision > limits.DecimalDigits {
			return nil, fmt.Errorf("a DECIMAL can have at most %d digits", limits.DecimalDigits)
		}
		return t, nil
	case *pb.Value_String_:
		return types.String, nil
	case *pb.Value_Bytes:
		return types.Bytes, nil
	case *pb.Value_Date:
		return types.Date, nil
	case *pb.Value_Time:
		return types.Time, nil
	case *pb.Value_Timestamp:
		return types.Timestamp, nil
	default:
		return types.Null, nil
	}
}
