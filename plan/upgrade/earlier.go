package upgrade

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A stream's rows that are in a shuffle when it gains columns lack those. So they go on as
// the plan that sent them would have had it, by way of Fragment.earlier.

// firstEarlierID is above the id of any node of a present fragment.
const firstEarlierID = 1 << 20

// Lookups returns the names of the columns that each of a plan's stream-table joins stores, which its replacement
// should keep. Joins may share names, so they come in the order of logical.Transform: inputs first, from the left.
func Lookups(plan *pb.Plan) (joins [][]string) {
	l := trace(plan, &dictionary{ids: map[string]int{}})
	var visit func(n *pb.Node)
	visit = func(n *pb.Node) {
		if n.GetShuffleRead() != nil {
			visit(l.above(n, 0))
		}
		for i, port := range n.Inputs {
			if port.Output == 0 { // A foreign-key join's requests lead back to it.
				visit(l.above(n, i))
			}
		}
		if join := n.GetStreamTableJoin().GetJoin(); join != nil {
			stored := slices.DeleteFunc(pick(l.input(n, 1), join.RightColumns), l.isNull)
			joins = append(joins, lists.Map(stored, func(v value) string { return v.field.Name }))
		}
	}
	for _, n := range l.fixed {
		if n.GetSink() != nil {
			visit(n)
		}
	}
	return joins
}

// checkEarlierRows refuses a plan whose joins would stop storing a column that such rows still look up.
func (u *upgrade) checkEarlierRows() error {
	if len(u.gained) == 0 || len(u.unstored) == 0 {
		return nil
	}
	return fmt.Errorf("the new one needs %s, which the rows on their way between its tasks lack, and gives up %s, which they still need",
		list(texts(u.gained)), list(texts(u.unstored)))
}

// keepEarlier gives each fragment of next its forms for the narrower rows of old, and of the plans before that.
func keepEarlier(old, next *pb.Plan) {
	for i, present := range next.Fragments {
		was := old.Fragments[i]
		forms := was.Earlier
		gains := func(n *pb.Node) bool {
			read := n.GetShuffleRead()
			return read != nil && !n.Table && len(old.Shuffles[read.Shuffle].Columns) < len(n.Columns)
		}
		if slices.ContainsFunc(present.Nodes, gains) {
			forms = append(slices.Clone(forms), was)
		}
		present.Earlier = lists.Map(forms, func(form *pb.Fragment) *pb.Fragment { return combine(form, present) })
	}
}

// combine returns a fragment that treats streams as an earlier one does, up to where they are aggregated or leave it.
// The rest is the present one's, since a table has one definition for all its rows, and a sink one format.
func combine(earlier, present *pb.Fragment) *pb.Fragment {
	earlier = proto.CloneOf(&pb.Fragment{Nodes: earlier.Nodes})
	lastID := renumber(earlier)
	var nodes []*pb.Node
	for at := len(present.Nodes) - 1; at >= 0; at-- {
		n := proto.CloneOf(present.Nodes[at])
		if !endsStream(present, n) {
			nodes = slices.Insert(nodes, 0, n)
			continue
		}
		end := indexOf(earlier, n.Id)
		part := slices.Clone(earlier.Nodes[firstLeaf(earlier, end) : end+1])
		last := part[len(part)-1]
		last.WithOldRows = n.WithOldRows
		if n.GetSink() != nil {
			lastID++
			padding := pad(lastID, last, n)
			n.Inputs, n.Columns, n.GetSink().Headers = []*pb.Port{{Node: padding.Id}}, padding.Columns, last.GetSink().Headers
			part = append(part[:len(part)-1], padding, n)
		}
		nodes, at = append(part, nodes...), firstLeaf(present, at)
	}
	return &pb.Fragment{Id: present.Id, Nodes: nodes}
}

// endsStream reports whether a node aggregates a stream, or takes it out of the fragment.
func endsStream(fragment *pb.Fragment, n *pb.Node) bool {
	if n.GetAggregate() == nil && plannode.Of(n).Role != plannode.End {
		return false
	}
	input := n.Inputs[0]
	return input.Output == 0 && !fragment.Nodes[indexOf(fragment, input.Node)].Table
}

func indexOf(fragment *pb.Fragment, id uint32) int {
	return slices.IndexFunc(fragment.Nodes, func(n *pb.Node) bool { return n.Id == id })
}

// firstLeaf returns the index at which the nodes that lead to a node begin. They stand together before it.
func firstLeaf(fragment *pb.Fragment, at int) int {
	first := at
	for _, input := range fragment.Nodes[at].Inputs {
		first = min(first, firstLeaf(fragment, indexOf(fragment, input.Node)))
	}
	return first
}

// renumber moves the nodes that nothing stored refers to out of the way of the present plan's. It returns the last id.
func renumber(fragment *pb.Fragment) uint32 {
	ids, last := map[uint32]uint32{}, uint32(firstEarlierID)
	for _, n := range fragment.Nodes {
		if ids[n.Id] = n.Id; plannode.Of(n).Replacement == plannode.KeepNothing {
			last++
			ids[n.Id], n.Id = last, last
		}
		for _, port := range n.Inputs {
			port.Node = ids[port.Node]
		}
	}
	return last
}

// pad returns a node that gives an earlier Sink's input in the present types, with NULL for the values that have been appended since. Its headers stay last.
func pad(id uint32, earlier, present *pb.Node) *pb.Node {
	values := func(sink *pb.Node) int { return len(sink.Columns) - len(sink.GetSink().Headers) }
	var expressions []*pb.Expr
	columns := slices.Clone(earlier.Columns)
	for i, column := range earlier.Columns {
		if i < min(values(earlier), values(present)) {
			columns[i] = present.Columns[i]
		}
		expressions = append(expressions, as(expr.Column(i, types.FromProto(column.Type)), columns[i].Type))
	}
	appended := present.Columns[values(earlier):max(values(present), values(earlier))]
	nulls := lists.Map(appended, func(column *pb.Field) *pb.Expr { return read(value{field: column}, nil) })
	project := &pb.Project{Expressions: slices.Insert(expressions, values(earlier), nulls...)}
	project.Keys = vector.Sequence(nil, len(project.Expressions))
	columns = slices.Insert(columns, values(earlier), appended...)
	return &pb.Node{Id: id, Inputs: earlier.Inputs, Columns: columns, Operator: &pb.Node_Project{Project: project}}
}
