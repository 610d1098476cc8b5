package main

import (
	"context"
	"errors"
)

// A series gives one engine jobs, one after another. A JVM lives through all of them, so that it
// keeps its compiled code. Any other engine starts anew for each.
type series struct {
	*bench
	engine  engine
	process *process
	jobs    []string // the ids of the jobs that the process was given
}

// inSeries calls use with a series, and leaves none of its processes or topics behind.
func (b *bench) inSeries(ctx context.Context, e engine, use func(*series) error) error {
	s := &series{bench: b, engine: e}
	return errors.Join(use(s), s.end(ctx))
}

// processFor prepares a job and returns a process that can take it.
func (s *series) processFor(ctx context.Context, j *job) (_ *process, err error) {
	if err := s.prepare(ctx, j); err != nil {
		return nil, err
	}
	s.jobs = append(s.jobs, j.ID)
	if s.process == nil {
		s.process, err = start(ctx, s.engine, j)
	} else if j.timed {
		err = pin(ctx, s.process.cmd.Process.Pid, j.brokerCPUs+","+j.engineCPUs) // Each job has a warm-up.
	}
	return s.process, err
}

// with calls use with a process for the job.
func (s *series) with(ctx context.Context, j *job, use func(*process) error) error {
	p, err := s.processFor(ctx, j)
	if err == nil {
		err = use(p)
	}
	if err != nil || !s.engine.jvm {
		err = errors.Join(err, s.end(ctx))
	}
	return err
}

// run follows a job to its result.
func (s *series) run(ctx context.Context, j job) (t trace, err error) {
	err = s.with(ctx, &j, func(p *process) error {
		t, err = s.follow(ctx, p, &j)
		return err
	})
	return t, err
}

func (s *series) end(ctx context.Context) (err error) {
	if s.process != nil {
		s.process.stop()
	}
	for _, id := range s.jobs {
		err = errors.Join(err, s.cleanUp(ctx, id))
	}
	s.process, s.jobs = nil, nil
	return err
}
