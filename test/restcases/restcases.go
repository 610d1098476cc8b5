// Package restcases runs JSON test cases of the REST API. Each case gets a sandbox server of
// its own in this process, and reaches it over HTTP. docs/rest.md describes the cases.
package restcases

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/sluice-sql/sluice/cli/sqltest/testcase"
	"github.com/sluice-sql/sluice/internal/base/textfile"
)

// DefaultParallel is well above the number of cores, since a case mostly waits for commits and reports.
const DefaultParallel = 12

// patience ends a case that would wait for ever, as a push query does for a row that never comes.
const patience = time.Minute

// Options say how cases run. The zero value runs all of them.
type Options struct {
	// Match, if set, picks cases by name.
	Match func(name string) bool
	// Parallel is how many run at once. Zero: DefaultParallel.
	Parallel int
}

// Run gives the results in the order of the files. A file that cannot be read yields one failed result with no name.
func Run(ctx context.Context, paths []string, opts Options) iter.Seq[testcase.Result] {
	return func(yield func(testcase.Result) bool) {
		ctx, cancel := context.WithCancel(ctx)
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		jobs := load(paths, opts.Match)
		queue := make(chan *job, len(jobs))
		for _, j := range jobs {
			queue <- j
		}
		close(queue)
		for range cmp.Or(opts.Parallel, DefaultParallel) {
			running.Go(func() {
				for j := range queue {
					if j.Err = cmp.Or(j.Err, ctx.Err()); j.Err == nil {
						j.Err = j.restCase.run(ctx)
					}
					close(j.done)
				}
			})
		}
		for _, j := range jobs {
			if <-j.done; !yield(j.Result) {
				return
			}
		}
	}
}

type job struct {
	testcase.Result
	restCase restCase
	done     chan struct{}
}

func load(paths []string, match func(string) bool) (jobs []*job) {
	for _, path := range paths {
		add := func(c restCase, err error) {
			jobs = append(jobs, &job{testcase.Result{Path: path, Name: c.Name, Err: err}, c, make(chan struct{})})
		}
		var cases []testcase.Parsed[restCase]
		text, err := textfile.Read(path)
		if err == nil {
			cases, err = testcase.Parse[restCase](text)
		}
		if len(cases) == 0 {
			add(restCase{}, cmp.Or(err, fmt.Errorf("%s has no test cases", path)))
		}
		for _, parsed := range cases {
			if match == nil || match(parsed.Case.Name) {
				add(parsed.Case, parsed.Err)
			}
		}
	}
	return jobs
}
