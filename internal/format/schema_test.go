package format_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/fixture"
	"github.com/sluice-sql/sluice/internal/format/registry"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// registryWith holds the schema as id 1 of t-value, with references given as name and text in turn.
func registryWith(name, text string, references ...string) *registry.Memory {
	schema := &registry.Schema{Type: registry.Type(strings.TrimSuffix(name, "_SR")), Text: text}
	for i := 0; i < len(references); i += 2 {
		schema.References = append(schema.References, registry.Reference{Name: references[i], Version: 1, Schema: &registry.Schema{Text: references[i+1]}})
	}
	reg := registry.NewMemory()
	reg.Put("t-value", schema)
	return reg
}

func avroRecord(fields string) string {
	return `{"type":"record","name":"R","namespace":"shop","fields":[` + fields + `]}`
}

// Each schema is one that other producers could have registered. Its row must be read as the library
// writes it, and written by the schema's id so that the library reads the same again.
var foreignSchemas = []struct {
	format, schema string
	references     []string
	columns, row   string
}{
	{
		format: "AVRO",
		schema: avroRecord(`{"name":"e","type":{"type":"enum","name":"E","symbols":["ON","OFF"]}},{"name":"e2","type":["E","null"]},
			{"name":"f","type":"float"},{"name":"m","type":{"type":"map","values":"long"}},{"name":"u","type":["null","string","int"]},
			{"name":"d","type":{"type":"fixed","name":"D","size":6,"logicalType":"decimal","precision":9,"scale":2}},{"name":"a","type":"geo.Point"}`),
		references: []string{"geo.Point", `{"type":"record","name":"Point","namespace":"geo","fields":[{"name":"x","type":"double"}]}`},
		columns:    "e STRING, e2 STRING, f DOUBLE, m MAP<STRING, BIGINT>, u STRUCT<string STRING, int INTEGER>, d DECIMAL(9, 2), a STRUCT<x DOUBLE>",
		row:        `{"e":"OFF","e2":null,"f":1.5,"m":{"k":7},"u":{"string":null,"int":4},"d":-12.50,"a":{"x":2.0}}`,
	},
	{
		format:  "AVRO",
		schema:  avroRecord(`{"name":"n","type":"int"},{"name":"next","type":["null","R"]}`),
		columns: "n INTEGER", row: `{"n":1}`,
	},
	{
		format: "PROTOBUF",
		schema: `syntax = "proto3"; package shop; import "geo.proto"; import "google/protobuf/wrappers.proto";
			message M { enum E { ON = 0; OFF = 3; } E e = 1; sint32 s = 2; fixed64 f = 3; repeated float r = 4; map<string, geo.Point> m = 5;
			oneof pick { string t = 6; int32 i = 7; } google.protobuf.Int64Value w = 8; M next = 9; uint32 far = 90000; }`,
		references: []string{"geo.proto", `syntax = "proto3"; package geo; message Point { double x = 1; }`},
		columns:    "pick_0 STRUCT<t STRING, i INTEGER>, e STRING, s INTEGER, f BIGINT, r ARRAY<DOUBLE>, m MAP<STRING, STRUCT<x DOUBLE>>, w BIGINT, far BIGINT",
		row:        `{"pick_0":{"t":null,"i":0},"e":"OFF","s":-5,"f":9,"r":[0.5,0.0],"m":{"k":{"x":2.0}},"w":0,"far":4294967295}`,
	},
	{
		format: "JSON_SR",
		schema: `{"type":"object","definitions":{"id":{"type":["integer","null"]}},"properties":{"z":{"$ref":"#/definitions/id"},"self":{"$ref":"#"},
			"m":{"type":"object","additionalProperties":{"type":"number"}},"p":{"allOf":[{"$ref":"point.json"},{"properties":{"y":{"enum":["N"]}}}]}}}`,
		references: []string{"point.json", `{"type":"object","properties":{"x":{"type":"boolean"}}}`},
		columns:    "z BIGINT, m MAP<STRING, DOUBLE>, p STRUCT<x BOOLEAN, y STRING>",
		row:        `{"z":3,"m":{"k":0.5},"p":{"x":true,"y":"N"}}`,
	},
	{
		format:  "JSON_SR",
		schema:  `{"type":"object","properties":{"u":{"oneOf":[{"type":"integer"},{"type":"string"}]}}}`,
		columns: "u STRUCT<connect_union_field_0 BIGINT, connect_union_field_1 STRING>", row: `{"u":"7"}`,
	},
	{
		format: "AVRO",
		schema: `/* as Java takes it */ {"type":"record","name":"Größe","namespace":"db-1.2x","doc":"http://x", // a comment
			"fields":[{"name":"höhe","type":["int","null"],"default":"null","order":"IGNORE"},{"name":"n","type":"long","default":null,"aliases":["s"]},
			{"name":"s","type":{"type":"string","logicalType":"timestamp-millis"},"default":"x"},{"name":"b","type":{"type":"boolean","logicalType":"decimal"}},
			{"name":"d","type":{"type":"bytes","logicalType":"decimal","scale":2}},{"name":"e","type":{"type":"bytes","logicalType":"decimal","precision":2,"scale":4}}]}`,
		columns: "höhe INTEGER, n BIGINT, s STRING, b BOOLEAN, d DECIMAL(64, 2), e DECIMAL(4, 4)",
		row:     `{"höhe":1,"n":2,"s":"soon","b":true,"d":1.25,"e":0.0012}`,
	},
	{
		format: "PROTOBUF",
		schema: `syntax = "proto3"; import "validate/validate.proto"; option (acme.team) = "x";
			message M { option (acme.topic) = {name: "t"}; int32 a_b = 1 [(validate.rules).int32.gt = 0, deprecated = true]; int32 aB = 2; int32 ab = 3; }`,
		columns: "a_b INTEGER, aB INTEGER, ab INTEGER", row: `{"a_b":1,"aB":2,"ab":3}`,
	},
	{
		format: "PROTOBUF",
		schema: `edition = "2024"; import option "acme.proto"; option features.enforce_naming_style = STYLE_LEGACY;
			export message M { int32 unset = 1; int32 zero = 2 [features.field_presence = IMPLICIT]; }`,
		columns: "unset INTEGER, zero INTEGER", row: `{"unset":null,"zero":0}`,
	},
	{
		format: "JSON_SR",
		schema: `{"type":"object","oneOf":[{"properties":{"a":{"type":"integer"}}},{"properties":{
			"p":{"type":"object","properties":{"x":{"type":"boolean"}},"anyOf":[{"required":["x"]},{"properties":{"y":{"type":"string"}}}]}}}]}`,
		columns: "a BIGINT, p STRUCT<x BOOLEAN, y STRING>", row: `{"a":1,"p":{"x":true,"y":"v"}}`,
	},
}

func inferredSerde(name string, reg registry.Client) *pb.Serde {
	serde := &pb.Serde{Format: must(format.Parse(name)), Subject: "t-value", SchemaId: 1}
	serde.Columns = types.FieldsProto(must(format.Infer(context.Background(), reg, serde, false)).Columns)
	return serde
}

func TestForeignSchemas(t *testing.T) {
	for _, c := range foreignSchemas {
		reg := registryWith(c.format, c.schema, c.references...)
		serde := inferredSerde(c.format, reg)
		columns := types.Struct(types.FieldsFromProto(serde.Columns)...).String()
		expect(t, c.schema, strings.ReplaceAll(columns, "`", ""), "STRUCT<"+c.columns+">")
		theirs := must(fixture.EncodeValue(t.Context(), reg, serde, json.RawMessage(c.row)))
		expect(t, c.schema, read(serde, reg, theirs), c.row)
		tree := func(data []byte) string {
			return fmt.Sprint(must(fixture.DecodeValue(t.Context(), reg, serde, data, nil)))
		}
		expect(t, c.schema, tree(must(write(serde, reg, c.row))), tree(theirs))
		text, formats := format.Guess(t.Context(), reg, format.Origin{}, theirs)
		expect(t, c.schema, fmt.Sprint(formats, text), fmt.Sprint([]string{c.format}, c.row))
	}
}

func TestReadingOtherTypesThanWritten(t *testing.T) {
	proto := func(fields string) string { return `syntax = "proto3"; message M {` + fields + `}` }
	for _, c := range []struct{ format, schema, columns, payload, want string }{
		{"AVRO", avroRecord(`{"name":"a","type":"int"}`), "a BIGINT, b INT", "\x03", `{"A":-2,"B":null}`},
		{"AVRO", avroRecord(`{"name":"a","type":"string"}`), "a DATE", "\x141970-01-03", `{"A":2}`},
		{"AVRO", avroRecord(`{"name":"a","type":{"type":"bytes","logicalType":"decimal","precision":3,"scale":-2}}`), "a DECIMAL(5,0)", "\x02\x07", `{"A":700}`},
		{"PROTOBUF", proto(`string a = 1; string b = 2;`), "a DATE, b DATE", "\x00\x0a\x0a1970-01-03", `{"A":2,"B":null}`},
		{"JSON_SR", `{}`, "u STRUCT<connect_union_field_0 STRUCT<k INT>, connect_union_field_1 STRUCT<k INT, v INT>>", `{"u":{"k":1,"v":2}}`, `{"U":{"K":1,"V":2}}`},
		{"AVRO", avroRecord(`{"name":"a","type":"float"}`), "a STRING", "\xcd\xcc\x8c\x3f", `{"A":"1.1"}`},
		{"AVRO", avroRecord(`{"name":"a","type":"long"}`), "a INT", "\x02", `{"A":1}`},
		{"AVRO", avroRecord(`{"name":"a","type":"long"}`), "a INT", "\x80\x80\x80\x80\x10", "error: field a: 2147483648 is out of the range of INTEGER"},
		{"PROTOBUF", proto(`int64 a = 1;`), "a INT", "\x00\x08\x01", `{"A":1}`},
		{"PROTOBUF", proto(`int64 a = 1;`), "a INT", "\x00\x08\x80\x80\x80\x80\x08", "error: 2147483648 is out of the range of INTEGER"},
		{"AVRO", avroRecord(`{"name":"a","type":["null","long"]}`), "a INT", "\x00", `{"A":null}`},
		{"AVRO", avroRecord(`{"name":"a","type":{"type":"long","logicalType":"timestamp-micros"}}`), "a TIMESTAMP", "\x01", `{"A":-1}`},
		{"AVRO", avroRecord(`{"name":"a","type":{"type":"array","items":"int"}}`), "a ARRAY<INT>", "\x01\x02\x02\x02\x04\x00", `{"A":[1,2]}`},
		{"AVRO", avroRecord(`{"name":"z","type":"string"}`), "a INT", "\x7e", "error: ends in the middle"},
		{"AVRO", avroRecord(`{"name":"z","type":{"type":"array","items":"null"}}`), "a INT", "\xfe\xff\xff\xff\x7f", "error: limit of"},
		{"AVRO", avroRecord(`{"name":"z","type":["null","R"]}`), "a INT", strings.Repeat("\x02", 500), "error: deeper than the limit"},
		{"AVRO", `["null",` + avroRecord("") + `]`, "a INT", "\x00", "error: the payload is null"},
		{"PROTOBUF", proto(`repeated int32 a = 1;`), "a ARRAY<STRING>", "\x00\x08\x01\x0a\x02\x02\x03", `{"A":["1","2","3"]}`},
		{"PROTOBUF", proto(`M m = 1; int32 x = 2; int32 y = 3;`), "m STRUCT<x INT, y INT>", "\x00\x0a\x02\x10\x01\x0a\x02\x18\x02", `{"M":{"X":1,"Y":2}}`},
		{"PROTOBUF", proto(`oneof o { int32 a = 1; int32 b = 2; }`), "a INT, b INT", "\x00\x08\x01\x10\x02", `{"A":null,"B":2}`},
		{"PROTOBUF", proto(`map<int32, bool> m = 1; message N { int32 a = 1; }`), "a INT", "\x04\x00\x00\x08\x05", `{"A":5}`},
		{"PROTOBUF", proto(`map<int32, bool> m = 1;`), "m MAP<STRING, BOOLEAN>", "\x00\x0a\x02\x08\x07", `{"M":{"7":false}}`},
		{"PROTOBUF", proto(`M s = 1; map<bool, int32> m = 2;`), "s STRUCT<m MAP<STRING, INT>>", "\x00\x0a\x04\x12\x02\x10\x01\x0a\x04\x12\x02\x10\x02", `{"S":{"M":{"false":2}}}`},
		{"AVRO", avroRecord(`{"name":"a","type":{"type":"array","items":"null"}}`), "a ARRAY<INT>", "\xfe\xff\x7f\x00", "error: ends in the middle"},
		{"PROTOBUF", proto(`uint64 a = 1;`), "a BIGINT", "\x00\x08" + strings.Repeat("\xff", 9) + "\x01", "error: declare the column as DECIMAL"},
		{"PROTOBUF", proto(`uint64 a = 1;`), "a DECIMAL(20,0)", "\x00\x08" + strings.Repeat("\xff", 9) + "\x01", `{"A":18446744073709551615}`},
		{"PROTOBUF", proto(`int32 a = 1;`), "a INT", "\x00\x12\x09", "error: malformed"},
		{"PROTOBUF", proto(`int32 a = 1;`), "a INT", "\x02\x02", "error: names no message"},
		{"PROTOBUF", `message M { optional sint32 a = 1 [default = -4]; optional int32 b = 2; }`, "a INT, b INT", "\x00", `{"A":-4,"B":null}`},
	} {
		expect(t, c.schema, read(serdeOf(c.format, c.columns), registryWith(c.format, c.schema), append(format.AppendHeader(nil, 1), c.payload...)), c.want)
	}
}

func TestWritingWithANamedSchema(t *testing.T) {
	for _, c := range []struct{ fields, row, want string }{
		{`{"name":"a","type":"string"},{"name":"b","type":"int","default":3}`, `{"A":"x"}`, "\x02x\x06"},
		{`{"name":"a","type":"string","default":"d"}`, `{}`, "\x02d"},
		{`{"name":"a","type":"string"}`, `{}`, "error: does not allow NULL"},
		{`{"name":"a","type":"string"},{"name":"b","type":"int"}`, `{}`, "error: field b: it has no column"},
		{`{"name":"a","type":{"type":"enum","name":"E","symbols":["X"]}}`, `{"A":"Y"}`, "error: not a symbol"},
		{`{"name":"b","type":"string"}`, `{}`, "error: no field for `A`"},
	} {
		serde := serdeOf("AVRO", "a STRING")
		serde.SchemaId = 1
		data, err := write(serde, registryWith("AVRO", avroRecord(c.fields)), c.row)
		expect(t, c.fields, orError(strings.TrimPrefix(string(data), string(format.AppendHeader(nil, 1))), err), c.want)
	}
}

func TestAdoptKeepsTheSubjectsSchema(t *testing.T) {
	reg := registryWith("AVRO", avroRecord(`{"name":"a","type":"long"}`))
	expect(t, "fits", fmt.Sprint(must(format.Adopt(t.Context(), reg, serdeOf("AVRO", "a BIGINT"))).SchemaId), "1")
	serde := must(format.Adopt(t.Context(), reg, serdeOf("AVRO", "a STRING")))
	expect(t, "does not fit", fmt.Sprint(serde.SchemaId), "0")
	if _, err := write(serde, reg, `{}`); !errors.Is(err, format.ErrSchema) || !errors.Is(err, registry.ErrIncompatible) {
		t.Errorf("writing an incompatible schema gave %v", err)
	}
}

// flakyRegistry counts lookups and can be down.
type flakyRegistry struct {
	*registry.Memory
	down    bool
	lookups int
}

func (r *flakyRegistry) ByID(ctx context.Context, subject string, id int) (*registry.Schema, error) {
	if r.lookups++; r.down {
		return nil, registry.ErrUnavailable
	}
	return r.Memory.ByID(ctx, subject, id)
}

func TestWritersSchemasAreFetchedOnceAndOutagesAreRetried(t *testing.T) {
	reg := &flakyRegistry{Memory: registry.NewMemory()}
	older := must(write(serdeOf("AVRO", "a INT"), reg, `{"A":1}`))
	serde := serdeOf("AVRO", "b STRING, a BIGINT")
	newer := must(write(serde, reg, `{"A":2,"B":"x"}`))
	decoder, batch := must(format.NewDecoder(serde, reg)), newBatch(serde)
	next := func(data []byte) string {
		row := batch.Append(vector.Meta{})
		err := decoder.Decode(data, batch.Columns, row)
		return orError(string(must(encode(asJSON(serde), nil, batch.Columns, row))), err)
	}
	reg.down = true
	expect(t, "outage", next(older), "error: unavailable")
	reg.down, reg.lookups = false, 0
	for range 10 {
		expect(t, "older", next(older), `{"B":null,"A":1}`)
		expect(t, "unknown id", next(format.AppendHeader(nil, 99)), "error: schema id 99: not found")
		expect(t, "newer", next(newer), `{"B":"x","A":2}`)
		expect(t, "no header", next([]byte("{}")), "error: does not start with a zero byte")
	}
	expect(t, "lookups", fmt.Sprint(reg.lookups), "3")
}

func TestInferenceRefusesASchemaThatExplodes(t *testing.T) {
	text := `syntax = "proto3";`
	for i := range 40 {
		text += fmt.Sprintf("message M%d { M%d a = 1; M%d b = 2; }", i, i+1, i+1)
	}
	_, err := format.Infer(t.Context(), registryWith("PROTOBUF", text+"message M40 {}"), serdeOf("PROTOBUF", "a INT"), false)
	expect(t, "inference", orError("", err), "error: more than the limit")
}

func TestGuess(t *testing.T) {
	for data, want := range map[string]string{
		"{\"a\": 1}\n":     `[JSON KAFKA_STRING] {"a":1}`,
		"a\tb":             `[KAFKA_STRING] "a\tb"`,
		"\x00\x00\x01\x00": "[KAFKA_INT] 256",
		"\x1b[2J\xff":      "[] 0x1B5B324AFF",
		string(format.AppendWindow([]byte("k"), nil, 60_000, 0)): "[TUMBLING(KAFKA_STRING) HOPPING(KAFKA_STRING)] [k@60000/-]",
	} {
		text, formats := format.Guess(t.Context(), nil, format.Origin{}, []byte(data))
		expect(t, data, fmt.Sprint(formats, " ", text), want)
	}
}
