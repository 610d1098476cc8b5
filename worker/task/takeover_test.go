package task_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// An aggregate holds its updates until a commit, which may come any number of steps after the mark.
func TestANewTableDeletesNoRowThatItHasYetToCommit(t *testing.T) {
	w := newWorld(t, 0, `CREATE TABLE out WITH (PARALLELISM=1, PARTITIONS=1) AS SELECT item, COUNT(*) c FROM orders GROUP BY item`)
	w.produce("OUT", 0, 1, "kept", `{"C":7}`)
	w.produce("OUT", 0, 1, "gone", `{"C":8}`)
	w.produce("orders", 0, 2, "k", `{"item":"kept"}`)
	scan := &pb.Mark_Scan{Node: w.query.Plan.Fragments[0].Nodes[0].Id, Offsets: []int64{1, 0}}
	w.query.Takeover, w.query.Mark = &pb.Takeover{}, &pb.Mark{Id: 1, Scans: []*pb.Mark_Scan{scan}}
	for _, m := range w.tasks {
		m.cfg.ListEnds = w.listEnds
		m.restart()
	}
	w.settle()
	var got []string
	for _, r := range w.topics[record.Partition{Topic: "OUT"}][2:] {
		got = append(got, string(r.Key)+"="+string(r.Value))
	}
	require.Equal(t, []string{`kept={"C":1}`, `gone=`}, got)
}
