package coordinator

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/plan"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// observe asks the leader how those of the persistent queries that still exist are doing.
func (c *Coordinator) observe(ctx context.Context, queryIDs []string, withTasks bool) ([]*pb.QueryDescription, error) {
	response, err := peerService{c: c}.Observe(ctx, &pb.ObserveRequest{QueryIds: queryIDs, Tasks: withTasks})
	return response.GetQueries(), err
}

func (c *Coordinator) showQueries(ctx context.Context, catalog *pb.Catalog, extended bool) (*pb.StatementResult, error) {
	queries, err := c.observe(ctx, slices.Sorted(maps.Keys(catalog.Queries)), extended)
	if err != nil {
		return nil, err
	}
	queries = append(queries, c.allPushQueries(ctx, &pb.PushQueriesRequest{})...)
	result := &pb.StatementResult{Tables: []*pb.ResultTable{queriesTable("", queries)}, Detail: &pb.StatementResult_Queries{Queries: &pb.QueryList{Queries: queries}}}
	for _, description := range queries {
		if extended && !description.Push {
			addPlan(description, &plan.Explain{Query: catalog.Queries[description.Id]})
			result.Tables = append(append(result.Tables, tasksTable(description)), stepTables(description, catalog.Queries[description.Id])...)
		} else if len(description.Errors) > 0 {
			result.Warnings = append(result.Warnings, description.Id+": "+description.Errors[0])
		}
	}
	return result, nil
}

func (c *Coordinator) explain(ctx context.Context, state *metastore.State, explain *plan.Explain) (*pb.StatementResult, error) {
	query := explain.Query
	description := &pb.QueryDescription{
		Id: query.Id, Statement: query.Statement, Sources: query.Sources, Properties: query.Properties,
		Sink: query.Sink, SinkTopic: state.Catalog.Sources[query.Sink].GetTopic().GetName(),
	}
	if explain.Running {
		live, err := c.observe(ctx, []string{query.Id}, true)
		if err != nil {
			return nil, err
		}
		if len(live) == 0 {
			return nil, errOvertaken
		}
		description = live[0]
	}
	addPlan(description, explain)
	tables := []*pb.ResultTable{lines("Plan", description.Plan)}
	if explain.Running {
		about := newFacts("")
		about.add("Query", description.Id)
		about.add("State", stateText(description.State))
		about.add("Statement", description.Statement)
		about.add("Dropped records", dropsText(description.Drops))
		about.add("Errors", strings.Join(description.Errors, "\n"))
		tables = append([]*pb.ResultTable{about.ResultTable, tables[0], tasksTable(description)}, stepTables(description, query)...)
	}
	return &pb.StatementResult{Tables: tables, Detail: &pb.StatementResult_Queries{Queries: &pb.QueryList{Queries: []*pb.QueryDescription{description}}}}, nil
}

// addPlan fills in a description's columns and its plan, with the counts that its tasks have reported.
func addPlan(description *pb.QueryDescription, explain *plan.Explain) {
	description.Plan = explain.Text(countNodes(description).notes())

	for _, fragment := range append(slices.Clip(explain.Query.GetPlan().GetFragments()), explain.Pull.GetFragment()) {
		for _, node := range fragment.GetNodes() {
			if topic := node.GetSink().GetTopic(); topic != nil {
				description.Columns = slices.Concat(topic.Key.GetColumns(), topic.Value.GetColumns())
				description.Window, description.SinkTopic = topic.Window, topic.Name
			} else if node.GetDeliver() != nil {
				description.Columns, description.Push = node.Columns, explain.Pull == nil
			}
		}
	}
}

func stateText(state pb.QueryState) string { return strings.TrimPrefix(state.String(), "QUERY_STATE_") }

func dropsText(drops map[string]int64) string {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(drops)) {
		parts = append(parts, fmt.Sprintf("%s: %d", reason, drops[reason]))
	}
	return strings.Join(parts, ", ")
}

func rate(perSecond float64) *pb.Value { return count(int64(math.Round(perSecond))) }

func queriesTable(title string, queries []*pb.QueryDescription) *pb.ResultTable {
	table := newTable(title, textColumn("Query ID"), textColumn("Type"), textColumn("State"), textColumn("Sources"), textColumn("Sink"),
		countColumn("Lag"), countColumn("Records/s"), textColumn("Dropped"))
	for _, q := range queries {
		kind, lag, speed := "PERSISTENT", count(q.Lag), rate(q.RecordsPerSecond)
		if q.Push {
			kind = "PUSH"
		}
		// Sums that miss some tasks would look better than things are.
		if q.Push || q.State == pb.QueryState_QUERY_STATE_STARTING || q.State == pb.QueryState_QUERY_STATE_UNRESPONSIVE {
			lag, speed = null(), null()
		}
		addRow(table, text(q.Id), text(kind), text(stateText(q.State)), list(q.Sources), text(q.Sink), lag, speed, text(dropsText(q.Drops)))
	}
	return table
}

func tasksTable(query *pb.QueryDescription) *pb.ResultTable {
	table := newTable("Tasks of "+query.Id, countColumn("Fragment"), countColumn("Partition"), textColumn("State"), textColumn("Worker"), textColumn("Standbys"),
		countColumn("Lag"), countColumn("In"), countColumn("Out"), countColumn("State Bytes"), textColumn("Last Error"))
	for _, task := range query.Tasks {
		report := task.Report
		state := stateText(task.State)
		if task.State == pb.QueryState_QUERY_STATE_RESTORING && report.RestoreLag > 0 {
			state += fmt.Sprintf(" (%d left)", report.RestoreLag)
		} else if task.State == pb.QueryState_QUERY_STATE_RUNNING && report.GetAwaitedInput() != "" {
			state += " (waits for " + report.AwaitedInput + ")"
		}
		addRow(table, count(int64(task.Task.Fragment)), count(int64(task.Task.Partition)), text(state), text(task.Worker), list(task.Standbys),
			count(report.GetLag()), count(report.GetRecordsIn()), count(report.GetRecordsOut()), count(report.GetStateBytes()), text(report.GetLastError()))
	}
	return table
}
