package metastore

import (
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// The commands in this file keep one writer per task. A task leaves its holder in only two ways:
// the holder is told to release it and says that it has, or the holder is revoked and then fenced.
// Only a task with no holder can be granted.

// keptRetired is how many fenced incarnations are remembered.
const keptRetired = 4096

// ErrRevoked tells a worker to drop its tasks and start again as a new incarnation.
var ErrRevoked = status.Error(codes.FailedPrecondition, "this incarnation of the worker has been revoked")

func (u update) register(w *pb.Worker) error {
	switch {
	case w.GetIncarnation() == "" || w.GetWorkerId() == "":
		return status.Error(codes.InvalidArgument, "a worker needs an id and an incarnation")
	case u.live(w.Incarnation):
		return nil
	case u.Workers[w.Incarnation] != nil || slices.Contains(u.Retired, w.Incarnation):
		return ErrRevoked
	}
	for incarnation, earlier := range u.Workers {
		if earlier.WorkerId == w.WorkerId {
			u.revoke(incarnation)
		}
	}
	w = proto.CloneOf(w)
	w.TasksIndex = u.Index
	u.Workers[w.Incarnation] = w
	return nil
}

func (u update) confirm(c *pb.Command_Confirm) error {
	if !u.live(c.GetIncarnation()) {
		return ErrRevoked
	}
	if !slices.Contains(u.Workers[c.Incarnation].TransactionalIds, c.TransactionalId) {
		w := u.editWorker(c.Incarnation)
		w.TransactionalIds = append(w.TransactionalIds, c.TransactionalId)
	}
	return nil
}

func (u update) revoke(incarnation string) {
	if u.live(incarnation) {
		u.editWorker(incarnation).Revoked = true
	}
}

func (u update) fenced(incarnation string) {
	if !u.Workers[incarnation].GetRevoked() {
		return
	}
	delete(u.Workers, incarnation)
	u.Retired = keepLast(u.Retired, incarnation, keptRetired)
	for uid, run := range u.Runs {
		for i, p := range run.Tasks {
			if p.Holder != incarnation && p.Target != incarnation && !slices.Contains(p.Standbys, incarnation) {
				continue
			}
			u.editTask(uid, i, func(p *pb.Placement) {
				if p.Holder == incarnation {
					p.Holder, p.ReleaseIndex = "", 0
				}
				u.follow(p, p.Target, p.Standbys)
			})
		}
	}
}

func (u update) place(step *pb.PlacementStep) {
	uid := step.GetTask().GetQueryUid()
	run := u.Runs[uid]
	i, found := findTask(run, step.GetTask())
	if !found {
		return
	}
	u.editTask(uid, i, func(p *pb.Placement) {
		if step.Released != 0 && step.Released == p.ReleaseIndex {
			p.Holder, p.ReleaseIndex = "", 0
		}
		if !Placeable(run) || u.RestoreIndex != 0 {
			return
		}
		if p.Holder == "" && u.live(step.Grant) {
			p.Holder = step.Grant
		}
		if step.Release {
			u.release(p)
		}
		u.follow(p, step.Target, step.Standbys)
	})
}

// stop tells every worker to leave the query's tasks.
func (u update) stop(uid string) {
	for i := range u.Runs[uid].Tasks {
		u.editTask(uid, i, func(p *pb.Placement) {
			u.release(p)
			u.follow(p, "", nil)
		})
	}
}

func (u update) release(p *pb.Placement) {
	if p.Holder != "" && p.ReleaseIndex == 0 {
		p.ReleaseIndex = u.Index
	}
}

// follow sets a task's target and standbys, leaving out its holder and any worker that is not live.
func (u update) follow(p *pb.Placement, target string, standbys []string) {
	unfit := func(incarnation string) bool { return incarnation == p.Holder || !u.live(incarnation) }
	p.Target, p.Standbys = target, slices.DeleteFunc(slices.Clone(standbys), unfit)
	if unfit(target) {
		p.Target = ""
	}
}

// Placeable says that the run's tasks may be given to workers.
func Placeable(run *pb.Run) bool { return !run.Dropped && run.Failure == "" && !run.Suspended }

// Stopped says that no worker may write for any of the run's tasks.
func Stopped(run *pb.Run) bool {
	return !slices.ContainsFunc(run.GetTasks(), func(p *pb.Placement) bool { return p.Holder != "" })
}
