package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	pollInterval = 50 * time.Millisecond
	// An engine that commits nothing for quietSpan, and uses less than idleShare of a core, may have finished.
	quietSpan = commitInterval * 5 / 4
	idleShare = 0.5
	// One commit reaches its sinks' partitions one by one, within commitSpread.
	commitSpread = 300 * time.Millisecond
	// A result that is still wrong after patience without a commit will stay wrong.
	patience = 2 * time.Minute
)

var errUnequal = errors.New("the result is not the reference's")

// A follower watches a job from outside, through its CPU time and the sinks' last stable offsets, in the
// same way for every engine. It reads the sink only while the engine is idle, so as not to slow it.
type follower struct {
	*bench
	trace
	process *process
	job     *job
	sink    *sinkReader
	read    int // the commits whose results are known
}

// follow submits a job and returns once its sink holds exactly the right result.
func (b *bench) follow(ctx context.Context, p *process, j *job) (_ trace, err error) {
	ctx, release := p.whileRunning(ctx)
	defer release()
	defer func() {
		if err != nil {
			err = cmp.Or(context.Cause(ctx), err)
		}
	}()
	f := &follower{bench: b, process: p, job: j, trace: trace{events: j.Events(j.data), want: j.want, jvm: p.jvm}}
	f.sink = newSinkReader(j)
	first, err := f.sample(ctx)
	if err != nil {
		return trace{}, err
	}
	f.commits = []sample{first}
	if err := p.submit(ctx, p, j); err != nil {
		return trace{}, err
	}
	group, watching := errgroup.WithContext(ctx)
	group.Go(func() error { return f.watch(watching) })
	if j.profile {
		group.Go(func() error { return saveProfile(watching, j, b.span) })
	}
	if err := group.Wait(); err != nil {
		return trace{}, err
	}
	f.peakMegabytes, err = p.peakMegabytes()
	return f.trace, err
}

func (f *follower) watch(ctx context.Context) error {
	var commitBegan time.Time
	for quiet := f.commits[0]; ; time.Sleep(pollInterval) {
		now, err := f.sample(ctx)
		if err != nil {
			return err
		}
		switch {
		case !slices.Equal(now.stable, f.last().stable):
			if now.at.Sub(commitBegan) < commitSpread {
				f.commits[len(f.commits)-1] = now
			} else {
				f.commits, commitBegan = append(f.commits, now), now.at
			}
			quiet = now
		case now.cpu-quiet.cpu > idleShare*quietSpan.Seconds():
			quiet = now
		case now.at.Sub(quiet.at) >= quietSpan:
			if finished, err := f.finished(ctx, now); finished || err != nil {
				return err
			}
			quiet = now
		}
	}
}

func (f *follower) sample(ctx context.Context) (sample, error) {
	stable, err := f.stableOffsets(ctx, f.job.Results()...)
	if err != nil {
		return sample{}, err
	}
	s, err := f.usage(f.process)
	s.stable = stable
	return s, err
}

// finished reports whether the sink of an idle engine holds the right result, and nothing has followed it.
func (f *follower) finished(ctx context.Context, now sample) (bool, error) {
	if err := f.readCommits(ctx); err != nil {
		return false, err
	}
	switch got := f.last().result; {
	case got == f.want:
		stable, err := f.stableOffsets(ctx, f.job.Results()...)
		return slices.Equal(stable, now.stable), err
	case now.at.Sub(f.last().at) > patience:
		return false, fmt.Errorf("%w: %v in place of %v (see %s)", errUnequal, got, f.want, f.process.log)
	}
	return false, nil
}

func (f *follower) readCommits(ctx context.Context) error {
	unread := f.commits[f.read:]
	if len(unread) == 0 {
		return nil
	}
	f.read = len(f.commits)
	return f.sink.fill(ctx, unread)
}

// saveProfile records Sluice's CPU profile for about so many seconds.
func saveProfile(ctx context.Context, j *job, seconds float64) error {
	file, err := os.Create("bin/bench-" + j.Name + ".prof")
	if err != nil {
		return err
	}
	err = fetch(ctx, fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%.0f", j.httpAddress, max(seconds, 1)), file)
	return errors.Join(err, file.Close())
}
