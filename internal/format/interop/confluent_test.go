package interop

import (
	"net/http/httptest"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/avrov2"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/jsonschema"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/protobuf"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/registry"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

type world struct {
	*testing.T
	ours   registry.Client
	theirs schemaregistry.Client
}

func newWorld(t *testing.T) world {
	server := httptest.NewServer(registry.Handler(registry.NewMemory()))
	t.Cleanup(server.Close)
	ours, err := registry.Connect(server.URL, registry.Auth{})
	require.NoError(t, err)
	theirs, err := schemaregistry.NewClient(schemaregistry.NewConfig(server.URL))
	require.NoError(t, err)
	return world{t, ours, theirs}
}

// relay reads a record of the topic "in" with inferred columns, checks it against the row,
// and writes it to the topic "out" twice: with a derived schema and with the input's own.
func (w world) relay(f pb.Format, fullName string, data []byte, row string) (derived, named []byte) {
	in := &pb.Serde{Format: f, Subject: "in-value", FullName: fullName}
	inferred, err := format.Infer(w.Context(), w.ours, in, false)
	require.NoError(w, err)
	in.Columns = types.FieldsProto(inferred.Columns)
	decoder, err := format.NewDecoder(in, w.ours)
	require.NoError(w, err)
	batch := vector.NewBatch(types.Of(inferred.Columns))
	require.NoError(w, decoder.Decode(data, batch.Columns, batch.Append(vector.Meta{})))
	write := func(out *pb.Serde) []byte {
		out.Columns, out.Subject = in.Columns, "out-value"
		encoder, err := format.NewEncoder(out, w.ours)
		require.NoError(w, err)
		data, _, err := encoder.Encode(nil, batch.Columns, 0)
		require.NoError(w, err)
		return data
	}
	require.JSONEq(w, row, string(write(&pb.Serde{Format: pb.Format_FORMAT_JSON})))
	return write(&pb.Serde{Format: f}), write(&pb.Serde{Format: f, SchemaId: int32(inferred.SchemaID), FullName: fullName})
}

type Parcel struct {
	ID     int64            `avro:"id"     json:"id"`
	Label  string           `avro:"label"  json:"label"`
	Sizes  []float64        `avro:"sizes"  json:"sizes"`
	Counts map[string]int32 `avro:"counts" json:"counts"`
}

var parcel = Parcel{ID: 1 << 40, Label: "très \"fragile\"", Sizes: []float64{1.5, -2}, Counts: map[string]int32{"cups": 6}}

const parcelRow = `{"ID":1099511627776,"LABEL":"très \"fragile\"","SIZES":[1.5,-2],"COUNTS":{"cups":6}}`

func TestAvro(t *testing.T) {
	w := newWorld(t)
	serializer, err := avrov2.NewSerializer(w.theirs, serde.ValueSerde, avrov2.NewSerializerConfig())
	require.NoError(t, err)
	data, err := serializer.Serialize("in", &parcel)
	require.NoError(t, err)
	derived, named := w.relay(pb.Format_FORMAT_AVRO, "", data, parcelRow)

	deserializer, err := avrov2.NewDeserializer(w.theirs, serde.ValueSerde, avrov2.NewDeserializerConfig())
	require.NoError(t, err)
	var same Parcel
	require.NoError(t, deserializer.DeserializeInto("in", named, &same))
	require.Equal(t, parcel, same)
	var got struct {
		ID     *int64
		LABEL  *string
		SIZES  *[]*float64
		COUNTS *[]struct {
			Key   *string `avro:"key"`
			Value *int32  `avro:"value"`
		}
	}
	require.NoError(t, deserializer.DeserializeInto("out", derived, &got))
	entry := (*got.COUNTS)[0]
	require.Equal(t, parcel, Parcel{*got.ID, *got.LABEL, []float64{*(*got.SIZES)[0], *(*got.SIZES)[1]}, map[string]int32{*entry.Key: *entry.Value}})
}

func TestJSONSchema(t *testing.T) {
	w := newWorld(t)
	serializer, err := jsonschema.NewSerializer(w.theirs, serde.ValueSerde, jsonschema.NewSerializerConfig())
	require.NoError(t, err)
	data, err := serializer.Serialize("in", &parcel)
	require.NoError(t, err)
	derived, named := w.relay(pb.Format_FORMAT_JSON_SR, "", data, parcelRow)

	config := jsonschema.NewDeserializerConfig()
	config.EnableValidation = true
	deserializer, err := jsonschema.NewDeserializer(w.theirs, serde.ValueSerde, config)
	require.NoError(t, err)
	var same Parcel
	require.NoError(t, deserializer.DeserializeInto("in", named, &same))
	require.Equal(t, parcel, same)
	var got map[string]any
	require.NoError(t, deserializer.DeserializeInto("out", derived, &got))
	require.Equal(t, map[string]any{
		"ID": float64(parcel.ID), "LABEL": parcel.Label, "SIZES": []any{1.5, -2.0}, "COUNTS": []any{map[string]any{"key": "cups", "value": 6.0}},
	}, got)
}

func TestProtobuf(t *testing.T) {
	w := newWorld(t)
	serializer, err := protobuf.NewSerializer(w.theirs, serde.ValueSerde, protobuf.NewSerializerConfig())
	require.NoError(t, err)
	// This message is not the first of its file, which imports others.
	message := &pb.StartPosition{Node: 7, TopicId: []byte("hi"), Offsets: []int64{-1, 1 << 40}, ProgressOffset: 9}
	data, err := serializer.Serialize("in", message)
	require.NoError(t, err)
	derived, named := w.relay(pb.Format_FORMAT_PROTOBUF, "sluice.v1.StartPosition", data, `{"NODE":7,"TOPIC_ID":"aGk=","OFFSETS":[-1,1099511627776],"PROGRESS_OFFSET":9}`)
	require.Equal(t, data, named)
	require.JSONEq(t, `{"NODE":"7","TOPIC_ID":"aGk=","OFFSETS":["-1","1099511627776"],"PROGRESS_OFFSET":"9"}`, w.deserializeProtobuf(derived))
}

func TestProtobufWellKnownTypes(t *testing.T) {
	w := newWorld(t)
	fields := []types.Field{{Name: "AT", Type: types.Timestamp}, {Name: "DAY", Type: types.Date}, {Name: "COST", Type: types.Decimal(6, 2)}}
	batch := vector.NewBatch(types.Of(fields))
	row := batch.Append(vector.Meta{})
	for i, n := range []int64{time.Date(1969, 7, 20, 20, 17, 40, 5e6, time.UTC).UnixMilli(), 31, 258} {
		batch.Columns[i].SetInt(row, n)
	}
	encoder, err := format.NewEncoder(&pb.Serde{Format: pb.Format_FORMAT_PROTOBUF, Subject: "out-value", Columns: types.FieldsProto(fields)}, w.ours)
	require.NoError(t, err)
	data, _, err := encoder.Encode(nil, batch.Columns, row)
	require.NoError(t, err)
	require.JSONEq(t, `{"AT":"1969-07-20T20:17:40.005Z","DAY":{"year":1970,"month":2,"day":1},"COST":{"value":"AQI=","precision":6,"scale":2}}`, w.deserializeProtobuf(data))
}

// deserializeProtobuf lets the deserializer compile the registered schema and pick the message by the record's path.
func (w world) deserializeProtobuf(data []byte) string {
	schema, err := w.ours.Latest(w.Context(), "out-value")
	require.NoError(w, err)
	file, err := schema.ParseProtobuf()
	require.NoError(w, err)
	deserializer, err := protobuf.NewDeserializer(w.theirs, serde.ValueSerde, protobuf.NewDeserializerConfig())
	require.NoError(w, err)
	deserializer.MessageFactory = func(_, name string) (any, error) {
		return dynamicpb.NewMessage(file.Messages().ByName(protoreflect.Name(name))), nil
	}
	got, err := deserializer.Deserialize("out", data)
	require.NoError(w, err)
	return protojson.Format(got.(proto.Message))
}
