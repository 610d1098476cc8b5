package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// Sideline does a worker's writes that are no part of any transaction. It is safe to share.
type Sideline struct {
	client *kgo.Client
	admin  *kadm.Client
}

// NewSideline connects on first use.
func NewSideline(settings Settings) (*Sideline, error) {
	client, err := settings.NewClient(kgo.ProducerLinger(20*time.Millisecond), kgo.MaxBufferedBytes(8<<20))
	if err != nil {
		return nil, err
	}
	return &Sideline{client, kadm.NewClient(client)}, nil
}

// Close waits a moment for log records that are on their way.
func (s *Sideline) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.client.Flush(ctx)
	s.client.Close()
}

// Log writes a record without waiting, and keeps value. failed is called if it is lost.
func (s *Sideline) Log(topic string, value []byte, failed func(error)) {
	s.client.TryProduce(context.Background(), &kgo.Record{Topic: topic, Value: value}, func(_ *kgo.Record, err error) {
		if err != nil {
			failed(err)
		}
	})
}

// Mirror commits offsets for a consumer group that has no members.
func (s *Sideline) Mirror(ctx context.Context, group string, offsets map[record.Partition]int64) error {
	return s.admin.CommitAllOffsets(ctx, group, adminOffsets(offsets))
}

// Trim deletes the records before the offsets.
func (s *Sideline) Trim(ctx context.Context, offsets map[record.Partition]int64) error {
	responses, err := s.admin.DeleteRecords(ctx, adminOffsets(offsets))
	if err != nil {
		return err
	}
	return responses.Error()
}

func adminOffsets(offsets map[record.Partition]int64) (converted kadm.Offsets) {
	for partition, offset := range offsets {
		converted.AddOffset(partition.Topic, partition.Index, offset, -1)
	}
	return converted
}
