package shuffle_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/shuffle"
)

func TestAStoredBlockIsRead(t *testing.T) {
	for file, ahead := range map[string]int64{"testdata/v1.block": 0, "testdata/v2.block": 90_000} {
		want := texts("lock", "", "weir")
		want.Meta[1] = vector.Meta{
			Time: 1_700_000_000_000, Ahead: ahead, Offset: 41, Partition: 300, Scan: 2, Flags: vector.Retract,
			Headers: vector.Headers(vector.AppendHeader(nil, "trace", []byte("t1"))),
		}
		out := topic{}
		w := newWriter(out, 1, 1, 1)
		require.NoError(t, w.Write(want))
		require.NoError(t, w.Flush(&pb.ShuffleProgress{Time: 5}))
		block, err := os.ReadFile(file)
		require.NoError(t, err)
		require.Equal(t, block, out[0][0].Value, "other bytes need another version")

		reader := shuffle.NewReader(&source{records: []record.Record{{Value: block}}}, 2, nil, 0)
		got := take(t, reader.Senders()[1], 10, types.String)
		require.Equal(t, describe(want), describe(got))
		require.Equal(t, ahead, got.Meta[1].Ahead)
	}
}

// A running query's state is where its keys were sent.
func TestKeysKeepTheirPartitions(t *testing.T) {
	got := map[string]int32{}
	for _, key := range []string{"", "lock", "weir", "a key that is longer than sixteen bytes"} {
		out := topic{}
		w := newWriter(out, 0, 97, 1)
		require.NoError(t, w.Write(texts(key)))
		require.NoError(t, w.Flush(nil))
		require.Len(t, out, 1)
		for partition := range out {
			got[key] = partition
		}
	}
	require.Equal(t, map[string]int32{"": 40, "lock": 6, "weir": 25, "a key that is longer than sixteen bytes": 60}, got)
}

// Tasks keep their state by this hash, so it can never change.
func TestKafkaHashPlacesKeysAsJavaProducersDo(t *testing.T) {
	java := kgo.StickyKeyPartitioner(nil).ForTopic("")
	for n := int64(-50); n < 50; n++ {
		for kind, key := range map[*types.Type][]byte{
			types.Int: binary.BigEndian.AppendUint32(nil, uint32(n)), types.BigInt: binary.BigEndian.AppendUint64(nil, uint64(n)), types.String: fmt.Append(nil, n),
		} {
			b, out := vector.NewBatch([]*types.Type{kind}), topic{}
			if row := b.Append(vector.Meta{}); kind == types.String {
				b.Columns[0].SetText(row, key)
			} else {
				b.Columns[0].SetInt(row, n)
			}
			w := shuffle.NewWriter(shuffle.WriterConfig{Node: &pb.ShuffleWrite{Keys: []int32{0}, KafkaHash: true}, Partitions: 7, Columns: 1, Output: out})
			require.NoError(t, w.Write(b))
			require.NoError(t, w.Flush(nil))
			require.Len(t, out[int32(java.Partition(&kgo.Record{Key: key}, 7))], 1, "%s %d", kind, n)
		}
	}
}
