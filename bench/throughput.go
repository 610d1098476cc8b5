package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/sluice-sql/sluice/bench/dataset"
	"github.com/sluice-sql/sluice/bench/workload"
)

const (
	// An input is sized for this many times the least span.
	spanMargin = 1.2
	// warmUpSeconds is how much of the input a JVM is first given for its warm-up, in CPU time at its full speed.
	warmUpSeconds = 4
	maxShortRuns  = 4
)

// sampleWorkloads has the commonest kinds of query, from every suite.
var sampleWorkloads = []string{"projection", "enrichment", "group-by", "q5", "q9", "q15", "shop-ten-filters", "shop-copy"}

func (b *bench) timedWorkloads() []workload.Workload {
	if b.full || b.workloads != nil {
		return b.among(workload.All)
	}
	return named(sampleWorkloads...)
}

// eachTimedPair leaves out the engines that need no run.
func (b *bench) eachTimedPair(ctx context.Context, use func(*series, workload.Workload) error) error {
	return b.eachPair(ctx, b.timedWorkloads(), func(s *series, w workload.Workload) error {
		if b.fasterPeer && expectedSlower(w.Name, s.engine.name) {
			return nil
		}
		return use(s, w)
	})
}

// load writes the inputs that the mode throughput will start with.
func (b *bench) load(ctx context.Context) error {
	return b.eachTimedPair(ctx, func(s *series, w workload.Workload) error { return b.preload(ctx, w, s.firstData(w, b.cores)) })
}

func (b *bench) throughput(ctx context.Context) error {
	return b.eachTimedPair(ctx, func(s *series, w workload.Workload) error { return s.measureThroughput(ctx, w, b.cores) })
}

// measureThroughput reports the medians of runs that all gave the right result and were long enough.
func (s *series) measureThroughput(ctx context.Context, w workload.Workload, cores int) error {
	result := throughput{pair: pair{w.Name, s.engine.name, cores}, Runs: s.runs}
	if _, measured := s.report.find(result.pair); measured && s.resume {
		return nil
	}
	s.report.Throughput = without(s.report.Throughput, result.pair)
	j := s.newJob(w, s.firstData(w, cores))
	var runs []trace
	for short := 0; len(runs) < s.runs; {
		j.cores, j.profile = cores, s.profile && s.engine.name == sluiceName
		began := time.Now()
		t, err := s.run(ctx, j)
		if err != nil {
			return err
		}
		steady := t.steady()
		log.Printf("%s on %s: equal; %.0f of %d events in a span of %.1f CPU-s, so %s a CPU-second; a warm-up of %.1f CPU-s, and %.0f s in all",
			w.Name, s.engine.name, steady.events, t.events, steady.cpu, thousands(steady.perCPU()), t.warmUp().cpu, time.Since(began).Seconds())
		if steady.cpu >= s.span {
			runs = append(runs, t)
			continue
		}
		if short++; short == maxShortRuns || s.events != 0 && !s.engine.jvm {
			return fmt.Errorf("the span was %.1f CPU-s, and a figure needs %.1f: give more EVENTS or a lower SPAN", steady.cpu, s.span)
		}
		if needed := t.eventsNeeded(spanMargin * s.span * float64(cores)); s.events == 0 && needed > float64(t.events) {
			j = s.newJob(w, s.sized(w, needed))
		}
	}
	result.EventsPerCPU = median(runs, func(t trace) float64 { return t.steady().perCPU() })
	result.EventsPerSecond = median(runs, func(t trace) float64 { return t.steady().events / t.steady().seconds })
	result.BrokerMicros = median(runs, func(t trace) float64 { return 1e6 * t.steady().broker / t.steady().events })
	result.PeakMegabytes = median(runs, func(t trace) float64 { return t.peakMegabytes })
	result.SpanSeconds = median(runs, func(t trace) float64 { return t.steady().cpu })
	result.WarmUpSeconds = median(runs, func(t trace) float64 { return t.warmUp().cpu })
	result.CompilerShare = median(runs, func(t trace) float64 { return t.steady().compilerShare() })
	result.Events, result.BudgetMegabytes = j.Events(j.data), float64(j.memoryBytes()>>20)
	s.report.Throughput = append(s.report.Throughput, result)
	return nil
}

// firstData is what EVENTS asks for, or else enough for a span at the expected rate.
func (s *series) firstData(w workload.Workload, cores int) dataset.Data {
	if s.events != 0 {
		return dataset.Data{Seed: s.seed, Rounds: s.events / dataset.EventsPerRound}
	}
	seconds := spanMargin * s.span * float64(cores)
	if s.engine.jvm {
		seconds += warmUpSeconds
	}
	return s.sized(w, seconds*cmp.Or(expectedRate(w.Name, s.engine.name), unknownRate))
}

func median[T any](runs []T, figure func(T) float64) float64 {
	figures := make([]float64, len(runs))
	for i, run := range runs {
		figures[i] = figure(run)
	}
	slices.Sort(figures)
	return (figures[(len(figures)-1)/2] + figures[len(figures)/2]) / 2
}
