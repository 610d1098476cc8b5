package plan

import (
	"slices"

	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const parallelism = "PARALLELISM"

// checkParallelism refuses a PARALLELISM that would have no effect.
func (w withList) checkParallelism(plan *pb.Plan) error {
	affected := func(f *pb.Fragment) bool {
		// A broadcast table is shuffled before it is sent to all, but the join's own work would stay where it is.
		broadcasts := slices.ContainsFunc(plan.Shuffles, func(s *pb.Shuffle) bool { return s.FromFragment == f.Id && s.Broadcast })
		return plannode.SetByParallelism(plan, f) && !broadcasts
	}
	if w[parallelism] == nil || slices.ContainsFunc(plan.Fragments, affected) {
		return nil
	}
	return syntax.Errorf(w[parallelism], "PARALLELISM sets the tasks after a shuffle by key, and this query has none: it runs a task for each partition that it reads").
		Suggest("remove it; for more tasks, copy the source to a stream with more PARTITIONS and read that")
}
