package avrofmt

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sluice-sql/sluice/internal/base/varint"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

// reader stores the value at the cursor in a row that is NULL.
type reader func(c *cursor, v *vector.Vector, row int)

type decoder struct {
	root   *Node
	cursor cursor
	// Either bare reads the only column, or records has a program for each of the root's branches that is a record.
	bare    reader
	records []*recordReader
}

// NewDecoder implements [codec.Schema].
func (n *Node) NewDecoder(layout codec.Layout) (codec.Decoder, error) {
	d := &decoder{root: n}
	if layout.Unwrapped {
		d.bare = newReader(n, layout.Type(), layout.TypeEncoding())
		return d, nil
	}
	for _, branch := range n.branches() {
		var record *recordReader
		if branch.Kind == Record {
			record = newRecordReader(branch, layout.Columns, layout.Encoding)
		}
		d.records = append(d.records, record)
	}
	return d, nil
}

func (n *Node) branches() []*Node {
	if n.Kind == Union {
		return n.Branches
	}
	return []*Node{n}
}

func (d *decoder) Decode(data []byte, columns []*vector.Vector, row int) error {
	if d.root.Kind == Bytes && d.bare != nil && columns[0] != nil {
		// Confluent's serializers leave out the length of a payload that is just bytes.
		arena := &columns[0].Arena
		data = arena.Keep(append(binary.AppendVarint(arena.Tail(len(data)+binary.MaxVarintLen64), int64(len(data))), data...))
	}
	c := &d.cursor
	*c = cursor{data: data}
	branch, node := 0, d.root
	if node.Kind == Union {
		if branch = c.index(len(node.Branches)); branch < 0 {
			return c.err
		}
		node = node.Branches[branch]
	}
	switch {
	case node.Kind == Null:
		return codec.ErrNull
	case d.bare != nil && columns[0] != nil:
		c.pos = 0
		d.bare(c, columns[0], row)
	case d.bare != nil:
		if d.root.Kind != Bytes {
			c.skip(node, 0)
		}
	case d.records[branch] == nil:
		return codec.Mismatch("the Avro type "+node.Name, types.Struct())
	default:
		d.records[branch].read(c, columns, row)
	}
	return c.err
}

type recordReader struct{ fields []fieldReader }

type fieldReader struct {
	name string
	node *Node
	// targets is empty for a field that no column takes, and longer than 1 if columns differ only in case.
	targets []target
	// simple says that the field is a number or has a length, after the byte branch if it is a union, and has at most one target.
	simple, isUnion, hasLength bool
	branch                     byte
	// verbatim says that the target takes the number or the string as it is.
	verbatim bool
}

type target struct {
	column int
	read   reader
}

func newRecordReader(n *Node, columns []types.Field, e codec.Encoding) *recordReader {
	r := &recordReader{}
	for _, field := range n.Fields {
		r.fields = append(r.fields, fieldReader{name: field.Name, node: field.Node})
	}
	for column, i := range codec.Match(columns, n.names()) {
		if i >= 0 {
			r.fields[i].targets = append(r.fields[i].targets, target{column, newReader(n.Fields[i].Node, columns[column].Type, e.Member(column))})
		}
	}
	for i := range r.fields {
		r.fields[i].classify(columns)
	}
	return r
}

func (f *fieldReader) classify(columns []types.Field) {
	branches := f.node.branches()
	i := slices.IndexFunc(branches, func(b *Node) bool { return b.Kind != Null })
	if i < 0 || i > 1 || len(f.node.Choices()) > 1 || len(f.targets) > 1 {
		return
	}
	n := branches[i]
	f.isUnion, f.branch, f.hasLength = f.node.Kind == Union, appendLong(nil, int64(i))[0], n.Kind == String || n.Kind == Bytes
	f.simple = f.hasLength || n.Kind == Int || n.Kind == Long
	for _, t := range f.targets {
		kind := columns[t.column].Type.Kind
		f.verbatim = n.scalar() != nil && n.scalar().Kind == kind && (n.Kind == Long && kind == types.KindBigInt || n.Kind == String && kind == types.KindString)
	}
}

// readSimple takes the fields from i on that are simple and either unwanted or verbatim, and returns the first that it has not.
func (r *recordReader) readSimple(c *cursor, i int, columns []*vector.Vector, row int) int {
	data, pos := c.data, c.pos
	for ; i < len(r.fields) && len(data)-pos > varint.WordBytes; i++ {
		f, end := &r.fields[i], pos
		var v *vector.Vector
		if len(f.targets) > 0 {
			v = columns[f.targets[0].column]
		}
		if !f.simple || v != nil && !f.verbatim || f.isUnion && data[pos] != f.branch {
			break
		}
		if f.isUnion {
			end++
		}
		word := binary.LittleEndian.Uint64(data[end:])
		width, n := varint.Width(word), protowire.DecodeZigZag(varint.Value(word))
		if end += width; width > varint.WordBytes || f.hasLength && uint64(n) > uint64(len(data)-end) {
			break
		}
		if pos = end; f.hasLength {
			pos += int(n)
		}
		switch {
		case v == nil:
		case f.hasLength:
			v.SetText(row, codec.ValidText(data[end:pos:pos]))
		default:
			v.SetInt(row, n)
		}
	}
	c.pos = pos
	return i
}

func (r *recordReader) read(c *cursor, columns []*vector.Vector, row int) {
	for i := r.readSimple(c, 0, columns, row); i < len(r.fields); i = r.readSimple(c, i+1, columns, row) {
		field, start, wanted := &r.fields[i], c.pos, false
		for _, t := range field.targets {
			if v := columns[t.column]; v != nil && c.err == nil {
				c.pos, wanted = start, true
				t.read(c, v, row)
			}
		}
		if !wanted {
			c.skip(field.node, 1)
		}
		if c.err != nil {
			c.err = codec.InField(field.name, c.err)
			return
		}
	}
}

// newReader compiles the reading of n as t. A mismatch fails only the records that have such a value.
func newReader(n *Node, t *types.Type, e codec.Encoding) reader {
	switch scalar := n.scalar(); {
	case n.Kind == Null:
		return func(*cursor, *vector.Vector, int) {}
	case n.Kind == Union:
		return newUnionReader(n, t, e)
	case n.Kind == Record && t.Kind == types.KindStruct:
		record := newRecordReader(n, t.Fields, e)
		return func(c *cursor, v *vector.Vector, row int) {
			v.SetValid(row)
			record.read(c, v.Children, row)
		}
	case n.isVariableDecimal() && codec.TakesDecimal(t):
		return readVariableDecimal
	case n.Kind == Array && t.Kind == types.KindArray:
		element := newReader(n.Items, t.Elem, e)
		return blocks(func(c *cursor, v *vector.Vector, i int) { element(c, v.Children[0], i) })
	case n.Kind == Map && t.Kind == types.KindMap:
		return newEntryReader(&Node{Kind: String}, n.Items, t, e)
	case n.HoldsEntries() && t.Kind == types.KindMap:
		return newEntryReader(n.Items.Fields[0].Node, n.Items.Fields[1].Node, t, e)
	case n.Kind == String && t.IsTemporal():
		return func(c *cursor, v *vector.Vector, row int) { c.fail(codec.SetISO(v, row, c.take(c.long()))) }
	case scalar != nil && codec.Reads(scalar.Kind, t.Kind):
		return newScalarReader(n, t, e)
	}
	return func(c *cursor, _ *vector.Vector, _ int) { c.fail(codec.Mismatch("the Avro type "+n.Name, t)) }
}

// members returns for each branch of a union the member of t that stands for it, or nil if t is not such a STRUCT.
func members(n *Node, t *types.Type) []int {
	if len(n.Choices()) < 2 {
		return nil
	}
	members := slices.Repeat([]int{-1}, len(n.Branches))
	for member, branch := range codec.Match(t.Fields, n.names()) {
		if branch >= 0 {
			members[branch] = member
		}
	}
	if slices.Max(members) < 0 {
		return nil
	}
	return members
}

func newUnionReader(n *Node, t *types.Type, e codec.Encoding) reader {
	readers := make([]reader, len(n.Branches))
	members := members(n, t)
	for i, branch := range n.Branches {
		switch {
		case members == nil || branch.Kind == Null:
			readers[i] = newReader(branch, t, e)
		case members[i] < 0:
			readers[i] = func(c *cursor, _ *vector.Vector, _ int) { c.skip(branch, 1) }
		default:
			read := newReader(branch, t.Fields[members[i]].Type, e.Member(members[i]))
			readers[i] = func(c *cursor, v *vector.Vector, row int) {
				v.SetValid(row)
				read(c, v.Children[members[i]], row)
			}
		}
	}
	return func(c *cursor, v *vector.Vector, row int) {
		if i := c.index(len(readers)); i >= 0 {
			readers[i](c, v, row)
		}
	}
}

// blocks reads an array or a map; element gets the parent vector and a new child row.
func blocks(element reader) reader {
	return func(c *cursor, v *vector.Vector, row int) {
		codec.StartElements(v, row)
		for count := c.block(); count > 0; count = c.block() {
			for ; count > 0 && c.err == nil; count-- {
				element(c, v, codec.AddElement(v, row))
			}
		}
		if v.Type.Kind == types.KindMap {
			codec.MergeKeys(v, row)
		}
	}
}

func newEntryReader(keys, values *Node, t *types.Type, e codec.Encoding) reader {
	key, value := newReader(keys, t.Key, e), newReader(values, t.Elem, e)
	return blocks(func(c *cursor, v *vector.Vector, i int) {
		key(c, v.Children[0], i)
		value(c, v.Children[1], i)
	})
}

func newScalarReader(n *Node, t *types.Type, e codec.Encoding) reader {
	switch n.Kind {
	case Boolean:
		return func(c *cursor, v *vector.Vector, row int) { codec.SetBool(v, row, c.word(1) != 0) }
	case Float:
		return func(c *cursor, v *vector.Vector, row int) { codec.SetFloat(v, row, uint32(c.word(4))) }
	case Double:
		return func(c *cursor, v *vector.Vector, row int) { codec.SetDouble(v, row, math.Float64frombits(c.word(8))) }
	case Int, Long:
		return newIntegerReader(n.encoding(t, e), t)
	case String:
		return func(c *cursor, v *vector.Vector, row int) { v.SetText(row, codec.ValidText(c.take(c.long()))) }
	case Enum:
		return func(c *cursor, v *vector.Vector, row int) {
			if i := c.index(len(n.Symbols)); i >= 0 {
				v.SetString(row, n.Symbols[i])
			}
		}
	default:
		isDecimal := n.Logical == "decimal"
		return func(c *cursor, v *vector.Vector, row int) {
			size := int64(n.Size)
			if n.Kind == Bytes {
				size = c.long()
			}
			if isDecimal {
				c.fail(codec.SetDecimal(v, row, c.take(size), n.Scale))
			} else {
				v.SetText(row, c.take(size))
			}
		}
	}
}

func newIntegerReader(e *codec.Encoding, t *types.Type) reader {
	switch {
	case t.Kind == types.KindBigInt, t.Kind == types.KindTimestamp && e.Unit == time.Millisecond:
		return func(c *cursor, v *vector.Vector, row int) { v.SetInt(row, c.long()) }
	case t.IsTemporal():
		return func(c *cursor, v *vector.Vector, row int) { c.fail(e.SetInteger(v, row, c.long())) }
	}
	return func(c *cursor, v *vector.Vector, row int) { c.fail(codec.SetInteger(v, row, c.long())) }
}
