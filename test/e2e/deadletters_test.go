package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// letters gives the numbers of the records that have dead letters.
const letters = "SELECT source_offset * 3 + source_partition FROM sluice_dead_letters WHERE "

func (n *numbered) expectDrops(want map[string]int64) {
	n.t.Helper()
	sluicetest.Eventually(n.t, func() error {
		got := map[string]int64{}
		for _, query := range sluicetest.Exec(n.t, n.Client, "SHOW QUERIES")[0].GetQueries().GetQueries() {
			for reason, count := range query.GetDrops() {
				got[reason] += count
			}
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("the queries have dropped %v, not %v", got, want)
		}
		return nil
	})
}

func (n *numbered) createTopic(name string, settings map[string]*string) {
	_, err := kafkatest.Admin(n.t, n.Brokers).CreateTopic(n.t.Context(), 1, 1, settings, n.own(name))
	must(n.t, err)
}

func TestLateRecordsAreKeptAndCountedOnceOnACluster(t *testing.T) {
	t.Parallel()
	n := startNumbered(t)
	n.exec(`CREATE STREAM timed (id STRING KEY, n BIGINT, d INT, ts BIGINT) WITH (KAFKA_TOPIC='#input', VALUE_FORMAT='JSON', TIMESTAMP='ts');
		CREATE TABLE sums AS SELECT d, SUM(n) AS n FROM timed WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY d`)
	n.AwaitBalance()
	// Only one partition sees the time that makes the others' records late.
	n.produce(1, func(int) string { return fmt.Sprintf(`{"n": 0, "d": 1, "ts": %d}`, openingTime+60_000) })
	n.expect("SELECT n FROM sums", func(int) bool { return true })
	late := func(i int) string { return fmt.Sprintf(`{"n": %d, "d": 1, "ts": %d}`, i, openingTime) }
	n.produce(451, late)
	n.Workers[0].Kill()
	n.produce(901, late)

	n.expect(letters+"reason = 'late' AND query_id = 'CTAS_SUMS_0'", func(i int) bool { return i > 0 })
	n.expect("SELECT CAST(REGEXP_EXTRACT('(?i)n\": ?(\\d+)', FROM_BYTES(record_value, 'utf8'), 1) AS INT) FROM sluice_dead_letters", func(i int) bool { return i > 0 })
	n.expectDrops(map[string]int64{"late": 900})
}

func TestARowsLimitIsThatOfItsTopic(t *testing.T) {
	t.Parallel()
	n := startNumbered(t)
	for _, name := range []string{"#wide", "#moved", "#latest"} {
		n.createTopic(name, map[string]*string{"max.message.bytes": new("30000000")})
	}
	n.exec(`CREATE STREAM wide WITH (KAFKA_TOPIC='#wide') AS SELECT id, n, LPAD('', d, 'x') AS text FROM input;
		CREATE STREAM narrow AS SELECT * FROM wide;
		CREATE TABLE stored (id STRING PRIMARY KEY, n INT, text STRING) WITH (KAFKA_TOPIC='#wide', VALUE_FORMAT='JSON');
		CREATE TABLE latest WITH (KAFKA_TOPIC='#latest') AS SELECT * FROM stored;
		CREATE STREAM moved WITH (KAFKA_TOPIC='#moved') AS SELECT a.n, a.text AS text FROM wide a JOIN wide b WITHIN 1 HOUR ON a.n = b.n`)
	n.produce(3, func(i int) string { return fmt.Sprintf(`{"n": %d, "d": %d}`, i, []int{1, 5_000_000, 10_000_000}[i]) })
	const whole = "WHERE LEN(text) = ARRAY[1, 5000000, 10000000][%s + 1]"
	all := func(int) bool { return true }
	n.expect("SELECT n FROM wide "+fmt.Sprintf(whole, "n"), all)
	n.expect("SELECT n FROM latest "+fmt.Sprintf(whole, "n"), all)
	n.expect("SELECT a_n FROM moved "+fmt.Sprintf(whole, "a_n"), all)
	n.expect("SELECT n FROM narrow", func(i int) bool { return i == 0 })
	n.expect("SELECT CAST(FROM_BYTES(record_key, 'utf8') AS INT) FROM sluice_dead_letters WHERE LEN(record_value) > 5000000", func(i int) bool { return i > 0 })
	n.expectDrops(map[string]int64{"unwritable": 2})
}

func TestARecordThatKafkaRefusesIsADeadLetter(t *testing.T) {
	kafkatest.RequireReal(t)
	t.Parallel()
	n := startNumbered(t)
	const hour = 60 * 60 * 1000
	strict := map[string]*string{"message.timestamp.after.max.ms": new(strconv.Itoa(hour)), "cleanup.policy": new("compact")}
	n.createTopic("#strict", strict)
	n.createTopic("#changed", map[string]*string{"message.timestamp.after.max.ms": new(strconv.Itoa(100 * hour))})
	const query = `CREATE STREAM %s WITH (KAFKA_TOPIC='#%[1]s', TIMESTAMP='ts') AS
		SELECT CASE WHEN d = 1 THEN id END AS k, n, UNIX_TIMESTAMP() + CASE WHEN n %% 10 = 3 THEN 7200000 ELSE 0 END AS ts
		FROM input PARTITION BY CASE WHEN d = 1 THEN id END`
	for _, name := range []string{"strict", "changed", "created"} {
		n.exec(fmt.Sprintf(query, name))
	}
	n.AwaitBalance()
	n.produce(3, goodValue)
	n.expect("SELECT n FROM changed", func(int) bool { return true })

	// The running query has no word of this until the broker refuses its records.
	var changes []kadm.AlterConfig
	for name, value := range strict {
		changes = append(changes, kadm.AlterConfig{Name: name, Value: value})
	}
	admin := kafkatest.Admin(t, n.Brokers)
	_, err := admin.AlterTopicConfigs(t.Context(), changes, n.own("#changed"))
	must(t, err)
	sluicetest.Eventually(t, func() error {
		probe := &kgo.Record{Topic: n.own("#changed"), Key: []byte("probe"), Value: []byte("{}"), Timestamp: time.Now().Add(2 * time.Hour)}
		if n.connect().ProduceSync(t.Context(), probe).FirstErr() == nil {
			return fmt.Errorf("%s still takes any time", probe.Topic)
		}
		return nil
	})

	refused := func(i int) bool { return i%10 == 3 || i%10 == 7 }
	n.produce(1000, func(i int) string {
		if i%10 == 7 {
			return fmt.Sprintf(`{"n": %d}`, i)
		}
		return goodValue(i)
	})
	n.expect("SELECT n FROM created", func(int) bool { return true })
	for name, id := range map[string]string{"strict": "CSAS_STRICT_0", "changed": "CSAS_CHANGED_1"} {
		n.expect("SELECT n FROM "+name+" WHERE n IS NOT NULL", func(i int) bool { return !refused(i) })
		n.expect(letters+"query_id = '"+id+"'", refused)
	}
	n.expectDrops(map[string]int64{"unwritable": 400})
}

func TestAQueryTellsItsCallerWhatItLeavesOut(t *testing.T) {
	s := newSandbox(t)
	live, err := s.client.Query(t.Context(), "SELECT * FROM readings EMIT CHANGES")
	must(t, err)
	for _, value := range []string{`{"kwh": `, `{"kwh": 4}`, `{"kwh": "x"}`} {
		s.produce("readings", "m", []byte(value))
	}
	live.OnSkipped = func() {
		if live.Skipped[0].GetCount() == 2 {
			live.Close()
		}
	}
	for range live.All() { //nolint:revive // Reading is what calls OnSkipped.
	}
	warnings := live.Warnings()
	for _, sql := range []string{"SELECT * FROM readings", "SELECT SUM(kwh) FROM readings", "SELECT * FROM readings WHERE kwh > 9 ORDER BY kwh"} {
		rows, err := s.client.Query(t.Context(), sql)
		must(t, err)
		for _, err := range rows.All() {
			must(t, err)
		}
		warnings = slices.Concat(warnings, rows.Warnings())
	}
	require.Len(t, warnings, 4)
	for _, warning := range warnings {
		require.Contains(t, warning, "2 records were left out as undecodable. The first: readings partition 0 offset 0: ")
	}
}
