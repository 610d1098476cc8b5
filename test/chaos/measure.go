package main

import (
	"context"
	"fmt"
	"log"
	"path/filepath"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/test/testbed"
)

// measurement prints figures. It fails only if results are wrong or do not come.
type measurement struct {
	name         string
	coordinators int
	take         func(*rig) error
}

var measurements = []measurement{
	{"failover", 3, (*rig).measureFailover},
	{"rebuild", 1, (*rig).measureRebuild},
	{"queries", 1, (*rig).measureSmallQueries},
	{"state", 1, (*rig).measureLargeState},
	{"backpressure", 1, (*rig).measureSlowBroker},
}

// rig is a cluster that has no workers yet, and a client of its broker.
type rig struct {
	*testbed.Cluster
	producer *kgo.Client
}

func runMeasurements(ctx context.Context) error {
	chosen, err := chooseByName(*measureFlag, measurements, func(m measurement) string { return m.name })
	if err != nil {
		return err
	}
	return withBrokers(ctx, 1, func(s setup) error {
		for _, m := range chosen {
			log.Print("measuring: ", m.name)
			if err := m.run(ctx, s); err != nil {
				return fmt.Errorf("%s: %w", m.name, err)
			}
		}
		return nil
	})
}

func (m measurement) run(ctx context.Context, s setup) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := new(rig)
	r.Cluster, err = testbed.StartCluster(ctx, s.broker, s.binary, filepath.Join(s.dir, m.name), m.coordinators)
	defer r.Stop()
	if err != nil {
		return err
	}
	if r.producer, err = testbed.NewProducer(s.broker.Direct); err != nil {
		return err
	}
	defer r.producer.Close()
	if err := r.Exec("SET 'auto.offset.reset' = 'earliest';"); err != nil {
		return err
	}
	return m.take(r)
}

func (r *rig) figure(what, format string, args ...any) {
	fmt.Printf("%-13s %-58s %s\n", r.ID, what, fmt.Sprintf(format, args...))
}

// fill writes n records, whose keys count from 0.
func (r *rig) fill(topic string, n int, value func(key int32) []byte) error {
	var first kgo.FirstErrPromise
	for key := range int32(n) {
		r.producer.Produce(r.Ctx, &kgo.Record{Topic: topic, Key: testbed.IntKey(key), Value: value(key)}, first.Promise())
	}
	return first.Err()
}

// sumOfEnds is the number of records in some topics, with transaction markers.
func (r *rig) sumOfEnds(topics ...string) (sum int64, err error) {
	ends, err := kadm.NewClient(r.producer).ListEndOffsets(r.Ctx, topics...)
	ends.Each(func(end kadm.ListedOffset) { sum += end.Offset })
	return sum, err
}

// awaitCount waits until count has reached n, for as long as it grows.
func (r *rig) awaitCount(n int64, count func() int64) error {
	for last := count(); last < n; last = count() {
		if err := r.Await(func() error { return testbed.Unless(count() > last, "%d of %d results have come", last, n) }); err != nil {
			return err
		}
	}
	return nil
}

// usageOf is what a process has taken. Memory is resident, in MiB.
type usage struct{ cpuSeconds, memory, peakMemory float64 }

func usageOf(n *testbed.Node) (usage, error) {
	process, err := procfs.NewProc(n.Process.Pid)
	if err != nil {
		return usage{}, err
	}
	stat, err := process.Stat()
	if err != nil {
		return usage{}, err
	}
	status, err := process.NewStatus()
	return usage{stat.CPUTime(), float64(status.VmRSS) / (1 << 20), float64(status.VmHWM) / (1 << 20)}, err
}

// pauses finds the longest time for which some partition of a sink has had no result. It is safe to share.
type pauses struct {
	mu      sync.Mutex
	last    map[int32]time.Time
	longest time.Duration
}

func (p *pauses) see(record *kgo.Record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if last, seen := p.last[record.Partition]; seen {
		p.longest = max(p.longest, now.Sub(last))
	}
	p.last[record.Partition] = now
}

// take returns the longest pause since the last call, once all of n partitions have had a result after a moment.
func (p *pauses) take(n int, after time.Time) (time.Duration, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for partition := range int32(n) {
		if !p.last[partition].After(after) {
			return 0, fmt.Errorf("partition %d has no new results", partition)
		}
	}
	longest := p.longest
	p.longest = 0
	return longest.Round(time.Millisecond), nil
}
