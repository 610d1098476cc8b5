package format_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/sluice-sql/sluice/internal/base/fuzztest"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/fixture"
	"github.com/sluice-sql/sluice/internal/format/registry"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	scalarColumns = "b BOOLEAN, i INT, l BIGINT, d DOUBLE, n DECIMAL(30,2), s STRING, y BYTES, dt DATE, tm TIME, ts TIMESTAMP"
	scalarValues  = `"B":true,"I":-1,"L":12345678901,"D":0.25,"N":10.50,"S":"é\n","Y":"aGk=","DT":3,"TM":4,"TS":5`
	nestedColumns = scalarColumns + ", a ARRAY<ARRAY<INT>>, m MAP<STRING, STRUCT<x STRING>>"
	nestedRow     = `{` + scalarValues + `,"A":[[1],[]],"M":{"k":{"X":"v"}}}`
)

// target is a decoder under test. Whatever it accepts must make valid JSON.
type target struct {
	batch   *vector.Batch
	decoder format.Decoder
	json    format.Encoder
}

func newTarget(serde *pb.Serde, reg registry.Client) target {
	return target{newBatch(serde), must(format.NewDecoder(serde, reg)), must(format.NewEncoder(asJSON(serde), nil))}
}

func (g target) run(t *testing.T, data []byte) ([]byte, error) {
	g.batch.Reset(1)
	if err := g.decoder.Decode(data, g.batch.Columns, 0); err != nil {
		return nil, err
	}
	text, null, err := g.json.Encode(nil, g.batch.Columns, 0)
	if err != nil || null || !json.Valid(text) || !utf8.Valid(text) {
		t.Fatalf("%q became %q, %v", data, text, err)
	}
	return text, nil
}

func fuzzFormat(f *testing.F, name, columns, row string) {
	corpus := fuzztest.New(f)
	serde, reg := serdeOf(name, columns), registry.NewMemory()
	seed := must(write(serde, reg, row))
	corpus.Add(seed)
	corpus.Add(seed[:len(seed)/2])
	targets := []target{newTarget(serde, reg), newTarget(serdeOf(name, "other STRING"), reg)}
	for _, c := range foreignSchemas {
		if c.format == name {
			reg := registryWith(name, c.schema, c.references...)
			serde := inferredSerde(name, reg)
			corpus.Add(must(write(serde, reg, c.row)))
			targets = append(targets, newTarget(serde, reg))
		}
	}
	corpus.Fuzz(func(t *testing.T, data []byte) {
		for _, target := range targets {
			_, _ = target.run(t, data) // Most inputs are bad records, which is no fault.
		}
	})
}

func FuzzJSON(f *testing.F)         { fuzzFormat(f, "JSON", nestedColumns, nestedRow) }
func FuzzJSONSchema(f *testing.F)   { fuzzFormat(f, "JSON_SR", nestedColumns, nestedRow) }
func FuzzAvro(f *testing.F)         { fuzzFormat(f, "AVRO", nestedColumns, nestedRow) }
func FuzzProtobuf(f *testing.F)     { fuzzFormat(f, "PROTOBUF", nestedColumns, nestedRow) }
func FuzzProtobufBare(f *testing.F) { fuzzFormat(f, "PROTOBUF_NOSR", nestedColumns, nestedRow) }
func FuzzDelimited(f *testing.F)    { fuzzFormat(f, "DELIMITED", scalarColumns, "{"+scalarValues+"}") }
func FuzzKafka(f *testing.F)        { fuzzFormat(f, "KAFKA", "d DOUBLE", `{"D":1}`) }

// FuzzISOTimes checks that a time is the one that the standard library reads, and comes back from its own text.
func FuzzISOTimes(f *testing.F) {
	corpus := fuzztest.New(f)
	for _, seed := range []string{"2031-04-05T06:07:08.123456+05:30", "2031-04-05 06:07:08 UTC", "20310405T0607Z", "+12031-04-05", "2031-04-05T06:07Z[UTC]"} {
		corpus.Add(seed)
	}
	corpus.Fuzz(func(t *testing.T, text string) {
		millis, err := sqlvalue.ParseISO([]byte(text), types.KindTimestamp)
		if want, bad := time.Parse(time.RFC3339Nano, text); bad == nil && want.Format(time.RFC3339Nano) == text && err == nil && millis != want.UnixMilli() {
			t.Fatalf("%q is read as %d", text, millis)
		}
		if err != nil || time.UnixMilli(millis).Year() > 1e8 || time.UnixMilli(millis).Year() < -1e8 {
			return
		}
		if back, err := sqlvalue.ParseISO(sqlvalue.AppendISO(nil, types.KindTimestamp, millis), types.KindTimestamp); back != millis {
			t.Fatalf("%q is read as %d, and comes back as %d, %v", text, millis, back, err)
		}
	})
}

// FuzzSchemas checks that no schema makes parsing or inference panic.
func FuzzSchemas(f *testing.F) {
	corpus := fuzztest.New(f)
	for _, c := range foreignSchemas {
		corpus.Add(c.schema)
	}
	corpus.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"AVRO", "PROTOBUF", "JSON_SR"} {
			_, _ = format.Infer(t.Context(), registryWith(name, text), serdeOf(name, "a INT"), false) // Most texts are no schema.
		}
	})
}

func FuzzGuess(f *testing.F) {
	corpus := fuzztest.New(f)
	reg := registry.NewMemory()
	corpus.Add(must(write(serdeOf("AVRO", nestedColumns), reg, nestedRow)))
	corpus.Fuzz(func(t *testing.T, data []byte) {
		if text, _ := format.Guess(t.Context(), reg, format.Origin{}, data); !utf8.ValidString(text) || strings.Contains(text, "\x1b") {
			t.Fatalf("%q is shown as %q", data, text)
		}
	})
}

// FuzzJSONAgainstTheStandardLibrary checks that both accept the same texts and find the same values in them.
// The decoders live on, so that their predictions come from earlier inputs.
func FuzzJSONAgainstTheStandardLibrary(f *testing.F) {
	corpus := fuzztest.New(f)
	for _, seed := range []string{
		nestedRow, `{"s":"a\u00e9\ud83d\ude80\\","d":-12.5e-3,"l":123456789012345678}`, `{ "d" : 0.1234567890123456789 , "l": -1 }`,
		`{"d":9007199254740993,"z":[1,{"k":null}],"l":12345678}`, `{"s":"12345678","s":"x"}`, `{"d":1.}`, `{"l":-}`, `{,}`, `{"s":"x",}`,
	} {
		corpus.Add([]byte(seed))
	}
	skipper, typed := newTarget(serdeOf("JSON", "`\uFFFF` INT"), nil), newTarget(serdeOf("JSON", "`s` STRING, `d` DOUBLE, `l` BIGINT"), nil)
	corpus.Fuzz(func(t *testing.T, data []byte) {
		if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > limits.ValueDepth || bytes.HasPrefix(data, []byte("\uFEFF")) {
			t.Skip()
		}
		tree, _ := fixture.ParseTree(data) // It is nil unless the text is valid.
		object, valid := tree.(map[string]any)
		if _, err := skipper.run(t, data); (err == nil) != valid && object["\uFFFF"] == nil {
			t.Fatalf("%q: valid is %v, but the error is %v", data, valid, err)
		}
		text, err := typed.run(t, data)
		if err != nil {
			if valid && !errors.Is(err, format.ErrNull) && !strings.HasPrefix(err.Error(), "field ") {
				t.Fatalf("%q is valid, but the error is %v", data, err)
			}
			return
		}
		got := must(fixture.ParseTree(text)).(map[string]any)
		agrees := valid
		if s, ok := object["s"].(string); ok {
			agrees = agrees && got["s"] == s
		}
		if n, ok := object["d"].(json.Number); ok {
			agrees = agrees && reflect.DeepEqual(must(got["d"].(json.Number).Float64()), must(n.Float64()))
		}
		if n, ok := object["l"].(json.Number); ok && !strings.ContainsAny(string(n), ".eE") {
			agrees = agrees && got["l"] == json.Number(strconv.FormatInt(must(n.Int64()), 10))
		}
		if !agrees {
			t.Fatalf("%q became %s", data, text)
		}
	})
}
