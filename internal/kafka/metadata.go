package kafka

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// brokersAsked is enough for the others to outvote one that is out of date.
	brokersAsked = 3
	// Once one broker has answered, the others have this long.
	answerGrace     = 250 * time.Millisecond
	metadataTimeout = 10 * time.Second
)

var errNoBrokers = errors.New("the cluster lists no brokers")

// reply is what one broker has answered.
type reply[R kmsg.Response] struct {
	address  string
	response R
	err      error
}

// askEach sends a request to each address at once. It returns at least one answer, or else an error.
func askEach[R kmsg.Response](ctx context.Context, r *router, addresses []string, request func() kmsg.Request) (answered []reply[R], err error) {
	replies := make(chan reply[R], len(addresses))
	for _, address := range addresses {
		go func() {
			// To cancel a request closes its connection, so that a distant broker would never be heard.
			ctx, cancel := context.WithTimeout(r.ctx, metadataTimeout)
			defer cancel()
			response, err := r.send(ctx, connection{address: address}, request())
			typed, _ := response.(R)
			replies <- reply[R]{address, typed, err}
		}()
	}
	var grace <-chan time.Time
	for range addresses {
		select {
		case next := <-replies:
			if next.err != nil {
				err = next.err
			} else if answered = append(answered, next); grace == nil {
				grace = time.After(answerGrace)
			}
		case <-grace:
			return answered, nil
		case <-ctx.Done():
			return nil, cmp.Or[error](err, &requestError{ctx.Err()})
		}
	}
	if len(answered) == 0 {
		return nil, cmp.Or[error](err, &requestError{errNoBrokers})
	}
	return answered, nil
}

// sample returns the addresses of a few live brokers. If none is known, it asks the seeds for them.
func (r *router) sample(ctx context.Context) (addresses []string, err error) {
	if len(r.liveBrokers()) == 0 {
		all := slices.Concat(r.seeds, r.knownAddresses())
		slices.Sort(all)
		replies, err := askEach[*kmsg.MetadataResponse](ctx, r, slices.Compact(all), func() kmsg.Request { return metadataRequest(nil) })
		if err != nil {
			return nil, err
		}
		r.noteBrokers(replies)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, i := range rand.Perm(len(r.live))[:min(len(r.live), brokersAsked)] {
		addresses = append(addresses, r.addresses[r.live[i]])
	}
	return addresses, nil
}

// askSome is askEach for a few live brokers. If none answers, the next call starts again from the seeds.
func askSome[R kmsg.Response](ctx context.Context, r *router, request func() kmsg.Request) ([]reply[R], error) {
	addresses, err := r.sample(ctx)
	if err != nil {
		return nil, err
	}
	replies, err := askEach[R](ctx, r, addresses, request)
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		r.forgetBrokers()
	}
	return replies, err
}

// forgetBrokers has the next request find out which are live.
func (r *router) forgetBrokers() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.live = nil
}

// anyBroker returns a live one that has just answered: the controller if that has, as a cluster with ZooKeeper
// changes topics only there. With KRaft every broker passes changes on, and each names any as the controller.
func (r *router) anyBroker(ctx context.Context) (to, controller broker, err error) {
	replies, err := askSome[*kmsg.MetadataResponse](ctx, r, func() kmsg.Request { return metadataRequest(nil) })
	if err != nil {
		return to, controller, err
	}
	replies = r.noteBrokers(replies)
	to, controller = r.broker(noLeader), r.broker(replies[0].response.ControllerID)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, reply := range replies {
		for _, id := range r.live {
			if r.addresses[id] == reply.address && (to.id == noLeader || id == controller.id) {
				to.id = id
			}
		}
	}
	return to, controller, nil
}

func metadataRequest(topics []string) *kmsg.MetadataRequest {
	request := kmsg.NewPtrMetadataRequest()
	// Nil would ask for all topics.
	request.Topics = make([]kmsg.MetadataRequestTopic, len(topics))
	for i := range topics {
		request.Topics[i].Topic = &topics[i]
	}
	return request
}

// describe returns the newest that a few brokers know of some topics, and brings the list of live brokers up to date.
func (r *router) describe(ctx context.Context, topics ...string) (metadata, error) {
	topics = slices.Compact(slices.Sorted(slices.Values(topics)))
	return r.mergeAnswers(ctx, func() kmsg.Request { return metadataRequest(topics) })
}

// describeAll is describe for every topic.
func (r *router) describeAll(ctx context.Context) (metadata, error) {
	return r.mergeAnswers(ctx, func() kmsg.Request { return kmsg.NewPtrMetadataRequest() })
}

func (r *router) mergeAnswers(ctx context.Context, request func() kmsg.Request) (metadata, error) {
	replies, err := askSome[*kmsg.MetadataResponse](ctx, r, request)
	if err != nil {
		return nil, err
	}
	merged := metadata{}
	for _, current := range r.noteBrokers(replies) {
		merged.add(current.response)
	}
	return merged, nil
}

// noteBrokers takes those to be live that most replies list, and returns their replies. A broker that
// has lost the controller still lists itself, and the others stop listing it when its partitions move.
func (r *router) noteBrokers(replies []reply[*kmsg.MetadataResponse]) []reply[*kmsg.MetadataResponse] {
	r.mu.Lock()
	defer r.mu.Unlock()
	votes := map[int32]int{}
	for _, reply := range replies {
		for _, b := range reply.response.Brokers {
			votes[b.NodeID]++
			r.addresses[b.NodeID] = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
		}
	}
	listed := slices.Sorted(maps.Keys(votes))
	r.live = slices.DeleteFunc(slices.Clone(listed), func(id int32) bool { return 2*votes[id] <= len(replies) })
	current := slices.DeleteFunc(slices.Clone(replies), func(reply reply[*kmsg.MetadataResponse]) bool {
		return !slices.ContainsFunc(r.live, func(id int32) bool { return r.addresses[id] == reply.address })
	})
	if len(current) == 0 {
		// They are seeds under other names, or nothing tells which of them is right.
		r.live = listed
		return replies
	}
	return current
}
