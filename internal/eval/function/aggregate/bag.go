package aggregate

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/vector"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
)

// The 4-byte fields at the start of a bag.
const (
	bagLive = iota
	bagEntries
	bagSlots
	bagFirstSlot
)

const minBagSlots = 4

// bag keeps a state that is a hash table of distinct keys, in order of first arrival:
//
//	4 bytes each  the number of live entries, of all entries, and of slots (a power of two)
//	4 bytes each  the slots: an entry's offset or 0, placed by XXH3 with linear probing
//	the entries   a uvarint length, the key, and if the bag is counted, an 8-byte count
//
// An entry whose count fell to 0 is dead, and goes when the table is next rebuilt.
type bag struct {
	growing
	counted bool
	// limit bounds the live entries, unless it is 0. atLimit is the error past it.
	limit   int
	atLimit error

	key, old []byte
}

func (b *bag) countBytes() int {
	if b.counted {
		return 8
	}
	return 0
}

// find returns the field of the slot that holds key or would, and the offset just past the key, or 0.
func (b *bag) find(state, key []byte) (slot, end int) {
	if len(state) == 0 {
		return 0, 0
	}
	mask := uint64(field(state, bagSlots) - 1)
	for hash := xxh3.Hash(key); ; hash++ {
		slot = bagFirstSlot + int(hash&mask)
		offset := field(state, slot)
		if offset == 0 {
			return slot, 0
		}
		// A key that comes back gets a new entry, so that it counts as a new arrival.
		if entry, end := entryAt(state, offset); bytes.Equal(entry, key) && (!b.counted || words(state[end:]).int(0) > 0) {
			return slot, end
		}
	}
}

func (b *bag) collection(shown int64) fn.Collection {
	return fn.Collection{Keeps: fn.KeepsDistinct, Limit: int64(b.limit), AtLimit: b.atLimit, Shown: shown, Counted: b.counted}
}

func (b *bag) AppendEntry(dst []byte, args []*vector.Vector, row int) []byte {
	return sqlvalue.AppendKey(dst, args[0], row)
}

// Pack makes a bag with no slots.
func (b *bag) Pack(dst []byte, entries fn.Entries) []byte {
	dst = append(dst[:0], make([]byte, 4*bagFirstSlot)...)
	for key, count := range entries {
		dst = b.push(dst, key, count)
	}
	return dst
}

// Entries yields the live keys and their counts.
func (b *bag) Entries(state []byte) fn.Entries {
	return func(yield func([]byte, int64) bool) {
		for key, count, at := b.NextEntry(state, 0); at > 0 && yield(key, count); {
			key, count, at = b.NextEntry(state, at)
		}
	}
}

func (b *bag) NextEntry(state []byte, at int) (key []byte, count int64, next int) {
	if at == 0 {
		at = 4 * (bagFirstSlot + field(state, bagSlots))
	}
	for at < len(state) {
		if key, at = entryAt(state, at); !b.counted {
			return key, 1, at
		}
		if count, at = words(state[at:]).int(0), at+b.countBytes(); count > 0 {
			return key, count, at
		}
	}
	return nil, 0, 0
}

func (b *bag) add(state, key []byte, count int64) ([]byte, error) {
	slot, end := b.find(state, key)
	if end > 0 {
		if b.counted {
			words(state[end:]).addInt(0, count)
		}
		return state, nil
	}
	live, slots := field(state, bagLive), field(state, bagSlots)
	if b.limit > 0 && live >= b.limit {
		return state, b.atLimit
	}
	wanted := slots
	crowded := 4*(field(state, bagEntries)+1) > 3*slots
	if crowded {
		wanted = slotsFor(live)
	}
	if len(state)+4*(bagFirstSlot+wanted-slots)+binary.MaxVarintLen32+len(key)+b.countBytes() > maxStateBytes {
		return state, errStateFull
	}
	if crowded {
		state = b.rebuild(state, wanted)
		slot, _ = b.find(state, key)
	}
	return b.insert(state, slot, key, count), nil
}

// slotsFor leaves a table at most half full, so that the next rebuild is a quarter of it away.
func slotsFor(live int) int { return max(1<<bits.Len(uint(2*live)), minBagSlots) }

func (b *bag) insert(state []byte, slot int, key []byte, count int64) []byte {
	setField(state, slot, len(state))
	return b.push(state, key, count)
}

func (b *bag) push(state, key []byte, count int64) []byte {
	setField(state, bagLive, field(state, bagLive)+1)
	setField(state, bagEntries, field(state, bagEntries)+1)
	if state = appendEntry(state, key); b.counted {
		state = binary.LittleEndian.AppendUint64(state, uint64(count))
	}
	return state
}

func (b *bag) rebuild(state []byte, slots int) []byte {
	b.old = append(b.old[:0], state...)
	state = append(state[:0], make([]byte, 4*(bagFirstSlot+slots))...)
	setField(state, bagSlots, slots)
	for key, count := range b.Entries(b.old) {
		slot, _ := b.find(state, key)
		state = b.insert(state, slot, key, count)
	}
	return state
}

func (b *bag) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	b.key = b.AppendEntry(b.key[:0], args, row)
	return b.add(state, b.key, 1)
}

// Remove skips a value that is not there, as it is one that was ignored.
func (b *bag) Remove(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	b.key = b.AppendEntry(b.key[:0], args, row)
	return b.remove(state, b.key)
}

func (b *bag) remove(state, key []byte) ([]byte, error) {
	if !b.counted {
		return state, errNoUndo
	}
	_, end := b.find(state, key)
	if end == 0 {
		return state, nil
	}
	if words(state[end:]).addInt(0, -1); words(state[end:]).int(0) == 0 {
		live := field(state, bagLive) - 1
		if setField(state, bagLive, live); field(state, bagEntries) > 2*live {
			state = b.rebuild(state, slotsFor(live))
		}
	}
	return state, nil
}

func (b *bag) Merge(state, later []byte) ([]byte, error) {
	if len(state) == 0 {
		return append(state, later...), nil
	}
	var total error
	for key, count := range b.Entries(later) {
		var err error
		state, err = b.add(state, key, count)
		total = fn.AddError(total, err, count)
	}
	return state, total
}
