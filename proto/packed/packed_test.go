package packed_test

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/fuzztest"
	"github.com/sluice-sql/sluice/proto/packed"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func sample(t testing.TB) (*pb.RowList, []byte) {
	var list pb.RowList
	require.NoError(t, prototext.Unmarshal([]byte(`
		rows { values {null: NULL_VALUE} values {} values {boolean: true} values {integer: -1} values {double: 0.5} values {string: "é"} }
		rows { values {decimal: "1.50"} values {bytes: "\xff"} values {date: "2031-04-05"} values {timestamp: "x"} tombstone: true }
		rows {}
		rows { values {array {values {integer: 1}}} values {string: "`+strings.Repeat("long", 5000)+`"} }`), &list))
	data, err := proto.Marshal(&list)
	require.NoError(t, err)
	return &list, data
}

func TestWritingGivesProtobufsBytes(t *testing.T) {
	list, want := sample(t)
	var got []byte
	for _, row := range list.Rows {
		var err error
		got, err = packed.AppendRow(got, row)
		require.NoError(t, err)
	}
	require.Equal(t, want, got)

	long := strings.Repeat("x", 126)
	got, start := packed.BeginRow(nil)
	got = packed.AppendString(packed.AppendDouble(packed.AppendInteger(packed.AppendBoolean(packed.AppendNull(got), true), math.MinInt64), -2), long)
	var parsed pb.RowList
	require.NoError(t, proto.Unmarshal(packed.EndRow(got, start, true), &parsed))
	require.True(t, proto.Equal(parsed.Rows[0], &pb.Row{Tombstone: true, Values: []*pb.Value{
		{Kind: &pb.Value_Null{}}, {Kind: &pb.Value_Boolean{Boolean: true}}, {Kind: &pb.Value_Integer{Integer: math.MinInt64}},
		{Kind: &pb.Value_Double{Double: -2}}, {Kind: &pb.Value_String_{String_: long}},
	}}), "%v", &parsed)
}

func TestTruncate(t *testing.T) {
	list, data := sample(t)
	for limit := range int64(len(list.Rows) + 2) {
		kept, n := packed.Truncate(data, limit)
		want, err := proto.Marshal(&pb.RowList{Rows: list.Rows[:min(int(limit), len(list.Rows))]})
		require.NoError(t, err)
		require.Equal(t, string(want), string(kept))
		require.Equal(t, min(limit, int64(len(list.Rows))), n)
	}
}

func FuzzDecodeAgreesWithProtobuf(f *testing.F) {
	corpus := fuzztest.New(f)
	_, data := sample(f)
	corpus.Add(data)
	data, _ = packed.Truncate(data, 3)
	for i := range data {
		corpus.Add(data[:i])
		corpus.Add(append(append(data[:i:i], data[i]^0x88), data[i+1:]...))
	}
	corpus.Fuzz(func(t *testing.T, data []byte) {
		var want pb.RowList
		wantErr := proto.Unmarshal(data, &want)
		got, err := packed.Decode(data)
		require.Equal(t, wantErr != nil, err != nil)
		require.True(t, err != nil || proto.Equal(&pb.RowList{Rows: want.Rows}, &pb.RowList{Rows: got}), "got %v, want %v", got, &want)
	})
}
