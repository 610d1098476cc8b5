package javatime

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/sluice-sql/sluice/internal/base/fuzztest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func millisOf(instant string) int64 { return must(time.Parse(time.RFC3339, instant)).UnixMilli() }

func TestAppend(t *testing.T) {
	const spring = "2031-04-05T18:07:08.09Z"
	for _, c := range [][4]string{
		{spring, "UTC", "yyyy yy y uuuu G M MM MMM MMMM MMMMM", "2031 31 2031 2031 AD 4 04 Apr April A"},
		{spring, "UTC", "d D DDD Q QQQ E EEEE e YYYY w W F", "5 95 095 2 Q2 Sat Saturday 7 2031 14 1 1"},
		{spring, "UTC", "HH kk hh KK a mm ss S SSS SSSSSS n A", "18 18 06 06 PM 07 08 0 090 090000 90000000 65228090"},
		{spring, "Europe/Oslo", "X XX XXX Z ZZZZ O VV z zzzz", "+02 +0200 +02:00 +0200 GMT+02:00 GMT+2 Europe/Oslo CEST Central European Summer Time"},
		{spring, "Z", "X x xxx Z ZZZZZ O z", "Z +00 +00:00 +0000 Z GMT Z"},
		{spring, "-0330", "HH:mm X VV z", "14:37 -0330 -03:30 -03:30"},
		{spring, "UTC+1", "HH VV", "19 UTC+01:00"},
		{spring, "Asia/Dubai", "z", "GST"},
		{spring, "Asia/Kathmandu", "z", "GMT+05:45"},
		{spring, "UTC", "'o''clock' '' ppd [HH]年", "o'clock '  5 18年"},
		{"2030-12-31T00:00:00Z", "UTC", "yyyy YYYY w k h", "2030 2031 1 24 12"},
		{"1969-12-31T23:59:59.999Z", "UTC", "yyyy-MM-dd HH:mm:ss.SSS E", "1969-12-31 23:59:59.999 Wed"},
		{"0000-06-01T00:00:00Z", "UTC", "yyyy G uuuu", "0001 BC 0000"},
	} {
		if got := must(Compile(c[2])).Append(nil, millisOf(c[0]), must(LoadZone(c[1]))); string(got) != c[3] {
			t.Errorf("%s in %s: got %q, want %q", c[2], c[1], got, c[3])
		}
	}
}

// Each gives an instant, or a part of the error. The default zone is New York.
var parseCases = [][3]string{
	{"yyyy-MM-dd'T'HH:mm:ss.SSSX", "2031-04-05t18:07:08.090z", "2031-04-05T18:07:08.09Z"},
	{"yyyyMMddHHmmssSSSXXX", "20310405180708090+05:30", "2031-04-05T12:37:08.09Z"},
	{"d MMM yy h:mm a O", "5 APR 99 12:07 am GMT-1", "2099-04-05T01:07:00Z"},
	{"EEEE, MMMM d, y", "saturday, April 5, 2031", "2031-04-05T04:00:00Z"},
	{"mm", "07", "1970-01-01T05:07:00Z"},
	{"yyyy-DDD", "2032-366", "2032-12-31T05:00:00Z"},
	{"YYYY-ww-e", "2031-01-3", "2030-12-31T05:00:00Z"},
	{"yyyy-MM-dd", "2031-02-31", "no day 31 in month 2"},
	{"yyyy-MM-dd HH:mm", "2031-04-05 24:00", "2031-04-06T04:00:00Z"},
	{"yyyy-MM-dd HH:mm", "2031-03-09 02:30", "2031-03-09T07:30:00Z"}, // skipped by the clocks
	{"yyyy-MM-dd HH:mm", "2031-11-02 01:30", "2031-11-02T05:30:00Z"}, // shown twice
	{"yyyy-MM-dd HH:mm", "2031-11-02 12:00", "2031-11-02T17:00:00Z"},
	{"yyyy-MM-dd z", "2031-07-01 PST", "2031-07-01T07:00:00Z"},
	{"yyyy-MM-dd z", "2031-07-01 EST", "2031-07-01T05:00:00Z"},
	{"yyyy-MM-dd z", "2031-01-01 PDT", "2031-01-01T07:00:00Z"},
	{"yyyy-MM-dd HH:mm z", "2031-11-02 01:30 PST", "2031-11-02T09:30:00Z"},
	{"yyyy-MM-dd HH:mm z", "2031-11-02 01:30 EST", "2031-11-02T06:30:00Z"},
	{"yyyy-MM-dd HH:mm z", "2031-11-02 01:30 EDT", "2031-11-02T05:30:00Z"},
	{"yyyy-MM-dd HH:mm z", "2012-07-01 12:00 MSK", "2012-07-01T08:00:00Z"},
	{"yyyy-MM-dd z", "2031-07-01 UTC+02:00", "2031-06-30T22:00:00Z"},
	{"yyyy-MM-dd'['VV']'", "2031-07-01[Asia/Tokyo]", "2031-06-30T15:00:00Z"},
	{"yyyy[-MM[-dd]][X]", "2031-04Z", "2031-04-01T00:00:00Z"},
	{"ss[.SSSSSS][.SSS]X", "01.250Z", "1970-01-01T00:00:01.25Z"},
	{"MMM ppd X", "Apr  5 Z", "1970-04-05T00:00:00Z"},
	{"yyyy-MM-dd", "2031-4-05", "position 6"},
	{"yyyy-MM-dd", "20311-04-05", "position 1"},
	{"yyyy", "2031 ", "left over"},
	{"yyyy-MM-dd", "2031-04-32", "32 is not a valid day"},
	{"yyyy-DDD", "2031-366", "no day 366"},
	{"E yyyy-MM-dd", "Mon 2031-04-05", "day of the week contradicts"},
	{"HH a", "18 AM", "contradicts"},
	{"HH:mm", "24:01", "24:00"},
	{"VV", "Mars/Olympus", "position 1"},
}

func TestParseMillis(t *testing.T) {
	for _, c := range parseCases {
		got, err := must(Compile(c[0])).ParseMillis([]byte(c[1]), must(LoadZone("America/New_York")))
		if err != nil && !strings.Contains(err.Error(), c[2]) || err == nil && time.UnixMilli(got).UTC().Format(time.RFC3339Nano) != c[2] {
			t.Errorf("%q with %s: got %v, %v; want %s", c[1], c[0], time.UnixMilli(got).UTC(), err, c[2])
		}
	}
}

func TestLenient(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range [][3]string{
		{"yy/M/d", "49/1/2", "2049-01-02"},
		{"yy/M/d", "51/1/2", "1951-01-02"},
		{"yy/M/d", "2051/1/2", "2051-01-02"},
		{"yyyy-MM-dd", "2031-12- 31, roughly", "2031-12-31"},
		{"yyMMdd", "310405", "2031-04-05"},
		{"[MMM]", "[april]", "1970-04-01"},
	} {
		got, err := must(CompileLenient(c[0], now)).ParseMillis([]byte(c[1]), GMT)
		if err != nil || got != millisOf(c[2]+"T00:00:00Z") {
			t.Errorf("%q with %s: got %v, %v; want %s", c[1], c[0], time.UnixMilli(got).UTC(), err, c[2])
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, pattern := range []string{"T", "'open", "ddd", "V", "OO", "]", "{", "p-", strings.Repeat("[", 2000)} {
		if _, err := Compile(pattern); err == nil {
			t.Errorf("the pattern %q was accepted", pattern)
		}
	}
	for _, id := range []string{"", "Local", "+19", "+1:2", "Oslo+01", "../Europe/Oslo", "Europe//Oslo"} {
		if _, err := LoadZone(id); err == nil {
			t.Errorf("the zone %q was accepted", id)
		}
	}
}

func TestRoundTrip(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, text := range []string{
		"uuuu-MM-dd'T'HH:mm:ss.SSSXXXXX", "G y D A OOOO", "YYYY w EEE hh mm ss n a xxxx", "g k m s SSS ZZZZZ", "uuuu MMMM W e N XXXX",
	} {
		p := must(Compile(text))
		for _, id := range []string{"UTC", "Australia/Lord_Howe", "America/St_Johns"} {
			zone := must(LoadZone(id))
			for range 500 {
				millis := r.Int64N(1<<(42+r.IntN(8))) - 1<<45
				written := p.Append(nil, millis, zone)
				if got, err := p.ParseMillis(written, GMT); got != millis || err != nil {
					t.Fatalf("%s: %d is written %q and read as %d, %v", text, millis, written, got, err)
				}
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	corpus := fuzztest.New(f)
	for _, c := range parseCases {
		corpus.Add(c[0], c[1])
	}
	corpus.Fuzz(func(_ *testing.T, pattern, text string) {
		if p, err := Compile(pattern); err == nil {
			millis, _ := p.ParseMillis([]byte(text), GMT)
			p.Append(nil, millis, GMT)
		}
		if p, err := CompileLenient(pattern, time.Unix(0, 0)); err == nil {
			_, _ = p.ParseMillis([]byte(text), GMT)
		}
	})
}

func TestFormatterWritesWhatItsPatternDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	zones := []*time.Location{GMT, must(LoadZone("America/New_York")), must(LoadZone("Africa/Monrovia"))}
	// Each is near a change of a zone's offset or of the day.
	instants := []int64{0, millisOf("2024-03-10T07:00:00Z"), millisOf("1972-01-07T00:44:30Z")}
	var formatter Formatter
	for _, text := range strings.Fields("yyyy-MM-dd EEEE a H k K h m s S SSS n A N [HH] [ss] [SS] ppH z XXXXX VV 'x' [] g") {
		pattern := must(Compile(text))
		for _, zone := range zones {
			for _, instant := range instants {
				for range 200 {
					span := int64(2) << r.IntN(28)
					millis := instant + r.Int64N(span) - span/2
					if got, want := formatter.Append(nil, pattern, millis, zone), pattern.Append(nil, millis, zone); string(got) != string(want) {
						t.Fatalf("%s of %d in %s is %q, and not %q", text, millis, zone, want, got)
					}
				}
			}
		}
	}
}
