package main

import (
	"encoding/binary"
	"encoding/xml"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/bench/dataset"
	"github.com/sluice-sql/sluice/bench/digest"
	"github.com/sluice-sql/sluice/bench/workload"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
)

// traceOf has a commit each second, which costs half a CPU-second, with these weights of 100 in all.
func traceOf(warm int, weights ...int64) trace {
	t := trace{events: 1000, want: digest.Digest{Weight: 100}, warm: warm}
	for i, weight := range weights {
		t.commits = append(t.commits, sample{at: time.Unix(int64(i), 0), cpu: float64(i) / 2, result: digest.Digest{Weight: weight}})
	}
	return t
}

func TestSteadySpan(t *testing.T) {
	require.Equal(t, span{events: 1000, seconds: 3, cpu: 1.5}, traceOf(0, 0, 10, 40, 100).steady())
	require.Equal(t, span{events: 600, seconds: 1, cpu: 0.5}, traceOf(2, 0, 10, 40, 100, 100, 100).steady(), "commits after the finish do not count")
	require.Zero(t, traceOf(neverWarm, 0, 10, 40, 100).steady())
}

func TestEventsNeeded(t *testing.T) {
	require.InDelta(t, 500*aimedSeconds, traceOf(0, 0, 25, 50, 75, 100).eventsNeeded(1, false), 1)
	require.InDelta(t, 2*500*(aimedSeconds+rewarmSeconds), traceOf(2, 0, 25, 50, 75, 100).eventsNeeded(2, true), 1)
	require.InDelta(t, 500*(aimedSeconds+rewarmSeconds), traceOf(neverWarm, 0, 5, 10, 75, 100).eventsNeeded(1, true)/1.8, 1,
		"a JVM that never became warm is judged by its last commits")
}

func TestEveryEngineHasEveryWorkload(t *testing.T) {
	t.Chdir("..")
	topologies, err := os.ReadFile("bench/kafka-streams/src/main/java/bench/Workloads.java")
	require.NoError(t, err)
	shop, err := os.ReadFile("bench/kafka-streams/src/main/java/bench/ShopWorkloads.java")
	require.NoError(t, err)
	general, err := os.ReadFile("docs/performance.md")
	require.NoError(t, err)
	standard, err := os.ReadFile("docs/nexmark.md")
	require.NoError(t, err)
	data := dataset.Data{Seed: 1, Rounds: minEvents / dataset.EventsPerRound}
	for _, w := range slices.Concat(workload.All, workload.Steady) {
		require.Positive(t, w.Reference(data).Weight, w.Name)
		require.Equal(t, engine{name: streamsName}.runs(w), strings.Contains(string(topologies)+string(shop), fmt.Sprintf("case %q", w.Name)), w.Name)
		require.Contains(t, string(general)+string(standard), "`"+w.Name+"`")
		j := &job{Workload: w, ID: "run", data: data}
		for _, name := range []string{sluiceName, flinkName} {
			if !(engine{name: name}).runs(w) {
				continue
			}
			sql, err := script(name, j)
			require.NoError(t, err)
			for _, source := range w.Sources {
				require.Contains(t, sql, j.Topic(source), w.Name)
			}
		}
	}
}

func TestSinkReaderGivesTheCommittedResultAtEachSample(t *testing.T) {
	brokers := kafkatest.Brokers(t)
	b := &bench{kafka: brokers[0], admin: kafkatest.Admin(t, brokers)}
	topic, ctx := kafkatest.Name("sink"), t.Context()
	require.NoError(t, b.createTopics(ctx, dataset.JSON, topic))
	producer, err := connect(b.kafka, kgo.TransactionalID(topic))
	require.NoError(t, err)
	defer producer.Close()
	samples := []sample{{stable: offsets{0, 0}}}
	for round, outcome := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit} {
		require.NoError(t, producer.BeginTransaction())
		for key := range uint64(10) {
			record := &kgo.Record{Topic: topic, Key: binary.BigEndian.AppendUint64(nil, key), Value: fmt.Appendf(nil, `{"bids":%d}`, round+1)}
			require.NoError(t, producer.ProduceSync(ctx, record).FirstErr())
		}
		require.NoError(t, producer.EndTransaction(ctx, outcome))
		var s sample
		require.Eventually(t, func() bool {
			s.stable, err = b.stableOffsets(ctx, topic)
			return err == nil && s.stable[0]+s.stable[1] == int64(round+1)*(10+2)
		}, time.Minute, pollInterval)
		samples = append(samples, s)
	}
	layout := digest.Layout{Kind: digest.Table, Columns: []digest.Column{{Name: "bids"}}}
	reader := newSinkReader(&job{Kafka: b.kafka, ID: topic, Workload: workload.Workload{Layout: layout}})
	require.NoError(t, reader.fill(ctx, samples[:2]))
	require.NoError(t, reader.fill(ctx, samples[2:]))
	for i, weight := range []int64{0, 10, 10, 30} {
		require.Equal(t, weight, samples[i].result.Weight)
	}
}

func TestReport(t *testing.T) {
	figure := func(workload, engine string, rate, megabytes float64) throughput {
		return throughput{pair: pair{workload, engine, 1}, EventsPerCPU: rate, EventsPerSecond: rate, PeakMegabytes: megabytes}
	}
	r := report{Cores: 1, Throughput: []throughput{
		figure("filter", flinkName, 400_000, 800), figure("filter", streamsName, 100_000, 400), figure("filter", sluiceName, 800_000, 100),
		figure("session", sluiceName, 800_000, 100), figure("session", streamsName, 100_000, 400),
		figure("hopping", streamsName, 100_000, 400), figure("hopping", flinkName, 50_000, 400),
		figure("q0", sluiceName, 900_000, 100), figure("q0", flinkName, 100_000, 400),
	}, Estimates: []throughput{figure("q1", sluiceName, 700_000, 0), figure("q1", flinkName, 100_000, 0)}}
	require.Contains(t, r.markdown(), "| q1 | sluice | 700,000 | **7.0x** |\n")
	require.Contains(t, r.markdown(), "of 1 workloads of the suite `nexmark`, against the best peer measured on each: 9.0x")
	require.Contains(t, r.markdown(), "| filter | sluice | 800,000 | **2.0x** |")
	require.Contains(t, r.markdown(), "of 2 workloads of the suite `general`, against the best peer measured on each: 4.0x the events per CPU-second, 4.0x the events per second, and 0.25 of")
	var image struct {
		Rectangles []struct{} `xml:"rect"`
	}
	require.NoError(t, xml.Unmarshal([]byte(chart(r.rows(workload.All))), &image))
	require.Len(t, image.Rectangles, 1+3+len(r.Throughput), "the background, the legend and the bars")
}
