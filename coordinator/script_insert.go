package coordinator

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/plan"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// inFlight is how long a record may take to reach Kafka once its writer has given up or died.
const inFlight = 2 * time.Second

// insertOnce runs an INSERT ... VALUES of the queries file. Raft and Kafka share no transaction,
// so the step is first stored as pending, with where its record will be. Whoever finds it
// pending, after a crash or on another coordinator, looks there before it writes.
func (c *Coordinator) insertOnce(ctx context.Context, state *metastore.State, step *pb.ScriptStep, insert *plan.Insert) error {
	w, err := c.newWriter(ctx, insert.Topic)
	if err != nil {
		return err
	}
	defer w.close()
	records, err := w.encode(insert.Batch)
	if err != nil {
		return err
	}
	ends, err := c.kafka.EndOffsets(ctx, w.producer.topic)
	if err != nil {
		return err
	}
	record := &records[0]
	pending := &pb.ScriptStep_Record{Topic: insert.Topic.Name, Partition: record.Partition, Offset: ends[record.Partition], Digest: recordDigest(record)}
	revision, err := c.commitStep(ctx, state.Catalog.Revision, &pb.ScriptStep{Digest: step.Digest, Pending: pending})
	if err != nil {
		return err
	}
	// The end of the context takes back a record that has not left.
	writing, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := w.send(writing, records).wait(ctx); err != nil {
		return err
	}
	_, err = c.commitStep(ctx, revision, step)
	return err
}

// commitStep returns the revision that follows base.
func (c *Coordinator) commitStep(ctx context.Context, base uint64, step *pb.ScriptStep) (uint64, error) {
	_, err := c.commitChange(ctx, []byte(rand.Text()), "", &plan.Change{Catalog: &pb.CatalogChange{BaseRevision: base, ScriptStep: step}})
	return base + 1, err
}

func recordDigest(r *kgo.Record) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %q %q", r.Timestamp.UnixMilli(), r.Key, r.Value))
	return sum[:16]
}

// awaitRecord says whether a pending record is in Kafka, or gives errOvertaken once another coordinator has settled that.
func (c *Coordinator) awaitRecord(ctx context.Context, state *metastore.State, pending *pb.ScriptStep_Record) (bool, error) {
	topic, err := c.existingTopic(ctx, pending.Topic)
	if err != nil {
		return false, err
	}
	client, err := c.config.Kafka.NewClient(kgo.KeepControlRecords(),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{pending.Topic: {pending.Partition: kgo.NewOffset().At(pending.Offset)}}))
	if err != nil {
		return false, err
	}
	defer client.Close()
	isPending := func(r *kgo.Record) bool { return bytes.Equal(recordDigest(r), pending.Digest) }
	abandonedAfter := inFlight
	if len(c.store.Members()) > 1 {
		abandonedAfter += writeTimeout // Another coordinator may be writing it now.
	}
	// Once the writer has had its time, all up to the partition's end must still be read.
	next, end := pending.Offset, int64(-1)
	for start := time.Now(); end < 0 || next < end; {
		polling, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		records := client.PollFetches(polling).Records()
		cancel()
		switch {
		case slices.ContainsFunc(records, isPending):
			return true, nil
		case ctx.Err() != nil, c.store.State().Catalog.Revision != state.Catalog.Revision:
			return false, errOvertaken
		case len(records) > 0:
			next = records[len(records)-1].Offset + 1
		}
		if end < 0 && time.Since(start) > abandonedAfter {
			starts, err := c.kafka.StartOffsets(ctx, topic)
			if err != nil {
				return false, err
			}
			ends, err := c.kafka.EndOffsets(ctx, topic)
			if err != nil {
				return false, err
			}
			next, end = max(next, starts[pending.Partition]), ends[pending.Partition]
		}
	}
	return false, nil
}
