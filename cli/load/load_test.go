package load_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/sluice-sql/sluice/cli/load"
	"github.com/sluice-sql/sluice/cli/shell"
	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

const (
	people = "ID INT KEY, FULL_NAME STRING"
	both   = `{"ID":1,"FULL_NAME":"Zoë"} {"ID":2,"FULL_NAME":"a, b"}`
)

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

var cases = []struct {
	name, columns, file string
	opts                load.Options
	// rows is what the stream then holds. failure and warning are parts of those.
	rows, failure, warning string
}{
	{name: "plain", columns: people, file: "id,full_name\n1,Zoë\n2,\"a, b\"\n", rows: both},
	{name: "windows", columns: people, file: "\uFEFFID,Full Name\r\n1,Zoë\r\n\r\n,\r\n2,\"a, b\"", rows: both},
	{name: "utf-16 with tabs", columns: people, file: utf16("id\tfullName\n1\tZoë\n2\ta, b\n"), rows: both},
	{name: "carriage returns", columns: people, file: "id,full_name\r1,Zoë\r2,\"a, b\"\r", rows: both},
	{name: "semicolons under a title", columns: people, file: "The \"new\" list\nfull-name;id;\nZoë;1;\na, b;2;\n", rows: both, warning: "skipped line 1"},
	{name: "space after each comma", columns: people, file: "id, full_name\n1, Zoë\n2, \"a, b\"\n", rows: both},
	{name: "space in a value", columns: people, file: "id,full_name\n 1 , Zoë \n", rows: `{"ID":1,"FULL_NAME":" Zoë "}`},
	{name: "quotes", columns: people, file: "id,full_name\r\n1,\"\"\r\n\"\",\"\"\r\n\r\n2,\r\n\"3\",\"a\r\nb\nc\"\r\n4,'tis\r\n",
		rows: `{"ID":1,"FULL_NAME":""} {"ID":2,"FULL_NAME":null} {"ID":3,"FULL_NAME":"a\u000d\nb\nc"} {"ID":4,"FULL_NAME":"'tis"}`},
	{name: "an export's row of NULLs", columns: people, file: "ID,FULL_NAME\n,\n\n1,\n", rows: `{"ID":null,"FULL_NAME":null} {"ID":1,"FULL_NAME":null}`, warning: "line 2 is empty"},
	{name: "an export of one column", columns: "S STRING", file: "S\n\n\"a\r\n\nb\"\n\"\"\n\n", rows: `{"S":null} {"S":"a\u000d\n\nb"} {"S":""} {"S":null}`, warning: "line 2 is empty"},
	{name: "a mistake after its empty lines", columns: "I INT", file: "I\n\n1\n\nx\n", failure: "line 5: column I"},
	{name: "a spreadsheet's empty rows", columns: people, file: "ID,FULL_NAME\r\n1,Zoë\r\n,\r\n2,\"a, b\"\r\n,\r\n", rows: both},
	{name: "files joined", columns: people, file: "id,full_name\n1,Zoë\nid,full_name\n2,\"a, b\"\n", rows: both, warning: "line 3, which repeats"},
	{name: "no header", columns: people, file: "Zoë|1\na, b|2\n", opts: load.Options{Columns: []string{"full_name", "id"}, Delimiter: '|'}, rows: both},
	{name: "no header, unsaid", columns: people, file: "1,Zoë\n", failure: "line 1: this is not a header"},
	{name: "extra field", columns: people, file: "id,age,full_name\n1,5,Zoë\n2,6,\"a, b\"\n", rows: both, warning: `skipped "age"`},
	{name: "missing field", columns: people, file: "id\n1\n", rows: `{"ID":1,"FULL_NAME":null}`, warning: "leaves out FULL_NAME"},
	{name: "misspelled field", columns: people, file: "id,ful_name\n1,Zoë\n", failure: `line 1: "ful_name" has no column, and FULL_NAME has no field`},
	{name: "misspelled field, ignored", columns: people, file: "id,ful_name\n1,Zoë\n", opts: load.Options{IgnoreUnknown: true}, rows: `{"ID":1,"FULL_NAME":null}`, warning: "leaves out"},
	{name: "field twice", columns: people, file: "id,ID\n1,2\n", failure: "ID is named twice"},
	{name: "short row", columns: people, file: "id,full_name\n1,\"two\nlines\"\n2\n", failure: "line 4: the number of fields is 1"},
	{name: "long row", columns: people, file: "id,full_name\n1,a,b\n", failure: "line 2: the number of fields is 3"},
	{name: "open quote", columns: people, file: "id,full_name\n1,a\n2,\"b\n3,c\n", failure: "line 3: "},
	{name: "latin-1", columns: people, file: "id,full_name\n1,a\n2,Zo\xeb\n3,c\n", failure: "line 3: the text is not valid UTF-8"},
	{name: "empty", columns: people, file: "\n", failure: "the file is empty"},
	{name: "endless row", columns: people, file: "id,full_name\n1,\"" + strings.Repeat("x\n", limits.LoadRowBytes), failure: "longer than the limit"},

	{name: "numbers", columns: "I BIGINT, D DOUBLE, M DECIMAL(6, 2)", file: "i,d,m\n9007199254740993,1e3,−1.5\n12.0,-Infinity,\n",
		rows: `{"I":9007199254740993,"D":1000.0,"M":-1.50} {"I":12,"D":"-Infinity","M":null}`},
	{name: "decimal comma", columns: "I INT, D DOUBLE", file: "i;d\n1.200;1.234,5\n", opts: load.Options{DecimalComma: true}, rows: `{"I":1200,"D":1234.5}`},
	{name: "decimal comma, broken", columns: "D DOUBLE", file: "d\n1.5\n", opts: load.Options{DecimalComma: true}, failure: "not a number with a decimal comma"},
	{name: "thousands comma", columns: "D DOUBLE", file: "d\n\"1,234.5\"\n", opts: load.Options{ThousandsComma: true}, rows: `{"D":1234.5}`},
	{name: "comma, unsaid", columns: "D DOUBLE", file: "d\n\"1,234\"\n", failure: "--decimal-comma or --thousands-comma"},
	{name: "thousands point", columns: "I INT", file: "i\n12.000\n", failure: "not of type INTEGER"},
	{name: "too large", columns: "I INT", file: "i\n1\n2147483648\n", failure: "line 3: column I: 2147483648 is out of range"},
	{name: "too precise", columns: "M DECIMAL(6, 2)", file: "m\n1.005\n", failure: "line 2: column M"},
	{name: "booleans", columns: "B BOOLEAN", file: "b\nTRUE\n0\nyes\n", rows: `{"B":true} {"B":false} {"B":true}`},
	{name: "not a boolean", columns: "B BOOLEAN", file: "b\nmaybe\n", failure: "not of type BOOLEAN"},
	{name: "null word", columns: "I INT, S STRING", file: "i,s\nN/A,N/A\n", opts: load.Options{Nulls: []string{"N/A"}}, rows: `{"I":null,"S":null}`},
	{name: "null word, unsaid", columns: "I INT", file: "i\nN/A\n", failure: "--null 'N/A'"},
	{name: "times", columns: "D DATE, T TIME, S TIMESTAMP", file: "d,t,s\n2031/04/25,06:07,2031-04-25 06:07:08.5+02:00\n",
		rows: `{"D":"2031-04-25","T":"06:07:00.000","S":"2031-04-25T04:07:08.500"}`},
	{name: "patterns", columns: "D DATE, S TIMESTAMP", file: "d,s\n01/02/2031,1.2.2031 06:07\n",
		opts: load.Options{DatePattern: "dd/MM/yyyy", TimestampPattern: "d.M.yyyy HH:mm"}, rows: `{"D":"2031-02-01","S":"2031-02-01T06:07:00.000"}`},
	{name: "ambiguous date", columns: "D DATE", file: "d\n01/02/2031\n", failure: "--date-format"},
	{name: "year alone", columns: "S TIMESTAMP", file: "s\n2031\n", failure: "--timestamp-format"},
	{name: "nested in CSV", columns: "A ARRAY<INT>, B BYTES", file: "a,b\n\"[1,null]\",AQI=\n", rows: `{"A":[1,null],"B":"AQI="}`},

	{name: "JSON", columns: people, file: "\uFEFF{\"id\":1,\"fullName\":\"Zo\\u00eb\"}\r\n\r\n{\"FULL_NAME\":\"a, b\",\"id\":\"2\",\"age\":[]}", rows: both, warning: `skipped "age"`},
	{name: "JSON, nested", columns: "M MAP<STRING, DECIMAL(20, 1)>, R STRUCT<ZIP_CODE STRING, AT_TIME TIMESTAMP>",
		file: `{"m":{"k":1234567890123456789.5},"r":{"zipCode":10115,"at_time":86400000}}`,
		rows: `{"M":{"k":1234567890123456789.5},"R":{"ZIP_CODE":"10115","AT_TIME":"1970-01-02T00:00:00.000"}}`},
	{name: "JSON, misspelled", columns: people, file: "{\"id\":1}\n{\"id\":2,\"full_nam\":\"x\"}\n", failure: `line 2: "full_nam" has no column`},
	{name: "JSON, twice", columns: people, file: `{"id":1,"ID":2}`, failure: "ID is given twice"},
	{name: "JSON, cut", columns: people, file: "{\"id\":1}\n\n{\"id\":2,", failure: "line 3: the line is not one whole JSON object"},
	{name: "JSON, two on a line", columns: people, file: `{"id":1}{"id":2}`, failure: "line 1: the line is not one whole"},
	{name: "JSON, fraction", columns: people, file: `{"id":1.5}`, failure: "line 1: column ID"},
}

func createStream(t *testing.T, c *client.Client, name, columns string) {
	sluicetest.Exec(t, c, fmt.Sprintf("CREATE STREAM %s (%s) WITH (KAFKA_TOPIC='%[1]s', VALUE_FORMAT='JSON', PARTITIONS=1);", name, columns))
}

func rowsOf(t *testing.T, c *client.Client, query string) string {
	var out strings.Builder
	if err := shell.New(c, shell.JSON, &out, io.Discard).Run(t.Context(), query); err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(strings.TrimSpace(out.String()), "\n", " ")
}

func TestFiles(t *testing.T) {
	c := sluicetest.Connect(t, sluicetest.Start(t).Address)
	for i, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			stream, warnings := fmt.Sprint("s", i), ""
			createStream(t, c, stream, tc.columns)
			tc.opts.Warn = func(message string) { warnings += message }
			written, err := load.Load(t.Context(), c, stream, strings.NewReader(tc.file), tc.opts)
			if tc.failure != "" {
				if err == nil || !strings.Contains(err.Error(), tc.failure) || written != 0 {
					t.Fatalf("wrote %d rows with error %v, want none and %q", written, err, tc.failure)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			if !strings.Contains(warnings, tc.warning) || tc.warning == "" && warnings != "" {
				t.Errorf("warnings %q, want %q", warnings, tc.warning)
			}
			if got := rowsOf(t, c, "SELECT * FROM "+stream); got != tc.rows {
				t.Errorf("got  %s\nwant %s", got, tc.rows)
			}
		})
	}
}

func TestAPipeIsLoadedUpToItsBadRow(t *testing.T) {
	c := sluicetest.Connect(t, sluicetest.Start(t).Address)
	createStream(t, c, "s", people)
	pipe := io.MultiReader(strings.NewReader("id,rowtime\n1,5\nx,6\n3,7\n"))
	written, err := load.Load(t.Context(), c, "s", pipe, load.Options{})
	if bad, ok := errors.AsType[*load.LineError](err); !ok || bad.Line != 3 || written != 1 {
		t.Fatalf("wrote %d rows with error %v", written, err)
	}
	if got := rowsOf(t, c, "SELECT id, rowtime FROM s"); got != `{"ID":1,"ROWTIME":5}` {
		t.Error(got)
	}
}

func TestARowThatTheServerRefusesHasItsLine(t *testing.T) {
	c := sluicetest.Connect(t, sluicetest.Start(t).Address)
	createStream(t, c, "s", people)
	const good = 20_000
	file := "id,full_name\n" + strings.Repeat("1,a\n\n", good) + "2," + strings.Repeat("x", limits.RecordBytes) + "\n3,b\n"
	written, err := load.Load(t.Context(), c, "s", strings.NewReader(file), load.Options{})
	if bad, ok := errors.AsType[*load.LineError](err); !ok || bad.Line != 2*good+2 || written > good {
		t.Fatalf("wrote %d rows with error %v", written, err)
	}
}

func TestATableNeedsItsKey(t *testing.T) {
	c := sluicetest.Connect(t, sluicetest.Start(t).Address)
	sluicetest.Exec(t, c, "CREATE TABLE t (ID INT PRIMARY KEY, V INT) WITH (KAFKA_TOPIC='t', VALUE_FORMAT='JSON', PARTITIONS=1);")
	for file, want := range map[string]string{"v\n1\n": "no column for the primary key ID", "id,v\n1,1\n,2\n": "line 3: the primary key ID has no value"} {
		if written, err := load.Load(t.Context(), c, "t", strings.NewReader(file), load.Options{}); written != 0 || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: wrote %d rows with error %v", file, written, err)
		}
	}
}

func TestAnExportLoadsBackEqual(t *testing.T) {
	c := sluicetest.Connect(t, sluicetest.Start(t).Address)
	parts := []string{"'", "=", "-", "5", "\"", ",", " ", "\r", "\n", "\r\n", "\x1b", `\`, "x1b", `\u202e`, "\u202e", "é"}
	random := rand.New(rand.NewPCG(1, 2))
	text := func() (s string) {
		for range random.IntN(5) {
			s += parts[random.IntN(len(parts))]
		}
		return s
	}
	var file bytes.Buffer
	for range 2000 {
		if err := json.NewEncoder(&file).Encode(map[string]any{"a": []any{nil, text()}[random.IntN(2)], "b": []any{nil, text()}[random.IntN(2)]}); err != nil {
			t.Fatal(err)
		}
	}
	for _, stream := range []string{"original", "loaded"} {
		createStream(t, c, stream, "A STRING, B STRING")
		if _, err := load.Load(t.Context(), c, stream, &file, load.Options{}); err != nil {
			t.Fatal(err)
		}
		if err := shell.New(c, shell.CSV, &file, io.Discard).Run(t.Context(), "SELECT * FROM "+stream); err != nil {
			t.Fatal(err)
		}
	}
	if got, want := rowsOf(t, c, "SELECT * FROM loaded"), rowsOf(t, c, "SELECT * FROM original"); got != want {
		t.Errorf("got  %.500s\nwant %.500s", got, want)
	}
}
