package function

import (
	"iter"
	"math"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
)

// Collector is an Accumulator whose state grows by entries, such as the values of a list. It describes them,
// so that a caller can keep those of a large group elsewhere. No state of its own starts with four bytes of 0xFF.
type Collector interface {
	Accumulator
	Collection() Collection
	// AppendEntry appends the entry of a row, or nothing if the row is skipped.
	AppendEntry(dst []byte, args []*vector.Vector, row int) []byte
	// Entries yields those of a state. Adding them in this order, by the rules of Collection, gives the same result.
	Entries(state []byte) Entries
	// Pack builds, in the memory of dst, a state of any size that is good only for Result.
	// The entries are those that are kept, in the result's order.
	Pack(dst []byte, entries Entries) []byte
}

// Walker is what every Collector of KeepsDistinct has besides: the same entries as Entries gives, without its allocations.
type Walker interface {
	// NextEntry returns the entry from an offset on, and the offset after it. Start at 0. After the last, next is 0.
	NextEntry(state []byte, at int) (entry []byte, rows int64, next int)
}

// Entries yields entries, each with the number of rows that it stands for.
type Entries = iter.Seq2[[]byte, int64]

// Keeps says which entries a Collector keeps.
type Keeps uint8

const (
	// KeepsOne keeps a single entry, so its state never needs to move.
	KeepsOne Keeps = iota
	// KeepsDistinct keeps the first Limit different entries, in order of arrival.
	KeepsDistinct
	// KeepsFirst keeps the first Limit entries, in order of arrival.
	KeepsFirst
	// KeepsLast keeps the last Limit entries, in order of arrival.
	KeepsLast
	// KeepsLargest keeps the Limit entries whose first value is largest, in descending order. The earlier wins a tie.
	KeepsLargest
	// KeepsSorted keeps all entries in the order of their bytes, and counts the rows of each.
	KeepsSorted
)

const (
	// AllEntries is the Shown of a result that lists its entries.
	AllEntries = math.MaxInt64
	// Folded is the Shown of a Folder.
	Folded = -1
)

// Folder is a Collector whose result follows from a summary of its entries. A caller that keeps the
// entries elsewhere updates the summary as each comes or goes, and never has to read them back.
type Folder interface {
	Collector
	// Fold adds an entry to a summary, which starts empty, or with undo takes it out.
	Fold(summary, entry []byte, undo bool) ([]byte, error)
	// FoldedResult is Result for a summary.
	FoldedResult(summary []byte, out *vector.Vector, row int) error
}

// Collection is the rules by which a Collector keeps entries.
type Collection struct {
	Keeps Keeps
	// Limit is 0 if there is none. AtLimit is the error, if any, for an entry that is left out because of it.
	Limit   int64
	AtLimit error
	// Shown is the most entries that a result needs. With more, the result is that of an empty state.
	// If it is 0, the result is the number of entries.
	Shown int64
	// Leading, unless it is 0, is how many of the first entries a result needs, however many there are.
	Leading int64
	// Counted: KeepsDistinct counts the rows of each entry.
	Counted bool
	// Numbered: an entry ends with its place in the order of arrival, as 8 bytes, little-endian.
	Numbered bool
	// SortType is the type of the first value, for KeepsLargest. With Distinct, equal ones are kept once,
	// or by KeepsSorted shown once.
	SortType *types.Type
	Distinct bool
}
