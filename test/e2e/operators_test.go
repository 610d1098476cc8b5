package e2e

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

var seed = flag.Uint64("seed", 1, "the seed of the random input")

const ids, groups = 40, 12

// Events are recent, or a broker's retention would remove them. The closing time is past every earlier grace period.
var (
	openingTime = time.Now().Add(-3 * time.Hour).Truncate(time.Hour).UnixMilli()
	closingTime = openingTime + 2*time.Hour.Milliseconds()
)

// run is a cluster that runs every model's query, and what it has been given and has written.
type run struct {
	*sluicetest.Cluster
	t      *testing.T
	random *rand.Rand
	prefix string
	history
	now int64
	// rebuilds counts the times that each query has been given other tasks.
	rebuilds int
	consumer *kgo.Client
	// written holds the rows in each sink: a table's by key, and a stream's by place.
	written map[string]map[string]string
}

// startRun gives the queries one round as a backlog.
func startRun(t *testing.T) *run {
	r := &run{
		Cluster: sluicetest.StartCluster(t, sluicetest.ClusterConfig{Workers: 2}),
		t:       t, now: openingTime, random: rand.New(rand.NewPCG(*seed, 0)), prefix: kafkatest.Name("models") + "_", written: map[string]map[string]string{},
	}
	for _, source := range []string{"STREAM a (id BIGINT", "STREAM b (id BIGINT", "TABLE l (id BIGINT PRIMARY", "TABLE r (id BIGINT PRIMARY", "TABLE p (id BIGINT PRIMARY"} {
		sluicetest.Exec(t, r.Client, fmt.Sprintf("CREATE %s KEY, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='%s', VALUE_FORMAT='JSON', PARTITIONS=3)",
			source, r.prefix+strings.Fields(source)[1]))
	}
	// Live, a stream may rightly overtake the table that it is joined with, so P changes in the backlog only.
	r.write("p", &r.p, r.events(60, true))
	r.round()
	r.startQueries()
	r.check()
	return r
}

// The first round is a backlog and the others are live, with the cache on throughout.
func TestStatefulOperatorsAgreeWithModelsOnACluster(t *testing.T) {
	t.Parallel()
	r := startRun(t)
	r.AwaitBalance()
	r.round()
	r.refilter()
	r.check()
	r.AddWorker()
	r.Workers[0].Kill()
	r.round()
	r.check()
	r.checkSummaries()
	r.close()
}

// close ends every window, and checks the results.
func (r *run) close() {
	var closing []event
	for id := range int64(ids) {
		closing = append(closing, event{time: closingTime, id: id, k: id % groups, v: id})
	}
	r.write("a", &r.a, closing)
	r.write("b", &r.b, closing)
	r.closed = true
	r.check()
}

func (r *run) events(n int, deletes bool) []event {
	events := make([]event, n)
	for i := range events {
		events[i] = event{
			time: r.now + r.random.Int64N(5000), id: r.random.Int64N(ids), k: r.random.Int64N(groups), v: r.random.Int64N(1000),
			deleted: deletes && r.random.IntN(5) == 0,
		}
	}
	slices.SortStableFunc(events, func(a, b event) int { return int(a.time - b.time) })
	return events
}

func (r *run) round() {
	r.write("a", &r.a, r.events(300, false))
	r.write("b", &r.b, r.events(300, false))
	r.write("l", &r.l, r.events(200, true))
	r.write("r", &r.r, r.events(60, true))
	r.now += 5000
}

func (r *run) write(source string, log *[]event, events []event) {
	inserter, err := r.Client.NewInserter(r.t.Context(), source, "ROWTIME", "id", "k", "v")
	must(r.t, err)
	for _, e := range events {
		add := inserter.Add
		if e.deleted {
			add = inserter.Delete
		}
		must(r.t, add(e.time, e.id, e.k, e.v))
	}
	must(r.t, inserter.Close())
	*log = append(*log, events...)
}

func (r *run) startQueries() {
	sluicetest.Exec(r.t, r.Client, "SET 'auto.offset.reset' = 'earliest'")
	var topics []string
	for _, m := range models {
		sluicetest.Exec(r.t, r.Client, "CREATE "+r.definition(m))
		topics, r.written[m.name] = append(topics, r.prefix+m.name), map[string]string{}
	}
	var err error
	r.consumer, err = kgo.NewClient(kgo.SeedBrokers(r.Brokers...), kgo.ConsumeTopics(topics...), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	must(r.t, err)
	r.t.Cleanup(r.consumer.Close)
}

// definition is a model's CREATE statement, after the verb. Its SQL may have a WITH property before AS.
func (r *run) definition(m model) string {
	head, query, _ := strings.Cut(m.sql, " AS ")
	kind, property, _ := strings.Cut(head, " ")
	// Some have fewer tasks than their sources have partitions, and some more.
	tasks := []string{"", "PARALLELISM=2, ", "PARALLELISM=4, "}[(len(m.name)+int(*seed)+r.rebuilds)%3]
	return fmt.Sprintf("%s q_%s WITH (%s) AS %s", kind, m.name, strings.TrimSuffix(tasks+"KAFKA_TOPIC='"+r.prefix+m.name+"', "+property, ", "), query)
}

func (r *run) read(record *kgo.Record) {
	name, key := strings.TrimPrefix(record.Topic, r.prefix), string(record.Key)
	if slices.ContainsFunc(models, func(m model) bool { return m.name == name && strings.HasPrefix(m.sql, "STREAM") }) {
		key = row(record.Partition, record.Offset)
	}
	if record.Value == nil {
		delete(r.written[name], key)
		return
	}
	var columns map[string]any
	decoder := json.NewDecoder(bytes.NewReader(record.Value))
	decoder.UseNumber()
	must(r.t, decoder.Decode(&columns))
	var values []any
	for _, column := range slices.Sorted(maps.Keys(columns)) {
		values = append(values, columns[column])
	}
	r.written[name][key] = row(values...)
}

// check waits until every sink holds what its model gives.
func (r *run) check() {
	r.t.Helper()
	want := map[string][]string{}
	for _, m := range models {
		want[m.name] = slices.Sorted(slices.Values(m.rows(&r.history)))
		if r.closed && len(want[m.name]) == 0 {
			r.t.Errorf("the input gives %s nothing to compare", m.name)
		}
	}
	sluicetest.Eventually(r.t, func() error {
		r.consumer.PollFetches(nil).EachRecord(r.read) //nolint:staticcheck // A nil context takes what has arrived.
		for _, m := range models {
			if got := slices.Sorted(maps.Values(r.written[m.name])); !slices.Equal(got, want[m.name]) {
				return fmt.Errorf("with -seed %d, %s has %d rows and its model %d; it lacks %q and should not have %q",
					*seed, m.name, len(got), len(want[m.name]), without(want[m.name], got), without(got, want[m.name]))
			}
		}
		return nil
	})
}

func without(rows, others []string) []string {
	return slices.DeleteFunc(slices.Clone(rows), func(row string) bool {
		_, found := slices.BinarySearch(others, row)
		return found
	})
}
