package reconcile

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/coordinator/schedule"
	"github.com/sluice-sql/sluice/internal/base/balance"
	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// release is an order to a worker to give up some tasks.
type release struct {
	holder string
	index  uint64
}

// view is the scheduler's input, with what its numbers stand for.
type view struct {
	schedule.Cluster
	incarnations []string
	numbers      map[string]int
	placements   []*pb.Placement
	// released holds the tasks whose holders have let go.
	released map[*pb.Placement]bool
	// unplaceable has the queries whose plans have run into a bug.
	unplaceable []*pb.Query
}

// steps returns those that the state and the reports call for.
func (v *view) steps() []*pb.PlacementStep {
	var steps []*pb.PlacementStep
	for _, s := range schedule.Plan(v.Cluster) {
		p := v.placements[s.Task]
		step := &pb.PlacementStep{Task: p.Task, Grant: v.name(s.Grant), Release: s.Release, Target: v.name(s.Target)}
		for _, standby := range s.Standbys {
			step.Standbys = append(step.Standbys, v.name(standby))
		}
		if v.released[p] {
			step.Released = p.ReleaseIndex
			delete(v.released, p)
		}
		steps = append(steps, step)
	}
	for p := range v.released {
		steps = append(steps, &pb.PlacementStep{Task: p.Task, Released: p.ReleaseIndex, Target: p.Target, Standbys: p.Standbys})
	}
	return steps
}

func (l *Leader) view(state *metastore.State) *view {
	l.mu.Lock()
	defer l.mu.Unlock()
	v := &view{
		Cluster:      schedule.Cluster{Standbys: l.Standbys},
		incarnations: slices.Sorted(maps.Keys(state.Workers)),
		numbers:      map[string]int{"": schedule.None},
		released:     l.released(state),
	}
	copies := map[taskKey][]schedule.Copy{}
	for n, incarnation := range v.incarnations {
		worker, s := state.Workers[incarnation], l.sessions[incarnation]
		absent := worker.Revoked || !s.present()
		v.numbers[incarnation] = n
		v.Workers = append(v.Workers, schedule.Worker{Zone: worker.Zone, Draining: worker.Draining, Absent: absent})
		if !absent {
			v.Workers[n].Executors = s.executors
			s.listCopies(state, n, copies)
		}
	}
	l.noteLoads(state)
	group, inputs := 0, map[record.Partition]int{}
	inputOf := func(fragment *pb.Fragment, partition int32) int {
		input := record.Partition{Topic: plannode.ScannedTopic(fragment), Index: partition}
		if input.Topic != "" && inputs[input] == 0 {
			inputs[input] = len(inputs) + 1
		}
		return inputs[input]
	}
	for _, uid := range slices.Sorted(maps.Keys(state.Runs)) {
		run, query := state.Runs[uid], state.Query(uid)
		if !metastore.Placeable(run) || followsDropped(state, query) {
			continue
		}
		fragments := query.Plan.GetFragments()
		if bug.Contain(l.Logger, "place query "+query.Id, func() error {
			for _, p := range run.Tasks {
				if p.Holder != "" || provisioned(run, query) {
					key := keyOf(p.Task)
					v.add(p, schedule.Task{
						Group: group + int(key.fragment), Stateful: stateful(fragments[key.fragment]), Copies: copies[key],
						Load: l.loads[key], Measured: l.measured(p) != nil, Input: inputOf(fragments[key.fragment], key.partition),
					})
				}
			}
			return nil
		}) != nil {
			v.unplaceable = append(v.unplaceable, query)
		}
		group += len(fragments)
	}
	return v
}

// released finds the tasks that a holder was told to give up and has. The caller holds mu.
func (l *Leader) released(state *metastore.State) map[*pb.Placement]bool {
	released := map[*pb.Placement]bool{}
	waiting := map[release]time.Time{}
	for _, run := range state.Runs {
		for _, p := range run.Tasks {
			if p.ReleaseIndex == 0 {
				continue
			}
			s, key := l.sessions[p.Holder], keyOf(p.Task)
			if s.present() && s.version >= p.ReleaseIndex && !active(s.tasks[key]) {
				released[p], s.local[key] = true, true
				continue
			}
			r := release{p.Holder, p.ReleaseIndex}
			if waiting[r] = l.releasedAt[r]; waiting[r].IsZero() {
				waiting[r] = l.Clock()
			}
		}
	}
	l.releasedAt = waiting
	return released
}

// listCopies adds the state that the worker has of tasks that it does not run.
func (s *session) listCopies(state *metastore.State, worker int, copies map[taskKey][]schedule.Copy) {
	for key, report := range s.tasks {
		if !active(report) {
			copies[key] = append(copies[key], schedule.Copy{Worker: worker, Warm: warm(report)})
		}
	}
	for key := range s.local {
		if state.Runs[key.query] == nil {
			delete(s.local, key)
		} else if s.tasks[key] == nil {
			copies[key] = append(copies[key], schedule.Copy{Worker: worker})
		}
	}
}

// noteLoads brings l.loads up to date. The caller holds mu.
func (l *Leader) noteLoads(state *metastore.State) {
	loads := make(map[taskKey]balance.Load, len(l.loads))
	for _, run := range state.Runs {
		for _, p := range run.Tasks {
			key := keyOf(p.Task)
			if report := l.measured(p); report != nil {
				loads[key] = balance.Load{Mean: report.GetLoad(), Error: report.LoadError}
			} else if load, known := l.loads[key]; known {
				loads[key] = load
			}
		}
	}
	l.loads = loads
}

// measured returns the task's report if its holder has measured its load, or else nil. The caller holds mu.
func (l *Leader) measured(p *pb.Placement) *pb.TaskReport {
	if s := l.sessions[p.Holder]; s.present() {
		if report := s.tasks[keyOf(p.Task)]; report != nil && report.Load != nil {
			return report
		}
	}
	return nil
}

// add completes a task with where it is.
func (v *view) add(p *pb.Placement, task schedule.Task) {
	task.Holder, task.Releasing, task.Target = v.numbers[p.Holder], p.ReleaseIndex != 0, v.numbers[p.Target]
	if v.released[p] {
		task.Holder, task.Releasing = schedule.None, false
	}
	for _, standby := range p.Standbys {
		task.Standbys = append(task.Standbys, v.numbers[standby])
	}
	v.Tasks, v.placements = append(v.Tasks, task), append(v.placements, p)
}

func (v *view) name(worker int) string {
	if worker == schedule.None {
		return ""
	}
	return v.incarnations[worker]
}

func provisioned(run *pb.Run, query *pb.Query) bool { return query.Generation < run.ProvisionedBelow }

func stateful(fragment *pb.Fragment) bool {
	return slices.ContainsFunc(fragment.Nodes, func(n *pb.Node) bool {
		return n.FirstStore != 0 && n.GetAggregate().GetPhase() != pb.Aggregate_PHASE_PARTIAL
	})
}
