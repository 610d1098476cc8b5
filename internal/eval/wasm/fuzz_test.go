package wasm

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/base/fuzztest"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/wasm/wasmtest"
)

// Metering inserts a few dozen bytes for an instruction of two or three.
func FuzzMeter(f *testing.F) {
	corpus := fuzztest.New(f)
	corpus.Add(wasmtest.Module{Result: "INTEGER", Body: []byte{opLoop, typeEmpty, opCall, 3, opBr, 0, opEnd}}.Code())
	corpus.Fuzz(func(t *testing.T, code []byte) {
		if metered, err := meter(code); err == nil {
			require.Less(t, len(metered), 100+30*len(code))
		}
	})
}

// Whatever a module returns is either refused, or a value that can be sent to it again.
func FuzzResult(f *testing.F) {
	member := types.Struct(types.Field{Name: "D", Type: types.Decimal(5, 2)}, types.Field{Name: "T", Type: types.Time})
	t := types.Map(types.String, types.Array(member))
	seed, rows := vector.New(t), []int32{0}
	entry := seed.SetElements(seed.Grow(1), 1)
	seed.Children[0].SetString(entry, "key")
	element, members := seed.Children[1].SetElements(entry, 2), seed.Children[1].Children[0]
	members.Children[0].SetInt(element, 1250)
	members.SetValid(element)

	corpus := fuzztest.New(f)
	corpus.Add(appendColumn(nil, seed, rows))
	corpus.Fuzz(func(test *testing.T, column []byte) {
		first, second := vector.New(t), vector.New(t)
		first.Grow(1)
		second.Grow(1)
		if (&reader{rest: column}).column(first, rows) == nil {
			require.NoError(test, (&reader{rest: appendColumn(nil, first, rows)}).column(second, rows))
			require.Equal(test, sqlvalue.AppendKey(nil, first, 0), sqlvalue.AppendKey(nil, second, 0))
		}
	})
}
