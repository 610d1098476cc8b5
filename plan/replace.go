package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// checkReplacement refuses a new definition under which existing records, or
// the queries that read them, would mean something else.
func (d *definition) checkReplacement() error {
	old, name := d.replaced, d.statement.Name
	if err := checkWritable(old, name, "replace"); err != nil {
		return err
	}
	if query := d.catalog.GetQueries()[old.GetQueryId()]; query != nil && d.statement.As == nil {
		return d.cannotReplace("query %s writes it, and the new definition has no query", query.GetId())
	}
	if d.replacing != inPlace {
		return d.checkRebuilt()
	}
	for _, aspect := range fixedAspects {
		if before, after := aspect.of(old), aspect.of(d.source); before != after {
			return d.cannotReplace("its %s would change from %s to %s", aspect.name, before, after)
		}
	}
	if d.declaring && d.statement.As == nil {
		var err error
		if old, err = d.rearranged(); err != nil {
			return err
		}
	}
	kept := slices.DeleteFunc(slices.Clone(d.source.GetColumns()), isKey)
	for i, column := range slices.DeleteFunc(slices.Clone(old.GetColumns()), isKey) {
		if i >= len(kept) || column.GetName() != kept[i].GetName() || column.GetRole() != kept[i].GetRole() || column.GetHeader() != kept[i].GetHeader() {
			return d.cannotReplace("its column %s would be changed, removed or moved", fieldOf(column)).
				Suggest("keep the existing columns as they are, and add new ones at the end")
		}
		if err := d.checkGrowth(fieldOf(column), fieldOf(kept[i]).Type); err != nil {
			return err
		}
	}
	if d.statement.As == nil {
		return nil // Its producers decide what its readers get.
	}
	return d.checkReaders()
}

// checkGrowth refuses a column's new type unless the records that the topic has keep their values in it.
func (d *definition) checkGrowth(column types.Field, to *types.Type) error {
	value := d.source.GetTopic().GetValue()
	anyGrowth := types.Growth{Number: func(_, _ *types.Type) bool { return true }}
	switch {
	case !anyGrowth.Allows(column.Type, to):
		return d.cannotReplace("its column %s would change to %s", column, to).Suggest("a type can only grow: a number can get wider, and a STRUCT gain members")
	case !format.Growth(value, d.statement.As != nil).Allows(column.Type, to):
		return d.cannotReplace("its column %s would change to %s, as which the records in the format %s cannot be read", column, to, format.Name(value.GetFormat())).
			Suggest("use a new topic; a STRUCT can still gain members at its end")
	}
	return nil
}

func (d *definition) cannotReplace(why string, args ...any) *syntax.Error {
	return syntax.Errorf(d.statement.Name, "cannot replace %s: %s", describe(d.replaced), fmt.Sprintf(why, args...)).
		Suggest("drop it and create it again, or use a new name")
}

func isKey(column *pb.Column) bool { return column.GetRole() == pb.Column_ROLE_KEY }

func fieldOf(column *pb.Column) types.Field {
	return types.Field{Name: column.GetName(), Type: types.FromProto(column.GetType())}
}

func structOf(fields []*pb.Field) *types.Type { return types.Struct(types.FieldsFromProto(fields)...) }

// fixedAspects are the parts of a source that CREATE OR REPLACE cannot change.
var fixedAspects = []struct {
	name string
	of   func(*pb.Source) string
}{
	{"kind", func(s *pb.Source) string { return string(KindOf(s)) }},
	{"topic", func(s *pb.Source) string { return s.GetTopic().GetName() }},
	{"key columns", func(s *pb.Source) string { return listOf(types.FieldsFromProto(keySide.fields(s.GetColumns()))) }},
	{"key format", func(s *pb.Source) string { return describeFormat(s.GetTopic().GetKey()) }},
	{"value format", func(s *pb.Source) string { return describeFormat(s.GetTopic().GetValue()) }},
	{"record type", func(s *pb.Source) string { return cmp.Or(s.GetTopic().GetValue().GetRecordType(), "any") }},
	{"window", func(s *pb.Source) string { return describeKeyWindow(s.GetTopic().GetWindow()) }},
	{"TTL", func(s *pb.Source) string { return cmp.Or(describeTTL(s.GetTtlMs()), "none") }},
	{"timestamp column", describeTimestamp},
	{"timestamp format", func(s *pb.Source) string { return cmp.Or(s.GetTimestampPattern(), "none") }},
}

// describeFormat spells out all that decides a serde's bytes, apart from its schema.
func describeFormat(serde *pb.Serde) string {
	text := format.Name(serde.GetFormat())
	if serde.GetUnwrapped() && format.CanWrap(serde.GetFormat()) {
		text += " (unwrapped)"
	}
	if serde.GetEnvelope() != pb.Envelope_ENVELOPE_UNSPECIFIED {
		text += " (in Debezium's envelope)"
	}
	if serde.GetIsoTimes() {
		text += " (with ISO 8601 times)"
	}
	if serde.GetDelimiter() != "" {
		text += fmt.Sprintf(" (by %q)", serde.GetDelimiter())
	}
	if serde.GetProtobufNulls() != pb.ProtobufNulls_PROTOBUF_NULLS_UNSPECIFIED {
		text += " (" + enumName(serde.GetProtobufNulls(), "PROTOBUF_NULLS_") + " nulls)"
	}
	return text
}

// describeKeyWindow spells out what a reader of windowed keys must know.
func describeKeyWindow(window *pb.Window) string {
	switch window.GetKind() {
	case pb.WindowKind_WINDOW_KIND_UNSPECIFIED:
		return "none"
	case pb.WindowKind_WINDOW_KIND_SESSION:
		return "session"
	default:
		return enumName(window.GetKind(), "WINDOW_KIND_") + " of " + bind.WindowLength(window)
	}
}

func (c *compiler) alterSource(ctx context.Context, s *syntax.AlterSource) (*Change, error) {
	old, err := FindSource(c.catalog, s.Name)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(checkKind(old, "ALTER", s.Kind, s.Name), checkAlterable(old, s)); err != nil {
		return nil, err
	}
	set := newColumnSet()
	for _, column := range old.GetColumns() {
		if err := set.add(s.Name, column); err != nil {
			return nil, err
		}
	}
	if err := c.declare(set, s.Kind, s.Add); err != nil {
		return nil, err
	}
	source := proto.CloneOf(old)
	source.Columns = set.columns
	value := source.GetTopic().GetValue()
	value.Columns, value.Unwrapped = valueSide.fields(set.columns), false
	if err := checkSerde(s.Add[0], valueSide, value); err != nil {
		return nil, err
	}
	if source.Statement, err = restate(source); err != nil {
		return nil, err
	}
	change := c.newChange()
	change.Catalog.PutSources, change.Message = []*pb.Source{source}, "Altered "+describe(source)
	if format.ReadOnlyProperty(value) != "" {
		return change, nil
	}
	return change, c.register(ctx, change, s.Name, value, false)
}

func checkAlterable(source *pb.Source, s *syntax.AlterSource) error {
	if err := checkWritable(source, s.Name, "alter"); err != nil {
		return err
	}
	switch value := source.GetTopic().GetValue(); {
	case source.GetQueryId() != "":
		return syntax.Errorf(s.Name, "cannot alter %s: its columns come from a query", describe(source)).
			Suggest("add the column to its SELECT with CREATE OR REPLACE")
	case value.GetSchemaId() != 0:
		return syntax.Errorf(s.Name, "cannot alter %s: its columns come from schema %d", describe(source), value.GetSchemaId()).
			Suggest("give a newer VALUE_SCHEMA_ID with CREATE OR REPLACE")
	case value.GetUnwrapped() && format.CanWrap(value.GetFormat()):
		return syntax.Errorf(s.Name, "cannot alter %s: its value is one bare column, with no room for another", describe(source))
	}
	for _, def := range s.Add {
		if def.Role != syntax.ValueColumn {
			return syntax.Errorf(def, "ALTER can only add value columns")
		}
	}
	return nil
}

// restate returns a source's stored statement with its present columns. Inferred keys stay inferred.
func restate(source *pb.Source) (string, error) {
	parsed, _ := syntax.Parse(source.GetStatement(), nil)
	stored, ok := parsed.(*syntax.CreateSource)
	if !ok {
		return "", fmt.Errorf("the stored definition of %s is not a CREATE statement", describe(source))
	}
	columns := source.GetColumns()
	if !slices.ContainsFunc(stored.Columns, func(def *syntax.ColumnDef) bool { return roles[def.Role] == pb.Column_ROLE_KEY }) {
		columns = slices.DeleteFunc(slices.Clone(columns), isKey)
	}
	stored.With = slices.DeleteFunc(stored.With, func(p *syntax.Property) bool { return p.Name.Value == "WRAP_SINGLE_VALUE" })
	var err error
	stored.Columns, err = declarations(stored.Kind, columns)
	return syntax.Format(stored) + ";", err
}
