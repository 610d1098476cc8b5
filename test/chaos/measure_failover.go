package main

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/test/testbed"
)

const (
	failoverKeys, failoverPartitions = 1_000_000, 12
	trickleInterval, trickleRecords  = 10 * time.Millisecond, 30
	failoverKills                    = 9
	// settling is how long output is watched after a change, so that a late pause is not missed.
	settling = 2 * time.Second
)

// failoverRig is a sum over a million keys, with a trickle of updates to every partition.
type failoverRig struct {
	*rig
	pauses pauses
}

func (r *rig) measureFailover() error {
	f := &failoverRig{rig: r, pauses: pauses{last: map[int32]time.Time{}}}
	if err := f.begin(); err != nil {
		return err
	}
	for _, step := range []struct {
		what   string
		change func() error
	}{
		{"", func() error { return nil }},
		{"longest pause of a partition with no fault", func() error { return nil }},
		{"longest pause in a scale-out from 3 workers to 4", func() error { _, err := f.AddWorker(); return err }},
		{"longest pause in a drain from 4 workers to 3", func() error { return f.Drain(f.Workers[0], true) }},
		{"longest pause after the leader's kill -9", f.killLeader},
	} {
		pause, err := f.watch(step.change)
		if err != nil {
			return err
		}
		if step.what != "" {
			f.figure(step.what, "%s", pause)
		}
	}
	if err := f.killWorkers(); err != nil {
		return err
	}
	return f.restoreCold()
}

// killWorkers kills each in turn, and brings it back before the next.
func (f *failoverRig) killWorkers() error {
	var pauses []time.Duration
	for range failoverKills {
		victim := f.Workers[0]
		pause, err := f.watch(func() error { victim.Kill(); f.Workers = f.Workers[1:]; return nil })
		if err != nil {
			return err
		}
		pauses = append(pauses, pause)
		if _, err := f.watch(func() error { f.Workers = append(f.Workers, victim); return victim.Start() }); err != nil {
			return err
		}
	}
	slices.Sort(pauses)
	f.figure("longest pause after a worker's kill -9", "%s in the median and %s at worst, of %d", pauses[len(pauses)/2], slices.Max(pauses), len(pauses))
	return nil
}

func (f *failoverRig) begin() error {
	amount := func(int32) []byte { return []byte(`{"amount":7}`) }
	err := errors.Join(testbed.CreateTopics(f.Ctx, f.producer, failoverPartitions, "payments", "balances"), f.fill("payments", failoverKeys, amount))
	for i := 0; i < trialWorkers && err == nil; i++ {
		_, err = f.AddWorker()
	}
	if err != nil {
		return err
	}
	if err := f.Exec(`
CREATE STREAM payments (id INT KEY, amount BIGINT) WITH (KAFKA_TOPIC = 'payments', VALUE_FORMAT = 'JSON');
CREATE TABLE balances WITH (KAFKA_TOPIC = 'balances') AS SELECT id, COUNT(*) AS n, SUM(amount) AS amount FROM payments GROUP BY id;`); err != nil {
		return err
	}
	if err := f.awaitCount(failoverKeys, func() int64 { n, _ := f.sumOfEnds("balances"); return n }); err != nil {
		return err
	}
	go func() {
		for ; f.Ctx.Err() == nil; f.Sleep(trickleInterval) {
			for range trickleRecords {
				f.producer.Produce(f.Ctx, &kgo.Record{Topic: "payments", Key: testbed.IntKey(rand.Int32N(failoverKeys)), Value: amount(0)}, nil)
			}
		}
	}()
	return testbed.Follow(f.Ctx, []string{f.Broker.Direct}, []string{"balances"}, f.pauses.see, kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()))
}

// watch returns the longest pause from a change until the tasks are spread evenly again.
func (f *failoverRig) watch(change func() error) (longest time.Duration, err error) {
	if err := change(); err != nil {
		return 0, err
	}
	if err := f.Await(f.balanced); err != nil {
		return 0, err
	}
	settled := time.Now().Add(settling)
	err = f.Await(func() (err error) {
		longest, err = f.pauses.take(failoverPartitions, settled)
		return err
	})
	return longest, err
}

func (f *failoverRig) balanced() error {
	status, err := f.Status()
	if err != nil {
		return err
	}
	tasks := len(status.Queries[0].Tasks)
	// Tasks are placed by their load, so a worker may have one fewer than its share.
	uneven := slices.ContainsFunc(status.Workers, func(w *pb.WorkerStatus) bool { return int(w.ActiveTasks) < tasks/len(f.Workers)-1 })
	return errors.Join(testbed.Unless(!uneven, "the tasks are spread unevenly"), f.Whole())
}

func (f *failoverRig) killLeader() error {
	leader, took, err := timeElection(f.Cluster, (*testbed.Node).Kill, &catalog{topic: "payments"})
	if err != nil {
		return err
	}
	f.figure("until DDL works after the leader's kill -9", "%s", took.Round(time.Millisecond))
	return leader.Start()
}

// restoreCold replaces all workers with one that has an empty disk.
func (f *failoverRig) restoreCold() error {
	for _, n := range f.Workers {
		n.Kill()
	}
	f.Workers = nil
	if err := f.Await(func() error {
		status, err := f.Status()
		return errors.Join(err, testbed.Unless(len(status.GetWorkers()) == 0, "the killed workers are still listed"))
	}); err != nil {
		return err
	}
	topics, err := kadm.NewClient(f.producer).ListTopics(f.Ctx)
	if err != nil {
		return err
	}
	records, err := f.sumOfEnds(slices.DeleteFunc(topics.Names(), func(name string) bool { return !strings.HasPrefix(name, "_sluice-"+f.ID+".") })...)
	if err != nil {
		return err
	}
	started := time.Now()
	if _, err := f.AddWorker(); err != nil {
		return err
	}
	if err := f.Await(f.Whole); err != nil {
		return err
	}
	took := time.Since(started)
	f.figure("cold restore, from the worker's start", "%d records in %s: %.2f M/s", records, took.Round(time.Millisecond), float64(records)/took.Seconds()/1e6)
	return nil
}
