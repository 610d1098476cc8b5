package operator

import (
	"errors"
	"math"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/function"
)

const (
	// inlineBytes bounds a state that lies in its group's value, all of which a commit logs.
	inlineBytes = 4 << 10
	// summarizedInlineBytes takes its place if the result is far smaller than the state, as that of COUNT(DISTINCT x) is.
	// A collection takes more lookups, but an update then logs no more as its group grows: see BenchmarkGrowth.
	summarizedInlineBytes = 256
	// entryOverhead is what limits.CollectedBytes adds for each entry.
	entryOverhead = 4
)

// reference is the state of a call whose entries are in a collection: four bytes of 0xFF, then its fields (8 bytes each).
// That of a function.Folder goes on with its summary.
type reference struct {
	id, entries, bytes int64
	// The places in the order of arrival that have been given out are from first up to next.
	first, next int64
}

const (
	referenceMark  = math.MaxUint32
	referenceBytes = 4 + 5*int64Bytes
)

func isReference(state []byte) bool { return len(state) > 0 && uint32At(state) == referenceMark }

func (r *reference) read(state []byte) {
	*r = reference{int64At(state[4:]), int64At(state[12:]), int64At(state[20:]), int64At(state[28:]), int64At(state[36:])}
}

func (r *reference) write(state []byte) []byte {
	state = appendUint32(state[:0], referenceMark)
	for _, field := range [...]int64{r.id, r.entries, r.bytes, r.first, r.next} {
		state = appendInt64(state, field)
	}
	return state
}

// count records that some of an entry came, or if sign is negative that they went.
func (r *reference) count(entry []byte, sign int64) {
	r.entries += sign
	r.bytes += sign * int64(len(entry)+entryOverhead)
}

// place gives out the place after all others, or the one before them.
func (r *reference) place(early bool) int64 {
	if early {
		r.first--
		return r.first
	}
	r.next++
	return r.next - 1
}

// collector lets a growing aggregate take groups of any size. It leaves a small state to the
// function, and moves the entries of a large one to a collection, where each costs the same.
type collector struct {
	function.Collector
	rules       function.Collection
	keeper      keeper
	collections *collections
	// undoes is set over a table.
	undoes bool
	// inlineLimit is the size past which a state moves to a collection.
	inlineLimit int

	// folder is the Collector, if its result is Folded.
	folder function.Folder
	// walker is the Collector, if it keeps distinct entries.
	walker function.Walker

	// target is the collection that is being changed, and summary the folder's for it.
	target        reference
	summary       []byte
	entry, packed []byte
}

// newCollector returns nil for an accumulator that has no use for a collection.
func newCollector(accumulator function.Accumulator, shared *collections, undoes bool) *collector {
	inner, ok := accumulator.(function.Collector)
	if !ok || inner.Collection().Keeps == function.KeepsOne {
		return nil
	}
	rules := inner.Collection()
	c := &collector{Collector: inner, rules: rules, keeper: newKeeper(rules, undoes), collections: shared, undoes: undoes, inlineLimit: inlineBytes}
	if rules.Shown != function.AllEntries || rules.Leading > 0 {
		c.inlineLimit = summarizedInlineBytes
	}
	if rules.Keeps == function.KeepsDistinct {
		c.walker = inner.(function.Walker)
	}
	if rules.Shown == function.Folded {
		c.folder = inner.(function.Folder)
	}
	return c
}

// load makes a reference the target, and save writes the target over a state.
func (c *collector) load(state []byte) {
	c.target.read(state)
	c.summary = append(c.summary[:0], state[referenceBytes:]...)
}

func (c *collector) save(state []byte) []byte { return append(c.target.write(state), c.summary...) }

// fold updates the summary if the target has gained or lost the entry, and so no longer has the number of entries that it had.
func (c *collector) fold(entry []byte, had int64) (err error) {
	if c.folder != nil && c.target.entries != had {
		c.summary, err = c.folder.Fold(c.summary, entry, c.target.entries < had)
	}
	return err
}

func (c *collector) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	if !isReference(state) {
		return c.moveIfLarge(c.Collector.Add(state, args, row))
	}
	if c.entry = c.AppendEntry(c.entry[:0], args, row); len(c.entry) == 0 {
		return state, nil
	}
	c.load(state)
	err := c.add(c.entry, 1, false)
	return c.save(state), err
}

func (c *collector) Remove(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	if !isReference(state) {
		return c.moveIfLarge(c.Collector.Remove(state, args, row))
	}
	if c.entry = c.AppendEntry(c.entry[:0], args, row); len(c.entry) == 0 {
		return state, nil
	}
	c.load(state)
	had := c.target.entries
	if c.keeper.remove(&c.collections.writing, &c.target, c.entry); c.target.entries == 0 {
		return state[:0], nil
	}
	err := c.fold(c.entry, had)
	return c.save(state), err
}

// add puts an entry in the target.
func (c *collector) add(entry []byte, rows int64, early bool) error {
	if len(entry) > maxStoredBytes || c.alwaysTooLarge() {
		return function.ErrFull
	}
	c.collections.added++
	had := c.target.entries
	if err := c.keeper.add(&c.collections.writing, &c.target, entry, rows, early); err != nil {
		return err
	}
	return c.fold(entry, had)
}

// alwaysTooLarge reports whether the target's result is past the limit and can never shrink, so that keeping it is no use.
func (c *collector) alwaysTooLarge() bool {
	onlyGrows := c.rules.Keeps == function.KeepsDistinct || c.rules.Keeps == function.KeepsSorted ||
		c.rules.Keeps == function.KeepsFirst && !c.rules.Numbered
	return c.target.bytes > limits.CollectedBytes && c.rules.Shown == function.AllEntries && onlyGrows && !c.undoes
}

func (c *collector) addAll(entries function.Entries, early bool) (total error) {
	for entry, rows := range entries {
		err := c.add(entry, rows, early)
		if total = function.AddError(total, err, rows); errors.Is(err, function.ErrFull) {
			break
		}
	}
	return total
}

// addWalked is addAll for the usual merge, that of a partial aggregate's state.
func (c *collector) addWalked(state []byte) (total error) {
	for entry, rows, at := c.walker.NextEntry(state, 0); at > 0; entry, rows, at = c.walker.NextEntry(state, at) {
		err := c.add(entry, rows, false)
		if total = function.AddError(total, err, rows); errors.Is(err, function.ErrFull) {
			break
		}
	}
	return total
}

// moveIfLarge takes what one of the function's own methods returned.
func (c *collector) moveIfLarge(state []byte, err error) ([]byte, error) {
	if len(state) <= c.inlineLimit {
		return state, err
	}
	if failed := c.open(state); failed != nil {
		err = failed
	}
	return c.save(state), err
}

// open makes a state the target, and gives it a collection if it has none.
func (c *collector) open(state []byte) error {
	if isReference(state) {
		c.load(state)
		return nil
	}
	c.target, c.summary = reference{id: c.collections.newID()}, c.summary[:0]
	if members, ok := c.keeper.(*memberKeeper); ok {
		members.filling = true
		defer func() { members.filling = false }()
	}
	return c.addAll(c.Entries(state), false)
}

// Merge uses up later's collection, if it has one. It moves the entries of the smaller state, so that none moves often.
func (c *collector) Merge(state, later []byte) ([]byte, error) {
	if !isReference(state) && !isReference(later) && len(state)+len(later) <= 2*c.inlineLimit {
		return c.moveIfLarge(c.Collector.Merge(state, later))
	}
	if c.walker != nil && isReference(state) && !isReference(later) {
		c.load(state)
		err := c.addWalked(later)
		return c.save(state), err
	}
	into, from, early := state, later, false
	if c.prefersLater(state, later) {
		into, from, early = later, state, c.rules.Shown == function.AllEntries && !c.rules.Numbered
	}
	entries := c.entriesOf(from)
	if early {
		entries = backward(entries)
	}
	err := c.open(into)
	if err == nil {
		err = c.addAll(entries, early)
	}
	c.discard(from)
	return c.save(state), err
}

// prefersLater reports whether it is cheaper, and gives the same result, to put state's entries before later's.
func (c *collector) prefersLater(state, later []byte) bool {
	if !isReference(later) {
		return false
	}
	earlierEntries, laterEntries := c.length(state), c.length(later)
	firstComersWin := c.rules.Limit > 0 && !c.rules.Numbered && c.rules.Keeps != function.KeepsLargest
	return earlierEntries < laterEntries && (!firstComersWin || earlierEntries+laterEntries <= c.rules.Limit)
}

func (c *collector) length(state []byte) (n int64) {
	if isReference(state) {
		return referenceAt(state).entries
	}
	for range c.Entries(state) {
		n++
	}
	return n
}

func referenceAt(state []byte) (r reference) {
	r.read(state)
	return r
}

func (c *collector) entriesOf(state []byte) function.Entries {
	if isReference(state) {
		return c.keeper.entries(&c.collections.reading, referenceAt(state).id)
	}
	return c.Entries(state)
}

func backward(entries function.Entries) function.Entries {
	type counted struct {
		entry []byte
		rows  int64
	}
	var all []counted
	for entry, rows := range entries {
		all = append(all, counted{entry, rows})
	}
	return func(yield func([]byte, int64) bool) {
		for _, c := range slices.Backward(all) {
			if !yield(c.entry, c.rows) {
				return
			}
		}
	}
}

// discard gives up a state's collection, if it has one. A nil collector has none.
func (c *collector) discard(state []byte) {
	if c != nil && isReference(state) {
		c.collections.discard(referenceAt(state).id)
	}
}

// readsCollection reports whether a state's result needs more than the state itself.
func (c *collector) readsCollection(state []byte) bool {
	if c == nil || !isReference(state) {
		return false
	}
	r := referenceAt(state)
	return c.rules.Leading > 0 || r.entries <= c.rules.Shown && c.rules.Shown > 0 && r.bytes <= limits.CollectedBytes
}

// pack returns a state that has the same result and needs no collection. It lasts until the next call.
func (c *collector) pack(state []byte) []byte {
	c.packed = c.Pack(c.packed, c.entriesOf(state))
	return c.packed
}

// Result takes a state for which readsCollection is false.
func (c *collector) Result(state []byte, out *vector.Vector, row int) error {
	if !isReference(state) {
		return c.Collector.Result(state, out, row)
	}
	switch r := referenceAt(state); {
	case c.folder != nil:
		return c.folder.FoldedResult(state[referenceBytes:], out, row)
	case c.rules.Shown == 0:
		out.SetInt(row, r.entries)
		return nil
	case r.entries > c.rules.Shown:
		return c.Collector.Result(nil, out, row)
	}
	out.Clear(row)
	return function.ErrResultTooLarge
}
