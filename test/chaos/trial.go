package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"time"

	"github.com/sluice-sql/sluice/test/testbed"
)

const trialCoordinators, trialWorkers = 3, 3

// report is bin/chaos.json. The failovers are the worst seen, in seconds.
type report struct {
	Faults int `json:"faults"`
	verdict
	WorkerFailover float64        `json:"worker_failover_s"`
	LeaderFailover float64        `json:"leader_failover_s"`
	Seeds          []uint64       `json:"seeds"`
	Kinds          map[string]int `json:"kinds"`
	Records        int            `json:"records"`
	// Error says why a run failed, which may be a cluster that did not recover.
	Error string `json:"error,omitempty"`
}

// trial is one seed's faults, on a cluster of its own.
type trial struct {
	*testbed.Cluster
	load    *load
	sinks   *sinks
	catalog catalog
	report  *report
	// random makes the choices of the fault in hand, and notes tells them.
	random *rand.Rand
	notes  []string
}

// runTrial adds its counts to the report. The error is about anything but the results.
func runTrial(ctx context.Context, s setup, seed uint64, plan []fault, report *report) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t := &trial{report: report}
	t.Cluster, err = testbed.StartCluster(ctx, s.broker, s.binary, filepath.Join(s.dir, fmt.Sprint("seed", seed)), trialCoordinators)
	defer t.Stop()
	if err != nil {
		return err
	}
	if err := t.begin(seed); err != nil {
		return err
	}
	err = t.inject(seed, plan)
	if err := t.load.stop(); err != nil {
		return fmt.Errorf("writing the load: %w", err)
	}
	v := t.sinks.settle(ctx, t.load.history)
	for _, n := range t.Coordinators {
		if err == nil && v.err() == nil {
			err = t.inspect(n, &v)
		}
	}
	report.Records += len(t.load.history)
	report.verdict = verdict{report.Lost + v.Lost, report.Duplicated + v.Duplicated, report.Wrong + v.Wrong, v.examples}
	return err
}

func (t *trial) begin(seed uint64) (err error) {
	for range trialWorkers {
		if err := t.startWorker(); err != nil {
			return err
		}
	}
	brokers, prefix := []string{t.Broker.Direct}, t.ID+"_"
	t.catalog.topic = prefix + ordersTopic
	if t.load, err = startLoad(t.Ctx, brokers, prefix, seed); err != nil {
		return err
	}
	if t.sinks, err = watchSinks(t.Ctx, brokers, prefix); err != nil {
		return err
	}
	if err := t.Exec(t.load.statements()); err != nil {
		return err
	}
	return t.recover()
}

// startWorker gives it the least memory, so that state reaches the disk, and every third worker two producers.
func (t *trial) startWorker() error {
	_, err := t.AddWorker("--memory=16MiB", fmt.Sprint("--executors=", 1+t.WorkersMade%3/2))
	return err
}

func (t *trial) inject(seed uint64, plan []fault) error {
	for i, f := range plan {
		t.random, t.notes = rand.New(rand.NewPCG(seed, uint64(2+i))), nil
		// One fault in four is followed at once, so that the next falls on a cluster that is recovering.
		overlap := t.random.IntN(4) == 0 && i < len(plan)-1
		began := time.Now()
		log.Printf("seed %d, fault %d of %d: %s", seed, i+1, len(plan), f.name)
		err := f.inject(t)
		if err == nil && !overlap {
			err = t.recover()
		}
		t.report.Faults++
		t.report.Kinds[f.name]++
		log.Printf("  %s (%.1f s)", strings.Join(t.notes, ", "), time.Since(began).Seconds())
		if err != nil {
			return fmt.Errorf("fault %d, %s: %w", i+1, f.name, errors.Join(err, t.Whole()))
		}
	}
	return nil
}

func (t *trial) inspect(coordinator *testbed.Node, v *verdict) error {
	sql, err := testbed.Connect([]*testbed.Node{coordinator})
	if err != nil {
		return err
	}
	defer sql.Close()
	return t.catalog.inspect(t.Ctx, sql, t.load.history, v)
}

func (t *trial) note(detail string) { t.notes = append(t.notes, detail) }

func (t *trial) timed(worst *float64, took time.Duration) {
	took = took.Round(time.Millisecond)
	*worst = max(*worst, took.Seconds())
	t.note("failover in " + took.String())
}

// awaitResults returns when every partition of every sink has a result of input from after the call.
func (t *trial) awaitResults() error {
	now := t.load.now.Load()
	return t.Await(func() error { return t.sinks.past(now) })
}

func (t *trial) recover() error {
	if err := t.awaitResults(); err != nil {
		return err
	}
	return t.Await(t.Whole)
}
