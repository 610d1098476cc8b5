package compile

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// SkippedRecords warns of the records that a new query passes over by starting at the end of its streams.
// It counts offsets, some of which hold a transaction's marker or a record that was aborted or compacted
// away. Only reading the whole topic could tell, so the warning gives the count as a bound.
func (c *Compiler) SkippedRecords(ctx context.Context, query *pb.Query) (warnings []string, err error) {
	for _, node := range plan.SkippedStreams(query) {
		topic, err := c.Kafka.ExistingTopic(ctx, node.GetScan().Topic.Name)
		if err != nil {
			return nil, err
		}
		first, err := c.Kafka.StartOffsets(ctx, topic)
		if err != nil {
			return nil, err
		}
		start := query.Start[slices.IndexFunc(query.Start, func(s *pb.StartPosition) bool { return s.Node == node.Id })]
		var skipped int64
		for partition := range min(len(first), len(start.Offsets)) {
			skipped += max(start.Offsets[partition]-first[partition], 0)
		}
		if skipped == 0 {
			continue
		}
		records := "records"
		if skipped == 1 {
			records = "record"
		}
		warnings = append(warnings, fmt.Sprintf("The query starts at the end of %s, and passes over up to %d earlier %s. "+
			"To include them, create it again after SET 'auto.offset.reset' = 'earliest'.", syntax.QuoteName(node.GetScan().Source), skipped, records))
	}
	return warnings, nil
}
