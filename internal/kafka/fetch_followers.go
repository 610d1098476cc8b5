package kafka

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-sql/sluice/internal/kafka/record"
)

const (
	// A follower learns that records are committed with its next fetch, which waits up to 500 ms by default.
	// One that has not answered, or has lacked what its leader has, for followerPatience is taken to be sick.
	followerPatience = 1500 * time.Millisecond
	// The leader then serves the records itself for this long.
	followerRest = 30 * time.Second
)

// followers fetches the records for which a leader has referred the client to a replica in its rack (KIP-392).
//
// Only records come from a follower. Where a partition ends, and whether an offset is in it, the leader
// says in every round: a follower's end lags, and stands still for good if it is cut off.
// It belongs to one poller.
type followers struct {
	// behindSince has the partitions whose follower has given nothing though the leader has records, and since when.
	behindSince map[record.Partition]time.Time
	restUntil   time.Time
}

func (r *followers) usable() bool { return time.Now().After(r.restUntil) }

// fetch adds the records to the leader's answers, and returns how long a follower wants no further request.
func (r *followers) fetch(f *Fetcher, fetches []*partitionFetch, partitionBytes int) time.Duration {
	byFollower := map[int32][]*partitionFetch{}
	for _, a := range fetches {
		if a.awaitsFollower() {
			byFollower[a.follower] = append(byFollower[a.follower], a)
		}
	}
	if len(byFollower) == 0 {
		r.behindSince = nil
		return 0
	}
	var requests errgroup.Group
	for id, referred := range byFollower {
		requests.Go(func() error { return f.askFollower(id, referred, partitionBytes) })
	}
	switch err := requests.Wait(); {
	case errors.Is(err, ErrThrottled):
		r.behindSince = nil
		return f.left()
	case err != nil || r.lagging(fetches):
		r.behindSince, r.restUntil = nil, time.Now().Add(followerRest)
	}
	return 0
}

// lagging takes each round's answers, and reports whether some partition has waited too long for its follower.
func (r *followers) lagging(fetches []*partitionFetch) (tooLong bool) {
	behindSince := map[record.Partition]time.Time{}
	for _, a := range fetches {
		if a.awaitsFollower() {
			since := cmp.Or(r.behindSince[a.partition], time.Now())
			behindSince[a.partition], tooLong = since, tooLong || time.Since(since) > followerPatience
		}
	}
	r.behindSince = behindSince
	return tooLong
}

func (a *partitionFetch) awaitsFollower() bool {
	return a.referred() && a.err == nil && a.next == a.offset && a.offset < a.end
}

// askFollower takes a partition's error to mean that there are no records yet. If it lasts, the leader gives its own.
func (f *Fetcher) askFollower(id int32, fetches []*partitionFetch, partitionBytes int) error {
	ctx, cancel := context.WithTimeout(f.ctx, followerPatience)
	defer cancel()
	response, err := broker{f.router, id, forFollowers}.fetch(ctx, fetchRequest(fetches, partitionBytes))
	if err != nil {
		return err
	}
	defer response.body.release()
	if f.note(response.ThrottleMillis); response.ThrottleMillis > 0 {
		return ErrThrottled
	}
	for a, answer := range answers(fetches, response) {
		if answer.ErrorCode == 0 && a.readRecords(answer, response) == nil {
			a.end, a.highWatermark = max(a.end, a.next), max(a.highWatermark, a.next)
		}
	}
	return nil
}
