package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/tabular"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// missedKeysWait bounds how long a statement waits for the workers' missed keys.
const missedKeysWait = 2 * time.Second

// observe says how those of the queries that exist are doing. With extended, that includes their tasks and missed keys.
func (in *Inspector) observe(ctx context.Context, catalog *pb.Catalog, ids []string, extended bool) ([]*pb.QueryDescription, error) {
	queries, err := in.Leadership.Observe(ctx, ids, extended)
	if err != nil || !extended {
		return queries, err
	}
	ctx, cancel := context.WithTimeout(ctx, missedKeysWait)
	defer cancel()
	var asking sync.WaitGroup
	for _, description := range queries {
		if description.JoinMisses > 0 {
			asking.Go(func() { in.addMissedKeys(ctx, description, catalog.Queries[description.Id]) })
		}
	}
	asking.Wait()
	return queries, nil
}

// addMissedKeys asks each worker of a query. One that does not answer costs only its own keys.
func (in *Inspector) addMissedKeys(ctx context.Context, description *pb.QueryDescription, query *pb.Query) {
	var workers []string
	for _, task := range description.Tasks {
		if task.Report != nil && !slices.Contains(workers, task.Worker) {
			workers = append(workers, task.Worker)
		}
	}
	keys, failures := make([][]*pb.MissedKey, len(workers)), make([]error, len(workers))
	var asking sync.WaitGroup
	for i, worker := range workers {
		asking.Go(func() { keys[i], failures[i] = in.missedKeysAt(ctx, worker, query.GetUid()) })
	}
	asking.Wait()
	for i, err := range failures {
		if err != nil {
			description.Warnings = append(description.Warnings, fmt.Sprintf("the missed keys of the worker at %s are not shown: %s", workers[i], status.Convert(err).Message()))
		}
	}
	description.MissedKeys = latestMisses(slices.Concat(keys...))
	labels := plan.Labels(query.GetPlan())
	for _, missed := range description.MissedKeys {
		missed.Step, missed.Tables = labels[missed.Node], plannode.SourcesOf(query.GetPlan(), missed.Node, missed.Input)
	}
}

func (in *Inspector) missedKeysAt(ctx context.Context, worker, queryUID string) ([]*pb.MissedKey, error) {
	conn, err := in.Conns.Get(worker)
	if err != nil {
		return nil, err
	}
	response, err := pb.NewWorkerServiceClient(conn).ListMissedKeys(ctx, &pb.ListMissedKeysRequest{QueryUid: queryUID})
	return response.GetKeys(), err
}

// latestMisses keeps the latest few keys for each table of a join. With BROADCAST, several tasks may have missed the same.
func latestMisses(all []*pb.MissedKey) (kept []*pb.MissedKey) {
	byTable := func(a, b *pb.MissedKey) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(b.Input, a.Input))
	}
	slices.SortStableFunc(all, func(a, b *pb.MissedKey) int { return cmp.Or(byTable(a, b), cmp.Compare(b.RecordTime, a.RecordTime)) })
	first := 0 // of the current table, in kept
	for _, missed := range all {
		if len(kept) > 0 && byTable(kept[first], missed) != 0 {
			first = len(kept)
		}
		repeated := slices.ContainsFunc(kept[first:], func(other *pb.MissedKey) bool { return slices.Equal(other.Key, missed.Key) })
		if !repeated && len(kept)-first < limits.MissedKeys {
			kept = append(kept, missed)
		}
	}
	return kept
}

func missedKeysTable(description *pb.QueryDescription) *pb.ResultTable {
	table := tabular.New("Missed keys of "+description.Id, tabular.TextColumn("Step"), tabular.TextColumn("Table"), tabular.TextColumn("Key"),
		tabular.TextColumn("Record Time"), tabular.TextColumn("In Table Now"))
	for _, missed := range description.MissedKeys {
		now := "no"
		if missed.RowTime != nil {
			now = "yes, stamped " + timeText(*missed.RowTime)
		} else if missed.Present {
			now = "yes"
		}
		tabular.AddRow(table, tabular.Text(missed.Step), tabular.List(missed.Tables), tabular.Text(strings.Join(missed.Key, ", ")),
			tabular.Text(timeText(missed.RecordTime)), tabular.Text(now))
	}
	return table
}
