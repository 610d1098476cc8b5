package local_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/registry"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/internal/plantest"
	"github.com/sluice-sql/sluice/worker/local"
	"github.com/sluice-sql/sluice/worker/state"
	"github.com/sluice-sql/sluice/worker/task"
)

// Every source has the same columns, so that one generator feeds them all.
const tableSources = `
	CREATE STREAM events (id INT KEY, n INT, s STRING) WITH (kafka_topic='events', format='JSON', partitions=%[1]d);
	CREATE TABLE a (id INT PRIMARY KEY, n INT, s STRING) WITH (kafka_topic='a', format='JSON', partitions=%[1]d);
	CREATE TABLE b (id INT PRIMARY KEY, n INT, s STRING) WITH (kafka_topic='b', format='JSON', partitions=%[1]d);
	CREATE TABLE brief (id INT PRIMARY KEY, n INT, s STRING) WITH (kafka_topic='brief', format='JSON', partitions=%[1]d, ttl='1 SECOND')`

// tableRun runs the query that writes the table O, whose key is K, and keeps its topic.
type tableRun struct {
	*testing.T
	planner plantest.Planner
	cfg     local.Config
	query   *pb.Query
	runner  *local.Runner
	topic   []local.Record
	// keys lists the columns that identify a row of O.
	keys []string
}

func newTableRun(t *testing.T, partitions int, merges bool) *tableRun {
	r := &tableRun{T: t, planner: plantest.Planner{Schemas: registry.NewMemory()}, keys: []string{"k"}}
	r.cfg = local.Config{
		State: state.Open(state.NewMemoryDisk(), math.MaxInt64), Registry: r.planner.Schemas,
		Output: func(topic string, _ int32, record local.Record) {
			if record.Key, record.Value = slices.Clone(record.Key), slices.Clone(record.Value); topic == "O" {
				r.topic = append(r.topic, record)
			}
		},
	}
	r.planner.Query(t, fmt.Sprintf(tableSources, partitions))
	if !merges {
		r.planner.Query(t, "SET 'cache.max.bytes.buffering' = '0'")
	}
	return r
}

// define creates or replaces O. The shuffles must be empty.
func (r *tableRun) define(definition string) {
	if query := r.planner.Query(r, "CREATE OR REPLACE TABLE o "+definition); query != nil {
		r.query = query
	}
	r.restart()
}

func (r *tableRun) restart() {
	if r.runner != nil {
		require.NoError(r, r.runner.Flush())
		require.NoError(r, r.runner.Close())
	}
	var err error
	r.runner, err = local.New(r.query, r.cfg)
	require.NoError(r, err)
}

func (r *tableRun) commit() { require.NoError(r, r.runner.Commit()) }

// feed sends a record, which for an empty value is a tombstone.
func (r *tableRun) feed(topic string, id int, value string, time int64) {
	record := local.Record{Key: fmt.Append(nil, id), Time: time}
	if value != "" {
		record.Value = []byte(value)
	}
	r.runner.Feed(topic, int32(id)%r.planner.Topics[topic], record)
}

// tableRows collects a table's changes, by key.
type tableRows struct {
	keys int
	rows map[string]string
}

func (c *tableRows) Absent(*pb.ValueList)        {}
func (c *tableRows) Mark(*pb.ReadPosition) error { return nil }

func (c *tableRows) Rows(b *vector.Batch) error {
	for _, row := range b.Sel {
		var texts []string
		for _, column := range b.Columns {
			text := "NULL"
			if !column.IsNull(int(row)) {
				text = fmt.Sprintf("%.50q", sqlvalue.AppendText(nil, column, int(row)))
			}
			texts = append(texts, text)
		}
		if key := strings.Join(texts[:c.keys], ", "); b.Meta[row].Flags&vector.Delete != 0 {
			delete(c.rows, key)
		} else {
			c.rows[key] = strings.Join(texts[c.keys:], ", ")
		}
	}
	return nil
}

func (r *tableRun) selecting(columns string) string {
	return fmt.Sprintf("SELECT %s, %s FROM o", strings.Join(r.keys, ", "), columns)
}

// pulled returns what a pull query finds.
func (r *tableRun) pulled(columns, where string) map[string]string {
	pull := r.planner.Pull(r, r.selecting(columns)+where)
	reader, err := task.NewTableReader(r.query.Plan, pull, r.cfg.Registry)
	require.NoError(r, err)
	found := &tableRows{len(r.keys), map[string]string{}}
	for _, stored := range r.runner.State(r.query.Uid, r.query.Plan.Materialization.Fragment) {
		require.NoError(r, reader.Read(stored, &pb.PartitionRead{Keys: pull.Keys}, found))
	}
	return found.rows
}

// read returns the table that another query makes of some records of the topic.
func (r *tableRun) read(columns string, records []local.Record) map[string]string {
	found := &tableRows{len(r.keys), map[string]string{}}
	query := r.planner.Query(r, r.selecting(columns)+" EMIT CHANGES")
	reader, err := local.New(query, local.Config{Registry: r.cfg.Registry, OnePartition: true, Deliver: found.Rows})
	require.NoError(r, err)
	reader.Feed("O", 0, records...)
	require.NoError(r, reader.Commit())
	require.NoError(r, reader.Drop())
	return found.rows
}

// agreed returns the table, which pull queries and the readers of its topic must find the same.
func (r *tableRun) agreed(columns string) map[string]string {
	r.commit()
	rows := r.read(columns, r.topic)
	require.Equal(r, rows, r.pulled(columns, ""), "the topic, then the pull query, of %s", r.query.Statement)
	return rows
}

// differing counts the keys whose rows are not the same in two tables.
func differing(a, b map[string]string) int {
	all := maps.Clone(a)
	maps.Copy(all, b)
	maps.DeleteFunc(all, func(key, _ string) bool { return a[key] == b[key] })
	return len(all)
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// A tableShape is a query with holes for its items and its condition. Those read a number, $n, and a text, $s.
type tableShape struct {
	query, n, s string
	windowed    bool
}

var tableShapes = []tableShape{
	{"id AS k, $items FROM a WHERE $condition", "n", "s", false},
	{"id AS k, $items FROM brief WHERE $condition", "n", "s", false},
	{"id AS k, $items FROM (SELECT id, n + 1 AS m, s FROM a WHERE n <> 3) WHERE $condition", "m", "s", false},
	{"k, $items FROM (SELECT b.id AS k, a.n AS m, b.s AS t FROM a JOIN b ON a.id = b.id) WHERE $condition", "m", "t", false},
	{"k, $items FROM (SELECT a.id AS k, a.n AS m, b.s AS t FROM a JOIN b ON a.n = b.id) WHERE $condition", "m", "t", false},
	{"k, $items FROM (SELECT s AS k, SUM(n) + 1 AS m, MAX(s) AS t FROM a GROUP BY s) WHERE $condition", "m", "t", false},
	{"a.id AS k, $items FROM a LEFT JOIN b ON a.id = b.id WHERE $condition", "a.n", "b.s", false},
	{"ROWKEY AS k, $items FROM a FULL JOIN brief b ON a.id = b.id WHERE $condition", "a.n", "b.s", false},
	{"a.id AS k, $items FROM a JOIN b ON a.id = b.id AND RANDOM() < 0.7 WHERE $condition", "a.n", "b.s", false},
	{"a.id AS k, $items FROM a LEFT JOIN b ON a.n = b.id WHERE $condition", "b.n", "a.s", false},
	{"a.id AS k, $items FROM a JOIN b ON CAST(RANDOM() * 8 AS INT) + a.n = b.id WHERE $condition", "b.n", "a.s", false},
	{"s AS k, $items FROM a GROUP BY s HAVING $condition", "SUM(n)", "CAST(COUNT(*) AS STRING)", false},
	{"STRUCT(x := n % 2, y := s) AS k, $items FROM a GROUP BY STRUCT(x := n % 2, y := s) HAVING $condition", "COUNT(*)", "MAX(s)", false},
	{"id AS k, $items FROM events GROUP BY id HAVING $condition", "LATEST_BY_OFFSET(n, false)", "LATEST_BY_OFFSET(s, false)", false},
	{"k, $items FROM (SELECT id AS k, n AS m, s AS t FROM events QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY n DESC) = 1) WHERE $condition", "m", "t", false},
	{"id AS k, $items FROM events WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 1 HOUR) GROUP BY id HAVING $condition", "SUM(n)", "MAX(s)", true},
	{"id AS k, $items FROM events WINDOW HOPPING (SIZE 2 SECONDS, ADVANCE BY 1 SECOND, GRACE PERIOD 1 HOUR) GROUP BY id HAVING $condition", "SUM(n)", "MIN(s)", true},
	{"id AS k, $items FROM events WINDOW SESSION (300 MILLISECONDS, GRACE PERIOD 1 HOUR) GROUP BY id HAVING $condition", "SUM(n)", "MAX(s)", true},
}

// randomDefinitions returns definitions of O, each of which may replace the one before it, and the columns of each.
// plain says that the format and the topic take every row as it is.
func randomDefinitions(r *rand.Rand, shape tableShape) (definitions, columns []string, plain bool) {
	valueFormat := pick(r, "JSON", "JSON", "JSON", "AVRO", "JSON_SR", "PROTOBUF", "PROTOBUF_NOSR", "DELIMITED", "KAFKA")
	keyFormat := pick(r, "JSON", "AVRO", "PROTOBUF", "DELIMITED")
	if keyFormat == "DELIMITED" && strings.HasPrefix(shape.query, "STRUCT") {
		keyFormat = "JSON"
	}
	with := fmt.Sprintf("value_format='%s', key_format='%s'", valueFormat, keyFormat)
	bare, stamped, large := valueFormat == "KAFKA" || valueFormat == "DELIMITED" && r.IntN(2) == 0, r.IntN(5) == 0, r.IntN(30) == 0
	if stamped {
		with += ", timestamp='v'"
	}
	chance := pick(r, "", "", "RANDOM() < 0.7", "UUID() > '4'", "UNIX_TIMESTAMP() % 3 > 0", "TRANSFORM(ARRAY[$n], x => RANDOM())[1] < 0.7")
	drawn := pick(r, "", "", " + CAST(RANDOM() * 1000 AS INT)", " + LEN(TRANSFORM(ARRAY[$s], x => SUBSTRING(UUID(), CAST(RANDOM() * 30 AS INT)))[1])")
	names := []string{"v", "w"}
	if bare {
		names = names[:1]
	}
	for i := range 4 {
		if i > 0 && valueFormat != "KAFKA" && r.IntN(4) == 0 {
			names = append(names, fmt.Sprint("x", i))
		}
		items := []string{"CAST(" + pick(r, "$n", "$n % 3", "$n - 2", "12 / $n", "NULLIF($n, 4)") + drawn + " AS BIGINT) AS v"}
		for _, name := range names[1:] {
			text := pick(r, "$s", "UCASE($s)", "CASE WHEN $n > 4 THEN $s END")
			if large && name == "w" {
				text = fmt.Sprintf("CASE WHEN $n = %d THEN RPAD('', 1100000, 'x') ELSE $s END", r.IntN(8))
			}
			items = append(items, text+" AS "+name)
		}
		condition := pick(r, "$n > 2", "$n < 6", "$n % 2 = 0", "10 / $n > 1", "$s IS NULL", "1 = 1") + " OR $s = 'c'"
		if chance != "" {
			condition = fmt.Sprintf("(%s) AND %s", condition, chance)
		}
		query := strings.NewReplacer("$items", strings.Join(items, ", "), "$condition", condition).Replace(shape.query)
		definitions = append(definitions, fmt.Sprintf("WITH (%s) AS SELECT %s", with, strings.NewReplacer("$n", shape.n, "$s", shape.s).Replace(query)))
		columns = append(columns, strings.Join(names, ", "))
	}
	return definitions, columns, slices.Contains([]string{"JSON", "AVRO", "JSON_SR"}, valueFormat) && !stamped && !large
}

func TestPullQueriesAndTheTopicAgree(t *testing.T) {
	for seed := range uint64(8 * len(tableShapes)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r, shape := rand.New(rand.NewPCG(seed, 0)), tableShapes[int(seed)%len(tableShapes)]
			run := newTableRun(t, 1+r.IntN(3), r.IntN(2) == 0)
			if run.cfg.BatchRows = r.IntN(5); shape.windowed {
				run.keys = append(run.keys, "WINDOWSTART", "WINDOWEND")
			}
			definitions, columns, plain := randomDefinitions(r, shape)
			var time int64
			for i, definition := range definitions {
				run.define(definition)
				if written := len(run.topic); r.IntN(2) == 0 && plain {
					now := run.agreed(columns[i])
					require.Len(t, run.topic[written:], differing(run.read(columns[i], run.topic[:written]), now), definition)
				}
				for range 50 {
					time += r.Int64N(60)
					value := fmt.Sprintf(`{"n":%s,"s":%s}`, pick(r, "null", "0", "1", "2", "3", "4", "5", "7"), pick(r, "null", `""`, `"a"`, `"b"`, `"c"`))
					run.feed(pick(r, "events", "a", "a", "b", "brief"), r.IntN(8), pick(r, value, value, value, value, ""), time+r.Int64N(400))
					switch r.IntN(20) {
					case 0:
						run.commit()
						run.restart()
					case 1, 2, 3:
						run.commit()
					}
				}
				run.agreed(columns[i] + ", ROWTIME AS t")
			}
		})
	}
}

func TestReplacementsInMidScanEmitEachDifferenceOnce(t *testing.T) {
	const rows = 20_000
	run := newTableRun(t, 1, true)
	run.define("AS SELECT id AS k, n AS v FROM a WHERE n % 2 = 0")
	for id := range rows {
		run.feed("a", id, fmt.Sprintf(`{"n":%d}`, id), 1)
	}
	run.commit()
	for _, divisor := range []int{3, 5, 2} {
		run.define(fmt.Sprintf("AS SELECT id AS k, n AS v FROM a WHERE n %% %d = 0", divisor))
		written := len(run.topic)
		_, err := run.runner.Round()
		require.NoError(t, err)
		require.Greater(t, len(run.topic), written)
		require.Less(t, len(run.topic)-written, rows/3, "a turn takes only part of the table")
	}
	run.restart()
	// These wait for the scan.
	run.feed("a", rows-2, "", 2)
	run.feed("a", rows-1, `{"n":0}`, 2)
	require.Len(t, run.agreed("v"), rows/2)

	last := map[string]string{}
	for _, record := range run.topic {
		require.NotEqual(t, last[string(record.Key)], string(record.Value), "a record of key %s changes nothing", record.Key)
		last[string(record.Key)] = string(record.Value)
	}
	written := len(run.topic)
	run.restart()
	run.commit()
	require.Len(t, run.topic, written)
}

func TestAGroupLosesTheVolatileValuesThatItGained(t *testing.T) {
	run := newTableRun(t, 2, false)
	run.define(`AS SELECT CAST(RANDOM() * 5 AS INT) AS k, COUNT(*) AS v, SUM(CAST(RANDOM() * 1000 AS INT)) AS w FROM a
		WHERE RANDOM() < 0.8 GROUP BY CAST(RANDOM() * 5 AS INT) HAVING COUNT(*) <> 0 OR SUM(CAST(RANDOM() * 1000 AS INT)) <> 0`)
	for i := range 300 {
		run.feed("a", i%100, `{"n":1}`, int64(i))
	}
	require.NotEmpty(t, run.agreed("v, w"))
	for id := range 100 {
		run.feed("a", id, "", 300)
	}
	require.Empty(t, run.agreed("v, w"))
}

func TestAReplacementKeepsEachStoredUUID(t *testing.T) {
	run := newTableRun(t, 1, true)
	const items = "AS SELECT id AS k, n, UUID() AS v, UUID() AS w FROM a "
	run.define(items + "WHERE n < 100")
	run.feed("a", 1, `{"n":50}`, 1)
	run.feed("a", 2, `{"n":500}`, 1)
	before := run.agreed("v, w")
	run.define(items + "WHERE n > 10")
	after := run.agreed("v, w")
	require.Subset(t, after, before)
	require.Len(t, run.topic, 2)
	require.Len(t, run.pulled("v", " WHERE v <> w"), 2)
}

func TestWindowsWithVolatileValuesAreLookedUpAndForgotten(t *testing.T) {
	for _, window := range []string{"TUMBLING (SIZE 1 SECOND", "SESSION (100 MILLISECONDS"} {
		run := newTableRun(t, 1, true)
		run.keys = append(run.keys, "WINDOWSTART")
		run.define("AS SELECT id AS k, COUNT(*) AS n, UUID() AS v FROM events WINDOW " + window + ", RETENTION 10 SECONDS, GRACE PERIOD 1 SECOND) GROUP BY id")
		for second := range int64(100) {
			run.feed("events", int(second%2), `{}`, second*1000)
			run.commit()
		}
		kept := run.pulled("v", "")
		require.InDelta(t, 11, len(kept), 3)
		require.Subset(t, run.read("v", run.topic), kept)
		require.Len(t, run.topic, 100, "forgetting writes no tombstone")
		require.Len(t, run.pulled("v", " WHERE k = 1 AND WINDOWSTART >= 95000"), 3)
	}
}
