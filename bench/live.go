package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/go-faster/jx"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-sql/sluice/bench/dataset"
	"github.com/sluice-sql/sluice/bench/workload"
)

// The modes here feed a query while it runs.

const (
	latencyRate, steadyRate  = 50_000, 2000 // events a second
	usualCommit, quickCommit = 100 * time.Millisecond, 10 * time.Millisecond
	// A feed starts with a backlog of so many rounds. Its results show that the job has started.
	backlogRounds = 600
	// These are times the least span of a throughput run.
	liveSpans, liveJVMWarmUps = 2, 3
	liveWarmUpSeconds         = 3
	// Code that runs once for a commit is compiled only after thousands, so each JVM first commits quickly for this long.
	rehearsalSeconds = 30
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
	warmUp := float64(liveWarmUpSeconds)
	if s.engine.jvm {
		warmUp = liveJVMWarmUps * s.span
		if err := s.rehearse(ctx); err != nil {
			return fmt.Errorf("before it, in a warm-up: %w", err)
		}
	}
	var runs []*feed
	for range s.runs {
		f, err := s.feed(ctx, w, p, warmUp, liveSpans*s.span)
		if err != nil {
			return err
		}
		runs = append(runs, f)
	}
	result.P50 = median(runs, func(f *feed) float64 { return f.millis(50) })
	result.P99 = median(runs, func(f *feed) float64 { return f.millis(99) })
	result.CoreShare = median(runs, func(f *feed) float64 { return f.used.cpu / f.used.seconds })
	result.BrokerShare = median(runs, func(f *feed) float64 { return f.used.broker / f.used.seconds })
	result.CompilerShare = median(runs, func(f *feed) float64 { return f.used.compilerShare() })
	log.Printf("%s on %s, with commits every %d ms: equal; %.1f%% of a core, and a p99 of %.0f ms",
		w.Name, s.engine.name, p.CommitMillis, 100*result.CoreShare, result.P99)
	s.report.Live = append(s.report.Live, result)
	return s.report.save()
}

// rehearse warms up a JVM's commits, once in its life.
func (s *series) rehearse(ctx context.Context) error {
	if s.process != nil && s.process.rehearsed {
		return nil
	}
	_, err := s.feed(ctx, named("shop-chain")[0], pace{steadyRate, quickCommit.Milliseconds()}, 0, rehearsalSeconds)
	if s.process != nil {
		s.process.rehearsed = true
	}
	return err
}

// A feed is one run of a query on events that arrive at a steady rate. The first column of a result
// is the number of the last event that it reflects, and its delay counts from when that event was due.
type feed struct {
	*series
	job  job
	rate int64
	// The events before paced are the backlog, and those from timed on are measured.
	paced, timed, end int64
	// started is closed once the backlog's results are there, and began is set then.
	started chan struct{}
	began   time.Time

	delays []time.Duration
	used   span
}

func (s *series) feed(ctx context.Context, w workload.Workload, p pace, warmUpSeconds, seconds float64) (*feed, error) {
	perRound := w.Sources[0].PerRound()
	rounds := func(seconds float64) int64 { return int64(seconds*float64(p.Rate)) / perRound }
	f := &feed{series: s, rate: p.Rate, paced: backlogRounds * perRound, started: make(chan struct{})}
	f.timed = f.paced + rounds(warmUpSeconds)*perRound
	f.end = f.timed + rounds(seconds)*perRound
	f.job = s.newJob(w, dataset.Data{Seed: s.seed, Rounds: f.end / perRound})
	f.job.live, f.job.commit = true, time.Duration(p.CommitMillis)*time.Millisecond
	return f, s.with(ctx, &f.job, func(p *process) error { return f.run(ctx, p) })
}

func (f *feed) offset(n int64) time.Duration {
	return time.Duration(n-f.paced) * time.Second / time.Duration(f.rate)
}

func (f *feed) due(n int64) time.Time { return f.began.Add(f.offset(n)) }

func (f *feed) millis(percentile int) float64 {
	return f.delays[len(f.delays)*percentile/100].Seconds() * 1000
}

func (f *feed) run(ctx context.Context, p *process) error {
	ctx, release := p.whileRunning(ctx)
	defer release()
	if err := p.submit(ctx, p, &f.job); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, f.offset(f.end)+patience, errUnequal)
	defer cancel()
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return f.produce(running) })
	group.Go(func() error { return f.measure(running, p) })
	group.Go(func() error { return f.read(running) })
	if err := group.Wait(); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	slices.Sort(f.delays)
	return nil
}

// waitFor returns when an event that follows the backlog is due.
func (f *feed) waitFor(ctx context.Context, n int64) {
	select {
	case <-f.started:
		time.Sleep(time.Until(f.due(n)))
	case <-ctx.Done():
	}
}

func (f *feed) produce(ctx context.Context) error {
	return f.write(ctx, f.job.input(f.job.Sources[0]), func(n int64) {
		if n >= f.paced {
			f.waitFor(ctx, n)
		}
	})
}

func (f *feed) measure(ctx context.Context, p *process) error {
	f.waitFor(ctx, f.timed)
	first, firstErr := f.usage(p)
	var profileErr error
	if f.profile && f.engine.name == sluiceName {
		profileErr = saveProfile(ctx, &f.job, liveSpans*f.span)
	}
	f.waitFor(ctx, f.end)
	last, lastErr := f.usage(p)
	f.used = between(first, last)
	return errors.Join(firstErr, profileErr, lastErr)
}

// read notes the delay of each result, until the sinks hold the right ones.
func (f *feed) read(ctx context.Context) error {
	backlog := f.job.Reference(dataset.Data{Seed: f.seed, Rounds: backlogRounds})
	sinks := newSinkReader(&f.job)
	client, err := sinks.consume()
	if err != nil {
		return err
	}
	defer client.Close()
	var json jx.Decoder
	for sinks.result() != f.job.want {
		fetches := client.PollFetches(ctx)
		at := time.Now()
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			if err := sinks.reader(record.Topic, record.Partition).apply(record); err != nil {
				return err
			}
			if n, err := firstNumber(&json, record.Value); err != nil {
				return fmt.Errorf("%w: %q: %w", errUnequal, record.Value, err)
			} else if n >= f.timed {
				f.delays = append(f.delays, at.Sub(f.due(n)))
			}
		}
		if f.began.IsZero() && sinks.result() == backlog {
			f.began = time.Now()
			close(f.started)
		}
	}
	return nil
}

func firstNumber(json *jx.Decoder, object []byte) (int64, error) {
	json.ResetBytes(object)
	fields, err := json.ObjIter()
	if err != nil {
		return 0, err
	}
	fields.Next()
	return json.Int64()
}
