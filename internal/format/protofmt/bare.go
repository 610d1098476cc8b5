package protofmt

import (
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

// DerivedMessage returns the message that PROTOBUF_NOSR gives to the columns.
func DerivedMessage(layout codec.Layout) (protoreflect.MessageDescriptor, error) {
	derived, err := Derive(layout)
	if err != nil {
		return nil, err
	}
	schema, err := Parse(derived)
	if err != nil {
		return nil, err
	}
	return schema.Message("")
}

// NewBareDecoder returns a decoder of PROTOBUF_NOSR.
func NewBareDecoder(layout codec.Layout) (codec.Decoder, error) {
	// An int64 has the same bytes as an int32. Reading every INT as one checks its range, where Protobuf would cut it off.
	wide := layout
	wide.Columns = withBigInts(types.Struct(layout.Columns...)).Fields
	message, err := DerivedMessage(wide)
	if err != nil {
		return nil, err
	}
	return newMessageReader(message, layout.Columns, layout.Encoding), nil
}

func withBigInts(t *types.Type) *types.Type {
	switch t.Kind {
	case types.KindInt:
		return types.BigInt
	case types.KindArray:
		return types.Array(withBigInts(t.Elem))
	case types.KindMap:
		return types.Map(t.Key, withBigInts(t.Elem))
	case types.KindStruct:
		return types.Struct(lists.Map(t.Fields, func(f types.Field) types.Field { return types.Field{Name: f.Name, Type: withBigInts(f.Type)} })...)
	default:
		return t
	}
}

// NewBareWriter returns a writer of PROTOBUF_NOSR.
func NewBareWriter(layout codec.Layout) (codec.Writer, error) {
	message, err := DerivedMessage(layout)
	if err != nil {
		return nil, err
	}
	return newMessageWriter(message, layout.Columns)
}
