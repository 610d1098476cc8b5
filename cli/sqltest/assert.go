package sqltest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// assertValues compares the next unread record of a topic.
func (e *engine) assertValues(assert *syntax.AssertValues) error {
	source, err := plan.FindSource(e.catalog, assert.Target)
	if err != nil {
		return err
	}
	t := e.topics[source.Topic.Name]
	if t.asserted == len(t.records) {
		return syntax.Errorf(assert, "%s has no record left to compare; it has had %d", source.Name, len(t.records))
	}
	next := t.records[t.asserted]
	t.asserted++
	row, err := e.decodeRow(source.Topic, next)
	if err != nil {
		return err
	}
	if deleted := next.Value == nil; deleted != assert.Tombstone {
		return syntax.Errorf(assert, "the next record is %s", map[bool]string{true: "a tombstone: ", false: "not a tombstone: "}[deleted]+row.String())
	}
	names := assert.Columns
	if len(names) == 0 {
		for _, field := range row.fields[1:] {
			if !assert.Tombstone || len(names) < len(source.Topic.Key.GetColumns()) {
				names = append(names, syntax.Name{Range: assert.Range, Value: field.Name})
			}
		}
	}
	if len(names) != len(assert.Values) {
		return syntax.Errorf(assert, "there are %d columns and %d values", len(names), len(assert.Values))
	}
	for i, name := range names {
		column := types.Struct(row.fields...).FieldIndex(name.Value)
		if column < 0 {
			return syntax.Errorf(name, "%s has no column %s", source.Name, name.Value)
		}
		want, err := plan.Constant(assert.Values[i], row.fields[column], e.catalog)
		if err != nil {
			return err
		}
		if !sqlvalue.Equal(want, 0, row.values[column], 0) {
			return syntax.Errorf(assert.Values[i], "%s differs in the next record: %s", name.Value, row)
		}
	}
	return nil
}

// decodedRow is ROWTIME, the key columns and the value columns of one record.
type decodedRow struct {
	fields []types.Field
	values []*vector.Vector
}

func (r decodedRow) String() string {
	parts := make([]string, len(r.fields))
	for i, field := range r.fields {
		parts[i] = fmt.Sprintf("%s=%s", field.Name, sqlvalue.AppendText(nil, r.values[i], 0))
	}
	return strings.Join(parts, ", ")
}

func (e *engine) decodeRow(layout *pb.Topic, r record.Record) (row decodedRow, err error) {
	keys, values := types.FieldsFromProto(layout.Key.GetColumns()), types.FieldsFromProto(layout.Value.GetColumns())
	row.fields = slices.Concat([]types.Field{{Name: "ROWTIME", Type: types.BigInt}}, keys, values)
	batch := vector.NewBatch(types.Of(row.fields))
	batch.Reset(1)
	row.values = batch.Columns
	row.values[0].SetInt(0, r.Time)
	if layout.Window != nil && r.Key != nil {
		if r.Key, _, _, err = format.SplitWindow(r.Key, layout.Window); err != nil {
			return row, err
		}
	}
	decode := func(serde *pb.Serde, data []byte, columns []*vector.Vector) error {
		decoder, err := format.NewDecoder(serde, e.registry)
		if err == nil && data != nil {
			err = decoder.Decode(data, columns, 0)
		}
		if errors.Is(err, format.ErrNull) {
			return nil
		}
		return err
	}
	return row, errors.Join(decode(layout.Key, r.Key, row.values[1:1+len(keys)]), decode(layout.Value, r.Value, row.values[1+len(keys):]))
}

// assertSource compares the definition of a stream or table.
func (e *engine) assertSource(assert *syntax.AssertSource) error {
	source, err := plan.FindSource(e.catalog, assert.Name)
	if err != nil {
		return err
	}
	if source.Table != (assert.Kind == syntax.Table) {
		return syntax.Errorf(assert.Name, "%s is not a %s", source.Name, assert.Kind)
	}
	if len(assert.Columns) > 0 {
		if err := e.compareColumns(source, assert.Columns); err != nil {
			return syntax.Errorf(assert, "%w", err)
		}
	}
	topic := source.Topic
	actual := map[string][]string{
		"KAFKA_TOPIC":       {topic.Name},
		"PARTITIONS":        {fmt.Sprint(topic.Partitions)},
		"KEY_FORMAT":        {format.Name(topic.Key.Format)},
		"VALUE_FORMAT":      {format.Name(topic.Value.Format)},
		"FORMAT":            {format.Name(topic.Key.Format), format.Name(topic.Value.Format)},
		"WRAP_SINGLE_VALUE": {fmt.Sprint(!topic.Value.Unwrapped)},
		"WINDOW_TYPE":       {windowType(topic.Window)},
		"TIMESTAMP":         {plan.TimestampName(source)},
		"TIMESTAMP_FORMAT":  {source.TimestampPattern},
	}
	for _, property := range assert.With {
		name, want := property.Name.Value, property.Value.Text
		if actual[name] == nil {
			return syntax.Errorf(property.Name, "ASSERT cannot check %s", name)
		}
		for _, got := range actual[name] {
			keepsCase := name == "KAFKA_TOPIC" || name == "TIMESTAMP_FORMAT"
			if got != want && (keepsCase || !strings.EqualFold(got, want)) {
				return syntax.Errorf(property.Value, "%s has %s, not this", source.Name, syntax.QuoteString(got))
			}
		}
	}
	return nil
}

func windowType(window *pb.Window) string {
	if window == nil {
		return ""
	}
	return strings.TrimPrefix(window.Kind.String(), "WINDOW_KIND_")
}

func (e *engine) compareColumns(source *pb.Source, declared []*syntax.ColumnDef) error {
	roles := map[syntax.ColumnRole]pb.Column_Role{
		syntax.KeyColumn: pb.Column_ROLE_KEY, syntax.PrimaryKeyColumn: pb.Column_ROLE_KEY,
		syntax.HeadersColumn: pb.Column_ROLE_HEADERS, syntax.HeaderColumn: pb.Column_ROLE_HEADER,
	}
	var columns []*pb.Column
	for _, column := range declared {
		t, err := bind.Type(column.Type, e.catalog)
		if err != nil {
			return err
		}
		columns = append(columns, &pb.Column{Name: column.Name.Value, Type: t.Proto(), Role: roles[column.Role], Header: column.HeaderKey})
	}
	if want, got := describeColumns(columns), describeColumns(source.Columns); want != got {
		return fmt.Errorf("the columns of %s differ\n  - %s\n  + %s", source.Name, want, got)
	}
	return nil
}

// describeColumns puts the keys first: where a key stands among the values has no effect.
func describeColumns(columns []*pb.Column) string {
	var keys, others []string
	for _, column := range columns {
		text := types.Field{Name: column.Name, Type: types.FromProto(column.Type)}.String()
		switch column.Role {
		case pb.Column_ROLE_KEY:
			keys = append(keys, text+" KEY")
		case pb.Column_ROLE_HEADERS:
			others = append(others, text+" HEADERS")
		case pb.Column_ROLE_HEADER:
			others = append(others, text+" HEADER("+syntax.QuoteString(column.Header)+")")
		default:
			others = append(others, text)
		}
	}
	return strings.Join(append(keys, others...), ", ")
}
