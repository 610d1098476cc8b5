package kafka

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// randomBatch has the library encode records, and also returns them as they should be read.
func randomBatch(r *rand.Rand) (data []byte, want []record.Record) {
	field := func() []byte {
		if r.IntN(4) == 0 {
			return nil
		}
		return slices.Repeat([]byte{byte(r.Uint32())}, r.IntN(1<<r.IntN(9)))
	}
	b := kmsg.RecordBatch{Magic: 2, FirstOffset: r.Int64N(1 << 40), FirstTimestamp: 1 << 41, NumRecords: 1 + r.Int32N(4)}
	for i := range b.NumRecords {
		sent := kmsg.Record{TimestampDelta64: r.Int64N(1<<r.IntN(41)) - 100, OffsetDelta: 50 * i, Key: field(), Value: field()}
		var headers []byte
		for range r.IntN(3) {
			header := kmsg.Header{Key: string(field()), Value: field()}
			sent.Headers, headers = append(sent.Headers, header), vector.AppendHeader(headers, header.Key, header.Value)
		}
		sent.Length = int32(len(sent.AppendTo(nil)) - 1)
		b.Records = sent.AppendTo(b.Records)
		want = append(want, record.Record{
			Key: sent.Key, Value: sent.Value, Headers: vector.Headers(headers),
			Time: b.FirstTimestamp + sent.TimestampDelta64, Offset: b.FirstOffset + int64(sent.OffsetDelta),
		})
	}
	return b.AppendTo(nil), want
}

func TestABatchIsReadWholeOrRefused(t *testing.T) {
	var u unpacker
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		data, want := randomBatch(r)
		from := r.IntN(len(want))
		got, err := u.unpack([]batch{{data: data}}, want[from].Offset)
		require.NoError(t, err)
		require.Equal(t, want[from:], got)
		for at := recordsAt; at < len(data); at++ {
			_, err := u.unpack([]batch{{data: data[:at]}}, 0)
			require.ErrorContains(t, err, errMalformed.Error())
			garbled := slices.Clone(data)
			garbled[at] = byte(r.Uint32())
			require.NotPanics(t, func() { _, _ = u.unpack([]batch{{data: garbled}}, 0) })
		}
	}
}

func TestAMalformedRecordIsRefusedEvenBeforeTheOffset(t *testing.T) {
	for name, fields := range map[string][]byte{
		"a time of eleven bytes":     slices.Concat([]byte{0}, slices.Repeat([]byte{0x80}, 10), []byte{0, 0, 1, 1, 0}),
		"an offset beyond 32 bits":   {0, 0, 0x80, 0x80, 0x80, 0x80, 0x40, 1, 1, 0},
		"a header that is cut short": {0, 0, 0, 1, 1, 2, 8},
	} {
		b := kmsg.RecordBatch{Magic: 2, NumRecords: 1, Records: append([]byte{byte(2 * len(fields))}, fields...)}
		_, err := new(unpacker).unpack([]batch{{data: b.AppendTo(nil)}}, 1)
		require.ErrorContains(t, err, errMalformed.Error(), name)
	}
}
