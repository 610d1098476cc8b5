package client_test

import (
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

type home struct {
	ZipCode string
	Floors  []int8
}

type stamped struct{ Seen time.Time }

type everything struct {
	ID    uint16
	Label *string `sluice:"NAME"`
	Ok    bool
	Ratio float64
	Price client.Decimal
	Raw   []byte
	Born  time.Time
	Alarm time.Duration
	stamped
	Home    *home
	Scores  map[string]int
	Note    sql.NullString
	Ignored func() `sluice:"-"`
}

func sandboxWith(t *testing.T, kind, columns string) *client.Client {
	c := sluicetest.Connect(t, sluicetest.Start(t).Address)
	sluicetest.Exec(t, c, fmt.Sprintf("CREATE %s s (%s) WITH (KAFKA_TOPIC='s', VALUE_FORMAT='JSON', PARTITIONS=1);", kind, columns))
	return c
}

func gather[T any](rows iter.Seq2[T, error]) (all []T, err error) {
	for row, err := range rows {
		if err != nil {
			return all, err
		}
		all = append(all, row)
	}
	return all, nil
}

func TestEveryTypeComesBackAsItWent(t *testing.T) {
	c := sandboxWith(t, "STREAM", `id INT KEY, name STRING, ok BOOLEAN, ratio DOUBLE, price DECIMAL(30, 2), raw BYTES, born DATE, alarm TIME,
		seen TIMESTAMP, home STRUCT<zip_code STRING, floors ARRAY<INT>>, scores MAP<STRING, BIGINT>, note STRING`)
	day := time.Date(1960, 2, 29, 0, 0, 0, 0, time.UTC)
	want := []everything{
		{ID: 1, Label: new("Zoë"), Ok: true, Ratio: -0.5, Price: "1234567890123456789012.50", Raw: []byte{0, 255}, Born: day,
			Alarm: 7*time.Hour + 5*time.Millisecond, stamped: stamped{day.Add(time.Millisecond)}, Home: &home{"10115", []int8{1, -2}},
			Scores: map[string]int{"a": 1, "B": 1 << 60}, Note: sql.NullString{Valid: true}},
		{ID: 2, Price: "0.00", Born: day, stamped: stamped{day}},
	}
	if n, err := client.Insert(t.Context(), c, "s", slices.Values(want)); n != 2 || err != nil {
		t.Fatalf("wrote %d: %v", n, err)
	}
	got, err := gather(client.Select[everything](t.Context(), c, "SELECT * FROM s"))
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v, %v\nwant %+v", got, err, want)
	}

	plain, err := gather(client.Select[any](t.Context(), c, "SELECT STRUCT(p := price, h := home, d := born) FROM s LIMIT 1"))
	nested := map[string]any{"P": want[0].Price, "D": day, "H": map[string]any{"ZIP_CODE": "10115", "FLOORS": []any{int64(1), int64(-2)}}}
	if err != nil || !reflect.DeepEqual(plain, []any{nested}) {
		t.Errorf("got %v, %v", plain, err)
	}
}

func TestAValueThatDoesNotFitIsAnError(t *testing.T) {
	c := sandboxWith(t, "STREAM", "n INT, text STRING")
	sluicetest.Exec(t, c, "INSERT INTO s VALUES (-300, 'x')")
	errorOf := func(_ any, err error) error { return err }
	loop := map[string]any{}
	loop["again"] = loop
	for want, err := range map[string]error{
		"-300 does not fit a Go int8":   errorOf(gather(client.Select[int8](t.Context(), c, "SELECT n FROM s"))),
		"-300 does not fit a Go uint":   errorOf(gather(client.Select[uint](t.Context(), c, "SELECT n FROM s"))),
		"x does not fit a Go int":       errorOf(gather(client.Select[int](t.Context(), c, "SELECT text FROM s"))),
		"has no field for TEXT":         errorOf(gather(client.Select[struct{ N int }](t.Context(), c, "SELECT * FROM s"))),
		"a chan int has no SQL type":    errorOf(c.Exec(t.Context(), "INSERT INTO s VALUES (?, ?)", 1, make(chan int))),
		"not valid UTF-8":               errorOf(c.Exec(t.Context(), "INSERT INTO s VALUES (?, ?)", 1, "\xff")),
		"holds itself":                  errorOf(c.Exec(t.Context(), "INSERT INTO s VALUES (?, ?)", 1, loop)),
		"has no column \"nope\"":        errorOf(c.NewInserter(t.Context(), "s", "nope")),
		"\"s; DROP STREAM s\" is not a": errorOf(c.NewInserter(t.Context(), "s; DROP STREAM s")),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnArgumentStaysAValue(t *testing.T) {
	c := sandboxWith(t, "STREAM", "text STRING")
	const text = "'); DROP STREAM s; -- ${x} ?"
	sluicetest.Exec(t, c, "DEFINE x = 'y'; INSERT INTO s VALUES (?); INSERT INTO s VALUES (?);", "other", text)
	if got, err := gather(client.Select[string](t.Context(), c, "SELECT text FROM s WHERE text = ?", text)); err != nil || !slices.Equal(got, []string{text}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestExecGivesTheResultsBeforeAMistake(t *testing.T) {
	c := sandboxWith(t, "STREAM", "n INT")
	session := c.NewSession()
	results, err := session.Exec(t.Context(), "DEFINE x = 'y';\nDESCRIBE nope;")
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.SQL.GetLine() != 2 || len(results) != 1 {
		t.Fatalf("got %v, %v", results, err)
	}
	if len(session.Variables()) != 1 || len(c.Variables()) != 0 {
		t.Errorf("the session has %v, and its parent %v", session.Variables(), c.Variables())
	}
}

func TestAnInserterKeepsOrderAndNamesABadRow(t *testing.T) {
	c := sandboxWith(t, "STREAM", "n INT")
	in, err := c.NewInserter(t.Context(), "s")
	const good = 10_000
	for n := 0; n < good && err == nil; n++ {
		err = in.Add(n)
	}
	if err = errors.Join(err, in.Flush(), in.Add(1<<40), in.Add(0)); err != nil {
		t.Fatal(err)
	}
	if refusal, ok := errors.AsType[*client.Error](in.Close()); !ok || refusal.Row.GetRow() != good || in.Written() != good {
		t.Fatalf("wrote %d rows, and then: %v", in.Written(), refusal)
	}
	if got, err := gather(client.Select[int](t.Context(), c, "SELECT n FROM s")); err != nil || len(got) != good || !slices.IsSorted(got) {
		t.Errorf("read %d rows: %v", len(got), err)
	}
}

func TestADeleteIsWrittenAndSeen(t *testing.T) {
	type entry struct {
		K    string
		V    int
		Gone bool `sluice:",deleted"`
	}
	c := sandboxWith(t, "TABLE", "k STRING PRIMARY KEY, v INT")
	sluicetest.Exec(t, c, "SET 'auto.offset.reset' = 'earliest'; SET 'cache.max.bytes.buffering' = '0';")
	want := []entry{{"a", 1, false}, {"a", 0, true}}
	if _, err := client.Insert(t.Context(), c, "s", slices.Values(want)); err != nil {
		t.Fatal(err)
	}
	if got, err := gather(client.Select[entry](t.Context(), c, "SELECT * FROM s EMIT CHANGES LIMIT 2")); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}
