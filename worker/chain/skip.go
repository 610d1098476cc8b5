package chain

import (
	"math"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Skip fits a Reader's checkpoint to an Offset that has been moved past lost records, or into a topic that has been created again.
func Skip(checkpoint *pb.InputCheckpoint, store Store, node uint32, partition int32, recreated bool) error {
	saved := checkpoint.Chain
	if saved == nil {
		return nil
	}
	lostBefore := checkpoint.Offset
	if saved.SortedOffset = max(saved.SortedOffset, checkpoint.Offset); recreated {
		// The entries that claim the new topic's records may have been passed over already.
		lostBefore, saved.SortedOffset, saved.FirstEntry = math.MaxInt64, checkpoint.Offset, 0
	}
	for _, sender := range saved.Senders {
		spans := newSpanQueue(store, node, partition, senderID{sender.QueryUid, sender.Task})
		spans.load(sender)
		if err := spans.dropBefore(lostBefore); err != nil {
			return err
		}
		spans.save(sender)
	}
	return nil
}
