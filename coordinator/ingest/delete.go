package ingest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/plan"
)

// Records returns what an INSERT ... VALUES or a DELETE writes, starting with a record for each row of its batch.
//
// Compaction removes a record only for a later one with the same key bytes in the same partition. So a DELETE
// reads the topic, and also writes a tombstone in each other partition and spelling that holds one of its rows.
func (s *Service) Records(ctx context.Context, w *Writer, insert *plan.Insert) ([]kafka.TopicRecord, error) {
	records, err := w.Encode(insert.Batch)
	if err != nil || !insert.Deletes || len(records) == 0 {
		return records, err
	}
	rows, err := s.findRows(ctx, w.topic, insert)
	if err != nil {
		return nil, fmt.Errorf("looking for the rows in topic %s: %w", w.topic.Name, err)
	}
	for i := range records {
		delete(rows, placeOf(&records[i]))
	}
	// They are earlier than the first tombstones, so that the next INSERT, which goes where those do, wins.
	when := records[0].Timestamp.Add(-time.Millisecond)
	for at, row := range rows {
		records = append(records, kafka.TopicRecord{Key: []byte(at.key), Partition: at.partition, Headers: row, Timestamp: when})
	}
	return records, nil
}

// place is what compaction tells records apart by.
type place struct {
	partition int32
	key       string
}

func placeOf(r *kafka.TopicRecord) place { return place{r.Partition, string(r.Key)} }

// findRows returns the places whose last record is a row with one of a DELETE's keys, and the header, if any, that names that key's schema.
func (s *Service) findRows(ctx context.Context, topic *kafka.Topic, insert *plan.Insert) (map[place][]kafka.TopicHeader, error) {
	decoder, err := format.NewDecoder(insert.Topic.Key, s.Registry)
	if err != nil {
		return nil, err
	}
	columns := vector.NewColumns(types.Of(types.FieldsFromProto(insert.Topic.Key.Columns)))
	wanted := map[string]bool{}
	for _, row := range insert.Batch.Sel {
		wanted[string(rowcodec.Append(nil, insert.Batch.Columns[:len(columns)], int(row)))] = true
	}
	start, end, err := s.Kafka.OffsetRange(ctx, topic)
	if err != nil {
		return nil, err
	}
	rows := map[place][]kafka.TopicHeader{}
	var key []byte
	return rows, s.Settings.ReadRange(ctx, topic.Name, start, end, func(r *kafka.TopicRecord) error {
		if r.Key == nil {
			return nil
		}
		headers := slices.DeleteFunc(r.Headers, func(h kafka.TopicHeader) bool { return h.Key != string(format.KeySchemaHeader) })
		for _, column := range columns {
			column.Reset(1)
		}
		if err := format.KeySchemaHeader.Decode(decoder, vector.PackHeaders(headers), r.Key, columns, 0); errors.Is(err, registry.ErrUnavailable) {
			return err
		} else if err != nil {
			return nil //nolint:nilerr // A record whose key cannot be read is no row of the table.
		}
		switch key = rowcodec.Append(key[:0], columns, 0); {
		case !wanted[string(key)]:
		case r.Value == nil:
			delete(rows, placeOf(r))
		default:
			for i := range headers {
				headers[i].Value = bytes.Clone(headers[i].Value) // A view would keep the whole fetch in memory.
			}
			rows[placeOf(r)] = headers
		}
		return nil
	})
}
