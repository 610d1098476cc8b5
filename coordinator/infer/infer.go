// Package infer proposes CREATE statements for a sample of a topic's records.
//
// It lists definitions from the most useful to the plainest, which is raw bytes. It compiles each and reads the
// whole sample with the decoders that a query would use, and proposes the first that finds no bad record.
package infer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Record is one record of a sample.
type Record struct {
	record.Record
	Partition int32
}

// Sample is some of a topic's records, at least one of which has a value.
type Sample struct {
	Topic     string
	Compacted bool
	Records   []Record
}

// Inference is for one goroutine.
type Inference struct {
	// Registry is nil if there is none.
	Registry registry.Client
	// Compile returns the source that a CREATE statement would define, and changes nothing.
	Compile func(sql string) (*pb.Source, error)
	// Taken reports whether a stream or table has the name.
	Taken func(name string) bool

	// Notes tell what the statements leave out, and why they are not more specific.
	Notes []string
	names []string
}

// Statements returns one CREATE statement for each type of record in the sample.
func (in *Inference) Statements(ctx context.Context, sample Sample) ([]string, error) {
	groups, err := in.groupByType(ctx, sample)
	if err != nil {
		return nil, err
	}
	var statements []string
	for _, g := range groups {
		statement, err := in.define(ctx, sample, g)
		if err != nil {
			return nil, err
		}
		statements = append(statements, statement)
	}
	return statements, nil
}

func (in *Inference) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(in.Notes, text) {
		in.Notes = append(in.Notes, text)
	}
}

// group is the records of one type, and the tombstones, which have none.
type group struct {
	// recordType is empty if the group is the whole sample.
	recordType string
	records    []Record
}

func (in *Inference) groupByType(ctx context.Context, sample Sample) ([]group, error) {
	whole := []group{{records: sample.Records}}
	identifier := format.NewIdentifier(in.Registry, sample.Topic+"-value", format.ValueSchemaHeader)
	var groups []group
	var tombstones []Record
	var common pb.Format
	for _, r := range sample.Records {
		if r.Value == nil {
			tombstones = append(tombstones, r)
			continue
		}
		identity, err := identifier.Identify(ctx, r.Headers, r.Value)
		if identity == nil || identity.RecordType == "" || identity.Type.Kind != types.KindStruct || len(groups) > 0 && identity.Format != common {
			return whole, err
		}
		i := slices.IndexFunc(groups, func(g group) bool { return g.recordType == identity.RecordType })
		if i < 0 {
			i, groups = len(groups), append(groups, group{recordType: identity.RecordType})
		}
		common, groups[i].records = identity.Format, append(groups[i].records, r)
	}
	if len(groups) == 1 {
		return whole, nil
	}
	for i := range groups {
		groups[i].records = append(groups[i].records, tombstones...)
	}
	slices.SortFunc(groups, func(a, b group) int { return strings.Compare(a.recordType, b.recordType) })
	return groups, nil
}

// define finds the value's layout first, as that of a stream with no key, and then the key's and the kind.
func (in *Inference) define(ctx context.Context, sample Sample, g group) (string, error) {
	values, err := in.valueLayouts(ctx, sample.Topic, g.records)
	if err != nil {
		return "", err
	}
	keys, err := in.keyLayouts(ctx, sample.Topic, g.records)
	if err != nil {
		return "", err
	}
	name := in.newName(sample.Topic, g.recordType)
	var candidates []definition
	for _, value := range values {
		candidates = append(candidates, definition{name: name, topic: sample.Topic, recordType: g.recordType, key: noKey, value: value})
	}
	chosen, err := in.firstThatReads(candidates, sample.Records)
	if err != nil {
		return "", err
	}
	keyless := slices.ContainsFunc(g.records, func(r Record) bool { return r.Key == nil })
	deletes := slices.ContainsFunc(g.records, func(r Record) bool { return r.Value == nil })
	candidates = nil
	for _, key := range keys {
		for _, table := range []bool{true, false} {
			if chosen.key, chosen.table = key, table; !table || !keyless && (sample.Compacted || deletes || chosen.value.debezium) {
				candidates = append(candidates, chosen)
			}
		}
	}
	if chosen, err = in.firstThatReads(candidates, sample.Records); err != nil {
		return "", err
	}
	sql, omitted := chosen.sql()
	for _, field := range omitted {
		in.note("the field %q is left out, since no column can have its name", field)
	}
	if chosen.value.debezium && !chosen.value.hasSchema {
		in.note("the events have no schema, so times show as numbers and decimals as text: declare their types, with TIME_UNIT and DECIMAL_ENCODING")
	}
	return sql, nil
}

func (in *Inference) firstThatReads(candidates []definition, records []Record) (d definition, err error) {
	for i, d := range candidates {
		if err = in.read(d, records); err == nil || errors.Is(err, registry.ErrUnavailable) {
			return d, err
		}
		if i == 0 {
			in.note("a plainer definition is proposed, since the likeliest does not fit the sample: %v", err)
		}
	}
	return d, err
}

// read returns the error of the definition, or of the first record that is bad under it.
func (in *Inference) read(d definition, records []Record) error {
	sql, _ := d.sql()
	source, err := in.Compile(sql)
	if err != nil {
		return err
	}
	topic := source.Topic
	key, err := format.NewKeyDecoder(topic.Key, in.Registry)
	if err != nil {
		return err
	}
	value, err := format.NewDecoder(topic.Value, in.Registry)
	if err != nil {
		return err
	}
	keys, values := newColumns(topic.Key), newColumns(topic.Value)
	filter := format.NewTypeFilter(topic.Value, in.Registry)
	for _, r := range records {
		if filter != nil && errors.Is(decode(format.ValueSchemaHeader, filter, r.Headers, r.Value, nil), format.ErrNoRow) {
			continue
		}
		err := decode(format.KeySchemaHeader, key, r.Headers, r.Key, keys)
		if err == nil || errors.Is(err, format.ErrNull) && !source.Table {
			if err = decode(format.ValueSchemaHeader, value, r.Headers, r.Value, values); errors.Is(err, format.ErrNull) || errors.Is(err, format.ErrNoRow) {
				err = nil
			}
		}
		if err != nil {
			return fmt.Errorf("partition %d, offset %d: %w", r.Partition, r.Offset, err)
		}
	}
	return nil
}

func newColumns(serde *pb.Serde) []*vector.Vector {
	return vector.NewColumns(types.Of(types.FieldsFromProto(serde.Columns)))
}

func decode(header format.SchemaHeader, d format.Decoder, headers vector.Headers, data []byte, columns []*vector.Vector) error {
	if data == nil {
		return format.ErrNull
	}
	for _, column := range columns {
		column.Reset(1)
	}
	return header.Decode(d, headers, data, columns, 0)
}
