package kafka

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// A broker that stops answering holds a poller up for this long. Its partitions are then asked for beside the pollers.
const watchTimeout = 5 * time.Second

var errSilent = errors.New("the broker of a partition that must be read in step with this one does not answer")

// watch lists the ends that the cursors with new records want. With an error, it has only some.
func (f *Fetcher) watch(fetches []*partitionFetch) (record.Ends, error) {
	var watched []record.Partition
	for _, a := range fetches {
		for _, c := range a.cursors {
			if len(a.batches) > 0 {
				watched = append(watched, c.cfg.Watch...)
			}
		}
	}
	if len(watched) == 0 {
		return nil, nil
	}
	f.mu.Lock()
	wanted := len(watched)
	watched = slices.DeleteFunc(watched, func(p record.Partition) bool { return f.silent[p] })
	f.mu.Unlock()
	skipped := len(watched) < wanted
	ends, unanswered, err := f.listWatched(watched)
	if len(unanswered) > 0 {
		f.setSilent(unanswered, true)
		f.running.Go(func() { f.awaitAnswers(unanswered) })
	}
	if skipped && err == nil {
		err = errSilent
	}
	return ends, err
}

// listWatched also returns the partitions that it had no end for when the time ran out.
func (f *Fetcher) listWatched(watched []record.Partition) (ends record.Ends, unanswered []record.Partition, err error) {
	ctx, cancel := context.WithTimeout(f.ctx, watchTimeout)
	defer cancel()
	ends, err = listOffsets(ctx, f.active, watched, atEnd, readCommitted)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		unanswered = slices.DeleteFunc(slices.Clone(watched), func(p record.Partition) bool { _, listed := ends[p]; return listed })
	}
	return ends, unanswered, err
}

// awaitAnswers gives silent partitions back to the pollers as they answer in time again, if only with an error.
func (f *Fetcher) awaitAnswers(silent []record.Partition) {
	for len(silent) > 0 {
		_, unanswered, _ := f.listWatched(silent)
		f.setSilent(slices.DeleteFunc(silent, func(p record.Partition) bool { return slices.Contains(unanswered, p) }), false)
		silent = unanswered
	}
}

func (f *Fetcher) setSilent(partitions []record.Partition, silent bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range partitions {
		if silent {
			f.silent[p] = true
		} else {
			delete(f.silent, p)
		}
	}
}
