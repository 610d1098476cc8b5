package bind

import (
	"cmp"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var joinKinds = map[syntax.JoinKind]pb.JoinKind{
	syntax.InnerJoin: pb.JoinKind_JOIN_KIND_INNER, syntax.LeftJoin: pb.JoinKind_JOIN_KIND_LEFT,
	syntax.RightJoin: pb.JoinKind_JOIN_KIND_RIGHT, syntax.FullJoin: pb.JoinKind_JOIN_KIND_FULL,
}

// sourcesOf binds FROM and each JOIN in turn, from left to right.
func (b *binder) sourcesOf(s *syntax.Select) (*scope, relation, error) {
	if s.From == nil {
		return b.noSource(s)
	}
	if len(s.Joins) >= limits.JoinedSources {
		return nil, relation{}, syntax.Errorf(s.Joins[limits.JoinedSources-1], "a query can join at most %d sources", limits.JoinedSources)
	}
	first, r, err := b.from(s.From, len(s.Joins) > 0)
	if err != nil {
		return nil, r, err
	}
	sc := &scope{inputs: []*input{first}}
	for _, join := range s.Joins {
		in, right, err := b.from(join.Right, true)
		if err != nil {
			return nil, r, err
		}
		if err := sc.add(in); err != nil {
			return nil, r, err
		}
		withOn := func(join *syntax.Join) (relation, error) {
			if b.options.Kind == Pull {
				return b.pullJoin(sc, join, r, right)
			}
			return b.join(sc, join, r, right)
		}
		switch {
		case join.On != nil:
			r, err = withOn(join)
		case join.Using != nil:
			r, err = b.using(sc, join, withOn)
		default:
			r, err = withOn(crossJoin(sc, s, join))
		}
		if err != nil {
			return nil, r, err
		}
	}
	if sc.joined() {
		r = b.nameJoinKey(sc, r)
	}
	return sc, r, nil
}

func (s *scope) add(in *input) error {
	for _, other := range s.inputs {
		if other.alias == in.alias {
			return syntax.Errorf(in.at, "two sources are both called %s", in.alias).
				Suggest("give each its own alias, as in FROM %s A JOIN %s B", other.source.Name, in.source.Name)
		}
	}
	s.inputs = append(s.inputs, in)
	return nil
}

func (b *binder) join(sc *scope, join *syntax.Join, leftRows, rightRows relation) (relation, error) {
	if err := refuseKafkaValues(sc.inputs, "JOIN"); err != nil {
		return relation{}, err
	}
	on, err := b.on(sc, join.On, leftRows, rightRows)
	if err != nil {
		return relation{}, err
	}
	windowedTable := rightRows.node.Table && rightRows.window != nil
	if windowedTable && !leftRows.node.Table && leftRows.window == nil {
		return b.streamWithWindows(join, on)
	}
	left, right, condition := on.split(joinKey(on.equalities, leftRows, rightRows))
	right = right.inOrderOfOperands()
	switch {
	case b.needsGeneral(join, on, left, right, condition != nil):
		return b.generalJoin(join, on)
	case len(on.equalities) == 0:
		return relation{}, on.needsEquality()
	}
	method, err := b.checkJoin(join, left, right)
	if err != nil {
		return relation{}, err
	}
	if left.types, err = keyTypes(join, left, right); err != nil {
		return relation{}, err
	}
	right.types, condition = left.types, unlessPadded(condition, left, right)
	op := &logical.Join{Method: method, Kind: joinKinds[join.Kind]}
	if within := join.Within; within != nil {
		op.Before, op.After = within.Before.Millis, within.After.Millis
		if within.Grace != nil {
			op.Grace = &within.Grace.Millis
		}
	}
	if method == logical.StreamTable {
		if err := b.enrich(join.Right, op, right.node); err != nil {
			return relation{}, err
		}
	}
	node := b.joinNode(op, left, right)
	if method == logical.ForeignKey {
		return b.foreignKeyJoin(node, op, left, condition)
	}
	if condition != nil && op.Kind == pb.JoinKind_JOIN_KIND_INNER && !node.Table {
		node = node.Then(&logical.Filter{Condition: condition}) // the same result, but by the batch
	} else {
		op.Condition = condition
	}
	return b.keyedJoin(node, op, left, right)
}

// joinNode gives a join its inputs, its join keys and all the sides' columns.
func (b *binder) joinNode(op *logical.Join, left, right side) *logical.Node {
	node := &logical.Node{Op: op, Inputs: make([]*logical.Node, 2), Table: left.node.Table}
	node.Inputs[0], op.LeftKeys = b.joinInput(left)
	node.Inputs[1], op.RightKeys = b.joinInput(right)
	op.LeftColumns, op.RightColumns = left.node.Columns(), right.node.Columns()
	return node
}

// joinInput returns a side's rows and the columns that hold its join key, computing those if need be.
func (b *binder) joinInput(s side) (*logical.Node, []logical.Column) {
	outputs, keyed := logical.Pass(s.node.Columns()), s.keyed()
	var keys []logical.Column
	for i := range s.operands {
		e := s.keyValue(i)
		if s.widened(i) {
			e, _ = expr.Coerce(e, s.types[i]) // keyTypes has chosen a type that holds it.
		}
		if !keyed || !s.node.Table { // a table's own key has that form already
			e = b.equalBytes(e)
		}
		id, plain := logical.ColumnOf(e)
		if !plain {
			computed := b.newColumn("JOIN_KEY", expr.TypeOf(e))
			onDelete := s.node.Table && (keyed || s.general) && s.followsFromKey(e)
			id, outputs = computed.ID, append(outputs, logical.Output{Column: computed, Expr: e, OnDelete: onDelete})
		}
		keys = append(keys, b.columns[id])
	}
	return s.node.Then(&logical.Project{Outputs: outputs, Rekeys: !s.node.Table && !keyed}), keys
}

// foreignKeyJoin finishes a join whose result keeps the key of its left side.
func (b *binder) foreignKeyJoin(node *logical.Node, op *logical.Join, left side, condition *pb.Expr) (relation, error) {
	same := map[logical.ID]*pb.Expr{}
	for _, k := range left.keys {
		column := b.columns[k.value.Index]
		op.Keys = append(op.Keys, column)
		noteCopies(same, left.node, column, column)
	}
	op.LeftColumns = notAmong(op.LeftColumns, op.Keys)
	var err error
	switch {
	case condition == nil:
	case op.Kind == pb.JoinKind_JOIN_KIND_INNER:
		node = node.Then(&logical.Filter{Condition: condition})
	default:
		node, err = b.padUnless(node, op.RightColumns, condition)
	}
	node = node.Then(&logical.Project{Outputs: reading(node.Columns(), same)})
	return relation{
		node: node, keys: left.keys, keyRole: "left table's primary key column", rekeyed: left.rekeyed,
		combinedKey: left.combinedKey, nullableKey: left.nullableKey,
	}, err
}

// padUnless makes some columns NULL in the rows that fail a condition.
func (b *binder) padUnless(n *logical.Node, columns []logical.Column, condition *pb.Expr) (*logical.Node, error) {
	matched, padded := b.newColumn("MATCHED", types.Boolean), map[logical.ID]*pb.Expr{}
	for _, column := range columns {
		var err error
		if padded[column.ID], err = expr.Case([]*pb.Expr{matched.Ref()}, []*pb.Expr{column.Ref()}, nil); err != nil {
			return n, err
		}
	}
	tested := n.Then(&logical.Project{Outputs: append(logical.Pass(n.Columns()), logical.Output{Column: matched, Expr: condition})})
	return tested.Then(&logical.Project{Outputs: reading(n.Columns(), padded)}), nil
}

// reading passes columns on, but computes those that have an expression.
func reading(columns []logical.Column, from map[logical.ID]*pb.Expr) []logical.Output {
	outputs := logical.Pass(columns)
	for i, output := range outputs {
		outputs[i].Expr = cmp.Or(from[output.ID], output.Expr)
	}
	return outputs
}

// keyedJoin finishes a join whose result has the join key as its key.
func (b *binder) keyedJoin(node *logical.Node, op *logical.Join, left, right side) (relation, error) {
	// An unmatched row has NULL in the other side's key column.
	keepsLeft, keepsRight := !op.Pads(0), !op.Pads(1)
	pads := !b.keepsVersion1()
	r := relation{keyRole: "join column", rekeyed: left.rekeyed || !left.keyed(), window: left.window}
	r.combinedKey = left.combinedKey
	// The columns that always equal the join key are read from it. So they are
	// not stored twice, and later steps can tell that the rows are placed by them.
	same := map[logical.ID]*pb.Expr{}
	for i, column := range op.LeftKeys {
		joinKey := b.newColumn(column.Name, column.Type)
		k := key{value: joinKey.Ref()}
		if op.Kind != pb.JoinKind_JOIN_KIND_FULL {
			k.spellings = slices.Concat(left.spellings(i, pads && !keepsLeft || left.widened(i)), right.spellings(i, pads && !keepsRight || right.widened(i)))
		}
		op.Keys, r.keys = append(op.Keys, joinKey), append(r.keys, k)
		if keepsLeft {
			noteCopies(same, left.node, column, joinKey)
		}
		if keepsRight {
			noteCopies(same, right.node, op.RightKeys[i], joinKey)
		}
	}

	var outputs []logical.Output
	if r.window != nil {
		op.WindowKeys = windowKeys(r.window)
		r.bounds = b.newBounds()
		op.Keys = append(op.Keys, r.bounds[:op.WindowKeys]...)
		op.LeftKeys = append(op.LeftKeys, left.bounds[:op.WindowKeys]...)
		op.RightKeys = append(op.RightKeys, right.bounds[:op.WindowKeys]...)
		if op.WindowKeys == 1 {
			end := expr.WindowEnd(r.bounds[0].Ref(), r.window)
			outputs = append(outputs, logical.Output{Column: r.bounds[1], Expr: end, OnDelete: true})
		}
	}
	r.node = node.Then(&logical.Project{Outputs: append(outputs, reading(node.Columns(), same)...)})
	return r, nil
}

// noteCopies records that a column of n, and those that n reads from it, equal a key.
func noteCopies(same map[logical.ID]*pb.Expr, n *logical.Node, column, key logical.Column) {
	same[column.ID] = key.Ref()
	if project, ok := n.Op.(*logical.Project); ok {
		for _, output := range project.Outputs {
			if id, ok := logical.ColumnOf(output.Expr); ok && id == column.ID {
				same[output.ID] = key.Ref()
			}
		}
	}
}

// spellings returns the expressions that stand for a part of the side's join key: in a chain, those of earlier joins too.
// padded says that this join pads the side, or widens that part.
func (s side) spellings(part int, padded bool) []spelling {
	if !s.keyed() {
		return []spelling{{s.operands[part].expr, syntax.Format(s.operands[part].written), padded}}
	}
	return lists.Map(s.keys[part].spellings, func(known spelling) spelling {
		known.padded = known.padded || padded
		return known
	})
}

// unlessPadded adds to a join's condition. A side that ON names by a padded column still meets the
// other by its key, and so stays where it is. But its rows in which that column is NULL match nothing.
func unlessPadded(condition *pb.Expr, sides ...side) *pb.Expr {
	for _, s := range sides {
		for i, t := range s.operands {
			if !s.keyed() || s.keys[i].unpadded().spelled(t.expr) {
				continue
			}
			matched := isNotNull(t.expr)
			if condition != nil {
				matched = logical.And([]*pb.Expr{matched, condition})
			}
			condition = matched
		}
	}
	return condition
}

// nameJoinKey settles how SELECT names each part of the last join's key: by a plain column of ON, or else by a new name.
func (b *binder) nameJoinKey(sc *scope, r relation) relation {
	names := newNamer(sc)
	r.keys = slices.Clone(r.keys)
	var taken []*pb.Expr // one column may be compared with several parts of a table's key
	for i := range r.keys {
		k := &r.keys[i]
		k.spellings = slices.DeleteFunc(slices.Clone(k.spellings), func(s spelling) bool {
			return s.expr.Op != pb.Expr_OP_COLUMN || indexOf(taken, s.expr) >= 0
		})
		if len(k.spellings) == 0 {
			name := names.numbered("ROWKEY")
			b.columns[k.value.Index].Name = name
			sc.syntheticKeys = append(sc.syntheticKeys, field{name: name, column: b.columns[k.value.Index]})
			k.spellings = []spelling{{expr: k.value, text: name}}
			r.keyRole = "join's generated key column"
		}
		taken = append(taken, lists.Map(k.spellings, func(s spelling) *pb.Expr { return s.expr })...)
	}
	return r
}
