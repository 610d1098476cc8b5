package query

import (
	"context"
	"strings"

	"github.com/sluice-sql/sluice/coordinator/compile"
	"github.com/sluice-sql/sluice/coordinator/tabular"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A response of PRINT holds about printBytes, of which each row takes printRowBytes beside its record.
const printBytes, printRowBytes = 256 << 10, 100

// printer runs PRINT. It is safe to share.
type printer struct {
	kafka    *kafka.Admin
	settings kafka.Settings
	registry registry.Client
}

func printHeader() *pb.QueryHeader {
	return &pb.QueryHeader{Push: true, Columns: []*pb.Field{
		{Name: "ROWTIME", Type: types.Timestamp.Proto()}, tabular.CountColumn("PARTITION"), tabular.CountColumn("OFFSET"),
		tabular.TextColumn("KEY"), tabular.TextColumn("VALUE"), tabular.TextColumn("KEY_FORMAT"), tabular.TextColumn("VALUE_FORMAT"),
	}}
}

// print shows a topic's committed records, guessing their formats.
func (p *printer) print(ctx context.Context, s *syntax.Print, send sender) error {
	reader, err := p.open(ctx, s)
	if err != nil {
		return err
	}
	defer reader.Close()
	header := printHeader()
	wanted := int64(-1)
	if s.Limit != nil {
		wanted, header.Limit = s.Limit.Count, &s.Limit.Count
	}
	if err := send(&pb.QueryResponse{Header: header}); err != nil {
		return err
	}
	for seen := int64(0); wanted != 0; {
		records, err := reader.Poll(ctx)
		if err != nil {
			return err
		}
		var rows []*pb.Row
		size := 0
		for i := 0; i < len(records) && wanted != 0; i, seen = i+1, seen+1 {
			if record := records[i]; seen%s.Interval == 0 {
				rows, size = append(rows, p.row(ctx, record)), size+len(record.Key)+len(record.Value)+printRowBytes
				wanted--
			}
			if len(rows) > 0 && (size > printBytes || i == len(records)-1 || wanted == 0) {
				if err := send(&pb.QueryResponse{Rows: rows}); err != nil {
					return err
				}
				rows, size = nil, 0
			}
		}
	}
	return nil
}

func (p *printer) open(ctx context.Context, s *syntax.Print) (*kafka.TopicReader, error) {
	topic, err := compile.NamedTopic(ctx, p.kafka, s.Topic)
	if err != nil {
		return nil, err
	}
	offsets, err := p.kafka.InitialOffsets(ctx, topic, !s.FromBeginning)
	if err != nil {
		return nil, err
	}
	start := map[int32]int64{}
	for partition, offset := range offsets {
		start[int32(partition)] = offset
	}
	return p.settings.NewTopicReader(kafka.TopicRead{Topic: topic.Name, Start: start})
}

func (p *printer) row(ctx context.Context, record *kafka.TopicRecord) *pb.Row {
	guess := func(data []byte, subjectSuffix string, header format.SchemaHeader) (shown, formats *pb.Value) {
		if data == nil {
			return tabular.Null(), tabular.Null()
		}
		origin := format.Origin{Subject: record.Topic + subjectSuffix}
		for _, h := range record.Headers {
			if h.Key == string(header) {
				origin.Header = h.Value
			}
		}
		guessed, names := format.Guess(ctx, p.registry, origin, data)
		return tabular.Text(guessed), tabular.Text(strings.Join(names, " or "))
	}
	key, keyFormats := guess(record.Key, "-key", format.KeySchemaHeader)
	value, valueFormats := guess(record.Value, "-value", format.ValueSchemaHeader)
	when := &pb.Value{Kind: &pb.Value_Timestamp{Timestamp: string(sqlvalue.AppendTimestamp(nil, record.Timestamp.UnixMilli()))}}
	return &pb.Row{Values: []*pb.Value{when, tabular.Count(int64(record.Partition)), tabular.Count(record.Offset), key, value, keyFormats, valueFormats}}
}
