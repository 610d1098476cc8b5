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

// traceOf has a commit each second, which costs a CPU-second, with these weights of 100 in all.
func traceOf(weights ...int64) trace {
	t := trace{events: 1000, want: digest.Digest{Weight: 100}}
	for i, weight := range weights {
		t.commits = append(t.commits, sample{at: time.Unix(int64(i), 0), cpu: float64(i), result: digest.Digest{Weight: weight}})
	}
	return t
}

// jvmTrace has ten equal commits, in a JVM of some age whose compilers work until one of them.
func jvmTrace(age float64, compiling int) trace {
	t := traceOf(0, 10, 20, 30, 40, 50, 60, 70, 80, 90, 100)
	t.jvm = true
	for i := range t.commits {
		t.commits[i].cpu += age
		t.commits[i].compilers = float64(min(i, compiling))
	}
	return t
}

func TestSteadySpan(t *testing.T) {
	require.Equal(t, span{events: 1000, seconds: 3, cpu: 3}, traceOf(0, 10, 40, 100).steady())
	require.Equal(t, span{events: 1000, seconds: 3, cpu: 3}, traceOf(0, 10, 40, 100, 100, 100).steady(), "commits after the finish do not count")
	require.Equal(t, span{events: 700, seconds: 7, cpu: 7}, jvmTrace(minAge, 0).steady(), "every job has a warm-up")
	require.Equal(t, span{events: 400, seconds: 4, cpu: 4}, jvmTrace(minAge, 6).steady(), "it lasts while the compilers work")
	require.Equal(t, span{events: 200, seconds: 2, cpu: 2}, jvmTrace(minAge-8, 0).steady(), "and while the JVM is young")
	require.Zero(t, jvmTrace(minAge, 10).steady())
}

func TestEventsNeeded(t *testing.T) {
	require.InDelta(t, 2500, traceOf(0, 25, 50, 75, 100).eventsNeeded(10), 1)
	require.InDelta(t, 600+1000, jvmTrace(minAge, 6).eventsNeeded(10), 1)
	require.InDelta(t, 1000+1000, jvmTrace(minAge, 10).eventsNeeded(10), 1, "a JVM that never became warm gets a span more")
	require.InDelta(t, 100*warmUpSeconds+100, jvmTrace(0, 10).eventsNeeded(1), 1, "a young one may only need another run")
}

func TestRates(t *testing.T) {
	require.Equal(t, ratesTable, new(report).rates(), "the table has a line for every workload")
	for _, w := range workload.All {
		require.False(t, expectedSlower(w.Name, sluiceName))
		require.False(t, expectedSlower(w.Name, streamsName) && expectedSlower(w.Name, flinkName))
		events := w.Events(new(bench).sized(w, 8e6))
		require.True(t, events >= 8e6 && events < 12e6, "%s has %d events", w.Name, events)
	}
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
		return throughput{pair: pair{workload, engine, 1}, EventsPerCPU: rate, EventsPerSecond: rate, PeakMegabytes: megabytes, BudgetMegabytes: 200}
	}
	fed := func(engine string, commit int64, share, p99 float64) live {
		return live{pair: pair{"shop-chain", engine, 1}, pace: pace{2000, commit}, CoreShare: share, P50: 50, P99: p99}
	}
	r := report{Cores: 1, Throughput: []throughput{
		figure("filter", flinkName, 400_000, 800), figure("filter", streamsName, 100_000, 400), figure("filter", sluiceName, 800_000, 100),
		figure("session", sluiceName, 800_000, 200), figure("session", streamsName, 100_000, 800),
		figure("hopping", streamsName, 100_000, 400), figure("hopping", flinkName, 50_000, 400),
		figure("q0", sluiceName, 3_200_000, 100), figure("q0", flinkName, 100_000, 400),
	}, Live: []live{fed(sluiceName, 100, 0.05, 120), fed(streamsName, 100, 0.2, 300), fed(flinkName, 100, 0.5, 150), fed(flinkName, 10, 0.1, 30)}}
	for _, line := range []string{
		"| general | 2 of 23, 1 of them with one peer of two | **4.0x** | 2.0x, filter | 4.0x | 0.25 | 1.00, session |",
		"| nexmark | 1 of 23 | **32.0x** | 32.0x, q0 |",
		"| all | 3 of 54, 1 of them with one peer of two | **8.0x** | 2.0x, filter |",
		"| filter | sluice | 800,000 | **2.0x** |",
		"| shop-chain | sluice | 2,000 | 100 | 5.0 | **0.25** | 50 | 120 | **0.80** |",
	} {
		require.Contains(t, r.markdown(), line)
	}
	var image struct {
		Rectangles []struct{} `xml:"rect"`
	}
	require.NoError(t, xml.Unmarshal([]byte(chart(r.rows(workload.All))), &image))
	require.Len(t, image.Rectangles, 1+3+len(r.Throughput), "the background, the legend and the bars")
}
