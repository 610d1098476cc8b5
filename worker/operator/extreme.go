package operator

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/worker/state"
)

// MIN and MAX over a table must find the next value when the best one leaves. Each call keeps its
// group's values in a trie by their XXH3 hash, so a change costs a few small nodes however large the group:
//
//	3  group key, call (4 bytes), hash digits (1 byte each)    0 for a leaf or 1, then entries, the best first
//
// A leaf's entries are values, ranked by their counts. Any other node's are each child's best value, ranked by its digit.
const (
	valueTrieStore = 3

	leafNode, innerNode = 0, 1

	digitBits = 4
	trieFan   = 1 << digitBits
	trieDepth = 64 / digitBits
	leafBytes = 384
)

var errExtremeTooLarge = fmt.Errorf("%w: MIN and MAX over a table take values of up to %d bytes", function.ErrIgnored, maxStoredBytes/trieFan)

// tableExtreme makes MIN or MAX undoable. The accumulator inside only ever holds the trie's best value.
type tableExtreme struct {
	function.Accumulator
	pipeline *Pipeline
	store    *state.Store
	// group points at the key of the group that is being changed.
	group      *[]byte
	call, sign int

	path, value []byte
	levels      [trieDepth + 1]trieLevel
	// decoded has two rows, to compare values in.
	decoded []*vector.Vector
}

// trieLevel is the memory for the node at one depth.
type trieLevel struct {
	entries []trieEntry
	encoded []byte
}

type trieEntry struct {
	rank  int64
	value []byte
}

func (a *accumulators) tableExtreme(inner function.Accumulator, call, sign int, t *types.Type) *tableExtreme {
	return &tableExtreme{
		Accumulator: inner, pipeline: a.pipeline, store: a.store(valueTrieStore), group: &a.group, call: call, sign: sign,
		decoded: []*vector.Vector{vector.New(t)},
	}
}

func (e *tableExtreme) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	return e.count(state, args[0], row, 1)
}

func (e *tableExtreme) Remove(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	return e.count(state, args[0], row, -1)
}

func (e *tableExtreme) count(state []byte, v *vector.Vector, row int, delta int64) ([]byte, error) {
	if v.IsNull(row) {
		return state, nil
	}
	if e.value = rowcodec.AppendValue(e.value[:0], v, row); len(e.value) > maxStoredBytes/trieFan {
		return state, errExtremeTooLarge
	}
	e.decoded[0].Reset(2)
	e.path = appendUint32(append(e.path[:0], *e.group...), e.call)
	best := e.change(0, xxh3.Hash(e.value), delta)
	if clear(state); e.Size() == function.VariableSize {
		state = state[:0]
	}
	if best == nil {
		return state, nil
	}
	e.decode(best, 0)
	return e.Accumulator.Add(state, e.decoded, 0)
}

func digitOf(hash uint64, depth int) int64 { return int64(hash >> (depth * digitBits) % trieFan) }

// change counts e.value into the node at e.path, and returns the node's best value, or nil if it is left empty.
func (e *tableExtreme) change(depth int, hash uint64, delta int64) []byte {
	level, kind := &e.levels[depth], byte(leafNode)
	level.entries = level.entries[:0]
	if node, ok := e.store.Get(e.path); ok {
		kind = node[0]
		eachEntry(node[1:], func(rank int64, value []byte) { level.entries = append(level.entries, trieEntry{rank, value}) })
	}
	var at int
	var next trieEntry
	if kind == leafNode {
		next = trieEntry{delta, e.value}
		if at = slices.IndexFunc(level.entries, func(entry trieEntry) bool { return bytes.Equal(entry.value, e.value) }); at >= 0 {
			next.rank += level.entries[at].rank
		}
		if next.rank <= 0 {
			next.value = nil
		}
	} else {
		next.rank = digitOf(hash, depth)
		e.path = append(e.path, byte(next.rank))
		next.value = e.change(depth+1, hash, delta)
		e.path = e.path[:len(e.path)-1]
		at = slices.IndexFunc(level.entries, func(entry trieEntry) bool { return entry.rank == next.rank })
		if at >= 0 && bytes.Equal(level.entries[at].value, next.value) {
			return level.entries[0].value
		}
	}
	level.entries = e.replace(level.entries, at, next)
	if level.encode(kind); kind == leafNode && len(level.encoded) > leafBytes && len(level.entries) > 1 && depth < trieDepth {
		e.split(depth)
	}
	if len(level.entries) == 0 {
		e.store.Delete(e.path)
		return nil
	}
	e.store.Put(e.path, level.encoded)
	_, best, _ := entryAt(level.encoded, 1)
	return best
}

// replace sets, adds (at -1) or removes (no value) an entry, and keeps the best first.
func (e *tableExtreme) replace(entries []trieEntry, at int, next trieEntry) []trieEntry {
	switch {
	case next.value == nil && at < 0:
		return entries
	case next.value == nil:
		entries = slices.Delete(entries, at, at+1)
	case at < 0:
		entries = append(entries, next)
		e.promote(entries, len(entries)-1)
	default:
		entries[at] = next
		e.promote(entries, at)
	}
	for i := 1; at == 0 && i < len(entries); i++ {
		e.promote(entries, i)
	}
	return entries
}

// promote makes an entry the first if it is better than that.
func (e *tableExtreme) promote(entries []trieEntry, i int) {
	e.decode(entries[0].value, 0)
	e.decode(entries[i].value, 1)
	if v := e.decoded[0]; e.sign*sqlvalue.Compare(v, 1, v, 0) > 0 {
		entries[0], entries[i] = entries[i], entries[0]
	}
}

func (e *tableExtreme) decode(value []byte, row int) {
	if _, err := rowcodec.DecodeValue(value, e.decoded[0], row); err != nil {
		e.pipeline.fail(fmt.Errorf("reading state: %w", err))
	}
}

// split deals the values of a leaf out to new children.
func (e *tableExtreme) split(depth int) {
	level, child := &e.levels[depth], &e.levels[depth+1]
	var bests []trieEntry
	for digit := range int64(trieFan) {
		child.entries = child.entries[:0]
		for _, entry := range level.entries {
			if digitOf(xxh3.Hash(entry.value), depth) == digit {
				child.entries = e.replace(child.entries, -1, entry)
			}
		}
		if len(child.entries) > 0 {
			child.encode(leafNode)
			e.store.Put(append(e.path, byte(digit)), child.encoded)
			bests = e.replace(bests, -1, trieEntry{digit, child.entries[0].value})
		}
	}
	level.entries = bests
	level.encode(innerNode)
}

func (l *trieLevel) encode(kind byte) {
	l.encoded = append(l.encoded[:0], kind)
	for _, entry := range l.entries {
		l.encoded = appendEntry(l.encoded, entry.rank, entry.value)
	}
}
