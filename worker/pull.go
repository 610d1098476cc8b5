package worker

import (
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	sluicev1 "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/operator"
	"github.com/sluice-sql/sluice/worker/state"
)

// The cache of compiled pull queries is emptied when it has this many shapes.
const maxReaderShapes = 1024

// tables lists the tasks whose committed state can be read. It is safe to share.
type tables struct {
	mu      sync.RWMutex
	tasks   map[partitionKey]table
	readers map[readerShape]*sync.Pool
}

type partitionKey struct {
	query     string
	partition int32
}

type table struct {
	fragment uint32
	query    *sluicev1.Query
	state    *state.Task
}

// readerShape is all that a TableReader is compiled from.
type readerShape struct {
	plan *sluicev1.Plan
	pull string
}

func (ts *tables) publish(key taskKey, query *sluicev1.Query, state *state.Task) {
	if m := query.Plan.GetMaterialization(); m == nil || m.Fragment != key.fragment {
		return
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.tasks == nil {
		ts.tasks = map[partitionKey]table{}
	}
	ts.tasks[partitionKey{key.query, key.partition}] = table{key.fragment, query, state}
}

func (ts *tables) withdraw(key taskKey) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if at := (partitionKey{key.query, key.partition}); ts.tasks[at].fragment == key.fragment {
		delete(ts.tasks, at)
	}
}

func (ts *tables) find(request *sluicev1.PullRequest) ([]table, error) {
	ts.mu.RLock()
	defer ts.mu.RUnlock()
	found := make([]table, len(request.Partitions))
	for i, partition := range request.Partitions {
		if found[i] = ts.tasks[partitionKey{request.QueryUid, partition}]; found[i].state == nil || found[i].query.Generation != request.Generation {
			return nil, status.Errorf(codes.Unavailable, "partition %d of the table is not running on this worker", partition)
		}
	}
	return found, nil
}

func (ts *tables) pool(shape readerShape) *sync.Pool {
	ts.mu.RLock()
	pool := ts.readers[shape]
	ts.mu.RUnlock()
	if pool != nil {
		return pool
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.readers == nil || len(ts.readers) >= maxReaderShapes {
		ts.readers = map[readerShape]*sync.Pool{}
	}
	pool = new(sync.Pool)
	ts.readers[shape] = pool
	return pool
}

// read sends the rows that a pull query finds in some of a table's partitions.
func (ts *tables) read(request *sluicev1.PullRequest, send func([]*sluicev1.Row) error) error {
	pull := request.Plan
	if pull.GetFragment() == nil {
		return status.Error(codes.InvalidArgument, "the request has no plan")
	}
	found, err := ts.find(request)
	if err != nil {
		return err
	}
	shape, err := proto.Marshal(&sluicev1.PullPlan{Fragment: pull.Fragment, Expressions: pull.Expressions})
	if err != nil {
		return err
	}
	rows := newRowSender([]*sluicev1.Fragment{pull.Fragment}, send)
	for _, t := range found {
		pool := ts.pool(readerShape{t.query.Plan, string(shape)})
		reader, _ := pool.Get().(*operator.TableReader)
		if reader == nil {
			if reader, err = operator.NewTableReader(t.query.Plan, pull); err != nil {
				return err
			}
		}
		if err := reader.Read(t.state, pull, rows.add); err != nil {
			return err
		}
		pool.Put(reader)
	}
	return rows.flush()
}

// Pull implements WorkerService.
func (s *service) Pull(request *sluicev1.PullRequest, stream sluicev1.WorkerService_PullServer) error {
	return s.serve(func() error {
		return s.w.tables.read(request, func(rows []*sluicev1.Row) error { return stream.Send(&sluicev1.PullResponse{Rows: rows}) })
	})
}
