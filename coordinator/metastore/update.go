package metastore

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/message"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// update is the next state while a command builds it. It shares all that the command
// leaves alone with the last state, so nothing may be changed in place but what the
// edit methods return.
type update struct {
	*pb.Metastore
	last *pb.Metastore
}

func newUpdate(last *pb.Metastore, index uint64, version uint32) update {
	next := message.ShallowCopy(last)
	next.Version, next.Index = max(last.Version, version), index
	next.Retired, next.Deletions, next.Receipts = slices.Clip(last.Retired), slices.Clip(last.Deletions), slices.Clip(last.Receipts)
	next.Workers, next.Runs = make(map[string]*pb.Worker, len(last.Workers)), make(map[string]*pb.Run, len(last.Runs))
	maps.Copy(next.Workers, last.Workers)
	maps.Copy(next.Runs, last.Runs)
	return update{Metastore: next, last: last}
}

// editWorker returns a registered worker, to be changed.
func (u update) editWorker(incarnation string) *pb.Worker {
	if w := u.Workers[incarnation]; w == u.last.Workers[incarnation] {
		u.Workers[incarnation] = proto.CloneOf(w)
	}
	return u.Workers[incarnation]
}

// editRun returns an existing run, to be changed. Its placements are still shared.
func (u update) editRun(uid string) *pb.Run {
	if r := u.Runs[uid]; r == u.last.Runs[uid] {
		u.Runs[uid] = message.ShallowCopy(r)
		u.Runs[uid].Tasks = slices.Clone(r.Tasks)
	}
	return u.Runs[uid]
}

// editTask changes one placement, and notes that the workers it names, before or after, have news.
func (u update) editTask(uid string, i int, change func(*pb.Placement)) {
	run := u.editRun(uid)
	before := run.Tasks[i]
	after := proto.CloneOf(before)
	change(after)
	run.Tasks[i] = after
	for _, incarnation := range slices.Concat(Followers(before), Followers(after), []string{before.Holder, after.Holder}) {
		if u.Workers[incarnation] != nil {
			u.editWorker(incarnation).TasksIndex = u.Index
		}
	}
}

// live says whether the incarnation is registered and not revoked.
func (u update) live(incarnation string) bool {
	w := u.Workers[incarnation]
	return w != nil && !w.Revoked
}

// keepLast appends to a list that forgets its oldest entries.
func keepLast[T any](list []T, entry T, limit int) []T {
	return append(list[max(0, len(list)+1-limit):], entry)
}
