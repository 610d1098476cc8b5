// Package protofmt is the payload of the PROTOBUF and PROTOBUF_NOSR formats. A library compiles
// schemas; this package compiles a message and a set of columns into a program that moves
// values between bytes and vectors.
package protofmt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/confluent"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format/codec"
	"github.com/sluice-sql/sluice/internal/format/registry"
)

// The messages that stand for scalars.
const (
	DecimalMessage   = "confluent.type.Decimal"
	DateMessage      = "google.type.Date"
	TimeMessage      = "google.type.TimeOfDay"
	TimestampMessage = "google.protobuf.Timestamp"
)

var errPath = errors.New("the record's message path names no message of its schema")

// Schema is a compiled .proto file. It is immutable.
type Schema struct{ file protoreflect.FileDescriptor }

// Parse compiles a schema.
func Parse(schema *registry.Schema) (*Schema, error) {
	file, err := schema.ParseProtobuf()
	return &Schema{file}, err
}

// Message returns the message with the full name, or the file's first if that is empty.
func (s *Schema) Message(fullName string) (protoreflect.MessageDescriptor, error) {
	if m := find(s.file.Messages(), fullName); m != nil {
		return m, nil
	}
	return nil, fmt.Errorf("message %q: %w", fullName, registry.ErrNotFound)
}

func find(messages protoreflect.MessageDescriptors, name string) protoreflect.MessageDescriptor {
	for i := range messages.Len() {
		m := messages.Get(i)
		if name == "" || string(m.FullName()) == name || string(m.FullName()) == string(m.ParentFile().Package())+"."+name {
			return m
		}
		if nested := find(m.Messages(), name); nested != nil {
			return nested
		}
	}
	return nil
}

// AppendPath appends what precedes a PROTOBUF payload: the count and the positions of the message
// and of those around it, as zigzag varints. The file's first message is just a 0.
func AppendPath(dst []byte, message protoreflect.MessageDescriptor) []byte {
	var path []int
	for m, ok := message, true; ok; m, ok = m.Parent().(protoreflect.MessageDescriptor) {
		path = append(path, slices.IndexFunc(declared(m.Parent().(container)), func(d protoreflect.MessageDescriptor) bool { return d == m }))
	}
	if slices.Equal(path, []int{0}) {
		return append(dst, 0)
	}
	dst = binary.AppendVarint(dst, int64(len(path)))
	for _, index := range slices.Backward(path) {
		dst = binary.AppendVarint(dst, int64(index))
	}
	return dst
}

type container interface {
	Messages() protoreflect.MessageDescriptors
}

// declared leaves out the entries that the compiler makes for maps, which paths do not count.
func declared(parent container) []protoreflect.MessageDescriptor {
	var messages []protoreflect.MessageDescriptor
	for i := range parent.Messages().Len() {
		if m := parent.Messages().Get(i); !m.IsMapEntry() {
			messages = append(messages, m)
		}
	}
	return messages
}

// Open cuts a PROTOBUF payload into the message that it names and that message's bytes.
func (s *Schema) Open(data []byte) (protoreflect.MessageDescriptor, []byte, error) {
	path, payload, err := splitPath(data)
	if err != nil {
		return nil, nil, err
	}
	message, err := s.messageAt(path)
	return message, payload, err
}

// splitPath cuts data into the message path and the message.
func splitPath(data []byte) (path, payload []byte, err error) {
	count, end := binary.Varint(data)
	if end <= 0 || count < 0 || count > limits.ValueDepth {
		return nil, nil, errPath
	}
	for range count {
		_, size := binary.Varint(data[end:])
		if size <= 0 {
			return nil, nil, errPath
		}
		end += size
	}
	return data[:end], data[end:], nil
}

// messageAt returns the message that a path from splitPath names.
func (s *Schema) messageAt(path []byte) (message protoreflect.MessageDescriptor, err error) {
	count, size := binary.Varint(path)
	parent := container(s.file)
	for range max(count, 1) {
		var index int64
		path = path[size:]
		index, size = binary.Varint(path)
		messages := declared(parent)
		if index < 0 || index >= int64(len(messages)) {
			return nil, errPath
		}
		message, parent = messages[index], messages[index]
	}
	return message, nil
}

// Boxed returns the only field of a message that merely wraps a value, or nil: one of
// Google's wrappers, or the list that Derive makes for a collection inside an ARRAY.
func Boxed(m protoreflect.MessageDescriptor) protoreflect.FieldDescriptor {
	if m == nil || m.Fields().Len() != 1 {
		return nil
	}
	if field := m.Fields().Get(0); m.ParentFile().Path() == wrappersFile || (field.Name() == listField && strings.HasSuffix(string(m.Name()), listSuffix)) {
		return field
	}
	return nil
}

// HoldsEntries reports whether a field is a map, or a list of entries as Kafka Connect writes a map.
func HoldsEntries(field protoreflect.FieldDescriptor) bool {
	return isEntry(field.Message()) && repeated(field) && strings.HasSuffix(string(field.Message().Name()), "Entry")
}

func isEntry(m protoreflect.MessageDescriptor) bool {
	return m != nil && m.Fields().Len() == 2 && m.Fields().Get(0).Name() == "key" && m.Fields().Get(1).Name() == "value"
}

func repeated(field protoreflect.FieldDescriptor) bool {
	return field.Cardinality() == protoreflect.Repeated
}

// Choice returns the name of the STRUCT that stands for the field's oneof, or "" if it is in none.
func Choice(field protoreflect.FieldDescriptor) string {
	if oneof := field.ContainingOneof(); oneof != nil && !oneof.IsSynthetic() {
		return fmt.Sprintf("%s_%d", oneof.Name(), oneof.Index())
	}
	return ""
}

// scalar returns the SQL type of one value of a field, or nil if that is a message like any other.
func scalar(field protoreflect.FieldDescriptor) *types.Type {
	switch field.Kind() {
	case protoreflect.BoolKind:
		return types.Boolean
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return types.Int
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		return types.Double
	case protoreflect.StringKind, protoreflect.EnumKind:
		return types.String
	case protoreflect.BytesKind:
		return types.Bytes
	case protoreflect.MessageKind, protoreflect.GroupKind:
		if field.Message().FullName() == DecimalMessage {
			return decimalOf(field)
		}
		return temporal[field.Message().FullName()]
	default:
		return types.BigInt
	}
}

var temporal = map[protoreflect.FullName]*types.Type{DateMessage: types.Date, TimeMessage: types.Time, TimestampMessage: types.Timestamp}

// decimalOf reads a decimal's precision and scale from Confluent's field option.
func decimalOf(field protoreflect.FieldDescriptor) *types.Type {
	// The compiler leaves the option as a dynamic message; encoding it once more gives the generated type.
	var options descriptorpb.FieldOptions
	if encoded, err := proto.Marshal(field.Options()); err == nil && proto.Unmarshal(encoded, &options) == nil {
		meta, _ := proto.GetExtension(&options, confluent.E_FieldMeta).(*confluent.Meta)
		precision, _ := strconv.Atoi(meta.GetParams()["precision"])
		scale, _ := strconv.Atoi(meta.GetParams()["scale"])
		if t, err := codec.DecimalType(precision, scale); err == nil {
			return t
		}
	}
	return types.Decimal(codec.DefaultPrecision, 0)
}

// Infer implements [codec.Schema].
func (s *Schema) Infer(fullName string) (*types.Type, string, error) {
	message, err := s.Message(fullName)
	if err != nil {
		return nil, "", err
	}
	var in inference
	t := in.structOf(message)
	if in.fields > limits.SchemaFields {
		return nil, "", codec.ErrTooManyFields
	}
	return t, string(message.FullName()), nil
}

type inference struct {
	path   []protoreflect.FullName
	fields int
}

// structOf returns nil for a message inside itself, which SQL cannot hold.
func (in *inference) structOf(m protoreflect.MessageDescriptor) *types.Type {
	if len(in.path) > limits.ValueDepth || slices.Contains(in.path, m.FullName()) {
		return nil
	}
	in.path = append(in.path, m.FullName())
	defer func() { in.path = in.path[:len(in.path)-1] }()
	choices, plain := types.Struct(), types.Struct()
	for i := 0; i < m.Fields().Len() && in.fields <= limits.SchemaFields; i++ {
		in.fields++
		field, parent := m.Fields().Get(i), plain
		t := in.typeOf(field)
		if t == nil {
			continue
		}
		if name := Choice(field); name != "" {
			if choices.FieldIndex(name) < 0 {
				choices.Fields = append(choices.Fields, types.Field{Name: name, Type: types.Struct()})
			}
			parent = choices.Fields[choices.FieldIndex(name)].Type
		}
		parent.Fields = append(parent.Fields, types.Field{Name: string(field.Name()), Type: t})
	}
	return types.Struct(append(choices.Fields, plain.Fields...)...)
}

func (in *inference) typeOf(field protoreflect.FieldDescriptor) *types.Type {
	t := scalar(field)
	if isVariableDecimal(field.Message()) {
		t = codec.VariableDecimal
	} else if t == nil && field.Kind() == protoreflect.MessageKind {
		t = in.structOf(field.Message())
	}
	switch {
	case t == nil:
		return nil
	case HoldsEntries(field), Boxed(field.Message()) != nil:
		if len(t.Fields) < field.Message().Fields().Len() {
			return nil
		}
		if t = t.Fields[len(t.Fields)-1].Type; HoldsEntries(field) {
			return types.Map(types.String, t)
		}
	}
	if repeated(field) {
		return types.Array(t)
	}
	return t
}

// place is where a field's value lives: in a column, or in a member of the column that stands for its oneof.
type place struct {
	field          protoreflect.FieldDescriptor
	column, member int
	typ            *types.Type
}

// placesOf matches a message's fields to columns, and also returns the first column that has no field.
func placesOf(m protoreflect.MessageDescriptor, columns []types.Field) (places []place, missing *types.Field) {
	var names []string
	for i := range m.Fields().Len() {
		names = append(names, string(m.Fields().Get(i).Name()))
	}
	fields := len(names)
	for i := range fields {
		names = append(names, Choice(m.Fields().Get(i)))
	}
	for c, i := range codec.Match(columns, names) {
		switch t := columns[c].Type; {
		case i >= fields && t.Kind == types.KindStruct:
			for member, j := range codec.Match(t.Fields, names[:fields]) {
				if j >= 0 {
					places = append(places, place{m.Fields().Get(j), c, member, t.Fields[member].Type})
				}
			}
		case i >= 0 && i < fields:
			places = append(places, place{m.Fields().Get(i), c, -1, t})
		case missing == nil:
			missing = &columns[c]
		}
	}
	return places, missing
}

func mismatch(field protoreflect.FieldDescriptor, t *types.Type) error {
	name := field.Kind().String()
	if field.Message() != nil {
		name = string(field.Message().FullName())
	}
	if repeated(field) {
		name = "repeated " + name
	}
	return codec.Mismatch("the Protobuf type "+name, t)
}
