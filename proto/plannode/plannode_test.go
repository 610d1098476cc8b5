package plannode

import (
	"errors"
	"reflect"
	"testing"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func TestEveryOperatorIsDescribed(t *testing.T) {
	operators := (&pb.Node{}).ProtoReflect().Descriptor().Oneofs().ByName("operator").Fields()
	for i := range operators.Len() {
		n, operator := &pb.Node{}, operators.Get(i)
		n.ProtoReflect().Mutable(operator)
		for property, value := range reflect.ValueOf(Of(n)).Fields() {
			if value.IsZero() {
				t.Errorf("Of gives %s no %s", operator.Name(), property.Name)
			}
		}
		stores := Stores(nil, n)
		if Of(n).State == Stateful && len(stores) == 0 {
			t.Errorf("%s is stateful, and does not say what bounds its stores", operator.Name())
		}
		for _, store := range stores {
			if store.Holds == "" || store.Bound == 0 {
				t.Errorf("%s has a store without a name or a bound: %+v", operator.Name(), store)
			}
		}
	}
}

func TestAnUnknownOperatorIsRefused(t *testing.T) {
	known, unknown := &pb.Node{Operator: &pb.Node_Scan{}}, &pb.Node{Id: 2}
	if err := Check(&pb.Fragment{Nodes: []*pb.Node{known}}); err != nil {
		t.Error(err)
	}
	if err := Check(&pb.Fragment{Nodes: []*pb.Node{known, unknown}}); !errors.Is(err, ErrUnknownOperator) {
		t.Errorf("got %v", err)
	}
	if column := InputColumn(unknown, 0); column != Unknown {
		t.Errorf("column 0 is followed to %d", column)
	}
}

func TestAStreamsColumnsAreFollowedThroughItsJoin(t *testing.T) {
	join := &pb.Join{LeftKeys: []int32{4}, LeftColumns: []int32{2, 0}, RightColumns: []int32{1}}
	n := &pb.Node{Operator: &pb.Node_StreamTableJoin{StreamTableJoin: &pb.StreamTableJoin{Join: join}}}
	for column, want := range map[int32]int32{Unknown: Unknown, 0: 4, 1: 2, 2: 0, 3: Unknown} {
		if got := InputColumn(n, column); got != want {
			t.Errorf("column %d is followed to %d, not %d", column, got, want)
		}
	}
}
