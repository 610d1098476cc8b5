package task

import (
	"bytes"
	"errors"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/chain"
	"github.com/sluice-sql/sluice/worker/state"
)

// A task goes past lost input only when it is built, and only as far as its query's pb.InputSkip allows.
// The note of what was lost commits with the new position.

// sourceError is a failure to read the topic of a Scan.
type sourceError struct{ error }

func (e sourceError) Unwrap() error { return e.error }

// AtSource reports whether a task's error came from reading a source topic, and not one of Sluice's own.
func AtSource(err error) bool { return errors.As(err, new(sourceError)) }

// skipIsNew reports whether the query has been told to skip since the checkpoint.
// A catalog from a backup may have an older skip, which would take the task back to a topic that is gone.
func (t *Task) skipIsNew(checkpoint *pb.Checkpoint) bool {
	return t.cfg.Query.Skip.GetTime() > checkpoint.SkippedAt
}

// beginSkip comes before the inputs are opened. It notes the partitions which the task had read and a recreated topic lacks.
func (t *Task) beginSkip(checkpoint *pb.Checkpoint) {
	t.skippedAt, t.problems.Lost = max(checkpoint.SkippedAt, t.cfg.Query.Skip.GetTime()), checkpoint.LostInput
	if !t.skipIsNew(checkpoint) {
		return
	}
	t.problems.Lost = slices.Clone(t.problems.Lost[max(len(t.problems.Lost)-limits.LostInputs, 0):])
	for _, saved := range checkpoint.Inputs {
		topic, partition := findNode(t.plan, saved.Node).GetScan().GetTopic(), t.partitionOf(saved)
		if topic != nil && partition >= topic.Partitions {
			t.noteLoss(&pb.LostInput{Topic: topic.Name, Partition: partition, From: saved.Offset, Recreated: true})
		}
	}
}

// resumeAt returns where the task goes on in a partition of a Scan.
func (t *Task) resumeAt(checkpoint *pb.Checkpoint, scan *pb.Node, partition int32) (*pb.InputCheckpoint, error) {
	at, skips := t.saved(checkpoint, scan, partition), t.cfg.Query.Skip.GetFirst()
	i := slices.IndexFunc(skips, func(p *pb.StartPosition) bool { return p.Node == scan.Id })
	switch {
	case at == nil && i >= 0 && checkpoint.SkippedAt != 0:
		// The partition has been added since a skip, and the query's start may be that of an earlier topic's.
		return &pb.InputCheckpoint{TopicId: skips[i].TopicId, Offset: record.Earliest}, nil
	case at == nil:
		at = startIn(t.cfg.Query.Start, scan, partition)
	case !t.skipIsNew(checkpoint):
		return at, nil
	}
	if i < 0 {
		return at, nil
	}
	first := startIn(skips, scan, partition)
	recreated := len(at.TopicId) > 0 && !bytes.Equal(at.TopicId, first.TopicId)
	loss := &pb.LostInput{Topic: scan.GetScan().Topic.Name, Partition: partition, From: at.Offset, To: first.Offset, Recreated: recreated}
	// A partition that was added later has no offset, and starts wherever it begins.
	if at.Offset >= 0 && first.Offset >= 0 && (recreated || at.Offset < first.Offset) {
		t.noteLoss(loss)
	} else if !recreated {
		return at, nil
	}
	first.PartitionTime, first.Chain = at.PartitionTime, at.Chain
	return first, chain.Skip(first, t.cfg.State.Store(state.OwnStore), scan.Id, partition, recreated)
}

func (t *Task) noteLoss(loss *pb.LostInput) {
	loss.SkippedAt = t.skippedAt
	t.problems.Lost = append(t.problems.Lost, loss)
}

// hasSkipped reports whether a sender has said anything since the query's last skip.
// Before that it may have called itself idle at an offset of a topic that has since been created again.
func (q *senderQueue) hasSkipped() bool { return q.sender.Progress().GetSkippedAt() >= q.in.skippedAt }
