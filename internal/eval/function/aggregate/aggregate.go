// Package aggregate holds the built-in aggregate functions.
//
// A group's state is bytes, as function.Accumulator describes. Each layout is documented beside
// its accumulator. Numbers in them are little-endian, and values are in package rowcodec's
// encoding. The layouts are part of the plan's format and change only with its version.
package aggregate

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/vector"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
)

var (
	summable = []string{"INT", "BIGINT", "DOUBLE"}
	ordered  = []string{"INT", "BIGINT", "DOUBLE", "DECIMAL", "STRING", "BYTES", "DATE", "TIME", "TIMESTAMP"}
)

// Functions returns the entries.
func Functions() []fn.Function {
	entry := func(name, description string, overloads ...fn.Overload) fn.Function {
		return fn.Function{Name: name, Kind: fn.KindAggregate, Description: description, Overloads: overloads}
	}
	// An algebraic aggregate can take and give back rows in any order.
	algebraic := func(signature string, accumulator func(*fn.Site) (fn.Accumulator, error)) fn.Overload {
		return fn.Aggregate(signature, accumulator).WithUndo().InAnyOrder()
	}
	const deviation = "The sample standard deviation. It is 0 for one value, and NULL for none."
	return fn.Category("Aggregates",
		entry("COUNT", "The number of values that are not NULL. COUNT(*) counts every row.",
			algebraic("(value ANY?) BIGINT", shared(count{}))),
		entry("COUNT_DISTINCT", "The exact number of different values that are not NULL.",
			algebraic("(value ANY) BIGINT", newCountDistinct).OfDistinctValues()),
		entry("APPROX_COUNT_DISTINCT", "An estimate of the number of different values that are not NULL, in about 16 KiB a group. The standard error is 0.8%. Over a table it is COUNT_DISTINCT.",
			algebraic("(value ANY) BIGINT", newSketch).OfDistinctValues()),
		entry("APPROX_PERCENTILE", "The least value that this fraction of the values, from 0 to 1, does not exceed, to within 0.8% of it. It is NULL for no values.",
			algebraic("(value DOUBLE, const fraction DOUBLE) DOUBLE", newPercentile)),
		entry("SUM", fmt.Sprintf("The sum, or 0 for no values. That of a DECIMAL has %d more digits. A sum that does not fit its type is an error and gives NULL.", sumDigits),
			algebraic("(value $) BIGINT", newSum).For("INT", "BIGINT"),
			algebraic("(value DOUBLE) DOUBLE", newSum),
			algebraic("(value DECIMAL) DECIMAL", newSum).Typed(decimalSumType)),
		entry("SUM_LIST", "The sum of all the elements of all the arrays.",
			algebraic("(values ARRAY<$>) $", newSumList).For(summable...)),
		entry("AVG", "The mean, or NULL for no values.",
			algebraic("(value $) DOUBLE", newAverage).For(summable...)),
		entry("MIN", "The smallest value, or NULL if there is none.",
			fn.Aggregate("(value $) $", newExtreme(-1)).For(ordered...).AsExtreme(-1).InAnyOrder()),
		entry("MAX", "The largest value, or NULL if there is none.",
			fn.Aggregate("(value $) $", newExtreme(1)).For(ordered...).AsExtreme(1).InAnyOrder()),
		entry("MIN_BY", "The value in the row with the smallest key. Rows with a NULL key are skipped. A tie is settled by the values, whatever their order of arrival.",
			algebraic("(value T, key $) T", newBest(false)).For(ordered...)),
		entry("MAX_BY", "The value in the row with the largest key. Rows with a NULL key are skipped. A tie is settled by the values, whatever their order of arrival.",
			algebraic("(value T, key $) T", newBest(true)).For(ordered...)),
		entry("STDDEV_SAMPLE", deviation, algebraic("(value DOUBLE) DOUBLE", newVariance(true))),
		entry("STDDEV_SAMP", deviation, algebraic("(value DOUBLE) DOUBLE", newVariance(true))),
		entry("VAR_SAMP", "The sample variance. It is 0 for one value, and NULL for none.",
			algebraic("(value DOUBLE) DOUBLE", newVariance(false))),
		entry("CORRELATION", "Pearson's coefficient over the pairs with no NULL. It is NaN for fewer than two pairs or no spread.",
			algebraic("(x DOUBLE, y DOUBLE) DOUBLE", newCorrelation)),
		entry("COLLECT_LIST", "All the values, NULLs included, in order of arrival.",
			fn.Aggregate("(value T) ARRAY<T>", newCollectList).WithUndo()),
		entry("COLLECT_SET", "The different values, NULL included, in order of first arrival.",
			fn.Aggregate("(value T) ARRAY<T>", newCollectSet).OfDistinctValues().WithUndo()),
		entry("ARRAY_AGG", "All the values, NULLs included, in order of arrival or of its ORDER BY. It is NULL for no rows.",
			fn.Aggregate("(value T) ARRAY<T>", newArrayAgg).WithUndo().WithOrderBy()),
		entry("STRING_AGG", "The values that are not NULL, joined by the separator, in order of arrival or of its ORDER BY. It is NULL for none.",
			fn.Aggregate("(value STRING, const separator STRING) STRING", newStringAgg).WithUndo().WithOrderBy()),
		entry("HISTOGRAM", fmt.Sprintf("How often each value occurs, NULL included, for up to %d different values.", histogramKeys),
			fn.Aggregate("(value STRING) MAP<STRING, BIGINT>", newHistogram).WithUndo()),
		entry("TOPK", "The k largest values in descending order. With more columns, each element is a struct of `sort_col`, `col0`, `col1` and so on, and in a stream the earlier row wins a tie.",
			algebraic("(value $, const k INT) ARRAY<$>", newTop(false)).For(ordered...),
			fn.Aggregate("(value $, other ANY, others ANY..., const k INT) ARRAY<ANY>", newTop(false)).For(ordered...).Typed(topRowsType).WithUndo()),
		entry("TOPKDISTINCT", "The k largest different values in descending order.",
			algebraic("(value $, const k INT) ARRAY<$>", newTop(true)).OfDistinctValues().For(ordered...)),
		entry("EARLIEST_BY_OFFSET", "The first value to arrive, or the first k. NULLs are skipped unless ignore_nulls is false.",
			byOffset(false)...),
		entry("LATEST_BY_OFFSET", "The last value to arrive, or the last k, oldest first. NULLs are skipped unless ignore_nulls is false.",
			byOffset(true)...),
		entry("ATTR", "The value that all the rows of the group share, or NULL if they differ.",
			algebraic("(value T) T", newAttribute).OfDistinctValues()),
	)
}

// shared serves every site with one accumulator that has no scratch space.
func shared(a fn.Accumulator) func(*fn.Site) (fn.Accumulator, error) {
	return func(*fn.Site) (fn.Accumulator, error) { return a, nil }
}

// maxStateBytes leaves room in a stored value for its framing and a few small accumulators.
const maxStateBytes = limits.StateValueBytes - 4096

var errStateFull = fmt.Errorf("%w: the limit is %d bytes", fn.ErrFull, limits.StateValueBytes)

var errNoUndo = errors.New("this aggregate cannot undo a row")

// noUndo is part of each accumulator that is not Undoable.
type noUndo struct{}

func (noUndo) Remove(state []byte, _ []*vector.Vector, _ int) ([]byte, error) {
	return state, errNoUndo
}

// growing is part of each accumulator whose state has no fixed size.
type growing struct{}

func (growing) Size() int { return fn.VariableSize }

// countSetting reads a k argument.
func countSetting(site *fn.Site, arg int) (int, error) {
	if k, _ := site.Int(arg); k >= 1 {
		return int(k), nil
	}
	return 0, errors.New("k must be at least 1")
}

// decodeCopy fills a row of the columns from encoded values. Their text lies in owner's arena.
func decodeCopy(encoded []byte, owner *vector.Vector, columns []*vector.Vector, row int) error {
	_, err := rowcodec.Decode(owner.Arena.Copy(encoded), columns, row)
	return err
}

// nullIf makes a result NULL if there is an error, and returns that.
func nullIf(err error, out *vector.Vector, row int) error {
	if err != nil {
		out.Clear(row)
	}
	return err
}

// words reads and writes a state as 8-byte numbers.
type words []byte

func (w words) int(i int) int64           { return int64(binary.LittleEndian.Uint64(w[8*i:])) }
func (w words) setInt(i int, n int64)     { binary.LittleEndian.PutUint64(w[8*i:], uint64(n)) }
func (w words) addInt(i int, n int64)     { w.setInt(i, w.int(i)+n) }
func (w words) float(i int) float64       { return math.Float64frombits(uint64(w.int(i))) }
func (w words) setFloat(i int, f float64) { w.setInt(i, int64(math.Float64bits(f))) }
func (w words) addFloat(i int, f float64) { w.setFloat(i, w.float(i)+f) }

// field reads the ith 4-byte number of a state, which is 0 in an empty one.
func field(state []byte, i int) int {
	if len(state) == 0 {
		return 0
	}
	return int(binary.LittleEndian.Uint32(state[4*i:]))
}

func setField(state []byte, i, n int) { binary.LittleEndian.PutUint32(state[4*i:], uint32(n)) }
