package operator

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/zeebo/xxh3"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/function"
)

// keeper applies the rules of a function.Collection to one of the state's collections, and keeps its reference up to date.
type keeper interface {
	// add takes an entry that came after all others, or if early is set, before them.
	add(c *cursors, r *reference, entry []byte, rows int64, early bool) error
	// remove takes back one row of an entry. It skips one that is not there, as a limit left that out.
	remove(c *cursors, r *reference, entry []byte)
	// entries yields them in the result's order. Each lasts until its collection changes.
	entries(c *cursors, id int64) function.Entries
}

func newKeeper(rules function.Collection, undoes bool) keeper {
	switch rules.Keeps {
	case function.KeepsDistinct:
		return &setKeeper{rules}
	case function.KeepsLargest:
		return &topKeeper{Collection: rules, value: vector.New(rules.SortType)}
	case function.KeepsSorted:
		return &sortedKeeper{Collection: rules}
	default:
		return &listKeeper{Collection: rules, indexed: undoes}
	}
}

// setKeeper has the entries as the members of a set.
type setKeeper struct{ function.Collection }

func (k *setKeeper) add(c *cursors, r *reference, entry []byte, rows int64, early bool) error {
	c.set.Open(c.keyOf(r.id))
	var isNew bool
	switch {
	case k.Limit > 0 && r.entries >= k.Limit && c.set.Count(entry) == 0:
		return k.AtLimit
	case early:
		isNew = c.set.Prepend(entry, rows) == 0
	case k.Counted:
		isNew = c.set.Adjust(entry, rows) == 0
	default:
		isNew = c.set.Add(entry)
	}
	if isNew {
		r.count(entry, 1)
	}
	return nil
}

func (*setKeeper) remove(c *cursors, r *reference, entry []byte) {
	if c.set.Open(c.keyOf(r.id)) && c.set.Adjust(entry, -1) == 1 {
		r.count(entry, -1)
	}
}

func (k *setKeeper) entries(c *cursors, id int64) function.Entries {
	if c.set.Open(c.keyOf(id)); k.Counted {
		return c.set.Counts()
	}
	return func(yield func([]byte, int64) bool) {
		for member := range c.set.All() {
			if !yield(member, 1) {
				return
			}
		}
	}
}

// listKeeper has the entries in a list, ranked by their places. Over a table it
// finds them through a map whose keys are an entry's XXH3 hash and place (8 bytes each).
type listKeeper struct {
	function.Collection
	indexed bool
	key     []byte
}

func (k *listKeeper) indexKey(entry []byte, place int64) []byte {
	k.key = appendInt64(binary.BigEndian.AppendUint64(k.key[:0], xxh3.Hash(entry)), place)
	return k.key
}

func (k *listKeeper) add(c *cursors, r *reference, entry []byte, _ int64, early bool) error {
	full := k.Limit > 0 && r.entries >= k.Limit
	if full && k.Keeps == function.KeepsFirst && !k.Numbered {
		return k.AtLimit
	}
	key, place := c.keyOf(r.id), r.place(early)
	if k.Numbered {
		place = int64(binary.LittleEndian.Uint64(entry[len(entry)-int64Bytes:]))
	}
	c.list.Edit(key)
	c.list.Insert(place, entry)
	if r.count(entry, 1); k.indexed {
		c.ordered.Open(key)
		c.ordered.Put(k.indexKey(entry, place), nil)
	}
	if full && k.seekSurplus(c) {
		r.count(c.list.Value(), -1)
		c.list.Remove()
	}
	return nil
}

// seekSurplus moves to the entry that a list past its limit loses.
func (k *listKeeper) seekSurplus(c *cursors) bool {
	if k.Keeps == function.KeepsLast {
		c.list.SeekFirst()
		return c.list.Next()
	}
	c.list.SeekLast()
	return c.list.Prev()
}

// remove takes the last equal entry.
func (k *listKeeper) remove(c *cursors, r *reference, entry []byte) {
	key, last := c.keyOf(r.id), k.indexKey(entry, math.MaxInt64)
	c.list.Open(key)
	c.ordered.Open(key)
	for found := c.ordered.Floor(last); found && bytes.HasPrefix(c.ordered.Key(), last[:int64Bytes]); found = c.ordered.Prev() {
		if c.list.SeekTo(int64At(c.ordered.Key()[int64Bytes:])); c.list.Next() && bytes.Equal(c.list.Value(), entry) {
			c.ordered.Remove()
			c.list.Remove()
			c.list.DropIfEmpty()
			r.count(entry, -1)
			return
		}
	}
}

func (*listKeeper) entries(c *cursors, id int64) function.Entries {
	return func(yield func([]byte, int64) bool) {
		c.list.Open(c.keyOf(id))
		for c.list.SeekFirst(); c.list.Next(); {
			if !yield(c.list.Value(), 1) {
				return
			}
		}
	}
}

// topKeeper has the entries in a map, the worst first. Its keys are the
// sort key and, unless values are distinct, a number (8 bytes) that falls with the place.
type topKeeper struct {
	function.Collection
	value *vector.Vector
	key   []byte
}

func (k *topKeeper) add(c *cursors, r *reference, entry []byte, _ int64, early bool) error {
	k.value.Reset(1)
	if _, err := rowcodec.DecodeValue(entry, k.value, 0); err != nil {
		return err
	}
	if k.key = sqlvalue.AppendSortKey(k.key[:0], k.value, 0); !k.Distinct {
		k.key = appendInt64(k.key, math.MaxInt64-r.place(early))
	}
	top := c.ordered
	top.Open(c.keyOf(r.id))
	switch {
	case r.entries >= k.Limit && top.First() && bytes.Compare(k.key, top.Key()) <= 0:
		return nil
	case len(k.key) > maxSortedBytes:
		return function.ErrFull
	}
	if top.Put(k.key, entry) {
		r.count(entry, 1)
	}
	if r.entries > k.Limit && top.First() {
		r.count(top.Value(), -1)
		top.Remove()
	}
	return nil
}

// remove is never called: over a table these functions keep all their rows, sorted.
func (*topKeeper) remove(*cursors, *reference, []byte) {}

func (*topKeeper) entries(c *cursors, id int64) function.Entries {
	return func(yield func([]byte, int64) bool) {
		c.ordered.Open(c.keyOf(id))
		for c.ordered.SeekLast(); c.ordered.Prev(); {
			if !yield(c.ordered.Value(), 1) {
				return
			}
		}
	}
}

// sortedKeeper has the entries as the keys of a map, whose values are uvarint(rows).
type sortedKeeper struct {
	function.Collection
	value []byte
}

func (k *sortedKeeper) add(c *cursors, r *reference, entry []byte, rows int64, _ bool) error {
	if len(entry) > maxSortedBytes {
		return function.ErrFull
	}
	k.adjust(c, r, entry, rows)
	return nil
}

func (k *sortedKeeper) remove(c *cursors, r *reference, entry []byte) { k.adjust(c, r, entry, -1) }

func (k *sortedKeeper) adjust(c *cursors, r *reference, entry []byte, delta int64) {
	c.ordered.Open(c.keyOf(r.id))
	stored, found := c.ordered.Get(entry)
	count, _ := binary.Uvarint(stored)
	before, after := int64(count), max(int64(count)+delta, 0)
	if after > 0 {
		k.value = binary.AppendUvarint(k.value[:0], uint64(after))
		c.ordered.PutHere(entry, k.value)
	} else if found {
		c.ordered.Remove()
	}
	if k.Distinct {
		before, after = min(before, 1), min(after, 1)
	}
	r.count(entry, after-before)
}

func (k *sortedKeeper) entries(c *cursors, id int64) function.Entries {
	return func(yield func([]byte, int64) bool) {
		c.ordered.Open(c.keyOf(id))
		c.ordered.SeekFirst()
		for n := int64(0); (k.Leading == 0 || n < k.Leading) && c.ordered.Next(); n++ {
			if rows, _ := binary.Uvarint(c.ordered.Value()); !yield(c.ordered.Key(), int64(rows)) {
				return
			}
		}
	}
}
