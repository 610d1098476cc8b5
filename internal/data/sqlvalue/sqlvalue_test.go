package sqlvalue_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/sluice-sql/sluice/internal/base/fuzztest"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func TestAppendDouble(t *testing.T) {
	for want, f := range map[string]float64{
		"4.0": 4, "-0.0": math.Copysign(0, -1), "0.001": 0.001, "2.5E-4": 0.00025, "9999999.5": 9999999.5,
		"1.0E7": 1e7, "-1.25E100": -1.25e100, "4.9E-324": math.SmallestNonzeroFloat64, "-Infinity": math.Inf(-1),
	} {
		if got := string(sqlvalue.AppendDouble(nil, f)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestParseTimestamp(t *testing.T) {
	for text, want := range map[string]string{
		"2031": "2031-01-01T00:00:00.000", "2032-02-29T": "2032-02-29T00:00:00.000", "2031-04-05T06Z": "2031-04-05T06:00:00.000",
		"2031-04-05T06:07:08.123456": "2031-04-05T06:07:08.123", "2031-04-05T23:30-01:30": "2031-04-06T01:00:00.000",
		"2031-04-05 06:07:08,5 +0200": "2031-04-05T04:07:08.500", "2031-04-05t06:07:08.1234567891z": "2031-04-05T06:07:08.123",
		"20310405T060708Z": "2031-04-05T06:07:08.000", "2031-04-05T06:07+02:00[Europe/Oslo]": "2031-04-05T04:07:00.000",
		"2016-12-31T23:59:60Z": "2016-12-31T23:59:59.000", "2031-04-05 06:07:08 UTC": "2031-04-05T06:07:08.000",
		"9999-12-31T23:59:59.999": "9999-12-31T23:59:59.999", "9999-12-31T24": "+10000-01-01T00:00:00.000", "-0221-09-04": "-0221-09-04T00:00:00.000",
		"20310405": "", "2031-04-05T06:07[Europe/Oslo]": "", "2031-04-05 06:07:60": "", "2031-04-05 06:07 PM": "", "-2031": "",
		"": "", "31": "", "2031-00": "", "2031-04-31": "", "2031-04-00": "", "2031-04-05T24": "2031-04-06T00:00:00.000", "2031-04-05T24:01": "", "2031-04-05T06:07:08.": "",
	} {
		got := ""
		if millis, err := sqlvalue.ParseTimestamp([]byte(text)); err == nil {
			got = string(sqlvalue.AppendTimestamp(nil, millis))
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestStringsOrderByUTF16(t *testing.T) {
	r, letters := rand.New(rand.NewPCG(1, 0)), []rune{'a', 'é', 0xD7FF, 0xE000, 0xFFFD, 0x10000, 0x10FFFF}
	draw := func() []rune { return []rune{letters[r.IntN(7)], letters[r.IntN(7)]}[:r.IntN(3)] }
	for range 2000 {
		a, b := draw(), draw()
		if got, want := sqlvalue.CompareStrings([]byte(string(a)), []byte(string(b))), slices.Compare(utf16.Encode(a), utf16.Encode(b)); got != want {
			t.Fatalf("%U and %U: got %d, want %d", a, b, got, want)
		}
	}
}

func TestDoublesHaveATotalOrder(t *testing.T) {
	rising := []float64{math.Inf(-1), -2, -1, math.Copysign(0, -1), 0, 1, math.Inf(1), math.NaN()}
	for i, a := range rising {
		for j, b := range rising {
			if got := sqlvalue.CompareDoubles(a, b); got != cmp.Compare(i, j) {
				t.Errorf("%v and %v: got %d", a, b, got)
			}
		}
	}
}

func TestFromProtoNamesTheMistake(t *testing.T) {
	member := func(name string, value *pb.Value) *pb.Value {
		return &pb.Value{Kind: &pb.Value_Struct{Struct: &pb.ValueStruct{Members: []*pb.ValueStruct_Member{{Name: name, Value: value}}}}}
	}
	for want, value := range map[string]*pb.Value{
		"Struct{QTY=3}":                  member("qty", &pb.Value{Kind: &pb.Value_Integer{Integer: 3}}),
		"has no field size":              member("size", nil),
		"field QTY: 4294967296 is out":   member("QTY", &pb.Value{Kind: &pb.Value_Integer{Integer: 1 << 32}}),
		"but the value is of kind bytes": {Kind: &pb.Value_Bytes{}},
	} {
		v := vector.New(types.Struct(types.Field{Name: "QTY", Type: types.Int}))
		err := sqlvalue.FromProto(value, v, v.Grow(1))
		got := string(sqlvalue.AppendText(nil, v, 0))
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// Whatever text is read as a type survives the trip through a protobuf value.
func FuzzParseText(f *testing.F) {
	corpus := fuzztest.New(f)
	for _, seed := range []string{"12", "-1.5e3", "yes", "aGk=", "06:07:08.9", "2031-04-05T06:07+02"} {
		corpus.Add(seed)
	}
	corpus.Fuzz(func(t *testing.T, text string) {
		for _, typ := range []*types.Type{types.Boolean, types.Int, types.Double, types.Decimal(30, 4), types.Bytes, types.Date, types.Time, types.Timestamp} {
			v := vector.New(typ)
			v.Grow(2)
			// An offset can move the first and the last day out of the years of four digits.
			if sqlvalue.ParseText([]byte(text), v, 0) != nil || strings.Contains(text, "0000-01-01T") || strings.Contains(text, "0000T") ||
				strings.Contains(text, "0000-01T") || strings.Contains(text, "9999-12-31T") {
				continue
			}
			if err := sqlvalue.FromProto(sqlvalue.ToProto(v, 0), v, 1); err != nil || !sqlvalue.Equal(v, 0, v, 1) {
				t.Fatalf("%q as %s came back as %s (%v)", text, typ, sqlvalue.AppendText(nil, v, 1), err)
			}
		}
	})
}
