package expr

import (
	"math"

	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/function"
)

// conversion sets row i of out from row j of src, which is not NULL.
type conversion func(out *vector.Vector, i int, src *vector.Vector, j int) error

// castKernel converts between types. Only an explicit cast may round a decimal.
func castKernel(from, to *types.Type, explicit bool) function.Kernel {
	if from == types.Int || from == types.BigInt {
		switch to {
		case types.Double:
			return function.Map1(func(n int64) float64 { return float64(n) })
		case types.BigInt:
			return function.Map1(func(n int64) int64 { return n })
		}
	}
	mode := decimal.Exact
	if explicit {
		mode = decimal.HalfUp
	}
	convert := newConversion(from, to, mode)
	return function.Rows(func(c *function.Call, row int) error { return convert(c.Out, row, c.Args[0], row) })
}

// silently leaves the rows that fail NULL, and reports none.
func silently(kernel function.Kernel) function.Kernel {
	return func(c *function.Call) {
		report := c.OnError
		c.OnError = func(int, error) {}
		kernel(c)
		c.OnError = report
	}
}

func appendText(dst []byte, c *function.Call, row int) ([]byte, error) {
	return sqlvalue.AppendText(dst, c.Args[0], row), nil
}

func newConversion(from, to *types.Type, mode decimal.Rounding) conversion {
	switch {
	case from == types.Null || from.Equal(to):
		return func(out *vector.Vector, i int, src *vector.Vector, j int) error {
			out.Set(i, src, j)
			return nil
		}
	case to == types.String:
		return func(out *vector.Vector, i int, src *vector.Vector, j int) error {
			out.SetText(i, out.Arena.Keep(sqlvalue.AppendText(out.Arena.Tail(0), src, j)))
			return nil
		}
	case from == types.String:
		return func(out *vector.Vector, i int, src *vector.Vector, j int) error {
			return sqlvalue.ParseText(src.Texts[j], out, i)
		}
	case from.IsTemporal():
		return convertTime
	case from.IsNumber():
		return numberConversion(from, to, mode)
	case from.Kind == types.KindStruct:
		return structConversion(from, to, mode)
	default:
		return collectionConversion(from, to, mode)
	}
}

func convertTime(out *vector.Vector, i int, src *vector.Vector, j int) error {
	days, timeOfDay := sqlvalue.SplitDays(src.Ints[j])
	switch out.Type {
	case types.Date:
		out.SetInt(i, days)
	case types.Time:
		out.SetInt(i, timeOfDay)
	default:
		out.SetInt(i, src.Ints[j]*sqlvalue.DayMillis)
	}
	return nil
}

func numberConversion(from, to *types.Type, mode decimal.Rounding) conversion {
	switch {
	case to == types.Double:
		return func(out *vector.Vector, i int, src *vector.Vector, j int) error {
			out.SetFloat(i, decimal.At(src, j).Float64())
			return nil
		}
	case from != types.Double:
		return func(out *vector.Vector, i int, src *vector.Vector, j int) error {
			return decimal.At(src, j).Store(out, i, mode)
		}
	case to.Kind == types.KindDecimal:
		return func(out *vector.Vector, i int, src *vector.Vector, j int) error {
			n, err := decimal.FromFloat(src.Floats[j])
			if err != nil {
				return err
			}
			return n.Store(out, i, mode)
		}
	default:
		return saturate
	}
}

// saturate converts a DOUBLE to an integer as Java does: NaN is 0, and a large value is the type's limit.
func saturate(out *vector.Vector, i int, src *vector.Vector, j int) error {
	highest := int64(math.MaxInt64)
	if out.Type == types.Int {
		highest = math.MaxInt32
	}
	switch f := src.Floats[j]; {
	case math.IsNaN(f):
		out.SetInt(i, 0)
	case f >= float64(highest):
		out.SetInt(i, highest)
	case f <= float64(-highest-1):
		out.SetInt(i, -highest-1)
	default:
		out.SetInt(i, int64(f))
	}
	return nil
}

// member converts a value that may be NULL into a row that is NULL so far.
func (convert conversion) member(out *vector.Vector, i int, src *vector.Vector, j int) error {
	if src.IsNull(j) {
		return nil
	}
	return convert(out, i, src, j)
}

func structConversion(from, to *types.Type, mode decimal.Rounding) conversion {
	sources, conversions := make([]int, len(to.Fields)), make([]conversion, len(to.Fields))
	for k, field := range to.Fields {
		if sources[k] = from.FieldIndex(field.Name); sources[k] >= 0 {
			conversions[k] = newConversion(from.Fields[sources[k]].Type, field.Type, mode)
		}
	}
	return func(out *vector.Vector, i int, src *vector.Vector, j int) error {
		for k, source := range sources {
			if source < 0 {
				continue
			}
			if err := conversions[k].member(out.Children[k], i, src.Children[source], j); err != nil {
				return err
			}
		}
		out.SetValid(i)
		return nil
	}
}

func collectionConversion(from, to *types.Type, mode decimal.Rounding) conversion {
	var conversions []conversion
	for k, child := range from.Children() {
		conversions = append(conversions, newConversion(child, to.Children()[k], mode))
	}
	keysMayMeet := !from.Key.Equal(to.Key)
	return func(out *vector.Vector, i int, src *vector.Vector, j int) error {
		span := src.Spans[j]
		first := out.SetElements(i, span.Len())
		for k, convert := range conversions {
			for n := range span.Len() {
				if err := convert.member(out.Children[k], first+n, src.Children[k], int(span.Start)+n); err != nil {
					return err
				}
			}
		}
		if keysMayMeet {
			mergeEqualKeys(out, i)
		}
		return nil
	}
}
