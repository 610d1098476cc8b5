package main

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/sluice-sql/sluice/bench/dataset"
	"github.com/sluice-sql/sluice/bench/workload"
)

const (
	probeEvents = 4_000_000
	maxResizes  = 3
)

func (b *bench) throughput(ctx context.Context) error {
	return b.eachPair(ctx, b.workloads, func(s *series, w workload.Workload) error {
		return s.measureThroughput(ctx, w, b.cores)
	})
}

// measureThroughput reports the medians of runs that all gave the right result and were long enough.
func (s *series) measureThroughput(ctx context.Context, w workload.Workload, cores int) error {
	result := throughput{pair: pair{w.Name, s.engine.name, cores}, Runs: s.runs}
	s.report.Throughput = without(s.report.Throughput, result.pair)
	j, err := s.firstJob(ctx, w, cores)
	if err != nil {
		return err
	}
	var runs []trace
	for resizes := 0; len(runs) < s.runs; {
		j.cores, j.profile = cores, s.profile && s.engine.name == sluiceName
		t, err := s.run(ctx, j)
		if err != nil {
			return err
		}
		steady := t.steady()
		log.Printf("%s on %s: equal; %.0f of %d events in a steady span of %.1f s and %.1f CPU-s, of %.1f s in all",
			w.Name, s.engine.name, steady.events, t.events, steady.seconds, steady.cpu, t.last().at.Sub(t.commits[0].at).Seconds())
		switch {
		case steady.seconds >= minSteadySeconds:
			runs = append(runs, t)
		case s.events != 0 || resizes == maxResizes:
			return fmt.Errorf("the steady span was %.1f s, and a figure needs %d s: give more EVENTS", steady.seconds, minSteadySeconds)
		default:
			resizes++
			// A span that is only the end of a run can suggest any rate.
			factor := min(max(t.eventsNeeded(cores, s.engine.jvm)/float64(t.events), 1.2), 3)
			j = s.sizedJob(w, factor*float64(t.events))
		}
	}
	result.EventsPerCPU = median(runs, func(t trace) float64 { return t.steady().perCPU() })
	result.EventsPerSecond = median(runs, func(t trace) float64 { return t.steady().events / t.steady().seconds })
	result.BrokerMicros = median(runs, func(t trace) float64 { return 1e6 * t.steady().broker / t.steady().events })
	result.PeakMegabytes = median(runs, func(t trace) float64 { return t.peakMegabytes })
	result.Events = j.Events(j.data)
	s.report.Throughput = append(s.report.Throughput, result)
	return nil
}

// firstJob has the input that EVENTS asks for, or else enough for a steady span, going by a short run.
func (s *series) firstJob(ctx context.Context, w workload.Workload, cores int) (job, error) {
	if s.events != 0 {
		return s.newJob(w, dataset.Data{Seed: s.seed, Rounds: s.events / dataset.EventsPerRound}), nil
	}
	probe := s.newJob(w, s.dataOf(w, probeEvents/eventsPerRound(w)))
	probe.probe, probe.cores = true, cores
	t, err := s.run(ctx, probe)
	if err != nil {
		return job{}, err
	}
	return s.sizedJob(w, t.eventsNeeded(cores, s.engine.jvm)), nil
}

func (b *bench) sizedJob(w workload.Workload, events float64) job {
	rounds := max(int64(events)/eventsPerRound(w), w.MinEvents/w.Sources[0].PerRound()+1)
	return b.newJob(w, b.dataOf(w, rounds))
}

func eventsPerRound(w workload.Workload) int64 {
	return w.Events(dataset.Data{Rounds: 1}) - w.Events(dataset.Data{})
}

func median[T any](runs []T, figure func(T) float64) float64 {
	figures := make([]float64, len(runs))
	for i, run := range runs {
		figures[i] = figure(run)
	}
	slices.Sort(figures)
	return (figures[(len(figures)-1)/2] + figures[len(figures)/2]) / 2
}
