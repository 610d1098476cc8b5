package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// shownErrors bounds the task errors that one query's description repeats.
const shownErrors = 5

const needsRebuilding = "needs rebuilding: Sluice 0.1.0 planned it, so it is right only while all producers put each key in the same partition " +
	"and its sources gain no partitions; write REBUILD and its id"

// bySeverity orders task states: a query is in the first of these that one of its tasks is in.
var bySeverity = []pb.QueryState{
	pb.QueryState_QUERY_STATE_ERROR, pb.QueryState_QUERY_STATE_UNRESPONSIVE, pb.QueryState_QUERY_STATE_STARTING,
	pb.QueryState_QUERY_STATE_RESTORING, pb.QueryState_QUERY_STATE_RUNNING, pb.QueryState_QUERY_STATE_PAUSED,
}

var reportedStates = map[pb.TaskState]pb.QueryState{
	pb.TaskState_TASK_STATE_RESTORING: pb.QueryState_QUERY_STATE_RESTORING,
	pb.TaskState_TASK_STATE_RUNNING:   pb.QueryState_QUERY_STATE_RUNNING,
	pb.TaskState_TASK_STATE_PAUSED:    pb.QueryState_QUERY_STATE_PAUSED,
	pb.TaskState_TASK_STATE_FAILED:    pb.QueryState_QUERY_STATE_ERROR,
}

// Describe says how those of the queries that exist are doing, with each task if asked.
func (l *Leader) Describe(queryIDs []string, withTasks bool) []*pb.QueryDescription {
	l.mu.Lock()
	defer l.mu.Unlock()
	state := l.Store.State()
	var descriptions []*pb.QueryDescription
	for _, id := range queryIDs {
		if query := state.Catalog.Queries[id]; query != nil {
			description := l.describe(state, query)
			if !withTasks {
				if description.Tasks = nil; description.Rebuild.GetNext() != nil {
					description.Rebuild.Next.Tasks = nil
				}
			}
			descriptions = append(descriptions, description)
		}
	}
	return descriptions
}

func (l *Leader) describe(state *metastore.State, query *pb.Query) *pb.QueryDescription {
	d := &pb.QueryDescription{
		Id: query.Id, Statement: query.Statement, Sources: query.Sources, Properties: query.Properties,
		Sink: query.Sink, SinkTopic: state.Catalog.Sources[query.Sink].GetTopic().GetName(),
		ConsumerGroup: l.Names.Group(query.Id), Drops: map[string]int64{}, ValueErrors: map[string]int64{},
	}
	if plannode.TrustsPlacement(query.Plan) {
		d.Warnings = append(d.Warnings, needsRebuilding)
	}
	if narrow := plan.NarrowWarning(state.Catalog, query); narrow != "" {
		d.Warnings = append(d.Warnings, narrow)
	}
	run := state.Runs[query.Uid]
	if run.Failure != "" {
		d.Errors = append(d.Errors, run.Failure)
	}
	if j := l.jobs[queryJob(query.Uid, run)]; j != nil && j.err != nil {
		d.Errors = append(d.Errors, j.err.Error())
	}
	rank := len(bySeverity) - 1
	if len(d.Errors) > 0 {
		rank = 0
	}
	for _, p := range run.Tasks {
		task := l.taskStatus(state, query, p)
		d.Tasks = append(d.Tasks, task)
		rank = min(rank, slices.Index(bySeverity, task.State))
		d.Lag += max(0, task.Report.GetLag())
		if readsSource(query.Plan, p.Task.Fragment) {
			d.RecordsPerSecond += task.Report.GetRecordsPerSecond()
		}
		for reason, n := range task.Report.GetDrops() {
			d.Drops[reason] += n
		}
		for reason, n := range task.Report.GetValueErrors() {
			d.ValueErrors[reason] += n
		}
		for _, e := range task.Report.GetLatestErrors() {
			d.LatestErrors = pb.KeepLatest(d.LatestErrors, e)
		}
		for _, n := range task.Report.GetJoinMisses() {
			d.JoinMisses += n
		}
		d.LostInput = append(d.LostInput, task.Report.GetLostInput()...)
		if task.State == pb.QueryState_QUERY_STATE_ERROR && len(d.Errors) < shownErrors {
			d.Errors = append(d.Errors, fmt.Sprintf("task %d/%d: %s", p.Task.Fragment, p.Task.Partition, task.Report.LastError))
		}
	}
	slices.SortFunc(d.LostInput, func(a, b *pb.LostInput) int {
		return cmp.Or(cmp.Compare(a.SkippedAt, b.SkippedAt), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	d.State, d.Rebuild = bySeverity[rank], l.describeRebuild(state, query, d.Tasks)
	return d
}

// readsSource is false for a fragment that only receives rows which another has already counted.
func readsSource(plan *pb.Plan, fragment uint32) bool {
	return slices.ContainsFunc(plan.GetFragments(), func(f *pb.Fragment) bool {
		return f.Id == fragment && slices.ContainsFunc(f.Nodes, func(node *pb.Node) bool { return node.GetScan() != nil })
	})
}

func (l *Leader) taskStatus(state *metastore.State, query *pb.Query, p *pb.Placement) *pb.TaskStatus {
	holder := state.Workers[p.Holder]
	task := &pb.TaskStatus{Task: p.Task, State: pb.QueryState_QUERY_STATE_STARTING, Worker: holder.GetAddress()}
	for _, follower := range metastore.Followers(p) {
		task.Standbys = append(task.Standbys, state.Workers[follower].GetAddress())
	}
	switch s := l.sessions[p.Holder]; {
	case holder == nil:
	case holder.Revoked || !s.present():
		task.State = pb.QueryState_QUERY_STATE_UNRESPONSIVE
	case active(s.tasks[keyOf(p.Task)]):
		task.Report = s.tasks[keyOf(p.Task)]
		if task.Report.Generation == query.Generation {
			task.State = cmp.Or(reportedStates[task.Report.State], task.State)
		}
	}
	return task
}

// Settle waits until there is nothing more to wait for after a change to the queries: dropped
// ones have stopped, and the others run or pause as told, have failed or have no worker to run on.
func (l *Leader) Settle(ctx context.Context, queryUIDs []string) error {
	for {
		l.mu.Lock()
		state, changed := l.Store.State(), l.changed
		queryUIDs = slices.DeleteFunc(slices.Clone(queryUIDs), func(uid string) bool { return l.settled(state, uid) })
		l.mu.Unlock()
		if len(queryUIDs) == 0 {
			return nil
		}
		select {
		case <-changed:
		case <-state.Superseded():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *Leader) settled(state *metastore.State, uid string) bool {
	run, query := state.Runs[uid], state.Query(uid)
	if query == nil {
		return run == nil || metastore.Stopped(run)
	}
	switch l.describe(state, query).State {
	case pb.QueryState_QUERY_STATE_RUNNING:
		return !query.Paused
	case pb.QueryState_QUERY_STATE_PAUSED:
		return query.Paused
	case pb.QueryState_QUERY_STATE_ERROR:
		return true
	default:
		return len(state.Workers) == 0 && provisioned(run, query)
	}
}

// Workers describes the registered workers, by address.
func (l *Leader) Workers() []*pb.WorkerStatus {
	l.mu.Lock()
	defer l.mu.Unlock()
	state := l.Store.State()
	var workers []*pb.WorkerStatus
	for incarnation, w := range state.Workers {
		assignment, s := state.Assignment(incarnation), l.session(incarnation)
		worker := &pb.WorkerStatus{
			Id: w.WorkerId, Address: w.Address, Zone: w.Zone, State: pb.WorkerStatus_STATE_LIVE,
			ActiveTasks: int32(len(assignment.GetActive())), StandbyTasks: int32(len(assignment.GetStandby())),
		}
		if s.tasks != nil {
			worker.LastReport = timestamppb.New(s.heard)
		}
		switch {
		case w.Revoked:
			worker.State = pb.WorkerStatus_STATE_REVOKED
		case s.stream == nil:
			worker.State = pb.WorkerStatus_STATE_DETACHED
		case w.Draining:
			worker.State = pb.WorkerStatus_STATE_DRAINING
		}
		workers = append(workers, worker)
	}
	slices.SortFunc(workers, func(a, b *pb.WorkerStatus) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.Id, b.Id))
	})
	return workers
}
