package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/test/testbed"
)

const (
	pipelinesPerRound = 24
	workers           = 2
	// epochPause spreads live input over several commits.
	epochPause = 40 * time.Millisecond
)

// round is pipelines over one input, on a cluster of their own. It belongs to one goroutine.
type round struct {
	seed      uint64
	number    int
	sources   []*source
	pipelines []*pipeline
	// expected has the reference's rows by sink.
	expected map[string][]row

	cluster *testbed.Cluster
	kafka   *kgo.Client
	admin   *kadm.Client
}

func newRound(seed uint64, number int) *round {
	r := &round{seed: seed, number: number}
	r.sources = newSources(newRandom(seed, number, 0), r.prefix())
	return r
}

// prefix keeps apart the topics of rounds that share a broker.
func (r *round) prefix() string { return fmt.Sprintf("R%d_", r.number) }

func (r *round) add(number int) *pipeline {
	p := newPipeline(newRandom(r.seed, r.number, 1+number), fmt.Sprint(r.number, ".", number), fmt.Sprintf("%sP%d_", r.prefix(), number), r.sources)
	r.pipelines = append(r.pipelines, p)
	return p
}

// run notes each pipeline's faults. The cluster's data and logs go in dir.
func (r *round) run(ctx context.Context, broker *testbed.Broker, dir string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*testbed.Patience)
	defer cancel()
	if broker == nil {
		if broker, err = testbed.StartEmbeddedBroker(ctx); err != nil {
			return err
		}
	}
	if r.kafka, err = kgo.NewClient(kgo.SeedBrokers(broker.Direct), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0), kgo.MetadataMinAge(10*time.Millisecond)); err != nil {
		return err
	}
	defer r.kafka.Close()
	r.admin = kadm.NewClient(r.kafka)
	defer r.deleteTopics(ctx, filepath.Base(dir))

	// Nothing fails here, so standbys would only cost time.
	r.cluster, err = testbed.StartCluster(ctx, broker, *binaryFlag, dir, 1, "--standbys=0")
	defer r.cluster.Stop()
	for i := 0; i < workers && err == nil; i++ {
		_, err = r.cluster.AddWorker()
	}
	if err != nil {
		return err
	}
	if r.expected, err = runReference(ctx, referenceScript(r.sources, r.pipelines...)); err != nil {
		return err
	}
	for _, phase := range []func(context.Context) error{r.createSources, r.feed, r.checkResults, r.checkErrors} {
		if err := phase(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *round) createSources(ctx context.Context) error {
	for _, s := range r.sources {
		// The records' times are long past, and sinks take the retention of their sources.
		if _, err := r.admin.CreateTopic(ctx, int32(s.partitions), 1, map[string]*string{"retention.ms": kadm.StringPtr("-1")}, s.from); err != nil {
			return err
		}
	}
	if err := r.cluster.Exec("SET 'auto.offset.reset' = 'earliest';" + join(r.sources, "\n", (*source).declaration)); err != nil {
		return err
	}
	return r.cluster.Await(func() error {
		status, err := r.cluster.Status()
		return cmp.Or(err, testbed.Unless(len(status.GetWorkers()) == workers, "not all the workers have joined"))
	})
}

func (r *round) exec(ctx context.Context, p *pipeline, sql string) {
	if _, err := r.cluster.SQL.NewSession().Exec(ctx, sql); err != nil {
		p.fail("a statement failed: %v", err)
	}
}

func withoutFaults(pipelines []*pipeline) []*pipeline {
	return filter(pipelines, func(p *pipeline) bool { return len(p.faults) == 0 })
}

// feed produces the epochs, starts each pipeline at its own, and waits for the last results.
func (r *round) feed(ctx context.Context) error {
	for epoch := range epochs + 2 {
		starting := filter(r.pipelines, func(p *pipeline) bool { return p.start == epoch })
		for _, p := range starting {
			if sql := join(p.all(), "\n", (*query).statements); sql != "" {
				r.exec(ctx, p, sql)
			}
		}
		// Input is live only for queries that are running. The others meet it wherever they have got to.
		if epoch == 0 {
			if err := r.catchUp(ctx, withoutFaults(starting), false); err != nil {
				return err
			}
		}
		if err := produce(ctx, r.kafka, r.sources, epoch); err != nil {
			return err
		}
		r.cluster.Sleep(epochPause)
	}
	return r.catchUp(ctx, withoutFaults(r.pipelines), true)
}

func (r *round) checkResults(ctx context.Context) error {
	finished := withoutFaults(r.pipelines)
	var sinks []string
	for _, p := range finished {
		for _, q := range p.queries {
			sinks = append(sinks, q.from)
		}
	}
	records, err := r.readTopics(ctx, sinks)
	if err != nil {
		return err
	}
	for _, p := range finished {
		// The queries after a wrong one would only repeat its fault.
		for i := 0; i < len(p.queries) && len(p.faults) == 0; i++ {
			r.check(ctx, p, p.queries[i], records[p.queries[i].from])
		}
		for i := 0; i < len(p.pulls) && len(p.faults) == 0; i++ {
			r.checkPull(ctx, p, p.pulls[i])
		}
	}
	return nil
}

// deleteTopics keeps a shared broker small. The broker is thrown away in the end, so a failure does no harm.
func (r *round) deleteTopics(ctx context.Context, serviceID string) {
	topics, _ := r.admin.ListTopics(ctx)
	_, _ = r.admin.DeleteTopics(ctx, filter(slices.Collect(maps.Keys(topics)), func(name string) bool {
		return strings.HasPrefix(name, r.prefix()) || strings.HasPrefix(name, "_sluice-"+serviceID)
	})...)
}
