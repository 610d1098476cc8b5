package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// A broker that stops answering holds a poller up for this long. Its partitions are then asked for beside the pollers.
const watchTimeout = 5 * time.Second

var errSilent = errors.New("the broker of a partition that must be read in step with this one does not answer")

// watch lists the ends that the cursors with new records want. With an error, it has only some.
func (f *Fetcher) watch(broker int32, fetches []*partitionFetch) (record.Ends, error) {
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
	counts := make(chan record.Ends, 1)
	go func() { counts <- f.countPartitions(broker, watched) }()
	ends, unanswered, err := f.listWatched(watched)
	if counted := <-counts; ends != nil {
		maps.Copy(ends, counted)
		endDeleted(ends, watched)
	}
	if len(unanswered) > 0 {
		f.setSilent(unanswered, true)
		f.running.Go(func() { f.awaitAnswers(unanswered) })
	}
	if skipped && err == nil {
		err = errSilent
	}
	return ends, err
}

// endDeleted gives the partitions of deleted topics the end 0, since nothing more can come from them.
func endDeleted(ends record.Ends, watched []record.Partition) {
	for _, p := range watched {
		_, listed := ends[p]
		if count, counted := ends[record.PartitionCount(p.Topic)]; !listed && counted && count == 0 {
			ends[p] = 0
		}
	}
}

// countPartitions asks the broker that has just answered how many partitions the watched topics have now.
// Without an answer readers go on with those that they know, as they would if the topics had not grown.
func (f *Fetcher) countPartitions(broker int32, watched []record.Partition) record.Ends {
	topics := map[string]*kmsg.MetadataResponseTopic{}
	for _, p := range watched {
		topics[p.Topic] = nil
	}
	ctx, cancel := context.WithTimeout(f.ctx, watchTimeout)
	defer cancel()
	if len(topics) == 0 || describe(ctx, f.active.Broker(int(broker)), topics) != nil {
		return nil
	}
	counts := record.Ends{}
	for name, topic := range topics {
		// A topic that does not exist has none. Any other error says nothing.
		if topic != nil && (topic.ErrorCode == 0 || topic.ErrorCode == kerr.UnknownTopicOrPartition.Code) {
			counts[record.PartitionCount(name)] = int64(len(topic.Partitions))
		}
	}
	return counts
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
