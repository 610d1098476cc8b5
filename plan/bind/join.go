package bind

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/expr"
	"github.com/sluice-sql/sluice/internal/limits"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var joinKinds = map[syntax.JoinKind]pb.JoinKind{
	syntax.InnerJoin: pb.JoinKind_JOIN_KIND_INNER, syntax.LeftJoin: pb.JoinKind_JOIN_KIND_LEFT,
	syntax.RightJoin: pb.JoinKind_JOIN_KIND_RIGHT, syntax.FullJoin: pb.JoinKind_JOIN_KIND_FULL,
}

// side is one input of a join, with its half of the equality in ON.
type side struct {
	relation
	input *input // the source that the half reads
	on    syntax.Expr
	expr  *pb.Expr
}

// keyed reports whether the side is already keyed by its half of ON.
func (s side) keyed() bool { return s.keyedBy(s.expr) }

// sourcesOf binds FROM and each JOIN in turn, from left to right.
func (b *binder) sourcesOf(s *syntax.Select) (*scope, relation, error) {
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
		if r, err = b.join(sc, join, r, right); err != nil {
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
		if other.source == in.source {
			return syntax.Errorf(in.at, "%s appears twice, and a query can read each source only once", in.source.Name).
				Suggest("declare a second stream or table over its topic, and join that")
		}
		if other.alias == in.alias {
			return syntax.Errorf(in.at, "two sources are both called %s", in.alias).Suggest("give one another alias")
		}
	}
	s.inputs = append(s.inputs, in)
	return refuseKafkaValues(s.inputs, "JOIN")
}

func (b *binder) join(sc *scope, join *syntax.Join, leftRows, rightRows relation) (relation, error) {
	left, right, err := b.equality(sc, join.On)
	if err != nil {
		return relation{}, err
	}
	left.relation, right.relation = leftRows, rightRows
	method, err := checkJoin(join, left, right, len(sc.inputs) > 2)
	if err != nil {
		return relation{}, err
	}
	op := &logical.Join{Method: method, Kind: joinKinds[join.Kind]}
	if within := join.Within; within != nil {
		op.Before, op.After = within.Before.Millis, within.After.Millis
		if join.Kind == syntax.RightJoin {
			op.Before, op.After = op.After, op.Before // the limits are seen from the side that is kept
		}
		if within.Grace != nil {
			op.Grace = &within.Grace.Millis
		}
	}
	node := &logical.Node{Op: op, Inputs: make([]*logical.Node, 2), Table: left.node.Table}
	node.Inputs[0], op.LeftKeys = b.joinInput(left)
	node.Inputs[1], op.RightKeys = b.joinInput(right)
	op.LeftColumns, op.RightColumns = left.node.Columns(), right.node.Columns()

	if method == logical.ForeignKey {
		op.Keys = columnsOf(left.input.keys)
		op.LeftColumns = slices.DeleteFunc(op.LeftColumns, func(c logical.Column) bool { return logical.Index(op.Keys, c.ID) >= 0 })
		return relation{node: node, keys: left.keys, keyRole: "left table's primary key column"}, nil
	}
	return b.keyedJoin(node, op, left, right)
}

// equality binds ON, and returns its half that reads an earlier source and its half that reads the last one.
func (b *binder) equality(sc *scope, on syntax.Expr) (left, right side, err error) {
	equal, ok := on.(*syntax.Binary)
	if ok && equal.Op == syntax.And {
		return left, right, syntax.Errorf(on, "ON takes one equality, not several conditions").
			Suggest("move the others to WHERE, or compare STRUCTs that hold the columns")
	}
	if !ok || equal.Op != syntax.Equal {
		return left, right, syntax.Errorf(on, "ON must be an equality, such as A.ID = B.ID").Suggest("move other conditions to WHERE")
	}
	if err := sc.checkQualifiers(on); err != nil {
		return left, right, err
	}
	var halves [2]side
	for i, half := range []syntax.Expr{equal.Left, equal.Right} {
		e, err := b.in(sc, "ON").bind(half)
		if err != nil {
			return left, right, err
		}
		owners := sc.owners(e)
		if len(owners) != 1 {
			return left, right, syntax.Errorf(half, "each side of ON must read exactly one source, but %s reads %d", syntax.Format(half), len(owners)).
				Suggest("compare a column of each source, and move other conditions to WHERE")
		}
		halves[i] = side{input: owners[0], on: half, expr: e}
	}
	joining := sc.inputs[len(sc.inputs)-1]
	if left, right = halves[0], halves[1]; left.input == joining {
		left, right = right, left
	}
	if left.input == joining || right.input != joining {
		return left, right, syntax.Errorf(on, "ON must compare %s with a source before it, but it compares %s with %s",
			joining.alias, halves[0].input.alias, halves[1].input.alias)
	}
	return left, right, nil
}

// joinInput returns a side's rows and the column that holds its join key, computing that if need be.
func (b *binder) joinInput(s side) (*logical.Node, []logical.Column) {
	e := s.expr
	if s.keyed() {
		e = s.keys[0].value
	}
	outputs := logical.Pass(s.node.Columns())
	id, plain := logical.ColumnOf(e)
	if !plain {
		computed := b.newColumn("JOIN_KEY", expr.TypeOf(e))
		id, outputs = computed.ID, append(outputs, logical.Output{Column: computed, Expr: e})
	}
	return s.node.Then(&logical.Project{Outputs: outputs, Rekeys: !s.node.Table && !s.keyed()}), []logical.Column{b.columns[id]}
}

// keyedJoin finishes a join whose result has the join key as its key.
func (b *binder) keyedJoin(node *logical.Node, op *logical.Join, left, right side) (relation, error) {
	joinKey := b.newColumn(op.LeftKeys[0].Name, op.LeftKeys[0].Type)
	op.Keys = []logical.Column{joinKey}
	// An unmatched row has NULL in the other side's key column.
	keepsLeft := op.Kind == pb.JoinKind_JOIN_KIND_INNER || op.Kind == pb.JoinKind_JOIN_KIND_LEFT
	keepsRight := op.Kind == pb.JoinKind_JOIN_KIND_INNER || op.Kind == pb.JoinKind_JOIN_KIND_RIGHT
	r := relation{
		keys: []key{{value: joinKey.Ref()}}, keyRole: "join column",
		rekeyed: left.rekeyed || !left.keyed(), window: left.window,
	}
	if op.Kind != pb.JoinKind_JOIN_KIND_FULL {
		r.keys[0].spellings = slices.Concat(left.spellings(), right.spellings())
	}

	var outputs []logical.Output
	if r.window != nil {
		// A time window's end is not part of its key.
		op.WindowKeys = 1
		if r.window.Kind == pb.WindowKind_WINDOW_KIND_SESSION {
			op.WindowKeys = 2
		}
		r.bounds = b.newBounds()
		op.Keys = append(op.Keys, r.bounds[:op.WindowKeys]...)
		op.LeftKeys = append(op.LeftKeys, left.bounds[:op.WindowKeys]...)
		op.RightKeys = append(op.RightKeys, right.bounds[:op.WindowKeys]...)
		if op.WindowKeys == 1 {
			end, err := expr.Binary(pb.Expr_OP_ADD, r.bounds[0].Ref(), bigintLiteral(r.window.SizeMs))
			if err != nil {
				return r, err
			}
			outputs = append(outputs, logical.Output{Column: r.bounds[1], Expr: end, OnDelete: true})
		}
	}

	// The columns that always equal the join key are read from it. So they are
	// not stored twice, and later steps can tell that the rows are placed by them.
	same := slices.Concat(copiesOf(left.node, op.LeftKeys[0], keepsLeft), copiesOf(right.node, op.RightKeys[0], keepsRight))
	for _, output := range logical.Pass(node.Columns()) {
		if slices.Contains(same, output.ID) {
			output.Expr = joinKey.Ref()
		}
		outputs = append(outputs, output)
	}
	r.node = node.Then(&logical.Project{Outputs: outputs})
	return r, nil
}

// copiesOf returns a column of n and those that n reads from it, or none if they are not kept.
func copiesOf(n *logical.Node, column logical.Column, kept bool) []logical.ID {
	if !kept {
		return nil
	}
	copies := []logical.ID{column.ID}
	if project, ok := n.Op.(*logical.Project); ok {
		for _, output := range project.Outputs {
			if id, ok := logical.ColumnOf(output.Expr); ok && id == column.ID {
				copies = append(copies, output.ID)
			}
		}
	}
	return copies
}

// spellings returns the expressions that stand for the side's join key: in a chain, those of earlier joins too.
func (s side) spellings() []spelling {
	if s.keyed() {
		return s.keys[0].spellings
	}
	return []spelling{{s.expr, syntax.Format(s.on)}}
}

// nameJoinKey settles how SELECT names the key of the last join: by a plain column of ON, or else by a new name.
func (b *binder) nameJoinKey(sc *scope, r relation) relation {
	k := r.keys[0]
	k.spellings = slices.DeleteFunc(slices.Clone(k.spellings), func(s spelling) bool { return s.expr.Op != pb.Expr_OP_COLUMN })
	if len(k.spellings) == 0 {
		name := newNamer(sc).numbered("ROWKEY")
		b.columns[k.value.Index].Name = name
		sc.syntheticKey = &field{name: name, column: b.columns[k.value.Index]}
		k.spellings = []spelling{{k.value, name}}
		r.keyRole = "join's generated key column"
	}
	r.keys = slices.Concat([]key{k}, r.keys[1:])
	return r
}
