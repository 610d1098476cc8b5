package headless

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/compile"
	"github.com/sluice-sql/sluice/coordinator/ddl"
	"github.com/sluice-sql/sluice/coordinator/deploy"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/manifest"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// inFlight is how long a record may take to reach Kafka once its writer has given up or died.
const inFlight = 2 * time.Second

// writeRow carries out a step that inserts a row, unless another coordinator has.
func (r *Runner) writeRow(ctx context.Context, step *manifest.Step, report deploy.Reporter) error {
	if err := r.Deployer.AwaitRebuilds(ctx, step, report); err != nil {
		return err
	}
	state, err := r.settlePending(ctx)
	if err != nil || step.RowWritten(state.Catalog) {
		return err
	}
	action, err := r.Compiler.Compile(ctx, compile.Statement{Statement: step.Statement, Session: step.Session}, state)
	if err == nil {
		err = r.insertOnce(ctx, state, &pb.ScriptStep{Digest: step.RowDigest()}, action.(*plan.Insert))
	}
	if err != nil {
		return deploy.Locate(ctx, step.Entry, err)
	}
	return nil
}

// settlePending returns a state in which a row that is still pending is known not to have been written.
func (r *Runner) settlePending(ctx context.Context) (*metastore.State, error) {
	for {
		state, err := r.Catalog.Read(ctx)
		if err != nil || len(state.Catalog.Script) == 0 {
			return state, err
		}
		last := state.Catalog.Script[len(state.Catalog.Script)-1]
		if last.Pending == nil {
			return state, nil
		}
		written, err := r.awaitRecord(ctx, state, last.Pending)
		switch {
		case err == nil && written:
			_, err = r.commitStep(ctx, state.Catalog.Revision, &pb.ScriptStep{Digest: last.Digest})
		case err == nil:
			return state, nil
		}
		if err != nil && (status.Code(err) != codes.Aborted || ctx.Err() != nil) {
			return nil, err
		}
	}
}

// insertOnce runs an INSERT ... VALUES of the queries file. Raft and Kafka share no transaction,
// so the step is first stored as pending, with where its record will be. Whoever finds it
// pending, after a crash or on another coordinator, looks there before it writes.
func (r *Runner) insertOnce(ctx context.Context, state *metastore.State, step *pb.ScriptStep, insert *plan.Insert) error {
	w, err := r.Ingest.NewWriter(ctx, insert.Topic)
	if err != nil {
		return err
	}
	defer w.Close()
	records, err := r.Ingest.Records(ctx, w, insert)
	if err != nil {
		return err
	}
	ends, err := r.Kafka.EndOffsets(ctx, w.Topic())
	if err != nil {
		return err
	}
	record := &records[0]
	pending := &pb.ScriptStep_Record{Topic: insert.Topic.Name, Partition: record.Partition, Offset: ends[record.Partition], Digest: recordDigest(record)}
	revision, err := r.commitStep(ctx, state.Catalog.Revision, &pb.ScriptStep{Digest: step.Digest, Pending: pending})
	if err != nil {
		return err
	}
	// The end of the context cancels a record that has not been sent.
	writing, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := w.Send(writing, records).Wait(ctx); err != nil {
		return err
	}
	_, err = r.commitStep(ctx, revision, step)
	return err
}

// commitStep returns the revision that follows base.
func (r *Runner) commitStep(ctx context.Context, base uint64, step *pb.ScriptStep) (uint64, error) {
	_, err := r.Catalog.Commit(ctx, []byte(rand.Text()), "", &plan.Change{Catalog: &pb.CatalogChange{BaseRevision: base, ScriptStep: step}})
	return base + 1, err
}

func recordDigest(r *kafka.TopicRecord) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %q %q", r.Timestamp.UnixMilli(), r.Key, r.Value))
	return sum[:16]
}

// awaitRecord says whether a pending record is in Kafka, or gives ddl.ErrCatalogChanged once another coordinator has decided that.
func (r *Runner) awaitRecord(ctx context.Context, state *metastore.State, pending *pb.ScriptStep_Record) (bool, error) {
	topic, err := r.Kafka.ExistingTopic(ctx, pending.Topic)
	if err != nil {
		return false, err
	}
	reader, err := r.Settings.NewTopicReader(kafka.TopicRead{
		Topic: pending.Topic, Start: map[int32]int64{pending.Partition: pending.Offset}, Uncommitted: true, Markers: true,
	})
	if err != nil {
		return false, err
	}
	defer reader.Close()
	isPending := func(record *kafka.TopicRecord) bool { return bytes.Equal(recordDigest(record), pending.Digest) }
	abandonedAfter := inFlight
	if len(r.Store.Members()) > 1 {
		abandonedAfter += kafka.TopicWriteTimeout // Another coordinator may be writing it now.
	}
	// Once the writer has had its time, all up to the partition's end must still be read.
	next, end := pending.Offset, int64(-1)
	for start := time.Now(); end < 0 || next < end; {
		polling, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		records, _ := reader.Poll(polling) // A poll that times out is an error, and is tried again.
		cancel()
		switch {
		case slices.ContainsFunc(records, isPending):
			return true, nil
		case ctx.Err() != nil, r.Store.State().Catalog.Revision != state.Catalog.Revision:
			return false, ddl.ErrCatalogChanged
		case len(records) > 0:
			next = records[len(records)-1].Offset + 1
		}
		if end < 0 && time.Since(start) > abandonedAfter {
			starts, ends, err := r.Kafka.OffsetRange(ctx, topic)
			if err != nil {
				return false, err
			}
			next, end = max(next, starts[pending.Partition]), ends[pending.Partition]
		}
	}
	return false, nil
}
