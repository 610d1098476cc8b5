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

const (
	trialCoordinators, trialWorkers = 3, 3
	// commitInterval is above the default, so that three brokers fit on a small machine.
	commitInterval = 600 * time.Millisecond
)

// report is bin/chaos.json. The failovers are the worst seen, in seconds.
type report struct {
	Faults int `json:"faults"`
	verdict
	WorkerFailover float64 `json:"worker_failover_s"`
	LeaderFailover float64 `json:"leader_failover_s"`
	// BehindPlain is, for each kind of a broker's fault, the most by which results were held up longer than a plain client's.
	BehindPlain map[string]float64 `json:"behind_plain_client_s"`
	Seeds       []uint64           `json:"seeds"`
	Kinds       map[string]int     `json:"kinds"`
	// InRebuilds counts the further faults that fell in each stage of a rebuild.
	InRebuilds map[string]int `json:"faults_in_rebuilds"`
	Records    int            `json:"records"`
	// Error says why a run failed, which may be a cluster that did not recover.
	Error string `json:"error,omitempty"`
}

// trial is one seed's faults, on a cluster of its own.
type trial struct {
	*testbed.Cluster
	load    *load
	sinks   *sinks
	catalog catalog
	changes changes
	report  *report
	// random makes the choices of the fault in hand, and notes tells them.
	random *rand.Rand
	notes  []string
	kind   string
	// alone says that nothing else has been done to the cluster since it last recovered.
	alone bool
}

// runTrial adds its counts to the report. The error is about anything but the results.
func runTrial(ctx context.Context, s setup, seed uint64, plan []fault, report *report) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t := &trial{report: report, changes: changes{}}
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
	v := t.sinks.settle(ctx, t.load.history, t.changes)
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
	access := kafkaAccess{t.Broker.Addresses, t.ID + "_", t.Broker.Dialer()}
	t.catalog.topic = access.prefix + ordersTopic
	if t.load, err = startLoad(t.Ctx, access, seed); err != nil {
		return err
	}
	if t.sinks, err = watchSinks(t.Ctx, access, t.load.clock, append(sinkTopics(), plainSink)...); err != nil {
		return err
	}
	for number := range plainClients {
		go runPlainClient(t.Ctx, access, number, t.load.clock)
	}
	if err := t.Exec(statements(access.prefix)); err != nil {
		return err
	}
	return t.recover()
}

// startWorker gives it the least memory, so that state reaches the disk, and every third worker two producers.
// Every other one fetches from the broker of its rack.
func (t *trial) startWorker() error {
	t.ClientProperties = ""
	if t.WorkersMade%2 == 1 {
		t.ClientProperties = fmt.Sprint("client.rack=rack-", 1+t.WorkersMade%trialBrokers)
	}
	_, err := t.AddWorker("--memory=16MiB", fmt.Sprint("--commit-interval=", commitInterval), fmt.Sprint("--executors=", 1+t.WorkersMade%3/2))
	return err
}

func (t *trial) inject(seed uint64, plan []fault) error {
	for i, f := range plan {
		t.random, t.notes, t.kind = rand.New(rand.NewPCG(seed, uint64(2+i))), nil, f.name
		// One fault in four is followed at once, so that the next falls on a cluster that is recovering.
		overlap := t.random.IntN(4) == 0 && i < len(plan)-1 && !*aloneFlag
		began := time.Now()
		log.Printf("seed %d, fault %d of %d: %s", seed, i+1, len(plan), f.name)
		err := f.inject(t)
		if t.alone = false; err == nil && !overlap {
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
	now := t.load.clock.now()
	return t.Await(func() error { return t.sinks.past(now) })
}

func (t *trial) recover() error {
	if err := t.awaitResults(); err != nil {
		return err
	}
	t.alone = true
	return t.Await(t.Whole)
}
