package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// awaitRebuilds calls meanwhile until no query is being rebuilt.
func awaitRebuilds(t *testing.T, c *client.Client, meanwhile func()) {
	t.Helper()
	sluicetest.Eventually(t, func() error {
		meanwhile()
		for _, query := range sluicetest.Exec(t, c, "SHOW QUERIES")[0].GetQueries().GetQueries() {
			if query.Rebuild != nil || !query.Push && query.State == pb.QueryState_QUERY_STATE_RESTORING {
				return fmt.Errorf("%s is %s %q, and its rebuild: %v", query.Id, query.State, query.Errors, query.Rebuild)
			}
		}
		return nil
	})
}

func (s *scenario) rebuilt() { s.t.Helper(); awaitRebuilds(s.t, s.Client, func() {}) }

// holdsRecords waits until a topic has had exactly these records, as "key=value" in any order, since it had the earlier ones.
func (s *scenario) holdsRecords(topic string, earlier []string, want ...string) []string {
	s.t.Helper()
	want = slices.Sorted(slices.Values(slices.Concat(earlier, want)))
	var got []string
	for _, r := range kafkatest.Consume(s.t, s.Brokers, s.prefix+topic, len(want)) {
		got = append(got, string(r.Key)+"="+cmp.Or(string(r.Value), "deleted"))
	}
	require.Equal(s.t, want, slices.Sorted(slices.Values(got)))
	return want
}

func TestEveryKindOfQueryIsRebuiltUnderLoad(t *testing.T) {
	t.Parallel()
	r := startRun(t)
	r.rebuilds++
	for _, m := range models {
		definition := strings.Replace(r.definition(m), "WITH (", "WITH (ON_CHANGE='rebuild', ", 1)
		require.Equal(t, pb.Effect_EFFECT_REBUILD, sluicetest.Exec(t, r.Client, "CREATE OR REPLACE "+definition)[0].Effect, m.name)
	}
	awaitRebuilds(t, r.Client, func() {
		r.write("a", &r.a, r.events(6, false))
		r.write("b", &r.b, r.events(6, false))
		r.write("l", &r.l, r.events(4, true))
		r.write("r", &r.r, r.events(2, true))
		r.now += 5000
	})
	r.check()
	r.round()
	r.close()
}

func TestARebuiltTableWritesOnlyItsDifferences(t *testing.T) {
	p := newPlacing(t)
	const totals = "CREATE OR REPLACE TABLE totals WITH (KAFKA_TOPIC='#totals', FORMAT='JSON', %s) AS SELECT k, %s FROM sales %s"
	p.exec(`CREATE STREAM sales (k STRING KEY, v INT) WITH (KAFKA_TOPIC='#sales', FORMAT='JSON', PARTITIONS=3);
		INSERT INTO sales VALUES ('a', 1); INSERT INTO sales VALUES ('b', 2); INSERT INTO sales VALUES ('c', 3);` +
		fmt.Sprintf(totals, "PARTITIONS=3", "SUM(v) n", "GROUP BY k") +
		"; CREATE TABLE overall WITH (KAFKA_TOPIC='#overall') AS SELECT 1 AS one, SUM(n) n FROM totals GROUP BY 1")
	records := p.holdsRecords("totals", nil, `"a"={"N":1}`, `"b"={"N":2}`, `"c"={"N":3}`)

	p.exec("REBUILD CTAS_TOTALS_0")
	p.rebuilt()
	p.exec("INSERT INTO sales VALUES ('d', 4)")
	records = p.holdsRecords("totals", records, `"d"={"N":4}`)

	// The topic also gets a row that no version produces, and another spelling of a key.
	p.put("totals", 1, 0, `"ghost"`, `{"N":100}`)
	p.put("totals", 2, 0, ` "d"`, `{"N":200}`)
	p.exec(fmt.Sprintf(totals, "ON_CHANGE='rebuild', PARALLELISM=2", "MAX(CAST(v * v - v AS BIGINT)) n", "WHERE k <> 'a' GROUP BY k"))
	p.rebuilt()
	p.holdsRecords("totals", records, `"ghost"={"N":100}`, ` "d"={"N":200}`,
		`"ghost"=deleted`, ` "d"=deleted`, `"a"=deleted`, `"c"={"N":6}`, `"d"={"N":12}`)
	p.holds("SELECT n FROM totals", []string{"2", "6", "12"})
	p.holds("SELECT n FROM overall", []string{"20"})

	sluicetest.Eventually(t, func() error {
		topics, err := kafkatest.Admin(t, p.Brokers).ListTopics(t.Context())
		changelogs := slices.DeleteFunc(topics.Names(), func(name string) bool {
			return !strings.Contains(name, p.Status().ServiceId) || !strings.HasSuffix(name, "changelog-0")
		})
		if len(changelogs) != 2 {
			return fmt.Errorf("two queries have the changelogs %q (%v)", changelogs, err)
		}
		return nil
	})
}

func TestATableThatIsCreatedAgainLeavesNoGhostKeys(t *testing.T) {
	s := newScenario(t)
	const counts = "CREATE TABLE counts WITH (KAFKA_TOPIC='#counts', KEY_FORMAT='JSON'%s) AS SELECT k, COUNT(*) n FROM a WHERE k < %d GROUP BY k"
	s.write("a", &s.a, ordered(0, 4))
	s.exec(fmt.Sprintf(counts, "", 3))
	records := s.holdsRecords("counts", nil, `0={"N":1}`, `1={"N":1}`, `2={"N":1}`)

	s.exec("DROP TABLE counts;" + fmt.Sprintf(counts, "", 2))
	records = s.holdsRecords("counts", records, `0={"N":1}`, `1={"N":1}`, `2=deleted`)

	s.exec("DROP TABLE counts;" + fmt.Sprintf(counts, ", EXISTING_ROWS='keep'", 1))
	records = s.holdsRecords("counts", records, `0={"N":1}`)
	s.exec("REBUILD CTAS_COUNTS_2")
	s.rebuilt()
	s.holdsRecords("counts", records)

	s.exec("DROP TABLE counts")
	_, err := s.Client.Exec(t.Context(), strings.ReplaceAll(fmt.Sprintf(counts, "", 1), "#", s.prefix))
	require.ErrorContains(t, err, "EXISTING_ROWS")
}

func TestAChainKeepsItsOrderWhileItsQueriesAreRebuilt(t *testing.T) {
	s := newScenario(t)
	s.exec(rekey + "; CREATE STREAM copied WITH (KAFKA_TOPIC='#copied') AS SELECT * FROM rekeyed;" + fmt.Sprintf(countPerMinute, "copied"))
	s.write("a", &s.a, ordered(0, 3000))
	s.exec("REBUILD CSAS_REKEYED_0; REBUILD CTAS_COUNTS_2")
	// Each write lies within one minute, since its records may reach their partitions in any order.
	more := func() { s.write("a", &s.a, ordered(int64(len(s.a)), int64(len(s.a))+200)) }
	awaitRebuilds(t, s.Client, more)
	// A cut of a topic that another query writes may upset the order of its last records, so time now stands still.
	s.counted(s.a)
	s.exec("REBUILD CSAS_COPIED_1")
	awaitRebuilds(t, s.Client, func() { s.write("a", &s.a, slices.Clone(s.a[len(s.a)-200:])) })
	more()
	s.counted(s.a)
	s.hasRecords("copied", len(s.a))
}

func TestARebuildTakesOverFromAPausedOrFailingStream(t *testing.T) {
	t.Parallel()
	n := startNumbered(t)
	const bad = 301 // in partition 1
	value := func(i int) string {
		if i == bad {
			return `{"n": 301, "d": "x"}`
		}
		return goodValue(i)
	}
	n.produce(600, value)
	const create = "CREATE OR REPLACE STREAM result WITH (START_OFFSETS='*:earliest', ON_ERROR='fail', ON_CHANGE='rebuild') AS "
	n.exec("CREATE TABLE names (d INT PRIMARY KEY, name STRING) WITH (KAFKA_TOPIC='#names', VALUE_FORMAT='JSON', PARTITIONS=2)")
	n.exec(create + "SELECT input.d AS d, n, name FROM input LEFT JOIN names ON input.d = names.d")
	n.expect("SELECT n FROM result WHERE n < 200", func(i int) bool { return i < 200 })
	sluicetest.Eventually(t, func() error {
		if state := n.Status().Queries[0].State; state != pb.QueryState_QUERY_STATE_ERROR {
			return fmt.Errorf("the query is %s", state)
		}
		return nil
	})

	// The new version does not read the column that stops the old one.
	n.exec(create + "SELECT 1 + 0 * n AS d, n FROM input PARTITION BY 1 + 0 * n")
	awaitRebuilds(t, n.Client, func() {})
	n.expect("SELECT n FROM result", func(int) bool { return true })

	n.exec("PAUSE ALL")
	n.produce(900, value)
	n.exec("REBUILD CSAS_RESULT_0")
	awaitRebuilds(t, n.Client, func() {})
	n.expect("SELECT n FROM result", func(i int) bool { return i < 600 })
	n.exec("RESUME ALL")
	n.expect("SELECT n FROM result", func(int) bool { return true })
}

func TestATableDoesNotRunPastTheCutOfAStream(t *testing.T) {
	const sources = `
		CREATE STREAM orders (id STRING KEY, customer STRING) WITH (KAFKA_TOPIC='#orders', VALUE_FORMAT='JSON', PARTITIONS=2);
		CREATE STREAM payments (id STRING KEY, paid INT) WITH (KAFKA_TOPIC='#payments', VALUE_FORMAT='JSON', PARTITIONS=2);
		CREATE TABLE customers (id STRING PRIMARY KEY, name STRING) WITH (KAFKA_TOPIC='#customers', VALUE_FORMAT='JSON', PARTITIONS=2);
		CREATE STREAM result WITH (KAFKA_TOPIC='#result') AS `
	start := func(t *testing.T, query string) *placing {
		p := newPlacing(t)
		p.exec(sources + query)
		p.put("customers", 0, 1000, "c", `{"name":"old"}`)
		p.put("orders", 0, 2000, "1", `{"customer":"c"}`)
		return p
	}
	t.Run("an event finds the row of its time", func(t *testing.T) {
		p := start(t, "SELECT o.customer, name FROM orders o JOIN customers c ON o.customer = c.id")
		records := p.holdsRecords("result", nil, `c={"NAME":"old"}`)
		p.exec("PAUSE ALL")
		p.shows("SHOW QUERIES", "PAUSED")
		p.put("orders", 0, 3000, "2", `{"customer":"c"}`)
		p.put("customers", 0, 4000, "c", `{"name":"new"}`)
		p.exec("REBUILD CSAS_RESULT_0")
		p.rebuilt()
		p.exec("RESUME ALL")
		p.holdsRecords("result", records, `c={"NAME":"old"}`)
	})
	t.Run("its time closes no window", func(t *testing.T) {
		p := start(t, `SELECT o.customer, paid FROM orders o
			LEFT JOIN payments p WITHIN 1 SECOND GRACE PERIOD 0 SECONDS ON o.id = p.id JOIN customers c ON o.customer = c.id`)
		p.put("payments", 0, 2100, "1", `{"paid":1}`)
		records := p.holdsRecords("result", nil, `c={"PAID":1}`)
		p.put("orders", 0, 2200, "2", `{"customer":"c"}`)
		p.put("customers", 0, 9000, "d", `{"name":"later"}`)
		p.exec("REBUILD CSAS_RESULT_0")
		p.rebuilt()
		p.put("payments", 0, 2300, "2", `{"paid":2}`)
		p.holdsRecords("result", records, `c={"PAID":2}`)
	})
}

func TestARebuildKeepsEachDeadLetterOnce(t *testing.T) {
	for name, c := range map[string]struct{ property, letters string }{
		"the cluster's": {"ON_ERROR='dead_letter'", letters + "query_id = 'CTAS_SUMS_0'"},
		"its own":       {"DEAD_LETTER_TOPIC='#dead'", "SELECT CAST(id AS INT) FROM dead"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := startNumbered(t)
			create := "CREATE OR REPLACE TABLE sums WITH (ON_CHANGE='rebuild', " + c.property + ") AS SELECT id, SUM(%s) AS n FROM input GROUP BY id"
			n.exec("CREATE STREAM dead (id STRING KEY, text STRING) WITH (KAFKA_TOPIC='#dead', FORMAT='KAFKA', PARTITIONS=2)")
			n.exec(fmt.Sprintf(create, "n"))
			n.produce(300, mixedValue)
			n.expect(c.letters, undecodable)

			// Only the new version fails where it divides by zero.
			n.exec(fmt.Sprintf(create, "n / d"))
			awaitRebuilds(t, n.Client, func() { n.produce(n.count+10, mixedValue) })
			n.expect(c.letters, func(i int) bool { return undecodable(i) || dividesByZero(i) })
			n.expect("SELECT n FROM sums", func(i int) bool { return !undecodable(i) && !dividesByZero(i) })
		})
	}
}

func TestARebuildNeedsAStartOnceRetentionHasRemovedInput(t *testing.T) {
	t.Parallel()
	n := startNumbered(t)
	n.produce(30, goodValue)
	n.exec("CREATE TABLE sums AS SELECT id, SUM(n) AS n FROM input GROUP BY id; CREATE STREAM copy AS SELECT * FROM input")
	n.expect("SELECT n FROM sums", func(int) bool { return true })
	removed := kadm.Offsets{}
	removed.AddOffset(n.own("#input"), 0, 2, -1)
	_, err := kafkatest.Admin(t, n.Brokers).DeleteRecords(t.Context(), removed)
	must(t, err)

	require.ErrorContains(t, n.refusal("REBUILD CTAS_SUMS_0"), "retention has removed all before 2")
	n.exec("REBUILD CSAS_COPY_1; REBUILD CTAS_SUMS_0 WITH (START_OFFSETS = '*:earliest')")
	awaitRebuilds(t, n.Client, func() {})
	n.expect("SELECT n FROM sums", func(i int) bool { return i != 0 && i != 3 })
}

func TestARebuildThatCannotCatchUpLeavesTheQueryAlone(t *testing.T) {
	t.Parallel()
	n := startNumbered(t)
	const create = "CREATE OR REPLACE TABLE sums WITH (ON_CHANGE='rebuild', ON_ERROR='fail') AS SELECT id, SUM(%s) AS n FROM input GROUP BY id"
	value := func(i int) string { return fmt.Sprintf(`{"n": %d, "d": %d}`, i, i%10) }
	n.produce(30, value)
	n.exec(fmt.Sprintf(create, "n"))
	rebuildFails := func() {
		n.exec(fmt.Sprintf(create, "n / d"))
		sluicetest.Eventually(t, func() error {
			if shown := sluicetest.Exec(t, n.Client, "SHOW QUERIES")[0].Warnings; len(shown) != 1 || !strings.Contains(shown[0], "it is failing") {
				return fmt.Errorf("SHOW QUERIES warns of %q", shown)
			}
			return nil
		})
	}
	// versions waits until Kafka has the topics of so many.
	versions := func(want int) {
		sluicetest.Eventually(t, func() error {
			topics, err := kafkatest.Admin(t, n.Brokers).ListTopics(t.Context())
			maps.DeleteFunc(topics, func(name string, _ kadm.TopicDetail) bool {
				return !strings.Contains(name, n.Status().ServiceId) || !strings.HasSuffix(name, "changelog-0")
			})
			if len(topics) != want {
				return fmt.Errorf("there are the changelogs %q (%v)", topics.Names(), err)
			}
			return nil
		})
	}
	rebuildFails()
	n.produce(60, value)
	n.expect("SELECT n FROM sums", func(int) bool { return true })
	n.exec("CANCEL REBUILD CTAS_SUMS_0")
	versions(1)
	n.produce(90, value)
	n.expect("SELECT n FROM sums", func(int) bool { return true })
	rebuildFails()
	versions(2)
	n.exec("DROP TABLE sums")
	versions(0)
}

func TestABackupOfARebuildIsRestoredBeforeOrAfterItsSwitch(t *testing.T) {
	for _, switches := range []bool{false, true} {
		t.Run(fmt.Sprint("switched=", switches), func(t *testing.T) {
			t.Parallel()
			n := startNumbered(t)
			n.exec("CREATE TABLE sums AS SELECT id, SUM(n) AS n FROM input GROUP BY id; CREATE STREAM copy AS SELECT * FROM input")
			n.produce(300, goodValue)
			n.exec("REBUILD CTAS_SUMS_0; REBUILD CSAS_COPY_1")
			sluicetest.Eventually(t, func() error {
				for _, query := range n.Status().Queries {
					if next := query.Rebuild.GetNext(); next != nil && len(next.Tasks) == 0 {
						return fmt.Errorf("the next version of %s has no tasks", query.Id)
					}
				}
				return nil
			})
			n.exec("PAUSE ALL")
			backup, err := n.Client.Admin().Backup(t.Context(), &pb.BackupRequest{})
			must(t, err)
			if switches {
				n.exec("RESUME ALL")
				awaitRebuilds(t, n.Client, func() { n.produce(n.count+10, goodValue) })
				n.produce(n.count+300, goodValue)
				n.expect("SELECT n FROM copy", func(int) bool { return true })
			}

			n.StartAfresh()
			for _, w := range n.Workers {
				w.Kill()
			}
			_, err = n.Client.Admin().Restore(t.Context(), &pb.RestoreRequest{Backup: backup.Backup})
			must(t, err)
			if n.Status().Queries[0].Rebuild != nil {
				require.ErrorContains(t, n.refusal("CANCEL REBUILD CSAS_COPY_1"), "may have switched since")
			}
			n.AddWorker()
			n.exec("RESUME ALL")
			awaitRebuilds(t, n.Client, func() { n.produce(n.count+10, goodValue) })
			n.expect("SELECT n FROM copy", func(int) bool { return true })
			n.expect("SELECT n FROM sums", func(int) bool { return true })
		})
	}
}
