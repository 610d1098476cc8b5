package rest

import (
	"testing"

	"github.com/go-faster/jx"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func TestRowsAreWrittenWithoutAllocation(t *testing.T) {
	row := &pb.Row{Values: []*pb.Value{
		{Kind: &pb.Value_Integer{Integer: 1 << 40}}, {Kind: &pb.Value_String_{String_: `a "b"`}}, {Kind: &pb.Value_Double{Double: 2.5e-9}},
		{Kind: &pb.Value_Decimal{Decimal: "1.50"}}, {Kind: &pb.Value_Bytes{Bytes: []byte("hi")}}, {Kind: &pb.Value_Time{Time: "06:07:08.000"}}, {},
	}}
	var w jx.Writer
	if n := testing.AllocsPerRun(100, func() { w.Reset(); _ = writeRow(&w, row) }); n != 0 {
		t.Errorf("%v allocations for %s", n, w.Buf)
	}
}
