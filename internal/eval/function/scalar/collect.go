package scalar

import (
	"bytes"
	"hash/maphash"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/vector"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
)

// elementsOf returns the child rows of an ARRAY or MAP. A NULL has none.
func elementsOf(v *vector.Vector, row int) (start, end int) {
	if v.IsNull(row) {
		return 0, 0
	}
	return int(v.Spans[row].Start), int(v.Spans[row].End)
}

// list builds one ARRAY or MAP value whose length is not known at first.
type list struct {
	out        *vector.Vector
	row        int
	first, end int
}

func newList(out *vector.Vector, row int) list {
	first := out.Children[0].Len()
	return list{out, row, first, first}
}

// add appends a NULL element, and returns its row.
func (l *list) add() int {
	if l.end == l.out.Children[0].Len() {
		for _, child := range l.out.Children {
			child.Grow(1)
		}
	}
	l.end++
	return l.end - 1
}

func (l *list) addText(text []byte) { l.out.Children[0].SetText(l.add(), text) }

func (l *list) addValue(v *vector.Vector, row int) { l.out.Children[0].Set(l.add(), v, row) }

func (l *list) isOverfull() bool { return l.end-l.first > limits.GeneratedElements }

func (l *list) finish() error {
	if l.isOverfull() {
		return fn.ErrTooMany
	}
	l.out.SetSpan(l.row, l.first, l.end)
	return nil
}

// mapBuilder builds one MAP value, in which a repeated key keeps its first place.
type mapBuilder struct {
	list
	keys valueSet
}

func (b *mapBuilder) start(out *vector.Vector, row int) {
	b.list = newList(out, row)
	b.keys.reset()
}

func (b *mapBuilder) values() *vector.Vector { return b.out.Children[1] }

// put returns the row of values() that belongs to a key.
func (b *mapBuilder) put(keys *vector.Vector, row int) int {
	b.addValue(keys, row)
	return b.settle()
}

func (b *mapBuilder) putText(key []byte) int {
	b.addText(key)
	return b.settle()
}

// settle takes the last key back if the map already had it.
func (b *mapBuilder) settle() int {
	place, added := b.keys.add(b.out.Children[0], b.end-1)
	if !added {
		b.end--
	}
	return b.first + place
}

// valueSet is a set of values of one type, NULL among them, that stay in their vectors.
type valueSet struct {
	members []member
	// slots is a hash table of places in members, plus one. It is empty while the set is small.
	slots []int32
	key   []byte
}

type member struct {
	v   *vector.Vector
	row int
}

// smallSet is the size up to which comparing with each member costs less than hashing.
const smallSet = 8

var hashSeed = maphash.MakeSeed()

func (s *valueSet) reset() { s.members, s.slots = s.members[:0], s.slots[:0] }

// add returns the value's place in order of arrival, and whether it is new.
func (s *valueSet) add(v *vector.Vector, row int) (place int, added bool) {
	place, slot := s.find(v, row)
	if place >= 0 {
		return place, false
	}
	s.members = append(s.members, member{v, row})
	switch n := len(s.members); {
	case n <= smallSet:
	case 2*n <= len(s.slots):
		s.slots[slot] = int32(n)
	default:
		s.slots = append(s.slots[:0], make([]int32, max(4*len(s.slots), 8*smallSet))...)
		for i, m := range s.members {
			_, slot = s.find(m.v, m.row)
			s.slots[slot] = int32(i + 1)
		}
	}
	return len(s.members) - 1, true
}

func (s *valueSet) has(v *vector.Vector, row int) bool {
	place, _ := s.find(v, row)
	return place >= 0
}

// find returns the value's place, or -1 and the slot that it would take.
func (s *valueSet) find(v *vector.Vector, row int) (place, slot int) {
	if len(s.slots) == 0 {
		for i, m := range s.members {
			if equal(m.v, m.row, v, row) {
				return i, 0
			}
		}
		return -1, 0
	}
	s.key = sqlvalue.AppendKey(s.key[:0], v, row)
	mask := len(s.slots) - 1
	for slot = int(maphash.Bytes(hashSeed, s.key)) & mask; s.slots[slot] != 0; slot = (slot + 1) & mask {
		if m := s.members[s.slots[slot]-1]; equal(m.v, m.row, v, row) {
			break
		}
	}
	return int(s.slots[slot]) - 1, slot
}

// equal is sqlvalue.Equal for values of one type, with the common layouts first.
func equal(a *vector.Vector, i int, b *vector.Vector, j int) bool {
	switch {
	case a.IsNull(i) || b.IsNull(j):
		return a.IsNull(i) == b.IsNull(j)
	case a.Layout() == vector.LayoutTexts:
		return bytes.Equal(a.Texts[i], b.Texts[j])
	case a.Layout() == vector.LayoutInts && a.Ints[i] != vector.Wide:
		return a.Ints[i] == b.Ints[j]
	default:
		return sqlvalue.Equal(a, i, b, j)
	}
}
