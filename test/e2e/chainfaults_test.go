package e2e

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/cli/shell"
	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
)

// rekeyedAgain is a second stream over the sink of rekey, so that the first can be dropped while this one is read.
const rekeyedAgain = `CREATE STREAM second (k BIGINT KEY, id BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#rekeyed', VALUE_FORMAT='JSON');`

// push starts a push query, and returns where its last error arrives.
func (s *scenario) push(sql string) <-chan error {
	ended := make(chan error, 1)
	go func() {
		var err error
		for _, err = range client.Select[struct{ N int64 }](s.t.Context(), s.Client, sql) {
		}
		ended <- err
	}()
	s.shows("SHOW QUERIES", "PUSH")
	return ended
}

func TestAChainWaitsForTheNewPartitionsOfASourceUpstream(t *testing.T) {
	p := newPlacing(t)
	// The first writer's tasks read a shuffle, so they stay as they are when its source grows.
	p.exec(`CREATE STREAM a (id BIGINT KEY, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#a', FORMAT='JSON', PARTITIONS=1);
		CREATE STREAM b (id BIGINT KEY, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#b', FORMAT='JSON', PARTITIONS=1);
		CREATE TABLE t (id BIGINT PRIMARY KEY, n BIGINT) WITH (KAFKA_TOPIC='#t', FORMAT='JSON', PARTITIONS=1);
		CREATE STREAM merged WITH (KAFKA_TOPIC='#merged') AS SELECT a.id id, k FROM a LEFT JOIN t ON a.id = t.id;
		INSERT INTO merged SELECT id, k FROM b;` + fmt.Sprintf(countPerMinute, "merged"))
	p.write("a", &p.a, ordered(0, 10))
	p.counted(p.a)
	pushEnded := p.push("SELECT COUNT(*) n FROM merged GROUP BY k EMIT CHANGES")

	p.exec("PAUSE CSAS_MERGED_0")
	_, err := kafkatest.Admin(t, p.Brokers).UpdatePartitions(t.Context(), 2, p.prefix+"a")
	require.NoError(t, err)
	p.connect()
	p.put("a", 1, openingTime+2000, "1", `{"k":1}`)
	p.a = append(p.a, event{time: openingTime + 2000, k: 1})
	p.write("b", &p.a, ordered(1000, 2000))
	p.shows("SHOW QUERIES EXTENDED", `waits for query CSAS_MERGED_0 partition`)
	p.exec("RESUME CSAS_MERGED_0")
	p.counted(p.a)
	require.ErrorContains(t, <-pushEnded, "has grown from 1 to 2 partitions")
}

func TestAChainGoesOnWithAWriterThatIsCreatedAgain(t *testing.T) {
	s := newScenario(t)
	s.write("a", &s.a, ordered(0, 5000))
	s.exec(rekey + ";" + rekeyedAgain + fmt.Sprintf(countPerMinute, "second"))
	s.counted(s.a)
	pushEnded := s.push("SELECT COUNT(*) n FROM second GROUP BY k EMIT CHANGES")

	s.exec(`PAUSE CTAS_COUNTS_1; DROP STREAM rekeyed; SET 'auto.offset.reset' = 'latest';` + rekey + "; PAUSE ALL")
	require.ErrorContains(t, <-pushEnded, "query CSAS_REKEYED_0, which wrote a source, has ended")
	s.write("a", &s.a, ordered(5000, 15_000))
	s.exec("RESUME ALL")
	s.counted(s.a)
}

func TestAChainGoesOnWithoutAWriterWhoseSourceIsDeleted(t *testing.T) {
	s := newScenario(t)
	s.exec(`CREATE STREAM b (id BIGINT KEY, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#b', VALUE_FORMAT='JSON', PARTITIONS=2);` +
		rekey + "; INSERT INTO rekeyed SELECT * FROM b PARTITION BY k;" + fmt.Sprintf(countPerMinute, "rekeyed"))
	s.write("b", &s.a, ordered(0, 100))
	s.counted(s.a)
	_, err := kafkatest.Admin(t, s.Brokers).DeleteTopic(t.Context(), s.prefix+"b")
	require.NoError(t, err)
	s.write("a", &s.a, ordered(100, 500))
	s.counted(s.a)
}

func TestAChainWaitsForAFailedWriterUntilThatIsTerminated(t *testing.T) {
	s := newScenario(t)
	s.exec(`CREATE STREAM b (id BIGINT KEY, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#b', VALUE_FORMAT='JSON', PARTITIONS=1);` + rekey + `;
		INSERT INTO rekeyed WITH (QUERY_ID='strict', ON_ERROR='fail') SELECT k, 1 / v v, id FROM b PARTITION BY k;` + fmt.Sprintf(countPerMinute, "rekeyed"))
	s.write("b", new([]event), ordered(0, 1))
	s.write("a", &s.a, ordered(0, 2000))
	s.shows("SHOW QUERIES EXTENDED", `waits for query STRICT partition`)
	s.exec("TERMINATE strict")
	s.counted(s.a)
}

// A paused writer stops the reader with half of the other's backlog processed, and the rest sorted.
func TestAChainSurvivesAKillInTheMiddleOfABacklog(t *testing.T) {
	s := newScenario(t)
	s.exec(`CREATE STREAM b (id BIGINT KEY, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#b', VALUE_FORMAT='JSON', PARTITIONS=1);` +
		rekey + "; INSERT INTO rekeyed WITH (QUERY_ID='slow') SELECT * FROM b PARTITION BY k")
	s.write("b", &s.b, ordered(0, 6000))
	s.hasRecords("rekeyed", 6000)
	s.exec("PAUSE slow")
	s.write("b", &s.b, ordered(6000, 12_000))
	s.write("a", &s.a, ordered(0, 12_000))
	s.exec(fmt.Sprintf(countPerMinute, "rekeyed"))
	s.holds(fmt.Sprintf("SELECT SUM(n) FROM counts WHERE WINDOWSTART < %d", openingTime+9*60_000), []string{row(2 * 9 * 600)})
	s.AddWorker()
	s.Workers[0].Kill()
	s.Workers[1].Kill()
	s.exec("RESUME slow")
	s.counted(slices.Concat(s.a, s.b))
}

func TestQuietKeysOfAFinalWindowDoNotHoldTheNextQueryUp(t *testing.T) {
	for name, window := range map[string]struct{ clause, key string }{
		"tumbling": {"TUMBLING (SIZE 1 SECOND)", "WINDOW_TYPE='TUMBLING', WINDOW_SIZE='1 SECOND'"},
		"session":  {"SESSION (1 SECOND)", "WINDOW_TYPE='SESSION'"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			events := ordered(0, 7)
			for minute := range int64(5) {
				events = append(events, event{time: openingTime + (minute+1)*60_000})
			}
			s.write("a", &s.a, events)
			s.exec(`CREATE TABLE first WITH (KAFKA_TOPIC='#first') AS SELECT k, COUNT(*) n FROM a WINDOW ` + window.clause + ` GROUP BY k EMIT FINAL;
				CREATE STREAM results (k BIGINT KEY, n BIGINT) WITH (KAFKA_TOPIC='#first', VALUE_FORMAT='JSON', ` + window.key + `);
				CREATE TABLE second WITH (KAFKA_TOPIC='#second') AS SELECT 1 one, SUM(n) n FROM results WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY 1 EMIT FINAL`)
			s.holds(fmt.Sprintf("SELECT n FROM second WHERE WINDOWSTART = %d", openingTime), []string{"7"})
		})
	}
}

// runScript is exec through the shell, which sends one statement at a time.
func (s *scenario) runScript(sql string) {
	s.t.Helper()
	must(s.t, shell.New(s.Client, shell.CSV, io.Discard, io.Discard).Run(s.t.Context(), strings.ReplaceAll(sql, "#", s.prefix)))
}

func TestAScriptJoinsATableThatItHasJustCreatedExactly(t *testing.T) {
	for name, run := range map[string]func(*scenario, string){"one request": (*scenario).exec, "shell": (*scenario).runScript} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.write("a", &s.a, ordered(0, 3000))
			var want []string
			for i := range s.a {
				want = append(want, row(i, i/7+1))
			}
			run(s, `CREATE TABLE totals WITH (KAFKA_TOPIC='#totals') AS SELECT k, COUNT(*) n FROM a GROUP BY k;
				CREATE TABLE copied WITH (KAFKA_TOPIC='#copied') AS SELECT * FROM totals;
				CREATE STREAM joined WITH (KAFKA_TOPIC='#joined') AS SELECT a.k, a.id event, n FROM a LEFT JOIN copied ON a.k = copied.k`)
			s.holds("SELECT event, n FROM joined", want)
			s.exec("CREATE OR REPLACE TABLE totals WITH (KAFKA_TOPIC='#totals') AS SELECT k, COUNT(*) n FROM a WHERE v >= 0 GROUP BY k")
		})
	}
}

func TestAScriptReadsAForeignKeyJoinAsOfEachEvent(t *testing.T) {
	s := newScenario(t)
	s.random, s.now = rand.New(rand.NewPCG(*seed, 0)), openingTime
	s.exec(`CREATE TABLE l (id BIGINT PRIMARY KEY, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#l', VALUE_FORMAT='JSON', PARTITIONS=2);
		CREATE TABLE r (id BIGINT PRIMARY KEY, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#r', VALUE_FORMAT='JSON', PARTITIONS=4)`)
	s.writeForeignKeys()
	const pairs = `TABLE pairs WITH (KAFKA_TOPIC='#pairs') AS SELECT l.id id, l.v y, r.v z FROM l JOIN r ON l.k = r.id`
	s.runScript("CREATE " + pairs + `;
		CREATE STREAM joined WITH (KAFKA_TOPIC='#joined') AS SELECT a.id, a.v x, y, z FROM a JOIN pairs ON a.id = pairs.id`)
	s.holds("SELECT x, y, z FROM joined", s.foreignKeysAsOfEvents())
	s.exec("CREATE OR REPLACE " + pairs + " WHERE l.v + r.v > 0")
}

func TestAChainStartsAfterWhatRetentionHasRemoved(t *testing.T) {
	s := newScenario(t)
	s.write("a", new([]event), ordered(0, 3000))
	s.exec(rekey)
	s.hasRecords("rekeyed", 3000)
	admin := kafkatest.Admin(t, s.Brokers)
	// The progress topic keeps its entries about the sink's removed records.
	ends, err := admin.ListEndOffsets(t.Context(), s.prefix+"rekeyed")
	require.NoError(t, err)
	removed, err := admin.DeleteRecords(t.Context(), ends.Offsets())
	require.NoError(t, cmp.Or(err, removed.Error()))
	s.exec("PAUSE ALL")
	s.write("a", &s.a, ordered(3000, 9000))
	s.exec(fmt.Sprintf(countPerMinute, "rekeyed") + "; RESUME ALL")
	s.counted(s.a)
}
