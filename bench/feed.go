package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-faster/jx"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-sql/sluice/bench/dataset"
	"github.com/sluice-sql/sluice/bench/digest"
	"github.com/sluice-sql/sluice/bench/workload"
)

const (
	// A feed starts with a backlog of so many rounds. Its results show that the job has started.
	backlogRounds = 600
	// Its warm-up goes on in steps, until the compilers have been calm for one.
	warmUpStep = 3 * time.Second
	// tailSpan lets the last measured results arrive before the harness works out the reference.
	tailSpan = 500 * time.Millisecond
)

// A feed is one run of a query on events that arrive at a steady rate. The first column of a result
// is the number of the last event that it reflects, and its delay counts from when that event was due.
type feed struct {
	*series
	job                 job
	rate, perRound      int64
	maxWarmUp, measured time.Duration

	// started is closed once the backlog's results are there, and began is set then.
	started chan struct{}
	began   time.Time
	// The events from timed on are measured, and the feed stops before end. Both are set when the warm-up is over.
	timed, end atomic.Int64
	// want is set once all events have been written.
	want atomic.Pointer[digest.Digest]

	delays       []time.Duration
	warmUp, used span
}

func (s *series) feed(ctx context.Context, w workload.Workload, p pace, maxWarmUp, measured time.Duration) (*feed, error) {
	f := &feed{series: s, rate: p.Rate, perRound: w.Sources[0].PerRound(), maxWarmUp: maxWarmUp, measured: measured, started: make(chan struct{})}
	f.timed.Store(math.MaxInt64)
	f.end.Store(math.MaxInt64)
	f.job = s.newJob(w, dataset.Data{Seed: s.seed, Rounds: backlogRounds})
	f.job.live, f.job.commit = true, time.Duration(p.CommitMillis)*time.Millisecond
	return f, s.with(ctx, &f.job, func(p *process) error { return f.run(ctx, p) })
}

func (f *feed) backlog() int64 { return backlogRounds * f.perRound }

func (f *feed) due(n int64) time.Time {
	return f.began.Add(time.Duration(n-f.backlog()) * time.Second / time.Duration(f.rate))
}

// roundAfter returns the first event of the first round that is due after a time.
func (f *feed) roundAfter(at time.Time) int64 {
	return f.backlog() + (int64(at.Sub(f.began).Seconds()*float64(f.rate))/f.perRound+1)*f.perRound
}

func (f *feed) millis(percentile int) float64 {
	return f.delays[len(f.delays)*percentile/100].Seconds() * 1000
}

func (f *feed) run(ctx context.Context, p *process) error {
	ctx, release := p.whileRunning(ctx)
	defer release()
	if err := p.submit(ctx, p, &f.job); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, f.maxWarmUp+f.measured+patience, errUnequal)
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

func (f *feed) awaitStart(ctx context.Context) bool {
	select {
	case <-f.started:
		return true
	case <-ctx.Done():
		return false
	}
}

func (f *feed) produce(ctx context.Context) error {
	var n int64
	err := f.write(ctx, f.job.input(f.job.Sources[0]), func(yield func(int64) bool) {
		for ; n < f.end.Load(); n++ {
			if n == f.backlog() && !f.awaitStart(ctx) {
				return
			}
			if n >= f.backlog() {
				time.Sleep(time.Until(f.due(n)))
			}
			if !yield(n) {
				return
			}
		}
	})
	if err != nil {
		return err
	}
	time.Sleep(tailSpan)
	f.want.Store(new(f.job.Reference(dataset.Data{Seed: f.seed, Rounds: n / f.perRound})))
	return nil
}

// measure waits out the warm-up, and then sets the end of the feed and takes the CPU time until it.
func (f *feed) measure(ctx context.Context, p *process) error {
	if !f.awaitStart(ctx) {
		return ctx.Err()
	}
	start, err := f.usage(p)
	if err != nil {
		return err
	}
	warm := start
	for calm := false; !calm && warm.at.Sub(start.at) < f.maxWarmUp; {
		time.Sleep(warmUpStep)
		before := warm
		if warm, err = f.usage(p); err != nil {
			return err
		}
		calm = between(before, warm).compilerShare() < calmShare
	}
	until := warm.at.Add(f.measured)
	f.timed.Store(f.roundAfter(warm.at))
	f.end.Store(f.roundAfter(until))
	if f.profile && f.engine.name == sluiceName {
		if err := saveProfile(ctx, &f.job, f.measured.Seconds()); err != nil {
			return err
		}
	}
	time.Sleep(time.Until(until))
	last, err := f.usage(p)
	f.warmUp, f.used = between(start, warm), between(warm, last)
	return err
}

// read notes the delay of each result, until the sinks hold the right ones.
func (f *feed) read(ctx context.Context) error {
	sinks := newSinkReader(&f.job)
	client, err := sinks.consume()
	if err != nil {
		return err
	}
	defer client.Close()
	var json jx.Decoder
	for want := f.want.Load(); want == nil || sinks.result() != *want; want = f.want.Load() {
		poll, cancel := context.WithTimeout(ctx, tailSpan)
		fetches := client.PollFetches(poll)
		at := time.Now()
		cancel()
		if err := fetches.Err(); err != nil && (ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded)) {
			return err
		}
		for record := range fetches.RecordsAll() {
			if err := sinks.reader(record.Topic, record.Partition).apply(record); err != nil {
				return err
			}
			if n, err := firstNumber(&json, record.Value); err != nil {
				return fmt.Errorf("%w: %q: %w", errUnequal, record.Value, err)
			} else if n >= f.timed.Load() {
				f.delays = append(f.delays, at.Sub(f.due(n)))
			}
		}
		if f.began.IsZero() && sinks.result() == f.job.want {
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
