package metastore

import (
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// The commands in this file keep one writer per task. A task leaves its holder in only two ways:
// the holder is told to release it and says that it has, or the holder is revoked and then fenced.
// Only a task with no holder can be granted.

// keptRetired is how many fenced incarnations are remembered.
const keptRetired = 4096

// ErrRevoked tells a worker to drop its tasks and start again as a new incarnation.
var ErrRevoked = status.Error(codes.FailedPrecondition, "this incarnation of the worker has been revoked")

func (d draft) register(w *pb.Worker) error {
	switch {
	case w.GetIncarnation() == "" || w.GetWorkerId() == "":
		return status.Error(codes.InvalidArgument, "a worker needs an id and an incarnation")
	case d.live(w.Incarnation):
		return nil
	case d.Workers[w.Incarnation] != nil || slices.Contains(d.Retired, w.Incarnation):
		return ErrRevoked
	}
	for incarnation, earlier := range d.Workers {
		if earlier.WorkerId == w.WorkerId {
			d.revoke(incarnation)
		}
	}
	d.Workers[w.Incarnation] = &pb.Worker{Incarnation: w.Incarnation, WorkerId: w.WorkerId, Address: w.Address, Zone: w.Zone, TasksIndex: d.Index}
	return nil
}

func (d draft) confirm(c *pb.Command_Confirm) error {
	if !d.live(c.GetIncarnation()) {
		return ErrRevoked
	}
	if !slices.Contains(d.Workers[c.Incarnation].TransactionalIds, c.TransactionalId) {
		w := d.editWorker(c.Incarnation)
		w.TransactionalIds = append(w.TransactionalIds, c.TransactionalId)
	}
	return nil
}

func (d draft) revoke(incarnation string) {
	if d.live(incarnation) {
		d.editWorker(incarnation).Revoked = true
	}
}

func (d draft) fenced(incarnation string) {
	if !d.Workers[incarnation].GetRevoked() {
		return
	}
	delete(d.Workers, incarnation)
	d.Retired = keepLast(d.Retired, incarnation, keptRetired)
	for uid, run := range d.Runs {
		for i, p := range run.Tasks {
			if p.Holder != incarnation && p.Target != incarnation && !slices.Contains(p.Standbys, incarnation) {
				continue
			}
			d.editTask(uid, i, func(p *pb.Placement) {
				if p.Holder == incarnation {
					p.Holder, p.ReleaseIndex = "", 0
				}
				d.follow(p, p.Target, p.Standbys)
			})
		}
	}
}

func (d draft) place(step *pb.PlacementStep) {
	uid := step.GetTask().GetQueryUid()
	run := d.Runs[uid]
	i, found := findTask(run, step.GetTask())
	if !found {
		return
	}
	d.editTask(uid, i, func(p *pb.Placement) {
		if step.Released != 0 && step.Released == p.ReleaseIndex {
			p.Holder, p.ReleaseIndex = "", 0
		}
		if run.Dropped || run.Failure != "" || d.RestoreIndex != 0 {
			return
		}
		if p.Holder == "" && d.live(step.Grant) {
			p.Holder = step.Grant
		}
		if step.Release {
			d.release(p)
		}
		d.follow(p, step.Target, step.Standbys)
	})
}

// stop tells every worker to leave the query's tasks.
func (d draft) stop(uid string) {
	for i := range d.Runs[uid].Tasks {
		d.editTask(uid, i, func(p *pb.Placement) {
			d.release(p)
			d.follow(p, "", nil)
		})
	}
}

func (d draft) release(p *pb.Placement) {
	if p.Holder != "" && p.ReleaseIndex == 0 {
		p.ReleaseIndex = d.Index
	}
}

// follow sets a task's target and standbys, leaving out its holder and any worker that is not live.
func (d draft) follow(p *pb.Placement, target string, standbys []string) {
	unfit := func(incarnation string) bool { return incarnation == p.Holder || !d.live(incarnation) }
	p.Target, p.Standbys = target, slices.DeleteFunc(slices.Clone(standbys), unfit)
	if unfit(target) {
		p.Target = ""
	}
}

// Stopped says that no worker may write for any of the run's tasks.
func Stopped(run *pb.Run) bool {
	return !slices.ContainsFunc(run.Tasks, func(p *pb.Placement) bool { return p.Holder != "" })
}
