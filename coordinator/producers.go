package coordinator

import (
	"bytes"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/internal/kafka"
)

const (
	// producerIdle is how long a topic's producer is kept after its last use.
	producerIdle = 30 * time.Second
	// producerBuffer bounds the bytes that wait for Kafka, for each topic.
	producerBuffer = 64 << 20
)

// producers lends out one Kafka client for each topic that is being inserted into. A client
// remembers a topic's id and partitions, so a topic that is recreated or grows gets a new one.
type producers struct {
	mu      sync.Mutex
	byTopic map[string]*producer
}

type producer struct {
	*kgo.Client
	topic *kafka.Topic
	users int
	idle  *time.Timer
}

// borrow must be followed by giveBack.
func (ps *producers) borrow(settings kafka.Settings, topic *kafka.Topic) (*producer, error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.byTopic[topic.Name]
	if p == nil || !bytes.Equal(p.topic.ID, topic.ID) || p.topic.Partitions() != topic.Partitions() {
		client, err := settings.NewClient(
			kgo.DefaultProduceTopic(topic.Name), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
			kgo.ProducerBatchMaxBytes(1<<20), kgo.MaxBufferedRecords(1<<17), kgo.MaxBufferedBytes(producerBuffer), kgo.MetadataMinAge(100*time.Millisecond))
		if err != nil {
			return nil, err
		}
		p = &producer{Client: client, topic: topic}
		p.idle = time.AfterFunc(producerIdle, func() { ps.closeIfIdle(p) })
		if ps.byTopic == nil {
			ps.byTopic = map[string]*producer{}
		}
		ps.byTopic[topic.Name] = p
	}
	p.users++
	return p, nil
}

func (ps *producers) giveBack(p *producer) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p.users--
	p.idle.Reset(producerIdle)
}

func (ps *producers) closeIfIdle(p *producer) {
	ps.mu.Lock()
	idle := p.users == 0
	if idle && ps.byTopic[p.topic.Name] == p {
		delete(ps.byTopic, p.topic.Name)
	}
	ps.mu.Unlock()
	if idle {
		p.Close()
	}
}

func (ps *producers) closeAll() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, p := range ps.byTopic {
		p.Close()
	}
	ps.byTopic = nil
}
