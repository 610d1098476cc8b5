package functions

import (
	"cmp"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/wasm"
	"github.com/sluice-sql/sluice/internal/eval/wasm/wasmtest"
)

func numbers(ns ...uint32) (b []byte) {
	for _, n := range ns {
		b = binary.LittleEndian.AppendUint32(b, n)
	}
	return b
}

// immediates has instructions whose operands look like a call (0x10) or a loop (0x03), and traps if one has been changed.
var immediates = func() []byte {
	const drop = 0x1a
	vector := append([]byte{0xfd, 12}, slices.Repeat([]byte{0x10}, 16)...)
	unless0x10 := []byte{0x41, 0xff, 0x01, 0x71, 0x41, 0x10, 0x47, 0x04, 0x40, 0x00, 0x0b} // in the lowest byte of an i32
	return slices.Concat(
		vector, []byte{0xfd, 22, 3}, unless0x10, // i8x16.extract_lane_u
		[]byte{0x41, 0}, vector, []byte{0xfd, 84, 0, 3, 3, drop}, // v128.load8_lane
		[]byte{0x41, 0, 0xfd, 0, 0, 3, drop},             // v128.load
		[]byte{0x43, 0x10, 0x10, 3, 3, 0xbc}, unless0x10, // f32.const
		[]byte{0x44, 0x10, 0x10, 3, 3, 3, 3, 3, 3, 0xbd, 0xa7}, unless0x10, // f64.const
	)
}()

func TestAMalformedResultOrARunawayIsARowError(t *testing.T) {
	valid := func(parts ...[]byte) []byte { return slices.Concat(numbers(0), []byte{0}, slices.Concat(parts...)) }
	text, texts := func(s string) []byte { return append(numbers(uint32(len(s))), s...) }, types.Array(types.String)
	for _, c := range []struct {
		returns *types.Type
		module  wasmtest.Module
		want    string
	}{
		{types.Int, wasmtest.Module{Response: valid(numbers(7, 0))}, ""},
		{types.Int, wasmtest.Module{Response: valid(numbers(7, 0)), Body: immediates}, ""},
		{types.Int, wasmtest.Module{}, "malformed"},
		{types.Int, wasmtest.Module{Response: valid(numbers(7))}, "malformed"},
		{types.Int, wasmtest.Module{Response: valid(numbers(7, 0, 0))}, "malformed"},
		{types.Int, wasmtest.Module{Response: numbers(1, 5, 0, 0, 0, 0)}, "malformed"},
		{types.Int, wasmtest.Module{Response: valid(numbers(7, 1))}, "out of range for INTEGER"},
		{types.Boolean, wasmtest.Module{Response: valid(numbers(2, 0))}, "out of range for BOOLEAN"},
		{types.Time, wasmtest.Module{Response: valid(numbers(86_400_000, 0))}, "out of range for TIME"},
		{types.String, wasmtest.Module{Response: valid(numbers(1 << 31))}, "malformed"},
		{types.String, wasmtest.Module{Response: valid(text("\xff"))}, "not UTF-8"},
		{texts, wasmtest.Module{Response: valid(numbers(1000))}, "malformed"},
		{texts, wasmtest.Module{Response: valid(numbers(1 << 31))}, "more elements than the limit"},
		{types.Map(types.Int, types.String), wasmtest.Module{Result: "MAP<INTEGER, STRING>", Response: valid(numbers(2), make([]byte, 2+16+2+8))}, "a key twice"},
		{types.Int, wasmtest.Module{Body: []byte{0x00}}, "trapped (unreachable)"},
		{types.Int, wasmtest.Module{Body: []byte{0x10, 3}}, "nest too deeply"},
		// A loop that does nothing but clear 8 MiB.
		{types.Int, wasmtest.Module{Pages: 128, Body: []byte{0x03, 0x40, 0x41, 0, 0x41, 0, 0x41, 0x80, 0x80, 0x80, 0x04, 0xfc, 11, 0, 0x0c, 0, 0x0b}}, "longer than the limit"},
	} {
		c.module.Result = cmp.Or(c.module.Result, c.returns.String())
		_, errs := newCall(t, c.module.Code(), "f", c.returns).eval(2)
		if c.want == "" {
			require.Empty(t, errs)
			continue
		}
		require.Len(t, errs, 2, c.want)
		require.ErrorContains(t, errs[1], c.want)
	}
}

func TestAModuleThatBreaksTheRulesIsRefused(t *testing.T) {
	table := func(entries uint64) []byte {
		return wasmtest.Section(4, binary.AppendUvarint([]byte{0x70, 0}, entries))
	}
	for want, module := range map[string]wasmtest.Module{
		"does not export sluice_v1_describe":  {Version: "v2"},
		"more memory than the limit":          {Pages: limits.ModuleMemoryBytes>>16 + 1},
		"more entries than the limit":         {Tables: table(limits.ModuleTableEntries + 1)},
		"more local variables than the limit": {Locals: limits.ModuleLocals + 1},
		"grows a table":                       {Tables: table(1), Body: []byte{0xd0, 0x70, 0x41, 1, 0xfc, 15, 0, 0x1a}},
		`imports "now" from "env"`:            {Imports: wasmtest.Section(2, slices.Concat(wasmtest.Sized([]byte("env")), wasmtest.Sized([]byte("now")), []byte{0, 3}))},
		"not valid WebAssembly":               {Body: []byte{0x6a}},
	} {
		_, err := wasm.Compile(module.Code())
		require.ErrorContains(t, err, want)
	}
	whole := wasmtest.Module{Result: "INTEGER"}.Code()
	for length := range len(whole) {
		_, err := wasm.Compile(whole[:length])
		require.Error(t, err, "the first %d bytes", length)
	}
}
