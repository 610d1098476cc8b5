package protofmt

import (
	"google.golang.org/protobuf/reflect/protoreflect"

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
	message, err := DerivedMessage(layout)
	if err != nil {
		return nil, err
	}
	return newMessageReader(message, layout.Columns, layout.Encoding), nil
}

// NewBareWriter returns a writer of PROTOBUF_NOSR.
func NewBareWriter(layout codec.Layout) (codec.Writer, error) {
	message, err := DerivedMessage(layout)
	if err != nil {
		return nil, err
	}
	return newMessageWriter(message, layout.Columns)
}
