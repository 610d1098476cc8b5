package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// AuxClient does a worker's writes that are no part of any transaction. It is safe to share.
type AuxClient struct {
	client *kgo.Client
	admin  *kadm.Client
	// router is for the requests that tasks wait for.
	router *router
}

// NewAuxClient connects on first use.
func NewAuxClient(settings Settings) (*AuxClient, error) {
	client, err := settings.NewClient(kgo.ProducerLinger(20*time.Millisecond), kgo.MaxBufferedBytes(8<<20))
	if err != nil {
		return nil, err
	}
	router, err := newRouter(settings)
	if err != nil {
		client.Close()
		return nil, err
	}
	return &AuxClient{client, kadm.NewClient(client), router}, nil
}

// Close waits a moment for log records that are on their way.
func (c *AuxClient) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.client.Flush(ctx)
	c.client.Close()
	c.router.close()
}

// Log writes a record without waiting, and keeps value. failed is called if it is lost.
func (c *AuxClient) Log(topic string, value []byte, failed func(error)) {
	c.client.TryProduce(context.Background(), &kgo.Record{Topic: topic, Value: value}, func(_ *kgo.Record, err error) {
		if err != nil {
			failed(err)
		}
	})
}

// Mirror commits offsets for a consumer group that has no members.
func (c *AuxClient) Mirror(ctx context.Context, group string, offsets map[record.Partition]int64) error {
	return c.admin.CommitAllOffsets(ctx, group, adminOffsets(offsets))
}

// Trim deletes the records before the offsets.
func (c *AuxClient) Trim(ctx context.Context, offsets map[record.Partition]int64) error {
	responses, err := c.admin.DeleteRecords(ctx, adminOffsets(offsets))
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
