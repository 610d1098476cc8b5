package main

import (
	"cmp"
	_ "embed"
	"fmt"
	"math"
	"strings"

	"github.com/sluice-sql/sluice/bench/dataset"
	"github.com/sluice-sql/sluice/bench/workload"
)

// unknownRate is in events for a CPU-second.
const unknownRate = 200_000

// ratesTable has a line for each workload, with thousands of events for a CPU-second of each of comparedEngines.
// They only size the first input and tell which peer is faster, so they may be rough.
//
//go:embed rates.txt
var ratesTable string

var comparedEngines = []string{sluiceName, streamsName, flinkName}

// expectedRate returns an engine's events for a CPU-second by the table, or zero.
func expectedRate(name, engine string) float64 {
	for line := range strings.Lines(ratesTable) {
		var workload string
		var sluice, streams, flink float64
		if _, err := fmt.Sscan(line, &workload, &sluice, &streams, &flink); err == nil && workload == name {
			return 1000 * map[string]float64{sluiceName: sluice, streamsName: streams, flinkName: flink}[engine]
		}
	}
	return 0
}

// expectedSlower reports whether an engine is a peer that the table has below the other.
func expectedSlower(name, engine string) bool {
	return engine != sluiceName && expectedRate(name, engine) < max(expectedRate(name, streamsName), expectedRate(name, flinkName))
}

// rates returns the table with the report's figures in place of its own.
func (r *report) rates() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%-22s %13s %13s %13s\n", "workload", sluiceName, streamsName, flinkName)
	for _, w := range workload.All {
		fmt.Fprintf(&out, "%-22s", w.Name)
		for _, engine := range comparedEngines {
			t, _ := r.find(pair{w.Name, engine, r.Cores})
			fmt.Fprintf(&out, " %13.0f", cmp.Or(t.EventsPerCPU, expectedRate(w.Name, engine))/1000)
		}
		out.WriteString("\n")
	}
	return out.String()
}

// sized returns data of at least so many of a workload's events. Sizes go in steps of √2, so that runs share their inputs.
func (b *bench) sized(w workload.Workload, events float64) dataset.Data {
	perRound := w.Events(dataset.Data{Rounds: 1}) - w.Events(dataset.Data{})
	steps := math.Ceil(2 * math.Log2(events/float64(perRound)))
	least := w.MinEvents/w.Sources[0].PerRound() + 1
	return dataset.Data{Seed: b.seed, Rounds: max(int64(math.Exp2(steps/2)), least)}
}
