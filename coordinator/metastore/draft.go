package metastore

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// draft is the next state while a command builds it. It shares all that the command
// leaves alone with the last state, so nothing may be changed in place but what the
// edit methods return.
type draft struct {
	*pb.Metastore
	last *pb.Metastore
}

func newDraft(last *pb.Metastore, index uint64) draft {
	next := &pb.Metastore{
		Version:      Version,
		Index:        index,
		ServiceId:    last.ServiceId,
		Catalog:      last.Catalog,
		QueriesIndex: last.QueriesIndex,
		Workers:      make(map[string]*pb.Worker, len(last.Workers)),
		Retired:      slices.Clip(last.Retired),
		Runs:         make(map[string]*pb.Run, len(last.Runs)),
		Deletions:    slices.Clip(last.Deletions),
		Receipts:     slices.Clip(last.Receipts),
		RestoreIndex: last.RestoreIndex,
	}
	maps.Copy(next.Workers, last.Workers)
	maps.Copy(next.Runs, last.Runs)
	return draft{Metastore: next, last: last}
}

// editWorker returns a registered worker, to be changed.
func (d draft) editWorker(incarnation string) *pb.Worker {
	if w := d.Workers[incarnation]; w == d.last.Workers[incarnation] {
		d.Workers[incarnation] = proto.CloneOf(w)
	}
	return d.Workers[incarnation]
}

// editRun returns an existing run, to be changed. Its placements are still shared.
func (d draft) editRun(uid string) *pb.Run {
	if r := d.Runs[uid]; r == d.last.Runs[uid] {
		d.Runs[uid] = &pb.Run{
			QueryId:          r.QueryId,
			ProvisionedBelow: r.ProvisionedBelow,
			Tasks:            slices.Clone(r.Tasks),
			Dropped:          r.Dropped,
			Failure:          r.Failure,
		}
	}
	return d.Runs[uid]
}

// editTask changes one placement, and notes that the workers it names, before or after, have news.
func (d draft) editTask(uid string, i int, change func(*pb.Placement)) {
	run := d.editRun(uid)
	before := run.Tasks[i]
	after := &pb.Placement{Task: before.Task, Holder: before.Holder, ReleaseIndex: before.ReleaseIndex, Target: before.Target, Standbys: before.Standbys}
	change(after)
	run.Tasks[i] = after
	for _, incarnation := range slices.Concat(Followers(before), Followers(after), []string{before.Holder, after.Holder}) {
		if d.Workers[incarnation] != nil {
			d.editWorker(incarnation).TasksIndex = d.Index
		}
	}
}

// live says whether the incarnation is registered and not revoked.
func (d draft) live(incarnation string) bool {
	w := d.Workers[incarnation]
	return w != nil && !w.Revoked
}

// keepLast appends to a list that forgets its oldest entries.
func keepLast[T any](list []T, entry T, limit int) []T {
	return append(list[max(0, len(list)+1-limit):], entry)
}
