package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/test/sluicetest"
)

func undecodable(i int) bool   { return i%10 == 3 }
func dividesByZero(i int) bool { return i%10 == 7 }

func mixedValue(i int) string {
	switch {
	case undecodable(i):
		return fmt.Sprint(i, " is no JSON")
	case dividesByZero(i):
		return fmt.Sprintf(`{"n": %d, "d": 0}`, i)
	}
	return goodValue(i)
}

func TestDeadLettersAreWrittenOnceOnACluster(t *testing.T) {
	t.Parallel()
	n := startNumbered(t)
	n.exec("CREATE TABLE names (d INT PRIMARY KEY, name STRING) WITH (KAFKA_TOPIC='#names', VALUE_FORMAT='JSON', PARTITIONS=2)")
	n.exec(`CREATE STREAM result WITH (DEAD_LETTER_TOPIC='#dead') AS
		SELECT i.d, n / i.d AS n, name FROM input i LEFT JOIN names ON i.d = names.d`)
	n.exec(`CREATE STREAM dead (id STRING KEY, text STRING, reason BYTES HEADER('sluice.error.reason'),
		part BYTES HEADER('sluice.error.partition'), place BYTES HEADER('sluice.error.offset')) WITH (KAFKA_TOPIC='#dead', FORMAT='KAFKA')`)
	n.AwaitBalance()
	n.produce(1500, mixedValue)
	n.AddWorker()
	n.produce(3000, mixedValue)
	n.Workers[0].Kill()
	n.produce(4500, mixedValue)

	n.expect("SELECT n FROM result", func(i int) bool { return !undecodable(i) && !dividesByZero(i) })
	n.expect("SELECT CAST(FROM_BYTES(place, 'utf8') AS INT) * 3 + CAST(FROM_BYTES(part, 'utf8') AS INT) FROM dead",
		func(i int) bool { return undecodable(i) || dividesByZero(i) })
	n.expect("SELECT CAST(id AS INT) FROM dead WHERE FROM_BYTES(reason, 'utf8') = 'undecodable' AND text = id + ' is no JSON'", undecodable)
	n.expect(`SELECT CAST(EXTRACTJSONFIELD(text, '$.I_N') AS INT) FROM dead WHERE FROM_BYTES(reason, 'utf8') = 'expression'`, dividesByZero)
}

func TestAFailingQueryWaitsAtItsRecordOnACluster(t *testing.T) {
	t.Parallel()
	n := startNumbered(t)
	const badRecord, badExpression = 301, 452 // in partitions 1 and 2
	value := func(i int) string {
		if text, bad := map[int]string{badRecord: "{", badExpression: `{"n": 1, "d": 0}`}[i]; bad {
			return text
		}
		return goodValue(i)
	}
	n.produce(600, value)
	const create = "CREATE OR REPLACE STREAM result WITH (START_OFFSETS='*:earliest', %s) AS SELECT id, n / d AS n FROM input"
	n.exec(fmt.Sprintf(create, "ON_ERROR='fail'"))
	stopped := func() {
		sluicetest.Eventually(t, func() error {
			failures := sluicetest.Exec(t, n.Client, "SHOW QUERIES")[0].GetQueries().GetQueries()[0].GetErrors()
			for _, want := range []string{"input partition 1 offset 100: ", "input partition 2 offset 150: "} {
				if !slices.ContainsFunc(failures, func(failure string) bool { return strings.Contains(failure, want) }) {
					return fmt.Errorf("the query's errors are %q, and none has %q", failures, want)
				}
			}
			return nil
		})
		n.expect("SELECT n FROM result", func(i int) bool { return i%3 == 0 || i%3 == 1 && i < badRecord || i%3 == 2 && i < badExpression })
	}
	stopped()
	n.Workers[0].Kill()
	n.produce(660, value)
	stopped()

	n.exec(fmt.Sprintf(create, "DEAD_LETTER_TOPIC='#dead'"))
	n.exec("CREATE STREAM dead (id STRING KEY, content BYTES) WITH (KAFKA_TOPIC='#dead', FORMAT='KAFKA')")
	n.expect("SELECT n FROM result", func(i int) bool { return i != badRecord && i != badExpression })
	n.expect("SELECT CAST(id AS INT) FROM dead", func(i int) bool { return i == badRecord || i == badExpression })
}
