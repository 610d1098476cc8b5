package main

import (
	"cmp"
	"context"
	"errors"
	"log"

	"github.com/sluice-sql/sluice/bench/dataset"
	"github.com/sluice-sql/sluice/bench/workload"
)

// The modes here save time by giving all workloads to one JVM of each peer.

// eachInOneSeries calls use for every workload on each of the engines, and goes on after a failure.
func (b *bench) eachInOneSeries(ctx context.Context, use func(*series, workload.Workload) error) (failures error) {
	for _, e := range b.engines {
		failures = errors.Join(failures, b.inSeries(ctx, e, func(s *series) (failures error) {
			for _, w := range b.workloads {
				if e.runs(w) && ctx.Err() == nil {
					failures = errors.Join(failures, logFailure(e, w, use(s, w)))
				}
			}
			return failures
		}))
	}
	return errors.Join(failures, ctx.Err())
}

// check runs every engine on the same small topics, and measures nothing.
func (b *bench) check(ctx context.Context) error {
	data := dataset.Data{Seed: b.seed, Rounds: cmp.Or(b.events, checkEvents) / dataset.EventsPerRound}
	return b.eachInOneSeries(ctx, func(s *series, w workload.Workload) error {
		j := b.newJob(w, data)
		j.timed = false
		_, err := s.run(ctx, j)
		if err == nil {
			log.Printf("%s on %s: equal, %d rows", w.Name, s.engine.name, j.want.Rows)
		}
		return err
	})
}

// estimate gives a rough speed from one short run. A JVM is stopped a few seconds after its warm-up.
func (b *bench) estimate(ctx context.Context) error {
	return b.eachInOneSeries(ctx, func(s *series, w workload.Workload) error {
		j := b.newJob(w, b.dataOf(w, cmp.Or(b.events, probeEvents)/eventsPerRound(w)))
		j.probe = s.engine.jvm
		t, err := s.run(ctx, j)
		if err != nil {
			return err
		}
		measured := t.whole()
		if j.probe {
			measured = t.late()
		}
		log.Printf("%s on %s: %.0f events in %.1f CPU-s", w.Name, s.engine.name, measured.events, measured.cpu)
		result := throughput{pair: pair{w.Name, s.engine.name, b.cores}, EventsPerCPU: measured.perCPU(), Events: int64(measured.events), Runs: 1}
		b.report.Estimates = append(without(b.report.Estimates, result.pair), result)
		return b.report.save()
	})
}
