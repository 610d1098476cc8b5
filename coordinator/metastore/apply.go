package metastore

import (
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/message"
	"github.com/sluice-sql/sluice/plan"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// keptReceipts is how many later catalog changes a retry may be overtaken by and still be known.
const keptReceipts = 4096

// apply returns the state after a command. It is deterministic and leaves last untouched.
// A command that is refused, with a gRPC status, changes nothing but the index and the version.
func apply(last *pb.Metastore, index uint64, command *pb.Command) (*pb.Metastore, error) {
	u := newUpdate(last, index, command.Version)
	if err := u.apply(command); err != nil {
		return newUpdate(last, index, command.Version).Metastore, err
	}
	return u.Metastore, nil
}

func (u update) apply(command *pb.Command) error {
	switch c := command.Kind.(type) {
	case *pb.Command_Initialize_:
		if u.ServiceId == "" {
			u.ServiceId = c.Initialize.GetServiceId()
		}
	case *pb.Command_ChangeCatalog_:
		return u.changeCatalog(c.ChangeCatalog)
	case *pb.Command_Register_:
		return u.register(c.Register.GetWorker())
	case *pb.Command_Confirm_:
		return u.confirm(c.Confirm)
	case *pb.Command_Drain:
		if u.live(c.Drain) {
			w := u.editWorker(c.Drain)
			w.Draining, w.TasksIndex = true, u.Index
		}
	case *pb.Command_Revoke:
		u.revoke(c.Revoke)
	case *pb.Command_Fenced:
		u.fenced(c.Fenced)
	case *pb.Command_Place_:
		for _, step := range c.Place.GetSteps() {
			u.place(step)
		}
	case *pb.Command_Provisioned_:
		if uid := c.Provisioned.GetQueryUid(); u.Runs[uid] != nil {
			run := u.editRun(uid)
			run.ProvisionedBelow = max(run.ProvisionedBelow, c.Provisioned.Generation+1)
			u.noteProgressTopic(uid)
		}
	case *pb.Command_Fail_:
		u.fail(c.Fail)
	case *pb.Command_Forget:
		if run := u.Runs[c.Forget]; run.GetDropped() && Stopped(run) {
			delete(u.Runs, c.Forget)
		}
	case *pb.Command_Deleted:
		u.Deletions = slices.DeleteFunc(slices.Clone(u.Deletions), func(x *pb.Deletion) bool { return x.Index == c.Deleted })
	case *pb.Command_Restore_:
		return u.restore(c.Restore.GetBackup(), c.Restore.GetKey())
	case *pb.Command_RestoreFenced:
		if u.RestoreIndex == c.RestoreFenced {
			u.RestoreIndex = 0
		}
	default:
		return status.Error(codes.InvalidArgument, "the command is empty")
	}
	return nil
}

func (u update) changeCatalog(c *pb.Command_ChangeCatalog) error {
	if c.GetChange() == nil || len(c.GetReceipt().GetKey()) == 0 {
		return status.Error(codes.InvalidArgument, "a catalog change needs a receipt key")
	}
	if findReceipt(u.Metastore, c.Receipt.Key) != nil {
		return nil
	}
	if c.Change.BaseRevision != u.Catalog.GetRevision() {
		return status.Error(codes.Aborted, "another statement changed the catalog first")
	}
	catalog, err := plan.Apply(u.Catalog, c.Change)
	if err != nil {
		return status.Error(codes.FailedPrecondition, err.Error())
	}
	if len(c.Change.PutQueries)+len(c.Change.DropQueries) > 0 {
		u.syncRuns(queriesByUID(u.Catalog), queriesByUID(catalog))
	}
	// Replicas of the first version do not know this field, and all must have the same state.
	maps.DeleteFunc(catalog.WrittenTopics, func(topic string, _ []byte) bool {
		return u.Version == firstVersion || slices.Contains(c.DeleteTopics, topic)
	})
	u.Catalog = catalog
	topics := slices.Concat(c.DeleteTopics, u.syncProgressTopics())
	if len(topics)+len(c.DeleteSubjects) > 0 {
		u.Deletions = append(u.Deletions, &pb.Deletion{Index: u.Index, Topics: topics, Subjects: c.DeleteSubjects})
	}
	receipt := proto.CloneOf(c.Receipt)
	receipt.Revision = catalog.Revision
	u.Receipts = keepLast(u.Receipts, receipt, keptReceipts)
	return nil
}

// syncRuns stops the tasks of queries that are gone, and adds those of new and replaced ones.
func (u update) syncRuns(before, after map[string]*pb.Query) {
	u.QueriesIndex = u.Index
	for uid := range before {
		if after[uid] == nil {
			u.editRun(uid).Dropped = true
			u.stop(uid)
		}
	}
	for uid, query := range after {
		old := before[uid]
		if old == nil {
			u.Runs[uid] = &pb.Run{QueryId: query.Id}
		}
		if u.Runs[uid].Suspended != suspended(query) {
			if u.editRun(uid).Suspended = suspended(query); suspended(query) {
				u.stop(uid)
			}
		}
		if old != nil && old.Generation == query.Generation {
			continue
		}
		run := u.editRun(uid)
		run.Failure = ""
		for _, fragment := range query.Plan.GetFragments() {
			for partition := range fragment.Partitions {
				id := &pb.TaskId{QueryUid: uid, Fragment: fragment.Id, Partition: partition}
				if i, found := findTask(run, id); !found {
					run.Tasks = slices.Insert(run.Tasks, i, &pb.Placement{Task: id})
				}
			}
		}
	}
}

func (u update) fail(c *pb.Command_Fail) {
	if query := queriesByUID(u.Catalog)[c.GetQueryUid()]; query != nil && query.Generation == c.Generation {
		u.editRun(query.Uid).Failure = c.Reason
		u.stop(query.Uid)
	}
}

// restore takes a backup's catalog. Every worker of this cluster is revoked, and nothing is
// granted until the leader has also fenced the workers of the cluster that made the backup.
// The backup's Deletions are left out: they may since have been done, and their names taken by new topics.
func (u update) restore(backup *pb.Metastore, key []byte) error {
	if backup.GetServiceId() != u.ServiceId {
		return status.Errorf(codes.FailedPrecondition, "the backup is of service id %q, and this cluster's is %q", backup.GetServiceId(), u.ServiceId)
	}
	if findReceipt(u.Metastore, key) != nil {
		return nil
	}
	if len(u.Runs) > 0 {
		return status.Error(codes.FailedPrecondition, "the cluster has queries: restore into a new cluster, or drop them first")
	}
	// The revision keeps rising, so that no statement checked against the old catalog applies.
	catalog := message.ShallowCopy(backup.GetCatalog())
	catalog.Revision = max(catalog.Revision, u.Catalog.GetRevision()) + 1
	catalog.Queries = maps.Clone(catalog.Queries)
	for id, query := range catalog.Queries {
		if query.Rebuild.GetPhase() != pb.Rebuild_PHASE_UNSPECIFIED {
			catalog.Queries[id] = proto.CloneOf(query)
			catalog.Queries[id].Rebuild.Phase = pb.Rebuild_PHASE_RESTORED
		}
	}
	u.Catalog, u.ProgressTopics = catalog, backup.GetProgressTopics()
	queries := queriesByUID(catalog)
	u.syncRuns(nil, queries)
	for uid, saved := range backup.Runs {
		if saved.GetDropped() || queries[uid] != nil {
			run := message.ShallowCopy(saved)
			run.Tasks, run.Suspended = u.Runs[uid].GetTasks(), u.Runs[uid].GetSuspended()
			u.Runs[uid] = run
		}
	}
	for incarnation := range u.Workers {
		u.revoke(incarnation)
	}
	u.Receipts = keepLast(u.Receipts, &pb.Receipt{Key: key}, keptReceipts)
	u.RestoreIndex = u.Index
	return nil
}
