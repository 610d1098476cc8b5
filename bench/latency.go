package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/go-faster/jx"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-sql/sluice/bench/dataset"
	"github.com/sluice-sql/sluice/bench/digest"
	"github.com/sluice-sql/sluice/bench/workload"
)

const (
	liveRate   = 50_000 // events a second
	liveCommit = 100 * time.Millisecond
	// These are seconds of input. A JVM's warm-up includes its start, and it is pinned for the last of them.
	liveSpan, liveWarmUp, liveJVMWarmUp, livePinned = 15, 5, 45, 5
)

// latency feeds bids at a steady rate, and times each from when it was due until its result is read committed.
func (b *bench) latency(ctx context.Context) error {
	return b.eachPair(ctx, b.among("projection"), func(s *series, w workload.Workload) error {
		e := s.engine
		result := latency{pair: pair{w.Name, e.name, b.cores}}
		b.report.Latency = without(b.report.Latency, result.pair)
		seconds := int64(liveWarmUp + liveSpan)
		if e.jvm {
			seconds = liveJVMWarmUp + liveSpan
		}
		j := b.newJob(w, dataset.Data{Seed: b.seed, Rounds: seconds * liveRate / dataset.Bids.PerRound()})
		j.live, j.commit = true, liveCommit
		var runs [][]time.Duration
		for range b.runs {
			if err := s.with(ctx, &j, func(p *process) error {
				delays, err := b.feed(ctx, p, &j)
				runs = append(runs, delays)
				return err
			}); err != nil {
				return err
			}
		}
		millis := func(percentile int) float64 {
			return median(runs, func(delays []time.Duration) float64 { return delays[len(delays)*percentile/100].Seconds() * 1000 })
		}
		result.P50, result.P99 = millis(50), millis(99)
		log.Printf("%s on %s: equal; p99 of %.0f ms", w.Name, e.name, result.P99)
		b.report.Latency = append(b.report.Latency, result)
		return nil
	})
}

// feed returns the sorted delays of the bids in the last liveSpan of the input.
func (b *bench) feed(ctx context.Context, p *process, j *job) (delays []time.Duration, err error) {
	ctx, release := p.whileRunning(ctx)
	defer release()
	if err := p.submit(ctx, p, j); err != nil {
		return nil, err
	}
	bids := j.data.Count(dataset.Bids)
	first, began := bids-liveSpan*liveRate, time.Now()
	due := func(n int64) time.Time { return began.Add(time.Duration(n) * time.Second / liveRate) }
	limited, cancel := context.WithDeadlineCause(ctx, due(bids).Add(patience), errUnequal)
	defer cancel()
	group, running := errgroup.WithContext(limited)
	group.Go(func() error {
		in := &input{topic: j.Topic(dataset.Bids), Encoder: dataset.Encoder{Data: j.data, Source: dataset.Bids, Format: j.Format}}
		return b.write(running, in, func(n int64) { time.Sleep(time.Until(due(n))) })
	})
	group.Go(func() error {
		select {
		case <-time.After(time.Until(due(first - livePinned*liveRate))):
			return pin(running, p.cmd.Process.Pid, j.engineCPUs)
		case <-running.Done():
			return nil
		}
	})
	group.Go(func() error {
		return readLive(running, j, func(n int64, at time.Time) {
			if n >= first {
				delays = append(delays, at.Sub(due(n)))
			}
		})
	})
	if err := group.Wait(); err != nil {
		return nil, cmp.Or(context.Cause(limited), err)
	}
	slices.Sort(delays)
	return delays, nil
}

// readLive tells when the result of each bid arrives, until the sink has as many rows as it should.
func readLive(ctx context.Context, j *job, arrived func(bid int64, at time.Time)) error {
	client, err := connect(j.Kafka, kgo.ConsumeTopics(j.ID), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return err
	}
	defer client.Close()
	sink := digest.NewSink(j.Layout)
	var json jx.Decoder
	for sink.Rows < j.want.Rows {
		fetches := client.PollFetches(ctx)
		at := time.Now()
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			if err := sink.Apply(record.Key, record.Value); err != nil {
				return err
			}
			json.ResetBytes(record.Value)
			fields, err := json.ObjIter()
			if err != nil || !fields.Next() {
				return fmt.Errorf("%w: %q", errUnequal, record.Value)
			}
			id, err := json.Int64() // The first column is the bid's number.
			if err != nil {
				return err
			}
			arrived(id, at)
		}
	}
	if sink.Digest != j.want {
		return fmt.Errorf("%w: %v in place of %v", errUnequal, sink.Digest, j.want)
	}
	return nil
}
