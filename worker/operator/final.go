package operator

import (
	"math"

	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// EmitStored gives cfg.Emit every row that a node has committed to cfg.State, which must not change meanwhile.
func EmitStored(node *pb.Node, cfg Config) error {
	r := &TableReader{limit: math.MaxInt64, ownsTask: true, maxStart: math.MaxInt64}
	task := cfg.State
	cfg.State = nil
	if err := r.compileResult(&pb.TableResult{Nodes: []*pb.Node{node}, Expressions: cfg.Settings.GetExpressions()}, cfg); err != nil {
		return err
	}
	return r.Read(task, &pb.PartitionRead{}, noReceiver{})
}

// noReceiver serves a read whose rows go straight to an Emit, and that is never resumed.
type noReceiver struct{}

func (noReceiver) Rows(*vector.Batch) error    { return nil }
func (noReceiver) Absent(*pb.ValueList)        {}
func (noReceiver) Mark(*pb.ReadPosition) error { return nil }
