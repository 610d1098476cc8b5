package dataset

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/bufbuild/protocompile"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

var sample = Data{Seed: 7, Rounds: 3000}

func encode(d Data, s Source, f Format, n int64) []byte {
	_, _, value := (&Encoder{Data: d, Source: s, Format: f, SchemaID: 9}).Encode(n)
	return value
}

func TestEventsDependOnlyOnSeedAndNumber(t *testing.T) {
	for _, s := range []Source{Persons, Auctions, Bids, Orders, Customers} {
		want := encode(sample, s, JSON, 2000)
		require.Equal(t, want, encode(Data{Seed: sample.Seed, Rounds: 10 * sample.Rounds}, s, JSON, 2000))
		require.NotEqual(t, want, encode(Data{Seed: sample.Seed + 1, Rounds: sample.Rounds}, s, JSON, 2000))
	}
}

func TestBids(t *testing.T) {
	var newest int64
	var hot, delayed float64
	visitors, hotAuctions := map[int64]bool{}, map[int64]bool{}
	for b := range sample.AllBids() {
		require.Less(t, sample.Person(b.Bidder).Time, b.Time)
		require.Less(t, sample.Auction(b.Auction).Time, b.Time)
		require.True(t, b.Bidder >= 0 && b.Bidder < sample.Count(Persons) && b.Auction >= 0 && b.Auction < sample.Count(Auctions))
		require.LessOrEqual(t, newest-b.Time, int64(MaxDelay))
		if b.Time < newest {
			delayed++
		}
		if b.Auction%openAuctions == 0 {
			hotAuctions[b.Auction] = true
			hot++
		}
		newest, visitors[b.Visitor] = max(newest, b.Time), true
	}
	bids := float64(sample.Count(Bids))
	require.InDelta(t, 0.5, hot/bids, 0.02)
	require.InDelta(t, 0.1, delayed/bids, 0.02)
	require.Len(t, hotAuctions, int(sample.Count(Auctions)/openAuctions))
	require.Len(t, visitors, int(bids))
	require.InDelta(t, 250, len(encode(sample, Bids, JSON, 100_000)), 15)
	require.InDelta(t, 1000, len(encode(sample, Bids, Wide, 100_000)), 100)
}

func TestOrders(t *testing.T) {
	var size int
	for n := range int64(1000) {
		value := encode(sample, Orders, Shop, 100_000+n)
		size += len(value)
		var got struct {
			Total   float64
			Address struct{ Lat float64 }
			Tags    []string
			Context string
		}
		require.NoError(t, json.Unmarshal(value, &got))
		o := sample.Order(100_000 + n)
		require.Equal(t, []any{o.Total, o.Latitude, o.Tags}, []any{got.Total, got.Address.Lat, got.Tags})
		require.True(t, json.Valid([]byte(got.Context)))
		require.Regexp(t, `^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`, string(o.ID(nil)))
		require.Less(t, sample.Customer(o.Customer).Time, o.Time)
	}
	require.InDelta(t, 340, size/1000, 10)
}

func TestClosingEventsReachEveryPartition(t *testing.T) {
	partitioner := kgo.StickyKeyPartitioner(nil).ForTopic("events")
	for s, format := range map[Source]Format{Persons: JSON, Auctions: JSON, Bids: JSON, Orders: Shop, Customers: Shop} {
		e := &Encoder{Data: sample, Source: s, Format: format}
		_, last, _ := e.Encode(sample.Count(s) - 1)
		reached := map[int]bool{}
		for n := range format.Closing() {
			key, time, _ := e.Encode(n)
			require.Contains(t, []byte{0xff, '-'}, key[0], "the key is negative")
			require.Greater(t, time, last+30_000)
			reached[partitioner.Partition(&kgo.Record{Key: key}, format.Partitions())] = true
		}
		require.Len(t, reached, format.Partitions())
	}
}

func TestFormatsHoldTheSameFields(t *testing.T) {
	for _, s := range []Source{Persons, Bids} {
		for _, n := range []int64{1, 2999} {
			want := string(encode(sample, s, JSON, n))
			for format, read := range map[Format]func(*testing.T, string, []byte) map[string]any{Avro: readAvro, Protobuf: readProtobuf, Wide: readWide} {
				got, err := json.Marshal(read(t, format.Schema(s), encode(sample, s, format, n)))
				require.NoError(t, err)
				require.JSONEq(t, want, string(got), format)
			}
		}
	}
}

func readWide(t *testing.T, _ string, value []byte) (fields map[string]any) {
	require.NoError(t, json.Unmarshal(value, &fields))
	for _, nested := range []string{"client", "labels", "history"} {
		delete(fields, nested)
	}
	return fields
}

func readAvro(t *testing.T, text string, value []byte) (fields map[string]any) {
	require.Equal(t, []byte{0, 0, 0, 0, 9}, value[:5])
	schema, err := avro.Parse(text)
	require.NoError(t, err)
	rest, err := schema.Decode(slices.Clone(value[5:]), &fields)
	require.NoError(t, err)
	require.Empty(t, rest)
	return fields
}

func readProtobuf(t *testing.T, text string, value []byte) map[string]any {
	require.Equal(t, []byte{0, 0, 0, 0, 9, 0}, value[:6])
	sources := protocompile.SourceAccessorFromMap(map[string]string{"event.proto": text})
	files, err := (&protocompile.Compiler{Resolver: &protocompile.SourceResolver{Accessor: sources}}).Compile(t.Context(), "event.proto")
	require.NoError(t, err)
	message := dynamicpb.NewMessage(files[0].Messages().Get(0))
	require.NoError(t, proto.Unmarshal(value[6:], message))
	fields, declared := map[string]any{}, message.Descriptor().Fields()
	for number := range protoreflect.FieldNumber(declared.Len()) {
		field := declared.ByNumber(number + 1)
		fields[string(field.Name())] = message.Get(field).Interface()
	}
	return fields
}
