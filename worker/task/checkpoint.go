package task

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// The checkpoint is a pb.Checkpoint under this key of the task's own store. Its version is that of the task's state.
const checkpointKey = "checkpoint"

func (t *Task) loadCheckpoint() (*pb.Checkpoint, error) {
	checkpoint := new(pb.Checkpoint)
	stored, _ := t.cfg.State.Store(state.OwnStore).Get([]byte(checkpointKey))
	if err := proto.Unmarshal(stored, checkpoint); err != nil {
		return nil, fmt.Errorf("the task's checkpoint is corrupt: %w", err)
	}
	if checkpoint.Version > state.Version {
		return nil, fmt.Errorf("the task's checkpoint has version %d and this Sluice reads version %d: upgrade this worker", checkpoint.Version, state.Version)
	}
	t.cfg.State.RaiseVersion(checkpoint.Version)
	return checkpoint, t.cfg.State.Err()
}

func (t *Task) saveCheckpoint() error {
	checkpoint := &pb.Checkpoint{Version: t.cfg.State.Version(), Time: t.merger.time}
	checkpoint.Drops, checkpoint.ValueErrors, checkpoint.WasIdle = t.problems.Drops, t.problems.ValueErrors, t.wasIdle
	checkpoint.SkippedAt, checkpoint.LostInput = t.skippedAt, t.problems.Lost
	for _, in := range t.inputs {
		c := in.checkpoint()
		c.Node = in.leaf().node.Id
		if partition := in.leaf().partition.Index; partition != t.cfg.Partition {
			c.Partition = &partition
		}
		checkpoint.Inputs = append(checkpoint.Inputs, c)
	}
	if err := t.noteTakeover(checkpoint); err != nil {
		return err
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(checkpoint)
	t.cfg.State.Store(state.OwnStore).Put([]byte(checkpointKey), encoded)
	return err
}

func (t *Task) openInputs(checkpoint *pb.Checkpoint) error {
	leaves := t.pipeline.Leaves()
	t.batches = slices.Grow(t.batches, len(leaves))[:len(leaves)]
	watch := t.watched()
	t.beginSkip(checkpoint)
	for i, node := range leaves {
		base := leaf{node: node, index: i, trails: t.trails(node)}
		topic := node.GetScan().GetTopic()
		if topic == nil {
			t.inputs = append(t.inputs, t.openShuffle(base, t.saved(checkpoint, node, t.cfg.Partition), watch))
			continue
		}
		// There are none if the topic has fewer partitions than another input of the fragment.
		for _, partition := range scannedPartitions(topic, t.fragment, t.cfg.Partition) {
			base.partition = record.Partition{Topic: topic.Name, Index: partition}
			start, err := t.resumeAt(checkpoint, node, partition)
			if err != nil {
				return err
			}
			in, err := t.openScan(base, start, watch)
			if err != nil {
				return fmt.Errorf("%s: %w", node.GetScan().Source, err)
			}
			t.inputs = append(t.inputs, in)
		}
	}
	return nil
}

// saved returns where a leaf had got to in a partition, or nil.
func (t *Task) saved(checkpoint *pb.Checkpoint, node *pb.Node, partition int32) *pb.InputCheckpoint {
	for _, c := range checkpoint.Inputs {
		if c.Node == node.Id && t.partitionOf(c) == partition {
			return c
		}
	}
	return nil
}

func (t *Task) partitionOf(c *pb.InputCheckpoint) int32 {
	return *cmp.Or(c.Partition, &t.cfg.Partition)
}

// startIn returns the place that a list of positions gives a partition of a Scan.
func startIn(positions []*pb.StartPosition, scan *pb.Node, partition int32) *pb.InputCheckpoint {
	start := &pb.InputCheckpoint{Offset: record.Earliest}
	for _, position := range positions {
		if position.Node != scan.Id {
			continue
		}
		start.TopicId = position.TopicId
		if int(partition) < len(position.Offsets) {
			start.Offset = position.Offsets[partition]
		}
	}
	return start
}
