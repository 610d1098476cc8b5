package ddl

import (
	"fmt"
	"slices"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// describeLosses says what the SKIP LOST INPUT of a time has taken a query past, and the version that is being built.
func describeLosses(query *pb.QueryDescription, skippedAt int64) (warnings []string) {
	describe := func(subject string, version *pb.QueryDescription) {
		for _, lost := range version.GetLostInput() {
			if lost.SkippedAt == skippedAt {
				warnings = append(warnings, fmt.Sprintf("%s has lost, in topic %s partition %d, %s.", subject, lost.Topic, lost.Partition, pb.LostText(lost)))
			}
		}
	}
	describe("Query "+query.Id, query)
	describe("The new version of query "+query.Id, query.Rebuild.GetNext())
	switch {
	case slices.ContainsFunc(query.Tasks, func(task *pb.TaskStatus) bool { return task.State != pb.QueryState_QUERY_STATE_RUNNING }):
		return append(warnings, fmt.Sprintf("Not all tasks of query %s are running yet. EXPLAIN %[1]s lists what it has lost once they are.", query.Id))
	case len(warnings) == 0:
		return []string{fmt.Sprintf("Query %s had lost no input, so nothing was skipped.", query.Id)}
	}
	return warnings
}
