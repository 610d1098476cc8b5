package rewrite

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// sinkFilters moves each condition of a pull query as near to its sources as it can go.
// Where conditions name all of a stored table's key, the scan becomes a lookup.
func sinkFilters(root *logical.Node, _ Options) *logical.Node { return sink(root, nil) }

// sink returns a node that gives those of n's rows which meet the conditions. They are all movable.
func sink(n *logical.Node, conditions []*pb.Expr) *logical.Node {
	below := make([][]*pb.Expr, len(n.Inputs))
	switch op := n.Op.(type) {
	case *logical.Filter:
		moving, staying := splitMovable(op.Condition)
		return keeping(sink(n.Input(), slices.Concat(moving, conditions)), staying)
	case *logical.Scan:
		if op.Stored != nil && op.Stored.Scan {
			pinKeys(op, conditions)
		}
		if !op.Source.Table && len(conditions) == 0 {
			return n.Then(&logical.Filter{}) // A record without a value is no row.
		}
		return keeping(n, conditions)
	case *logical.Union:
		for i, input := range n.Inputs {
			// The projection keeps the inputs' columns alike, though a filter may stay in only some.
			n.Inputs[i] = sink(input, conditions).Then(&logical.Project{Outputs: logical.Pass(input.Columns())})
		}
		return n
	case *logical.Aggregate:
		below[0], conditions = reading(conditions, op.Keys)
	case *logical.Materialize:
		if latest, ok := n.Input().Op.(*logical.Latest); ok {
			// With a TTL every record counts, since it moves the time by which rows expire.
			if onKeys, rest := reading(conditions, latest.Keys); len(onKeys) > 0 && op.TTL == 0 {
				versions := &n.Input().Inputs[0]
				*versions, conditions = (*versions).Then(&logical.Filter{Condition: logical.And(onKeys), ByKey: true}), rest
			}
			return keeping(n, conditions)
		}
	case *logical.HashJoin:
		narrowKind(op, conditions)
		sinkOn(op, below)
	}
	var staying []*pb.Expr
	for _, condition := range conditions {
		if input, moved := passing(n, condition); moved != nil {
			below[input] = append(below[input], moved)
		} else {
			staying = append(staying, condition)
		}
	}
	for i, input := range n.Inputs {
		n.Inputs[i] = sink(input, below[i])
	}
	return keeping(n, staying)
}

func splitMovable(condition *pb.Expr) (moving, staying []*pb.Expr) {
	if condition == nil {
		return nil, nil
	}
	for _, part := range logical.Conjuncts(condition) {
		if movable(part) && len(moving) < mostConditions {
			moving = append(moving, part)
		} else {
			staying = append(staying, part)
		}
	}
	return moving, staying
}

// passing returns the input that can apply a condition in n's place, and its form there, or nil.
func passing(n *logical.Node, condition *pb.Expr) (int, *pb.Expr) {
	for i, input := range n.Inputs {
		if moved, _ := n.Op.PassFilter(i, condition); moved != nil && logical.ReadsOnly(moved, input.Columns()) {
			return i, moved
		}
	}
	return 0, nil
}

// narrowKind stops an outer join from padding rows that a condition above it would drop.
func narrowKind(join *logical.HashJoin, conditions []*pb.Expr) {
	var preserves [2]bool
	for input := range preserves {
		padded := join.Kept[1-input]
		preserves[input] = join.Preserves(input) && !slices.ContainsFunc(conditions, func(c *pb.Expr) bool { return rejectsNulls(c, padded) })
	}
	join.Kind = map[[2]bool]pb.JoinKind{
		{false, false}: pb.JoinKind_JOIN_KIND_INNER, {true, false}: pb.JoinKind_JOIN_KIND_LEFT,
		{false, true}: pb.JoinKind_JOIN_KIND_RIGHT, {true, true}: pb.JoinKind_JOIN_KIND_FULL,
	}[preserves]
}

// rejectsNulls reports whether a condition is sure to fail where all of the columns are NULL.
func rejectsNulls(condition *pb.Expr, columns []logical.Column) bool {
	var operands []*pb.Expr
	switch condition.Op {
	case pb.Expr_OP_EQUAL, pb.Expr_OP_LESS, pb.Expr_OP_LESS_EQUAL, pb.Expr_OP_GREATER, pb.Expr_OP_GREATER_EQUAL:
		operands = condition.Arguments
	case pb.Expr_OP_IN:
		operands = condition.Arguments[:1]
	case pb.Expr_OP_NOT:
		if negated := condition.Arguments[0]; negated.Op == pb.Expr_OP_IS_NULL {
			operands = negated.Arguments
		}
	default:
	}
	return slices.ContainsFunc(operands, func(e *pb.Expr) bool {
		id, bare := logical.ColumnOf(unwidened(e))
		return bare && logical.Index(columns, id) >= 0
	})
}

// sinkOn hands the conditions of ON that read one input to that, unless the join keeps its unmatched rows.
func sinkOn(join *logical.HashJoin, below [][]*pb.Expr) {
	moving, staying := splitMovable(join.Condition)
	for input, columns := range join.Kept {
		if !join.Preserves(input) {
			below[input], moving = reading(moving, columns)
		}
	}
	join.Condition = logical.And(slices.Concat(moving, staying))
}

// reading parts the conditions that read only these columns from the rest.
func reading(conditions []*pb.Expr, columns []logical.Column) (only, rest []*pb.Expr) {
	for _, condition := range conditions {
		if logical.ReadsOnly(condition, columns) {
			only = append(only, condition)
		} else {
			rest = append(rest, condition)
		}
	}
	return only, rest
}

func keeping(n *logical.Node, conditions []*pb.Expr) *logical.Node {
	if len(conditions) == 0 {
		return n
	}
	return &logical.Node{Op: &logical.Filter{Condition: logical.And(conditions)}, Inputs: []*logical.Node{n}}
}

// FindLookup makes the scan of a pull query's one stored table a lookup, if the conditions around a view or subquery name its keys.
func FindLookup(n *logical.Node) {
	var conditions []*pb.Expr
	for ; len(n.Inputs) > 0; n = n.Input() {
		var below []*pb.Expr
		if filter, ok := n.Op.(*logical.Filter); ok && filter.Condition != nil {
			below, _ = splitMovable(expr.Fold(filter.Condition))
		}
		for _, condition := range conditions {
			if _, moved := passing(n, condition); moved != nil {
				below = append(below, moved)
			}
		}
		conditions = below
	}
	if scan := n.Op.(*logical.Scan); scan.Stored.Scan {
		pinKeys(scan, conditions)
	}
}

// pinKeys makes a stored table's scan a lookup, if conditions give each key column a few values.
func pinKeys(scan *logical.Scan, conditions []*pb.Expr) {
	keys := []*pb.ValueList{{}}
	for _, column := range lookupColumns(scan) {
		var values []*pb.Value
		found := slices.ContainsFunc(conditions, func(condition *pb.Expr) (ok bool) {
			values, ok = valuesOf(column, condition)
			return ok
		})
		if !found || len(keys)*len(values) > limits.LookupKeys {
			return
		}
		var longer []*pb.ValueList
		seen := map[string]bool{}
		for _, value := range values {
			if encoded, err := proto.Marshal(value); err != nil {
				return
			} else if !seen[string(encoded)] {
				seen[string(encoded)] = true
				for _, key := range keys {
					longer = append(longer, &pb.ValueList{Values: append(slices.Clip(key.Values), value)})
				}
			}
		}
		keys = longer
	}
	if len(lookupColumns(scan)) > 0 {
		scan.Stored.Scan, scan.Stored.Keys = false, keys
	}
}

// lookupColumns returns the key by which a stored table's rows can be looked up. There is none if it has
// a DOUBLE, since a table of version 1 stores 0.0 and -0.0 apart.
func lookupColumns(scan *logical.Scan) []logical.Column {
	keys := scan.Keys[:len(scan.Source.Topic.GetKey().GetColumns())]
	if slices.ContainsFunc(keys, func(c logical.Column) bool { return c.Type.Contains(types.KindDouble) }) {
		return nil
	}
	return keys
}

// valuesOf returns the only values of a column for which a condition can hold, if it names them.
func valuesOf(column logical.Column, condition *pb.Expr) (values []*pb.Value, ok bool) {
	arguments := condition.Arguments
	switch condition.Op {
	case pb.Expr_OP_OR:
		for _, branch := range arguments {
			some, ok := valuesOf(column, branch)
			if values = append(values, some...); !ok {
				return nil, false
			}
		}
		return values, true
	case pb.Expr_OP_EQUAL:
		if arguments[0].Op == pb.Expr_OP_LITERAL {
			arguments = []*pb.Expr{arguments[1], arguments[0]}
		}
	case pb.Expr_OP_IN:
	default:
		return nil, false
	}
	if id, bare := logical.ColumnOf(unwidened(arguments[0])); !bare || id != column.ID {
		return nil, false
	}
	for _, constant := range arguments[1:] {
		if t := expr.TypeOf(constant); constant.Op != pb.Expr_OP_LITERAL || !t.Equal(column.Type) && (!t.IsInteger() || !column.Type.IsInteger()) {
			return nil, false
		}
		if n := constant.Literal.GetInteger(); !sqlvalue.IsNull(constant.Literal) && (column.Type.Kind != types.KindInt || n == int64(int32(n))) {
			values = append(values, constant.Literal)
		}
	}
	return values, true
}

// unwidened returns the INT that e turns into a BIGINT, or else e.
func unwidened(e *pb.Expr) *pb.Expr {
	if e.Op == pb.Expr_OP_COERCE && expr.TypeOf(e).IsInteger() && expr.TypeOf(e.Arguments[0]).IsInteger() {
		return e.Arguments[0]
	}
	return e
}
