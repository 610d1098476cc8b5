package jsonfmt

import (
	"encoding/binary"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

const (
	// maxKeys and maxKeyBytes bound what an object remembers of data whose field names never repeat.
	maxKeys     = 2048
	maxKeyBytes = 256
	headBytes   = 16
)

// key is the text between two values of an object, such as `,"price":`. A producer writes
// its fields in one order, so the key that followed last time is tried first, as two words.
type key struct {
	head, mask [2]uint64
	text       string
	next       *key
	// exact is the member of this name and folded the one of its upper case, or -1.
	exact, folded int
}

func (k *key) isAt(data []byte, i int) bool {
	if rest := data[i:]; len(rest) >= headBytes && len(k.text) <= headBytes {
		return (binary.LittleEndian.Uint64(rest)&k.mask[0]^k.head[0])|(binary.LittleEndian.Uint64(rest[8:])&k.mask[1]^k.head[1]) == 0
	}
	return len(data)-i >= len(k.text) && string(data[i:i+len(k.text)]) == k.text
}

// object reads JSON objects into the members of a struct or the columns of a row.
type object struct {
	members []member
	byName  map[string]int
	keys    map[string]*key
	start   key
	spare   key // stands in for a key that is not remembered
	name    []byte
	// visit counts the objects read, in twos, so that members need no reset between them.
	visit uint64
	depth int
	// exact makes a field that is no member an error.
	exact bool
}

type member struct {
	name string
	node node
	// set is the visit in which a value was stored, plus 1 if its name matched exactly.
	set uint64
}

func newObject(fields []types.Field, encoding codec.Encoding, depth int) *object {
	o := &object{byName: map[string]int{}, keys: map[string]*key{}, depth: depth}
	for i, field := range fields {
		o.members = append(o.members, member{name: field.Name, node: newNode(field.Type, encoding.Member(i), depth+1)})
		o.byName[field.Name] = i
	}
	return o
}

// read takes the position of an opening brace.
func (o *object) read(data []byte, i int, columns []*vector.Vector, row int) (int, error) {
	o.visit += 2
	var err error
	for previous := &o.start; ; {
		k := previous.next
		switch {
		case k != nil && k.isAt(data, i):
			i += len(k.text)
		case at(data, i) == '}':
			return i + 1, nil
		default:
			if k, i, err = o.findKey(data, i, previous, columns); k == nil {
				return i, err
			}
		}
		previous = k
		c, stamp := k.exact, o.visit+1
		if c < 0 {
			c, stamp = k.folded, o.visit
		} else if k.folded >= 0 {
			if _, err = o.store(data, i, k.folded, o.visit, columns, row); err != nil {
				return i, err
			}
		}
		switch {
		case c < 0:
			i, err = skipValue(data, i, o.depth+1)
		case o.members[c].set < o.visit:
			m := &o.members[c]
			m.set = stamp
			if i, err = m.node.read(data, i, columns[c], row); err != nil {
				err = codec.InField(m.name, err)
			}
		default:
			i, err = o.store(data, i, c, stamp, columns, row)
		}
		if err != nil {
			return i, err
		}
	}
}

// store reads a value into a member that may have one already. The later wins, unless only the earlier matched exactly.
func (o *object) store(data []byte, i, c int, stamp uint64, columns []*vector.Vector, row int) (int, error) {
	m := &o.members[c]
	if m.set > stamp {
		return skipValue(data, i, o.depth+1)
	}
	m.set = stamp
	columns[c].Clear(row)
	i, err := m.node.read(data, i, columns[c], row)
	if err != nil {
		err = codec.InField(m.name, err)
	}
	return i, err
}

// findKey parses a key that was not predicted. It returns nil at the end of the object and on an error.
func (o *object) findKey(data []byte, from int, previous *key, columns []*vector.Vector) (k *key, i int, err error) {
	var more bool
	if previous == &o.start {
		i, more = enter(data, from, '}')
	} else {
		i, more, err = advance(data, from, '}')
	}
	if !more {
		return nil, i, err
	}
	nameEnd, end, err := skipName(data, i)
	if err != nil {
		return nil, end, err
	}
	text := data[from:end]
	if k = o.keys[string(text)]; k == nil {
		o.name = appendUnescaped(o.name[:0], data[i+1:nameEnd-1])
		name := codec.View(o.name)
		if o.exact && !o.hasMember(name) {
			return nil, end, codec.UndeclaredKeyField(name)
		}
		exact, folded := o.wanted(name, columns), o.wanted(strings.ToUpper(name), columns)
		if folded == exact {
			folded = -1
		}
		if len(o.keys) >= maxKeys || len(text) > maxKeyBytes {
			o.spare.exact, o.spare.folded = exact, folded
			return &o.spare, end, nil
		}
		k = &key{text: string(text), exact: exact, folded: folded}
		for j, b := range text[:min(len(text), headBytes)] {
			k.head[j/8] |= uint64(b) << (j % 8 * 8)
			k.mask[j/8] |= 0xff << (j % 8 * 8)
		}
		o.keys[k.text] = k
	}
	previous.next = k
	return k, end, nil
}

func (o *object) hasMember(name string) bool {
	_, ok := o.byName[name]
	if !ok {
		_, ok = o.byName[strings.ToUpper(name)]
	}
	return ok
}

func (o *object) wanted(name string, columns []*vector.Vector) int {
	if c, ok := o.byName[name]; ok && columns[c] != nil {
		return c
	}
	return -1
}
