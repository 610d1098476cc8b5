package task

import (
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// now returns the latest time that a record of a Scan may rightly have.
func (t *Task) now(scan *pb.Node) int64 {
	const mostAhead = rankedTime // keeps the sum from overflowing
	return t.cfg.Clock().UnixMilli() + min(scan.GetScan().TimeAheadMs, mostAhead)
}

// markAhead sets Meta.Ahead on the decoded rows that lie ahead of the clock, so that no operator needs one.
// A row that is a little ahead takes effect now. One from the future takes effect with the rows before it.
func (in *scanInput) markAhead(now int64) {
	reached := in.task.merger.time
	for _, row := range in.waiting {
		meta := &in.batch.Meta[row]
		switch ahead := meta.Time - now; {
		case ahead > limits.FutureMs:
			if reached == 0 {
				reached = in.firstTime(now)
			}
			meta.Ahead, meta.Flags = max(meta.Time-reached, 1), meta.Flags|vector.Future
		case ahead > 0:
			meta.Ahead = ahead
		}
		reached = max(reached, meta.StreamTime())
	}
}

// firstTime returns the effective time of a row from the future that has none before it: that of the first row after it.
func (in *scanInput) firstTime(now int64) int64 {
	for _, row := range in.waiting {
		if time := in.batch.Meta[row].Time; time-now <= limits.FutureMs {
			return min(time, now)
		}
	}
	if len(in.read.Records) > 0 || in.read.Next < in.read.End {
		// The records behind it may be of any age, and must not wait.
		return 0
	}
	return now
}
