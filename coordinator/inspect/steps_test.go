package inspect

import (
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func TestEachStepThatHoldsResultsIsListedByItsOwnName(t *testing.T) {
	for want, node := range map[string]*pb.Node{
		"EMIT FINAL": {Operator: &pb.Node_Aggregate{Aggregate: &pb.Aggregate{EmitFinal: true}}},
		"Outer join": {Operator: &pb.Node_StreamStreamJoin{StreamStreamJoin: &pb.StreamStreamJoin{}}},
		"OVER":       {Operator: &pb.Node_Over{Over: &pb.Over{}}},
	} {
		query := &pb.Query{Plan: &pb.Plan{Fragments: []*pb.Fragment{{Nodes: []*pb.Node{node}}}}}
		task := &pb.TaskStatus{Task: &pb.TaskId{}, Report: &pb.TaskReport{Waits: []*pb.WindowWait{{Node: node.Id}}}}
		tables := stepTables(&pb.QueryDescription{Tasks: []*pb.TaskStatus{task}}, query)
		require.Equal(t, want, tables[0].Rows[0].Values[0].GetString_())
	}
}
