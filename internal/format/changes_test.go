package format_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/sluice-sql/sluice/internal/base/fuzztest"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/fixture"
	"github.com/sluice-sql/sluice/internal/format/registry"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// One update, and its schema in each language.
const (
	changeColumns = "name STRING, paid TIMESTAMP, amount DECIMAL(12, 2), tags ARRAY<INT>"
	changedRow    = `{"name":"Ada","paid":1798761600123456,"amount":{"scale":2,"value":"B88="},"tags":[1,2]}`
	changeEvent   = `{"before":` + changedRow + `,"after":` + changedRow + `,"op":"u"}`
	changeRead    = `{"NAME":"Ada","PAID":1798761600123,"AMOUNT":19.99,"TAGS":[1,2]}`

	connectRow = `{"type":"struct","field":"after","fields":[{"type":"string","field":"name"},
		{"type":"int64","name":"io.debezium.time.MicroTimestamp","field":"paid"},{"type":"array","items":{"type":"int32"},"field":"tags"},
		{"type":"struct","name":"io.debezium.data.VariableScaleDecimal","field":"amount"}]}`
	avroEvent = `{"type":"record","name":"Envelope","fields":[{"name":"before","type":["null",{"type":"record","name":"Value","fields":[
		{"name":"name","type":"string"},{"name":"paid","type":{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}},
		{"name":"amount","type":{"type":"record","name":"io.debezium.data.VariableScaleDecimal",
			"fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}},
		{"name":"tags","type":{"type":"array","items":"int"}}]}]},{"name":"after","type":["null","Value"]},{"name":"op","type":"string"}]}`
	protobufEvent = `syntax = "proto3"; message Envelope { Value before = 1; Value after = 2; string op = 3; }
		message Value { string name = 1; int64 paid = 2; VariableScaleDecimal amount = 3; repeated int32 tags = 4; }
		message VariableScaleDecimal { int32 scale = 1; bytes value = 2; }`
)

// change is a record as Kafka Connect writes it, and how to read it.
type change struct {
	name  string
	serde *pb.Serde
	reg   registry.Client
	data  []byte
}

func wrapped(schema, payload string) []byte {
	return []byte(`{"schema":` + schema + `,"payload":` + payload + `}`)
}

func changes(tb testing.TB, envelope pb.Envelope) []change {
	serde := func(name string, envelope pb.Envelope) *pb.Serde {
		s := serdeOf(name, changeColumns)
		s.Envelope, s.Base64Decimals, s.TimeUnits = envelope, true, []*pb.TimeUnit{{Nanoseconds: int64(time.Microsecond)}}
		return s
	}
	all := []change{
		{"microseconds and base64 in JSON", serde("JSON", 0), nil, []byte(strings.Replace(changedRow, `{"scale":2,"value":"B88="}`, `"B88="`, 1))},
		{"Connect's wrapper in JSON", serdeOf("JSON", changeColumns), nil, wrapped(connectRow, changedRow)},
		{"a change event in JSON", serde("JSON", envelope), nil, []byte(changeEvent)},
		{"a wrapped change event in JSON", serde("JSON", envelope), nil, wrapped(`{"type":"struct","fields":[`+connectRow+`]}`, changeEvent)},
	}
	for _, c := range [][2]string{{"AVRO", avroEvent}, {"PROTOBUF", protobufEvent}} {
		s, reg := serde(c[0], envelope), registryWith(c[0], c[1])
		all = append(all, change{"a change event in " + c[0], s, reg, must(fixture.EncodeValue(tb.Context(), reg, s, json.RawMessage(changeEvent)))})
	}
	return all
}

// decodeRow returns a function that decodes the record once more each time, going through batches as a task does.
func (c change) decodeRow() func() {
	decoder, batch, rows := must(format.NewDecoder(c.serde, c.reg)), newBatch(c.serde), 0
	return func() {
		if rows%vector.BatchRows == 0 {
			batch.Reset(vector.BatchRows)
		}
		must(0, decoder.Decode(c.data, batch.Columns, rows%vector.BatchRows))
		rows++
	}
}

func TestChangesAreReadWithoutAllocating(t *testing.T) {
	for _, c := range changes(t, pb.Envelope_ENVELOPE_DEBEZIUM_TABLE) {
		expect(t, c.name, read(c.serde, c.reg, c.data), changeRead)
		if n := testing.AllocsPerRun(4*vector.BatchRows, c.decodeRow()); n > 0 {
			t.Errorf("%s allocates %v times a row", c.name, n)
		}
	}
}

// FuzzChanges also checks that what a decoder remembers of earlier records never changes what it reads.
func FuzzChanges(f *testing.F) {
	corpus := fuzztest.New(f)
	all := append(changes(f, pb.Envelope_ENVELOPE_DEBEZIUM_TABLE), changes(f, pb.Envelope_ENVELOPE_DEBEZIUM_STREAM)[2:]...)
	key := serdeOf("JSON", "name STRING")
	key.ExactFields = true
	for _, serde := range []*pb.Serde{key, serdeOf("JSON", "bare name STRING"), serdeOf("JSON", "bare n DECIMAL(9, 2)")} {
		all = append(all, change{serde: serde, data: wrapped(`{"type":"struct","fields":[{"type":"string","field":"name"}]}`, `{"name":"a"}`)})
	}
	var targets []target
	for _, c := range all {
		corpus.Add(c.data)
		targets = append(targets, newTarget(c.serde, c.reg))
	}
	corpus.Add([]byte(strings.Replace(changeEvent, `"u"`, `"d"`, 1)))
	corpus.Add([]byte(`{"before":{"name":"x"},"after":{"name":"__debezium_unavailable_value"},"op":"u"}`))
	corpus.Add(wrapped(`{"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}`, `"B88="`))
	corpus.Fuzz(func(t *testing.T, data []byte) {
		for i, c := range all {
			if c.serde.Unwrapped {
				_, _ = decode(c.serde, nil, data) // Most inputs are bad records, which is no fault.
				continue
			}
			got, _ := targets[i].run(t, data)
			if c.reg != nil {
				continue
			}
			if want, _ := newTarget(c.serde, nil).run(t, data); string(got) != string(want) {
				t.Fatalf("%s: %q is read as %s, and by a new decoder as %s", c.name, data, got, want)
			}
		}
	})
}
