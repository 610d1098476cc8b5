package fragment

import (
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func over(op *logical.Over, in layout) *pb.Over {
	o := proto.CloneOf(op.Spec)
	o.Partition, o.Identity, o.Columns, o.RowId = in.positions(op.Partition), in.positions(op.Identity), in.positions(op.Passed), op.RowID != nil
	for _, key := range op.Order {
		key = proto.CloneOf(key)
		key.Value = in.expr(key.Value)
		o.Order = append(o.Order, key)
	}
	for _, rank := range op.Ranks {
		o.Rankings = append(o.Rankings, rank.Ranking)
	}
	for _, f := range op.Frames {
		frame := proto.CloneOf(f.Frame)
		for _, call := range frame.Calls {
			call.Arguments = in.exprs(call.Arguments)
		}
		o.Frames = append(o.Frames, frame)
	}
	return o
}
