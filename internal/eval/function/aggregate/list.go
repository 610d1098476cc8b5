package aggregate

import (
	"encoding/binary"
	"fmt"
	"iter"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/varint"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/vector"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
)

// list is a state that holds entries in order of arrival: a 4-byte count, 4 bytes that are
// the accumulator's own, and then each entry as a uvarint length and its bytes.
type list []byte

const (
	listCount = iota
	listNote
	listHeaderBytes = 8
)

func (l list) len() int { return field(l, listCount) }

func (l list) hasRoom(entry []byte) bool {
	return len(l)+listHeaderBytes+binary.MaxVarintLen32+len(entry) <= maxStateBytes
}

func (l list) push(entry []byte) list {
	if len(l) == 0 {
		l = append(l, make([]byte, listHeaderBytes)...)
	}
	setField(l, listCount, l.len()+1)
	return appendEntry(l, entry)
}

func appendEntry(dst, entry []byte) []byte {
	return varint.AppendSized(dst, entry)
}

// entryAt returns the entry that starts at offset, and where the next one starts.
func entryAt(state []byte, offset int) (entry []byte, end int) {
	length, width := binary.Uvarint(state[offset:])
	end = offset + width + int(length)
	return state[offset+width : end], end
}

// entries yields each entry with its position. The body may push what it has seen onto l[:0].
func (l list) entries() iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for i, offset := 0, listHeaderBytes; offset < len(l); i++ {
			var entry []byte
			if entry, offset = entryAt(l, offset); !yield(i, entry) {
				return
			}
		}
	}
}

// keep drops, in place, the entries whose position is not wanted, and clears the note.
func (l list) keep(wanted func(i int) bool) list {
	kept := l[:0]
	for i, entry := range l.entries() {
		if wanted(i) {
			kept = kept.push(entry)
		}
	}
	return kept
}

// setArray sets a row of out to the entries from position first on.
func (l list) setArray(first int, out *vector.Vector, row int) error {
	start := out.SetElements(row, l.len()-first) - first
	for i, entry := range l.entries() {
		if i < first {
			continue
		}
		if err := decodeCopy(entry, out, out.Children, start+i); err != nil {
			return nullIf(err, out, row)
		}
	}
	return nil
}

// addAll adds each of the entries to state, whatever errors some of them meet.
func addAll(state list, entries iter.Seq2[int, []byte], add func(list, []byte) (list, error)) ([]byte, error) {
	var total error
	for _, entry := range entries {
		var err error
		state, err = add(state, entry)
		total = fn.AddError(total, err, 1)
	}
	return state, total
}

// listed is part of each accumulator whose state is a list.
type listed struct{ growing }

func (listed) Entries(state []byte) fn.Entries {
	return func(yield func([]byte, int64) bool) {
		for _, entry := range list(state).entries() {
			if !yield(entry, 1) {
				return
			}
		}
	}
}

func (listed) Pack(dst []byte, entries fn.Entries) []byte {
	packed := list(dst[:0])
	for entry := range entries {
		packed = packed.push(entry)
	}
	return packed
}

// collectList undoes a value by appending it again, behind removalMark, and cancels such pairs
// in bulk, so that an undo needs no search. The list's note counts the removals.
type collectList struct {
	listed
	limit   int
	atLimit error
	entry   []byte
	settled list
}

// removalMark starts no encoded value: only NULL starts with a zero byte, and nothing follows that.
const removalMark = 0

func isRemoval(entry []byte) bool { return len(entry) > 1 && entry[0] == removalMark }

func newCollectList(site *fn.Site) (fn.Accumulator, error) {
	limit := int(site.Settings.GetCollectListLimit())
	return &collectList{limit: limit, atLimit: limitError(site, limit)}, nil
}

func limitError(site *fn.Site, limit int) error {
	return fmt.Errorf("%w: %s has reached its limit of %d values", fn.ErrIgnored, site.Function.Name, limit)
}

func (c *collectList) Collection() fn.Collection {
	return fn.Collection{Keeps: fn.KeepsFirst, Limit: int64(c.limit), AtLimit: c.atLimit, Shown: fn.AllEntries}
}

func (c *collectList) AppendEntry(dst []byte, args []*vector.Vector, row int) []byte {
	return sqlvalue.AppendKey(dst, args[0], row)
}

func (c *collectList) Entries(state []byte) fn.Entries {
	return c.listed.Entries(c.withoutRemovals(state))
}

func (c *collectList) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	c.entry = c.AppendEntry(c.entry[:0], args, row)
	return c.add(state, c.entry)
}

func (c *collectList) Remove(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	c.entry = c.AppendEntry(append(c.entry[:0], removalMark), args, row)
	return c.add(state, c.entry)
}

func (c *collectList) add(l list, entry []byte) (list, error) {
	if isRemoval(entry) {
		l = l.push(entry)
		removals := field(l, listNote) + 1
		if setField(l, listNote, removals); 4*removals > l.len() || len(l) > maxStateBytes {
			l = settle(l)
		}
		return l, nil
	}
	atLimit := func() bool { return c.limit > 0 && l.len() >= c.limit }
	if atLimit() || !l.hasRoom(entry) {
		l = settle(l)
	}
	switch {
	case atLimit():
		return l, c.atLimit
	case !l.hasRoom(entry):
		return l, errStateFull
	default:
		return l.push(entry), nil
	}
}

// settle cancels each removal against the last equal value before it.
func settle(l list) list {
	if field(l, listNote) == 0 {
		return l
	}
	entries := make([][]byte, l.len())
	for i, entry := range l.entries() {
		entries[i] = entry
	}
	pending := map[string]int{}
	for i, entry := range slices.Backward(entries) {
		if isRemoval(entry) {
			pending[string(entry[1:])]++
			entries[i] = nil
		} else if pending[string(entry)] > 0 {
			pending[string(entry)]--
			entries[i] = nil
		}
	}
	return l.keep(func(i int) bool { return entries[i] != nil })
}

func (c *collectList) Merge(state, later []byte) ([]byte, error) {
	return addAll(state, list(later).entries(), c.add)
}

func (c *collectList) Result(state []byte, out *vector.Vector, row int) error {
	return c.withoutRemovals(state).setArray(0, out, row)
}

// withoutRemovals is settle for a state that must stay as it is.
func (c *collectList) withoutRemovals(state []byte) list {
	if field(state, listNote) == 0 {
		return state
	}
	c.settled = settle(append(c.settled[:0], state...))
	return c.settled
}
