package state

import (
	"bytes"
	"encoding/binary"
	"iter"

	"github.com/sluice-sql/sluice/internal/data/vector"
)

const (
	setPageBytes = 512

	nextSequenceOffset = countedHeaderBytes
	setHeaderBytes     = nextSequenceOffset + 8
	memberMarker       = 0xFF
)

// Set keeps, for each key of a store, distinct members with a count each, in order of arrival. Open a key first.
// A set exists while it has members. Finding or adding one takes one lookup and logs about twice the
// member's size, however many there are. For members in order of their bytes, use a Map.
//
// A set is a tree whose header ends with the number of members and the next sequence number (8 bytes each).
// While it fits its head that number is 0, and its entries are the members, ranked by their counts.
// After that they are ranked by their sequence numbers, and each member has a value of its own in the store:
//
//	key, 0xFF, member   uvarint(sequence number), uvarint(count)
type Set struct {
	// members is not embedded, since a set has no cursor to offer.
	members           List
	memberKey, stored []byte
	wanted            [][]byte
	wantedArena       vector.Arena
}

// Set returns a handle on the store's sets.
func (s *Store) Set() *Set {
	return &Set{members: List{tree: tree{store: s, format: ranked, headerBytes: setHeaderBytes, pageBytes: setPageBytes}}}
}

// Open is like Map.Open.
func (s *Set) Open(key []byte) bool { return s.members.Open(key) }

func (s *Set) base() *tree { return &s.members.tree }

// Small is that of the store.
func (s *Set) Small() bool { return s.members.store.Small() }

// Len returns the number of distinct members.
func (s *Set) Len() int64 { return s.members.length() }

func (s *Set) nextSequence() int64 { return int64At(s.members.head[nextSequenceOffset:]) }
func (s *Set) inline() bool        { return s.nextSequence() == 0 }

func (s *Set) keyOf(key, member []byte) []byte {
	s.memberKey = append(append(append(s.memberKey[:0], key...), memberMarker), member...)
	return s.memberKey
}

// Prefetch makes each of the members quick to find in the set of the key at the same index. Call it before Open.
func (s *Set) Prefetch(keys, members [][]byte) {
	store := s.members.store
	if store.Small() {
		return
	}
	store.Prefetch(keys)
	s.wanted = s.wanted[:0]
	s.wantedArena.Reset()
	for i, key := range keys {
		if s.Open(key) && !s.inline() {
			s.wanted = append(s.wanted, s.wantedArena.Copy(s.keyOf(key, members[i])))
		}
	}
	store.Prefetch(s.wanted)
}

// Count returns a member's count, which is 0 if it is not in the set.
func (s *Set) Count(member []byte) int64 {
	_, count := s.find(member)
	return count
}

// find leaves the cursor of an inline set at the member, or else at the end.
func (s *Set) find(member []byte) (sequence, count int64) {
	l := &s.members
	if s.inline() {
		for l.SeekFirst(); l.Next(); {
			if bytes.Equal(l.value, member) {
				return 0, l.rank
			}
		}
		return 0, 0
	}
	stored := l.get(s.keyOf(l.key, member))
	first, width := binary.Uvarint(stored)
	second, _ := binary.Uvarint(stored[width:])
	return int64(first), int64(second)
}

// Add gives a new member the count 1, and reports whether it was new. If not, nothing is written.
func (s *Set) Add(member []byte) (added bool) {
	if added = s.Count(member) == 0; added {
		s.insert(member, 1)
	}
	return added
}

// Adjust adds delta to a member's count, and returns the count that it had. At 0 or below the member is removed.
func (s *Set) Adjust(member []byte, delta int64) (before int64) {
	l := &s.members
	sequence, before := s.find(member)
	switch count := before + delta; {
	case before == 0 && count > 0:
		s.insert(member, count)
	case before == 0:
	case count <= 0:
		s.remove(member, sequence)
	case s.inline():
		l.editLeaf()
		putInt64(l.leaf[l.start:], count)
	default:
		s.putMember(member, sequence, count)
	}
	return before
}

func (s *Set) putMember(member []byte, sequence, count int64) {
	s.stored = binary.AppendUvarint(binary.AppendUvarint(s.stored[:0], uint64(sequence)), uint64(count))
	s.members.store.Put(s.keyOf(s.members.key, member), s.stored)
}

// number gives a member the next sequence number, and a value of its own.
func (s *Set) number(member []byte, count int64) (sequence int64) {
	sequence = s.nextSequence()
	putInt64(s.members.head[nextSequenceOffset:], sequence+1)
	s.putMember(member, sequence, count)
	return sequence
}

func (s *Set) insert(member []byte, count int64) {
	l := &s.members
	l.addLength(1)
	l.entry = AppendRanked(l.entry[:0], count, member)
	if !s.inline() || len(l.head)-setHeaderBytes+len(l.entry) > setPageBytes {
		s.numberAll()
		putInt64(l.entry, s.number(member, count))
	}
	l.SeekLast()
	l.put()
}

// numberAll numbers the members of an inline set, whose head must be changeable.
func (s *Set) numberAll() {
	if l := &s.members; s.inline() {
		for l.SeekFirst(); l.Next(); {
			putInt64(l.leaf[l.start:], s.number(l.value, l.rank))
		}
	}
}

// Prepend is Adjust for a delta above 0, but puts the member before all others.
func (s *Set) Prepend(member []byte, delta int64) (before int64) {
	l := &s.members
	sequence, before := s.find(member)
	if before > 0 {
		s.remove(member, sequence)
	}
	if s.Len() == 0 {
		s.insert(member, before+delta)
		return before
	}
	l.addLength(1)
	s.numberAll()
	l.SeekFirst()
	l.Next()
	s.putMember(member, l.rank-1, before+delta)
	l.Insert(l.rank-1, member)
	return before
}

func (s *Set) remove(member []byte, sequence int64) {
	l := &s.members
	if !s.inline() {
		l.store.Delete(s.keyOf(l.key, member))
		if l.SeekTo(sequence); !l.Next() {
			return // The disk has failed.
		}
	}
	l.addLength(-1)
	l.cut()
	l.dropIfEmpty()
}

// All yields the members, each of which lasts until the set changes. Leave the set alone meanwhile.
func (s *Set) All() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for s.members.SeekFirst(); s.members.Next(); {
			if !yield(s.members.value) {
				return
			}
		}
	}
}

// Counts is All with each member's count, which costs a lookup.
func (s *Set) Counts() iter.Seq2[[]byte, int64] {
	return func(yield func([]byte, int64) bool) {
		for member := range s.All() {
			count := s.members.rank
			if !s.inline() {
				count = s.Count(member)
			}
			if !yield(member, count) {
				return
			}
		}
	}
}

// Clear deletes up to most members, the oldest first, and reports whether the set is gone.
// The limit lets a large one go over several commits.
func (s *Set) Clear(most int) bool {
	l := &s.members
	l.addLength(-l.cutFirst(most, func(member []byte) {
		if !s.inline() {
			l.store.Delete(s.keyOf(l.key, member))
		}
	}))
	return l.dropIfEmpty()
}
