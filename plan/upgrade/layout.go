package upgrade

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// storedSide is an input of a join whose rows the join keeps.
type storedSide struct {
	input   int
	keys    []int32
	columns *[]int32
	// first is where the columns start in the node's output.
	first int
}

// storedSides lists the right side before the left, so that editing one does not move the next.
func storedSides(n *pb.Node) []storedSide {
	if spec := n.GetForeignKeyLeft(); spec != nil {
		return []storedSide{{0, slices.Concat(spec.LeftKeys, spec.ForeignKeys), &spec.LeftColumns, len(spec.LeftKeys)}}
	}
	if spec := n.GetForeignKeyRight(); spec != nil {
		return []storedSide{{1, spec.RightKeys, &spec.RightColumns, responseHeader}}
	}
	join := plannode.Join(n)
	if join == nil {
		return nil
	}
	sides := []storedSide{{1, join.RightKeys, &join.RightColumns, len(join.LeftKeys) + len(join.LeftColumns)}}
	if n.GetStreamTableJoin() == nil {
		sides = append(sides, storedSide{0, join.LeftKeys, &join.LeftColumns, len(join.LeftKeys)})
	}
	return sides
}

// joinSettings returns a join without its columns and conditions.
func joinSettings(n *pb.Node) *pb.Node {
	m := proto.CloneOf(&pb.Node{Operator: n.Operator})
	switch join := plannode.Join(m); {
	case join != nil:
		kind := join.Kind
		join.Reset()
		join.Kind = kind
		// These are positions, which move with the columns. The keys settle what they point at.
		for _, side := range []*pb.JoinSide{m.GetGeneralJoin().GetLeft(), m.GetGeneralJoin().GetRight()} {
			if side != nil && side.WindowEnd != nil {
				*side.WindowEnd = 0
			}
		}
		if streams := m.GetStreamStreamJoin(); streams != nil && streams.RightWindowStart != nil {
			*streams.RightWindowStart = 0
		}
	case m.GetForeignKeyLeft() != nil:
		spec := m.GetForeignKeyLeft()
		spec.LeftKeys, spec.ForeignKeys, spec.LeftColumns = nil, nil, nil
	default:
		m.GetForeignKeyRight().RightKeys, m.GetForeignKeyRight().RightColumns = nil, nil
	}
	return m
}

// keepJoin has a join go on storing the columns that it did, with NULL for those no longer needed.
func (u *upgrade) keepJoin(was, now *pb.Node) error {
	if len(storedSides(now)) == 0 {
		return errUnsupported
	}
	if !proto.Equal(joinSettings(was), joinSettings(now)) {
		return errors.New("the new one's join is of another kind, or has another WITHIN, GRACE PERIOD, TTL or HISTORY")
	}
	needed := u.next.output(now)
	if now.Table && !same(u.old.onCondition(was), u.next.onCondition(now)) {
		return errors.New("the new one joins its tables on another condition, and the earlier results would stay")
	}
	sameResults := same(u.old.output(was), needed) && proto.Equal(plannode.Join(was).GetCondition(), plannode.Join(now).GetCondition())
	if was.WithOldRows != now.WithOldRows || now.WithOldRows && !sameResults {
		return errors.New("the new one needs the join's earlier results, which its state never kept in that form")
	}
	out := needed
	for i, side := range storedSides(now) {
		old := storedSides(was)[i]
		oldIn, in := u.old.input(was, side.input), u.next.input(now, side.input)
		if have, want := pick(oldIn, old.keys), pick(in, side.keys); !same(have, want) {
			return fmt.Errorf("it joins on %s, and the new one on %s", list(texts(have)), list(texts(want)))
		}
		if err := u.checkRows(was, now, side.input); err != nil {
			return err
		}
		have, want := retyped(pick(oldIn, *old.columns), in), pick(in, *side.columns)
		if lacking := missing(have, want); len(lacking) > 0 {
			return fmt.Errorf("the new one needs %s, which the join's state never kept", list(texts(lacking)))
		}
		if same(have, want) {
			continue
		}
		if now.GetStreamTableJoin() != nil {
			u.unstored = append(u.unstored, slices.DeleteFunc(missing(want, have), u.old.isNull)...)
		}
		out = slices.Concat(out[:side.first], have, out[side.first+len(want):])
		u.edits = append(u.edits, func() {
			u.insertBefore(now, side.input, convert(in, slices.Concat(in, have)))
			*side.columns = vector.Sequence(nil, len(in)+len(have))[len(in):]
		})
	}
	if !same(out, needed) {
		u.edits = append(u.edits, func() {
			if join := plannode.Join(now); join != nil {
				join.Condition, _ = move(join.Condition, needed, out)
			}
			u.widen(now, out, needed)
		})
	}
	return nil
}

// keepShuffle keeps a shuffle's layout, since rows in it may be on their way.
func (u *upgrade) keepShuffle(was, now *pb.Node) error {
	have, want := u.old.output(was), u.next.output(now)
	// New columns go at the end. A table's rows that were sent before have NULL there, like those in the stores after the shuffle.
	added := missing(have, want)
	if now.GetShuffleWrite() != nil && !now.Table {
		u.gained = append(u.gained, added...)
	}
	layout := slices.Concat(retyped(have, want), added)
	switch write := now.GetShuffleWrite(); {
	case plannode.Of(now).Replacement != plannode.KeepShuffle, want == nil && have == nil:
	case write == nil:
		if !same(layout, want) {
			u.edits = append(u.edits, func() { u.widen(now, layout, want) })
		}
	case !same(pick(have, was.GetShuffleWrite().Keys), pick(want, write.Keys)):
		return errOtherSteps
	case was.GetShuffleWrite().KafkaHash && !have[was.GetShuffleWrite().Keys[0]].isTyped(want[write.Keys[0]]):
		return fmt.Errorf("its tasks have their keys by the bytes of %s, which would change", want[write.Keys[0]].text)
	case !same(layout, want):
		u.edits = append(u.edits, func() {
			u.insertBefore(now, 0, convert(want, layout))
			now.Columns, write.Keys = fields(layout), was.GetShuffleWrite().Keys
			u.next.plan.Shuffles[write.Shuffle].Columns = now.Columns
		})
	}
	return nil
}

// keepFilter holds an input to a condition of the old plan, so that the plan goes on telling which rows its state lacks.
func (u *upgrade) keepFilter(n *pb.Node, input int, c condition) {
	in := u.next.input(n, input)
	if e, ok := move(c.expr, c.in, in); ok {
		filter := &pb.Node{Columns: fields(in), Operator: &pb.Node_Filter{Filter: &pb.Filter{Condition: e}}}
		u.edits = append(u.edits, func() { u.insertBefore(n, input, filter) })
	}
}

// missing returns the wanted values that are not among those had.
func missing(have, want []value) []value {
	return slices.DeleteFunc(slices.Clone(want), func(v value) bool { return position(have, v) >= 0 })
}

func fields(values []value) []*pb.Field {
	return lists.Map(values, func(v value) *pb.Field { return v.field })
}

// isNull reports whether a value is the NULL that stands for a column which an earlier replacement gave up.
func (d *dictionary) isNull(v value) bool { return v.is(d.compute(read(v, nil), nil)) }

// read returns the expression that finds a value among columns, or gives NULL.
func read(v value, in []value) *pb.Expr {
	t := types.FromProto(v.field.Type)
	if at := slices.IndexFunc(in, v.isTyped); at >= 0 {
		return expr.Column(at, t)
	}
	if at := position(in, v); at >= 0 {
		return as(expr.Column(at, types.FromProto(in[at].field.Type)), v.field.Type)
	}
	return expr.Literal(&pb.Value{Kind: &pb.Value_Null{}}, t)
}

// move rewrites an expression for other columns, and reports whether they have all that it reads.
func move(e *pb.Expr, from, to []value) (moved *pb.Expr, complete bool) {
	columns, complete := map[logical.ID]*pb.Expr{}, true
	for _, id := range logical.Reads(e) {
		columns[id] = read(from[id], to)
		complete = complete && columns[id].Op == pb.Expr_OP_COLUMN
	}
	return logical.Substitute(e, columns), complete
}

// convert returns a node that turns one layout into another.
func convert(from, to []value) *pb.Node {
	project := &pb.Project{Expressions: lists.Map(to, func(v value) *pb.Expr { return read(v, from) }), Keys: vector.Sequence(nil, len(to))}
	return &pb.Node{Columns: fields(to), Operator: &pb.Node_Project{Project: project}}
}

// widen gives a node the old layout, and its consumers still the one that they were planned for.
func (u *upgrade) widen(n *pb.Node, layout, planned []value) {
	back := convert(layout, planned)
	fragment, at := u.register(back, n)
	for _, consumer := range fragment.Nodes {
		for _, port := range consumer.Inputs {
			if port.Node == n.Id && port.Output == 0 {
				port.Node = back.Id
			}
		}
	}
	n.Columns, back.Table, back.Inputs = fields(layout), n.Table, []*pb.Port{{Node: n.Id}}
	fragment.Nodes = slices.Insert(fragment.Nodes, at+1, back)
}

func (u *upgrade) insertBefore(n *pb.Node, input int, added *pb.Node) {
	fragment, at := u.register(added, n)
	added.Table, added.Inputs = u.next.above(n, input).Table, []*pb.Port{n.Inputs[input]}
	n.Inputs[input] = &pb.Port{Node: added.Id}
	fragment.Nodes = slices.Insert(fragment.Nodes, at, added)
}

// register gives a new node an id, and returns where its neighbour is.
func (u *upgrade) register(added, neighbour *pb.Node) (*pb.Fragment, int) {
	added.Id = uint32(len(u.next.nodes) + 1) // a fresh plan numbers its nodes from 1
	u.next.nodes[added.Id] = added
	for _, fragment := range u.next.plan.Fragments {
		if at := slices.Index(fragment.Nodes, neighbour); at >= 0 {
			return fragment, at
		}
	}
	panic("upgrade: the node is not in the plan")
}
