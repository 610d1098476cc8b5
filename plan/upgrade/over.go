package upgrade

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// overDefinition returns what an Over node computes, with no positions or passed columns, and the values that it does so from.
func (l *lineage) overDefinition(n *pb.Node) (*pb.Over, []value) {
	o, in := proto.CloneOf(n.GetOver()), l.input(n, 0)
	operands := slices.Concat(pick(in, o.Partition), pick(in, o.Identity))
	for _, key := range o.Order {
		operands, key.Value = append(operands, l.argument(key.Value, in)), nil
	}
	for _, frame := range o.Frames {
		for _, call := range frame.Calls {
			for _, argument := range call.Arguments {
				operands = append(operands, l.argument(argument, in))
			}
			call.Arguments, call.Type = nil, stored(call.Type)
		}
	}
	o.Partition, o.Identity, o.Columns = make([]int32, len(o.Partition)), nil, nil
	return o, operands
}

func (l *lineage) overOutput(n *pb.Node) []value {
	out := pick(l.input(n, 0), n.GetOver().Columns)
	_, operands := l.overDefinition(n)
	for i, column := range n.Columns[len(out):] {
		out = append(out, l.value(fmt.Sprint("over", i), column.Name, operands...))
	}
	return out
}

// checkOver checks an Over node. One that gives a stream without waiting stores none of the columns that it passes on.
func (u *upgrade) checkOver(was, now *pb.Node) error {
	a, have := u.old.overDefinition(was)
	b, want := u.next.overDefinition(now)
	if !proto.Equal(a, b) || !same(have, want) {
		return errors.New("the new one has another OVER clause, function, limit, TTL or GRACE_PERIOD")
	}
	have, want = u.old.output(was), u.next.output(now)
	if a.GraceMs != nil {
		have, want = u.old.input(was, 0), u.next.input(now, 0)
	}
	if (now.Table || a.GraceMs != nil) && !same(have, want) {
		return fmt.Errorf("its OVER has stored %s, and the new one's needs %s", list(texts(have)), list(texts(want)))
	}
	if b.OfStream {
		return nil // A new WHERE on a stream counts from now on.
	}
	return u.checkRows(was, now, 0)
}
