package main

import (
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"os"
	"slices"

	"github.com/sluice-sql/sluice/bench/workload"
)

const reportPath = "bin/bench-report.json"

// A pair says what a figure is of.
type pair struct {
	Workload string `json:"workload"`
	Engine   string `json:"engine"`
	Cores    int    `json:"cores"`
}

func (p pair) of() pair { return p }

type throughput struct {
	pair
	EventsPerCPU    float64 `json:"events_per_cpu_s"`
	EventsPerSecond float64 `json:"events_per_s"`
	PeakMegabytes   float64 `json:"peak_rss_mb"`
	BrokerMicros    float64 `json:"broker_cpu_us_per_event"`
	Events          int64   `json:"events"`
	Runs            int     `json:"runs"`
	BudgetMegabytes float64 `json:"memory_budget_mb"`
	SpanSeconds     float64 `json:"span_cpu_s"`
	// These show how warm a JVM was. The share is of its CPU time during the span.
	WarmUpSeconds float64 `json:"warm_up_cpu_s"`
	CompilerShare float64 `json:"compiler_share"`
}

func (t throughput) budgetShare() float64 { return t.PeakMegabytes / t.BudgetMegabytes }

// A live figure is of a query that was fed at a steady rate.
type live struct {
	pair
	pace
	P50           float64 `json:"p50_ms"`
	P99           float64 `json:"p99_ms"`
	CoreShare     float64 `json:"core_share"`
	BrokerShare   float64 `json:"broker_core_share"`
	WarmUpSeconds float64 `json:"warm_up_s"`
	CompilerShare float64 `json:"compiler_share"`
}

type growth struct {
	pair
	Events [2]int64   `json:"events"`
	CPU    [2]float64 `json:"cpu_s"`
}

// A report holds the figures. Those of the comparison are on Cores, and the others show scaling.
type report struct {
	Cores      int          `json:"cores"`
	Throughput []throughput `json:"throughput"`
	Live       []live       `json:"live"`
	Growth     []growth     `json:"growth"`
}

func without[T interface{ of() pair }](figures []T, p pair) []T {
	return slices.DeleteFunc(figures, func(figure T) bool { return figure.of() == p })
}

func (r *report) load() error {
	data, err := os.ReadFile(reportPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return json.Unmarshal(data, r)
}

// save writes all files of the report. bench.json has only the comparison of the three engines.
func (r *report) save() error {
	compared := []throughput{}
	for _, row := range r.rows(workload.All) {
		compared = append(compared, row.engines...)
	}
	var errs []error
	for path, value := range map[string]any{reportPath: r, "bin/bench.json": compared} {
		data, err := json.MarshalIndent(value, "", "  ")
		errs = append(errs, err, os.WriteFile(path, data, 0o644))
	}
	return errors.Join(append(errs,
		os.WriteFile("bin/bench.md", []byte(r.markdown()), 0o644),
		os.WriteFile("bin/bench-rates.txt", []byte(r.rates()), 0o644),
		os.WriteFile("bin/bench.svg", []byte(chart(r.rows(workload.All))), 0o644))...)
}

func (r *report) find(p pair) (throughput, bool) {
	if i := slices.IndexFunc(r.Throughput, func(t throughput) bool { return t.pair == p }); i >= 0 {
		return r.Throughput[i], true
	}
	return throughput{}, false
}

// A row is the figures of one workload, with Sluice's first if it has any.
type row struct {
	workload workload.Workload
	engines  []throughput
}

func (r *report) rows(workloads []workload.Workload) (rows []row) {
	for _, w := range workloads {
		next := row{workload: w}
		for _, name := range comparedEngines {
			if t, ok := r.find(pair{w.Name, name, r.Cores}); ok {
				next.engines = append(next.engines, t)
			}
		}
		if len(next.engines) > 0 {
			rows = append(rows, next)
		}
	}
	return rows
}

// compares reports whether the row has Sluice and a peer.
func (r row) compares() bool { return len(r.engines) > 1 && r.engines[0].Engine == sluiceName }

func (r row) hasEveryPeer() bool {
	return len(r.engines) == len(comparedEngines) || !engine{name: streamsName}.runs(r.workload)
}

// lead returns Sluice's figure over the highest of the peers', in a row that compares them.
func (r row) lead(figure func(throughput) float64) float64 {
	var best float64
	for _, peer := range r.engines[1:] {
		best = max(best, figure(peer))
	}
	return figure(r.engines[0]) / best
}

func perCPU(t throughput) float64    { return t.EventsPerCPU }
func perSecond(t throughput) float64 { return t.EventsPerSecond }
func leanness(t throughput) float64  { return 1 / t.PeakMegabytes }

// meanLead returns the geometric mean of the leads.
func meanLead(rows []row, figure func(throughput) float64) float64 {
	var sum float64
	for _, row := range rows {
		sum += math.Log(row.lead(figure))
	}
	return math.Exp(sum / float64(len(rows)))
}
