package serve

import (
	"fmt"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/task"
)

// skipCounts counts the records that a query leaves out, for its caller. It is safe to share.
type skipCounts struct {
	mu sync.Mutex
	// reasons is in the order of their first records.
	reasons []*pb.SkippedRecords
	changed bool
}

func (c *skipCounts) add(plan *pb.Plan, reason rowerror.Reason, meta vector.Meta, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.reasons, func(s *pb.SkippedRecords) bool { return s.Reason == string(reason) })
	if i < 0 {
		first := fmt.Sprintf("%s partition %d offset %d: %s", task.ScannedTopic(plan, meta.Scan), meta.Partition, meta.Offset, rowerror.Text(err))
		i, c.reasons = len(c.reasons), append(c.reasons, &pb.SkippedRecords{Reason: string(reason), First: first})
	}
	c.reasons[i].Count++
	c.changed = true
}

// changes returns all the counts, or nil if none has changed since the last call.
func (c *skipCounts) changes() []*pb.SkippedRecords {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.changed {
		return nil
	}
	c.changed = false
	return lists.Map(c.reasons, proto.CloneOf)
}
