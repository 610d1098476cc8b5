package avrofmt

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/varint"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

// maxEmptyItems is how many more items than bytes a record may claim, so that a few bytes cannot fill memory.
const maxEmptyItems = 1024

var errVarint = errors.New("an Avro integer is cut short or longer than 10 bytes")

// cursor walks a payload. The first error sticks, and all reads after it give zeros.
type cursor struct {
	data []byte
	pos  int
	// A value may take no bytes at all, so work is bounded by counting: elements counts
	// the items of arrays and maps and the skipped values that nest, items only the former.
	elements, items int64
	err             error
}

func (c *cursor) fail(err error) {
	if err != nil && c.err == nil {
		c.err, c.pos = err, len(c.data)
	}
}

func (c *cursor) long() int64 {
	if c.pos < len(c.data) && c.data[c.pos] < 0x80 {
		b := int64(c.data[c.pos])
		c.pos++
		return b>>1 ^ -(b & 1)
	}
	if rest := c.data[c.pos:]; len(rest) >= varint.WordBytes {
		word := binary.LittleEndian.Uint64(rest)
		if width := varint.Width(word); width <= varint.WordBytes {
			u := varint.Value(word)
			c.pos += width
			return int64(u>>1) ^ -int64(u&1)
		}
	}
	n, size := binary.Varint(c.data[c.pos:])
	if size <= 0 {
		c.fail(errVarint)
		return 0
	}
	c.pos += size
	return n
}

func (c *cursor) take(n int64) []byte {
	if uint64(n) > uint64(len(c.data)-c.pos) {
		c.fail(codec.ErrTruncated)
		return nil
	}
	start := c.pos
	c.pos += int(n)
	return c.data[start:c.pos:c.pos]
}

// word reads a little-endian value of up to 8 bytes.
func (c *cursor) word(size int64) uint64 {
	var padded [8]byte
	copy(padded[:], c.take(size))
	return binary.LittleEndian.Uint64(padded[:])
}

// index reads the number of a union's branch or an enum's symbol, and returns -1 on an error.
func (c *cursor) index(count int) int {
	i := c.long()
	if uint64(i) >= uint64(count) {
		c.fail(fmt.Errorf("the record picks choice %d of a union or enum that has %d", i, count))
	}
	if c.err != nil {
		return -1
	}
	return int(i)
}

// block returns the length of an array's or a map's next block, which is 0 at the end.
func (c *cursor) block() int64 {
	count := c.long()
	if count < 0 {
		count = -count
		c.long() // the block's size in bytes
	}
	if !c.count(count) {
		return 0
	}
	if c.items += count; c.items > int64(len(c.data))+maxEmptyItems {
		c.fail(codec.ErrTruncated)
		return 0
	}
	return count
}

func (c *cursor) count(n int64) bool {
	if c.elements += n; uint64(n) > limits.DecodedElements || c.elements > limits.DecodedElements {
		c.fail(codec.ErrTooManyElements)
	}
	return c.err == nil
}

func (c *cursor) skip(n *Node, depth int) {
	if n.Kind == Union {
		i := c.index(len(n.Branches))
		if i < 0 {
			return
		}
		n = n.Branches[i]
	}
	switch n.Kind {
	case Null, Union:
	case Int, Long, Enum:
		c.long()
	case Bytes, String:
		c.take(c.long())
	case Boolean:
		c.take(1)
	case Float:
		c.take(4)
	case Double:
		c.take(8)
	case Fixed:
		c.take(int64(n.Size))
	case Array, Map, Record:
		c.skipNested(n, depth)
	}
}

func (c *cursor) skipNested(n *Node, depth int) {
	if depth > limits.ValueDepth {
		c.fail(codec.ErrTooDeep)
	}
	if !c.count(1) {
		return
	}
	if n.Kind == Record {
		for i := range n.Fields {
			c.skip(n.Fields[i].Node, depth+1)
		}
		return
	}
	for count := c.block(); count > 0; count = c.block() {
		for ; count > 0 && c.err == nil; count-- {
			if n.Kind == Map {
				c.take(c.long())
			}
			c.skip(n.Items, depth+1)
		}
	}
}
