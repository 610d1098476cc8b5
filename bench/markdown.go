package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/sluice-sql/sluice/bench/workload"
)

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
	r.writeSummary(&out)
	for _, suite := range workload.Suites {
		r.writeComparison(&out, suite)
	}
	r.writeLive(&out)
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

// writeSummary gives geometric means and worst cases, against the best peer that was measured on each workload.
func (r *report) writeSummary(out *strings.Builder) {
	summary := table{out, "Suite | Workloads compared | Events/CPU-s, mean | Least | Events/s, mean | RSS of the leaner peer's, mean | Most RSS of the budget"}
	for _, suite := range append(slices.Clone(workload.Suites), workload.Suite{Name: "all", Workloads: workload.All}) {
		rows := slices.DeleteFunc(r.rows(suite.Workloads), func(r row) bool { return !r.compares() })
		if len(rows) == 0 {
			continue
		}
		slowest := slices.MinFunc(rows, func(a, b row) int { return cmp.Compare(a.lead(perCPU), b.lead(perCPU)) })
		largest := slices.MaxFunc(rows, func(a, b row) int { return cmp.Compare(a.engines[0].budgetShare(), b.engines[0].budgetShare()) })
		var partly string
		if n := len(slices.DeleteFunc(slices.Clone(rows), row.hasEveryPeer)); n > 0 {
			partly = fmt.Sprintf(", %d of them with one peer of two", n)
		}
		summary.line("%s | %d of %d%s | **%.1fx** | %.1fx, %s | %.1fx | %.2f | %.2f, %s", suite.Name, len(rows), len(suite.Workloads), partly,
			meanLead(rows, perCPU), slowest.lead(perCPU), slowest.workload.Name, meanLead(rows, perSecond),
			1/meanLead(rows, leanness), largest.engines[0].budgetShare(), largest.workload.Name)
	}
}

func (r *report) writeComparison(out *strings.Builder, suite workload.Suite) {
	comparison := table{out, "Workload | Engine | Events/CPU-s | Against the faster peer | Events/s | Broker µs/event | Peak RSS MB | Of the budget | Span, CPU-s | Runs"}
	line := func(t throughput, lead string) {
		comparison.line("%s | %s | %s | %s | %s | %.2f | %.0f | %.2f | %.1f | %d", t.Workload, t.Engine, thousands(t.EventsPerCPU), lead,
			thousands(t.EventsPerSecond), t.BrokerMicros, t.PeakMegabytes, t.budgetShare(), t.SpanSeconds, t.Runs)
	}
	for _, row := range r.rows(suite.Workloads) {
		for i, t := range row.engines {
			if i == 0 && row.compares() {
				line(t, fmt.Sprintf("**%.1fx**", row.lead(perCPU)))
			} else {
				line(t, "")
			}
		}
	}
	for _, w := range suite.Workloads {
		if t, ok := r.find(pair{w.Name, floorName, r.Cores}); ok {
			line(t, "")
		}
	}
}

func (r *report) writeLive(out *strings.Builder) {
	feeds := table{out, "Workload | Engine | Events/s | Commit, ms | CPU, % of a core | Of the leaner peer's | p50 ms | p99 ms | Of the quicker peer's | Broker, % of a core | Compilers, % of the JVM"}
	order := func(l live) int {
		return slices.IndexFunc(everyWorkload, func(w workload.Workload) bool { return w.Name == l.Workload })
	}
	for _, l := range slices.SortedStableFunc(slices.Values(r.Live), func(a, b live) int {
		return cmp.Or(cmp.Compare(order(a), order(b)), cmp.Compare(b.CommitMillis, a.CommitMillis))
	}) {
		feeds.line("%s | %s | %s | %d | %.1f | %s | %.0f | %.0f | %s | %.0f | %.0f", l.Workload, l.Engine, humanize.Comma(l.Rate), l.CommitMillis,
			100*l.CoreShare, r.ofLowestPeer(l, func(l live) float64 { return l.CoreShare }),
			l.P50, l.P99, r.ofLowestPeer(l, func(l live) float64 { return l.P99 }), 100*l.BrokerShare, 100*l.CompilerShare)
	}
}

// ofLowestPeer returns Sluice's figure over the lowest of the peers'. It is empty for a peer, or if there is none.
func (r *report) ofLowestPeer(l live, figure func(live) float64) string {
	var peers []float64
	for _, peer := range r.Live {
		if peer.Engine != sluiceName && peer.Workload == l.Workload && peer.Cores == l.Cores && peer.pace == l.pace {
			peers = append(peers, figure(peer))
		}
	}
	if l.Engine != sluiceName || len(peers) == 0 {
		return ""
	}
	return fmt.Sprintf("**%.2f**", figure(l)/slices.Min(peers))
}
