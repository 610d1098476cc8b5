package serve

import (
	"errors"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/format/registry"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/operator"
	"github.com/sluice-sql/sluice/worker/state"
	"github.com/sluice-sql/sluice/worker/task"
)

// A table's cache of compiled pull queries is emptied when it has this many.
const maxPullPlans = 256

// Tables lists the tasks whose committed state can be read. It is safe to share, and its zero value is empty.
type Tables struct {
	mu      sync.RWMutex
	byQuery map[queryVersion]*table
}

type queryVersion struct {
	uid        string
	generation uint64
}

// table is the partitions of one query's result that are here. The lock of Tables guards its maps.
type table struct {
	plan       *pb.Plan
	partitions map[int32]*state.Task
	// pulls goes by PullRequest.plan.
	pulls map[string]*compiledPull
}

// compiledPull keeps the idle readers of one pull query.
type compiledPull struct {
	table   *pb.Plan
	plan    *pb.PullPlan
	readers sync.Pool
}

// Publish lets pull queries read a task's state, if the task holds its query's result.
func (ts *Tables) Publish(id *pb.TaskId, query *pb.Query, task *state.Task) {
	if m := query.Plan.GetMaterialization(); m == nil || m.Fragment != id.Fragment {
		return
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.byQuery == nil {
		ts.byQuery = map[queryVersion]*table{}
	}
	version := queryVersion{id.QueryUid, query.Generation}
	if ts.byQuery[version] == nil {
		ts.byQuery[version] = &table{plan: query.Plan, partitions: map[int32]*state.Task{}, pulls: map[string]*compiledPull{}}
	}
	ts.byQuery[version].partitions[id.Partition] = task
}

// Withdraw ends that, for every generation of the query.
func (ts *Tables) Withdraw(id *pb.TaskId) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for version, t := range ts.byQuery {
		if version.uid == id.QueryUid && t.plan.Materialization.Fragment == id.Fragment {
			if delete(t.partitions, id.Partition); len(t.partitions) == 0 {
				delete(ts.byQuery, version)
			}
		}
	}
}

// find returns the task of a read, and the request's plan.
func (ts *Tables) find(request *pb.PullRequest, partition int32) (task *state.Task, pull *compiledPull, err error) {
	ts.mu.RLock()
	t := ts.byQuery[queryVersion{request.QueryUid, request.Generation}]
	if t != nil {
		task, pull = t.partitions[partition], t.pulls[string(request.Plan)]
	}
	ts.mu.RUnlock()
	if task == nil {
		return nil, nil, status.Errorf(codes.Unavailable, "partition %d of the table is not running on this worker", partition)
	}
	if pull != nil {
		return task, pull, nil
	}
	pull = &compiledPull{table: t.plan, plan: &pb.PullPlan{}}
	if proto.Unmarshal(request.Plan, pull.plan) != nil || pull.plan.Fragment == nil {
		return nil, nil, status.Error(codes.InvalidArgument, "the request has no plan")
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if len(t.pulls) >= maxPullPlans {
		clear(t.pulls)
	}
	t.pulls[string(request.Plan)] = pull
	return task, pull, nil
}

func (c *compiledPull) read(stored *state.Task, read *pb.PartitionRead, schemas registry.Client, to operator.Receiver) (err error) {
	reader, _ := c.readers.Get().(*operator.TableReader)
	if reader == nil {
		if reader, err = task.NewTableReader(c.table, c.plan, schemas); err != nil {
			return err
		}
	}
	if err = reader.Read(stored, read, to); err == nil || errors.Is(err, errLimit) {
		c.readers.Put(reader)
	}
	return err
}
