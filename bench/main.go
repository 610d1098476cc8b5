// Command bench compares Sluice with Kafka Streams and Flink SQL on one broker.
// Run it with make bench; docs/performance.md gives the method.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const minSteadySeconds = 10

type bench struct {
	kafka           string
	brokerPID, runs int
	events          int64
	warmUp          time.Duration
	engines         []string
	client          *kgo.Client
	admin           *kadm.Client
}

type result struct {
	Workload        string  `json:"workload"`
	Engine          string  `json:"engine"`
	EventsPerCPU    float64 `json:"events_per_cpu_s"`
	EventsPerSecond float64 `json:"events_per_s"`
	PeakRSS         float64 `json:"peak_rss_mb"`
	BrokerCPU       float64 `json:"broker_cpu_us_per_event"`
	Steady          float64 `json:"steady_s"`
}

// compare returns each engine's median run, or an error if any outputs differ.
func (b *bench) compare(ctx context.Context, w workload) ([]result, error) {
	var medians []result
	var want digest
	for _, engine := range b.engines {
		var runs []result
		for range b.runs {
			r, got, err := b.run(ctx, engine, w)
			if err != nil {
				return nil, fmt.Errorf("%s on %s: %w", w.name, engine, err)
			}
			log.Printf("%s on %s: %d rows, digest %x, %.1f s steady", w.name, engine, got.rows, got.sum, r.Steady)
			if want = cmp.Or(want, got); got != want || got.rows == 0 {
				return nil, fmt.Errorf("%s on %s: results are empty or differ from the first run's", w.name, engine)
			}
			r.Workload, r.Engine = w.name, engine
			runs = append(runs, r)
		}
		slices.SortFunc(runs, func(a, b result) int { return cmp.Compare(a.EventsPerCPU, b.EventsPerCPU) })
		medians = append(medians, runs[len(runs)/2])
	}
	return medians, nil
}

func report(results []result) error {
	fmt.Printf("%-12s %-14s %13s %10s %10s %7s\n", "workload", "engine", "events/CPU-s", "events/s", "broker µs", "RSS MB")
	for _, r := range results {
		fmt.Printf("%-12s %-14s %13.0f %10.0f %10.2f %7.0f", r.Workload, r.Engine, r.EventsPerCPU, r.EventsPerSecond, r.BrokerCPU, r.PeakRSS)
		if r.Steady < minSteadySeconds {
			fmt.Printf("  only %.1f s steady: raise EVENTS", r.Steady)
		}
		fmt.Println()
	}
	data, err := json.MarshalIndent(results, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile("bin/bench.json", data, 0o644)
}

func main() {
	var b bench
	flag.StringVar(&b.kafka, "kafka", "", "address of an empty broker")
	flag.IntVar(&b.brokerPID, "broker-pid", 0, "the broker's process id")
	flag.IntVar(&b.runs, "runs", 3, "runs of each workload on each engine")
	flag.Int64Var(&b.events, "events", 15_000_000, "number of bids")
	flag.DurationVar(&b.warmUp, "warm-up", 15*time.Second, "JVM warm-up after the first commit")
	seed := flag.Uint64("seed", 1, "seed of the generator")
	engines := flag.String("engines", "", "comma-separated engines")
	names := flag.String("workloads", "", "comma-separated workloads (default all)")
	flag.Parse()
	b.engines = strings.Split(*engines, ",")
	if b.runs < 1 || b.events < 1 {
		log.Fatal("runs and events must be positive")
	}
	selected := slices.DeleteFunc(workloads, func(w workload) bool {
		return *names != "" && !slices.Contains(strings.Split(*names, ","), w.name)
	})
	if len(selected) <= strings.Count(*names, ",") {
		log.Fatalf("unknown workload in %q", *names)
	}
	var err error
	if b.client, err = kgo.NewClient(kgo.SeedBrokers(b.kafka), kgo.ProducerBatchCompression(kgo.Lz4Compression())); err != nil {
		log.Fatal(err)
	}
	b.admin = kadm.NewClient(b.client)
	ctx := context.Background()
	if err := b.preload(ctx, *seed); err != nil {
		log.Fatal(err)
	}
	results := []result{}
	for _, w := range selected {
		medians, failure := b.compare(ctx, w)
		results, err = append(results, medians...), errors.Join(err, failure)
	}
	if err = errors.Join(err, report(results)); err != nil {
		log.Fatal(err)
	}
}
