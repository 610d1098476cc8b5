package operator

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/worker/state"
)

// In a group's value, a state that grows is
//
//	flags and length (4 bytes), room (4), the state padded to its room
const (
	growingHeaderBytes = 8

	// lostFlag marks a state that went past a limit. It is empty, and its result is NULL from then on.
	lostFlag = 1 << 31
	// wholeFlag marks a state that lacks no value, in a group so large that it could be taken for a full one of version 1.
	wholeFlag  = 1 << 30
	lengthMask = wholeFlag - 1

	// A state of up to this size is changed in a buffer that has room, so that it grows without allocating.
	smallStateBytes = 256
	// Version 1 gave no more values to the growing states of a group once they held this much.
	version1FullBytes = 4_000_000
)

var errLost = fmt.Errorf("%w, so its result is unknown", function.ErrFull)

// growingAt returns the growing state at an offset, with its room as its capacity, and the offset of the next.
func growingAt(value []byte, at int) (state []byte, next int) {
	start := at + growingHeaderBytes
	next = start + uint32At(value[at+4:])
	return value[start : start+uint32At(value[at:])&lengthMask : next], next
}

func isLost(value []byte, at int) bool { return uint32At(value[at:])&lostFlag != 0 }

// growingStates yields each growing call with its state in a group's.
func (a *accumulators) growingStates(group []byte) iter.Seq2[*call, []byte] {
	return func(yield func(*call, []byte) bool) {
		at := a.fixedBytes
		for _, c := range a.growing {
			var own []byte
			if own, at = growingAt(group, at); !yield(c, own) {
				return
			}
		}
	}
}

// filledByVersion1 reports whether a group's growing states may all lack values.
func (a *accumulators) filledByVersion1(group []byte) bool {
	if len(group) <= version1FullBytes {
		return false
	}
	used, at := 0, a.fixedBytes
	for range a.growing {
		own, next := growingAt(group, at)
		if uint32At(group[at:])&wholeFlag == 0 {
			used += len(own)
		}
		at = next
	}
	return used > version1FullBytes
}

// grow changes each growing state, and gives each the room that it needs. It merges the
// group later into them, or if that is nil gives them the row a.adding.
func (a *accumulators) grow(value []byte, base int, later []byte, meta *vector.Meta) []byte {
	allLost := a.filledByVersion1(value[base:]) || a.filledByVersion1(later)
	at, laterAt := base+a.fixedBytes, a.fixedBytes
	for _, c := range a.growing {
		room, next := growingAt(value, at)
		if later == nil && !allLost && c.passes {
			at = next
			continue
		}
		if later != nil && !allLost && c.collector != nil && uint32At(later[laterAt:]) == 0 {
			// The other state is empty and has no flags, as FILTER leaves many.
			_, laterAt = growingAt(later, laterAt)
			at = next
			continue
		}
		own, lost := room, allLost || isLost(value, at)
		if len(own) <= smallStateBytes {
			own = append(a.small, own...)
		}
		var err error
		if later != nil {
			var other []byte
			lost = lost || isLost(later, laterAt)
			if other, laterAt = growingAt(later, laterAt); lost {
				c.collector.discard(other)
			} else {
				own, err = c.Merge(own, other)
			}
		} else if !lost {
			own, err = c.take(own, a.adding, meta.Flags&vector.Retract != 0)
		}
		if err != nil && !errors.Is(err, function.ErrFull) {
			a.lost(meta, err)
			err = nil
		}
		flags := 0
		switch size := len(value) + max(roomFor(len(own), cap(room))-cap(room), 0); {
		case lost || err != nil || size > maxStoredBytes:
			c.collector.discard(own)
			own, flags = nil, lostFlag
		case size > version1FullBytes:
			flags = wholeFlag
		}
		value, at = a.putGrowing(value, at, own, flags)
	}
	return value
}

// roomFor returns the room for a state that has changed. A large one gets some to spare.
func roomFor(length, room int) int {
	switch spare := room - length; {
	case spare >= 0 && spare <= max(length/2, inlineBytes/4):
		return room
	case length > smallStateBytes:
		return length + min(length/4, inlineBytes)
	}
	return length
}

// putGrowing replaces the state at an offset. It returns the value, which moves if its length changes, and the offset of the next.
func (a *accumulators) putGrowing(value []byte, at int, own []byte, flags int) ([]byte, int) {
	room, next := growingAt(value, at)
	if wanted := roomFor(len(own), cap(room)); wanted != cap(room) {
		value = a.resize(value, next, wanted-cap(room))
		putUint32(value[at+4:], wanted)
		putUint32(value[at:], 0)
		room, next = growingAt(value, at)
	}
	if room = room[:len(own)]; len(own) > 0 && &room[0] != &own[0] {
		copy(room, own)
	}
	if putUint32(value[at:], flags|len(own)); flags != 0 {
		a.pipeline.cfg.State.RaiseVersion(state.Version)
	}
	return value, next
}

// resize inserts zeros at an offset or, if extra is negative, removes the bytes before it.
func (a *accumulators) resize(value []byte, at, extra int) []byte {
	had, size := len(value), len(value)+extra
	if size > cap(value) || extra < 0 {
		a.spare = append(slices.Grow(a.spare[:0], max(size, had)), value...)
		value = a.spare
	}
	value = value[:max(size, had)]
	if copy(value[at+extra:], value[at:had]); extra > 0 {
		clear(value[at : at+extra])
	}
	return value[:size]
}

// moved reports whether a change to a value returned other memory, or more of it.
func moved(value, changed []byte) bool { return len(changed) != len(value) || &changed[0] != &value[0] }

// readsCollections reports whether a group's results need more than its state.
func (a *accumulators) readsCollections(group []byte) bool {
	for c, own := range a.growingStates(group) {
		if c.collector.readsCollection(own) {
			return true
		}
	}
	return false
}

// selfContained returns a value that has the results that this one has now, whatever then happens to its
// collections. It is good only for results, and lasts until the next call.
func (a *accumulators) selfContained(value []byte, base int) []byte {
	if !a.readsCollections(value[base:]) {
		return value
	}
	at := base + a.fixedBytes
	a.contained = append(a.contained[:0], value[:at]...)
	for _, c := range a.growing {
		own, next := growingAt(value, at)
		if c.collector.readsCollection(own) {
			own = c.collector.pack(own)
			a.contained = append(appendUint32(appendUint32(a.contained, wholeFlag|len(own)), len(own)), own...)
		} else {
			a.contained = append(a.contained, value[at:next]...)
		}
		at = next
	}
	return a.contained
}

// discard must be called for a group that is being deleted, once its last results are out or self-contained.
func (a *accumulators) discard(group []byte) {
	for c, own := range a.growingStates(group) {
		c.collector.discard(own)
	}
}

// looksUpMembers reports whether rows are worth a call of want and then collections.fetch.
func (a *accumulators) looksUpMembers() bool {
	return a.collections.inUse() && !a.collections.writing.set.Small()
}

// want notes the members that adding a row of the loaded batch to a group will look up.
func (a *accumulators) want(group []byte, row int) {
	at, partialAt := a.fixedBytes, a.fixedBytes
	for _, c := range a.growing {
		var own, partial []byte
		if own, at = growingAt(group, at); a.final {
			partial, partialAt = growingAt(a.partials.Texts[row], partialAt)
		}
		collector := c.collector
		if collector == nil || collector.walker == nil || !isReference(own) || c.skips(row) {
			continue
		}
		id := referenceAt(own).id
		if !a.final {
			collector.entry = collector.AppendEntry(collector.entry[:0], c.args, row)
			a.collections.want(collector.keeper, id, collector.entry)
			continue
		}
		for member, _, next := collector.walker.NextEntry(partial, 0); next > 0; member, _, next = collector.walker.NextEntry(partial, next) {
			a.collections.want(collector.keeper, id, member)
		}
	}
}
