package main

import (
	"cmp"
	"context"
	"errors"
	"log"

	"github.com/sluice-sql/sluice/bench/nexmark"
	"github.com/sluice-sql/sluice/bench/workload"
)

const scalingEvents = 2_000_000

// scaling measures what ten times the events cost Sluice, and what twice the cores give it.
func (b *bench) scaling(ctx context.Context) error {
	return b.eachPair(ctx, b.among("projection", "enrichment", "group-by"), func(e engine, w workload.Workload) error {
		if e.name != sluiceName {
			return nil
		}
		return errors.Join(b.measureGrowth(ctx, e, w), b.measureThroughput(ctx, e, w, 2*b.cores))
	})
}

func (b *bench) measureGrowth(ctx context.Context, e engine, w workload.Workload) error {
	result := growth{pair: pair{w.Name, e.name, b.cores}}
	b.report.Growth = without(b.report.Growth, result.pair)
	rounds := cmp.Or(b.events, scalingEvents) / nexmark.EventsPerRound
	for i, factor := range [...]int64{1, 10} {
		j := b.newJob(w, nexmark.Data{Seed: b.seed, Rounds: factor * rounds})
		var runs []trace
		for range b.runs {
			t, err := b.run(ctx, e, j)
			if err != nil {
				return err
			}
			runs = append(runs, t)
		}
		result.Events[i], result.CPU[i] = j.Events(j.data), median(runs, func(t trace) float64 { return t.steady().cpu })
		log.Printf("%s on %s: equal; %d events in %.2f CPU-s", w.Name, e.name, result.Events[i], result.CPU[i])
	}
	b.report.Growth = append(b.report.Growth, result)
	return nil
}
