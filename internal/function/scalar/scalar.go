// Package scalar holds the built-in scalar and table functions.
package scalar

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"github.com/sluice-sql/sluice/internal/decimal"
	fn "github.com/sluice-sql/sluice/internal/function"
)

// Functions returns the entries.
func Functions() []fn.Function {
	return slices.Concat(
		fn.Category("Numbers", fn.Function{Name: "ABS", Description: "The absolute value.", Overloads: []fn.Overload{
			fn.Sig("(x $) $", fn.Try1(absInteger)).For("INT", "BIGINT"),
			fn.Sig("(x DOUBLE) DOUBLE", fn.Map1(math.Abs)),
			fn.Sig("(x DECIMAL) DECIMAL", fn.Rows(func(c *fn.Call, row int) error {
				return decimal.At(c.Args[0], row).Abs().Store(c.Out, row, decimal.Exact)
			})),
		}}),
		fn.Category("Strings", fn.Function{Name: "UCASE", Description: "The text in upper case.", Overloads: []fn.Overload{
			fn.Sig("(text STRING) STRING", fn.Append1(func(dst, text []byte) ([]byte, error) {
				return append(dst, bytes.ToUpper(text)...), nil
			})),
		}}),
		fn.Category("NULL handling", fn.Function{Name: "COALESCE", Description: "The first value that is not NULL.", Overloads: []fn.Overload{
			fn.Sig("(first T, rest T...) T", fn.Rows(coalesce)).WithNulls(),
		}}),
	)
}

func absInteger(n int64) (int64, error) {
	if n == math.MinInt64 {
		return 0, errors.New("the result is out of range for BIGINT")
	}
	return max(n, -n), nil
}

func coalesce(c *fn.Call, row int) error {
	for _, arg := range c.Args {
		if !arg.IsNull(row) {
			c.Out.Set(row, arg, row)
			break
		}
	}
	return nil
}
