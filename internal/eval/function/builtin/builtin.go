// Package builtin assembles the table of Sluice's functions.
package builtin

import (
	"slices"
	"sync"

	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/eval/function/aggregate"
	"github.com/sluice-sql/sluice/internal/eval/function/lambda"
	"github.com/sluice-sql/sluice/internal/eval/function/scalar"
)

var table = sync.OnceValue(func() *function.Table {
	t, err := function.NewTable(slices.Concat(scalar.Functions(), lambda.Functions(), aggregate.Functions()))
	if err != nil {
		panic(err) // A malformed entry, which any test finds.
	}
	return t
})

// Table returns all the functions. It is safe to share.
func Table() *function.Table { return table() }
