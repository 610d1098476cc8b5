package avrofmt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
	"github.com/sluice-sql/sluice/internal/format/registry"
)

var errNotNullable = errors.New("the Avro schema does not allow NULL")

// writer appends a value.
type writer func(dst []byte, v *vector.Vector, row int) ([]byte, error)

// NewWriter implements [codec.Schema].
func (n *Node) NewWriter(layout codec.Layout) (codec.Writer, error) {
	if !layout.Unwrapped {
		branch := slices.IndexFunc(n.branches(), func(b *Node) bool {
			return b.Kind == Record && (layout.RecordType == "" || b.Name == layout.RecordType)
		})
		if branch < 0 {
			return nil, fmt.Errorf("the Avro type %s is not a record", n.Name)
		}
		write, err := newRecordWriter(n.branches()[branch], layout.Columns)
		if n.Kind != Union {
			return write, err
		}
		return func(dst []byte, columns []*vector.Vector, row int) ([]byte, error) {
			return write(appendLong(dst, int64(branch)), columns, row)
		}, err
	}
	write, err := newWriter(n, layout.Type(), nil)
	return func(dst []byte, columns []*vector.Vector, row int) ([]byte, error) {
		out, err := write(dst, columns[0], row)
		if err == nil && n.Kind == Bytes {
			// Confluent's deserializers expect a payload that is just bytes to have no length.
			_, size := binary.Varint(out[len(dst):])
			out = slices.Delete(out, len(dst), len(dst)+size)
		}
		return out, err
	}, err
}

func appendLong(dst []byte, n int64) []byte { return binary.AppendVarint(dst, n) }

func appendBytes(dst, b []byte) []byte { return append(appendLong(dst, int64(len(b))), b...) }

// null returns the encoding of null as n, or nil if n does not allow it.
func (n *Node) null() []byte {
	if n.Kind == Null {
		return []byte{}
	}
	if i := slices.IndexFunc(n.Branches, func(b *Node) bool { return b.Kind == Null }); i >= 0 {
		return appendLong(nil, int64(i))
	}
	return nil
}

// encodedDefault returns the encoding of a field's default, or nil if it has none.
func (f Field) encodedDefault() ([]byte, error) {
	if !f.HasDefault || f.Default == nil {
		return f.Node.null(), nil
	}
	schema, err := f.Type.Schema(registry.AnyAvroName)
	if err != nil {
		return nil, err
	}
	return schema.AppendEncode([]byte{}, f.Default)
}

func newRecordWriter(n *Node, columns []types.Field) (codec.Writer, error) {
	sources, err := codec.Sources(columns, n.names())
	if err != nil {
		return nil, err
	}
	writers := make([]writer, len(sources))
	defaults := make([][]byte, len(sources))
	for i, field := range n.Fields {
		if sources[i] < 0 || field.Node.null() == nil {
			defaults[i], err = field.encodedDefault()
		}
		switch {
		case err != nil:
		case sources[i] >= 0:
			writers[i], err = newWriter(field.Node, columns[sources[i]].Type, defaults[i])
		case defaults[i] == nil:
			err = errors.New("it has no column, no default, and does not allow NULL")
		}
		if err != nil {
			return nil, codec.InField(field.Name, err)
		}
	}
	return func(dst []byte, columns []*vector.Vector, row int) (_ []byte, err error) {
		for i, column := range sources {
			if column < 0 {
				dst = append(dst, defaults[i]...)
			} else if dst, err = writers[i](dst, columns[column], row); err != nil {
				return nil, codec.InField(n.Fields[i].Name, err)
			}
		}
		return dst, nil
	}, nil
}

// newWriter compiles the writing of t as n. Where n does not allow NULL, fallback stands in for it unless that is nil.
func newWriter(n *Node, t *types.Type, fallback []byte) (writer, error) {
	null := n.null()
	if null == nil {
		null = fallback
	}
	if members := members(n, t); members != nil {
		return newChoiceWriter(n, t, members, null)
	}
	// A branch of the very type is better than one that the type converts to.
	branches := n.branches()
	exact := slices.IndexFunc(branches, func(b *Node) bool { return b.scalar() == t })
	err := codec.Mismatch("the Avro type "+n.Name, t)
	for i, branch := range branches {
		var write writer
		if branch.Kind == Null || i < exact {
			continue
		}
		if write, err = newValueWriter(branch, t); err != nil {
			continue
		}
		verbatim := branch.Kind == Long && t.Kind == types.KindBigInt
		return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
			if v.IsNull(row) {
				return appendNull(dst, null)
			}
			if n.Kind == Union {
				dst = appendLong(dst, int64(i))
			}
			if verbatim { // This saves the commonest type a call.
				return appendLong(dst, v.Ints[row]), nil
			}
			return write(dst, v, row)
		}, nil
	}
	return nil, err
}

func appendNull(dst, null []byte) ([]byte, error) {
	if null == nil {
		return nil, errNotNullable
	}
	return append(dst, null...), nil
}

// newChoiceWriter writes the first member of a STRUCT that is not NULL as its branch of a union.
func newChoiceWriter(n *Node, t *types.Type, members []int, null []byte) (_ writer, err error) {
	writers := make([]writer, len(members))
	for i, member := range members {
		if member >= 0 && err == nil {
			writers[i], err = newValueWriter(n.Branches[i], t.Fields[member].Type)
		}
	}
	return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
		for i, member := range members {
			if member >= 0 && !v.IsNull(row) && !v.Children[member].IsNull(row) {
				return writers[i](appendLong(dst, int64(i)), v.Children[member], row)
			}
		}
		return appendNull(dst, null)
	}, err
}

// newValueWriter compiles the writing of values that are not NULL as n, which is not a union.
func newValueWriter(n *Node, t *types.Type) (writer, error) {
	switch scalar := n.scalar(); {
	case n.Kind == Record && t.Kind == types.KindStruct:
		write, err := newRecordWriter(n, t.Fields)
		return func(dst []byte, v *vector.Vector, row int) ([]byte, error) { return write(dst, v.Children, row) }, err
	case n.Kind == Array && t.Kind == types.KindArray:
		return newBlockWriter(t, n.Items)
	case n.Kind == Map && t.Kind == types.KindMap:
		return newBlockWriter(t, &Node{Kind: String}, n.Items)
	case n.HoldsEntries() && t.Kind == types.KindMap:
		return newBlockWriter(t, n.Items.Fields[0].Node, n.Items.Fields[1].Node)
	case scalar != nil && codec.Writes(t, scalar):
		return newScalarWriter(n, t), nil
	}
	return nil, codec.Mismatch("the Avro type "+n.Name, t)
}

// newBlockWriter writes an ARRAY or MAP as one block; parts has a node for each of t's children.
func newBlockWriter(t *types.Type, parts ...*Node) (_ writer, err error) {
	writers := make([]writer, len(parts))
	for i, child := range t.Children() {
		if writers[i], err = newWriter(parts[i], child, nil); err != nil {
			return nil, err
		}
	}
	return func(dst []byte, v *vector.Vector, row int) (_ []byte, err error) {
		span := v.Spans[row]
		if span.Len() > 0 {
			dst = appendLong(dst, int64(span.Len()))
		}
		for i := int(span.Start); i < int(span.End); i++ {
			for c, write := range writers {
				if dst, err = write(dst, v.Children[c], i); err != nil {
					return nil, err
				}
			}
		}
		return append(dst, 0), nil
	}, nil
}

func newScalarWriter(n *Node, t *types.Type) writer {
	switch n.Kind {
	case Boolean:
		return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
			return append(dst, byte(v.Ints[row])), nil
		}
	case Int, Long:
		units := n.unitsPerMilli(t)
		limit := math.MaxInt64 / units
		return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
			x := v.Ints[row]
			if units > 1 && (x > limit || x < -limit) {
				return nil, fmt.Errorf("%d ms is out of the range of %s", x, n.Logical)
			}
			return appendLong(dst, x*units), nil
		}
	case Float:
		return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
			return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v.Floats[row]))), nil
		}
	case Double:
		return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
			return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Floats[row])), nil
		}
	case String:
		return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
			return appendBytes(dst, codec.ValidText(v.Texts[row])), nil
		}
	case Enum:
		return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
			i := slices.Index(n.Symbols, codec.View(v.Texts[row]))
			if i < 0 {
				return nil, fmt.Errorf("%s is not a symbol of the enum %s", codec.Quote(v.Texts[row]), n.Name)
			}
			return appendLong(dst, int64(i)), nil
		}
	default:
		return newBytesWriter(n)
	}
}

func newBytesWriter(n *Node) writer {
	var unscaled []byte
	isDecimal := n.Logical == "decimal"
	return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
		var value []byte
		if isDecimal {
			number, _ := decimal.At(v, row).Round(n.Scale, decimal.Exact) // The schema's scale is never the smaller.
			if err := codec.CheckPrecision(number, n.Precision); err != nil && n.Precision > 0 {
				return nil, err
			}
			unscaled = number.AppendBytes(unscaled[:0])
			for len(unscaled) < n.Size {
				unscaled = slices.Insert(unscaled, 0, byte(int8(unscaled[0])>>7))
			}
			value = unscaled
		} else {
			value = v.Texts[row]
		}
		switch {
		case n.Kind == Bytes:
			return appendBytes(dst, value), nil
		case len(value) != n.Size:
			return nil, fmt.Errorf("%s holds %d bytes, not %d", n.Name, n.Size, len(value))
		}
		return append(dst, value...), nil
	}
}
