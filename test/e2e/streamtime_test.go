package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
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
		CREATE TABLE %[1]s_whole WITH (KAFKA_TOPIC='#%[1]s_whole') AS SELECT a.v v, COUNT(*) n, LATEST_BY_OFFSET(a.k) k `+join+window+`GROUP BY a.v EMIT FINAL;
		CREATE STREAM %[1]s_padded WITH (KAFKA_TOPIC='#%[1]s_padded') AS SELECT a.k, a.v v `+join+`;
		CREATE TABLE %[1]s_chained WITH (KAFKA_TOPIC='#%[1]s_chained') AS SELECT v, COUNT(*) n FROM %[1]s_padded`+window+`GROUP BY v EMIT FINAL`,
		func() {
			s.write("b", &s.b, right)
			s.write("a", &s.a, left)
		},
		func(name string) {
			for _, table := range []string{name, name + "_whole", name + "_chained"} {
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
	s.backlogAndLive(lookup, s.writeForeignKeys, func(name string) { s.holds("SELECT x, y, z FROM "+name, s.foreignKeysAsOfEvents()) })
}

// writeForeignKeys fills R, L and A. Each write is later than the one before, so that a live query too gets its input in order.
func (s *scenario) writeForeignKeys() {
	next := func(n int, deletes bool) []event {
		s.now += 5000
		return s.events(n, deletes)
	}
	for range 5 {
		s.write("r", &s.r, next(40, true))
		s.write("l", &s.l, next(200, true))
		s.write("a", &s.a, next(100, false))
	}
}

// foreignKeysAsOfEvents returns V of each event, of its row in L, and of that one's row in R.
func (s *scenario) foreignKeysAsOfEvents() (want []string) {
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
	return want
}

func TestPullQueriesSeeYesterdayAndOnlyClosedFinalWindows(t *testing.T) {
	s := newScenario(t)
	const day = 24 * 60 * 60 * 1000
	yesterday := openingTime - openingTime%day - 2*day
	s.write("a", &s.a, []event{{time: yesterday}, {time: yesterday + 1}, {time: yesterday + day + 1}})
	for name, window := range map[string]string{
		"hourly":   "TUMBLING (SIZE 1 HOUR) GROUP BY k",
		"daily":    "TUMBLING (SIZE 1 DAY, GRACE PERIOD 0 SECONDS) GROUP BY k",
		"closed":   "TUMBLING (SIZE 1 HOUR) GROUP BY k EMIT FINAL",
		"sessions": "SESSION (1 MINUTE) GROUP BY k EMIT FINAL",
	} {
		s.exec(fmt.Sprintf("CREATE TABLE %[1]s WITH (KAFKA_TOPIC='#%[1]s') AS SELECT k, COUNT(*) n FROM a WINDOW %[2]s", name, window))
	}
	for _, where := range []string{"", " WHERE k = 0"} {
		s.holds("SELECT WINDOWSTART, n FROM hourly"+where, []string{row(yesterday, 2), row(yesterday+day, 1)})
		s.holds("SELECT WINDOWSTART, n FROM daily"+where, []string{row(yesterday, 2), row(yesterday+day, 1)})
		s.holds("SELECT WINDOWSTART, n FROM closed"+where, []string{row(yesterday, 2)})
		s.holds("SELECT WINDOWSTART, n FROM sessions"+where, []string{row(yesterday, 2)})
	}
}

func TestATTLKeepsTheGroupsOfAFirstBatchFromTheFuture(t *testing.T) {
	s := newScenario(t)
	s.exec(`CREATE STREAM b (id BIGINT KEY, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#b', VALUE_FORMAT='JSON', PARTITIONS=1);
		CREATE STREAM stamped (id BIGINT KEY, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#b', VALUE_FORMAT='JSON', TIMESTAMP='v')`)
	s.write("b", &s.b, slices.Repeat([]event{{time: openingTime, v: microseconds}}, 3000))
	s.write("b", &s.b, []event{{time: openingTime, k: 1, v: openingTime}})
	s.exec(`CREATE TABLE counts WITH (KAFKA_TOPIC='#counts', TTL='1 HOUR') AS SELECT k, COUNT(*) n FROM stamped GROUP BY k`)
	s.holds("SELECT k, n FROM counts", []string{row(0, 3000), row(1, 1)})
	s.write("b", &s.b, []event{{time: openingTime, k: 2, v: closingTime}})
	s.holds("SELECT k, n FROM counts", []string{row(2, 1)})
}

func TestAnInsertRefusesATimeThatItCannotWrite(t *testing.T) {
	s := newScenario(t)
	const insert = "INSERT INTO a (ROWTIME, id) VALUES (?, 1)"
	_, err := s.Client.Exec(t.Context(), insert, microseconds)
	require.ErrorContains(t, err, "past the year 2262")
}
