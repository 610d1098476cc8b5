package format_test

import (
	"encoding/hex"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// The fixture is the output of testdata/java/Keys.java.
func TestKeysEqualThoseOfJava(t *testing.T) {
	lines := strings.Split(strings.TrimSpace(string(must(os.ReadFile("testdata/java/keys.txt")))), "\n")[1:]
	if len(lines) == 0 {
		t.Fatal("the fixture is empty")
	}
	for _, line := range lines {
		parts := strings.Split(strings.TrimSpace(line), "|")
		number := func(i int) int64 { return must(strconv.ParseInt(parts[i], 10, 64)) }
		start, end := number(3), number(4)
		topic := &pb.Topic{Partitions: int32(number(5)), Key: serdeOf("KAFKA", "k "+parts[0])}
		batch := vector.NewBatch([]*types.Type{types.FromProto(topic.Key.Columns[0].Type), types.BigInt, types.BigInt})
		row := batch.Append(vector.Meta{Flags: vector.Delete})
		if err := sqlvalue.ParseText([]byte(parts[1]), batch.Columns[0], row); err != nil {
			t.Fatal(err)
		}
		batch.Columns[1].SetInt(row, start)
		batch.Columns[2].SetInt(row, end)
		if kind, ok := pb.WindowKind_value["WINDOW_KIND_"+parts[2]]; ok {
			topic.Window = &pb.Window{Kind: pb.WindowKind(kind), SizeMs: end - start}
			_, gotStart, gotEnd, err := format.SplitWindow(must(hex.DecodeString(parts[7])), topic.Window)
			expect(t, line, orError(fmt.Sprint(gotStart, gotEnd), err), fmt.Sprint(start, end))
		}
		var record format.Record
		_, err := must(format.NewRecordEncoder(topic, nil)).Encode(nil, batch, row, &record)
		expect(t, line, orError(fmt.Sprintf("%d|%x", record.Partition, record.Key), err), parts[6]+"|"+parts[7])
		if record.Key == nil || record.Value != nil {
			t.Errorf("%s: want a key and a null value, got %+v", line, record)
		}
	}
}

func TestNullKeysAndOversizeRecords(t *testing.T) {
	encoder := must(format.NewRecordEncoder(&pb.Topic{Partitions: 3, Key: serdeOf("KAFKA", "k INT"), Value: serdeOf("KAFKA", "v BYTES")}, nil))
	batch := vector.NewBatch([]*types.Type{types.Int, types.Bytes})
	row := batch.Append(vector.Meta{})
	batch.Columns[1].SetString(row, "")
	record := format.Record{Key: []byte("stale")}
	if _, err := encoder.Encode(nil, batch, row, &record); err != nil || record.Key != nil || record.Value == nil || record.Partition != format.AnyPartition {
		t.Errorf("want a null key and an empty value, got %+v, %v", record, err)
	}
}
