package shuffle_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/base/fuzztest"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/data/vector/vectortest"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/shuffle"
)

// topic is a shuffle's partitions.
type topic map[int32][]record.Record

func (t topic) Write(to record.Partition, written *record.Record) {
	r := *written
	r.Value, r.Offset = append([]byte{}, r.Value...), int64(len(t[to.Index]))
	t[to.Index] = append(t[to.Index], r)
}

// source gives one block at a time.
type source struct {
	records []record.Record
	next    int64
	rewinds int
}

func (s *source) Read() (record.Batch, error) {
	from := s.next
	s.next = min(from+1, int64(len(s.records)))
	return record.Batch{Records: s.records[from:s.next], Next: s.next, End: int64(len(s.records))}, nil
}

func (s *source) MoveTo(offset int64) {
	if offset < s.next {
		s.rewinds++
	}
	s.next = offset
}

func (*source) Close() {}

func newWriter(out topic, sender, partitions int32, columns int) *shuffle.Writer {
	return shuffle.NewWriter(shuffle.WriterConfig{
		Node: &pb.ShuffleWrite{Keys: []int32{0}}, Sender: sender, Partitions: partitions, Columns: columns, Output: out,
	})
}

func texts(values ...string) *vector.Batch {
	b := vector.NewBatch([]*types.Type{types.String})
	for i, value := range values {
		b.Columns[0].SetString(b.Append(vector.Meta{Time: int64(i)}), value)
	}
	return b
}

func describe(b *vector.Batch) (rows []string) {
	for _, row := range b.Sel {
		rows = append(rows, fmt.Sprintf("%v %x", b.Meta[row], rowcodec.Append(nil, b.Columns, int(row))))
	}
	return rows
}

// take returns up to room of a sender's next rows, or none at the end of the partition.
func take(t *testing.T, s *shuffle.Sender, room int, columns ...*types.Type) *vector.Batch {
	b := vector.NewBatch(columns)
	for {
		if _, ok := s.Head(); ok {
			rows, _, err := s.Take(nil, math.MaxInt64, room)
			require.NoError(t, err)
			require.NoError(t, shuffle.Decode(rows, b))
			return b
		}
		moved, err := s.Fill()
		require.NoError(t, err)
		if !moved {
			return b
		}
	}
}

func TestEachSendersRowsArriveOnceAndInOrderAcrossRestarts(t *testing.T) {
	const senders = 3
	rewinds := 0
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 0))
		columns := []*types.Type{types.BigInt, vectortest.Type(r, 2)}
		out := topic{}
		var want, got [senders][]string
		for range 40 {
			sender, n := r.Int32N(senders), r.IntN(20)
			b := &vector.Batch{Sel: vector.Sequence(nil, n)}
			for _, column := range columns {
				b.Columns = append(b.Columns, vectortest.Vector(r, column, n))
			}
			for range n {
				headers := vector.Headers(vector.AppendHeader(nil, "h", []byte(strings.Repeat("x", r.IntN(200)))))
				b.Meta = append(b.Meta, vector.Meta{
					Time: r.Int64(), Offset: r.Int64N(1000), Partition: r.Int32N(500), Scan: uint16(r.IntN(300)),
					Flags: vector.Flags(r.IntN(8)), Headers: headers[:r.IntN(2)*len(headers)],
				})
			}
			w := newWriter(out, sender, 1, len(columns))
			require.NoError(t, w.Write(b))
			require.NoError(t, w.Flush(&pb.ShuffleProgress{Time: int64(n), Idle: true}))
			want[sender] = append(want[sender], describe(b)...)
		}

		var checkpoint *pb.InputCheckpoint
		for done := false; !done; {
			in := &source{records: out[0], next: checkpoint.GetOffset()}
			reader := shuffle.NewReader(in, senders, checkpoint, r.IntN(3000))
			for range r.IntN(30) {
				sender := r.IntN(senders)
				got[sender] = append(got[sender], describe(take(t, reader.Senders()[sender], 1+r.IntN(15), columns...))...)
			}
			checkpoint, rewinds = reader.Checkpoint(), rewinds+in.rewinds
			done = checkpoint.Offset == int64(len(out[0]))
		}
		require.Equal(t, want, got, "seed %d", seed)
	}
	require.Positive(t, rewinds, "no reader had to pass blocks over and fetch them again")
}

func TestBlocksAreCappedByBytesAndAnOversizeRowIsRefused(t *testing.T) {
	out, refused := topic{}, 0
	w := shuffle.NewWriter(shuffle.WriterConfig{
		Node: &pb.ShuffleWrite{}, Partitions: 1, Columns: 1, Output: out, Refuse: func(*vector.Batch, int, error) { refused++ },
		RowBytes: func() int { return limits.RecordBytes },
	})
	large := strings.Repeat("x", limits.RecordBytes/2)
	require.NoError(t, w.Write(texts(large, large, large+large+large, large, "small")))
	require.NoError(t, w.Flush(nil))
	require.Equal(t, 1, refused)
	require.Len(t, out[0], 4)
	for _, block := range out[0] {
		require.Less(t, len(block.Value), limits.RecordBytes)
	}
}

func TestARetractionStaysWithItsRow(t *testing.T) {
	out, large := topic{}, strings.Repeat("x", 200<<10)
	b := texts(large, large, large)
	b.Meta[0].Flags = vector.Retract
	w := newWriter(out, 0, 1, 1)
	require.NoError(t, w.Write(b))
	reader := shuffle.NewReader(&source{records: out[0]}, 1, nil, 1<<20)
	require.Equal(t, 2, take(t, reader.Senders()[0], 1, types.String).Len())
}

func TestProgressIsToldOnlyWhenItIsNews(t *testing.T) {
	out := topic{}
	w, idle := newWriter(out, 0, 2, 1), &pb.ShuffleProgress{Idle: true}
	blocks := func() int { require.NoError(t, w.Flush(idle)); return len(out[0]) + len(out[1]) }
	require.Equal(t, 2, blocks())
	require.Equal(t, 2, blocks())
	require.NoError(t, w.Write(texts("a")))
	require.Equal(t, 3, blocks())
}

func TestColumnsThatWereAddedSinceAreNull(t *testing.T) {
	out := topic{}
	w := newWriter(out, 0, 1, 1)
	require.NoError(t, w.Write(texts("a")))
	require.NoError(t, w.Flush(nil))
	b := take(t, shuffle.NewReader(&source{records: out[0]}, 1, nil, 0).Senders()[0], 1, types.String, types.Int)
	require.Equal(t, "a", string(b.Columns[0].Texts[0]))
	require.True(t, b.Columns[1].IsNull(0))
}

func TestANewerVersionIsRefused(t *testing.T) {
	_, err := shuffle.NewReader(&source{records: []record.Record{{Value: []byte{3, 0, 0, 0}}}}, 1, nil, 0).Fill()
	require.ErrorContains(t, err, "version 3")
}

func TestAReaderTakesNoBlockWithWiderNumbersThanItsPlanHas(t *testing.T) {
	// It has one column, which has been widened once.
	block := []record.Record{{Value: []byte{1, 0, 0x81, 0x80, 0x04, 0}}}
	for widenings, takes := range []bool{false, true, true} {
		reader := shuffle.NewReader(&source{records: block}, 1, nil, 0)
		reader.Widenings = uint32(widenings)
		if _, err := reader.Fill(); (err == nil) != takes {
			t.Errorf("after %d widenings the reader gives the error %v", widenings, err)
		}
	}
}

func FuzzCorruptBlocksGiveErrors(f *testing.F) {
	corpus := fuzztest.New(f)
	out := topic{}
	w := newWriter(out, 0, 1, 1)
	require.NoError(f, w.Write(texts("a", "bb")))
	require.NoError(f, w.Flush(&pb.ShuffleProgress{Time: 5}))
	corpus.Add(out[0][0].Value)
	corpus.Fuzz(func(t *testing.T, data []byte) {
		reader := shuffle.NewReader(&source{records: []record.Record{{Value: data}}}, 1, nil, 0)
		if _, err := reader.Fill(); err != nil {
			return
		}
		if _, ok := reader.Senders()[0].Head(); ok {
			rows, _, _ := reader.Senders()[0].Take(nil, math.MaxInt64, math.MaxInt)
			require.Less(t, len(rows), len(data))
			_ = shuffle.Decode(rows, texts())
		}
	})
}
