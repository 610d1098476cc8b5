package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// microseconds is a time that a producer wrote in the wrong unit. Brokers refuse it as a timestamp, so it travels in column V.
var microseconds = openingTime * 1000

// backlogAndLive starts a query before the records are written and one after. In the statement, %[1]s is the query's name.
func (s *scenario) backlogAndLive(statement string, write func(), check func(name string)) {
	s.exec(fmt.Sprintf(statement, "live"))
	write()
	s.exec(fmt.Sprintf(statement, "backlog"))
	check("live")
	check("backlog")
}

func TestRecordsFromTheFutureCloseNothingOnACluster(t *testing.T) {
	s := newScenario(t)
	s.exec(`CREATE STREAM stamped (id BIGINT KEY, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#a', VALUE_FORMAT='JSON', TIMESTAMP='v')`)
	var events []event
	var want []string
	for i := range int64(3000) {
		e := event{time: openingTime, id: i, k: i % 2, v: openingTime + i*10}
		if i%500 == 0 {
			events = append(events, event{time: openingTime, id: i, v: microseconds}, event{time: openingTime, id: i + 1, v: time.Now().Add(2 * time.Hour).UnixMilli()})
		}
		if events = append(events, e); i%100 < 2 {
			want = append(want, row(e.k, openingTime+i/100*1000, 50))
		}
	}
	events = append(events, event{time: openingTime, k: 0, v: closingTime}, event{time: openingTime, k: 1, v: closingTime})
	s.write("a", &s.a, events)
	s.exec(`CREATE TABLE counts WITH (KAFKA_TOPIC='#counts') AS SELECT k, COUNT(*) n FROM stamped WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY k EMIT FINAL`)
	// A pull query sees the closed windows, and neither the open ones nor those in the future.
	s.holds("SELECT k, WINDOWSTART, n FROM counts", want)
}

func TestPaddedRowsAreOnTimeOnACluster(t *testing.T) {
	s := newScenario(t)
	s.exec(`CREATE STREAM b (id BIGINT KEY, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#b', VALUE_FORMAT='JSON', PARTITIONS=3)`)
	// All input is in one partition, and so in order however it is read. The join's tasks for the early keys fall quiet.
	var left, right []event
	var want []string
	for i := range int64(2000) {
		e := event{time: openingTime + i*10, k: i % 7, v: i % 2}
		if i >= 200 {
			e.k = 0
		}
		if left = append(left, e); i%100 < 2 {
			want = append(want, row(e.v, openingTime+i/100*1000, 50))
		}
	}
	for _, time := range []int64{closingTime, closingTime + 10_000} {
		left = append(left, event{time: time, v: 0}, event{time: time, v: 1})
	}
	left = append(left, event{time: closingTime + 20_000})
	right = append(right, event{time: openingTime, k: -1})
	const (
		join   = "FROM a LEFT JOIN b WITHIN 3 SECONDS GRACE PERIOD 0 SECONDS ON a.k = b.k"
		window = " WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) "
	)
	s.backlogAndLive(`CREATE TABLE %[1]s WITH (KAFKA_TOPIC='#%[1]s') AS SELECT a.v v, COUNT(*) n `+join+window+`GROUP BY a.v EMIT FINAL;
		CREATE TABLE %[1]s_whole WITH (KAFKA_TOPIC='#%[1]s_whole') AS SELECT a.v v, COUNT(*) n, LATEST_BY_OFFSET(a.k) k `+join+window+`GROUP BY a.v EMIT FINAL`,
		func() {
			s.write("b", &s.b, right)
			s.write("a", &s.a, left)
		},
		func(name string) {
			for _, table := range []string{name, name + "_whole"} {
				s.holds(fmt.Sprintf("SELECT v, WINDOWSTART, n FROM %s WHERE WINDOWSTART < %d", table, closingTime), want)
			}
		})
}

func TestAStreamFindsAForeignKeyJoinAsOfItsTimeOnACluster(t *testing.T) {
	s := newScenario(t)
	s.random, s.now = rand.New(rand.NewPCG(*seed, 0)), openingTime
	s.exec(`CREATE TABLE l (id BIGINT PRIMARY KEY, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#l', VALUE_FORMAT='JSON', PARTITIONS=2);
		CREATE TABLE r (id BIGINT PRIMARY KEY, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#r', VALUE_FORMAT='JSON', PARTITIONS=4)`)
	const lookup = `CREATE STREAM %[1]s WITH (KAFKA_TOPIC='#%[1]s') AS SELECT a.id, a.v x, j.y y, j.z z FROM a
		JOIN (SELECT l.id id, l.v y, r.v z FROM l JOIN r ON l.k = r.id) j ON a.id = j.id`
	s.backlogAndLive(lookup,
		func() {
			s.write("r", &s.r, s.events(200, true))
			s.write("l", &s.l, s.events(1000, true))
			s.write("a", &s.a, s.events(500, false))
		},
		func(name string) {
			var want []string
			for _, e := range s.a {
				asOf := func(log []event) map[int64]event {
					return table(slices.DeleteFunc(slices.Clone(log), func(version event) bool { return version.time > e.time }))
				}
				if l, ok := asOf(s.l)[e.id]; ok {
					if r, ok := asOf(s.r)[l.k]; ok {
						want = append(want, row(e.v, l.v, r.v))
					}
				}
			}
			s.holds("SELECT x, y, z FROM "+name, want)
		})
}
