package protofmt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format/codec"
	"github.com/sluice-sql/sluice/internal/format/registry"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	decimalFile  = "confluent/type/decimal.proto"
	wrappersFile = "google/protobuf/wrappers.proto"
	// A repeated field cannot repeat, so a collection inside an ARRAY sits in a message of these names.
	listSuffix, listField = "List", "items"
)

// decimalReference is for Confluent's Go deserializer, which does not find this file by itself.
var decimalReference = registry.Reference{Name: decimalFile, Subject: decimalFile, Schema: &registry.Schema{
	Type: registry.Protobuf,
	Text: "syntax = \"proto3\";\npackage confluent.type;\n\nmessage Decimal {\n  bytes value = 1;\n  uint32 precision = 2;\n  int32 scale = 3;\n}\n",
}}

type spelling struct{ name, wrapper, file string }

var spellings = map[types.Kind]spelling{
	types.KindBoolean:   {name: "bool", wrapper: "BoolValue"},
	types.KindInt:       {name: "int32", wrapper: "Int32Value"},
	types.KindBigInt:    {name: "int64", wrapper: "Int64Value"},
	types.KindDouble:    {name: "double", wrapper: "DoubleValue"},
	types.KindString:    {name: "string", wrapper: "StringValue"},
	types.KindBytes:     {name: "bytes", wrapper: "BytesValue"},
	types.KindDecimal:   {name: DecimalMessage, file: decimalFile},
	types.KindDate:      {name: DateMessage, file: "google/type/date.proto"},
	types.KindTime:      {name: TimeMessage, file: "google/type/timeofday.proto"},
	types.KindTimestamp: {name: TimestampMessage, file: "google/protobuf/timestamp.proto"},
}

// Derive returns the proto3 schema that ksqlDB gives to the columns.
func Derive(layout codec.Layout) (*registry.Schema, error) {
	d := deriver{nulls: layout.Nulls, imports: map[string]bool{}}
	fullName := layout.FullName
	if fullName == "" {
		fullName = d.nextName()
	}
	namespace, name, err := codec.SplitName(fullName)
	if err != nil {
		return nil, err
	}
	message := d.message(name, layout.Columns, "")
	text := "syntax = \"proto3\";\n"
	if namespace != "" {
		text += "package " + namespace + ";\n"
	}
	if len(d.imports) > 0 {
		text += "\n"
	}
	for _, file := range slices.Sorted(maps.Keys(d.imports)) {
		text += "import \"" + file + "\";\n"
	}
	schema := &registry.Schema{Type: registry.Protobuf, Text: text + "\n" + message}
	if d.imports[decimalFile] {
		schema.References = []registry.Reference{decimalReference}
	}
	return schema, d.err
}

type deriver struct {
	nulls   pb.ProtobufNulls
	imports map[string]bool
	names   int
	err     error
}

func (d *deriver) nextName() string {
	d.names++
	return fmt.Sprint("ConnectDefault", d.names)
}

func (d *deriver) message(name string, fields []types.Field, indent string) string {
	var text, nested strings.Builder
	fmt.Fprintf(&text, "%smessage %s {\n", indent, name)
	for i, field := range fields {
		label, t, fieldName := "", field.Type, codec.FieldName(field.Name)
		d.err = cmp.Or(d.err, codec.CheckName(fieldName))
		switch {
		case t.Kind == types.KindArray:
			label, t = "repeated ", t.Elem
		case t.Kind == types.KindMap:
			label = "repeated "
		case d.nulls == pb.ProtobufNulls_PROTOBUF_NULLS_OPTIONAL:
			label = "optional "
		}
		typeName, options := d.spell(t, field.Type.Kind == types.KindArray, indent+"  ", &nested)
		fmt.Fprintf(&text, "%s  %s%s %s = %d%s;\n", indent, label, typeName, fieldName, i+1, options)
	}
	if nested.Len() > 0 {
		text.WriteString("\n" + nested.String())
	}
	return text.String() + indent + "}\n"
}

// spell names the type of one value of a field, and writes its definition to nested if it needs one.
func (d *deriver) spell(t *types.Type, inArray bool, indent string, nested *strings.Builder) (name, options string) {
	if t.IsNested() {
		name, fields := d.nextName(), t.Fields
		switch {
		case t.Kind == types.KindStruct:
		case inArray:
			name, fields = name+listSuffix, []types.Field{{Name: listField, Type: t}}
		default:
			name, fields = name+"Entry", []types.Field{{Name: "key", Type: t.Key}, {Name: "value", Type: t.Elem}}
		}
		nested.WriteString(d.message(name, fields, indent))
		return name, ""
	}
	s, ok := spellings[t.Kind]
	switch {
	case !ok:
		d.err = fmt.Errorf("there is no Protobuf type for %s", t)
	case s.file != "":
		d.imports[s.file] = true
	case d.nulls == pb.ProtobufNulls_PROTOBUF_NULLS_WRAPPER:
		d.imports[wrappersFile], s.name = true, "google.protobuf."+s.wrapper
	}
	if t.Kind == types.KindDecimal {
		d.imports["confluent/meta.proto"] = true
		options = fmt.Sprintf(` [(confluent.field_meta) = {params: [{key: "precision", value: "%d"}, {key: "scale", value: "%d"}]}]`, t.Precision, t.Scale)
	}
	return s.name, options
}
