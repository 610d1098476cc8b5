package reconcile

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/coordinator/rebuild"
	"github.com/sluice-sql/sluice/plan"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	// rebuildPoll is how often a rebuild looks at the positions of tasks, whose changes wake nobody.
	rebuildPoll = 100 * time.Millisecond
	// listingTimeout keeps a sick broker from holding a switch past its own timeout.
	listingTimeout = 5 * time.Second
)

func rebuildJob(query *pb.Query) string {
	return fmt.Sprintf("the rebuild of query %s (%s)", query.Id, query.Rebuild.Next.Uid)
}

// rebuildJobs takes each rebuild to its switch.
func (l *Leader) rebuildJobs(state *metastore.State, work map[string]func(context.Context) error) {
	for _, query := range state.Catalog.GetQueries() {
		if query.Rebuild != nil && state.RestoreIndex == 0 {
			work[rebuildJob(query)] = func(ctx context.Context) error { return l.rebuild(ctx, query) }
		}
	}
}

// rebuild returns once the query no longer has the next version that it had.
func (l *Leader) rebuild(ctx context.Context, began *pb.Query) error {
	driver, name := &rebuild.Driver{Ends: l.endsOf}, rebuildJob(began)
	for {
		state, facts, changed := l.rebuildFacts(began.Id)
		query := facts.Query
		if query.GetRebuild().GetNext().GetUid() != began.Rebuild.Next.Uid {
			return nil
		}
		step, err := driver.Step(ctx, facts)
		if err == nil {
			err = l.takeStep(ctx, state, query, step)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// The driver must go on after an error, to give the old version its tasks back in time.
		if err != nil && status.Code(err) != codes.Aborted {
			step.WaitsFor = "another attempt: " + err.Error()
		}
		l.mu.Lock()
		l.jobs[name].waitsFor = step.WaitsFor
		l.mu.Unlock()
		select {
		case <-changed:
		case <-state.Superseded():
		case <-time.After(rebuildPoll):
		}
	}
}

// rebuildFacts also returns a channel that is closed when a report changes them.
func (l *Leader) rebuildFacts(queryID string) (*metastore.State, rebuild.Facts, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	state := l.Store.State()
	facts := rebuild.Facts{Query: state.Catalog.Queries[queryID], Now: l.Clock()}
	if next := facts.Query.GetRebuild().GetNext(); next != nil {
		facts.Old, facts.Next = l.version(state, facts.Query), l.version(state, next)
	}
	return state, facts, l.changed
}

func (l *Leader) takeStep(ctx context.Context, state *metastore.State, query *pb.Query, step rebuild.Step) error {
	change := &pb.CatalogChange{BaseRevision: state.Catalog.Revision, PutQueries: []*pb.Query{step.Put}}
	if step.Switch {
		change = plan.Switch(state.Catalog, query)
	} else if step.Put == nil {
		return nil
	}
	err := l.changeCatalog(ctx, change)
	if err == nil && step.Switch {
		l.Logger.Info("a query has switched to its new version", "query", query.Id)
	} else if err == nil && step.Put.Rebuild.Phase != query.Rebuild.Phase {
		l.Logger.Info("a rebuild has entered a phase", "query", query.Id, "phase", step.Put.Rebuild.Phase)
	}
	return err
}

func (l *Leader) changeCatalog(ctx context.Context, change *pb.CatalogChange) error {
	command := &pb.Command_ChangeCatalog{Change: change, Receipt: &pb.Receipt{Key: []byte(rand.Text())}}
	return l.commit(ctx, &pb.Command{Kind: &pb.Command_ChangeCatalog_{ChangeCatalog: command}})
}

func (l *Leader) endsOf(ctx context.Context, topics []string) (map[string][]int64, time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, listingTimeout)
	defer cancel()
	return l.Kafka.EndsTogether(ctx, topics)
}

// version collects the reports that reflect a query as the state has it. The caller holds mu.
func (l *Leader) version(state *metastore.State, query *pb.Query) rebuild.Version {
	run := state.Runs[query.Uid]
	v := rebuild.Version{Tasks: map[*pb.TaskId]*pb.TaskReport{}, Stopped: metastore.Stopped(run), Failed: run.GetFailure() != ""}
	for _, p := range run.GetTasks() {
		if v.Tasks[p.Task] = l.taskStatus(state, query, p).Report; v.Tasks[p.Task].GetGeneration() != query.Generation {
			v.Tasks[p.Task] = nil
		}
	}
	return v
}

// followsDropped reports whether a table that takes a topic over has yet to start, while its dropped writer may still be writing.
func followsDropped(state *metastore.State, query *pb.Query) bool {
	if query.Takeover == nil || query.Muted || !metastore.Stopped(state.Runs[query.Uid]) {
		return false
	}
	for _, run := range state.Runs {
		if run.Dropped && !metastore.Stopped(run) {
			return true
		}
	}
	return false
}

// describeRebuild returns nil unless a query is being rebuilt or writes its differences. The caller holds mu.
func (l *Leader) describeRebuild(state *metastore.State, query *pb.Query, tasks []*pb.TaskStatus) *pb.RebuildStatus {
	if query.Rebuild == nil {
		// A task that has yet to report as the sink's writer may have some.
		unsettled := func(t *pb.TaskStatus) bool {
			return t.Report.GetSettling() || t.Report.GetMark() != 0 && !t.Report.TookOver
		}
		if query.Takeover == nil || query.Muted || !slices.ContainsFunc(tasks, unsettled) {
			return nil
		}
		return &pb.RebuildStatus{Stage: pb.RebuildStatus_STAGE_WRITING_DIFFERENCES}
	}
	next, phase := query.Rebuild.Next, query.Rebuild.Phase
	r := &pb.RebuildStatus{Stage: pb.RebuildStatus_STAGE_SWITCHING}
	if phase == pb.Rebuild_PHASE_UNSPECIFIED || phase == pb.Rebuild_PHASE_BUILDING {
		r.Stage = pb.RebuildStatus_STAGE_CATCHING_UP
	}
	if j := l.jobs[rebuildJob(query)]; j != nil {
		r.WaitsFor = j.waitsFor
	}
	if state.Runs[next.Uid] == nil {
		r.Next = &pb.QueryDescription{Id: next.Id, Statement: next.Statement, State: pb.QueryState_QUERY_STATE_STARTING}
		return r
	}
	r.Next = l.describe(state, next)
	r.Left = r.Next.Lag
	for _, task := range r.Next.Tasks {
		r.Read += offsetsRead(next, task)
	}
	return r
}

// offsetsRead returns how far a task has got in its sources since its query's start.
func offsetsRead(query *pb.Query, task *pb.TaskStatus) (read int64) {
	for _, p := range task.Report.GetPositions() {
		for _, node := range query.Plan.Fragments[task.Task.Fragment].Nodes {
			i := slices.IndexFunc(query.Start, func(s *pb.StartPosition) bool { return s.Node == node.Id })
			if i >= 0 && node.GetScan().GetTopic().GetName() == p.Topic && int(p.Partition) < len(query.Start[i].Offsets) {
				read += max(p.Offset-max(query.Start[i].Offsets[p.Partition], 0), 0)
				break
			}
		}
	}
	return read
}
