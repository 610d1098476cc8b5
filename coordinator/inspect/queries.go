package inspect

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/coordinator/ddl"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/coordinator/tabular"
	"github.com/sluice-sql/sluice/plan"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func (in *Inspector) showQueries(ctx context.Context, catalog *pb.Catalog, extended bool) (*pb.StatementResult, error) {
	queries, err := in.observe(ctx, catalog, slices.Sorted(maps.Keys(catalog.Queries)), extended)
	if err != nil {
		return nil, err
	}
	queries = append(queries, in.Pushes.List(ctx)...)
	result := &pb.StatementResult{Tables: []*pb.ResultTable{queriesTable("", queries)}, Detail: &pb.StatementResult_Queries{Queries: &pb.QueryList{Queries: queries}}}
	result.Warnings = queryWarnings(queries)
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

func queryWarnings(queries []*pb.QueryDescription) (warnings []string) {
	for _, query := range queries {
		if text := pb.RebuildText(query); text != "" {
			warnings = append(warnings, query.Id+": "+text)
		}
		for _, warning := range query.Warnings {
			warnings = append(warnings, query.Id+": "+warning)
		}
	}
	return warnings
}

// Explain describes a query, with the counts of its tasks if it is running.
func (in *Inspector) Explain(ctx context.Context, state *metastore.State, explain *plan.Explain) (*pb.StatementResult, error) {
	query := explain.Query
	description := &pb.QueryDescription{
		Id: query.Id, Statement: query.Statement, Sources: query.Sources, Properties: query.Properties,
		Sink: query.Sink, SinkTopic: state.Catalog.Sources[query.Sink].GetTopic().GetName(),
	}
	if explain.Running {
		live, err := in.observe(ctx, state.Catalog, []string{query.Id}, true)
		if err != nil {
			return nil, err
		}
		if len(live) == 0 {
			return nil, ddl.ErrCatalogChanged
		}
		description = live[0]
	}
	addPlan(description, explain)
	tables := []*pb.ResultTable{tabular.Lines("Plan", description.Plan)}
	if explain.Running {
		about := tabular.NewFacts("")
		about.Add("Query", description.Id)
		about.Add("State", stateText(description.State))
		about.Add("Rebuild", pb.RebuildText(description))
		about.Add("Statement", description.Statement)
		about.Add("Dropped records", dropsText(description.Drops))
		about.Add("Value errors", dropsText(description.ValueErrors))
		about.Add("Errors", strings.Join(description.Errors, "\n"))
		about.Add("Warnings", strings.Join(description.Warnings, "\n"))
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
	if explain.Batch != nil {
		description.Push = false
	}
	if explain.Header != nil {
		description.Columns = explain.Header.Columns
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

func rate(perSecond float64) *pb.Value { return tabular.Count(int64(math.Round(perSecond))) }

func queriesTable(title string, queries []*pb.QueryDescription) *pb.ResultTable {
	table := tabular.New(title, tabular.TextColumn("Query ID"), tabular.TextColumn("Type"), tabular.TextColumn("State"), tabular.TextColumn("Sources"), tabular.TextColumn("Sink"),
		tabular.CountColumn("Lag"), tabular.CountColumn("Records/s"), tabular.TextColumn("Dropped"), tabular.TextColumn("Value Errors"))
	for _, q := range queries {
		kind, lag, speed := "PERSISTENT", tabular.Count(q.Lag), rate(q.RecordsPerSecond)
		if q.Push {
			kind = "PUSH"
		}
		// Sums that miss some tasks would look better than things are.
		if q.Push || q.State == pb.QueryState_QUERY_STATE_STARTING || q.State == pb.QueryState_QUERY_STATE_UNRESPONSIVE {
			lag, speed = tabular.Null(), tabular.Null()
		}
		tabular.AddRow(table, tabular.Text(q.Id), tabular.Text(kind), tabular.Text(stateText(q.State)), tabular.List(q.Sources), tabular.Text(q.Sink), lag, speed,
			tabular.Text(dropsText(q.Drops)), tabular.Text(dropsText(q.ValueErrors)))
	}
	return table
}

func tasksTable(query *pb.QueryDescription) *pb.ResultTable {
	table := tabular.New("Tasks of "+query.Id, tabular.CountColumn("Fragment"), tabular.CountColumn("Partition"), tabular.TextColumn("State"), tabular.TextColumn("Worker"), tabular.TextColumn("Standbys"),
		tabular.CountColumn("Lag"), tabular.CountColumn("In"), tabular.CountColumn("Out"), tabular.CountColumn("State Bytes"), tabular.TextColumn("Last Error"))
	for _, task := range query.Tasks {
		report := task.Report
		state := stateText(task.State)
		if task.State == pb.QueryState_QUERY_STATE_RESTORING && report.RestoreLag > 0 {
			state += fmt.Sprintf(" (%d left)", report.RestoreLag)
		} else if task.State == pb.QueryState_QUERY_STATE_RUNNING && report.GetThrottled() {
			state += " (throttled)"
		} else if task.State == pb.QueryState_QUERY_STATE_RUNNING && report.GetAwaitedInput() != "" {
			state += " (waits for " + report.AwaitedInput + ")"
		}
		tabular.AddRow(table, tabular.Count(int64(task.Task.Fragment)), tabular.Count(int64(task.Task.Partition)), tabular.Text(state), tabular.Text(task.Worker), tabular.List(task.Standbys),
			tabular.Count(report.GetLag()), tabular.Count(report.GetRecordsIn()), tabular.Count(report.GetRecordsOut()), tabular.Count(report.GetStateBytes()), tabular.Text(report.GetLastError()))
	}
	return table
}
