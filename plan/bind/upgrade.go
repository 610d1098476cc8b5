package bind

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/expr"
	"github.com/sluice-sql/sluice/internal/lists"
	"github.com/sluice-sql/sluice/internal/types"
	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Upgrade checks that next can carry on from the offsets and the state of old, as CREATE OR
// REPLACE needs, and gives its nodes and stores the ids that they had. Only filters and
// projections may differ. The error is a user's mistake, without a position.
func Upgrade(old, next *pb.Plan) error {
	if slices.EqualFunc(old.Fragments, next.Fragments, func(a, b *pb.Fragment) bool { return proto.Equal(a, b) }) {
		return nil
	}
	before, err := outline(old)
	if err != nil {
		return cannotReplace(err)
	}
	after, err := outline(next)
	if err != nil {
		return cannotReplace(err)
	}
	if err := before.allows(after); err != nil {
		return cannotReplace(err)
	}
	carryIDs(old, next, before.fixed, after.fixed)
	return nil
}

func cannotReplace(reason error) error {
	return fmt.Errorf("the running query cannot be replaced: %w; DROP it and create it again, or use a new name", reason)
}

// shape is what matters for replacing a query that reads one source.
// Its expressions are written over the source's columns, so two plans can be compared.
type shape struct {
	scan        *pb.Scan
	keys, calls []string
	shuffled    []string
	// stored are a table's stored columns, and filtered those that its filter reads.
	stored, filtered []string
	// fixed are the nodes that state and positions refer to, in order.
	fixed []*pb.Node
}

func outline(plan *pb.Plan) (*shape, error) {
	s := &shape{}
	var columns []string
	for _, fragment := range plan.Fragments {
		for _, node := range fragment.Nodes {
			if reason := obstacle(fragment, node); reason != "" {
				return nil, errors.New("it can only stay as it is, since it has " + reason)
			}
		}
	}
	for _, fragment := range plan.Fragments {
		for _, node := range fragment.Nodes {
			columns = s.visit(node, columns)
			if node.GetFilter() == nil && node.GetProject() == nil {
				s.fixed = append(s.fixed, node)
			}
		}
	}
	return s, nil
}

// obstacle names what a node does, if its state cannot outlive a change to the query.
func obstacle(fragment *pb.Fragment, node *pb.Node) string {
	switch {
	case len(node.Inputs) > 1:
		return "a join"
	case node.GetExplode() != nil:
		return "a table function"
	case node.GetAggregate().GetWindow() != nil:
		return "a windowed aggregate"
	case node.GetAggregate() != nil && fragment.Nodes[0].Table:
		return "an aggregate over a table"
	}
	return ""
}

// visit records a node, given its input columns, and returns its own.
func (s *shape) visit(node *pb.Node, in []string) []string {
	switch op := node.Operator.(type) {
	case *pb.Node_Scan:
		s.scan = op.Scan
		return lists.Map(node.Columns, (*pb.Field).GetName)
	case *pb.Node_Materialize:
		s.stored = in
	case *pb.Node_Filter:
		if s.stored != nil {
			s.filtered = lists.Map(logical.Reads(op.Filter.Condition), func(i logical.ID) string { return in[i] })
		}
	case *pb.Node_Project:
		return lists.Map(op.Project.Expressions, func(e *pb.Expr) string { return expr.String(e, in) })
	case *pb.Node_ShuffleWrite:
		s.shuffled = in
	case *pb.Node_Aggregate:
		keys := lists.Map(op.Aggregate.Keys, func(i int32) string { return in[i] })
		if op.Aggregate.Phase != pb.Aggregate_PHASE_FINAL {
			s.calls = lists.Map(op.Aggregate.Calls, func(call *pb.AggregateCall) string {
				arguments := lists.Map(call.Arguments, func(e *pb.Expr) string { return expr.String(e, in) })
				return call.Function + "(" + strings.Join(arguments, ", ") + ")"
			})
		}
		return slices.Concat(keys, lists.Map(node.Columns[len(keys):], (*pb.Field).GetName))
	case *pb.Node_Sink:
		s.keys = in[:len(op.Sink.Topic.GetKey().GetColumns())]
	}
	return in
}

func (s *shape) allows(next *shape) error {
	switch {
	case s.scan.Source != next.scan.Source:
		return fmt.Errorf("it reads %s, and the new one reads %s", s.scan.Source, next.scan.Source)
	case !slices.Equal(s.keys, next.keys):
		return fmt.Errorf("its key is %s, and the new one's is %s", listOrNone(s.keys), listOrNone(next.keys))
	case !slices.Equal(s.calls, next.calls):
		return fmt.Errorf("its state holds %s, and the new one needs %s", listOrNone(s.calls), listOrNone(next.calls))
	case len(s.fixed) != len(next.fixed) || !slices.Equal(s.shuffled, next.shuffled):
		return errors.New("the new one shuffles other rows, as it does when cache.max.bytes.buffering changes to or from 0")
	}
	// A column that the source has only gained since is NULL in the earlier rows anyway.
	known := types.Struct(types.FieldsFromProto(s.scan.Topic.GetValue().GetColumns())...)
	var missing []string
	for _, name := range next.filtered {
		if !slices.Contains(s.stored, name) && !slices.Contains(missing, name) && known.FieldIndex(name) >= 0 {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the new WHERE must test the table's earlier rows, whose %s it never kept", list(missing, "and"))
	}
	return nil
}

// carryIDs gives the fixed nodes of next the ids of their forerunners, and its other nodes the lowest ids left.
func carryIDs(old, next *pb.Plan, before, after []*pb.Node) {
	ids, taken := map[uint32]uint32{}, map[uint32]bool{}
	for i, node := range after {
		ids[node.Id], taken[before[i].Id] = before[i].Id, true
		node.FirstStore = before[i].FirstStore
	}
	free := uint32(0)
	for i, fragment := range next.Fragments {
		if fragment.Nodes[0].GetShuffleRead() != nil {
			fragment.Partitions = old.Fragments[i].Partitions
		}
		for _, node := range fragment.Nodes {
			for ids[node.Id] == 0 {
				if free++; !taken[free] {
					ids[node.Id] = free
				}
			}
			node.Id = ids[node.Id]
			for _, port := range node.Inputs {
				port.Node = ids[port.Node]
			}
		}
	}
	if m := next.Materialization; m != nil {
		m.Node = ids[m.Node]
	}
}

func listOrNone(words []string) string {
	if len(words) == 0 {
		return "none"
	}
	return list(words, "and")
}
