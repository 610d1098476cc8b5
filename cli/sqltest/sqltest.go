// Package sqltest runs SQL test cases on the real planner, operators and formats, with no broker.
//
// A .json file holds cases with statements, input records and expected outputs; a .sql
// file holds scripts with ASSERT statements. [RunFiles] takes ksql-test-runner's three files.
// docs/testing.md describes them all.
package sqltest

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"iter"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/cli/sqltest/testcase"
	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/base/textfile"
	"github.com/sluice-sql/sluice/plan"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// Options say how cases run. The zero value runs all of them plainly.
type Options struct {
	// Match, if set, picks cases by name.
	Match func(name string) bool
	// Shake, if set, varies all that must not change a case's outputs.
	Shake *Shake
	// Variables hold against DEFINE.
	Variables map[string]string
}

// Shake makes random choices of batch sizes, and of commits, evictions, restarts and restores between records.
// It then runs each query again on several partitions, merging updates, and compares the final results.
type Shake struct {
	// Seed and a case's name decide the choices, so that a failure can be repeated alone.
	Seed uint64
	// Disk takes the evicted state.
	Disk state.Disk
	// Place spreads input over partitions. Nil puts each record anywhere, as far as the result allows.
	Place Placement
}

type testCase struct {
	name string
	run  func(context.Context, *engine) error
	// asserts says that it expects more than that its statements run.
	asserts bool
}

// Run runs the cases in the files. A file that cannot be read yields one failed result with no name.
func Run(ctx context.Context, paths []string, opts Options) iter.Seq[testcase.Result] {
	return func(yield func(testcase.Result) bool) {
		for _, path := range paths {
			cases, err := load(path)
			if !runAll(ctx, path, cases, err, opts, yield) {
				return
			}
		}
	}
}

var errAssertsNothing = errors.New("the file asserts nothing: add an ASSERT or an expected error to a script, or outputs to a JSON case")

// runAll yields the results of one file, or the error of loading it, and reports whether to go on.
func runAll(ctx context.Context, path string, cases []testCase, loadErr error, opts Options, yield func(testcase.Result) bool) bool {
	if loadErr != nil {
		return yield(testcase.Result{Path: path, Err: loadErr})
	}
	// Beside cases that assert something, one may just show that its statements run.
	asserts := slices.ContainsFunc(cases, func(c testCase) bool { return c.asserts })
	for _, c := range cases {
		if opts.Match != nil && !opts.Match(c.name) {
			continue
		}
		if ctx.Err() != nil {
			return false
		}
		err := runCase(ctx, path, c, opts)
		if err == nil && !asserts {
			err = errAssertsNothing
		}
		if !yield(testcase.Result{Path: path, Name: c.name, Err: err}) {
			return false
		}
	}
	return true
}

func load(path string) ([]testCase, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	var cases []testCase
	switch extension := strings.ToLower(filepath.Ext(path)); extension {
	case ".json":
		cases, err = loadJSON(text)
	case ".sql":
		cases = loadScript(filepath.Base(path), text)
	default:
		err = fmt.Errorf("a test file ends in .json or .sql, not %q", extension)
	}
	if err == nil && len(cases) == 0 {
		err = fmt.Errorf("%s has no test cases", path)
	}
	return cases, err
}

func runCase(ctx context.Context, path string, c testCase, opts Options) (err error) {
	defer func() {
		if p, ok := errors.AsType[*bug.Panic](err); ok {
			err = fmt.Errorf("%w\n%s", err, p.Stack)
		}
	}()
	defer bug.Recover(&err)
	e, shake := newEngine(state.NewMemoryDisk(), nil), opts.Shake
	if shake != nil {
		name := fnv.New64a()
		name.Write([]byte(c.name))
		e = newEngine(shake.Disk, rand.New(rand.NewPCG(shake.Seed, name.Sum64())))
		e.merging = &pb.Catalog{}
	}
	e.path = path
	defer e.close()
	given := plan.SessionWith(opts.Variables)
	e.session.Variables, e.session.FixedVariables = given.Variables, given.FixedVariables
	if err := e.createDeadLetters(ctx); err != nil {
		return err
	}
	if err = c.run(ctx, e); err == nil && shake != nil {
		err = e.rerunQueries(ctx, shake.Place)
	}
	if err != nil {
		return e.withProcessingLog(err)
	}
	return nil
}
