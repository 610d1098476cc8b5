package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"

	"github.com/sluice-sql/sluice/bench/nexmark"
	"github.com/sluice-sql/sluice/bench/workload"
)

const (
	probeEvents = 4_000_000
	maxResizes  = 3
)

// check runs every engine on the same small topics, and measures nothing. A JVM runs one job after another.
func (b *bench) check(ctx context.Context) (failures error) {
	data := nexmark.Data{Seed: b.seed, Rounds: cmp.Or(b.events, checkEvents) / nexmark.EventsPerRound}
	for _, e := range b.engines {
		var p *process
		for _, w := range b.workloads {
			if !e.runs(w) || ctx.Err() != nil {
				continue
			}
			j := b.newJob(w, data)
			j.timed = false
			err := b.prepare(ctx, &j)
			if err == nil && p == nil {
				p, err = start(ctx, e, &j)
			}
			if err == nil {
				_, err = b.follow(ctx, p, &j)
			}
			if failures = errors.Join(failures, logFailure(e, w, err)); err == nil {
				log.Printf("%s on %s: equal, %d rows", w.Name, e.name, j.want.Rows)
			}
			if p != nil && (err != nil || !e.jvm) {
				p.stop()
				p = nil
			}
		}
		if p != nil {
			p.stop()
		}
	}
	return errors.Join(failures, ctx.Err())
}

func (b *bench) throughput(ctx context.Context) error {
	return b.eachPair(ctx, b.workloads, func(e engine, w workload.Workload) error {
		return b.measureThroughput(ctx, e, w, b.cores)
	})
}

// measureThroughput reports the medians of runs that all gave the right result and were long enough.
func (b *bench) measureThroughput(ctx context.Context, e engine, w workload.Workload, cores int) error {
	result := throughput{pair: pair{w.Name, e.name, cores}, Runs: b.runs}
	b.report.Throughput = without(b.report.Throughput, result.pair)
	j, err := b.firstJob(ctx, e, w, cores)
	if err != nil {
		return err
	}
	var runs []trace
	for resizes := 0; len(runs) < b.runs; {
		j.cores, j.profile = cores, b.profile && e.name == sluiceName
		t, err := b.run(ctx, e, j)
		if err != nil {
			return err
		}
		s := t.steady()
		log.Printf("%s on %s: equal; %.0f of %d events in a steady span of %.1f s and %.1f CPU-s", w.Name, e.name, s.events, t.events, s.seconds, s.cpu)
		switch {
		case s.seconds >= minSteadySeconds:
			runs = append(runs, t)
		case b.events != 0 || resizes == maxResizes:
			return fmt.Errorf("the steady span was %.1f s, and a figure needs %d s: give more EVENTS", s.seconds, minSteadySeconds)
		default:
			resizes++
			j = b.sizedJob(w, max(t.eventsNeeded(cores), 1.2*float64(t.events)))
		}
	}
	result.EventsPerCPU = median(runs, func(t trace) float64 { return t.steady().events / t.steady().cpu })
	result.EventsPerSecond = median(runs, func(t trace) float64 { return t.steady().events / t.steady().seconds })
	result.BrokerMicros = median(runs, func(t trace) float64 { return 1e6 * t.steady().broker / t.steady().events })
	result.PeakMegabytes = median(runs, func(t trace) float64 { return t.peakMegabytes })
	result.Events = j.Events(j.data)
	b.report.Throughput = append(b.report.Throughput, result)
	return nil
}

// firstJob has the input that EVENTS asks for, or else enough for the engine, going by a short run.
func (b *bench) firstJob(ctx context.Context, e engine, w workload.Workload, cores int) (job, error) {
	if b.events != 0 {
		return b.newJob(w, nexmark.Data{Seed: b.seed, Rounds: b.events / nexmark.EventsPerRound}), nil
	}
	probe := b.newJob(w, b.dataOf(w, probeEvents/eventsPerRound(w)))
	probe.probe, probe.cores = true, cores
	t, err := b.run(ctx, e, probe)
	if err != nil {
		return job{}, err
	}
	return b.sizedJob(w, t.eventsNeeded(cores)), nil
}

func (b *bench) sizedJob(w workload.Workload, events float64) job {
	rounds := max(int64(events)/eventsPerRound(w), w.MinBids/nexmark.Bids.PerRound()+1)
	return b.newJob(w, b.dataOf(w, rounds))
}

func eventsPerRound(w workload.Workload) int64 { return w.Events(nexmark.Data{Rounds: 1}) }

func median[T any](runs []T, figure func(T) float64) float64 {
	figures := make([]float64, len(runs))
	for i, run := range runs {
		figures[i] = figure(run)
	}
	slices.Sort(figures)
	return (figures[(len(figures)-1)/2] + figures[len(figures)/2]) / 2
}
