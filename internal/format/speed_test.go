package format_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/go-faster/jx"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/data/vector/vectortest"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/registry"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	bidColumns = "`auction` BIGINT, `bidder` BIGINT, `price` BIGINT, `rate` DOUBLE, `channel` STRING, `url` STRING, `dateTime` TIMESTAMP, `extra` STRING"
	// bid has 250 bytes.
	bid = `{"auction":1048571,"bidder":20417,"price":7319402,"rate":12.75,"channel":"channel-7568",` +
		`"url":"https://shop.example/qwer/tyui/opas/item.htm?query=1&channel_id=163053568","dateTime":1798761600123,` +
		`"extra":"abcdefghijklmnopqrstuvwxyzabcdefghijklmnopqr"}`
)

// asISO, after a format's name, has times written as text.
const asISO = " as ISO 8601"

var rowFormats = []string{"JSON", "JSON_SR", "AVRO", "PROTOBUF", "DELIMITED", "JSON" + asISO, "DELIMITED" + asISO}

// workload returns functions that decode and encode one row each time, going through batches as a task does.
func workload(name, columns, row string, wanted func(column int) bool) (decodeRow, encodeRow func()) {
	name, isoTimes := strings.CutSuffix(name, asISO)
	serde, reg := serdeOf(name, columns), registry.NewMemory()
	serde.IsoTimes = isoTimes
	data, batch := must(write(serde, reg, row)), newBatch(serde)
	source := must(decode(serde, reg, data))
	decoder, encoder := must(format.NewDecoder(serde, reg)), must(format.NewEncoder(serde, reg))
	into := make([]*vector.Vector, len(batch.Columns))
	for i, v := range batch.Columns {
		if wanted(i) {
			into[i] = v
		}
	}
	var (
		rows int
		out  []byte
	)
	decodeRow = func() {
		if rows%vector.BatchRows == 0 {
			batch.Reset(vector.BatchRows)
		}
		must(0, decoder.Decode(data, into, rows%vector.BatchRows))
		rows++
	}
	encodeRow = func() {
		var err error
		out, _, err = encoder.Encode(out[:0], source, 0)
		must(0, err)
	}
	return decodeRow, encodeRow
}

func all(int) bool { return true }

func TestRowsAllocateNothing(t *testing.T) {
	for _, name := range rowFormats {
		columns, row := nestedColumns, nestedRow
		if strings.HasPrefix(name, "DELIMITED") {
			columns, row = scalarColumns, "{"+scalarValues+"}"
		}
		decodeRow, encodeRow := workload(name, columns, row, all)
		if n := testing.AllocsPerRun(4*vector.BatchRows, func() { decodeRow(); encodeRow() }); n > 0 {
			t.Errorf("%s allocates %v times a row", name, n)
		}
	}
}

// BenchmarkSweep reads and writes a row of one column, of each type in each format that has it. See make bench-sweep.
func BenchmarkSweep(b *testing.B) {
	var costs vectortest.Costs
	measure := func(what string, step func()) {
		b.Run(what, func(b *testing.B) {
			costs.Measure(b, what, func() {
				for range vector.BatchRows {
					step()
				}
			})
		})
	}
	for _, column := range []struct{ sqlType, value string }{
		{"BOOLEAN", `true`}, {"INT", `20417`}, {"BIGINT", `1798761600123`}, {"DOUBLE", `1234.5678`},
		{"DECIMAL(12, 2)", `73194.02`}, {"DECIMAL(30, 4)", `12345678901234567890123.4567`},
		{"STRING", `"https://shop.example/item"`}, {"BYTES", `"c2x1aWNlIGdhdGVzIG9wZW4="`},
		{"DATE", `20819`}, {"TIME", `45296000`}, {"TIMESTAMP", `1798761600123`},
		{"ARRAY<INT>", `[1,20,300,4000]`}, {"MAP<STRING, INT>", `{"a":1,"b":20}`}, {"STRUCT<A INT, B STRING>", `{"A":1,"B":"two"}`},
	} {
		for _, name := range append([]string{"PROTOBUF_NOSR", "KAFKA"}, rowFormats...) {
			plain, isoTimes := strings.CutSuffix(name, asISO)
			isTime := column.sqlType == "DATE" || strings.HasPrefix(column.sqlType, "TIME")
			if (isoTimes && !isTime) || format.Check(serdeOf(plain, "C "+column.sqlType), false) != nil {
				continue
			}
			decodeRow, encodeRow := workload(name, "C "+column.sqlType, `{"C":`+column.value+`}`, all)
			for way, step := range map[string]func(){"read": decodeRow, "write": encodeRow} {
				measure(way+" "+column.sqlType+" in "+name, step)
			}
		}
	}
	for _, c := range changes(b, pb.Envelope_ENVELOPE_DEBEZIUM_TABLE) {
		measure("read four columns from "+c.name, c.decodeRow())
	}
	for _, name := range []string{"JSON_SR", "AVRO", "PROTOBUF"} {
		checkType, readByHeader := framedWorkload(name)
		measure("pass over another RECORD_TYPE in "+name, checkType)
		measure("read an INT whose schema id is in a header, in "+name, readByHeader)
	}
	b.Log(costs)
}

// framedWorkload returns functions that each read one record of a registry format.
func framedWorkload(name string) (checkType, readByHeader func()) {
	serde, reg := serdeOf(name, "C INT"), registry.NewMemory()
	data, batch := must(write(serde, reg, `{"C":20417}`)), newBatch(serde)
	decoder, row := must(format.NewDecoder(serde, reg)), batch.Append(vector.Meta{})
	framing := len(format.AppendHeader(nil, 0))
	if name == "PROTOBUF" {
		framing++ // The message's index goes into the header too.
	}
	headers := vector.Headers(vector.AppendHeader(nil, string(format.ValueSchemaHeader), data[:framing]))
	serde.RecordType = "Other"
	filter := format.NewTypeFilter(serde, reg)
	checkType = func() {
		if err := filter.Decode(data, nil, row); !errors.Is(err, format.ErrNoRow) {
			panic(err)
		}
	}
	return checkType, func() {
		must(0, format.ValueSchemaHeader.Decode(decoder, headers, data[framing:], batch.Columns, row))
	}
}

func BenchmarkBid(b *testing.B) {
	run := func(name string, step func()) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				step()
			}
		})
	}
	for _, name := range rowFormats {
		decodeRow, encodeRow := workload(name, bidColumns, bid, all)
		decodeTwo, _ := workload(name, bidColumns, bid, func(column int) bool { return column == 0 || column == 2 })
		run(name+"/decode", decodeRow)
		run(name+"/decode-two-columns", decodeTwo)
		run(name+"/encode", encodeRow)
	}
	data, decoder := []byte(bid), jx.DecodeBytes(nil)
	run("jx/decode", func() {
		decoder.ResetBytes(data)
		must(0, decoder.ObjBytes(func(d *jx.Decoder, name []byte) (err error) {
			switch string(name) {
			case "rate":
				_, err = d.Float64()
			case "channel", "url", "extra":
				_, err = d.StrBytes()
			default:
				_, err = d.Int64()
			}
			return err
		}))
	})
}
