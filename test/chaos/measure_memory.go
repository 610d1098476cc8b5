package main

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/test/testbed"
)

const (
	smallQueries, idleTime = 200, 15 * time.Second

	budgetMiB, noteBytes = 512, 1024
	// One key in probeStride of the large table is looked up.
	largeKeys, probeStride = 10 * budgetMiB << 20 / noteBytes, 50

	backlogRecords                = 2_000_000
	slowDelay, slowTime, slowLook = 500 * time.Millisecond, 30 * time.Second, 5 * time.Second
)

var budgetFlag = fmt.Sprintf("--memory=%dMiB", budgetMiB)

// measureSmallQueries runs filters and aggregates in equal numbers, each with a sink of its own.
func (r *rig) measureSmallQueries() error {
	const records = 1000
	if err := testbed.CreateTopics(r.Ctx, r.producer, 1, "readings"); err != nil {
		return err
	}
	n, err := r.AddWorker()
	if err != nil {
		return err
	}
	statements, sinks := []string{"CREATE STREAM readings (id INT KEY, level INT) WITH (KAFKA_TOPIC = 'readings', VALUE_FORMAT = 'JSON');"}, []string{}
	for i := range smallQueries {
		format := "CREATE STREAM SMALL_%d AS SELECT id, level FROM readings WHERE level > %[1]d;"
		if i%2 == 1 {
			format = "CREATE TABLE SMALL_%d AS SELECT id, SUM(level + %[1]d) AS total FROM readings GROUP BY id;"
		}
		statements, sinks = append(statements, fmt.Sprintf(format, i)), append(sinks, fmt.Sprint("SMALL_", i))
	}
	for _, statement := range statements {
		if err := r.Exec(statement); err != nil {
			return err
		}
	}
	if err := errors.Join(r.Await(r.Whole), r.fill("readings", records, func(int32) []byte { return []byte(`{"level":1000}`) })); err != nil {
		return err
	}
	if err := r.awaitCount(smallQueries*records, func() int64 { n, _ := r.sumOfEnds(sinks...); return n }); err != nil {
		return err
	}
	r.Sleep(settling)
	before, err1 := usageOf(n)
	r.Sleep(idleTime)
	after, err2 := usageOf(n)
	r.figure(fmt.Sprint("peak memory of a worker with ", smallQueries, " queries"), "%.0f MiB", after.peakMemory)
	r.figure("its CPU when they are idle", "%.1f%% of a core", 100*(after.cpuSeconds-before.cpuSeconds)/idleTime.Seconds())
	return errors.Join(err1, err2)
}

// noteOf differs for each key, and compresses to about an eighth, which keeps the topics small.
func noteOf(key int32) string {
	random := rand.NewPCG(uint64(key), 0)
	var text []byte
	for len(text) < noteBytes/16 {
		text = fmt.Appendf(text, "%016x", random.Uint64())
	}
	return strings.Repeat(string(text), 16)
}

func noteRecord(key int32) []byte { return []byte(`{"note":"` + noteOf(key) + `"}`) }

// checkNotes reads a sink that must have the notes of n keys, each once.
func (r *rig) checkNotes(sink string, n int64, keyOf func(int32) int32) error {
	var count, wrong atomic.Int64
	seen := make([]bool, n)
	err := testbed.Follow(r.Ctx, []string{r.Broker.Direct}, []string{sink}, func(record *kgo.Record) {
		var value struct {
			Number int32
			Note   string
		}
		if json.Unmarshal(record.Value, &value) != nil || len(record.Key) != 4 || value.Number < 0 || int64(value.Number) >= n || seen[value.Number] ||
			int32(binary.BigEndian.Uint32(record.Key)) != keyOf(value.Number) || value.Note != noteOf(keyOf(value.Number)) {
			wrong.Add(1)
		} else {
			seen[value.Number] = true
		}
		count.Add(1)
	})
	if err == nil {
		err = r.awaitCount(n, count.Load)
	}
	return errors.Join(err, testbed.Unless(wrong.Load() == 0, "%d of %d results are wrong", wrong.Load(), count.Load()))
}

// measureLargeState joins a stream with a table of ten times the budget.
func (r *rig) measureLargeState() error {
	const probes = largeKeys / probeStride
	// A multiplier with no factor in common with the number of keys visits them out of order, each once at most.
	keyOf := func(probe int32) int32 { return int32(int64(probe) * 1_000_003 % largeKeys) }
	if err := errors.Join(testbed.CreateTopics(r.Ctx, r.producer, 4, "notes", "probes", "found"), r.fill("notes", largeKeys, noteRecord)); err != nil {
		return err
	}
	var first kgo.FirstErrPromise
	for probe := range int32(probes) {
		r.producer.Produce(r.Ctx, &kgo.Record{Topic: "probes", Key: testbed.IntKey(keyOf(probe)), Value: fmt.Appendf(nil, `{"number":%d}`, probe)}, first.Promise())
	}
	n, err := r.AddWorker(budgetFlag)
	if err := errors.Join(err, first.Err()); err != nil {
		return err
	}
	began := time.Now()
	if err := r.Exec(`
CREATE TABLE notes (id INT PRIMARY KEY, note STRING) WITH (KAFKA_TOPIC = 'notes', VALUE_FORMAT = 'JSON');
CREATE STREAM probes (id INT KEY, number INT) WITH (KAFKA_TOPIC = 'probes', VALUE_FORMAT = 'JSON');
CREATE STREAM found WITH (KAFKA_TOPIC = 'found') AS SELECT p.id, p.number, n.note FROM probes p LEFT JOIN notes n ON p.id = n.id;`); err != nil {
		return err
	}
	if err := r.awaitCount(largeKeys, r.recordsRead); err != nil {
		return err
	}
	if err := r.checkNotes("found", probes, keyOf); err != nil {
		return err
	}
	used, err := usageOf(n)
	r.figure(fmt.Sprintf("lookups in %d MiB of state", 10*budgetMiB), "%d, all right, after %s", probes, time.Since(began).Round(time.Second))
	r.figure(fmt.Sprintf("peak memory with a budget of %d MiB", budgetMiB), "%.0f MiB", used.peakMemory)
	return err
}

// recordsRead sums up the reports of all tasks.
func (r *rig) recordsRead() (sum int64) {
	r.Sleep(time.Second)
	status, _ := r.Status()
	for _, query := range status.GetQueries() {
		for _, task := range query.Tasks {
			sum += task.GetReport().GetRecordsIn()
		}
	}
	return sum
}

// measureSlowBroker copies a backlog of four times the budget, while the broker gives records quickly and takes them slowly.
func (r *rig) measureSlowBroker() error {
	if err := errors.Join(testbed.CreateTopics(r.Ctx, r.producer, 4, "backlog", "copied"), r.fill("backlog", backlogRecords, noteRecord)); err != nil {
		return err
	}
	n, err := r.AddWorker(budgetFlag)
	if err != nil {
		return err
	}
	n.Kafka.ProduceDelay.Store(int64(slowDelay))
	if err := r.Exec(`
CREATE STREAM backlog (id INT KEY, note STRING) WITH (KAFKA_TOPIC = 'backlog', VALUE_FORMAT = 'JSON');
CREATE STREAM copied WITH (KAFKA_TOPIC = 'copied') AS SELECT id, AS_VALUE(id) AS number, note FROM backlog;`); err != nil {
		return err
	}
	for elapsed := slowLook; elapsed <= slowTime; elapsed += slowLook {
		r.Sleep(slowLook)
		used, err1 := usageOf(n)
		written, err2 := r.sumOfEnds("copied")
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		r.figure(fmt.Sprintf("memory after %s of writes delayed by %s", elapsed, slowDelay), "%.0f MiB, with %d of %d records written", used.memory, written, backlogRecords)
	}
	n.Kafka.ProduceDelay.Store(0)
	if err := r.checkNotes("copied", backlogRecords, func(number int32) int32 { return number }); err != nil {
		return err
	}
	used, err := usageOf(n)
	r.figure(fmt.Sprintf("peak memory with a budget of %d MiB", budgetMiB), "%.0f MiB, and all results right", used.peakMemory)
	return err
}
