package protofmt

import (
	"encoding/binary"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/varint"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

const (
	// denseNumbers is the field number below which a reader is found in a slice, not a map.
	denseNumbers = 512
	// maxPaths bounds the programs that one decoder keeps, since a path has many spellings.
	maxPaths = 256
)

var errFraming = errors.New("the Protobuf message is malformed or cut short")

// setter stores one value: a number's bits, or the content of a length-delimited field.
type setter func(bits uint64, content []byte, v *vector.Vector, row int) error

// NewDecoder implements [codec.Schema]. Each record says which of the schema's messages it is.
func (s *Schema) NewDecoder(layout codec.Layout) (codec.Decoder, error) {
	return &pathDecoder{schema: s, layout: layout, byPath: map[string]*messageReader{}}, nil
}

type pathDecoder struct {
	schema   *Schema
	layout   codec.Layout
	byPath   map[string]*messageReader
	lastPath string
	last     *messageReader
}

func (d *pathDecoder) Decode(data []byte, columns []*vector.Vector, row int) error {
	path, payload, err := splitPath(data)
	if err != nil {
		return err
	}
	if string(path) != d.lastPath {
		if d.byPath[string(path)] == nil {
			message, err := d.schema.messageAt(path)
			if err != nil {
				return err
			}
			if len(d.byPath) >= maxPaths {
				clear(d.byPath)
			}
			d.byPath[string(path)] = newMessageReader(message, d.layout.Columns, d.layout.Encoding)
		}
		d.lastPath, d.last = string(path), d.byPath[string(path)]
	}
	return d.last.Decode(payload, columns, row)
}

// messageReader reads a message into columns.
type messageReader struct {
	fields []*fieldReader
	dense  []*fieldReader
	sparse map[uint64]*fieldReader
	// withMaps lists the columns that have a MAP in them.
	withMaps []int
}

type fieldReader struct {
	place
	wire     protowire.Type
	repeated bool
	set      setter
	// verbatim says that set stores the bits as they are, and zero that absent stores 0. Both save a call.
	verbatim, zero bool
	// absent gives the field the value that it has if the message leaves it out. It is nil for NULL.
	absent func(v *vector.Vector, row int)
	// rivals are the other fields of its oneof, and also is another column that takes the same field.
	rivals []*fieldReader
	also   *fieldReader
}

func newMessageReader(m protoreflect.MessageDescriptor, columns []types.Field, e codec.Encoding) *messageReader {
	places, _ := placesOf(m, columns)
	return newPlacedReader(places, e)
}

func newPlacedReader(places []place, e codec.Encoding) *messageReader {
	r := &messageReader{sparse: map[uint64]*fieldReader{}}
	choices := map[string][]*fieldReader{}
	for _, p := range places {
		encoding := e.Member(p.column)
		if p.member >= 0 {
			encoding = encoding.Member(p.member)
		}
		f, number := newFieldReader(p, encoding), uint64(p.field.Number())
		f.also, r.sparse[number] = r.sparse[number], f
		if number < denseNumbers {
			r.dense = append(r.dense, make([]*fieldReader, max(0, int(number)+1-len(r.dense)))...)
			r.dense[number] = f
		}
		if choice := Choice(p.field); choice != "" {
			for _, rival := range choices[choice] {
				if rival.field != f.field {
					rival.rivals, f.rivals = append(rival.rivals, f), append(f.rivals, rival)
				}
			}
			choices[choice] = append(choices[choice], f)
		}
		if p.typ.Contains(types.KindMap) {
			r.withMaps = append(r.withMaps, p.column)
		}
		r.fields = append(r.fields, f)
	}
	return r
}

func newFieldReader(p place, e codec.Encoding) *fieldReader {
	f := &fieldReader{place: p, wire: wireType(p.field.Kind()), repeated: repeated(p.field)}
	switch {
	case !f.repeated:
		f.set, f.verbatim = newSetter(p.field, p.typ, e), isVerbatim(p.field, p.typ)
		if !p.field.HasPresence() || p.field.HasDefault() {
			bits, content := defaultOf(p.field)
			f.zero = f.verbatim && bits == 0
			// A default that does not fit the column leaves it NULL.
			f.absent = func(v *vector.Vector, row int) { _ = f.set(bits, content, v, row) }
		}
	case p.typ.Kind == types.KindArray:
		element := newSetter(p.field, p.typ.Elem, e)
		f.absent = codec.StartElements
		f.set = func(bits uint64, content []byte, v *vector.Vector, row int) error {
			return element(bits, content, v.Children[0], codec.AddElement(v, row))
		}
	case p.typ.Kind == types.KindMap && isEntry(p.field.Message()):
		entry := newMessageReader(p.field.Message(), entryFields(p.typ), codec.Encoding{Members: []codec.Encoding{{}, e}})
		f.absent = codec.StartElements
		f.set = func(_ uint64, content []byte, v *vector.Vector, row int) error {
			return entry.read(content, v.Children, codec.AddElement(v, row))
		}
	default:
		f.repeated, f.set = false, failing(p.field, p.typ)
	}
	return f
}

func entryFields(t *types.Type) []types.Field {
	return []types.Field{{Name: "key", Type: t.Key}, {Name: "value", Type: t.Elem}}
}

// Decode implements [codec.Decoder].
func (r *messageReader) Decode(data []byte, columns []*vector.Vector, row int) error {
	if err := r.read(data, columns, row); err != nil {
		return err
	}
	// A map's entries may be spread over the whole record, so its keys are merged last.
	for _, c := range r.withMaps {
		if columns[c] != nil {
			mergeKeys(columns[c], row)
		}
	}
	return nil
}

func mergeKeys(v *vector.Vector, row int) {
	if !v.Type.IsNested() || v.IsNull(row) {
		return
	}
	if v.Type.Kind == types.KindMap {
		codec.MergeKeys(v, row)
	}
	span := vector.Span{Start: int32(row), End: int32(row) + 1}
	if v.Type.Kind != types.KindStruct {
		span = v.Spans[row]
	}
	for _, child := range v.Children {
		for i := span.Start; i < span.End && child.Type.IsNested(); i++ {
			mergeKeys(child, int(i))
		}
	}
}

func (r *messageReader) read(data []byte, columns []*vector.Vector, row int) error {
	for _, f := range r.fields {
		switch v := columns[f.column]; {
		case v == nil || f.member >= 0:
		case f.zero:
			v.SetInt(row, 0)
		case f.absent != nil:
			f.absent(v, row)
		}
	}
	return r.merge(data, columns, row)
}

// merge reads fields over the values that the row has, as a message that occurs twice requires.
func (r *messageReader) merge(data []byte, columns []*vector.Vector, row int) error {
	for len(data) > 0 {
		// A tag of one byte, followed by a number or a length within a word, is the usual field.
		tag, bits, content, size := uint64(data[0]), uint64(0), []byte(nil), 0
		if tag >= 8 && tag&^0x7a == 0 && len(data) > varint.WordBytes {
			word := binary.LittleEndian.Uint64(data[1:])
			switch width := varint.Width(word); {
			case width > varint.WordBytes:
			case protowire.Type(tag&7) == protowire.VarintType:
				bits, size = varint.Value(word), 1+width
			case width == 1 && 2+int(data[1]) <= len(data):
				size = 2 + int(data[1])
				content = data[2:size:size]
			}
		}
		if size == 0 {
			if tag, bits, content, size = nextField(data); size <= 0 {
				return errFraming
			}
		}
		data = data[size:]
		var f *fieldReader
		if number := tag >> 3; number < uint64(len(r.dense)) {
			f = r.dense[number]
		} else if number >= denseNumbers {
			f = r.sparse[number]
		}
		for ; f != nil; f = f.also {
			var err error
			switch v, wire := columns[f.column], protowire.Type(tag&7); {
			case v == nil:
			case wire != f.wire || f.member >= 0 || f.repeated || f.rivals != nil:
				err = f.read(wire, bits, content, columns, row)
			case f.verbatim:
				v.SetInt(row, int64(bits))
			default:
				err = f.set(bits, content, v, row)
			}
			if err != nil {
				return codec.InField(string(f.field.Name()), err)
			}
		}
	}
	return nil
}

func (f *fieldReader) vector(columns []*vector.Vector) *vector.Vector {
	if v := columns[f.column]; v == nil || f.member < 0 {
		return v
	}
	return columns[f.column].Children[f.member]
}

func (f *fieldReader) read(wire protowire.Type, bits uint64, content []byte, columns []*vector.Vector, row int) error {
	v := f.vector(columns)
	for _, rival := range f.rivals {
		if other := rival.vector(columns); other != nil {
			other.Clear(row)
		}
	}
	if f.member >= 0 {
		columns[f.column].SetValid(row)
	}
	switch {
	case f.repeated && v.Spans[row].Len() >= limits.DecodedElements:
		return codec.ErrTooManyElements
	case wire == f.wire:
		return f.set(bits, content, v, row)
	case wire != protowire.BytesType || !f.repeated:
		return fmt.Errorf("it has wire type %d, where its schema has %d", wire, f.wire)
	}
	for len(content) > 0 {
		bits, _, size := nextValue(f.wire, content)
		if size <= 0 {
			return errFraming
		}
		if err := f.read(f.wire, bits, nil, columns, row); err != nil {
			return err
		}
		content = content[size:]
	}
	return nil
}

// nextField takes one field apart. The size is not positive if it is malformed.
func nextField(data []byte) (tag, bits uint64, content []byte, size int) {
	tag, tagSize := uint64(data[0]), 1
	if tag >= 0x80 {
		tag, tagSize = protowire.ConsumeVarint(data)
	}
	if tagSize <= 0 || tag < 8 || tag>>3 > uint64(protowire.MaxValidNumber) {
		return 0, 0, nil, -1
	}
	switch wire, value := protowire.Type(tag&7), data[tagSize:]; {
	case wire == protowire.VarintType:
		bits, size = binary.Uvarint(value)
	case wire == protowire.BytesType && len(value) > 0 && int(value[0]) < min(len(value), 0x80):
		size = 1 + int(value[0])
		content = value[1:size:size]
	case wire == protowire.StartGroupType:
		size = protowire.ConsumeFieldValue(protowire.Number(tag>>3), wire, value)
	default:
		bits, content, size = nextValue(wire, value)
	}
	if size <= 0 {
		return 0, 0, nil, -1
	}
	return tag, bits, content, tagSize + size
}

func nextValue(wire protowire.Type, data []byte) (bits uint64, content []byte, size int) {
	switch {
	case wire == protowire.VarintType:
		bits, size = protowire.ConsumeVarint(data)
	case wire == protowire.BytesType:
		content, size = protowire.ConsumeBytes(data)
	case wire == protowire.Fixed64Type && len(data) >= 8:
		bits, size = binary.LittleEndian.Uint64(data), 8
	case wire == protowire.Fixed32Type && len(data) >= 4:
		bits, size = uint64(binary.LittleEndian.Uint32(data)), 4
	}
	return bits, content[:len(content):len(content)], size
}

func wireType(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return protowire.Fixed64Type
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return protowire.Fixed32Type
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	default:
		return protowire.VarintType
	}
}
