package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// side is the key or the value of a record, spelled as the prefix of its WITH properties.
type side string

const (
	keySide   side = "KEY"
	valueSide side = "VALUE"
)

var sides = []side{keySide, valueSide}

func (s side) String() string { return strings.ToLower(string(s)) }

func (s side) property(suffix string) string { return string(s) + "_" + suffix }

func (s side) of(topic *pb.Topic) *pb.Serde {
	if s == keySide {
		return topic.GetKey()
	}
	return topic.GetValue()
}

func (s side) role() pb.Column_Role {
	if s == keySide {
		return pb.Column_ROLE_KEY
	}
	return pb.Column_ROLE_UNSPECIFIED
}

func (s side) fields(columns []*pb.Column) []*pb.Field {
	var fields []*pb.Field
	for _, column := range columns {
		if column.GetRole() == s.role() {
			fields = append(fields, &pb.Field{Name: column.GetName(), Type: column.GetType()})
		}
	}
	return fields
}

// formatAt returns the place to blame for a side's format.
func (d *definition) formatAt(s side) syntax.Node {
	return d.with.at(d.statement.Name, s.property("FORMAT"), "FORMAT")
}

// newSerde reads a side's format and its options. Inherited, which may be nil,
// is the serde of the leftmost source. The columns are filled in by finishSerde.
func (d *definition) newSerde(s side, inherited *pb.Serde) (*pb.Serde, error) {
	if err := d.with.exclude("FORMAT", s.property("FORMAT"), "FORMAT sets the formats of both key and value"); err != nil {
		return nil, err
	}
	name := d.with.text("FORMAT") + d.with.text(s.property("FORMAT"))
	switch {
	case name != "":
	case inherited != nil:
		name = format.Name(inherited.GetFormat())
	case s == keySide && d.hasEnvelope():
		// Debezium's keys are records, which the usual default would misread.
		name = cmp.Or(d.with.text("VALUE_FORMAT"), d.settings.text(defaultValueFormat))
	case s == keySide:
		name = d.settings.text(defaultKeyFormat)
	default:
		name = d.settings.text(defaultValueFormat)
	}
	f, err := format.Parse(name)
	if err != nil {
		return nil, syntax.Errorf(d.statement.Name, "the statement does not say how values are encoded").
			Suggest("add VALUE_FORMAT = 'JSON', or another format, to WITH")
	}
	serde := &pb.Serde{Format: f, SchemaId: int32(d.with.number(s.property("SCHEMA_ID")))}
	if f == inherited.GetFormat() {
		serde.Delimiter = inherited.GetDelimiter()
	}
	if format.UsesRegistry(f) {
		serde.Subject = d.source.GetTopic().GetName() + "-" + s.String()
	}
	if nulls := d.with.text(s.property("PROTOBUF_NULLABLE_REPRESENTATION")); nulls != "" {
		serde.ProtobufNulls = pb.ProtobufNulls(pb.ProtobufNulls_value["PROTOBUF_NULLS_"+strings.ToUpper(nulls)])
	}
	serde.IsoTimes = strings.EqualFold(d.with.text(s.property("TIME_ENCODING")), "iso8601")
	if err := d.checkFormatOptions(s, f); err != nil {
		return nil, err
	}
	if err := d.readDelimiter(s, serde); err != nil {
		return nil, err
	}
	return serde, d.readFullName(s, serde)
}

func (d *definition) checkFormatOptions(s side, f pb.Format) error {
	protobuf := f == pb.Format_FORMAT_PROTOBUF || f == pb.Format_FORMAT_PROTOBUF_NOSR
	const registryFormats = "the formats with a schema registry (AVRO, PROTOBUF and JSON_SR)"
	for _, option := range []struct {
		suffix  string
		fits    bool
		formats string
	}{
		{"DELIMITER", f == pb.Format_FORMAT_DELIMITED, "DELIMITED"},
		{"TIME_ENCODING", f == pb.Format_FORMAT_JSON || f == pb.Format_FORMAT_DELIMITED, "JSON and DELIMITED"},
		{"SCHEMA_ID", format.UsesRegistry(f), registryFormats},
		{"SCHEMA_FULL_NAME", format.UsesRegistry(f) || protobuf, "AVRO, JSON_SR and the Protobuf formats"},
		{"AVRO_SCHEMA_FULL_NAME", format.UsesRegistry(f), registryFormats},
		{"PROTOBUF_NULLABLE_REPRESENTATION", protobuf, "the Protobuf formats"},
	} {
		if p := d.with[s.property(option.suffix)]; p != nil && !option.fits {
			return syntax.Errorf(p, "%s is only for %s, but the %s format is %s", p.Name.Value, option.formats, s, format.Name(f))
		}
	}
	return nil
}

var namedDelimiters = map[string]string{"TAB": "\t", "SPACE": " "}

// spellDelimiter returns a delimiter as a WITH list must give it.
func spellDelimiter(delimiter string) string {
	for name, character := range namedDelimiters {
		if character == delimiter {
			return name
		}
	}
	return delimiter
}

func (d *definition) readDelimiter(s side, serde *pb.Serde) error {
	p := d.with[s.property("DELIMITER")]
	if p == nil {
		return nil
	}
	delimiter := p.Value.Text
	if named, ok := namedDelimiters[strings.ToUpper(delimiter)]; ok {
		delimiter = named
	} else if strings.TrimSpace(delimiter) == "" {
		return syntax.Errorf(p.Value, "a delimiter cannot be empty or blank").Suggest("for white space, write 'TAB' or 'SPACE'")
	} else if utf8.RuneCountInString(delimiter) != 1 || delimiter == `"` {
		return syntax.Errorf(p.Value, "a delimiter must be one character, other than the double quote").
			Suggest("write, for example, ';', 'TAB' or 'SPACE'")
	}
	if serde.Delimiter = delimiter; delimiter == "," {
		serde.Delimiter = ""
	}
	return nil
}

func (d *definition) readFullName(s side, serde *pb.Serde) error {
	current, old := s.property("SCHEMA_FULL_NAME"), s.property("AVRO_SCHEMA_FULL_NAME")
	if err := d.with.exclude(current, old, "the second is an old spelling of the first"); err != nil {
		return err
	}
	serde.FullName = strings.TrimSpace(d.with.text(current) + d.with.text(old))
	if at := d.with.at(nil, current, old); at != nil && serde.GetFullName() == "" {
		return syntax.Errorf(at, "the schema's full name is empty").Suggest("write a name such as 'com.example.Order', or remove the property")
	}
	return nil
}

// finishSerde gives a side its columns and checks that the format can hold them.
func (d *definition) finishSerde(s side) error {
	serde := s.of(d.source.GetTopic())
	serde.Columns = s.fields(d.source.GetColumns())
	single := len(serde.GetColumns()) == 1
	if s == keySide {
		serde.Unwrapped = single && format.CanUnwrap(serde.GetFormat())
		if serde.GetFormat() == pb.Format_FORMAT_AVRO && serde.GetFullName() == "" {
			serde.FullName = format.AvroKeyName(d.source.GetName())
		}
	} else if err := d.wrapValue(serde); err != nil {
		return err
	}
	if d.hasEnvelope() {
		if err := d.readEnvelope(s, serde); err != nil {
			return err
		}
	}
	return checkSerde(d.formatAt(s), s, serde)
}

func checkSerde(at syntax.Node, s side, serde *pb.Serde) error {
	err := format.Check(serde, s == keySide)
	if err == nil {
		return nil
	}
	mistake := syntax.Errorf(at, "the %s cannot be encoded: %w", s, err)
	if format.Check(&pb.Serde{Format: pb.Format_FORMAT_JSON, Columns: serde.GetColumns()}, s == keySide) == nil {
		return mistake.Suggest("%s = 'JSON' can hold it", s.property("FORMAT"))
	}
	return mistake
}

func (d *definition) wrapValue(serde *pb.Serde) error {
	f, single := serde.GetFormat(), len(serde.GetColumns()) == 1
	p := d.with["WRAP_SINGLE_VALUE"]
	if p == nil {
		bareByDefault := d.settings.text(wrapSingleValues) == "false" && format.CanUnwrap(f) && serde.GetRecordType() == ""
		serde.Unwrapped = single && (serde.GetUnwrapped() || bareByDefault && serde.GetSchemaId() == 0)
		return nil
	}
	switch serde.Unwrapped = p.Value.Text == "false"; {
	case serde.GetUnwrapped() && !format.CanUnwrap(f):
		return syntax.Errorf(p, "the %s format always wraps its value, so WRAP_SINGLE_VALUE cannot be false", format.Name(f))
	case !serde.GetUnwrapped() && !format.CanWrap(f):
		return syntax.Errorf(p, "the %s format never wraps its value, so WRAP_SINGLE_VALUE cannot be true", format.Name(f))
	case !single:
		return syntax.Errorf(p, "WRAP_SINGLE_VALUE needs exactly one value column, but there are %d", len(serde.GetColumns()))
	}
	return nil
}

// registryFor returns the registry that a side's format needs.
func (c *compiler) registryFor(at syntax.Node, serde *pb.Serde) (registry.Client, error) {
	if client := c.env.Registry(); client != nil {
		return client, nil
	}
	return nil, syntax.Errorf(at, "the %s format needs a schema registry, and the server has none", format.Name(serde.GetFormat())).
		Suggest("start the server with a schema registry, or use JSON or PROTOBUF_NOSR")
}

// blame makes err a user's mistake, unless the registry or the caller gave up.
func blame(at syntax.Node, err error, what string, args ...any) error {
	if errors.Is(err, registry.ErrUnavailable) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s: %w", fmt.Sprintf(what, args...), err)
	}
	return syntax.Errorf(at, "%s: %w", fmt.Sprintf(what, args...), err)
}

// infer reads a side's columns from the registry.
func (d *definition) infer(ctx context.Context, s side) ([]types.Field, error) {
	serde := s.of(d.source.GetTopic())
	at := d.with.at(d.formatAt(s), s.property("SCHEMA_ID"))
	client, err := d.registryFor(at, serde)
	if err != nil {
		return nil, err
	}
	serde.Unwrapped = s == valueSide && d.with.text("WRAP_SINGLE_VALUE") == "false" && format.CanUnwrap(serde.GetFormat())
	inferred, err := format.Infer(ctx, client, serde, s == keySide)
	switch {
	case errors.Is(err, registry.ErrNotFound) && serde.GetSchemaId() == 0:
		mistake := syntax.Errorf(at, "the statement declares no %s columns, and none can be inferred: %w", s, err)
		if s == keySide && !d.source.GetTable() {
			return nil, mistake.Suggest("declare a KEY column, or set KEY_FORMAT = 'NONE' to ignore the key")
		}
		return nil, mistake.Suggest("declare the columns, or register the schema first")
	case err != nil:
		return nil, blame(at, err, "cannot take the %s columns from the schema registry", s)
	}
	serde.Unwrapped, serde.FullName = inferred.Unwrapped, inferred.FullName
	return inferred.Columns, nil
}

// checkLeadingFields checks that a query's columns are the first fields of the schema that it was told to write.
func (d *definition) checkLeadingFields(ctx context.Context, s side) error {
	p := d.with[s.property("SCHEMA_ID")]
	if p == nil {
		return nil
	}
	fields, err := d.infer(ctx, s)
	if err != nil {
		return err
	}
	columns := types.FieldsFromProto(s.fields(d.source.GetColumns()))
	if len(columns) == 0 {
		return syntax.Errorf(p, "%s is given, but the query has no %s columns", p.Name.Value, s)
	}
	for i, column := range columns {
		if i >= len(fields) || !column.Type.Equal(fields[i].Type) || column.Name != fields[i].Name && !s.of(d.source.GetTopic()).GetUnwrapped() {
			return syntax.Errorf(p, "the query's %s columns must be the leading fields of schema %s, but %s is changed, missing or out of order there",
				s, p.Value.Text, column).Suggest("the schema has %s", listOf(fields))
		}
	}
	return nil
}

// register adds a side's schema to the change. A reader leaves the subject of
// someone else's topic alone; a writer's schema must be compatible with it.
func (c *compiler) register(ctx context.Context, change *Change, at syntax.Node, serde *pb.Serde, writes bool) error {
	if !format.UsesRegistry(serde.GetFormat()) || len(serde.GetColumns()) == 0 || serde.GetRecordType() != "" && !writes {
		return nil
	}
	client, err := c.registryFor(at, serde)
	if err != nil {
		return err
	}
	if writes {
		err = format.CheckCompatible(ctx, client, serde)
	} else if _, err = client.Latest(ctx, serde.GetSubject()); err == nil {
		return nil
	} else if errors.Is(err, registry.ErrNotFound) {
		err = nil
	}
	if err != nil {
		return blame(at, err, "cannot register the schema under subject %s", serde.GetSubject())
	}
	change.Register = append(change.Register, serde)
	return nil
}

func listOf(fields []types.Field) string {
	texts := make([]string, len(fields))
	for i, field := range fields {
		texts[i] = field.String()
	}
	return "(" + strings.Join(texts, ", ") + ")"
}
