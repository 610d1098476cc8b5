package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// A broker that stops answering holds a poller up for this long. Its partitions are then asked for beside the pollers.
const watchTimeout = 5 * time.Second

var errSilent = errors.New("the broker of a partition that must be read in step with this one does not answer")

// watch lists the ends that the cursors with new records want. With an error, it has only some.
func (f *Fetcher) watch(broker int32, fetches []*partitionFetch) (record.Ends, error) {
	// Many cursors want the same.
	distinct := map[record.Partition]struct{}{}
	for _, a := range fetches {
		if len(a.batches) == 0 {
			continue
		}
		for _, c := range slices.Concat(a.cursors, a.riders) {
			for _, p := range c.cfg.Watch {
				distinct[p] = struct{}{}
			}
		}
	}
	watched := slices.Collect(maps.Keys(distinct))
	if len(watched) == 0 {
		return nil, nil
	}
	f.mu.Lock()
	wanted := len(watched)
	watched = slices.DeleteFunc(watched, func(p record.Partition) bool { return f.silent[p] })
	f.mu.Unlock()
	skipped := len(watched) < wanted
	described := make(chan metadata, 1)
	go func() { described <- f.describeAt(broker, watched) }()
	ends, used, unanswered, err := f.listWatched(watched)
	topics := <-described
	if f.noteElections(used, topics) && len(unanswered) == 0 {
		// Some of those ends may be a deposed leader's.
		ends, _, unanswered, err = f.listWatched(watched)
	}
	if ends != nil {
		countPartitions(ends, used, topics)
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

// countPartitions adds to ends how many the described topics have.
func countPartitions(ends record.Ends, used, topics metadata) {
	for name, topic := range topics {
		// A topic that does not exist has none, but one broker's word is not enough for that. Any other error says nothing.
		if topic.ErrorCode == 0 || isUnknown(topic) && isUnknown(used[name]) {
			ends[record.PartitionCount(name)] = int64(len(topic.Partitions))
		}
	}
}

// describeAt asks the broker that has just answered for the watched topics' partitions and leaders.
// Without an answer readers go on with those that they know, as they would if the topics had not changed.
func (f *Fetcher) describeAt(broker int32, watched []record.Partition) metadata {
	if len(watched) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(f.ctx, watchTimeout)
	defer cancel()
	topics := metadata{}
	if response, err := metadataRequest(topicsOf(watched)).RequestWith(ctx, f.router.broker(broker)); err == nil {
		topics.add(response)
	}
	return topics
}

// noteElections updates the watched topics, and reports whether any is newer than in used.
func (f *Fetcher) noteElections(used, topics metadata) (changed bool) {
	for name, topic := range topics {
		if known := used[name]; known != nil {
			if merged := newer(known, topic); merged != known {
				f.watchedTopics.Store(name, merged)
				changed = true
			}
		}
	}
	return changed
}

// leadersOf describes watched topics. It asks Kafka only if one is not known.
func (f *Fetcher) leadersOf(ctx context.Context, names []string) (metadata, error) {
	topics := metadata{}
	for _, name := range names {
		stored, _ := f.watchedTopics.Load(name)
		if topics[name], _ = stored.(*kmsg.MetadataResponseTopic); topics[name] == nil {
			described, err := f.router.describe(ctx, names...)
			for name, topic := range described {
				f.watchedTopics.Store(name, topic)
			}
			return described, err
		}
	}
	return topics, nil
}

// listWatched also returns the leaders that it asked, and the partitions that it had no end for when the time ran out.
func (f *Fetcher) listWatched(watched []record.Partition) (ends record.Ends, topics metadata, unanswered []record.Partition, err error) {
	ctx, cancel := context.WithTimeout(f.ctx, watchTimeout)
	defer cancel()
	names := topicsOf(watched)
	topics, err = f.leadersOf(ctx, names)
	if err == nil {
		ends, err = f.router.listOffsets(ctx, topics, watched, atEnd, readCommitted)
	}
	if err != nil {
		for _, name := range names {
			f.watchedTopics.Delete(name)
		}
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		unanswered = slices.DeleteFunc(slices.Clone(watched), func(p record.Partition) bool { _, listed := ends[p]; return listed })
	}
	return ends, topics, unanswered, err
}

// awaitAnswers gives silent partitions back to the pollers as they answer in time again, if only with an error.
func (f *Fetcher) awaitAnswers(silent []record.Partition) {
	for len(silent) > 0 {
		_, _, unanswered, _ := f.listWatched(silent)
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
