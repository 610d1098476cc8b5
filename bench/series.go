package main

import (
	"context"
	"errors"
	"log"
)

// A series gives one engine jobs, one after another. A JVM lives through all of them, so that it
// keeps its compiled code. Any other engine starts anew for each.
type series struct {
	*bench
	engine  engine
	process *process
}

// with calls use with a process for the job, and leaves none of the job's work or topics behind.
func (s *series) with(ctx context.Context, j *job, use func(*process) error) (err error) {
	defer func() { err = errors.Join(err, s.cleanUp(context.WithoutCancel(ctx), j.ID)) }()
	if err := s.prepare(ctx, j); err != nil {
		return err
	}
	if s.process == nil {
		if s.process, err = start(ctx, s.engine, j); err != nil {
			return err
		}
	}
	if err := use(s.process); err != nil || !s.engine.jvm {
		s.end()
		return err
	}
	if err := s.process.endJob(ctx, j); err != nil {
		log.Printf("%s did not end its job, and starts anew: %v", s.engine.name, err)
		s.end()
	}
	return nil
}

// run follows a job to its result.
func (s *series) run(ctx context.Context, j job) (t trace, err error) {
	err = s.with(ctx, &j, func(p *process) error {
		t, err = s.follow(ctx, p, &j)
		return err
	})
	return t, err
}

func (s *series) end() {
	if s.process != nil {
		s.process.stop()
	}
	s.process = nil
}

func (b *bench) endSeries() {
	for _, s := range b.series {
		s.end()
	}
}
