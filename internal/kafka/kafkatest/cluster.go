package kafkatest

import (
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Sick is the broker of a Cluster that can hang or be deposed.
const Sick = 2

// Cluster is three embedded brokers, one of which can misbehave as Apache Kafka's do.
type Cluster struct {
	*kfake.Cluster
	t testing.TB
	// Addresses are by broker id.
	Addresses []string

	mu   sync.Mutex
	hung bool
	// past is set once Sick is deposed. While unnoticed is, the other brokers give its metadata too.
	past      *snapshot
	unnoticed bool
	// shrunk, if set, is the metadata that every broker gives.
	shrunk     *snapshot
	sickWrites int
}

// snapshot is what Sick knew when it lost the controller.
type snapshot struct {
	metadata *kmsg.MetadataResponse
	logs     map[logID]kmsg.FetchResponseTopicPartition
}

// logID has a topic's name or its id, as a request does.
type logID struct {
	name      string
	id        [16]byte
	partition int32
}

// keptListener stays open when its broker leaves the cluster.
type keptListener struct{ net.Listener }

func (keptListener) Close() error { return nil }

// NewCluster starts one that stops when the test ends.
func NewCluster(t testing.TB, options ...kfake.Opt) *Cluster {
	embedded, err := kfake.NewCluster(append(options, kfake.NumBrokers(3), kfake.ListenFn(func(network, address string) (net.Listener, error) {
		listener, err := net.Listen(network, address)
		if err == nil {
			t.Cleanup(func() { listener.Close() })
		}
		return keptListener{listener}, err
	}))...)
	require.NoError(t, err)
	t.Cleanup(embedded.Close)
	c := &Cluster{Cluster: embedded, t: t, Addresses: embedded.ListenAddrs()}
	embedded.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		embedded.KeepControl()
		response, handled := c.answer(request)
		return response, nil, handled
	})
	return c
}

// leadAll is LeadAll, and returns what Sick then knows.
func (c *Cluster) leadAll() *kmsg.MetadataResponse {
	client := connect(c.t, c.Addresses)
	defer client.Close()
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(c.t.Context(), client)
	require.NoError(c.t, err)
	for _, topic := range metadata.Topics {
		for _, p := range topic.Partitions {
			if p.Leader != Sick {
				require.NoError(c.t, c.MoveTopicPartition(*topic.Topic, p.Partition, Sick))
			}
		}
	}
	metadata, err = kmsg.NewPtrMetadataRequest().RequestWith(c.t.Context(), client)
	require.NoError(c.t, err)
	return metadata
}

// LeadAll makes Sick the leader of every partition.
func (c *Cluster) LeadAll() { c.leadAll() }

// Hang has Sick accept connections and answer nothing. It stays in the cluster until Drop.
func (c *Cluster) Hang() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hung = true
}

// Drop takes Sick out of the cluster, and gives its partitions to the others.
func (c *Cluster) Drop() { require.NoError(c.t, c.RemoveNode(Sick)) }

// Depose is Freeze and then Drop.
func (c *Cluster) Depose() {
	c.Freeze()
	c.Drop()
}

// Freeze has Sick go on answering as the leader of every partition, with the records that they have now.
func (c *Cluster) Freeze() {
	past := &snapshot{metadata: c.leadAll(), logs: map[logID]kmsg.FetchResponseTopicPartition{}}
	client := connect(c.t, c.Addresses)
	defer client.Close()
	for _, topic := range past.metadata.Topics {
		for _, p := range topic.Partitions {
			partition := kmsg.NewFetchRequestTopicPartition()
			partition.Partition, partition.PartitionMaxBytes = p.Partition, 1<<20
			partition.FetchOffset = c.PartitionInfo(*topic.Topic, p.Partition).LogStartOffset
			request := kmsg.NewPtrFetchRequest()
			request.IsolationLevel = 1
			request.Topics = []kmsg.FetchRequestTopic{{Topic: *topic.Topic, TopicID: topic.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
			response, err := request.RequestWith(c.t.Context(), client.Broker(Sick))
			require.NoError(c.t, err)
			log := response.Topics[0].Partitions[0]
			past.logs[logID{name: *topic.Topic, partition: p.Partition}], past.logs[logID{id: topic.TopicID, partition: p.Partition}] = log, log
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.past = past
}

// Mislead has every broker give the deposed one's metadata, until somebody has tried to write to that.
func (c *Cluster) Mislead() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unnoticed = true
}

// SickWrites counts the produce requests that Sick has been sent.
func (c *Cluster) SickWrites() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sickWrites
}

// ShrinkISRs has every partition described from now on with a replica that is out of sync.
func (c *Cluster) ShrinkISRs() {
	metadata := c.leadAll()
	for _, topic := range metadata.Topics {
		for i := range topic.Partitions {
			topic.Partitions[i].Replicas, topic.Partitions[i].ISR = []int32{Sick, 0}, []int32{Sick}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shrunk = &snapshot{metadata: metadata}
}

func (c *Cluster) answer(request kmsg.Request) (_ kmsg.Response, handled bool) {
	c.mu.Lock()
	sick, hung, past := c.CurrentNode() == Sick, c.hung, c.past
	if sick && request.Key() == kmsg.Produce.Int16() {
		c.unnoticed, c.sickWrites = false, c.sickWrites+1
	}
	unnoticed, shrunk := c.unnoticed, c.shrunk
	c.mu.Unlock()
	if asked, ok := request.(*kmsg.MetadataRequest); ok && shrunk != nil {
		return shrunk.describe(asked), true
	}
	if asked, ok := request.(*kmsg.MetadataRequest); ok && past != nil && (sick || unnoticed) {
		return past.describe(asked), true
	}
	if !sick || past == nil {
		return nil, sick && hung
	}
	switch asked := request.(type) {
	case *kmsg.ListOffsetsRequest:
		return past.listOffsets(asked), true
	case *kmsg.FetchRequest:
		c.SleepControl(func() { time.Sleep(10 * time.Millisecond) })
		return past.fetch(asked), true
	case *kmsg.ProduceRequest:
		return refuse(asked, kerr.RequestTimedOut), true
	}
	return nil, false
}

func (s *snapshot) describe(request *kmsg.MetadataRequest) kmsg.Response {
	response := *s.metadata
	response.Version = request.Version
	response.Topics = slices.DeleteFunc(slices.Clone(response.Topics), func(topic kmsg.MetadataResponseTopic) bool {
		return !slices.ContainsFunc(request.Topics, func(asked kmsg.MetadataRequestTopic) bool { return asked.Topic != nil && *asked.Topic == *topic.Topic })
	})
	return &response
}

func (s *snapshot) listOffsets(request *kmsg.ListOffsetsRequest) kmsg.Response {
	response := &kmsg.ListOffsetsResponse{Version: request.Version}
	for _, topic := range request.Topics {
		answers := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			log := s.logs[logID{name: topic.Topic, partition: p.Partition}]
			offsets := map[int64]int64{-1: log.HighWatermark, -2: log.LogStartOffset}
			answers.Partitions = append(answers.Partitions, kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, Offset: offsets[p.Timestamp]})
		}
		response.Topics = append(response.Topics, answers)
	}
	return response
}

func (s *snapshot) fetch(request *kmsg.FetchRequest) kmsg.Response {
	response := &kmsg.FetchResponse{Version: request.Version}
	for _, topic := range request.Topics {
		answers := kmsg.FetchResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		for _, p := range topic.Partitions {
			answers.Partitions = append(answers.Partitions, s.logs[logID{topic.Topic, topic.TopicID, p.Partition}])
		}
		response.Topics = append(response.Topics, answers)
	}
	return response
}

// refuse answers each partition of a request with an error.
func refuse(request *kmsg.ProduceRequest, err *kerr.Error) kmsg.Response {
	response := &kmsg.ProduceResponse{Version: request.Version}
	for _, topic := range request.Topics {
		answers := kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		for _, p := range topic.Partitions {
			answers.Partitions = append(answers.Partitions, kmsg.ProduceResponseTopicPartition{Partition: p.Partition, ErrorCode: err.Code})
		}
		response.Topics = append(response.Topics, answers)
	}
	return response
}
