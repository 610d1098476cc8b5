package format

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format/avrofmt"
	"github.com/sluice-sql/sluice/internal/format/codec"
	"github.com/sluice-sql/sluice/internal/format/jsonschema"
	"github.com/sluice-sql/sluice/internal/format/protofmt"
	"github.com/sluice-sql/sluice/internal/format/registry"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// language is a schema language of the registry.
type language struct {
	typ    registry.Type
	derive func(codec.Layout) (*registry.Schema, error)
	parse  func(*registry.Schema) (codec.Schema, error)
}

var (
	avroLanguage     = &language{registry.Avro, avrofmt.Derive, func(s *registry.Schema) (codec.Schema, error) { return avrofmt.Parse(s) }}
	protobufLanguage = &language{registry.Protobuf, protofmt.Derive, func(s *registry.Schema) (codec.Schema, error) { return protofmt.Parse(s) }}
	jsonLanguage     = &language{registry.JSON, jsonschema.Derive, func(s *registry.Schema) (codec.Schema, error) { return jsonschema.Parse(s) }}
)

func (l *language) check(layout codec.Layout) error {
	if err := codec.CheckMapKeys(layout); err != nil {
		return err
	}
	_, err := l.derive(layout)
	return err
}

func (l *language) wrongType(name schemaName, schema *registry.Schema) error {
	return fmt.Errorf("%s is of type %s, but the format needs %s", name, schema.Type, l.typ)
}

func (l *language) parseOwn(schema *registry.Schema) (codec.Schema, error) {
	if schema.Type != l.typ {
		return nil, l.wrongType(schemaName{id: schema.ID}, schema)
	}
	return l.parse(schema)
}

// writerOf returns the schema that a serde writes with, and its writer.
func (l *language) writerOf(ctx context.Context, reg registry.Client, serde *pb.Serde, layout codec.Layout) (*registry.Schema, codec.Writer, error) {
	schema, err := l.derive(layout)
	if serde.SchemaId != 0 {
		schema, err = reg.ByID(ctx, serde.Subject, int(serde.SchemaId))
	} else if err == nil && strings.HasSuffix(serde.Subject, "-key") {
		schema, err = l.reuseKeySchema(ctx, reg, serde.Subject, schema, layout)
	}
	if err != nil {
		return nil, nil, err
	}
	parsed, err := l.parseOwn(schema)
	if err != nil {
		return nil, nil, err
	}
	write, err := parsed.NewWriter(layout)
	if err != nil {
		return nil, nil, fmt.Errorf("the columns do not fit the schema: %w", err)
	}
	return schema, write, nil
}

// schemaOf returns the schema that a serde writes with, or nil if it needs none.
func schemaOf(ctx context.Context, reg registry.Client, serde *pb.Serde) (*registry.Schema, error) {
	def, layout, err := lookUp(serde)
	switch {
	case err != nil || def.language == nil || len(layout.Columns) == 0:
		return nil, err
	case reg == nil:
		return nil, noRegistry(serde)
	}
	schema, _, err := def.language.writerOf(ctx, reg, serde, layout)
	return schema, err
}

func noRegistry(serde *pb.Serde) error {
	return fmt.Errorf("the %s format needs a schema registry, and none is configured", Name(serde.GetFormat()))
}

// Inferred is what a registered schema says about a serde.
type Inferred struct {
	// Columns have upper-case names unless the serde names a schema id. A bare key is
	// the one column ROWKEY, and a bare value ROWVAL.
	Columns []types.Field
	// Unwrapped and FullName belong in the serde.
	Unwrapped bool
	FullName  string
	// SchemaID is the schema that was read.
	SchemaID int
}

// Infer derives columns from the schema with the serde's id, or else its subject's latest.
// Set Unwrapped in a value's serde to get the whole value as one column. A missing
// schema gives an error that wraps [registry.ErrNotFound].
func Infer(ctx context.Context, reg registry.Client, serde *pb.Serde, isKey bool) (Inferred, error) {
	def := definitions[serde.GetFormat()]
	if def.language == nil {
		return Inferred{}, fmt.Errorf("the %s format has no schema to take columns from", Name(serde.GetFormat()))
	}
	schema, err := Registered(ctx, reg, serde)
	if err != nil {
		return Inferred{}, err
	}
	parsed, err := def.language.parseOwn(schema)
	if err != nil {
		return Inferred{}, err
	}
	t, fullName, err := selected(parsed, serde).Infer(serde.FullName)
	if err != nil {
		return Inferred{}, fmt.Errorf("schema id %d: %w", schema.ID, err)
	}
	if serde.SchemaId == 0 {
		t = upperCased(t)
	}
	inferred := Inferred{Columns: t.Fields, Unwrapped: def.unwraps && (isKey || serde.Unwrapped), FullName: fullName, SchemaID: schema.ID}
	switch {
	case inferred.Unwrapped && isKey:
		inferred.Columns = []types.Field{{Name: "ROWKEY", Type: t}}
	case inferred.Unwrapped:
		inferred.Columns = []types.Field{{Name: "ROWVAL", Type: t}}
	case t.Kind != types.KindStruct:
		return Inferred{}, fmt.Errorf("schema id %d is a bare %s, not a record: set WRAP_SINGLE_VALUE = false to read it as one column", schema.ID, t)
	case len(t.Fields) == 0:
		return Inferred{}, fmt.Errorf("schema id %d has no field that a column can hold", schema.ID)
	}
	return inferred, nil
}

// selected narrows an Avro union of record types to the one that the serde reads.
func selected(schema codec.Schema, serde *pb.Serde) codec.Schema {
	if root, ok := schema.(*avrofmt.Node); ok && root.Branch(serde.RecordType) != nil {
		return root.Branch(serde.RecordType)
	}
	return schema
}

// Registered returns the schema with the serde's id, or else its subject's latest, of its record type if it has one.
func Registered(ctx context.Context, reg registry.Client, serde *pb.Serde) (*registry.Schema, error) {
	switch {
	case reg == nil:
		return nil, noRegistry(serde)
	case serde.SchemaId != 0:
		return reg.ByID(ctx, serde.Subject, int(serde.SchemaId))
	case serde.RecordType != "":
		return latestOfType(ctx, reg, serde.Subject, serde)
	}
	return reg.Latest(ctx, serde.Subject)
}

// upperCased puts the names of fields in upper case, except those that would then be the same.
func upperCased(t *types.Type) *types.Type {
	if !t.IsNested() {
		return t
	}
	if t.Kind != types.KindStruct {
		return &types.Type{Kind: t.Kind, Key: t.Key, Elem: upperCased(t.Elem)}
	}
	upper, spellings := types.Struct(), map[string]int{}
	for _, field := range t.Fields {
		spellings[strings.ToUpper(field.Name)]++
	}
	for _, field := range t.Fields {
		name := strings.ToUpper(field.Name)
		if spellings[name] > 1 {
			name = field.Name
		}
		upper.Fields = append(upper.Fields, types.Field{Name: name, Type: upperCased(field.Type)})
	}
	return upper
}

// CheckCompatible reports whether the serde's subject would take its schema and, if
// the serde names a schema id, whether its columns can be written with that schema.
// It refuses a subject whose rules a writer would have to run.
func CheckCompatible(ctx context.Context, reg registry.Client, serde *pb.Serde) error {
	schema, err := schemaOf(ctx, reg, serde)
	if schema == nil {
		return err
	}
	if err := schema.CheckWritable(); err != nil {
		return err
	}
	// A new version would inherit the rules of the latest.
	latest, err := reg.Latest(ctx, serde.Subject)
	if err == nil {
		err = latest.CheckWritable()
	}
	if err != nil && !errors.Is(err, registry.ErrNotFound) || isReused(serde, schema) {
		return err
	}
	return reg.Check(ctx, serde.Subject, schema)
}

// isReused reports whether the schema that a serde writes with was found in its subject.
func isReused(serde *pb.Serde, schema *registry.Schema) bool {
	return serde.SchemaId == 0 && schema.ID != 0
}

// Register adds the serde's schema to its subject. It does nothing for a format without a registry.
func Register(ctx context.Context, reg registry.Client, serde *pb.Serde) error {
	schema, err := schemaOf(ctx, reg, serde)
	if schema != nil && !isReused(serde, schema) {
		_, err = reg.Register(ctx, serde.Subject, schema)
	}
	return err
}

// Adopt returns a serde that writes with the subject's latest schema if that can hold the columns,
// and else the serde itself. It is for writing to a topic whose schema belongs to other producers:
// their subject gains no version, and equal keys get equal bytes.
func Adopt(ctx context.Context, reg registry.Client, serde *pb.Serde) (*pb.Serde, error) {
	if !UsesRegistry(serde.GetFormat()) || serde.SchemaId != 0 || len(serde.Columns) == 0 {
		return serde, nil
	}
	latest, err := Registered(ctx, reg, serde)
	if errors.Is(err, registry.ErrNotFound) {
		return serde, nil
	} else if err != nil {
		return nil, err
	}
	adopted := proto.CloneOf(serde)
	adopted.SchemaId = int32(latest.ID)
	if _, err := schemaOf(ctx, reg, adopted); errors.Is(err, registry.ErrUnavailable) {
		return nil, err
	} else if err != nil {
		adopted = serde
	}
	return adopted, nil
}

// AvroKeyName returns the default full name of the Avro key record of a stream or table.
func AvroKeyName(source string) string {
	var name strings.Builder
	for word := range strings.FieldsFuncSeq(source, func(r rune) bool { return r == '_' || r == '-' }) {
		name.WriteString(strings.ToUpper(word[:1]) + strings.ToLower(word[1:]))
	}
	if name.Len() > 0 && name.String()[0] <= '9' {
		return avrofmt.Namespace + "._" + name.String() + "Key"
	}
	return avrofmt.Namespace + "." + name.String() + "Key"
}
