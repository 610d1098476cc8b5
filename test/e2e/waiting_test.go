package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/cli/shell"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// scenario is a cluster of two workers, for queries that wait for a table or for the clock.
type scenario struct{ run }

func newScenario(t *testing.T) *scenario {
	t.Parallel()
	s := &scenario{run{Cluster: sluicetest.StartCluster(t, sluicetest.ClusterConfig{Workers: 2}), t: t, prefix: kafkatest.Name("waiting") + "_"}}
	s.exec(`SET 'auto.offset.reset' = 'earliest';
		CREATE STREAM a (id BIGINT KEY, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#a', VALUE_FORMAT='JSON', PARTITIONS=3)`)
	return s
}

// exec runs statements in which # stands for the prefix of topics.
func (s *scenario) exec(sql string) {
	s.t.Helper()
	sluicetest.Exec(s.t, s.Client, strings.ReplaceAll(sql, "#", s.prefix))
}

// holds waits until a query gives exactly these rows.
func (s *scenario) holds(sql string, want []string) {
	s.t.Helper()
	want = slices.Sorted(slices.Values(want))
	sluicetest.Eventually(s.t, func() error {
		got, err := queryRows(s.t, s.Client, sql)
		if slices.Sort(got); err != nil || !slices.Equal(got, want) {
			return fmt.Errorf("%s gives %d rows of %d (%v); it lacks %q and should not have %q", sql, len(got), len(want), err, without(want, got), without(got, want))
		}
		return nil
	})
}

// shows waits until what the shell prints for a statement matches.
func (s *scenario) shows(sql, pattern string) {
	s.t.Helper()
	sluicetest.Eventually(s.t, func() error { return s.printed(sql, pattern) })
}

func (s *scenario) printed(sql, pattern string) error {
	var out strings.Builder
	if err := shell.New(s.Client, shell.CSV, &out, &out).Run(s.t.Context(), sql); err != nil {
		return err
	}
	if !regexp.MustCompile(pattern).MatchString(out.String()) {
		return fmt.Errorf("%s does not show %s:\n%s", sql, pattern, &out)
	}
	return nil
}

func TestPreloadedTablesMissNothingOnACluster(t *testing.T) {
	s := newScenario(t)
	s.exec(`CREATE TABLE p (id BIGINT PRIMARY KEY, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#p', VALUE_FORMAT='JSON', PARTITIONS=2, PRELOAD=true);
		CREATE TABLE small (id BIGINT PRIMARY KEY, v BIGINT) WITH (KAFKA_TOPIC='#p', VALUE_FORMAT='JSON', PRELOAD=true, BROADCAST=true)`)
	var want []string
	// Each round adds rows to the table that are stamped long after the events that refer to them.
	round := func() {
		var rows, events []event
		for i := range int64(500) {
			id := int64(len(s.p)) + i
			rows = append(rows, event{time: closingTime, id: id, v: -id})
			events = append(events, event{time: openingTime + id, id: id, k: id / (1 + id%3)})
			want = append(want, row(id, -events[i].k))
		}
		s.write("p", &s.p, rows)
		s.write("a", &s.a, events)
	}
	check := func() {
		s.holds("SELECT event, v FROM shuffled", want)
		s.holds("SELECT event, v FROM broadcast", want)
		s.holds("SELECT id, v FROM by_event WHERE id IN (6, 7, 8)", want[6:9])
		s.holds("SELECT k, n FROM by_row WHERE k IN (2, 3)", []string{"2 2", "3 3"})
	}
	round()
	s.exec(`CREATE STREAM shuffled WITH (KAFKA_TOPIC='#shuffled') AS SELECT a.k, a.id event, p.v v FROM a JOIN p ON a.k = p.id;
		CREATE STREAM broadcast WITH (KAFKA_TOPIC='#broadcast') AS SELECT a.k, a.id event, small.v v FROM a JOIN small ON a.k = small.id;
		CREATE TABLE by_event WITH (KAFKA_TOPIC='#by_event') AS SELECT a.id id, SUM(small.v) v FROM a JOIN small ON a.k = small.id GROUP BY a.id;
		CREATE TABLE by_row WITH (KAFKA_TOPIC='#by_row') AS SELECT a.k k, COUNT(*) n FROM a JOIN small ON a.k = small.id GROUP BY a.k`)
	check()
	s.holds("SELECT a.id, small.v FROM a LEFT JOIN small ON a.k = small.id EMIT CHANGES LIMIT 500", want)
	s.AwaitBalance()
	round()
	s.AddWorker()
	s.Workers[0].Kill()
	round()
	check()

	// Counts start again when a task moves, so each look is at a fresh miss.
	for statement, pattern := range map[string]string{
		"DESCRIBE shuffled EXTENDED;": `Stream-table inner join on A.K = P.ID,\d+,[1-9]`,
		"EXPLAIN CSAS_BROADCAST_1;":   `(?s)misses: [1-9].*Receive from fragment \d, preloaded.*Broadcast to fragment \d`,
	} {
		sluicetest.Eventually(t, func() error {
			s.write("a", &s.a, []event{{time: closingTime, k: -1}})
			return s.printed(statement, pattern)
		})
	}
}

func TestQuietWindowsCloseOnceOnACluster(t *testing.T) {
	s := newScenario(t)
	const (
		counts = `CREATE OR REPLACE TABLE counts WITH (KAFKA_TOPIC='#counts' %s) AS
			SELECT k, COUNT(*) n FROM a WINDOW TUMBLING (SIZE 1 MINUTE, RETENTION 1 DAY, GRACE PERIOD 0 SECONDS) GROUP BY k EMIT FINAL`
		timeout = ", IDLE_TIMEOUT='200 MILLISECONDS'"
	)
	var closed, padded []string
	// Each round fills one window, and no later record closes it.
	round := func() {
		var events []event
		start := openingTime + int64(len(s.a))*1000
		for i := range int64(60) {
			events = append(events, event{time: start + i, id: int64(len(s.a)) + i, k: i % 6})
			padded = append(padded, row(events[i].id))
		}
		for k := range 6 {
			closed = append(closed, row(k, start, 10))
		}
		s.write("a", &s.a, events)
	}
	check := func() {
		s.holds("SELECT k, WINDOWSTART, n FROM results", closed)
		s.holds("SELECT k, WINDOWSTART, n FROM counts", closed)
		s.holds("SELECT event FROM unmatched", padded)
	}
	round()
	s.exec(fmt.Sprintf(counts, ""))
	s.shows("DESCRIBE counts EXTENDED;", `a record stamped \S+:01:00.000Z or later; the query has no IDLE_TIMEOUT`)
	s.shows("EXPLAIN CTAS_COUNTS_0;", `next result at stream time \S+:01:00.000Z`)
	s.exec(fmt.Sprintf(counts, ", IDLE_TIMEOUT='1 DAY'"))
	s.shows("DESCRIBE counts EXTENDED;", `or later, or the idle timeout at `)
	s.exec(fmt.Sprintf(counts, timeout) + `;
		CREATE STREAM results (k BIGINT KEY, n BIGINT) WITH (KAFKA_TOPIC='#counts', VALUE_FORMAT='JSON', WINDOW_TYPE='TUMBLING', WINDOW_SIZE='1 MINUTE');
		CREATE STREAM b (k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#b', VALUE_FORMAT='JSON', PARTITIONS=1);
		CREATE STREAM unmatched WITH (KAFKA_TOPIC='#unmatched'` + timeout + `) AS
			SELECT a.k, a.id event FROM a LEFT JOIN b WITHIN 1 SECOND GRACE PERIOD 0 SECONDS ON a.k = b.k`)
	check()
	s.AwaitBalance()

	// The pause keeps a slow producer from splitting the round with a timeout.
	s.exec("PAUSE ALL")
	s.awaitPaused()
	round()
	s.AddWorker()
	s.exec("RESUME ALL")
	s.Workers[0].Kill()
	check()
}

func (s *scenario) awaitPaused() {
	sluicetest.Eventually(s.t, func() error {
		for _, query := range sluicetest.Exec(s.t, s.Client, "SHOW QUERIES EXTENDED")[0].GetQueries().GetQueries() {
			for _, task := range query.Tasks {
				if task.Report.GetState() != pb.TaskState_TASK_STATE_PAUSED {
					return fmt.Errorf("a task of %s is %s", query.Id, task.Report.GetState())
				}
			}
		}
		return nil
	})
}
