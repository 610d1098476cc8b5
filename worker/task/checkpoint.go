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

// The checkpoint is a pb.Checkpoint under this key of this store. Its version is that of the task's state.
const (
	checkpointStore = 0
	checkpointKey   = "checkpoint"
)

func (t *Task) loadCheckpoint() (*pb.Checkpoint, error) {
	checkpoint := new(pb.Checkpoint)
	stored, _ := t.cfg.State.Store(checkpointStore).Get([]byte(checkpointKey))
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
	for _, in := range t.inputs {
		c := in.checkpoint()
		c.Node = in.leaf().node.Id
		checkpoint.Inputs = append(checkpoint.Inputs, c)
	}
	encoded, err := proto.Marshal(checkpoint)
	t.cfg.State.Store(checkpointStore).Put([]byte(checkpointKey), encoded)
	return err
}

func (t *Task) openInputs(checkpoint *pb.Checkpoint) error {
	leaves := t.pipeline.Leaves()
	t.batches = slices.Grow(t.batches, len(leaves))[:len(leaves)]
	watch := t.watched()
	for i, node := range leaves {
		var saved *pb.InputCheckpoint
		for _, c := range checkpoint.Inputs {
			if c.Node == node.Id {
				saved = c
			}
		}
		base := leaf{node: node, index: i}
		topic := node.GetScan().GetTopic()
		switch {
		case topic == nil:
			t.inputs = append(t.inputs, t.openShuffle(base, saved, watch))
		case len(leaves) > 1 && topic.Partitions > 0 && t.cfg.Partition >= topic.Partitions:
			// The topic has fewer partitions than another input of the fragment.
		default:
			in, err := t.openScan(base, cmp.Or(saved, t.start(node)), watch)
			if err != nil {
				return fmt.Errorf("%s: %w", node.GetScan().Source, err)
			}
			t.inputs = append(t.inputs, in)
		}
	}
	return nil
}

func (t *Task) start(scan *pb.Node) *pb.InputCheckpoint {
	start := &pb.InputCheckpoint{Offset: record.Earliest}
	for _, position := range t.cfg.Query.Start {
		if position.Node != scan.Id {
			continue
		}
		start.TopicId = position.TopicId
		if int(t.cfg.Partition) < len(position.Offsets) {
			start.Offset = position.Offsets[t.cfg.Partition]
		}
	}
	return start
}
