package main

import (
	"cmp"
	"context"
	"errors"
	"log"
	"slices"

	"github.com/sluice-sql/sluice/bench/dataset"
	"github.com/sluice-sql/sluice/bench/workload"
)

const scalingEvents = 2_000_000

// scaling measures what ten times the events cost Sluice, and what twice the cores give it.
func (b *bench) scaling(ctx context.Context) error {
	return b.eachPair(ctx, b.among(named("projection", "enrichment", "group-by")), func(s *series, w workload.Workload) error {
		if s.engine.name != sluiceName {
			return nil
		}
		return errors.Join(s.measureGrowth(ctx, w), s.measureThroughput(ctx, w, 2*b.cores))
	})
}

func (s *series) measureGrowth(ctx context.Context, w workload.Workload) error {
	result := growth{pair: pair{w.Name, s.engine.name, s.cores}}
	if s.resume && slices.ContainsFunc(s.report.Growth, func(g growth) bool { return g.pair == result.pair }) {
		return nil
	}
	s.report.Growth = without(s.report.Growth, result.pair)
	rounds := cmp.Or(s.events, scalingEvents) / dataset.EventsPerRound
	for i, factor := range [...]int64{1, 10} {
		j := s.newJob(w, dataset.Data{Seed: s.seed, Rounds: factor * rounds})
		var runs []trace
		for range s.runs {
			t, err := s.run(ctx, j)
			if err != nil {
				return err
			}
			runs = append(runs, t)
		}
		result.Events[i], result.CPU[i] = j.Events(j.data), median(runs, func(t trace) float64 { return t.steady().cpu })
		log.Printf("%s on %s: equal; %d events in %.2f CPU-s", w.Name, s.engine.name, result.Events[i], result.CPU[i])
	}
	s.report.Growth = append(s.report.Growth, result)
	return nil
}
