package digest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/bench/dataset"
)

const prefix = "\x00\x00\x00\x00\x00\x00\x00"

var columns = []Column{{Name: "bids"}, {Name: "name", Text: true}}

// digestOf takes records written as KEY=VALUE, with the key's last bytes only and no value for a tombstone.
func digestOf(kind Kind, format dataset.Format, records ...string) (Digest, error) {
	sink := NewSink(Layout{Kind: kind, Format: format, Columns: columns})
	for _, record := range records {
		key, text, _ := strings.Cut(record, "=")
		var value []byte
		if text != "" {
			value = []byte(text)
		}
		if err := sink.Apply([]byte(prefix+key), value); err != nil {
			return Digest{}, err
		}
	}
	return sink.Digest, nil
}

func TestEquality(t *testing.T) {
	const x, y = `{"bids":1,"name":"x"}`, `{"bids":2,"name":"y"}`
	for name, c := range map[string]struct {
		kind  Kind
		a, b  []string
		equal bool
	}{
		"order":            {Stream, []string{"a=" + x, "b=" + y}, []string{"b=" + y, "a=" + x}, true},
		"spelling":         {Stream, []string{"a=" + x}, []string{`a={"BIDS": 1, "NAME": "\u0078"}`}, true},
		"duplicate":        {Stream, []string{"a=" + x}, []string{"a=" + x, "a=" + x}, false},
		"key":              {Stream, []string{"a=" + x}, []string{"b=" + x}, false},
		"swapped values":   {Stream, []string{"a=" + x, "b=" + y}, []string{"a=" + y, "b=" + x}, false},
		"swapped fields":   {Stream, []string{"a=" + x, "a=" + y}, []string{`a={"bids":1,"name":"y"}`, `a={"bids":2,"name":"x"}`}, false},
		"null":             {Stream, []string{`a={"bids":1,"name":""}`}, []string{`a={"bids":1,"name":null}`}, false},
		"update":           {Table, []string{"a=" + y}, []string{"a=" + x, "a=" + y}, true},
		"order of updates": {Table, []string{"a=" + y, "a=" + x}, []string{"a=" + x, "a=" + y}, false},
		"tombstones":       {Table, []string{"b=" + y}, []string{"a=" + x, "a=", "a=", "b=", "b=" + y}, true},
		"windows":          {Windows, []string{"a=" + x, "a=" + y}, []string{"a1=" + y, "a2=" + y, "a3=" + y, "a1=" + x, "a3="}, true},
	} {
		a, err := digestOf(c.kind, dataset.JSON, c.a...)
		require.NoError(t, err, name)
		b, err := digestOf(c.kind, dataset.JSON, c.b...)
		require.NoError(t, err, name)
		require.Equal(t, c.equal, a == b, name)
	}
}

func TestFormatsGiveTheReferenceRow(t *testing.T) {
	for _, c := range []struct {
		format dataset.Format
		value  string
		want   Row
	}{
		{dataset.JSON, `{"bids":3,"name":"x"}`, Key('a').Int(3).Text([]byte("x"))},
		{dataset.JSON, `{"bids":30.000,"name":"x"}`, Key('a').Int(30).Text([]byte("x"))},
		{dataset.JSON, `{"bids":-0.50,"name":"x"}`, Key('a').Decimal(-500, 3).Text([]byte("x"))},
		{dataset.Avro, "\x00\x00\x00\x00\x01\x02\x06\x02\x02x", Key('a').Int(3).Text([]byte("x"))},
		{dataset.Protobuf, "\x00\x00\x00\x00\x01\x00\x08\x03\x12\x01x", Key('a').Int(3).Text([]byte("x"))},
		{dataset.Protobuf, "\x00\x00\x00\x00\x01\x00\x12\x01x", Key('a').Int(0).Text([]byte("x"))},
	} {
		got, err := digestOf(Stream, c.format, "a="+c.value)
		require.NoError(t, err)
		require.Equal(t, uint64(c.want), got.Sum, "%q", c.value)
	}
	require.NotEqual(t, Key(1).Decimal(15, 1), Key(1).Int(15))
}

func TestWeightFollowsTheLatestCounts(t *testing.T) {
	got, err := digestOf(Table, dataset.JSON, `a={"bids":2,"name":""}`, `b={"bids":4,"name":""}`, `a={"bids":5,"name":""}`)
	require.NoError(t, err)
	require.Equal(t, Digest{Rows: 2, Weight: 9, Sum: got.Sum}, got)
}

func TestClosingEventsAreLeftOut(t *testing.T) {
	sink := NewSink(Layout{Kind: Stream, Format: dataset.JSON, Columns: columns})
	require.NoError(t, sink.Apply([]byte(strings.Repeat("\xff", 8)), []byte(`{"bids":1,"name":"x"}`)))
	require.Zero(t, sink.Digest)
}

func TestKeysOfSeveralColumns(t *testing.T) {
	sink := NewSink(Layout{Kind: Table, Format: dataset.JSON, Columns: columns[:1], Keys: []Column{{Name: "auction"}, {Name: "day", Text: true}}})
	for _, key := range []string{`{"AUCTION":7,"DAY":"x"}`, `{"AUCTION":7,"DAY":"x"}`, `{"AUCTION":-1,"DAY":"x"}`} {
		require.NoError(t, sink.Apply([]byte(key), []byte(`{"bids":3}`)))
	}
	require.Equal(t, Digest{Rows: 1, Weight: 3, Sum: uint64(Key(7).Text([]byte("x")).Int(3))}, sink.Digest)
	require.Error(t, sink.Apply([]byte(`{"AUCTION":7}`), []byte(`{"bids":3}`)))
}

func TestMalformedValuesAreErrors(t *testing.T) {
	for format, values := range map[dataset.Format][]string{
		dataset.JSON:     {"", `{"bids":1}`, `{"bids":1,"name":"x","more":1}`, `{"bids":"1","name":"x"}`, `{"name":"x","bids":1}`},
		dataset.Avro:     {"\x00", "\x00\x00\x00\x00\x01\x02\x06\x02\x08x", "\x00\x00\x00\x00\x01\x02\x06\x02\x02xy"},
		dataset.Protobuf: {"\x00\x00\x00\x00\x01\x00\x12\x05x", "\x00\x00\x00\x00\x01\x00\x18\x01"},
	} {
		for _, value := range values {
			_, err := digestOf(Stream, format, "a="+value)
			require.Error(t, err, "%q", value)
		}
	}
}
