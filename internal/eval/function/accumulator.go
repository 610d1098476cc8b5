package function

import (
	"errors"
	"fmt"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/vector"
)

// ErrIgnored is wrapped by the error of an accumulator that left a value out because of a limit.
var ErrIgnored = errors.New("value ignored")

// ErrFull is the error of an accumulator that has no room for a value. Its result can no longer be trusted.
var ErrFull = errors.New("the group's values are too large to keep")

// ErrResultTooLarge is the error of a result that lists too many of its group's values.
var ErrResultTooLarge = fmt.Errorf("the group's values are past the limit of %d bytes for one result", limits.CollectedBytes)

// IgnoredError is an ErrIgnored that stands for several values, as that of a merge may.
type IgnoredError struct {
	error
	Values int64
}

func (e *IgnoredError) Unwrap() error { return e.error }

// AddError folds the error, if any, of adding some equal values into that of a whole merge.
func AddError(total, err error, values int64) error {
	ignored, isCount := total.(*IgnoredError) //nolint:errorlint // Only this function makes total.
	switch {
	case err == nil || total != nil && !isCount:
		return total
	case !errors.Is(err, ErrIgnored):
		return err
	case isCount:
		ignored.Values += values
		return ignored
	}
	return &IgnoredError{err, values}
}

// VariableSize is the Size of an accumulator whose state grows.
const VariableSize = -1

// Accumulator computes one aggregate call for any number of groups. A group's state is bytes that
// the caller keeps, in a format that is stable across releases. It serves one goroutine.
//
// Add, Remove and Merge change state in place, may append to it, and return it. With an error
// they still return a valid state, which lacks what could not be taken: the caller reports
// the error and goes on. args holds all the call's arguments; constant settings are not read.
type Accumulator interface {
	// Size is the fixed length of a state, which starts as zero bytes; or VariableSize, and it starts empty.
	Size() int
	Add(state []byte, args []*vector.Vector, row int) ([]byte, error)
	// Remove undoes an earlier Add. Only an Undoable overload supports it.
	Remove(state []byte, args []*vector.Vector, row int) ([]byte, error)
	// Merge adds the rows of later, which came after those of state. It leaves later as it is.
	Merge(state, later []byte) ([]byte, error)
	// Result sets a row of out to a copy of the value. With an error, the row is NULL.
	Result(state []byte, out *vector.Vector, row int) error
}

// Sequenced is an Accumulator whose result follows the order of arrival, even when it merges
// states whose rows arrived in any order, as those of sessions do.
type Sequenced interface {
	// WithSequence returns the accumulator to use for such states. The caller raises
	// *sequence before each row, and keeps it with the states.
	WithSequence(sequence *int64) Accumulator
}
