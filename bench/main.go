// Command bench compares Sluice with Kafka Streams and Flink SQL on one broker. It needs Linux, and
// runs from the root of the repository: use make bench. docs/performance.md gives the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/bench/workload"
	"github.com/sluice-sql/sluice/internal/format/registry"
)

// sampleWorkloads has the commonest kinds of query: a projection, a join, an aggregate, windows, a rank and distinct counts.
const sampleWorkloads = "projection,enrichment,group-by,q5,q9,q15"

// A bench holds the options and what all runs share.
type bench struct {
	kafka           string
	brokerPID       int
	runs, cores     int
	seed            uint64
	events          int64
	profile, extend bool
	engines         []engine
	workloads       []workload.Workload

	client      *kgo.Client
	admin       *kadm.Client
	schemas     *registry.Memory
	registryURL string
	inputs      []*input
	report      report
}

// A mode is one kind of measurement.
type mode struct {
	name string
	run  func(*bench, context.Context) error
}

var modes = []mode{
	{"check", (*bench).check}, {"estimate", (*bench).estimate}, {"throughput", (*bench).throughput},
	{"latency", (*bench).latency}, {"scaling", (*bench).scaling},
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var err error
	if len(os.Args) > 1 && os.Args[1] == floorName {
		err = copyTopic(ctx, os.Args[2:])
	} else {
		err = compare(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func compare(ctx context.Context) error {
	b := &bench{schemas: registry.NewMemory()}
	selected, err := b.parseFlags()
	if err != nil {
		return err
	}
	if b.extend {
		if err := b.report.load(); err != nil {
			return err
		}
	}
	b.report.Cores = b.cores
	if b.client, err = connect(b.kafka, kgo.MaxBufferedRecords(50_000)); err != nil {
		return err
	}
	defer b.client.Close()
	b.admin = kadm.NewClient(b.client)
	server := httptest.NewServer(registry.Handler(b.schemas))
	defer server.Close()
	b.registryURL = server.URL
	for _, m := range selected {
		err = errors.Join(err, m.run(b, ctx))
	}
	fmt.Print(b.report.markdown())
	return err
}

func (b *bench) parseFlags() ([]mode, error) {
	flag.StringVar(&b.kafka, "kafka", "", "the address of an empty broker")
	flag.IntVar(&b.brokerPID, "broker-pid", 0, "the broker's process id")
	flag.IntVar(&b.runs, "runs", 0, "runs of each workload on each engine (default: 1, or with -full 3)")
	flag.IntVar(&b.cores, "cores", 1, "cores for the engine")
	flag.Uint64Var(&b.seed, "seed", 1, "the generator's seed")
	flag.Int64Var(&b.events, "events", 0, "events to generate (default: enough for each engine)")
	flag.BoolVar(&b.profile, "profile", false, "write CPU profiles of Sluice to bin/")
	flag.BoolVar(&b.extend, "append", false, "keep the figures of earlier runs in the report")
	modeNames := flag.String("modes", "", "the measurements to make (default: throughput, or with -full also latency and scaling)")
	engineNames := flag.String("engines", "", "the engines (default: all)")
	workloadNames := flag.String("workloads", "", "workloads or suites (default: a sample, or with -full all)")
	full := flag.Bool("full", false, "make the whole benchmark the default, in place of a sample")
	flag.Parse()
	if *full {
		b.runs, *modeNames = cmp.Or(b.runs, 3), cmp.Or(*modeNames, "throughput,latency,scaling")
	} else {
		b.runs, *modeNames, *workloadNames = cmp.Or(b.runs, 1), cmp.Or(*modeNames, "throughput"), cmp.Or(*workloadNames, sampleWorkloads)
	}
	if b.kafka == "" || b.brokerPID == 0 {
		return nil, errors.New("-kafka and -broker-pid are needed: make bench starts a broker and passes them")
	}
	if b.runs < 1 || b.cores < 1 || b.events != 0 && b.events < minEvents {
		return nil, fmt.Errorf("runs and cores must be at least 1, and events at least %d", minEvents)
	}
	selected, modeErr := pick("mode", *modeNames, modes, func(m mode) string { return m.name })
	var engineErr, workloadErr error
	b.engines, engineErr = pick("engine", *engineNames, engines, func(e engine) string { return e.name })
	b.workloads, workloadErr = pickWorkloads(*workloadNames)
	return selected, errors.Join(modeErr, engineErr, workloadErr)
}

// pickWorkloads takes the names of workloads and of whole suites.
func pickWorkloads(list string) (picked []workload.Workload, err error) {
	if list == "" {
		return workload.All, nil
	}
	choices := slices.Clone(workload.Suites)
	for _, w := range workload.All {
		choices = append(choices, workload.Suite{Name: w.Name, Workloads: []workload.Workload{w}})
	}
	suites, err := pick("workload", list, choices, func(s workload.Suite) string { return s.Name })
	for _, s := range suites {
		picked = append(picked, s.Workloads...)
	}
	return picked, err
}

// pick returns the items of a comma-separated list in its order, or all for an empty list.
func pick[T any](kind, list string, all []T, name func(T) string) ([]T, error) {
	if list == "" {
		return all, nil
	}
	var known []string
	for _, item := range all {
		known = append(known, name(item))
	}
	var picked []T
	for wanted := range strings.SplitSeq(list, ",") {
		i := slices.Index(known, strings.TrimSpace(wanted))
		if i < 0 {
			return nil, fmt.Errorf("unknown %s %q: choose from %s", kind, wanted, strings.Join(known, ", "))
		}
		picked = append(picked, all[i])
	}
	return picked, nil
}

// eachPair calls measure for every engine on each of the workloads, and goes on after a failure.
func (b *bench) eachPair(ctx context.Context, workloads []workload.Workload, measure func(*series, workload.Workload) error) (failures error) {
	for _, w := range workloads {
		for _, e := range b.engines {
			if ctx.Err() != nil {
				return errors.Join(failures, ctx.Err())
			}
			if e.runs(w) {
				err := b.inSeries(ctx, e, func(s *series) error { return measure(s, w) })
				failures = errors.Join(failures, logFailure(e, w, err), b.report.save())
			}
		}
	}
	return failures
}

// among returns the chosen workloads that have one of the names.
func (b *bench) among(names ...string) []workload.Workload {
	return slices.DeleteFunc(slices.Clone(b.workloads), func(w workload.Workload) bool { return !slices.Contains(names, w.Name) })
}

func logFailure(e engine, w workload.Workload, err error) error {
	if err != nil {
		err = fmt.Errorf("%s on %s: %w", w.Name, e.name, err)
		log.Print("FAILED: ", err)
	}
	return err
}
