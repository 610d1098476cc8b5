package coordinator

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A response of PRINT holds about printBytes, of which each row takes printRowBytes beside its record.
const printBytes, printRowBytes = 256 << 10, 100

// print shows a topic's committed records, guessing their formats.
func (c *Coordinator) print(ctx context.Context, s *syntax.Print, send sender) error {
	client, err := c.openPrint(ctx, s)
	if err != nil {
		return err
	}
	defer client.Close()
	header := &pb.QueryHeader{Push: true, Columns: []*pb.Field{
		{Name: "ROWTIME", Type: types.Timestamp.Proto()}, countColumn("PARTITION"), countColumn("OFFSET"),
		textColumn("KEY"), textColumn("VALUE"), textColumn("KEY_FORMAT"), textColumn("VALUE_FORMAT"),
	}}
	wanted := int64(-1)
	if s.Limit != nil {
		wanted, header.Limit = s.Limit.Count, &s.Limit.Count
	}
	if err := send(&pb.QueryResponse{Header: header}); err != nil {
		return err
	}
	for seen := int64(0); wanted != 0; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		var rows []*pb.Row
		size := 0
		for records := fetches.RecordIter(); !records.Done() && wanted != 0; seen++ {
			if record := records.Next(); seen%s.Interval == 0 {
				rows, size = append(rows, c.printRow(ctx, record)), size+len(record.Key)+len(record.Value)+printRowBytes
				wanted--
			}
			if len(rows) > 0 && (size > printBytes || records.Done() || wanted == 0) {
				if err := send(&pb.QueryResponse{Rows: rows}); err != nil {
					return err
				}
				rows, size = nil, 0
			}
		}
	}
	return nil
}

func (c *Coordinator) openPrint(ctx context.Context, s *syntax.Print) (*kgo.Client, error) {
	topic, err := c.kafka.Topic(ctx, s.Topic.Value)
	if err != nil {
		return nil, err
	}
	if topic == nil {
		topics, _ := c.kafka.Topics(ctx)
		return nil, syntax.Errorf(s.Topic, "topic %s does not exist", s.Topic.Value).SuggestNearest(s.Topic.Value, topicNames(topics))
	}
	offsets, err := c.startOffsets(ctx, topic, !s.FromBeginning)
	if err != nil {
		return nil, err
	}
	start := map[int32]kgo.Offset{}
	for partition, offset := range offsets {
		start[int32(partition)] = kgo.NewOffset().At(offset)
	}
	return c.config.Kafka.NewClient(
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic.Name: start}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxBytes(1<<20))
}

func topicNames(topics []kafka.Topic) []string {
	var names []string
	for _, topic := range topics {
		names = append(names, topic.Name)
	}
	return names
}

func (c *Coordinator) printRow(ctx context.Context, record *kgo.Record) *pb.Row {
	guess := func(data []byte) (shown, formats *pb.Value) {
		if data == nil {
			return null(), null()
		}
		guessed, names := format.Guess(ctx, c.config.Registry, data)
		return text(guessed), text(strings.Join(names, " or "))
	}
	key, keyFormats := guess(record.Key)
	value, valueFormats := guess(record.Value)
	when := &pb.Value{Kind: &pb.Value_Timestamp{Timestamp: string(sqlvalue.AppendTimestamp(nil, record.Timestamp.UnixMilli()))}}
	return &pb.Row{Values: []*pb.Value{when, count(int64(record.Partition)), count(record.Offset), key, value, keyFormats, valueFormats}}
}
