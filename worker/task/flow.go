package task

import pb "github.com/sluice-sql/sluice/proto/sluice/v1"

// Flow returns a new ShuffleFlow with the fields that describe the task as a reader of shuffles.
func (t *Task) Flow() *pb.ShuffleFlow {
	flow := &pb.ShuffleFlow{Drained: true}
	for _, input := range t.inputs {
		in, isShuffle := input.(*shuffleInput)
		if !isShuffle {
			continue
		}
		read := &pb.ShuffleOffsets{Shuffle: in.edge.Id}
		for _, sender := range in.reader.Senders() {
			read.Offsets = append(read.Offsets, sender.Offset())
		}
		flow.Read = append(flow.Read, read)
		flow.Drained = flow.Drained && in.reader.Offset() >= in.reader.End()
	}
	if q, isSender := t.merger.awaited.(*senderQueue); isSender && q.sender.Offset() >= q.in.reader.End() {
		flow.AwaitedSender = &pb.TaskId{QueryUid: t.cfg.Query.Uid, Fragment: q.in.edge.FromFragment, Partition: int32(q.partition)}
	}
	return flow
}
