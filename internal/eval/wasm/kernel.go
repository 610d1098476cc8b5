package wasm

import (
	"errors"

	"github.com/sluice-sql/sluice/internal/eval/function"
)

// kernel runs a scalar or table function.
type kernel struct {
	caller
	index int
}

// NewKernel prepares a call of a scalar or table function.
func NewKernel(site *function.Site) (function.Kernel, error) {
	definition := site.Function.Definition
	module, err := Load(definition.Module)
	if err != nil {
		return nil, err
	}
	return (&kernel{caller{module: module}, module.find(definition.Symbol)}).run, nil
}

func (k *kernel) run(c *function.Call) {
	if len(c.Sel) > 1 && k.compute(c, c.Sel) == nil {
		return
	}
	// What ends a whole call, such as a trap, is the fault of only some of its rows.
	for i := 0; i < len(c.Sel) && !c.Budget.Spent(); i++ {
		if err := k.compute(c, c.Sel[i:i+1]); err != nil {
			c.Fail(int(c.Sel[i]), err)
		}
	}
}

var errLargeArguments = errors.New("the arguments are larger than the function's memory")

func (k *kernel) compute(c *function.Call, rows []int32) error {
	var size function.Budget
	k.request = k.request[:0]
	for _, arg := range c.Args {
		if !isFixed(arg.Type) && !size.AddRows(arg, rows) {
			return errLargeArguments
		}
		k.request = appendColumn(k.request, arg, rows)
	}
	if err := k.call(k.index, len(rows), func(r *reader) error { return r.column(c.Out, rows) }); err != nil {
		return err
	}
	for _, failed := range k.failures {
		c.Fail(int(rows[failed.index]), failed.err)
	}
	if !isFixed(c.Out.Type) {
		c.Budget.AddRows(c.Out, rows)
	}
	return nil
}
