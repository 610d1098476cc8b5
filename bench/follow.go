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
	quietSpan = 1500 * time.Millisecond
	idleShare = 0.5
	// A result that is still wrong after patience without a commit will stay wrong.
	patience = 2 * time.Minute

	// A JVM is warm once its compilers take less than calmShare of its CPU time over a quietSpan.
	calmShare            = 0.1
	minWarmUp, maxWarmUp = 5 * time.Second, time.Minute
	probeSpan            = 3 * time.Second
	profileSeconds       = 7
)

var errUnequal = errors.New("the result is not the reference's")

// A follower watches a job from outside, through /proc and the sink's last stable offsets, in the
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
	f := &follower{bench: b, process: p, job: j, trace: trace{events: j.Events(j.data), want: j.want}}
	f.sink = newSinkReader(j)
	first, err := f.sample(ctx)
	if err != nil {
		return trace{}, err
	}
	if f.commits = []sample{first}; p.jvm {
		f.warm = neverWarm
	}
	if err := p.submit(ctx, p, j); err != nil {
		return trace{}, err
	}
	group, watching := errgroup.WithContext(ctx)
	group.Go(func() error { return f.watch(watching) })
	if j.profile {
		group.Go(func() error { return saveProfile(watching, j) })
	}
	if err := group.Wait(); err != nil {
		return trace{}, err
	}
	f.peakMegabytes, err = p.peakMegabytes()
	return f.trace, err
}

func (f *follower) watch(ctx context.Context) error {
	for mark := f.commits[0]; ; time.Sleep(pollInterval) {
		now, err := f.sample(ctx)
		if err != nil {
			return err
		}
		if !slices.Equal(now.stable, f.last().stable) {
			f.commits = append(f.commits, now)
			if f.job.probe && f.warm < len(f.commits) && now.at.Sub(f.commits[max(f.warm, 1)].at) >= probeSpan {
				return f.readCommits(ctx)
			}
		}
		span := now.at.Sub(mark.at)
		if span < quietSpan {
			continue
		}
		if slices.Equal(now.stable, mark.stable) && now.cpu-mark.cpu < idleShare*span.Seconds() {
			if finished, err := f.finished(ctx, now); finished || err != nil {
				return err
			}
		} else if err := f.endWarmUp(ctx, mark, now); err != nil {
			return err
		}
		mark = now
	}
}

func (f *follower) sample(ctx context.Context) (s sample, err error) {
	if s.stable, err = f.stableOffsets(ctx, f.job.Results()...); err != nil {
		return s, err
	}
	var errs [3]error
	s.at = time.Now()
	s.cpu, errs[0] = cpuSeconds(f.process.cmd.Process.Pid)
	s.compilers, errs[1] = f.process.compilerSeconds()
	s.broker, errs[2] = cpuSeconds(f.brokerPID)
	s.cpu -= s.compilers
	return s, errors.Join(errs[:]...)
}

// endWarmUp moves a JVM that has become warm to its cores. Its steady span starts at the next commit.
func (f *follower) endWarmUp(ctx context.Context, mark, now sample) error {
	if !f.job.timed || f.warm != neverWarm || len(f.commits) < 2 {
		return nil
	}
	working, compiling := now.at.Sub(f.commits[1].at), now.compilers-mark.compilers
	if working < minWarmUp || working < maxWarmUp && compiling > calmShare*(compiling+now.cpu-mark.cpu) {
		return nil
	}
	f.warm = len(f.commits)
	return pin(ctx, f.process.cmd.Process.Pid, f.job.engineCPUs)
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
	f.read = len(f.commits)
	return f.sink.fill(ctx, unread)
}

// saveProfile records Sluice's CPU profile from two seconds into its work.
func saveProfile(ctx context.Context, j *job) error {
	time.Sleep(2 * time.Second)
	file, err := os.Create("bin/bench-" + j.Name + ".prof")
	if err != nil {
		return err
	}
	err = fetch(ctx, fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%d", j.httpAddress, profileSeconds), file)
	return errors.Join(err, file.Close())
}
