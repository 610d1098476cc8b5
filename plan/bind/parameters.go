package bind

import (
	"cmp"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A statement that is only described has no values for its parameters. Each is bound as a NULL of its
// type. If that is still open, the expression around it settles it before checking its own operands.

func (c *context) placeholder(p *syntax.Parameter) *pb.Expr {
	return expr.Literal(nil, cmp.Or(c.options.ParameterTypes[p.Index], types.String))
}

// isOpen reports whether e is a parameter that has no type yet.
func (o Options) isOpen(e syntax.Expr) bool {
	p, ok := e.(*syntax.Parameter)
	return ok && o.ParameterTypes != nil && o.ParameterTypes[p.Index] == nil
}

// Expect settles the types of the open parameters in an expression whose value must be of type t.
func (o Options) Expect(e syntax.Expr, t *types.Type) {
	if t == nil || t == types.Null {
		return
	}
	switch e := e.(type) {
	case *syntax.Parameter:
		if o.isOpen(e) {
			o.ParameterTypes[e.Index] = t
		}
	case *syntax.Array:
		for _, element := range e.Elements {
			o.Expect(element, t.Elem)
		}
	case *syntax.Map:
		for _, entry := range e.Entries {
			o.Expect(entry.Key, t.Key)
			o.Expect(entry.Value, t.Elem)
		}
	case *syntax.Struct:
		for _, field := range e.Fields {
			if i := t.FieldIndex(field.Name.Value); i >= 0 {
				o.Expect(field.Value, t.Fields[i].Type)
			}
		}
	}
}

// settle gives an operand the type t, if it is an open parameter.
func (c *context) settle(written syntax.Expr, operand *pb.Expr, t *types.Type) {
	if c.options.isOpen(written) && t != nil && t != types.Null {
		c.options.Expect(written, t)
		operand.Type = t.Proto()
	}
}

// settleAlike gives open parameters the type of the first other operand.
func (c *context) settleAlike(written []syntax.Expr, operands []*pb.Expr) {
	for i, operand := range operands {
		if t := expr.TypeOf(operand); !c.options.isOpen(written[i]) && t != types.Null {
			for j := range operands {
				c.settle(written[j], operands[j], t)
			}
			return
		}
	}
}

// inferQuantities serves comparisons and arithmetic.
func (c *context) inferQuantities(all []quantity) {
	if c.options.ParameterTypes == nil {
		return
	}
	var written []syntax.Expr
	var operands []*pb.Expr
	for _, q := range all {
		if q.value != nil {
			written, operands = append(written, q.written), append(operands, q.value)
		}
	}
	c.settleAlike(written, operands)
}

// inferNumbers serves arithmetic whose other operands have no type to give. As strings, + would join them.
func (c *context) inferNumbers(all []quantity) {
	for _, q := range all {
		c.settle(q.written, q.value, types.Double)
	}
}

// inferOperands takes the operands in the order of syntax.Children.
func (c *context) inferOperands(e syntax.Expr, x []*pb.Expr) {
	if c.options.ParameterTypes == nil {
		return
	}
	written := syntax.Children(e)
	switch e := e.(type) {
	case *syntax.Unary:
		if e.Op == syntax.Not {
			c.settle(e.X, x[0], types.Boolean)
		} else {
			c.settle(e.X, x[0], types.Double)
		}
	case *syntax.Binary:
		if e.Op == syntax.And || e.Op == syntax.Or {
			c.settle(e.Left, x[0], types.Boolean)
			c.settle(e.Right, x[1], types.Boolean)
		}
	case *syntax.Cast:
		if t, err := Type(e.Type, c.catalog); err == nil && e.Kind != syntax.TryCast {
			c.settle(e.X, x[0], t)
		}
	case *syntax.Subscript:
		c.settle(e.Index, x[1], cmp.Or(expr.TypeOf(x[0]).Key, types.Int))
	case *syntax.Array:
		c.settleAlike(written, x)
	case *syntax.Case:
		c.inferCase(e, written, x)
	}
}

func (c *context) inferCase(e *syntax.Case, written []syntax.Expr, x []*pb.Expr) {
	tested := types.Boolean
	if e.Operand != nil {
		tested, written, x = expr.TypeOf(x[0]), written[1:], x[1:]
	}
	var writtenResults []syntax.Expr
	var results []*pb.Expr
	for i := range x {
		if isResult := i%2 == 1 || i == len(x)-1; isResult {
			writtenResults, results = append(writtenResults, written[i]), append(results, x[i])
		} else {
			c.settle(written[i], x[i], tested)
		}
	}
	c.settleAlike(writtenResults, results)
}

// argumentTypes are tried in order. Of the numbers the widest comes first, so that no value is cut short.
var argumentTypes = []*types.Type{types.String, types.Double, types.BigInt, types.Int, types.Timestamp, types.Boolean, types.Bytes}

// inferArguments gives each open parameter the first type with which the function accepts it.
func (c *context) inferArguments(f *function.Function, call *syntax.Call, args []*pb.Expr) {
	if !slices.ContainsFunc(call.Args, c.options.isOpen) {
		return
	}
	if slices.Contains(choosing, f.Name) {
		c.settleAlike(call.Args, args)
	}
	trial := slices.Clone(args)
	for i, written := range call.Args {
		if c.options.isOpen(written) {
			trial[i] = expr.Literal(nil, types.Null)
		}
	}
	for i, written := range call.Args {
		for _, t := range argumentTypes {
			if !c.options.isOpen(written) {
				break
			}
			trial[i] = expr.Literal(nil, t)
			if _, err := f.Resolve(trial); err == nil {
				c.settle(written, args[i], t)
			}
		}
	}
}
