package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/sluice-sql/sluice/bench/workload"
)

// The modes here feed a query while it runs.

const (
	latencyRate, steadyRate  = 50_000, 2000 // events a second
	usualCommit, quickCommit = 100 * time.Millisecond, 10 * time.Millisecond
	// A feed is measured for so many times the option "span", after a warm-up of at most so many.
	liveSpans, maxLiveWarmUps = 2, 8
	// Code that runs once for a commit is compiled only after thousands, so each JVM first commits quickly for this long.
	rehearsal = 30 * time.Second
)

// A pace says how a query is fed and how often it commits.
type pace struct {
	Rate         int64 `json:"events_per_s"`
	CommitMillis int64 `json:"commit_ms"`
}

func (b *bench) latency(ctx context.Context) error {
	return b.eachPair(ctx, b.among(named("projection")), func(s *series, w workload.Workload) error {
		return errors.Join(
			s.measureLive(ctx, w, pace{latencyRate, quickCommit.Milliseconds()}),
			s.measureLive(ctx, w, pace{latencyRate, usualCommit.Milliseconds()}))
	})
}

func (b *bench) steady(ctx context.Context) error {
	return b.eachPair(ctx, b.among(workload.Steady), func(s *series, w workload.Workload) error {
		return s.measureLive(ctx, w, pace{steadyRate, usualCommit.Milliseconds()})
	})
}

func (s *series) measureLive(ctx context.Context, w workload.Workload, p pace) error {
	result := live{pair: pair{w.Name, s.engine.name, s.cores}, pace: p}
	same := func(l live) bool { return l.pair == result.pair && l.pace == p }
	if s.resume && slices.ContainsFunc(s.report.Live, same) {
		return nil
	}
	s.report.Live = slices.DeleteFunc(s.report.Live, same)
	if s.engine.jvm {
		if err := s.rehearse(ctx); err != nil {
			return fmt.Errorf("before it, in a warm-up: %w", err)
		}
	}
	span := time.Duration(s.span * float64(time.Second))
	var runs []*feed
	for range s.runs {
		f, err := s.feed(ctx, w, p, maxLiveWarmUps*span, liveSpans*span)
		if err != nil {
			return err
		}
		runs = append(runs, f)
	}
	result.P50 = median(runs, func(f *feed) float64 { return f.millis(50) })
	result.P99 = median(runs, func(f *feed) float64 { return f.millis(99) })
	result.CoreShare = median(runs, func(f *feed) float64 { return f.used.cpu / f.used.seconds })
	result.BrokerShare = median(runs, func(f *feed) float64 { return f.used.broker / f.used.seconds })
	result.WarmUpSeconds = median(runs, func(f *feed) float64 { return f.warmUp.seconds })
	result.CompilerShare = median(runs, func(f *feed) float64 { return f.used.compilerShare() })
	log.Printf("%s on %s, with commits every %d ms: equal; %.1f%% of a core, and a p99 of %.0f ms, after a warm-up of %.0f s",
		w.Name, s.engine.name, p.CommitMillis, 100*result.CoreShare, result.P99, result.WarmUpSeconds)
	s.report.Live = append(s.report.Live, result)
	return s.report.save()
}

// rehearse warms up a JVM's commits, once in its life.
func (s *series) rehearse(ctx context.Context) error {
	if s.process != nil && s.process.rehearsed {
		return nil
	}
	_, err := s.feed(ctx, named("shop-chain")[0], pace{steadyRate, quickCommit.Milliseconds()}, 0, rehearsal)
	if s.process != nil {
		s.process.rehearsed = true
	}
	return err
}
