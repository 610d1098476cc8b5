package executor

import (
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	// A task asks for its readers' offsets once this part of its limit is unread. An answer takes up to
	// two seconds, and the rest of the limit lets the task work meanwhile.
	askAtPart = 8
	// Small commits are merged, so that a partition has about this many extents at the limit.
	extentsPerPartition = 64
	// Tasks stop waiting for their readers when no leader has been heard for this long: nobody would tell them to go on.
	offsetsLife = 3 * time.Second
	// A task that waits for its readers looks again this often.
	readersPause = 50 * time.Millisecond
)

// unreadBlocks counts what a task has committed to shuffles and its readers have yet to process. The task stops while
// that is past the limit, which bounds the shuffle on Kafka's disk. The count starts afresh on each worker. It is safe to share.
type unreadBlocks struct {
	limit int64

	mu         sync.Mutex
	partitions map[record.Partition]*unreadPartition
	bytes      int64
	// mustRun is ReaderOffsets.Sender.must_run, as last told.
	mustRun bool
}

type unreadPartition struct {
	// extents are in the order of their offsets, and bytes is their sum.
	extents []kafka.Extent
	bytes   int64
}

// add notes a commit.
func (u *unreadBlocks) add(written iter.Seq2[record.Partition, kafka.Extent]) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.partitions == nil {
		u.partitions = map[record.Partition]*unreadPartition{}
	}
	for partition, extent := range written {
		p := u.partitions[partition]
		if p == nil {
			p = &unreadPartition{}
			u.partitions[partition] = p
		}
		p.bytes, u.bytes = p.bytes+extent.Bytes, u.bytes+extent.Bytes
		small := u.limit / int64(extentsPerPartition*len(u.partitions))
		if last := len(p.extents) - 1; last >= 0 && p.extents[last].Bytes < small {
			p.extents[last] = kafka.Extent{End: extent.End, Bytes: p.extents[last].Bytes + extent.Bytes}
		} else {
			p.extents = append(p.extents, extent)
		}
	}
}

// forget drops what has been read. topicOf names a shuffle's topic.
func (u *unreadBlocks) forget(answer *pb.ReaderOffsets_Sender, topicOf func(shuffle uint32) string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.mustRun = answer.MustRun
	for _, read := range answer.Read {
		topic := topicOf(read.Shuffle)
		for index, offset := range read.Offsets {
			p := u.partitions[record.Partition{Topic: topic, Index: int32(index)}]
			for p != nil && len(p.extents) > 0 && p.extents[0].End <= offset {
				p.bytes, u.bytes = p.bytes-p.extents[0].Bytes, u.bytes-p.extents[0].Bytes
				p.extents = p.extents[1:]
			}
		}
	}
}

// full reports whether the task must wait for its readers.
func (u *unreadBlocks) full() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.bytes > u.limit && !u.mustRun
}

// describe fills in the fields of flow that are about the task as a sender.
func (u *unreadBlocks) describe(flow *pb.ShuffleFlow, query *pb.Query, names kafka.Names) {
	u.mu.Lock()
	defer u.mu.Unlock()
	flow.UnreadBytes, flow.WantsOffsets = u.bytes, u.bytes > u.limit/askAtPart
	if u.bytes <= u.limit {
		return
	}
	var slowest record.Partition
	var most int64
	for partition, p := range u.partitions {
		if p.bytes > most {
			slowest, most = partition, p.bytes
		}
	}
	shuffles := query.Plan.GetShuffles()
	if i := slices.IndexFunc(shuffles, func(s *pb.Shuffle) bool { return names.Shuffle(query.Uid, s.Id) == slowest.Topic }); i >= 0 {
		flow.SlowestReader = &pb.TaskId{QueryUid: query.Uid, Fragment: shuffles[i].ToFragment, Partition: slowest.Index}
	}
}

// NoteReaders takes the offsets that a leader passes on.
func (inc *Incarnation) NoteReaders(readers *pb.ReaderOffsets) {
	inc.mu.Lock()
	defer inc.mu.Unlock()
	inc.readersHeard = time.Now()
	for _, answer := range readers.Senders {
		id := answer.Task
		if s := inc.slots[taskKey{id.GetQueryUid(), id.GetFragment(), id.GetPartition()}]; s != nil {
			s.unread.forget(answer, func(shuffle uint32) string { return inc.cfg.Names.Shuffle(s.key.query, shuffle) })
			inc.reports.changed.Store(true)
		}
	}
}

// waitsForReaders reports whether the task is too far ahead of its readers to take more input.
func (s *slot) waitsForReaders(now time.Time) bool {
	if !s.unread.full() {
		return false
	}
	s.inc.mu.Lock()
	defer s.inc.mu.Unlock()
	return now.Sub(s.inc.readersHeard) < offsetsLife
}
