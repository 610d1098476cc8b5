package metastore

import (
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/plan"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// keptReceipts is how many later catalog changes a retry may be overtaken by and still be known.
const keptReceipts = 4096

// apply returns the state after a command. It is deterministic and leaves last untouched.
// A command that is refused, with a gRPC status, changes nothing but the index.
func apply(last *pb.Metastore, index uint64, command *pb.Command) (*pb.Metastore, error) {
	d := newDraft(last, index)
	if err := d.apply(command); err != nil {
		return newDraft(last, index).Metastore, err
	}
	return d.Metastore, nil
}

func (d draft) apply(command *pb.Command) error {
	switch c := command.Kind.(type) {
	case *pb.Command_Initialize_:
		if d.ServiceId == "" {
			d.ServiceId = c.Initialize.GetServiceId()
		}
	case *pb.Command_ChangeCatalog_:
		return d.changeCatalog(c.ChangeCatalog)
	case *pb.Command_Register_:
		return d.register(c.Register.GetWorker())
	case *pb.Command_Confirm_:
		return d.confirm(c.Confirm)
	case *pb.Command_Drain:
		if d.live(c.Drain) {
			w := d.editWorker(c.Drain)
			w.Draining, w.TasksIndex = true, d.Index
		}
	case *pb.Command_Revoke:
		d.revoke(c.Revoke)
	case *pb.Command_Fenced:
		d.fenced(c.Fenced)
	case *pb.Command_Place_:
		for _, step := range c.Place.GetSteps() {
			d.place(step)
		}
	case *pb.Command_Provisioned_:
		if uid := c.Provisioned.GetQueryUid(); d.Runs[uid] != nil {
			run := d.editRun(uid)
			run.ProvisionedBelow = max(run.ProvisionedBelow, c.Provisioned.Generation+1)
		}
	case *pb.Command_Fail_:
		d.fail(c.Fail)
	case *pb.Command_Forget:
		if run := d.Runs[c.Forget]; run.GetDropped() && Stopped(run) {
			delete(d.Runs, c.Forget)
		}
	case *pb.Command_Deleted:
		d.Deletions = slices.DeleteFunc(slices.Clone(d.Deletions), func(x *pb.Deletion) bool { return x.Index == c.Deleted })
	case *pb.Command_Restore_:
		return d.restore(c.Restore.GetBackup(), c.Restore.GetKey())
	case *pb.Command_RestoreFenced:
		if d.RestoreIndex == c.RestoreFenced {
			d.RestoreIndex = 0
		}
	default:
		return status.Error(codes.InvalidArgument, "the command is empty")
	}
	return nil
}

func (d draft) changeCatalog(c *pb.Command_ChangeCatalog) error {
	if c.GetChange() == nil || len(c.GetReceipt().GetKey()) == 0 {
		return status.Error(codes.InvalidArgument, "a catalog change needs a receipt key")
	}
	if findReceipt(d.Metastore, c.Receipt.Key) != nil {
		return nil
	}
	if c.Change.BaseRevision != d.Catalog.GetRevision() {
		return status.Error(codes.Aborted, "another statement changed the catalog first")
	}
	catalog, err := plan.Apply(d.Catalog, c.Change)
	if err != nil {
		return status.Error(codes.FailedPrecondition, err.Error())
	}
	if len(c.Change.PutQueries)+len(c.Change.DropQueries) > 0 {
		d.syncRuns(queriesByUID(d.Catalog), queriesByUID(catalog))
	}
	d.Catalog = catalog
	if len(c.DeleteTopics)+len(c.DeleteSubjects) > 0 {
		d.Deletions = append(d.Deletions, &pb.Deletion{Index: d.Index, Topics: c.DeleteTopics, Subjects: c.DeleteSubjects})
	}
	receipt := &pb.Receipt{Key: c.Receipt.Key, Message: c.Receipt.Message, QueryId: c.Receipt.QueryId, CommandId: c.Receipt.CommandId, Revision: catalog.Revision}
	d.Receipts = keepLast(d.Receipts, receipt, keptReceipts)
	return nil
}

// syncRuns stops the tasks of queries that are gone, and adds those of new and replaced ones.
func (d draft) syncRuns(before, after map[string]*pb.Query) {
	d.QueriesIndex = d.Index
	for uid := range before {
		if after[uid] == nil {
			d.editRun(uid).Dropped = true
			d.stop(uid)
		}
	}
	for uid, query := range after {
		switch old := before[uid]; {
		case old == nil:
			d.Runs[uid] = &pb.Run{QueryId: query.Id}
		case old.Generation == query.Generation:
			continue
		}
		run := d.editRun(uid)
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

func (d draft) fail(c *pb.Command_Fail) {
	if query := queriesByUID(d.Catalog)[c.GetQueryUid()]; query != nil && query.Generation == c.Generation {
		d.editRun(query.Uid).Failure = c.Reason
		d.stop(query.Uid)
	}
}

// restore takes a backup's catalog. Every worker of this cluster is revoked, and nothing is
// granted until the leader has also fenced the workers of the cluster that made the backup.
// The backup's Deletions are left out: they may since have been done, and their names taken by new topics.
func (d draft) restore(backup *pb.Metastore, key []byte) error {
	if backup.GetServiceId() != d.ServiceId {
		return status.Errorf(codes.FailedPrecondition, "the backup is of service id %q, and this cluster's is %q", backup.GetServiceId(), d.ServiceId)
	}
	if findReceipt(d.Metastore, key) != nil {
		return nil
	}
	if len(d.Runs) > 0 {
		return status.Error(codes.FailedPrecondition, "the cluster has queries: restore into a new cluster, or drop them first")
	}
	// The revision keeps rising, so that no statement checked against the old catalog applies.
	catalog := backup.GetCatalog()
	d.Catalog = &pb.Catalog{
		Sources:         catalog.GetSources(),
		Queries:         catalog.GetQueries(),
		Types:           catalog.GetTypes(),
		Properties:      catalog.GetProperties(),
		Script:          catalog.GetScript(),
		NextQueryNumber: catalog.GetNextQueryNumber(),
		Revision:        max(catalog.GetRevision(), d.Catalog.GetRevision()) + 1,
	}
	d.syncRuns(nil, queriesByUID(d.Catalog))
	for uid, run := range d.Runs {
		run.ProvisionedBelow, run.Failure = backup.Runs[uid].GetProvisionedBelow(), backup.Runs[uid].GetFailure()
	}
	for uid, run := range backup.Runs {
		if run.GetDropped() && d.Runs[uid] == nil {
			d.Runs[uid] = &pb.Run{QueryId: run.QueryId, Dropped: true}
		}
	}
	for incarnation := range d.Workers {
		d.revoke(incarnation)
	}
	d.Receipts = keepLast(d.Receipts, &pb.Receipt{Key: key}, keptReceipts)
	d.RestoreIndex = d.Index
	return nil
}
