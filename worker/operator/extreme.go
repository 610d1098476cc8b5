package operator

import (
	"encoding/binary"
	"fmt"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/worker/state"
)

// MIN and MAX over a table must find the next value when the best one leaves, so each call keeps its group's values:
//
//	4  group key, call (4 bytes)  a map from a value's sort key to uvarint(count) and the value
//
// MIN inverts the sort key. The best value is then always the last, which the map's head holds.
const (
	extremeStore = 4

	// maxSortedBytes bounds a value that is the key of a map, whose index may have to hold several.
	maxSortedBytes = maxStoredBytes / 16
)

// tableExtreme makes MIN or MAX undoable. The accumulator inside only ever holds the map's best value.
type tableExtreme struct {
	function.Accumulator
	pipeline *Pipeline
	values   *state.Map
	trie     *state.Store
	// group points at the key of the group that is being changed.
	group      *[]byte
	call, sign int

	key, sortKey, value, entry []byte
	// decoded has one row, for a stored value.
	decoded []*vector.Vector
}

func (a *accumulators) tableExtreme(inner function.Accumulator, call, sign int, t *types.Type) *tableExtreme {
	return &tableExtreme{
		Accumulator: inner, pipeline: a.pipeline, values: a.store(extremeStore).Map(), trie: a.store(version1TrieStore),
		group: &a.group, call: call, sign: sign, decoded: []*vector.Vector{vector.New(t)},
	}
}

func (e *tableExtreme) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	return e.change(state, args[0], row, 1)
}

func (e *tableExtreme) Remove(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	return e.change(state, args[0], row, -1)
}

func (e *tableExtreme) change(state []byte, v *vector.Vector, row int, delta int64) ([]byte, error) {
	if v.IsNull(row) {
		return state, nil
	}
	if e.value = rowcodec.AppendValue(e.value[:0], v, row); len(e.value) > maxSortedBytes {
		return state, function.ErrFull
	}
	if e.key = appendUint32(append(e.key[:0], *e.group...), e.call); !e.values.Open(e.key) {
		e.moveTrie(e.key)
	}
	if !e.count(v, row, e.value, delta) {
		return state, nil
	}
	if clear(state); e.Size() == function.VariableSize {
		state = state[:0]
	}
	if !e.values.Last() {
		return state, nil
	}
	_, width := binary.Uvarint(e.values.Value())
	e.decode(e.values.Value()[width:])
	return e.Accumulator.Add(state, e.decoded, 0)
}

// count adds delta to the count of a value, which is also given encoded. It reports whether the value came or went.
func (e *tableExtreme) count(v *vector.Vector, row int, encoded []byte, delta int64) bool {
	if e.sortKey = sqlvalue.AppendSortKey(e.sortKey[:0], v, row); e.sign < 0 {
		for i := range e.sortKey {
			e.sortKey[i] ^= 0xFF
		}
	}
	stored, found := e.values.Get(e.sortKey)
	before, _ := binary.Uvarint(stored)
	count := int64(before) + delta
	if count > 0 {
		e.entry = append(binary.AppendUvarint(e.entry[:0], uint64(count)), encoded...)
		e.values.PutHere(e.sortKey, e.entry)
		return !found
	}
	if found {
		e.values.Remove()
	}
	return found
}

func (e *tableExtreme) decode(value []byte) {
	e.decoded[0].Reset(1)
	if _, err := rowcodec.DecodeValue(value, e.decoded[0], 0); err != nil {
		e.pipeline.fail(fmt.Errorf("reading state: %w", err))
	}
}

// Version 1 of the state kept the values in a trie by their hashes:
//
//	3  group key, call (4 bytes), hash digits (1 byte each)  0 for a leaf or else 1, then ranked entries
//
// A leaf's entries are values, ranked by their counts. Any other node has one for each child, ranked by its digit.
const version1TrieStore = 3

// moveTrie moves the values under a node of a version 1 trie, if there is one, into the open map.
func (e *tableExtreme) moveTrie(path []byte) {
	node, ok := e.trie.Get(path)
	if !ok {
		return
	}
	state.EachRanked(node[1:], func(rank int64, value []byte) {
		if isLeaf := node[0] == 0; isLeaf {
			e.decode(value)
			e.count(e.decoded[0], 0, value, rank)
		} else {
			e.moveTrie(append(path, byte(rank)))
		}
	})
	e.trie.Delete(path)
}
