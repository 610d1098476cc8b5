package inspect

import (
	"fmt"
	"time"

	"github.com/sluice-sql/sluice/coordinator/tabular"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// nodeCounts sums what a query's tasks have reported of each node.
type nodeCounts struct {
	rows, misses map[uint32]int64
	// earliest has, for each node, the open window that closes first.
	earliest map[uint32]*pb.WindowWait
}

func countNodes(description *pb.QueryDescription) nodeCounts {
	c := nodeCounts{map[uint32]int64{}, map[uint32]int64{}, map[uint32]*pb.WindowWait{}}
	for _, task := range description.Tasks {
		for node, n := range task.Report.GetNodeRows() {
			c.rows[node] += n
		}
		for node, n := range task.Report.GetJoinMisses() {
			c.misses[node] += n
			c.rows[node] += 0
		}
		for _, wait := range task.Report.GetWaits() {
			if known := c.earliest[wait.Node]; known == nil || wait.ClosesAt < known.ClosesAt {
				c.earliest[wait.Node] = wait
			}
			c.rows[wait.Node] += 0
		}
	}
	return c
}

// notes returns what EXPLAIN shows beside each node.
func (c nodeCounts) notes() map[uint32]string {
	notes := map[uint32]string{}
	for node, n := range c.rows {
		notes[node] = fmt.Sprintf("rows: %d", n)
		if misses := c.misses[node]; misses > 0 {
			notes[node] += fmt.Sprintf(", misses: %d", misses)
		}
		if wait := c.earliest[node]; wait != nil {
			notes[node] += ", next result at stream time " + timeText(wait.ClosesAt)
		}
	}
	return notes
}

// stepTables describes a running query's joins with tables, their missed keys, its open windows and its lost input, if it has any.
func stepTables(description *pb.QueryDescription, query *pb.Query) (tables []*pb.ResultTable) {
	counts, labels := countNodes(description), plan.Labels(query.GetPlan())
	joins := tabular.New("Joins of "+description.Id, tabular.TextColumn("Step"), tabular.CountColumn("Rows"), tabular.CountColumn("Misses"))
	waitLabels := map[uint32]string{}
	for node := range plannode.All(query.GetPlan()) {
		waitLabels[node.Id] = waitLabel(node)
		if node.GetStreamTableJoin() != nil || node.GetTableTableJoin() != nil || node.GetGeneralJoin() != nil ||
			node.GetForeignKeyLeft() != nil || node.GetForeignKeyResolve() != nil {
			tabular.AddRow(joins, tabular.Text(labels[node.Id]), tabular.Count(counts.rows[node.Id]), tabular.Count(counts.misses[node.Id]))
		}
	}
	windows := tabular.New("Open windows of "+description.Id, tabular.TextColumn("Step"), tabular.CountColumn("Fragment"), tabular.CountColumn("Partition"),
		tabular.TextColumn("Stream Time"), tabular.TextColumn("Waiting For"))
	for _, task := range description.Tasks {
		for _, wait := range task.Report.GetWaits() {
			tabular.AddRow(windows, tabular.Text(waitLabels[wait.Node]), tabular.Count(int64(task.Task.Fragment)), tabular.Count(int64(task.Task.Partition)),
				tabular.Text(timeText(wait.StreamTime)), tabular.Text(waitText(task, wait)))
		}
	}
	for _, table := range []*pb.ResultTable{joins, missedKeysTable(description), windows, lostInputTable(description)} {
		if len(table.Rows) > 0 {
			tables = append(tables, table)
		}
	}
	return tables
}

// waitLabel names a node as one that holds results back.
func waitLabel(node *pb.Node) string {
	switch {
	case node.GetStreamStreamJoin() != nil:
		return "Outer join"
	case node.GetOver() != nil:
		return "OVER"
	}
	return "EMIT FINAL"
}

func lostInputTable(description *pb.QueryDescription) *pb.ResultTable {
	table := tabular.New("Lost input of "+description.Id, tabular.TextColumn("Skipped At"), tabular.TextColumn("Topic"), tabular.CountColumn("Partition"), tabular.TextColumn("Lost"))
	for _, lost := range description.LostInput {
		tabular.AddRow(table, tabular.Text(timeText(lost.SkippedAt)), tabular.Text(lost.Topic), tabular.Count(int64(lost.Partition)), tabular.Text(pb.LostText(lost)))
	}
	return table
}

func waitText(task *pb.TaskStatus, wait *pb.WindowWait) string {
	record := "a record stamped " + timeText(wait.ClosesAt) + " or later"
	switch {
	case task.State != pb.QueryState_QUERY_STATE_RUNNING:
		return fmt.Sprintf("its task to run (it is %s), and then %s", stateText(task.State), record)
	case task.Report.AwaitedInput != "":
		return task.Report.AwaitedInput + " to catch up, and then " + record
	case wait.BehindJoin:
		return record + ", or the idle timeout of the join before it"
	case wait.TimesOutAt == 0:
		return record + "; the query has no IDLE_TIMEOUT"
	case wait.TimesOutAt < time.Now().UnixMilli():
		return "the query to reach the end of its input, as the idle timeout has passed"
	default:
		return record + ", or the idle timeout at " + timeText(wait.TimesOutAt)
	}
}

func timeText(millis int64) string {
	return time.UnixMilli(millis).UTC().Format("2006-01-02T15:04:05.000Z")
}
