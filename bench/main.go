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

// everyWorkload also has those that are only fed at a steady rate.
var everyWorkload = slices.Concat(workload.All, workload.Steady[1:])

// A bench holds the options and what all runs share.
type bench struct {
	kafka       string
	brokerPID   int
	runs, cores int
	seed        uint64
	events      int64
	span        float64
	// workloads is nil unless some were named.
	workloads []workload.Workload
	series    []*series

	full, fresh, fasterPeer bool
	profile, extend, resume bool

	client      *kgo.Client
	admin       *kadm.Client
	schemas     *registry.Memory
	registryURL string
	inputs      []*input // the last used comes last
	report      report
}

// A mode is one kind of measurement.
type mode struct {
	name string
	run  func(*bench, context.Context) error
}

var modes = []mode{
	{"check", (*bench).check}, {"load", (*bench).load}, {"throughput", (*bench).throughput},
	{"latency", (*bench).latency}, {"steady", (*bench).steady}, {"scaling", (*bench).scaling},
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
	if b.extend || b.resume {
		if err := b.report.load(); err != nil {
			return err
		}
	}
	b.report.Cores = b.cores
	client, err := connect(b.kafka)
	if err != nil {
		return err
	}
	defer client.Close()
	b.client, b.admin = client, kadm.NewClient(client)
	b.registerSchemas()
	defer b.endSeries()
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
	flag.StringVar(&b.kafka, "kafka", "", "the address of a broker of its own")
	flag.IntVar(&b.brokerPID, "broker-pid", 0, "the broker's process id")
	flag.IntVar(&b.runs, "runs", 0, "runs of each workload on each engine (default: 1, or with -full 3)")
	flag.IntVar(&b.cores, "cores", 1, "cores for the engine")
	flag.Uint64Var(&b.seed, "seed", 1, "the generator's seed")
	flag.Int64Var(&b.events, "events", 0, "events to generate (default: enough for each engine)")
	flag.Float64Var(&b.span, "span", 10, "the least CPU seconds that a figure is taken over")
	flag.BoolVar(&b.full, "full", false, "make the whole benchmark the default, in place of a sample")
	flag.BoolVar(&b.fresh, "fresh", false, "start a new JVM for each workload")
	flag.BoolVar(&b.fasterPeer, "faster", false, "measure throughput only on the peer that bench/rates.txt has as the faster")
	flag.BoolVar(&b.profile, "profile", false, "write CPU profiles of Sluice to bin/")
	flag.BoolVar(&b.extend, "append", false, "keep the figures of earlier runs in the report")
	flag.BoolVar(&b.resume, "resume", false, "keep those figures, and do not measure them again")
	modeNames := flag.String("modes", "", "the measurements to make (default: throughput, or with -full also latency, steady and scaling)")
	engineNames := flag.String("engines", "", "the engines (default: all)")
	workloadNames := flag.String("workloads", "", "workloads or suites (default: all, or without -full a sample for throughput)")
	flag.Parse()
	if b.full {
		b.runs, *modeNames = cmp.Or(b.runs, 3), cmp.Or(*modeNames, "throughput,latency,steady,scaling")
	} else {
		b.runs, *modeNames = cmp.Or(b.runs, 1), cmp.Or(*modeNames, "throughput")
	}
	if b.kafka == "" || b.brokerPID == 0 {
		return nil, errors.New("-kafka and -broker-pid are needed: make bench starts a broker and passes them")
	}
	if b.runs < 1 || b.cores < 1 || b.span < minSpan || b.events != 0 && b.events < minEvents {
		return nil, fmt.Errorf("runs and cores must be at least 1, span at least %v, and events at least %d", minSpan, minEvents)
	}
	selected, modeErr := pick("mode", *modeNames, modes, func(m mode) string { return m.name })
	chosen, engineErr := pick("engine", *engineNames, engines, func(e engine) string { return e.name })
	for _, e := range chosen {
		b.series = append(b.series, &series{bench: b, engine: e})
	}
	var workloadErr error
	b.workloads, workloadErr = pickWorkloads(*workloadNames)
	return selected, errors.Join(modeErr, engineErr, workloadErr)
}

// pickWorkloads takes the names of workloads and of whole suites.
func pickWorkloads(list string) (picked []workload.Workload, err error) {
	if list == "" {
		return nil, nil
	}
	choices := slices.Clone(workload.Suites)
	for _, w := range everyWorkload {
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
// The engines take turns, so a machine whose speed drifts treats them alike.
func (b *bench) eachPair(ctx context.Context, workloads []workload.Workload, measure func(*series, workload.Workload) error) (failures error) {
	for _, w := range workloads {
		for _, s := range b.series {
			if ctx.Err() != nil {
				return errors.Join(failures, ctx.Err())
			}
			if s.engine.runs(w) {
				failures = errors.Join(failures, logFailure(s.engine, w, measure(s, w)), b.report.save())
			}
			if b.fresh {
				s.end()
			}
		}
	}
	return failures
}

// among returns those of a mode's workloads that were chosen, in the order in which they were.
func (b *bench) among(all []workload.Workload) []workload.Workload {
	if b.workloads == nil {
		return all
	}
	return slices.DeleteFunc(slices.Clone(b.workloads), func(w workload.Workload) bool {
		return !slices.ContainsFunc(all, func(other workload.Workload) bool { return other.Name == w.Name })
	})
}

func named(names ...string) []workload.Workload {
	return slices.DeleteFunc(slices.Clone(everyWorkload), func(w workload.Workload) bool { return !slices.Contains(names, w.Name) })
}

func logFailure(e engine, w workload.Workload, err error) error {
	if err != nil {
		err = fmt.Errorf("%s on %s: %w", w.Name, e.name, err)
		log.Print("FAILED: ", err)
	}
	return err
}
