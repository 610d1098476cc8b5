// Package wasmtest assembles tiny WebAssembly modules for tests, such as those that no library would make.
package wasmtest

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// Module has one function, f, without parameters.
type Module struct {
	// Result is the type that it declares for f.
	Result string
	// Response is what f returns, after running the instructions of Body. Function 3 is that body.
	Response, Body []byte
	Locals, Pages  int
	// Version is in the names of the exports.
	Version string
	// Imports and Tables are whole sections.
	Imports, Tables []byte
}

// Sized joins the parts after their length.
func Sized(parts ...[]byte) []byte {
	content := slices.Concat(parts...)
	return append(binary.AppendUvarint(nil, uint64(len(content))), content...)
}

// Section makes one that lists the entries.
func Section(id byte, entries ...[]byte) []byte {
	return append([]byte{id}, Sized(append([]byte{byte(len(entries))}, slices.Concat(entries...)...))...)
}

// WithComment returns a module that differs only by a custom section of about that size.
func WithComment(code []byte, size int) []byte {
	return slices.Concat(code, []byte{0}, Sized(make([]byte, size)))
}

// place is the instruction i64.const with an address and a length. The last byte keeps the number positive.
func place(at, length int) []byte {
	instruction := binary.AppendUvarint([]byte{0x42}, uint64(at)<<32|uint64(length))
	instruction[len(instruction)-1] |= 0x80
	return append(instruction, 0)
}

// Code assembles the module.
func (m Module) Code() []byte {
	const i32, i64, function, end, i32Const = 0x7f, 0x7e, 0x60, 0x0b, 0x41
	description, prefix := []byte("f\t"+m.Result+"\n"), "sluice_"+cmp.Or(m.Version, "v1")+"_"
	export := func(name string, kind, index byte) []byte { return append(Sized([]byte(name)), kind, index) }
	code := func(instructions ...[]byte) []byte {
		return Sized([]byte{0}, slices.Concat(instructions...), []byte{end})
	}
	return slices.Concat([]byte("\x00asm\x01\x00\x00\x00"),
		Section(1, []byte{function, 0, 1, i64}, []byte{function, 1, i32, 1, i32}, []byte{function, 2, i32, i32, 1, i64}, []byte{function, 0, 0}),
		m.Imports,
		Section(3, []byte{0}, []byte{1}, []byte{2}, []byte{3}),
		m.Tables,
		Section(5, binary.AppendUvarint([]byte{0}, uint64(cmp.Or(m.Pages, 1)))),
		Section(7, export(prefix+"describe", 0, 0), export(prefix+"buffer", 0, 1), export(prefix+"call", 0, 2), export("memory", 2, 0)),
		Section(10, code(place(0, len(description))), code([]byte{i32Const, 0}), code([]byte{0x10, 3}, place(len(description), len(m.Response))), Sized([]byte{1}, binary.AppendUvarint(nil, uint64(m.Locals)), []byte{i32}, m.Body, []byte{end})),
		Section(11, append([]byte{0, i32Const, 0, end}, Sized(description, m.Response)...)),
	)
}
