package task

import (
	"math"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/chain"
	"github.com/sluice-sql/sluice/worker/state"
)

// chainedSource is the source of a Scan whose topic other queries write. It merges their tasks
// by time, and waits for them, as a task does with the senders of a shuffle.
type chainedSource struct {
	// Source is the partition itself.
	record.Source
	reader *chain.Reader
	merger merger
	queues []rankedQueue
	// moved says that a read has got somewhere, whether or not it gave records.
	moved bool
	// err waits for the next read.
	err error
}

func (t *Task) chainInput(scan *pb.Node) *pb.ChainInput {
	for _, in := range t.cfg.Query.Chain.GetInputs() {
		if in.Node == scan.Id {
			return in
		}
	}
	return nil
}

// upstreamOfWriters adds the sources of the queries that write a Scan's topic, and returns how many tasks write it.
func (t *Task) upstreamOfWriters(scan *pb.Node, sources map[record.Partition]bool) (tasks int32) {
	in := t.chainInput(scan)
	for topic, partitions := range in.GetUpstream() {
		for partition := range partitions {
			sources[record.Partition{Topic: topic, Index: partition}] = true
		}
	}
	for _, writer := range in.GetWriters() {
		tasks += writer.Tasks
	}
	return tasks
}

// openChained returns nil if the Scan's topic has no progress topic.
func (t *Task) openChained(scan *pb.Node, input Input, start *pb.InputCheckpoint) (*chainedSource, error) {
	link := t.chainInput(scan)
	if link == nil {
		return nil, nil
	}
	timeOf, err := t.columnTime(scan)
	if err != nil {
		return nil, err
	}
	var firstEntry int64
	for _, position := range t.cfg.Query.Start {
		if position.Node == scan.Id {
			firstEntry = position.ProgressOffset
		}
	}
	input.Offset, input.Chained = chain.StartOffset(start), true
	c := &chainedSource{
		Source: t.openLimited(scan, input),
		merger: merger{batchRows: t.cfg.BatchRows, byTime: true, waits: t.plan.Settings.GetMaxIdleMs() >= 0},
	}
	for name, partitions := range link.Upstream {
		c.merger.topics = append(c.merger.topics, &pb.Topic{Name: name, Partitions: partitions})
	}
	limit, limited := t.marker.in(scan, input.Partition.Index)
	c.reader = chain.NewReader(chain.Config{
		EndsAt: func(offset int64) bool { return limited && t.marker.draining() && max(offset, 0) >= limit },
		Input:  link, Partition: input.Partition.Index, TopicID: input.TopicID, Source: c.Source, ListEnds: t.cfg.ListEnds,
		OpenAgain: func(offset int64) record.Source {
			again := input
			again.Offset, again.Extra = offset, true
			return t.cfg.Open(again)
		},
		OpenProgress: func(offset int64) record.Source {
			return t.cfg.Open(Input{Partition: record.Partition{Topic: link.ProgressTopic}, Offset: offset, Chained: true, Watch: input.Watch, Extra: true, SkipRemoved: true})
		},
		Store: t.cfg.State.Store(state.OwnStore), BufferBytes: t.cfg.ShuffleBytes, TimeOf: timeOf, Table: scan.Table,
		Future: func() int64 { return t.now(scan) + limits.FutureMs },
	}, start, firstEntry)
	return c, nil
}

// columnTime returns a function that decodes only a Scan's timestamp column, or nil if it has none.
func (t *Task) columnTime(node *pb.Node) (func(*record.Record) int64, error) {
	scan := node.GetScan()
	if scan.Timestamp == nil {
		return nil, nil
	}
	at := scan.Timestamp.Column
	decoder, err := newRecordDecoder(&pb.Node{Id: node.Id, Columns: node.Columns[at : at+1], Operator: &pb.Node_Scan{Scan: &pb.Scan{
		Topic: scan.Topic, Columns: scan.Columns[at : at+1], Timestamp: &pb.TimestampColumn{Pattern: scan.Timestamp.Pattern, Members: scan.Timestamp.Members},
	}}}, t.cfg.Partition, t.cfg.Registry)
	return func(r *record.Record) int64 {
		decoder.batch.Reset(1)
		if _, err := decoder.decode(r, 0); err != nil {
			// It waits for nothing, and the Scan deals with the error.
			return math.MinInt64
		}
		return decoder.batch.Meta[0].Time
	}, err
}

// Read implements record.Source. The records of its last call must all have been processed.
func (c *chainedSource) Read() (record.Batch, error) {
	if c.err != nil {
		return record.Batch{}, c.err
	}
	began, err := c.reader.Begin()
	if err != nil {
		return record.Batch{}, err
	}
	rows, filled, err := c.merger.mergeQueues(c.senderQueues)
	c.moved = c.moved || began || filled || rows > 0
	return c.reader.Batch(), err
}

// Close implements record.Source.
func (c *chainedSource) Close() {
	c.reader.Close()
	c.Source.Close()
}

func (c *chainedSource) takeMoved() (moved bool) {
	moved, c.moved = c.moved, false
	return moved
}

// processed notes that only so many records of the last read are left.
func (c *chainedSource) processed(left int) {
	if c.err == nil {
		c.err = c.reader.Processed(left)
	}
}

// offset is processed, and returns the lowest offset that is then needed.
func (c *chainedSource) offset(left int) int64 {
	c.processed(left)
	return c.reader.Offset()
}

func (c *chainedSource) senderQueues() []rankedQueue {
	for _, sender := range c.reader.Senders()[len(c.queues):] {
		c.queues = append(c.queues, rankedQueue{queue: writerQueue{sender}})
	}
	return c.queues
}

// appendUpcoming adds what the task's other inputs must wait for while the Scan has no row. It is ranked like the Scan.
func (c *chainedSource) appendUpcoming(queues []rankedQueue, like rankedQueue) []rankedQueue {
	for _, sender := range c.reader.Senders() {
		like.queue = upcoming{writerQueue{sender}}
		queues = append(queues, like)
	}
	return queues
}

// writerQueue is the records of one writing task, in the merge of a chainedSource.
type writerQueue struct{ sender *chain.Sender }

func (q writerQueue) describe() string           { return q.sender.String() }
func (q writerQueue) head() (int64, bool)        { return q.sender.Head() }
func (q writerQueue) ends() record.Ends          { return q.sender.Ends() }
func (q writerQueue) idle(ends record.Ends) bool { return q.sender.Excused() || q.sender.Idle(ends) }
func (q writerQueue) reached() int64             { return q.sender.Reached() }
func (q writerQueue) fill() (bool, error)        { return q.sender.Fill() }

func (q writerQueue) appendSources(sources []*pb.SourceOffset) []*pb.SourceOffset {
	return append(sources, q.sender.Sources()...)
}

func (q writerQueue) take(s *step, latest int64) (bool, error) {
	n, usedUp := q.sender.Take(latest, s.room-s.rows)
	s.rows += n
	return usedUp, nil
}

// upcoming is a writerQueue in the task's own merge. Its records come through the Scan, so here it is only waited for.
type upcoming struct{ writerQueue }

func (upcoming) head() (int64, bool)          { return 0, false }
func (upcoming) fill() (bool, error)          { return false, nil }
func (q upcoming) idle(ends record.Ends) bool { return q.sender.Idle(ends) }
