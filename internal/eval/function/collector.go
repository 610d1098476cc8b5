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
)

// AllEntries is the Shown of a result that lists its entries.
const AllEntries = math.MaxInt64

// Collection is the rules by which a Collector keeps entries.
type Collection struct {
	Keeps Keeps
	// Limit is 0 if there is none. AtLimit is the error, if any, for an entry that is left out because of it.
	Limit   int64
	AtLimit error
	// Shown is the most entries that a result needs. With more, the result is that of an empty state.
	// If it is 0, the result is the number of entries.
	Shown int64
	// Counted: KeepsDistinct counts the rows of each entry.
	Counted bool
	// Numbered: an entry ends with its place in the order of arrival, as 8 bytes, little-endian.
	Numbered bool
	// SortType is the type of the first value, for KeepsLargest. With Distinct, equal ones are kept once.
	SortType *types.Type
	Distinct bool
}
