package plannode

import (
	"slices"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// StoredRows describes the stores of a Materialize node, or of an Over that has the same. It is nil for any other node.
func StoredRows(n *pb.Node) *pb.Materialize {
	over := n.GetOver()
	if !over.GetBestRow() {
		return n.GetMaterialize()
	}
	rows := &pb.Materialize{}
	for _, input := range over.Partition {
		rows.Keys = append(rows.Keys, int32(slices.Index(over.Columns, input)))
	}
	return rows
}

// Result returns the part of a plan that turns its stored table into the rows of its result, or nil
// if it stores none. The nodes are the plan's own.
func Result(plan *pb.Plan) *pb.TableResult {
	m := plan.GetMaterialization()
	if m == nil || int(m.Fragment) >= len(plan.Fragments) {
		return nil
	}
	var nodes []*pb.Node
	for _, n := range plan.Fragments[m.Fragment].Nodes {
		stores := n.Id == m.Node && (StoredRows(n) != nil || n.GetAggregate() != nil)
		follows := nodes != nil && Of(n).Role == RowWise && n.Inputs[0].Node == nodes[len(nodes)-1].Id
		if stores || follows {
			nodes = append(nodes, n)
		}
	}
	if nodes == nil {
		return nil
	}
	return &pb.TableResult{Nodes: nodes, Expressions: plan.Settings.GetExpressions()}
}

// Sink returns the node with which a fragment writes its query's topic, or nil.
func Sink(fragment *pb.Fragment) *pb.Node {
	for _, n := range fragment.GetNodes() {
		if n.GetSink() != nil {
			return n
		}
	}
	return nil
}
