package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

const (
	// Each task of this query writes every partition of its sink.
	rekey = `CREATE STREAM rekeyed WITH (KAFKA_TOPIC='#rekeyed') AS SELECT * FROM a PARTITION BY k`
	// countPerMinute takes a stream's name, and leaves out any record that comes after one of a later minute.
	countPerMinute = `CREATE TABLE counts WITH (KAFKA_TOPIC='#counts') AS
		SELECT k, COUNT(*) n FROM %s WINDOW TUMBLING (SIZE 1 MINUTE, RETENTION 1 DAY, GRACE PERIOD 0 SECONDS) GROUP BY k`
)

// ordered returns events from one number up to another, which are 100 ms apart.
func ordered(from, to int64) (events []event) {
	for i := from; i < to; i++ {
		events = append(events, event{time: openingTime + 100*i, id: i, k: i % 7, v: i})
	}
	return events
}

// counted waits until the table of countPerMinute has counted every one of the events.
func (s *scenario) counted(events []event) {
	s.t.Helper()
	counts := map[[2]int64]int{}
	for _, e := range events {
		counts[[2]int64{e.k, e.time - e.time%60_000}]++
	}
	var want []string
	for key, n := range counts {
		want = append(want, row(key[0], key[1], n))
	}
	s.holds("SELECT k, WINDOWSTART, n FROM counts", want)
}

func (s *scenario) hasRecords(stream string, n int) {
	s.t.Helper()
	s.holds("SELECT COUNT(*) FROM "+stream, []string{row(n)})
}

func TestAChainCountsAllOfABacklog(t *testing.T) {
	count := fmt.Sprintf(countPerMinute, "rekeyed")
	for name, start := range map[string]func(*scenario){
		"reader before": func(s *scenario) {
			s.exec(rekey + "; SET 'auto.offset.reset' = 'latest';" + count)
			s.exec("PAUSE CSAS_REKEYED_0")
			s.write("a", &s.a, ordered(0, 20_000))
			s.exec("RESUME CSAS_REKEYED_0")
		},
		"reader during": func(s *scenario) {
			s.write("a", &s.a, ordered(0, 20_000))
			s.exec(rekey + ";" + count)
		},
		"reader after": func(s *scenario) {
			s.write("a", &s.a, ordered(0, 20_000))
			s.exec(rekey)
			s.hasRecords("rekeyed", 20_000)
			s.exec(count)
		},
		"writer ended": func(s *scenario) {
			s.write("a", &s.a, ordered(0, 20_000))
			s.exec(rekey)
			s.hasRecords("rekeyed", 20_000)
			s.exec("TERMINATE CSAS_REKEYED_0;" + count)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			start(s)
			s.counted(s.a)
		})
	}
}

func TestALongChainSurvivesRestarts(t *testing.T) {
	s := newScenario(t)
	s.write("a", &s.a, ordered(0, 10_000))
	s.exec(rekey + `;
		CREATE STREAM filtered WITH (KAFKA_TOPIC='#filtered', PARTITIONS=2) AS SELECT * FROM rekeyed WHERE v % 3 > 0;
		CREATE STREAM second (k BIGINT KEY, id BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#filtered', VALUE_FORMAT='JSON');` +
		fmt.Sprintf(countPerMinute, "second"))
	passed := func() []event { return slices.DeleteFunc(slices.Clone(s.a), func(e event) bool { return e.v%3 == 0 }) }
	s.counted(passed())

	s.exec("PAUSE CSAS_REKEYED_0")
	s.write("a", &s.a, ordered(10_000, 30_000))
	s.AddWorker()
	s.exec("RESUME CSAS_REKEYED_0")
	s.Workers[0].Kill()
	s.exec("PAUSE ALL; RESUME ALL")
	s.counted(passed())

	// A push query gets the same order. The last records close every window.
	const minutes = 30_000 / 600
	var closing []event
	for minute := range int64(minutes) {
		closing = append(closing, event{time: closingTime, v: 600*minute + 1})
	}
	s.write("a", &s.a, closing)
	s.holds(fmt.Sprintf("SELECT COUNT(*) FROM filtered WINDOW TUMBLING (SIZE 1 MINUTE, GRACE PERIOD 0 SECONDS) GROUP BY v / 600 EMIT FINAL LIMIT %d", minutes),
		slices.Repeat([]string{"400"}, minutes))
}

func TestSeveralQueriesWriteOneStreamInOrder(t *testing.T) {
	s := newScenario(t)
	s.exec(`CREATE STREAM b (id BIGINT KEY, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#b', VALUE_FORMAT='JSON', PARTITIONS=1);
		CREATE STREAM c (id BIGINT KEY, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#c', VALUE_FORMAT='JSON', PARTITIONS=2);
		CREATE STREAM merged (id BIGINT KEY, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#merged', VALUE_FORMAT='JSON', PARTITIONS=2)`)
	var all []event
	// Another producer's records lie before, between and after those of the queries.
	s.write("merged", &all, ordered(1000, 1100))
	for i, source := range []string{"a", "b"} {
		s.write(source, &all, ordered(0, 5000))
		s.exec(fmt.Sprintf("INSERT INTO merged WITH (QUERY_ID='from_%s') SELECT * FROM %[1]s", source))
		s.hasRecords("merged", len(all))
		s.write("merged", &all, ordered(int64(i+2)*1000, int64(i+2)*1000+100))
	}
	s.exec("INSERT INTO merged WITH (QUERY_ID='from_c') SELECT * FROM c")
	s.exec("PAUSE from_c")
	s.write("c", &all, ordered(0, 5000))
	s.exec(fmt.Sprintf(countPerMinute, "merged"))
	s.shows("DESCRIBE counts EXTENDED; SHOW QUERIES EXTENDED;", `waits for query FROM_C partition`)
	s.exec("RESUME from_c")
	s.counted(all)

	// A paused writer holds the others' records back only while it has input.
	s.exec("PAUSE from_c")
	s.write("a", &all, ordered(5000, 6000))
	s.counted(all)
	s.write("c", new([]event), ordered(6000, 6001))
	s.write("a", &all, ordered(7000, 8000))
	s.shows("SHOW QUERIES EXTENDED;", `waits for query FROM_C partition`)
	s.exec("TERMINATE from_c")
	s.counted(all)
}

func TestAChainFollowsItsReadersTimestampColumn(t *testing.T) {
	s := newScenario(t)
	events := ordered(0, 10_000)
	stamped := slices.Clone(events)
	for i := range stamped {
		stamped[i].time, stamped[i].v = closingTime, events[i].time
	}
	s.write("a", &s.a, stamped)
	s.exec(rekey + `; CREATE STREAM timed (k BIGINT KEY, v BIGINT) WITH (KAFKA_TOPIC='#rekeyed', VALUE_FORMAT='JSON', TIMESTAMP='v');` +
		fmt.Sprintf(countPerMinute, "timed"))
	s.counted(events)
}

func TestAJoinWaitsForATableThatIsBeingFilled(t *testing.T) {
	for name, table := range map[string]string{
		"count":  "SELECT k, COUNT(*) v FROM b GROUP BY k",
		"latest": "SELECT k, LATEST_BY_OFFSET(v) / 7 + 1 v FROM b GROUP BY k",
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.exec(`CREATE STREAM b (id BIGINT KEY, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#b', VALUE_FORMAT='JSON', PARTITIONS=2);
				CREATE TABLE totals WITH (KAFKA_TOPIC='#totals') AS ` + table + `;
				CREATE TABLE copied WITH (KAFKA_TOPIC='#copied') AS SELECT * FROM totals WHERE v > 0`)
			s.exec("PAUSE CTAS_TOTALS_0")
			var want []string
			events := ordered(0, 3000)
			for i := range events {
				events[i].time += 50
				want = append(want, row(i, i/7+1))
			}
			s.write("b", &s.b, ordered(0, 3000))
			s.write("a", &s.a, events)
			s.exec(`CREATE STREAM joined WITH (KAFKA_TOPIC='#joined') AS SELECT a.k, a.id event, copied.v v FROM a LEFT JOIN copied ON a.k = copied.k;
				RESUME CTAS_TOTALS_0`)
			s.holds("SELECT event, v FROM joined", want)
		})
	}
}

func TestAJoinFindsKeysWhoseEarlyVersionsWereMergedAway(t *testing.T) {
	s := newScenario(t)
	s.write("a", &s.a, ordered(0, 3000))
	s.exec("CREATE TABLE totals WITH (KAFKA_TOPIC='#totals') AS SELECT k, COUNT(*) n FROM a GROUP BY k")
	s.holds("SELECT SUM(n) FROM totals", []string{"3000"})
	s.exec("CREATE STREAM joined WITH (KAFKA_TOPIC='#joined') AS SELECT a.k, n FROM a JOIN totals ON a.k = totals.k")
	s.hasRecords("joined", 3000)
}

func TestQueriesThatFeedEachOtherComeToRest(t *testing.T) {
	s := newScenario(t)
	s.write("a", &s.a, []event{{time: openingTime, id: 1}, {time: openingTime + 1, id: 2}})
	s.exec(`CREATE STREAM b WITH (KAFKA_TOPIC='#b') AS SELECT id, k, v + 1 v FROM a WHERE v < 5;
		INSERT INTO a SELECT * FROM b;` + fmt.Sprintf(countPerMinute, "b"))
	s.counted(slices.Repeat(s.a, 5))

	admin := kafkatest.Admin(t, s.Brokers)
	var last map[string]int64
	var since time.Time
	sluicetest.Eventually(t, func() error {
		ends, err := admin.ListEndOffsets(t.Context(), s.progressTopics()...)
		must(t, err)
		now := map[string]int64{}
		for topic, partitions := range ends {
			now[topic] = partitions[0].Offset
		}
		if !maps.Equal(now, last) {
			last, since = now, time.Now()
		}
		if len(now) != 3 || time.Since(since) < time.Second {
			return fmt.Errorf("the progress topics have not come to rest: %v", now)
		}
		return nil
	})

	s.exec("TERMINATE ALL; DROP TABLE counts; DROP STREAM b; DROP STREAM a")
	sluicetest.Eventually(t, func() error {
		if left := s.progressTopics(); len(left) > 0 {
			return fmt.Errorf("%v outlive their sources", left)
		}
		return nil
	})
}

func (s *scenario) progressTopics() []string {
	s.t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(s.Brokers...))
	must(s.t, err)
	defer client.Close()
	topics, err := kadm.NewClient(client).ListTopics(s.t.Context())
	must(s.t, err)
	prefix := kafka.Names{ServiceID: s.Status().ServiceId}.Progress("")
	return slices.DeleteFunc(topics.Names(), func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

func TestPaddedRowsAreOnTimeInTheNextQuery(t *testing.T) {
	s := newScenario(t)
	s.exec(`CREATE STREAM b (id BIGINT KEY, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#b', VALUE_FORMAT='JSON', PARTITIONS=2);
		CREATE STREAM joined WITH (KAFKA_TOPIC='#joined') AS
			SELECT a.id, a.k k FROM a LEFT JOIN b WITHIN 2 MINUTES GRACE PERIOD 0 SECONDS ON a.id = b.id;
		PAUSE ALL`)
	events := ordered(0, 6000)
	var closing []event
	for id := range int64(20) {
		closing = append(closing, event{time: closingTime, id: -1 - id})
	}
	s.write("a", &s.a, slices.Concat(events, closing))
	s.write("b", &s.b, slices.DeleteFunc(slices.Clone(events), func(e event) bool { return e.id%2 == 0 }))
	s.exec(fmt.Sprintf(countPerMinute, "joined") + "; RESUME ALL")
	s.counted(events)
}

func TestAJoinWaitsForAForeignKeyJoinInAnotherQuery(t *testing.T) {
	s := newScenario(t)
	s.exec(`CREATE TABLE l (id BIGINT PRIMARY KEY, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#l', VALUE_FORMAT='JSON', PARTITIONS=2);
		CREATE TABLE r (id BIGINT PRIMARY KEY, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#r', VALUE_FORMAT='JSON', PARTITIONS=2);
		CREATE TABLE pairs WITH (KAFKA_TOPIC='#pairs') AS SELECT l.id id, r.v v FROM l JOIN r ON l.k = r.id;
		PAUSE ALL`)
	var want []string
	events := ordered(0, 2000)
	for i := range events {
		events[i].time += 50
		want = append(want, row(i, i%7))
	}
	s.write("r", &s.r, ordered(0, 7))
	s.write("l", &s.l, ordered(0, 2000))
	s.write("a", &s.a, events)
	s.exec("CREATE STREAM joined WITH (KAFKA_TOPIC='#joined') AS SELECT a.id id, pairs.v v FROM a LEFT JOIN pairs ON a.id = pairs.id; RESUME ALL")
	s.holds("SELECT id, v FROM joined", want)
}

func TestAChainLeavesEachBadRecordOutOnce(t *testing.T) {
	s := newScenario(t)
	events := ordered(0, 6000)
	for i := 0; i < len(events); i += 100 {
		events[i].v = 1 << 40
	}
	s.write("a", &s.a, events)
	s.exec(rekey + `; CREATE STREAM narrow (k BIGINT KEY, v INT) WITH (KAFKA_TOPIC='#rekeyed', VALUE_FORMAT='JSON');
		CREATE STREAM copied WITH (KAFKA_TOPIC='#copied') AS SELECT * FROM narrow; PAUSE ALL; RESUME ALL`)
	s.hasRecords("copied", 5940)
	s.hasRecords("sluice_dead_letters", 60)
}
