package task

import (
	"fmt"
	"math"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/shuffle"
)

// shuffleInput is a ShuffleRead. Each sender is a queue of its own.
type shuffleInput struct {
	base   leaf
	edge   *pb.Shuffle
	marker *marker
	// skippedAt is the time of the query's last InputSkip, or zero.
	skippedAt int64
	// origin names the senders for a user.
	origin string
	reader *shuffle.Reader
	queues []rankedQueue
	taken  []shuffle.Row
	batch  *vector.Batch
}

func (t *Task) openShuffle(base leaf, saved *pb.InputCheckpoint, watch []record.Partition) *shuffleInput {
	edge := t.plan.Shuffles[base.node.GetShuffleRead().Shuffle]
	if edge.Feedback {
		watch = nil
	}
	base.partition = record.Partition{Topic: t.cfg.ShuffleTopic(edge.Id), Index: t.cfg.Partition}
	base.source = t.cfg.Open(Input{Partition: base.partition, Offset: saved.GetOffset(), Shuffle: true, Watch: watch})
	reader := shuffle.NewReader(base.source, t.plan.Fragments[edge.FromFragment].Partitions, saved, t.cfg.ShuffleBytes)
	reader.Widenings = edge.Widenings
	return &shuffleInput{
		base: base, edge: edge, marker: &t.marker, skippedAt: t.cfg.Query.Skip.GetTime(),
		origin: originOf(t.plan.Fragments[edge.FromFragment]), batch: newBatch(base.node), reader: reader,
	}
}

// originOf names a fragment by its topic, if that is all it reads.
func originOf(fragment *pb.Fragment) string {
	var leaves []*pb.Node
	for _, node := range fragment.Nodes {
		if plannode.Of(node).Role == plannode.Leaf {
			leaves = append(leaves, node)
		}
	}
	if len(leaves) == 1 && leaves[0].GetScan() != nil {
		return "topic " + leaves[0].GetScan().Topic.Name
	}
	return fmt.Sprint("fragment ", fragment.Id)
}

func newBatch(node *pb.Node) *vector.Batch {
	columns := make([]*types.Type, len(node.Columns))
	for i, column := range node.Columns {
		columns[i] = types.FromProto(column.Type)
	}
	return vector.NewBatch(columns)
}

func (in *shuffleInput) leaf() *leaf { return &in.base }

func (in *shuffleInput) seen() record.Ends { return in.reader.Ends() }

func (in *shuffleInput) checkpoint() *pb.InputCheckpoint { return in.reader.Checkpoint() }

func (in *shuffleInput) position() Position {
	return Position{Partition: in.base.partition, Shuffle: true, Offset: in.reader.Offset(), End: in.reader.End()}
}

func (in *shuffleInput) begin() (bool, error) {
	clear(in.taken)
	in.taken = in.taken[:0]
	moved, err := in.reader.Fill()
	return moved, in.explain(err)
}

func (in *shuffleInput) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("reading %s partition %d: %w", in.base.partition.Topic, in.base.partition.Index, err)
}

func (in *shuffleInput) appendQueues(queues []rankedQueue) []rankedQueue {
	for _, sender := range in.reader.Senders()[len(in.queues):] {
		queue := &senderQueue{in, sender, len(in.queues)}
		in.queues = append(in.queues, rankedQueue{queue: queue, table: in.base.node.Table, feedback: in.edge.Feedback, preload: in.edge.Preload})
	}
	return append(queues, in.queues...)
}

func (in *shuffleInput) finish() (*vector.Batch, error) {
	if len(in.taken) == 0 {
		return nil, nil
	}
	return in.batch, in.explain(shuffle.Decode(in.taken, in.batch))
}

type senderQueue struct {
	in     *shuffleInput
	sender *shuffle.Sender
	// partition is that of the sending task.
	partition int
}

func (q *senderQueue) describe() string {
	return fmt.Sprintf("%s partition %d", q.in.origin, q.partition)
}

func (q *senderQueue) head() (int64, bool) { return q.sender.Head() }
func (q *senderQueue) ends() record.Ends   { return q.sender.Ends() }

func (q *senderQueue) idle(ends record.Ends) bool {
	return q.drained() || q.hasSkipped() && q.sender.Idle(ends)
}

func (q *senderQueue) fill() (bool, error) {
	moved, err := q.sender.Fill()
	return moved, q.in.explain(err)
}

func (q *senderQueue) reached() int64 {
	if progress := q.sender.Progress(); progress != nil {
		return progress.Time
	}
	return math.MinInt64
}

func (q *senderQueue) appendSources(sources []*pb.SourceOffset) []*pb.SourceOffset {
	return append(sources, q.sender.Progress().GetSources()...)
}

func (q *senderQueue) take(s *step, latest int64) (bool, error) {
	first := len(q.in.taken)
	taken, usedUp, err := q.sender.Take(q.in.taken, latest, first+s.room-s.rows)
	if err != nil {
		return false, q.in.explain(err)
	}
	for i := first; i < len(taken); i++ {
		s.add(&taken[i].Meta)
	}
	q.in.taken = taken
	return usedUp, nil
}

func (s *step) add(meta *vector.Meta) {
	meta.Seq = int32(s.rows)
	s.rows, s.time = s.rows+1, max(s.time, meta.StreamTime())
}
