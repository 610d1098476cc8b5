package expr

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/function"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Case builds CASE WHEN conditions[i] THEN results[i] ... END. otherwise is nil if there is no ELSE.
func Case(conditions, results []*pb.Expr, otherwise *pb.Expr) (*pb.Expr, error) {
	conditions = slices.Clone(conditions)
	if err := requireAll("WHEN", types.Boolean, conditions); err != nil {
		return nil, err
	}
	return branches(pb.Expr_OP_CASE, nil, conditions, results, otherwise)
}

// SimpleCase builds CASE operand WHEN values[i] THEN results[i] ... END, which computes its operand once.
func SimpleCase(operand *pb.Expr, values, results []*pb.Expr, otherwise *pb.Expr) (*pb.Expr, error) {
	items := append([]*pb.Expr{operand}, values...)
	compared, t, err := unify(items)
	if err == nil {
		err = checkConstantTimes(items, t)
	}
	if err != nil {
		return nil, fmt.Errorf("the values after WHEN: %w", err)
	}
	return branches(pb.Expr_OP_SIMPLE_CASE, compared[:1:1], compared[1:], results, otherwise)
}

// branches brings the results to one type, and appends each to args after its test.
func branches(op pb.Expr_Op, args, tests, results []*pb.Expr, otherwise *pb.Expr) (*pb.Expr, error) {
	if otherwise != nil {
		results = append(slices.Clip(results), otherwise)
	}
	t := types.Null
	for _, result := range results {
		switch u := TypeOf(result); {
		case u == types.Null || t.Equal(u):
		case t == types.Null:
			t = u
		case t.IsNumber() && u.IsNumber():
			t = function.WiderNumber(t, u)
		default:
			return nil, fmt.Errorf("the results of CASE must have one type, but are %s and %s; add a CAST", t, u)
		}
	}
	if t == types.Null {
		return nil, errors.New("every result of CASE is NULL, so it has no type; add a CAST")
	}
	for i, result := range results {
		if i < len(tests) {
			args = append(args, tests[i])
		}
		args = append(args, implicit(result, t))
	}
	return build(op, t, args...), nil
}

// simpleCase turns each value into a comparison with the operand.
func (c *compiler) simpleCase(e *pb.Expr, args []node) node {
	operand, parts, t := &shared{node: args[0]}, args[1:], TypeOf(e.Arguments[0])
	var left node = operand
	for i := 0; i+1 < len(parts); i += 2 {
		parts[i] = c.newApply(types.Boolean, []node{left, parts[i]}, compareKernel(pb.Expr_OP_EQUAL, t, t), nullGivesFalse)
		left = reused{operand}
	}
	return &choice{parts: parts, budget: &c.program.budget, out: vector.New(TypeOf(e))}
}

// shared keeps its result for the nodes that reuse it, which see only rows that it has seen.
type shared struct {
	node
	result *vector.Vector
}

func (s *shared) eval(f *frame, sel []int32) *vector.Vector {
	s.result = s.node.eval(f, sel)
	return s.result
}

type reused struct{ of *shared }

func (r reused) eval(*frame, []int32) *vector.Vector { return r.of.result }
