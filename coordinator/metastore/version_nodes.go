package metastore

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// askTimeout bounds the wait for another coordinator to state its version.
const askTimeout = 2 * time.Second

// workerVersions has what workers have told this coordinator that they support, by incarnation.
// It is not replicated, as coordinators of version 1 would drop it.
type workerVersions struct {
	mu        sync.Mutex
	supported map[string]uint32
}

// NoteWorkerVersion records the version in the hello of a registered worker.
func (s *Store) NoteWorkerVersion(incarnation string, supported uint32) {
	w := &s.workerVersions
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.supported == nil {
		w.supported = map[string]uint32{}
	}
	registered := s.State().Workers
	maps.DeleteFunc(w.supported, func(incarnation string, _ uint32) bool { return registered[incarnation] == nil })
	w.supported[incarnation] = max(supported, firstVersion)
}

func (r replicaService) GetVersions(context.Context, *pb.GetVersionsRequest) (*pb.GetVersionsResponse, error) {
	w := &r.store.workerVersions
	w.mu.Lock()
	defer w.mu.Unlock()
	return &pb.GetVersionsResponse{Version: Version, Workers: maps.Clone(w.supported)}, nil
}

func (s *Store) askMember(ctx context.Context, member Member) (*pb.GetVersionsResponse, error) {
	if member.ID == s.id {
		return replicaService{store: s}.GetVersions(ctx, nil)
	}
	conn, err := s.config.Conns.Get(member.Address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	answer, err := pb.NewReplicaServiceClient(conn).GetVersions(ctx, &pb.GetVersionsRequest{}, grpc.WaitForReady(true))
	if status.Code(err) == codes.Unimplemented {
		return &pb.GetVersionsResponse{Version: firstVersion}, nil
	}
	return answer, err
}

// nodeVersions has the versions that are known: coordinators' by id, and workers' by incarnation.
type nodeVersions struct{ coordinators, workers map[string]uint32 }

// askVersions asks all the members at once.
func (s *Store) askVersions(ctx context.Context, members []Member) nodeVersions {
	answers := make([]*pb.GetVersionsResponse, len(members))
	var asking sync.WaitGroup
	for i, member := range members {
		asking.Go(func() { answers[i], _ = s.askMember(ctx, member) })
	}
	asking.Wait()
	versions := nodeVersions{map[string]uint32{}, map[string]uint32{}}
	for i, answer := range answers {
		versions.coordinators[members[i].ID] = answer.GetVersion()
		maps.Copy(versions.workers, answer.GetWorkers())
	}
	return versions
}

// behind names the nodes that are older than this build, and those whose version is not known.
// A revoked worker does not count, since it has to join again.
func (v nodeVersions) behind(members []Member, state *State) (older, silent []string) {
	add := func(node string, supported uint32) {
		if supported == 0 {
			silent = append(silent, node)
		} else if supported < Version {
			older = append(older, node)
		}
	}
	for _, member := range members {
		add("the coordinator at "+member.Address, v.coordinators[member.ID])
	}
	for incarnation, worker := range state.Workers {
		if !worker.Revoked {
			add("the worker at "+worker.Address, v.workers[incarnation])
		}
	}
	slices.Sort(older)
	slices.Sort(silent)
	return older, silent
}

// WithVersions fills in the versions of the cluster and of its nodes, and returns the status.
func (s *Store) WithVersions(ctx context.Context, cluster *pb.GetClusterStatusResponse) *pb.GetClusterStatusResponse {
	var reachable []Member
	for _, c := range cluster.Coordinators {
		if c.Reachable {
			reachable = append(reachable, Member{ID: c.Id, Address: c.Address})
		}
	}
	versions, state := s.askVersions(ctx, reachable), s.State()
	cluster.ClusterVersion = state.Version
	for _, c := range cluster.Coordinators {
		c.SupportedVersion = versions.coordinators[c.Id]
	}
	byWorkerID := map[string]uint32{}
	for incarnation, worker := range state.Workers {
		if !worker.Revoked {
			byWorkerID[worker.WorkerId] = versions.workers[incarnation]
		}
	}
	for _, w := range cluster.Workers {
		if w.State != pb.WorkerStatus_STATE_REVOKED {
			w.SupportedVersion = byWorkerID[w.Id]
		}
	}
	return cluster
}
