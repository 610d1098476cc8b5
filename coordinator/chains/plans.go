package chains

import (
	"slices"

	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func topicOf(scan *pb.Node) string { return scan.GetScan().GetTopic().GetName() }

// Stateful reports whether a plan remembers rows, so that its results may depend on their order.
func Stateful(plan *pb.Plan) bool {
	return plannode.Any(plan, func(n *pb.Node) bool { return plannode.Of(n).State == plannode.Stateful })
}

// closesByTime reports whether a plan has a window or a join of streams, whose time waits for rows that are held back.
func closesByTime(plan *pb.Plan) bool {
	return plannode.Any(plan, func(n *pb.Node) bool {
		return n.GetAggregate().GetWindow() != nil || n.GetStreamStreamJoin() != nil || plannode.Waits(n)
	})
}

// inputsOf returns the nodes whose rows a node takes, also through a shuffle.
func inputsOf(plan *pb.Plan, of *pb.Node) []*pb.Node {
	return plannode.Where(plan, func(n *pb.Node) bool {
		if read, write := of.GetShuffleRead(), n.GetShuffleWrite(); read != nil && write != nil {
			return read.Shuffle == write.Shuffle
		}
		return slices.ContainsFunc(of.Inputs, func(p *pb.Port) bool { return p.Node == n.Id })
	})
}

// eachJoinedTable visits the Scans of the tables that feed the table side of a stream-table join, or CHANGES.
// usesTime says that a row's time does more there than rank it: the query reads it, or it starts a TTL.
func eachJoinedTable(plan *pb.Plan, visit func(scan *pb.Node, usesTime bool)) {
	expires := plannode.Any(plan, func(n *pb.Node) bool { return n.GetMaterialize().GetTtlMs() > 0 })
	for _, join := range plannode.Where(plan, plannode.LooksUp) {
		for _, table := range tablesFeeding(plan, join.Inputs[1]) {
			scan := table.GetScan()
			readsTime := slices.ContainsFunc(scan.Columns, func(c *pb.ScanColumn) bool { return c.Part == pb.ScanColumn_PART_ROWTIME })
			visit(table, expires || readsTime || scan.Timestamp != nil)
		}
	}
	for _, changes := range plannode.Where(plan, func(n *pb.Node) bool { return n.GetChanges() != nil }) {
		for _, table := range tablesFeeding(plan, changes.Inputs[0]) {
			visit(table, true)
		}
	}
}

// tablesFeeding returns the Scans of the tables from which rows reach a port.
func tablesFeeding(plan *pb.Plan, port *pb.Port) (tables []*pb.Node) {
	upstream := plannode.Where(plan, func(n *pb.Node) bool { return n.Id == port.Node })
	for i := 0; i < len(upstream); i++ {
		node := upstream[i]
		if node.GetScan() != nil && node.Table {
			tables = append(tables, node)
		}
		for _, input := range inputsOf(plan, node) {
			if !slices.Contains(upstream, input) {
				upstream = append(upstream, input)
			}
		}
	}
	return tables
}
