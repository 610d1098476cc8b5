package bind

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A general join is one in which a table may have many rows for a join key. The joins that ksqlDB has keep their own operators.

// needsGeneral reports whether a join with a table on its right is beyond those operators. The sides have the key by which they would meet there.
func (b *binder) needsGeneral(join *syntax.Join, on *onClause, left, right side, conditional bool) bool {
	outer := join.Kind == syntax.RightJoin || join.Kind == syntax.FullJoin
	switch {
	case !right.node.Table || join.Within != nil:
		return false
	case !left.node.Table:
		return !outer && left.window == nil && (!right.keyed() || right.nullableKey)
	case left.window != nil || right.window != nil:
		// Those operators keep every window, which only a push query can afford.
		return b.options.Kind != Push || left.window == nil || right.window == nil || !left.keyed() || !right.keyed() ||
			relatesWindows(on.whole, on.left, on.right)
	case !right.keyed() || right.nullableKey:
		return true
	case !left.keyed():
		return outer
	}
	return left.nullableKey || !left.hasTypesOf(right) || join.Kind == syntax.FullJoin && (conditional || left.namedByPadded() || right.namedByPadded())
}

// generalJoin binds a join by all the equalities of its ON.
func (b *binder) generalJoin(join *syntax.Join, on *onClause) (relation, error) {
	left, right, condition := on.split(on.equalities)
	left.general, right.general = true, true
	if left.window != nil && right.window != nil {
		if err := on.matchWindows(join, &left, &right); err != nil {
			return relation{}, err
		}
	}
	if len(left.operands) == 0 && !left.hasOneRow() && !right.hasOneRow() {
		return relation{}, on.needsEquality()
	}
	var err error
	if left.types, err = keyTypes(join, left, right); err != nil {
		return relation{}, err
	}
	right.types = left.types
	return b.joinMany(join, &logical.Join{Kind: joinKinds[join.Kind], Condition: condition, General: &logical.GeneralJoin{}}, left, right)
}

// hasOneRow reports whether the relation is an aggregation without GROUP BY, which has one row or one for each window.
func (r relation) hasOneRow() bool { return len(r.keys) == 1 && r.keys[0].implicit }

// joinMany completes a general join, of which op has the kind, the condition and the mark.
func (b *binder) joinMany(at syntax.Node, op *logical.Join, left, right side) (relation, error) {
	if op.Condition != nil && left.node.Table && expr.Volatile(op.Condition) {
		return relation{}, syntax.Errorf(at, "the condition of this join must give the same answer when a row is taken back, so it cannot use the clock or a random value").
			Suggest("move that part to WHERE")
	}
	keyless := len(left.operands) == 0
	if keyless {
		left, right = withConstantKey(left), withConstantKey(right)
		if right.hasOneRow() && right.window == nil && !op.Pads(0) {
			op.Broadcast = right.keyRole // so the left rows stay in their own tasks
		}
	}
	if op.Method = logical.TableTable; !left.node.Table {
		op.Method = logical.StreamTable
		broadcast := op.Broadcast
		if err := b.enrich(at, op, right.node); err != nil {
			return relation{}, err
		}
		op.Broadcast = broadcast
	}
	left, right = left.byOwnKey(), right.byOwnKey()
	node := b.joinNode(op, left, right)
	op.General.Sides[0], op.LeftColumns = left.stored()
	op.General.Sides[1], op.RightColumns = right.stored()

	keepsLeftKey := op.General.Mark != nil || keyless
	if keepsLeftKey || !node.Table {
		keepNullGroups(right.node) // The right table's key is not the result's.
	}
	if !node.Table && !keepsLeftKey {
		return b.keyedJoin(node, op, left, right)
	}
	op.Keys = lists.Map(op.LeftKeys, func(c logical.Column) logical.Column { return b.newColumn(c.Name, c.Type) })
	if node.Table {
		return joinedTable(node, op, [2]side{left, right}), nil
	}
	return withOwnKey(node, left), nil
}

// withConstantKey has all the rows of a side meet all those of the other.
func withConstantKey(s side) side {
	s.operands, s.types = []operand{{expr: bigintLiteral(0)}}, nil
	return s
}

// withOwnKey returns the result of a join that leaves a stream its key.
func withOwnKey(join *logical.Node, stream side) relation {
	join.Input().Op.(*logical.Project).Rekeys = false
	stream.node = join
	return stream.relation
}

// ownKey returns the columns that identify a table's row.
func (r relation) ownKey() (columns []logical.Column) {
	if !r.node.Table {
		return nil
	}
	all := r.node.Columns()
	for _, k := range r.keys {
		columns = append(columns, all[logical.Index(all, logical.ID(k.value.Index))])
	}
	return append(columns, r.bounds...)
}

// followsFromKey reports whether an expression has one value for each key of a table.
func (r relation) followsFromKey(e *pb.Expr) bool {
	return !expr.Volatile(e) && logical.ReadsOnly(e, r.ownKey())
}

// copiesOf returns the relation's columns that are copies of one, itself first.
func (r relation) copiesOf(column logical.Column) []logical.Column {
	original := originalOf(r.node, column.ID)
	copies := slices.DeleteFunc(slices.Clone(r.node.Columns()), func(c logical.Column) bool {
		return c.ID == column.ID || originalOf(r.node, c.ID) != original
	})
	return append([]logical.Column{column}, copies...)
}

// originalOf follows a column down through the nodes that pass it on.
func originalOf(n *logical.Node, id logical.ID) logical.ID {
	for {
		input := n.Input
		switch op := n.Op.(type) {
		case *logical.Project:
			copied, ok := logical.ColumnOf(op.Outputs[logical.Index(op.Columns(nil), id)].Expr)
			if !ok {
				return id
			}
			id = copied
		case *logical.Join:
			if logical.Index(op.RightColumns, id) >= 0 {
				input = func() *logical.Node { return n.Inputs[1] }
			} else if logical.Index(op.LeftColumns, id) < 0 {
				return id
			}
		case *logical.Filter, *logical.Materialize:
		default:
			return id
		}
		n = input()
	}
}

// byOwnKey has the side's join key read the table's own key in place of its copies, which have no value in a delete.
func (s side) byOwnKey() side {
	own := map[logical.ID]*pb.Expr{}
	for _, column := range s.ownKey() {
		for _, c := range s.copiesOf(column) {
			own[c.ID] = column.Ref()
		}
	}
	for _, column := range s.ownKey() {
		delete(own, column.ID)
	}
	s.operands = lists.Map(s.operands, func(t operand) operand {
		t.expr = logical.Substitute(t.expr, own)
		return t
	})
	return s
}

// stored describes the side to the join, and returns its columns with its own key first.
func (s side) stored() (logical.JoinSide, []logical.Column) {
	key := s.ownKey()
	moves := s.node.Table && slices.ContainsFunc(s.operands, func(t operand) bool { return !s.followsFromKey(t.expr) })
	return logical.JoinSide{Key: key, Moves: moves}, slices.Concat(key, notAmong(s.node.Columns(), key))
}

// equated returns what the other side's join key has in the place where this side's has a column, or nil.
func (s side) equated(column *pb.Expr, other side) *pb.Expr {
	if at := slices.IndexFunc(s.operands, func(t operand) bool { return proto.Equal(t.expr, column) }); at >= 0 {
		return other.operands[at].expr
	}
	return nil
}
