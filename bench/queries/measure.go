package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"
)

// cpu is seconds of CPU, or cores.
type cpu struct{ server, client float64 }

type outcome struct {
	operations int
	elapsed    time.Duration
	used       cpu
	latencies  []time.Duration
}

func (o outcome) rate() float64 { return float64(o.operations) / o.elapsed.Seconds() }

// String gives the columns of the table.
func (o outcome) String() string {
	slices.Sort(o.latencies)
	percentile := func(p int) string {
		if len(o.latencies) == 0 {
			return ""
		}
		return fmt.Sprintf("%.2f ms", o.latencies[len(o.latencies)*p/100].Seconds()*1e3)
	}
	micros := 1e6 / float64(o.operations)
	return fmt.Sprintf("%.0f/s | %s | %s | %.2f µs | %.2f µs", o.rate(), percentile(50), percentile(99), o.used.server*micros, o.used.client*micros)
}

// tally collects what concurrent operations report.
type tally struct {
	mu sync.Mutex
	outcome
}

func (t *tally) add(operations int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.operations += operations
}

func (t *tally) addOneSince(start time.Time) {
	latency := time.Since(start)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.operations, t.latencies = t.operations+1, append(t.latencies, latency)
}

func (t *tally) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.operations
}

func (b *bench) cpu() (cpu, error) {
	server, serverErr := cpuSeconds(b.server.process.Process.Pid)
	client, clientErr := cpuSeconds(os.Getpid())
	return cpu{server, client}, errors.Join(serverErr, clientErr)
}

// measure times work, which is told when to stop starting operations.
func (b *bench) measure(ctx context.Context, t *tally, work func(end time.Time) error) (outcome, error) {
	finishProfiles, err := b.startProfiles(ctx)
	if err != nil {
		return outcome{}, err
	}
	before, beforeErr := b.cpu()
	start := time.Now()
	err = work(start.Add(b.span))
	elapsed := time.Since(start)
	after, afterErr := b.cpu()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.elapsed, t.used = elapsed, cpu{
		after.server - before.server - b.background.server*elapsed.Seconds(),
		after.client - before.client - b.background.client*elapsed.Seconds(),
	}
	return t.outcome, errors.Join(err, beforeErr, afterErr, finishProfiles())
}

func (b *bench) measureBackground(ctx context.Context) error {
	// The first seconds still pay for filling the table.
	if err := sleepUntil(ctx, time.Now().Add(b.span/2)); err != nil {
		return err
	}
	o, err := b.measure(ctx, &tally{}, func(end time.Time) error { return sleepUntil(ctx, end.Add(-b.span/2)) })
	b.background = cpu{o.used.server / o.elapsed.Seconds(), o.used.client / o.elapsed.Seconds()}
	return err
}

func sleepUntil(ctx context.Context, end time.Time) error {
	select {
	case <-time.After(time.Until(end)):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
