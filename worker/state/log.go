package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"math"
	"slices"
)

const (
	logChunkBytes = 1 << offsetBits
	// A larger record has a chunk to itself.
	maxSharedRecordBytes = logChunkBytes / 4

	// The log's clock ticks this many times while as much is appended as it holds.
	ticksPerLap = 16
	// A record that was used within this many ticks is spared by an eviction.
	recentTicks = 6
)

// place is where a record is: the number of its chunk, which is never 0, and then its offset.
type place uint64

func (p place) chunk() uint32 { return uint32(p >> offsetBits) }

// cached is a record of the log, and runs on to the end of its chunk:
//
//	length of the key (4 bytes), length of the value or -1 (4), spare bytes (1), cacheFlags (1),
//	the clock at its last use (1), the key, the value, the spare bytes
type cached []byte

const (
	valueLengthAt = 4
	spareAt       = 8
	flagsAt       = 9
	usedAt        = 10
	keyAt         = 11
)

type cacheFlags uint8

const (
	// A record that has changed since it was written to the disk has the flag of one of two generations.
	// A save writes all of one, while further changes go to the other.
	dirtyEven cacheFlags = 1 << iota
	dirtyOdd
	mayBeOnDisk
	discarded

	dirtyFlags = dirtyEven | dirtyOdd
)

func (r cached) keyEnd() int       { return keyAt + int(binary.LittleEndian.Uint32(r)) }
func (r cached) valueLength() int  { return int(int32(binary.LittleEndian.Uint32(r[valueLengthAt:]))) }
func (r cached) room() int         { return max(r.valueLength(), 0) + int(r[spareAt]) }
func (r cached) size() int         { return r.keyEnd() + r.room() }
func (r cached) flags() cacheFlags { return cacheFlags(r[flagsAt]) }
func (r cached) dirty() bool       { return r.flags()&dirtyFlags != 0 }
func (r cached) key() []byte       { return slices.Clip(r[keyAt:r.keyEnd()]) }

// value returns nil for a tombstone, and never otherwise.
func (r cached) value() []byte {
	start, length := r.keyEnd(), r.valueLength()
	if length == deleted {
		return nil
	}
	return r[start : start+length : start+length]
}

// setValue takes a value that leaves at most 255 bytes of the record's room unused.
func (r cached) setValue(value []byte, room int) {
	length := int32(len(value))
	if value == nil {
		length = deleted
	}
	binary.LittleEndian.PutUint32(r[valueLengthAt:], uint32(length))
	r[spareAt] = byte(room - len(value))
	copy(r[r.keyEnd():], value)
}

// recordLog holds records in chunks without pointers, and knows which of them the disk lacks.
type recordLog struct {
	// data and chunks go by a chunk's number. order lists those in use, the oldest first, and unused the others.
	data          [][]byte
	chunks        []chunk
	order, unused []uint32
	// tail is the chunk being filled, or 0.
	tail uint32
	// held is the chunks' capacity, and waste the sum of theirs.
	held, waste int64

	// dirty counts the records of each generation. New changes go to generation.
	dirty      [2]int
	generation int

	clock     uint8
	sinceTick int64
}

type chunk struct {
	// waste is the size of its discarded records, and of the tombstones that only save a read of the disk.
	waste int
	// dirty has the offsets of each generation's records, and of some that have since been discarded.
	dirty [2][]uint16
}

func (l *recordLog) at(p place) cached     { return l.data[p.chunk()][uint16(p):] }
func (l *recordLog) dirtyFlag() cacheFlags { return dirtyEven << l.generation }
func (l *recordLog) use(r cached)          { r[usedAt] = l.clock }
func (l *recordLog) recent(r cached) bool  { return l.clock-r[usedAt] < recentTicks }

func generationOf(flags cacheFlags) int { return int(flags&dirtyOdd) >> 1 }

// append adds a record. A nil value makes a tombstone.
func (l *recordLog) append(key, value []byte, spare int, flags cacheFlags) place {
	p := l.allocate(keyAt + len(key) + len(value) + spare)
	r := l.at(p)
	binary.LittleEndian.PutUint32(r, uint32(len(key)))
	copy(r[keyAt:], key)
	r.setValue(value, len(value)+spare)
	r[flagsAt] = byte(flags)
	if l.use(r); r.dirty() {
		l.listDirty(p, flags)
	} else if value == nil {
		l.addWaste(p, r.size())
	}
	return p
}

func (l *recordLog) allocate(size int) place {
	if l.sinceTick += int64(size); l.sinceTick*ticksPerLap > l.held {
		l.clock, l.sinceTick = l.clock+1, 0
	}
	id := l.tail
	if size > maxSharedRecordBytes {
		id = l.newChunk(size)
	} else if id == 0 || cap(l.data[id])-len(l.data[id]) < size {
		id = l.newChunk(max(size, int(min(l.held, logChunkBytes)), minChunkBytes))
		l.tail = id
	}
	offset := len(l.data[id])
	l.data[id] = l.data[id][:offset+size]
	return place(id)<<offsetBits | place(offset)
}

func (l *recordLog) newChunk(size int) (id uint32) {
	if last := len(l.unused) - 1; last >= 0 {
		id, l.unused = l.unused[last], l.unused[:last]
	} else {
		id = uint32(max(len(l.data), 1))
		more := int(id) + 1 - len(l.data)
		l.data, l.chunks = append(l.data, make([][]byte, more)...), append(l.chunks, make([]chunk, more)...)
	}
	l.data[id], l.order, l.held = make([]byte, 0, size), append(l.order, id), l.held+int64(size)
	return id
}

func (l *recordLog) listDirty(p place, flags cacheFlags) {
	generation := generationOf(flags)
	list := &l.chunks[p.chunk()].dirty[generation]
	*list = append(*list, uint16(p))
	l.dirty[generation]++
}

func (l *recordLog) addWaste(p place, size int) {
	l.chunks[p.chunk()].waste += size
	l.waste += int64(size)
}

// replace gives a record a value that the disk lacks, and returns where the record then is.
func (l *recordLog) replace(p place, value []byte) place {
	r := l.at(p)
	flags, room, wasDirty := r.flags(), r.room(), r.dirty()
	if !wasDirty {
		flags |= l.dirtyFlag()
	}
	if spare := room - len(value); spare < 0 || spare > math.MaxUint8 {
		// A value that grew once is likely to grow again.
		l.discard(p)
		return l.append(r.key(), value, min(len(value)/8, room, math.MaxUint8), flags)
	}
	if !wasDirty {
		if l.listDirty(p, flags); r.value() == nil {
			l.addWaste(p, -r.size())
		}
	}
	r.setValue(value, room)
	r[flagsAt] = byte(flags)
	l.use(r)
	return p
}

// move copies a record to the end of the log, and returns its new place.
func (l *recordLog) move(p place) place {
	r := l.at(p)
	moved := l.append(r.key(), r.value(), int(r[spareAt]), r.flags())
	l.at(moved)[usedAt] = r[usedAt]
	l.discard(p)
	return moved
}

func (l *recordLog) discard(p place) {
	r := l.at(p)
	if r.dirty() {
		l.dirty[generationOf(r.flags())]--
	}
	if r.dirty() || r.value() != nil {
		l.addWaste(p, r.size())
	}
	r[flagsAt] = byte(discarded)
}

// markWritten records that the disk has a dirty record.
func (l *recordLog) markWritten(p place) {
	r := l.at(p)
	l.dirty[generationOf(r.flags())]--
	if r[flagsAt] = byte(mayBeOnDisk); r.value() == nil {
		r[flagsAt] = 0
		l.addWaste(p, r.size())
	}
}

// takeDirty appends the places of a generation's records, which must then be written, until there are most.
func (l *recordLog) takeDirty(places []place, generation, most int) []place {
	for _, id := range l.order {
		list := &l.chunks[id].dirty[generation]
		for ; len(*list) > 0; *list = (*list)[1:] {
			if len(places) >= most {
				return places
			}
			if p := place(id)<<offsetBits | place((*list)[0]); l.at(p).dirty() {
				places = append(places, p)
			}
		}
		*list = nil
	}
	return places
}

// records yields those of a chunk that have not been discarded.
func (l *recordLog) records(id uint32) iter.Seq2[place, cached] {
	return func(yield func(place, cached) bool) {
		for data, offset := l.data[id], 0; offset < len(data); {
			r := cached(data[offset:])
			if r.flags() != discarded && !yield(place(id)<<offsetBits|place(offset), r) {
				return
			}
			offset += r.size()
		}
	}
}

// oldest returns the oldest chunks, as many as make up the given bytes.
func (l *recordLog) oldest(size int64) []uint32 {
	n := 0
	for ; n < len(l.order) && size > 0; n++ {
		size -= int64(cap(l.data[l.order[n]]))
	}
	return l.order[:n]
}

// takeChunks returns the chunks that chosen accepts, the oldest first. Nothing more is appended to them, and they must be freed.
func (l *recordLog) takeChunks(chosen func(id uint32) bool) (taken []uint32) {
	l.order = slices.DeleteFunc(l.order, func(id uint32) bool {
		if !chosen(id) {
			return false
		}
		if taken = append(taken, id); id == l.tail {
			l.tail = 0
		}
		return true
	})
	return taken
}

func (l *recordLog) free(id uint32) {
	l.held, l.waste = l.held-int64(cap(l.data[id])), l.waste-int64(l.chunks[id].waste)
	l.data[id], l.chunks[id], l.unused = nil, chunk{}, append(l.unused, id)
}

// sortByKey orders records. It mostly compares numbers, made of the first bytes in which their keys differ.
func (l *recordLog) sortByKey(places []place) {
	common := l.at(places[0]).key()
	for _, p := range places {
		for key := l.at(p).key(); !bytes.HasPrefix(key, common); {
			common = common[:min(len(common)-1, len(key))]
		}
	}
	type ranked struct {
		lead  uint64
		place place
	}
	order := make([]ranked, len(places))
	for i, p := range places {
		order[i] = ranked{leadOf(l.at(p).key()[len(common):]), p}
	}
	slices.SortFunc(order, func(a, b ranked) int {
		if a.lead != b.lead {
			return cmp.Compare(a.lead, b.lead)
		}
		return bytes.Compare(l.at(a.place).key(), l.at(b.place).key())
	})
	for i := range order {
		places[i] = order[i].place
	}
}
