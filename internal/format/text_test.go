package format_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
)

func TestReadingPlainFormats(t *testing.T) {
	for _, c := range []struct{ format, columns, data, want string }{
		{"JSON", "a INT, b STRING", "\uFEFF {\r\n \"b\" : \"x\" , \"z\":[{}], \"a\":\t1 } \n", `{"A":1,"B":"x"}`},
		{"JSON", "a INT", `{"A":1,"a":2}`, `{"A":1}`},
		{"JSON", "a INT", `{"a":2,"A":null}`, `{"A":null}`},
		{"JSON", "a INT, `a` INT", `{"\u0061":2}`, `{"A":2,"a":2}`},
		{"JSON", "s STRUCT<x INT, y INT>", `{"s":{"x":1},"s":{"y":2}}`, `{"S":{"X":null,"Y":2}}`},
		{"JSON", "a INT, b BIGINT, c BIGINT, d BIGINT", `{"a":-7.00,"b":"12","c":1.5e3,"d":-9223372036854775808}`, `{"A":-7,"B":12,"C":1500,"D":-9223372036854775808}`},
		{"JSON", "a INT", `{"a":19.99}`, "error: 19.99 has a fraction"},
		{"JSON", "a ARRAY<BIGINT>", `{"a":[15e-1]}`, "error: has a fraction"},
		{"JSON", "a TIMESTAMP", `{"a":1700000000.1234567891}`, "error: has a fraction"},
		{"JSON", "a DATE, b TIME, c TIMESTAMP", `{"a":"1970-01-03","b":"01:00:01.5+01:00","c":"1970-01-01 00:00:02.0039Z"}`, `{"A":2,"B":1500,"C":2003}`},
		{"JSON", "a TIMESTAMP", `{"a":"2031-02-30T00:00:00Z"}`, "error: not a date or timestamp"},
		{"DELIMITED", "a DATE, b TIMESTAMP, c TIMESTAMP", "1969-12-31,19700101T000001Z,2031", `{"A":-1,"B":1000,"C":2031}`},
		{"DELIMITED", "a BOOLEAN, b BOOLEAN, c BOOLEAN, d BOOLEAN", "1,Yes, f,0", `{"A":true,"B":true,"C":false,"D":false}`},
		{"DELIMITED", "a BOOLEAN", "banana", "error: not a valid BOOLEAN"},
		{"JSON", "a INT", `{"a":2147483648}`, "error: field A: 2147483648 is out of the range"},
		{"JSON", "a BIGINT", `{"a":9223372036854775808}`, "error: does not match"},
		{"JSON", "a BIGINT", `{"a":1e999999999}`, "error: field A"},
		{"JSON", "a DOUBLE, b DOUBLE, c DOUBLE", `{"a":-0.0,"b":"NaN","c":25e-5}`, `{"A":-0.0,"B":"NaN","C":2.5E-4}`},
		{"JSON", "a DECIMAL(5,2), b DECIMAL(30,1)", `{"a":"1.5","b":12345678901234567890123}`, `{"A":1.50,"B":12345678901234567890123.0}`},
		{"JSON", "a DECIMAL(5,2)", `{"a":1.505}`, "error: field A"},
		{"JSON", "a STRING, b STRING, c STRING", `{"a":1.50,"b":{"k": [1, "x y"]},"c":["p\n",[true],null]}`, `{"A":"1.50","B":"{\"k\":[1,\"x y\"]}","C":"[p\n, [true], null]"}`},
		{"JSON", "a STRING", `{"a":"\ud83d\ude80\ud83d \/\u0001"}`, "{\"A\":\"🚀\uFFFD /\\u0001\"}"},
		{"JSON", "a STRING", "{\"a\":\"\xff\"}", "error: not valid UTF-8"},
		{"JSON", "a BOOLEAN", `{"a":"true"}`, "error: does not match the type BOOLEAN"},
		{"JSON", "a TIME", `{"a":86400000}`, "error: not a plausible TIME"},
		{"JSON", "a DATE, b BYTES", `{"a":"-3","b":"aGk"}`, `{"A":-3,"B":"aGk="}`},
		{"JSON", "m MAP<STRING,INT>", `{"m":{"k":1,"j":2,"k":3}}`, `{"M":{"k":3,"j":2}}`},
		{"JSON", "m MAP<STRING,INT>", `{"m":{` + strings.Repeat(`"k":1,"j":2,`, 40) + `"k":3}}`, `{"M":{"k":3,"j":2}}`},
		{"JSON", "m MAP<STRING,INT>", `{"m":[{"key":"k","value":1}]}`, `{"M":{"k":1}}`},
		{"JSON", "m MAP<STRING,INT>", `{"m":[{"x":1}]}`, "error: without a key"},
		{"JSON", "bare a ARRAY<INT>", `[1,null]`, `[1,null]`},
		{"JSON", "a INT", ` null `, "error: the payload is null"},
		{"JSON", "a INT", ``, "error: the record ends"},
		{"JSON", "a INT", `{"a":1}{}`, "error: at byte 7"},
		{"JSON", "a INT", `{"a":1,"z":01}`, "error: invalid JSON"},
		{"JSON", "a INT", `{"z":` + strings.Repeat("[", 1e6), "error: deeper than the limit"},
		{"DELIMITED", "a STRING, b INT, c BOOLEAN, d BYTES", "\uFEFF\"x,\"\"y\"\"\",,TRUE,aGk=\r\n", `{"A":"x,\"y\"","B":null,"C":true,"D":"aGk="}`},
		{"DELIMITED", "a INT, b INT", "1,2,3", "error: 3 fields, but there are 2"},
		{"DELIMITED", "a STRING, b INT", `"x,1`, "error: no closing quote"},
		{"DELIMITED", "a STRING, b INT", `"x"y,1`, "error: not by the delimiter"},
		{"DELIMITED", "a STRING, b INT", `x,1.5`, "error: field B"},
		{"KAFKA", "a INT", "\xff\xff\xff\xfe", `{"A":-2}`},
		{"KAFKA", "a BIGINT", "\x00\x00\x00\x01", "error: has 8 bytes, not 4"},
		{"KAFKA", "a STRING", "x\xff", "{\"A\":\"x\uFFFD\"}"},
	} {
		expect(t, c.format+" "+c.data, read(serdeOf(c.format, c.columns), nil, []byte(c.data)), c.want)
	}
}

func TestDelimitedQuoting(t *testing.T) {
	for _, c := range []struct{ delimiter, row, want string }{
		{"", `{"A":"-4","B":"-4"}`, `"-4",-4`},
		{"", `{"A":null,"B":""}`, `,`},
		{"", `{"A":"","B":"#x"}`, `"","#x"`},
		{"", `{"A":"a\"b","B":"x "}`, `"a""b","x "`},
		{"§", `{"A":"a,©","B":"x§y"}`, `a,©§"x§y"`},
	} {
		serde := serdeOf("DELIMITED", "a STRING, b STRING")
		serde.Delimiter = c.delimiter
		expect(t, c.row, string(must(write(serde, nil, c.row))), c.want)
	}
}

func TestUnreadColumnsAreNotConverted(t *testing.T) {
	for name, data := range map[string]string{"JSON": `{"a":"text","b":2}`, "DELIMITED": "text,2"} {
		serde := serdeOf(name, "a INT, b INT")
		batch := newBatch(serde)
		row := batch.Append(vector.Meta{})
		err := must(format.NewDecoder(serde, nil)).Decode([]byte(data), []*vector.Vector{nil, batch.Columns[1]}, row)
		expect(t, name, orError(fmt.Sprint(batch.Columns[1].Ints[row]), err), "2")
	}
}

func TestCheck(t *testing.T) {
	for _, c := range []struct {
		format, columns string
		isKey           bool
		want            string
	}{
		{"KAFKA", "a INT, b INT", true, "error: holds one column"},
		{"KAFKA", "a BOOLEAN", false, "error: holds only INT"},
		{"NONE", "a INT", true, "error: holds no columns"},
		{"DELIMITED", "a ARRAY<INT>", false, "error: no nested types"},
		{"JSON", "a ARRAY<MAP<STRING,INT>>", true, "error: holds a MAP"},
		{"JSON_SR", "a MAP<INT,INT>", false, "error: needs STRING keys"},
		{"AVRO", "`1st` INT", false, "error: not start with a digit"},
		{"AVRO", "`a.b` INT, `a_b` INT", false, "error: both be named a_b"},
		{"AVRO", "a_b STRUCT<x INT>, a STRUCT<b STRUCT<y INT>>", false, ""},
		{"PROTOBUF", "`a = 1; int32 b` INT", false, "error: ASCII letters"},
	} {
		expect(t, c.format+" "+c.columns, orError("", format.Check(serdeOf(c.format, c.columns), c.isKey)), c.want)
	}
}

func TestTimesAsISO(t *testing.T) {
	for _, c := range []struct{ format, columns, row, want string }{
		{"JSON", "d DATE, a ARRAY<STRUCT<t TIME>>, s TIMESTAMP, n INT", `{"D":1,"A":[{"T":5}],"S":-1,"N":1}`,
			`{"D":"1970-01-02","A":[{"T":"00:00:00.005"}],"S":"1969-12-31T23:59:59.999Z","N":1}`},
		{"DELIMITED", "n INT, d DATE, s TIMESTAMP", `{"N":1,"D":-800000,"S":253402300800000}`, "1,-0221-09-04,+10000-01-01T00:00:00.000Z"},
	} {
		serde := serdeOf(c.format, c.columns)
		serde.IsoTimes = true
		expect(t, c.row, string(must(write(serde, nil, c.row))), c.want)
		expect(t, c.want, read(serde, nil, []byte(c.want)), c.row)
	}
}

func TestKeysThatAreNotUTF8AreRefused(t *testing.T) {
	const refused = "error: not valid UTF-8"
	for _, c := range []struct{ format, columns, data, want string }{
		{"KAFKA", "k STRING", "a\xff", refused},
		{"KAFKA", "k STRING", "a\uFFFD", ""},
		{"KAFKA", "k BYTES", "a\xff", ""},
		{"DELIMITED", "n INT, k STRING", "1,\uFFFD\xfe", refused},
		{"PROTOBUF_NOSR", "k ARRAY<STRING>", "\x0a\x01\xff", refused},
		{"JSON", "bare k STRUCT<s STRING>", `{"s":"\ud800"}`, refused},
		{"JSON", "bare k STRING", `"\uFFFD"`, ""},
	} {
		serde := serdeOf(c.format, c.columns)
		batch := newBatch(serde)
		err := must(format.NewKeyDecoder(serde, nil)).Decode([]byte(c.data), batch.Columns, batch.Append(vector.Meta{}))
		expect(t, c.format+" "+c.data, orError("", err), c.want)
	}
}
