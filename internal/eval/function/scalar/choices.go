package scalar

import (
	"bytes"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/vector"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
)

func choiceFunctions() []fn.Function {
	return []fn.Function{
		entry("COALESCE", "The first value that is not NULL.", fn.Sig("(first T, rest T...) T", coalesce).WithNulls()),
		entry("IFNULL", "The value, or the fallback if it is NULL.", fn.Sig("(value T, fallback T) T", coalesce).WithNulls()),
		entry("NULLIF", "The value, or NULL if it equals the other one.", fn.Sig("(value T, other T) T", fn.Rows(nullIf)).WithNulls()),
		entry("AS_VALUE", "The argument, unchanged. It lets a query copy a key column into the record's value.", fn.Sig("(key T) T", identity)),
		entry("GREATEST", "The largest value that is not NULL.", extremeArgument(1)),
		entry("LEAST", "The smallest value that is not NULL.", extremeArgument(-1)),
		entry("ELT", "The n-th of the strings, from 1, or NULL if there are not so many.",
			fn.Sig("(n INT, strings STRING...) STRING", fn.Rows(nthString)).WithNulls()),
		entry("FIELD", "The position of the text among the strings, from 1. It is 0 if the text is absent or NULL.",
			fn.Sig("(text STRING, strings STRING...) INT", fn.Rows(positionAmong)).WithNulls()),
	}
}

func coalesce(c *fn.Call) {
	nested := c.Out.Type.IsNested()
	for _, i := range c.Sel {
		for _, arg := range c.Args {
			if row := int(i); !arg.IsNull(row) {
				if nested && !c.Budget.AddValue(arg, row) {
					return
				}
				c.Out.Set(row, arg, row)
				break
			}
		}
	}
}

func nullIf(c *fn.Call, row int) error {
	if !sqlvalue.Equal(c.Args[0], row, c.Args[1], row) {
		c.Out.Set(row, c.Args[0], row)
	}
	return nil
}

// extremeArgument picks the greatest argument for direction 1, and the least for -1.
func extremeArgument(direction int) fn.Overload {
	return fn.Sig("(first $, rest $...) $", fn.Rows(func(c *fn.Call, row int) error {
		var best *vector.Vector
		for _, arg := range c.Args {
			if !arg.IsNull(row) && (best == nil || direction*sqlvalue.Compare(arg, row, best, row) > 0) {
				best = arg
			}
		}
		if best != nil {
			c.Out.Set(row, best, row)
		}
		return nil
	})).For("INT", "BIGINT", "DOUBLE", "DECIMAL", "STRING", "BYTES", "DATE", "TIME", "TIMESTAMP").WithNulls()
}

func nthString(c *fn.Call, row int) error {
	if n := intOr(c, 0, row, 0); n >= 1 && n < len(c.Args) {
		c.Out.Set(row, c.Args[n], row)
	}
	return nil
}

func positionAmong(c *fn.Call, row int) error {
	c.Out.SetInt(row, 0)
	for n := 1; n < len(c.Args) && !c.Args[0].IsNull(row); n++ {
		if !c.Args[n].IsNull(row) && bytes.Equal(c.Args[n].Texts[row], c.Args[0].Texts[row]) {
			c.Out.SetInt(row, int64(n))
			break
		}
	}
	return nil
}
