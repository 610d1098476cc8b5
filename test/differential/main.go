// Differential runs random queries, and chains of them, on live clusters, and compares their topics
// and pull queries with what DuckDB computes from the same input. Run it with make test-differential.
//
// The generator writes each query in both dialects, and only such as have one right answer. It shares
// no code with Sluice's planner or operators. A seed fixes the input and the queries, but not the timing.
package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/sluice-sql/sluice/test/testbed"
)

var (
	binaryFlag   = pflag.String("sluice", "bin/sluice", "the binary to run")
	duckdbFlag   = pflag.String("duckdb", "duckdb", "DuckDB's command line")
	seedFlag     = pflag.Uint64("seed", rand.Uint64N(1_000_000), "the seed of the input and the queries")
	queriesFlag  = pflag.Int("queries", 300, "run at least this many queries")
	pipelineFlag = pflag.String("pipeline", "", "run only this pipeline, given as ROUND.NUMBER")
	parallelFlag = pflag.Int("parallel", 4, "how many rounds run at once")
	kafkaFlag    = pflag.String("kafka", "embedded", "the broker: embedded or apache")
)

func main() {
	pflag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "differential:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if *kafkaFlag != "embedded" && *kafkaFlag != "apache" {
		return fmt.Errorf("--kafka must be embedded or apache, not %q", *kafkaFlag)
	}
	rounds, err := chooseRounds()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("bin", "differential-")
	if err != nil {
		return err
	}
	var broker *testbed.Broker
	if *kafkaFlag == "apache" {
		if broker, err = testbed.StartBroker(ctx, dir); err != nil {
			return err
		}
	}
	fmt.Println("Seed", *seedFlag)
	err = runRounds(ctx, rounds, broker, dir)
	if broker != nil {
		err = errors.Join(err, broker.Do("kill"))
	}
	if err != nil {
		return fmt.Errorf("%w\nThe logs are in %s", err, dir)
	}
	return os.RemoveAll(dir)
}

func chooseRounds() (rounds []*round, err error) {
	if *pipelineFlag != "" {
		var roundNumber, number int
		if _, err := fmt.Sscanf(*pipelineFlag, "%d.%d", &roundNumber, &number); err != nil {
			return nil, fmt.Errorf("--pipeline must be ROUND.NUMBER: %w", err)
		}
		r := newRound(*seedFlag, roundNumber)
		r.add(number)
		return []*round{r}, nil
	}
	if *queriesFlag < 1 || *parallelFlag < 1 {
		return nil, errors.New("--queries and --parallel must be at least 1")
	}
	for i, queries := 0, 0; queries < *queriesFlag; i++ {
		if i%pipelinesPerRound == 0 {
			rounds = append(rounds, newRound(*seedFlag, len(rounds)))
		}
		queries += rounds[len(rounds)-1].add(i % pipelinesPerRound).size()
	}
	return rounds, nil
}

// runRounds goes on past a round that fails, and keeps that one's folder.
func runRounds(ctx context.Context, rounds []*round, broker *testbed.Broker, dir string) error {
	var (
		began   = time.Now()
		slots   = make(chan struct{}, *parallelFlag)
		running sync.WaitGroup
		mu      sync.Mutex
		summary = report{kinds: map[string]tally{}}
		errs    []error
	)
	for _, r := range rounds {
		if slots <- struct{}{}; ctx.Err() != nil {
			break
		}
		running.Go(func() {
			defer func() { <-slots }()
			roundDir := filepath.Join(dir, fmt.Sprintf("round-%04d", r.number))
			err := r.run(ctx, broker, roundDir)
			mu.Lock()
			defer mu.Unlock()
			if ctx.Err() != nil {
				return
			}
			if err = errors.Join(err, r.finish(roundDir, err == nil)); err != nil {
				errs = append(errs, fmt.Errorf("round %d: %w", r.number, err))
			}
			summary.add(r)
			fmt.Printf("%s: %d queries, %d pipelines disagree\n", time.Since(began).Round(time.Second), summary.total.queries, summary.failed)
			// Only the counts are needed from here on.
			*r = round{}
		})
	}
	running.Wait()
	fmt.Println(&summary)
	return errors.Join(append(errs, summary.err(), ctx.Err())...)
}

// finish prints the round's faults, or removes its folder if all went well.
func (r *round) finish(dir string, completed bool) error {
	failed := filter(r.pipelines, func(p *pipeline) bool { return len(p.faults) > 0 })
	for _, p := range failed {
		text, err := r.explain(p, dir)
		if fmt.Print(text); err != nil {
			return err
		}
	}
	if completed && len(failed) == 0 {
		return os.RemoveAll(dir)
	}
	return nil
}
