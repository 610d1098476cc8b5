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
)

// handmade is a module that no library would make. Its one function, f, has no parameters.
type handmade struct {
	result string
	// response is what f returns, after running the instructions of body. Function 3 is f itself.
	response, body []byte
	locals         int
	// version is in the names of the exports.
	version string
	pages   int
	// imports and tables are whole sections.
	imports, tables []byte
}

func sized(parts ...[]byte) []byte {
	content := slices.Concat(parts...)
	return append(binary.AppendUvarint(nil, uint64(len(content))), content...)
}

func section(id byte, entries ...[]byte) []byte {
	return append([]byte{id}, sized(append([]byte{byte(len(entries))}, slices.Concat(entries...)...))...)
}

// withComment returns a module that differs only by a custom section of about that size.
func withComment(code []byte, size int) []byte {
	return slices.Concat(code, []byte{0}, sized(make([]byte, size)))
}

// place is the instruction i64.const with an address and a length. The last byte keeps the number positive.
func place(at, length int) []byte {
	instruction := binary.AppendUvarint([]byte{0x42}, uint64(at)<<32|uint64(length))
	instruction[len(instruction)-1] |= 0x80
	return append(instruction, 0)
}

func (h handmade) module() []byte {
	const i32, i64, function, end, i32Const = 0x7f, 0x7e, 0x60, 0x0b, 0x41
	description, prefix := []byte("f\t"+h.result+"\n"), "sluice_"+cmp.Or(h.version, "v1")+"_"
	export := func(name string, kind, index byte) []byte { return append(sized([]byte(name)), kind, index) }
	code := func(instructions ...[]byte) []byte {
		return sized([]byte{0}, slices.Concat(instructions...), []byte{end})
	}
	return slices.Concat([]byte("\x00asm\x01\x00\x00\x00"),
		section(1, []byte{function, 0, 1, i64}, []byte{function, 1, i32, 1, i32}, []byte{function, 2, i32, i32, 1, i64}, []byte{function, 0, 0}),
		h.imports,
		section(3, []byte{0}, []byte{1}, []byte{2}, []byte{3}),
		h.tables,
		section(5, binary.AppendUvarint([]byte{0}, uint64(cmp.Or(h.pages, 1)))),
		section(7, export(prefix+"describe", 0, 0), export(prefix+"buffer", 0, 1), export(prefix+"call", 0, 2), export("memory", 2, 0)),
		section(10, code(place(0, len(description))), code([]byte{i32Const, 0}), code([]byte{0x10, 3}, place(len(description), len(h.response))), sized([]byte{1}, binary.AppendUvarint(nil, uint64(h.locals)), []byte{i32}, h.body, []byte{end})),
		section(11, append([]byte{0, i32Const, 0, end}, sized(description, h.response)...)),
	)
}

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
		module  handmade
		want    string
	}{
		{types.Int, handmade{response: valid(numbers(7, 0))}, ""},
		{types.Int, handmade{response: valid(numbers(7, 0)), body: immediates}, ""},
		{types.Int, handmade{}, "malformed"},
		{types.Int, handmade{response: valid(numbers(7))}, "malformed"},
		{types.Int, handmade{response: valid(numbers(7, 0, 0))}, "malformed"},
		{types.Int, handmade{response: numbers(1, 5, 0, 0, 0, 0)}, "malformed"},
		{types.Int, handmade{response: valid(numbers(7, 1))}, "out of range for INTEGER"},
		{types.Boolean, handmade{response: valid(numbers(2, 0))}, "out of range for BOOLEAN"},
		{types.Time, handmade{response: valid(numbers(86_400_000, 0))}, "out of range for TIME"},
		{types.String, handmade{response: valid(numbers(1 << 31))}, "malformed"},
		{types.String, handmade{response: valid(text("\xff"))}, "not UTF-8"},
		{texts, handmade{response: valid(numbers(1000))}, "malformed"},
		{texts, handmade{response: valid(numbers(1 << 31))}, "more elements than the limit"},
		{types.Map(types.Int, types.String), handmade{result: "MAP<INTEGER, STRING>", response: valid(numbers(2), make([]byte, 2+16+2+8))}, "a key twice"},
		{types.Int, handmade{body: []byte{0x00}}, "trapped (unreachable)"},
		{types.Int, handmade{body: []byte{0x10, 3}}, "nest too deeply"},
		// A loop that does nothing but clear 8 MiB.
		{types.Int, handmade{pages: 128, body: []byte{0x03, 0x40, 0x41, 0, 0x41, 0, 0x41, 0x80, 0x80, 0x80, 0x04, 0xfc, 11, 0, 0x0c, 0, 0x0b}}, "longer than the limit"},
	} {
		c.module.result = cmp.Or(c.module.result, c.returns.String())
		_, errs := newCall(t, c.module.module(), "f", c.returns).eval(2)
		if c.want == "" {
			require.Empty(t, errs)
			continue
		}
		require.Len(t, errs, 2, c.want)
		require.ErrorContains(t, errs[1], c.want)
	}
}

func TestAModuleThatBreaksTheRulesIsRefused(t *testing.T) {
	table := func(entries uint64) []byte { return section(4, binary.AppendUvarint([]byte{0x70, 0}, entries)) }
	for want, module := range map[string]handmade{
		"does not export sluice_v1_describe":  {version: "v2"},
		"more memory than the limit":          {pages: limits.ModuleMemoryBytes>>16 + 1},
		"more entries than the limit":         {tables: table(limits.ModuleTableEntries + 1)},
		"more local variables than the limit": {locals: limits.ModuleLocals + 1},
		"grows a table":                       {tables: table(1), body: []byte{0xd0, 0x70, 0x41, 1, 0xfc, 15, 0, 0x1a}},
		`imports "now" from "env"`:            {imports: section(2, slices.Concat(sized([]byte("env")), sized([]byte("now")), []byte{0, 3}))},
		"not valid WebAssembly":               {body: []byte{0x6a}},
	} {
		_, err := wasm.Compile(module.module())
		require.ErrorContains(t, err, want)
	}
	whole := handmade{result: "INTEGER"}.module()
	for length := range len(whole) {
		_, err := wasm.Compile(whole[:length])
		require.Error(t, err, "the first %d bytes", length)
	}
}
