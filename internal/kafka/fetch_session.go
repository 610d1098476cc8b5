package kafka

import (
	"errors"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// A broker has room for few sessions, which are not worth their slot for fewer partitions than this.
const minSessionPartitions = 4

// fetchSession lets requests and responses leave out the partitions in which nothing has changed (KIP-227).
// The zero value has none open. It belongs to one goroutine.
type fetchSession struct {
	// epoch is that of the next request. With 0, that names every partition and replaces the session.
	id, epoch  int32
	partitions map[record.Partition]*sessionPartition
	// round counts the requests, and incremental says that the last one named only changes.
	round       uint64
	incremental bool
}

// sessionPartition is what the broker remembers of one.
type sessionPartition struct {
	asked askedFor
	// round is the last in which it was wanted.
	round uint64
	// answered says that the ends are those of the broker's last answer.
	answered           bool
	end, highWatermark int64
}

type askedFor struct {
	topicID [16]byte
	epoch   int32
	offset  int64
	bytes   int
}

// request returns the next one. Call advance or restart after it.
func (s *fetchSession) request(fetches []*partitionFetch, partitionBytes int) *kmsg.FetchRequest {
	for _, a := range fetches {
		if known := s.partitions[a.partition]; known != nil && known.asked.topicID != a.topicID {
			s.restart()
		}
	}
	s.round++
	if s.incremental = s.epoch > 0; !s.incremental {
		if s.id == 0 && len(fetches) < minSessionPartitions {
			s.partitions = nil
			return fetchRequest(fetches, partitionBytes)
		}
		s.partitions = make(map[record.Partition]*sessionPartition, len(fetches))
	}
	var changed []*partitionFetch
	for _, a := range fetches {
		known, wanted := s.partitions[a.partition], askedFor{a.topicID, a.epoch, a.offset, partitionBytes}
		if known == nil {
			known = new(sessionPartition)
			s.partitions[a.partition] = known
		}
		if known.round = s.round; known.asked != wanted {
			known.asked, changed = wanted, append(changed, a)
		}
	}
	request := fetchRequest(changed, partitionBytes)
	request.SessionID, request.SessionEpoch = s.id, s.epoch
	for partition, known := range s.partitions {
		if known.round != s.round {
			forgotten := kmsg.FetchRequestForgottenTopic{Topic: partition.Topic, TopicID: known.asked.topicID, Partitions: []int32{partition.Index}}
			request.ForgottenTopics = append(request.ForgottenTopics, forgotten)
			delete(s.partitions, partition)
		}
	}
	return request
}

// advance takes the session id of a good response. With 0, the broker has no session for the client.
func (s *fetchSession) advance(id int32) {
	if s.id = id; id == 0 {
		s.restart()
	} else {
		s.epoch = s.epoch%math.MaxInt32 + 1
	}
}

func (s *fetchSession) restart() { s.epoch, s.partitions = 0, nil }

// complete remembers the answers that a response had, and gives the partitions that it left out their last ends.
func (s *fetchSession) complete(fetches []*partitionFetch) {
	lost := false
	for _, a := range fetches {
		switch known := s.partitions[a.partition]; {
		case known == nil:
		case !errors.Is(a.err, errUnanswered):
			known.answered, known.end, known.highWatermark = a.err == nil, a.end, a.highWatermark
		case s.incremental && known.answered:
			a.err, a.next, a.end, a.highWatermark = nil, a.offset, known.end, known.highWatermark
		default:
			lost = true
		}
	}
	if lost {
		s.restart()
	}
}

// last returns the request that closes the session.
func (s *fetchSession) last() *kmsg.FetchRequest {
	request := fetchRequest(nil, 0)
	request.SessionID = s.id
	return request
}
