package metastore

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/sluice-sql/sluice/coordinator/chains"
	"github.com/sluice-sql/sluice/internal/base/message"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// State is the metastore as of one command.
type State struct {
	*pb.Metastore
	superseded chan struct{}
	// created has the index at which this replica first saw each source. It is not replicated.
	created map[string]uint64
	// These are worked out once, by the first reader that asks.
	queries     func() map[string]*pb.Query
	assignments func() map[string]*pb.Assignment
	chains      func() *chains.Graph
}

func newState(m *pb.Metastore) *State {
	s := &State{Metastore: m, superseded: make(chan struct{})}
	s.queries = sync.OnceValue(func() map[string]*pb.Query { return queriesByUID(m.Catalog) })
	s.chains = sync.OnceValue(func() *chains.Graph { return chains.New(m.Catalog, m.ProgressTopics) })
	s.assignments = sync.OnceValue(s.assign)
	return s
}

// follow returns the state that comes after s.
func (s *State) follow(m *pb.Metastore) *State {
	next := newState(m)
	if next.created = s.created; m.Catalog != s.Catalog {
		next.created = make(map[string]uint64, len(m.Catalog.GetSources()))
		for name := range m.Catalog.GetSources() {
			next.created[name] = cmp.Or(s.created[name], m.Index)
		}
	}
	return next
}

// DroppedSince reports whether a source of an earlier state has been dropped, even if another has taken its name.
func (s *State) DroppedSince(earlier *State, source string) bool {
	return s.Catalog.GetSources()[source] == nil || s.created[source] > earlier.Index
}

// Superseded is closed once the replica has a later state.
func (s *State) Superseded() <-chan struct{} { return s.superseded }

// Query returns the query with this uid, or nil if it has been dropped.
func (s *State) Query(uid string) *pb.Query { return s.queries()[uid] }

// Chained returns a persistent or push query as workers are to run it: with what it must know of the other queries.
func (s *State) Chained(query *pb.Query) *pb.Query { return s.chains().Link(asRunning(query)) }

// Tasks returns the placements of one fragment of a query, by partition.
func (s *State) Tasks(uid string, fragment uint32) []*pb.Placement {
	run := s.Runs[uid]
	first, _ := findTask(run, &pb.TaskId{Fragment: fragment})
	end, _ := findTask(run, &pb.TaskId{Fragment: fragment + 1})
	return run.GetTasks()[first:end]
}

// Receipt returns what the statement with this key answered, or nil.
func (s *State) Receipt(key []byte) *pb.Receipt { return findReceipt(s.Metastore, key) }

// Assignment returns all that an incarnation should be doing, or nil if it is not registered or is revoked.
func (s *State) Assignment(incarnation string) *pb.Assignment { return s.assignments()[incarnation] }

func (s *State) assign() map[string]*pb.Assignment {
	live := slices.Sorted(maps.Keys(s.queries()))
	assignments := make(map[string]*pb.Assignment, len(s.Workers))
	for id, w := range s.Workers {
		if !w.Revoked {
			assignments[id] = &pb.Assignment{Version: max(w.TasksIndex, s.QueriesIndex), LiveQueryUids: live, Drained: w.Draining}
		}
	}
	// involve lists the query in the worker's assignment, and returns that.
	involve := func(incarnation string, query *pb.Query) *pb.Assignment {
		a := assignments[incarnation]
		if a != nil && (len(a.Queries) == 0 || a.Queries[len(a.Queries)-1] != query) {
			a.Queries = append(a.Queries, query)
		}
		return a
	}
	for _, uid := range slices.Sorted(maps.Keys(s.Runs)) {
		query := s.Query(uid)
		if query != nil {
			query = s.Chained(query)
		}
		for _, p := range s.Runs[uid].Tasks {
			if a := assignments[p.Holder]; a != nil {
				a.Drained = false
				if p.ReleaseIndex == 0 {
					a.Active = append(involve(p.Holder, query).Active, p.Task)
				}
			}
			for _, follower := range Followers(p) {
				if a := involve(follower, query); a != nil {
					a.Standby = append(a.Standby, p.Task)
				}
			}
		}
	}
	return assignments
}

// Followers lists the workers that follow a task's changelog: its standbys and its target.
func Followers(p *pb.Placement) []string {
	if p.Target == "" {
		return p.Standbys
	}
	return append(slices.Clip(p.Standbys), p.Target)
}

func queriesByUID(catalog *pb.Catalog) map[string]*pb.Query {
	queries := make(map[string]*pb.Query, len(catalog.GetQueries()))
	for _, q := range catalog.GetQueries() {
		queries[q.Uid] = q
		if q.Rebuild.GetPhase() != pb.Rebuild_PHASE_UNSPECIFIED {
			queries[q.Rebuild.Next.Uid] = q.Rebuild.Next
		}
	}
	return queries
}

// asRunning returns a query without its next version, and with what the switch to that asks of its own tasks.
func asRunning(query *pb.Query) *pb.Query {
	if query.Rebuild == nil {
		return query
	}
	running := message.ShallowCopy(query)
	if running.Rebuild = nil; query.Rebuild.Cut != nil {
		// Even a paused query finishes the rows that it has read.
		running.Mark, running.Paused = query.Rebuild.Cut, query.Paused && query.Rebuild.Phase != pb.Rebuild_PHASE_DRAINING
	}
	return running
}

// suspended reports whether a query must have no tasks, so that its next version can take its place.
func suspended(query *pb.Query) bool {
	phase := query.Rebuild.GetPhase()
	return phase == pb.Rebuild_PHASE_STOPPING || phase == pb.Rebuild_PHASE_FINISHING || phase == pb.Rebuild_PHASE_RESTORED
}

func findReceipt(m *pb.Metastore, key []byte) *pb.Receipt {
	for _, receipt := range slices.Backward(m.Receipts) {
		if bytes.Equal(receipt.Key, key) {
			return receipt
		}
	}
	return nil
}

// findTask returns where the task is, or would be, in a run's tasks.
func findTask(run *pb.Run, id *pb.TaskId) (int, bool) {
	return slices.BinarySearchFunc(run.GetTasks(), id, func(p *pb.Placement, id *pb.TaskId) int {
		return cmp.Or(cmp.Compare(p.Task.Fragment, id.GetFragment()), cmp.Compare(p.Task.Partition, id.GetPartition()))
	})
}
