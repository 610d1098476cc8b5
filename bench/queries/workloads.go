package main

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-sql/sluice/client"
)

const (
	callers = 64
	// steadyRate is the fixed rate of lookups, unless that is over half of what an API has reached.
	steadyRate  = 10_000
	pushQueries = 1000
	// tickRate rows a second are shared out among the push queries.
	tickRate = 10_000
	// Paced rows are sent this often.
	producePause = 10 * time.Millisecond
	patience     = 2 * time.Minute
)

// event is a row of each stream. Sent is in microseconds since the epoch.
type event struct {
	ID     int64
	Name   string
	Amount float64
	Sent   int64
}

func newEvent(id int) event {
	return event{int64(id), "account-" + strconv.Itoa(id), float64(rand.IntN(100_000)) / 100, time.Now().UnixMicro()}
}

// api is one way to reach Sluice. Each call decodes all that it is sent, and fails unless that is right.
type api interface {
	fmt.Stringer
	lookUp(ctx context.Context, id int64) error
	// scan returns the number of rows in the table.
	scan(ctx context.Context) (int, error)
	// follow starts a push query for the ticks of one id. The result yields the time at which each was sent.
	follow(ctx context.Context, id int64) (iter.Seq2[int64, error], error)
	// insert returns the number of rows that were acknowledged.
	insert(ctx context.Context, stream string, rows iter.Seq[event]) (int, error)
}

type bench struct {
	settings
	server   *server
	producer *client.Client
	// background is the cores that updating the table takes.
	background cpu
	// current names the measurement in progress.
	current string
	// lookupRates has what each API reached flat out.
	lookupRates map[api]float64
}

// fill returns once the table has every key.
func (b *bench) fill(ctx context.Context) error {
	_, err := sdk{b.producer}.insert(ctx, "updates", func(yield func(event) bool) {
		for id := 0; id < b.keys && yield(newEvent(id)); id++ {
		}
	})
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for rows := 0; err == nil && rows < b.keys; {
		if err = sleepUntil(ctx, time.Now().Add(time.Second)); err == nil {
			rows, err = sdk{b.producer}.scan(ctx)
		}
	}
	return err
}

// produce sends rows with random ids at a steady rate, and returns how many Kafka took.
func (b *bench) produce(ctx context.Context, stop <-chan struct{}, stream string, rate, ids int) (int, error) {
	in, err := b.producer.NewInserter(ctx, stream)
	if err != nil {
		return 0, err
	}
	defer in.Close()
	ticker := time.NewTicker(producePause)
	defer ticker.Stop()
	for start, sent := time.Now(), 0; ; {
		select {
		case <-ticker.C:
		case <-stop:
			return sent, nil
		}
		for due := int(time.Since(start).Seconds() * float64(rate)); sent < due; sent++ {
			e := newEvent(rand.IntN(ids))
			if err := in.Add(e.ID, e.Name, e.Amount, e.Sent); err != nil {
				return sent, err
			}
		}
		if err := in.Flush(); err != nil {
			return sent, err
		}
	}
}

// lookUpWhenDue has the callers look a random key up for each time that next gives, and measures from that time.
func (b *bench) lookUpWhenDue(ctx context.Context, a api, t *tally, next func() (time.Time, bool)) error {
	group, ctx := errgroup.WithContext(ctx)
	for range callers {
		group.Go(func() error {
			for due, more := next(); more; due, more = next() {
				if err := a.lookUp(ctx, rand.Int64N(int64(b.keys))); err != nil {
					return err
				}
				t.addOneSince(due)
			}
			return nil
		})
	}
	return group.Wait()
}

func (b *bench) lookUpFlatOut(ctx context.Context, a api) (outcome, error) {
	var t tally
	o, err := b.measure(ctx, &t, func(end time.Time) error {
		return b.lookUpWhenDue(ctx, a, &t, func() (time.Time, bool) { now := time.Now(); return now, now.Before(end) })
	})
	if b.lookupRates == nil {
		b.lookupRates = map[api]float64{}
	}
	b.lookupRates[a] = o.rate()
	return o, err
}

// lookUpSteadily keeps to its schedule however slow the answers are, so a stall counts against every lookup that it delays.
func (b *bench) lookUpSteadily(ctx context.Context, a api) (outcome, error) {
	rate := float64(steadyRate)
	if reached, known := b.lookupRates[a]; known {
		rate = min(rate, reached/2)
	}
	var t tally
	return b.measure(ctx, &t, func(end time.Time) error {
		schedule := make(chan time.Time, int(rate*b.span.Seconds())+1)
		go func() {
			defer close(schedule)
			for due := time.Now(); due.Before(end); due = due.Add(time.Duration(float64(time.Second) / rate)) {
				time.Sleep(time.Until(due))
				schedule <- due
			}
		}()
		return b.lookUpWhenDue(ctx, a, &t, func() (time.Time, bool) { due, more := <-schedule; return due, more })
	})
}

func (b *bench) scan(ctx context.Context, a api) (outcome, error) {
	var t tally
	return b.measure(ctx, &t, func(end time.Time) error {
		for time.Now().Before(end) {
			rows, err := a.scan(ctx)
			if err != nil {
				return err
			}
			if rows != b.keys {
				return fmt.Errorf("a scan gave %d rows of %d", rows, b.keys)
			}
			t.add(rows)
		}
		return nil
	})
}

// push measures from the making of a row to its arrival, and fails unless every row arrives.
func (b *bench) push(ctx context.Context, a api) (outcome, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var t tally
	var opening errgroup.Group
	opening.SetLimit(callers)
	for id := range int64(pushQueries) {
		opening.Go(func() error {
			ticks, err := a.follow(ctx, id)
			if err != nil {
				return err
			}
			go func() {
				for sent, err := range ticks {
					if err != nil {
						fail(err)
						return
					}
					t.addOneSince(time.UnixMicro(sent))
				}
			}()
			return nil
		})
	}
	if err := opening.Wait(); err != nil {
		return outcome{}, err
	}
	return b.measure(ctx, &t, func(end time.Time) error {
		ticking, stop := context.WithDeadline(ctx, end)
		defer stop()
		sent, err := b.produce(ctx, ticking.Done(), "ticks", tickRate, pushQueries)
		for err == nil && t.count() != sent {
			if time.Since(end) > patience {
				return fmt.Errorf("%d rows arrived of %d", t.count(), sent)
			}
			err = sleepUntil(ctx, time.Now().Add(producePause))
		}
		return err
	})
}

func (b *bench) insert(ctx context.Context, a api) (outcome, error) {
	var t tally
	return b.measure(ctx, &t, func(end time.Time) error {
		sent := 0
		written, err := a.insert(ctx, "bulk", func(yield func(event) bool) {
			for e := newEvent(0); e.Sent < end.UnixMicro() && yield(e); e = newEvent(sent) {
				sent++
			}
		})
		if t.add(written); err == nil && written != sent {
			return fmt.Errorf("%d rows were acknowledged of %d", written, sent)
		}
		return err
	})
}
