package sqltest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/cli/sqltest"
	"github.com/sluice-sql/sluice/cli/sqltest/testcase"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
	"github.com/sluice-sql/sluice/worker/state/rocks"
)

func TestTheProjectsCasesPassPlainAndShaken(t *testing.T) {
	paths, err := filepath.Glob("testdata/cases/*")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	disk, err := rocks.Open(t.TempDir(), 0)
	if err != nil {
		t.Fatal(err)
	}
	defer disk.Close()
	for seed, shake := range []*sqltest.Shake{nil, {Seed: 1, Disk: disk}, {Seed: 2, Disk: disk}, {Seed: 3, Disk: disk}} {
		for result := range sqltest.Run(t.Context(), paths, sqltest.Options{Shake: shake}) {
			if result.Err != nil {
				t.Errorf("%s: %s (--shake %d, or plain for 0):\n%v", result.Path, result.Name, seed, result.Err)
			}
		}
	}
}

func runText(t *testing.T, name, text string) []testcase.Result {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return slices.Collect(sqltest.Run(t.Context(), []string{path}, sqltest.Options{}))
}

const (
	soundResult = `{"tests": [{"name": "sums", "statements": [
  "CREATE STREAM s (k STRING KEY, d DECIMAL(4,2), x DOUBLE) WITH (KAFKA_TOPIC='s', VALUE_FORMAT='AVRO');",
  "CREATE TABLE t AS SELECT k, SUM(d) d, MAX(x) x, CAST(NULL AS INT) none FROM s WINDOW TUMBLING (SIZE 10 MILLISECONDS) GROUP BY k;"],
"inputs": [{"topic": "s", "key": "in", "value": {"d": 1.25, "x": 0.5}, "timestamp": 13}],
"outputs": [{"topic": "T", "key": "in", "timestamp": 13, "window": {"start": 10, "end": 20, "type": "time"}, "value": {"D": 1.25, "X": 0.5000001, "NONE": null}}],
"post": {"sources": [{"name": "T", "type": "table", "schema": "K STRING KEY, D DECIMAL(14,2), X DOUBLE, NONE INT"}],
  "topics": [{"name": "T", "partitions": 4, "valueFormat": {"format": "AVRO"}}]}}]}`
	soundRefusal = `{"tests": [{"name": "refused", "statements": [
  "CREATE STREAM s (n INT) WITH (KAFKA_TOPIC='s', VALUE_FORMAT='JSON');", "CREATE STREAM o AS SELECT m FROM s;"],
"expectedException": {"when": "statement", "message": "M"}}]}`
	soundScript = `--@test: copies
CREATE TABLE s (id INT PRIMARY KEY, n INT) WITH (KAFKA_TOPIC='s', VALUE_FORMAT='JSON');
CREATE TABLE o AS SELECT * FROM s WHERE n > 0;
INSERT INTO s (ROWTIME, id, n) VALUES (5, 1, 2);
INSERT INTO s VALUES (1, 0);
ASSERT VALUES o (ROWTIME, n) VALUES (5, 2);
ASSERT NULL VALUES o (id) KEY (1);
ASSERT TABLE o (id INT PRIMARY KEY, n INT) WITH (KAFKA_TOPIC='O');`
)

func TestACorruptedExpectationFailsAndSaysWhere(t *testing.T) {
	for _, c := range []struct{ text, old, corrupted, want string }{
		{soundResult, `"T", "key": "in"`, `"T", "key": "out"`, "record 1 differs in key"},
		{soundResult, `"T", "key": "in",`, `"T",`, "record 1 differs in key"},
		{soundResult, `"D": 1.25`, `"D": 1.26`, "differs in value.D"},
		{soundResult, `"D": 1.25`, `"D": 1.250`, "differs in value.D"},
		{soundResult, `"D": 1.25`, `"E": null`, "differs in value.D"},
		{soundResult, `0.5000001`, `0.50001`, "differs in value.X"},
		{soundResult, `"NONE": null`, `"NONE": 0`, "differs in value.NONE"},
		{soundResult, `, "NONE": null`, ``, "differs in value"},
		{soundResult, `13, "window"`, `14, "window"`, "its timestamp"},
		{soundResult, `"end": 20`, `"end": 21`, "its window"},
		{soundResult, `"time"`, `"session"`, "its window"},
		{soundResult, `"window":`, `"headers": [{"key": "h", "value": "AA=="}], "window":`, "its headers"},
		{soundResult, `null}}]`, `null}}, {"topic": "T", "value": null}]`, "record 2 is missing"},
		{soundResult, `"inputs": [`, `"inputs": [{"topic": "s", "key": "more", "value": {}}, `, "record 2 is not expected"},
		{soundResult, `"topic": "T"`, `"topic": "U"`, `no stream or table has the topic "U"`},
		{soundResult, `"type": "table"`, `"type": "stream"`, "the type is TABLE"},
		{soundResult, `NONE INT"`, `NONE BIGINT"`, "the columns of T differ"},
		{soundResult, `"partitions": 4`, `"partitions": 5`, "partitions is 4"},
		{soundResult, `"format": "AVRO"`, `"format": "JSON"`, "format is AVRO"},
		{soundResult, `"outputs"`, `"output"`, `unknown field "output"`},
		{soundResult, `"post"`, `"expectedException": {}, "post"`, "should have been refused"},
		{soundRefusal, `SELECT m`, `SELECT n`, "should have been refused"},
		{soundRefusal, `(n INT)`, `(n INTT)`, "INTT"},
		{soundRefusal, `"when": "statement"`, `"when": "running"`, "in another way"},
		{soundRefusal, `"when": "statement"`, `"when": "soon"`, `not "soon"`},
		{soundRefusal, `"message": "M"`, `"message": "too long"`, "should contain"},
		{soundScript, `VALUES (5, 2)`, `VALUES (5, 3)`, "N differs"},
		{soundScript, `VALUES (5, 2)`, `VALUES (6, 2)`, "ROWTIME differs"},
		{soundScript, `KEY (1)`, `KEY (2)`, "ID differs"},
		{soundScript, `VALUES (1, 0)`, `VALUES (1, 9)`, "not a tombstone"},
		{soundScript, `KEY (1);`, `KEY (1); ASSERT VALUES o (n) VALUES (0);`, "no record left"},
		{soundScript, `'O'`, `'P'`, "has 'O'"},
		{soundScript, "copies\n", "copies\n--@expected.error: any\n", "should have ended in an error"},
	} {
		name := "case.json"
		if c.text == soundScript {
			name = "case.sql"
		}
		if err := runText(t, name, c.text)[0].Err; err != nil {
			t.Fatalf("the sound case fails: %v", err)
		}
		if err := runText(t, name, strings.Replace(c.text, c.old, c.corrupted, 1))[0].Err; !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("with %s for %s: got %v, want an error with %q", c.corrupted, c.old, err, c.want)
		}
	}
}

func TestADifferenceShowsBothRecordsAndTheProcessingLog(t *testing.T) {
	err := runText(t, "case.json", `{"tests": [{"name": "divides", "statements": [
		"CREATE STREAM s (n INT) WITH (KAFKA_TOPIC='s', VALUE_FORMAT='JSON');", "CREATE STREAM o AS SELECT 6 / n AS q FROM s;"],
		"inputs": [{"topic": "s", "value": {"n": 0}}], "outputs": [{"topic": "O", "value": {"Q": 6}}]}]}`)[0].Err
	const want = `topic O: 1 records expected (-), 1 written (+)
record 1 differs in value.Q
  - {"key":null,"value":{"Q":6}}
  + {"key":null,"value":{"Q":null},"timestamp":0}
processing log (1 entries):
  CSAS_O_0, offset 0, expression: division by zero`
	if fmt.Sprint(err) != want {
		t.Errorf("got\n%v\nwant\n%s", err, want)
	}
}

func TestACaseRunsInEachOfItsFormatsUnlessItIsDisabled(t *testing.T) {
	var got []string
	for _, result := range runText(t, "case.json", "\ufeff"+`{"tests": [{"name": "off", "enabled": false},`+"\r\n"+`{"name": "nested", "format": ["AVRO", "KAFKA"],
		"statements": ["CREATE STREAM s (a ARRAY<INT>) WITH (KAFKA_TOPIC='s', VALUE_FORMAT='{FORMAT}');"], "post": {"sources": [{"name": "S"}]}}]}`) {
		got = append(got, fmt.Sprint(result.Name, " ", result.Err == nil))
	}
	if want := []string{"nested - AVRO true", "nested - KAFKA false"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnUnreadableFileSaysWhy(t *testing.T) {
	for text, want := range map[string]string{
		" \n":                    "the file is empty",
		`{"tests": [`:            "not closed",
		"{\n\"tests\":\u00a0[]}": "line 2: JSON allows the character U+00A0",
	} {
		if err := runText(t, "case.json", text)[0].Err; !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want an error with %q", text, err, want)
		}
	}
}

func TestShakingComparesTheResultOnSeveralPartitions(t *testing.T) {
	path := filepath.Join(t.TempDir(), "case.sql")
	script := `CREATE STREAM s (k INT KEY, n INT) WITH (KAFKA_TOPIC='s', VALUE_FORMAT='JSON');
CREATE TABLE o AS SELECT k, SUM(n) AS n FROM s GROUP BY k;
INSERT INTO s VALUES (1, 2);
INSERT INTO s VALUES (1, 3);
ASSERT VALUES o VALUES (1, 2);`
	if err := os.WriteFile(path, []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	// No task reads a partition past the last, so the second run loses the records that go there.
	lossy := func(topic *pb.Topic, r record.Record) int32 {
		return (topic.Partitions - 1) + int32(r.Offset)
	}
	for want, place := range map[string]sqltest.Placement{"<nil>": nil, "record 1 differs in value.N": lossy} {
		shake := &sqltest.Shake{Seed: 1, Disk: state.NewMemoryDisk(), Place: place}
		results := slices.Collect(sqltest.Run(t.Context(), []string{path}, sqltest.Options{Shake: shake}))
		if got := fmt.Sprint(results[0].Err); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
