package reconcile

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/base/lists"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func TestSamplesCountBurstsAndSkipWhatIsUnknown(t *testing.T) {
	query := &pb.Query{Plan: &pb.Plan{Fragments: []*pb.Fragment{{Nodes: []*pb.Node{{Operator: &pb.Node_Scan{Scan: &pb.Scan{}}}}}}}}
	var kept trend
	now := time.Unix(1000, 0)
	add := func(report *pb.TaskReport) {
		now = now.Add(sampleInterval)
		kept = kept.with(query, &pb.QueryDescription{RecordsPerSecond: 7, Tasks: []*pb.TaskStatus{{Task: &pb.TaskId{}, Report: report}}}, now)
	}
	// There is a burst, then the task moves, and then its worker is silent.
	for _, report := range []*pb.TaskReport{{RecordsIn: 50}, {RecordsIn: 250}, {RecordsIn: 250}, {RecordsIn: 10}, nil, {RecordsIn: 9000}} {
		add(report)
	}
	require.Equal(t, []float64{7, 100, 0, 7, 7}, lists.Map(kept.samples, (*pb.QuerySample).GetRecordsPerSecond))

	for range 2 * keptSamples {
		add(&pb.TaskReport{})
	}
	require.Len(t, kept.samples, keptSamples)
	require.Equal(t, now.UnixMilli(), kept.samples[keptSamples-1].Time)
}
