package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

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
}

type latency struct {
	pair
	P50 float64 `json:"p50_ms"`
	P99 float64 `json:"p99_ms"`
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
	Latency    []latency    `json:"latency"`
	Growth     []growth     `json:"growth"`
	// Estimates have only the events for a CPU-second, and are no part of the comparison.
	Estimates []throughput `json:"estimates"`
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
	workload string
	engines  []throughput
}

func (r *report) rows(workloads []workload.Workload) (rows []row) {
	for _, w := range workloads {
		next := row{workload: w.Name}
		for _, name := range []string{sluiceName, streamsName, flinkName} {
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

// lead returns Sluice's figure over the highest of the peers', if both are there.
func (r row) lead(figure func(throughput) float64) (float64, bool) {
	if len(r.engines) < 2 || r.engines[0].Engine != sluiceName {
		return 0, false
	}
	var best float64
	for _, peer := range r.engines[1:] {
		best = max(best, figure(peer))
	}
	return figure(r.engines[0]) / best, true
}

func perCPU(t throughput) float64    { return t.EventsPerCPU }
func perSecond(t throughput) float64 { return t.EventsPerSecond }
func leanness(t throughput) float64  { return 1 / t.PeakMegabytes }

// meanLead returns the geometric mean of the leads, and how many there are.
func meanLead(rows []row, figure func(throughput) float64) (mean float64, n int) {
	for _, row := range rows {
		if lead, ok := row.lead(figure); ok {
			mean += math.Log(lead)
			n++
		}
	}
	return math.Exp(mean / float64(n)), n
}

// A table writes its header before its first line, and so nothing if it has none.
type table struct {
	out    *strings.Builder
	header string
}

func (t *table) line(format string, args ...any) {
	if t.header != "" {
		fmt.Fprintf(t.out, "\n| %s |\n|---|---|%s\n", t.header, strings.Repeat("--:|", strings.Count(t.header, "|")-1))
		t.header = ""
	}
	fmt.Fprintf(t.out, "| "+format+" |\n", args...)
}

func thousands(figure float64) string { return humanize.Comma(int64(math.Round(figure/1000)) * 1000) }

func (r *report) markdown() string {
	var out strings.Builder
	for _, suite := range workload.Suites {
		r.writeComparison(&out, suite)
	}
	r.writeEstimates(&out)
	delays := table{&out, fmt.Sprintf("Workload at %s events/s | Engine | p50 ms | p99 ms", humanize.Comma(liveRate))}
	for _, l := range r.Latency {
		delays.line("%s | %s | %.0f | %.0f", l.Workload, l.Engine, l.P50, l.P99)
	}
	sizes := table{&out, "Workload | Engine | Events | CPU-s | Ten times the events, CPU-s | Ratio"}
	for _, g := range r.Growth {
		sizes.line("%s | %s | %s | %.2f | %.2f | %.1f", g.Workload, g.Engine, humanize.Comma(g.Events[0]), g.CPU[0], g.CPU[1], g.CPU[1]/g.CPU[0])
	}
	cores := table{&out, "Workload | Engine | Cores | Events/CPU-s | Events/s"}
	for _, t := range r.Throughput {
		if t.Cores != r.Cores {
			cores.line("%s | %s | %d | %s | %s", t.Workload, t.Engine, t.Cores, thousands(t.EventsPerCPU), thousands(t.EventsPerSecond))
		}
	}
	return out.String()
}

func (r *report) writeComparison(out *strings.Builder, suite workload.Suite) {
	comparison := table{out, "Workload | Engine | Events/CPU-s | Against the faster peer | Events/s | Broker µs/event | Peak RSS MB | Runs"}
	line := func(t throughput, lead string) {
		comparison.line("%s | %s | %s | %s | %s | %.2f | %.0f | %d", t.Workload, t.Engine,
			thousands(t.EventsPerCPU), lead, thousands(t.EventsPerSecond), t.BrokerMicros, t.PeakMegabytes, t.Runs)
	}
	rows := r.rows(suite.Workloads)
	for _, row := range rows {
		for _, t := range row.engines {
			line(t, row.leadText(t))
		}
	}
	for _, w := range suite.Workloads {
		if t, ok := r.find(pair{w.Name, floorName, r.Cores}); ok {
			line(t, "")
		}
	}
	if cpu, n := meanLead(rows, perCPU); n > 0 {
		wall, _ := meanLead(rows, perSecond)
		lean, _ := meanLead(rows, leanness)
		fmt.Fprintf(out, "\nGeometric means of %d workloads of the suite `%s`, against the best peer measured on each: %.1fx the events per CPU-second, "+
			"%.1fx the events per second, and %.2f of the peak RSS.\n", n, suite.Name, cpu, wall, 1/lean)
	}
}

func (r *report) writeEstimates(out *strings.Builder) {
	estimates := table{out, "Workload | Engine | Estimated events/CPU-s | Against the faster peer"}
	rows := (&report{Cores: r.Cores, Throughput: r.Estimates}).rows(workload.All)
	for _, row := range rows {
		for _, t := range row.engines {
			estimates.line("%s | %s | %s | %s", t.Workload, t.Engine, thousands(t.EventsPerCPU), row.leadText(t))
		}
	}
	if mean, n := meanLead(rows, perCPU); n > 0 {
		fmt.Fprintf(out, "\nGeometric mean of %d estimates: %.1fx the events per CPU-second.\n", n, mean)
	}
}

// leadText is empty for a peer's figure, and for Sluice's if it has none to compare with.
func (r row) leadText(t throughput) string {
	if lead, ok := r.lead(perCPU); ok && t.Engine == sluiceName {
		return fmt.Sprintf("**%.1fx**", lead)
	}
	return ""
}
