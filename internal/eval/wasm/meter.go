package wasm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/varint"
)

// This file rewrites a module so that it calls the host every so often. The host can then stop it, and Go can
// preempt it. wazero's own check leaves native code on every turn of a loop, which is slow, and is absent from
// a recursion without loops, which would hold up the garbage collector and with it the whole process.
//
// A new global holds fuel. Each turn of a loop takes one unit, as does each call of a function that makes calls
// itself. A bulk operation takes one for each 64 bytes. Below zero, a new import is called for more.
// Section 5 of the WebAssembly 2.0 specification has the encoding.

const (
	meterModule, meterFunction = "sluice", "refuel"
	header                     = "\x00asm\x01\x00\x00\x00"
)

const (
	customSection = iota
	typeSection
	importSection
	functionSection
	tableSection
	memorySection
	globalSection
	exportSection
	startSection
	elementSection
	codeSection
	dataSection
	dataCountSection
)

var sectionOrder = []byte{
	typeSection, importSection, functionSection, tableSection, memorySection, globalSection,
	exportSection, startSection, elementSection, dataCountSection, codeSection, dataSection,
}

const (
	opBlock, opLoop, opIf, opEnd                = 0x02, 0x03, 0x04, 0x0b
	opBr, opBrIf, opBrTable                     = 0x0c, 0x0d, 0x0e
	opCall, opCallIndirect, opSelectTyped       = 0x10, 0x11, 0x1c
	opLocalGet, opGlobalGet, opGlobalSet        = 0x20, 0x23, 0x24
	opTableSet, opFirstLoad, opLastStore        = 0x26, 0x28, 0x3e
	opI32Const, opI64Const, opF32, opF64        = 0x41, 0x42, 0x43, 0x44
	opI32LessThan, opI32Sub, opI32ShiftRight    = 0x48, 0x6b, 0x76
	opRefNull, opRefFunc, opMiscellany, opSIMD  = 0xd0, 0xd2, 0xfc, 0xfd
	typeI32, typeFunction, typeEmpty, isMutable = 0x7f, 0x60, 0x40, 1
	kindFunction                                = 0
)

var errMalformed = errors.New("it is cut short, or is not valid WebAssembly 2.0")

// rewriter copies bytes from in to out. After an error, in is empty.
type rewriter struct {
	in, out []byte
	err     error
	// refuel is the new import's index, so the module's own functions move up by one. fuel and fuel+1 are the new globals.
	refuel, fuel uint64
	// check and chargeBulk are the instructions to insert.
	check, chargeBulk []byte
}

// meter returns the rewritten module. It leaves out custom sections, such as those for debuggers.
func meter(code []byte) ([]byte, error) {
	if !bytes.HasPrefix(code, []byte(header)) {
		return nil, errors.New("it is not a WebAssembly module in binary form")
	}
	r := &rewriter{in: code[len(header):]}
	sections := map[byte][]byte{typeSection: {0}, importSection: {0}, globalSection: {0}}
	for len(r.in) > 0 {
		id := r.take(1)[0]
		if sections[id] = r.take(r.number()); id > dataCountSection {
			r.fail(errMalformed)
		}
	}
	count := func(id byte) uint64 { n, _ := binary.Uvarint(sections[id]); return n }
	for _, id := range []byte{typeSection, functionSection, memorySection, dataSection} {
		if count(id) > uint64(len(sections[id])) { // wazero would allocate that many entries.
			r.fail(errMalformed)
		}
	}
	r.prepare(count(importSection), count(globalSection))
	metered := []byte(header)
	for _, id := range sectionOrder {
		if r.in, r.out = sections[id], r.out[:0]; r.in != nil && r.err == nil {
			r.section(id, count(typeSection))
			metered = varint.AppendSized(append(metered, id), r.out)
		}
	}
	return metered, r.err
}

func (r *rewriter) prepare(imports, globals uint64) {
	r.refuel, r.fuel = imports, globals
	with := func(op byte, index uint64) []byte { return binary.AppendUvarint([]byte{op}, index) }
	get, set, getLength := with(opGlobalGet, r.fuel), with(opGlobalSet, r.fuel), with(opGlobalGet, r.fuel+1)
	r.check = slices.Concat(get, []byte{opI32Const, 1, opI32Sub}, set,
		get, []byte{opI32Const, 0, opI32LessThan, opIf, typeEmpty}, with(opCall, r.refuel), set, []byte{opEnd})
	r.chargeBulk = slices.Concat(with(opGlobalSet, r.fuel+1), get, getLength, []byte{opI32Const, 6, opI32ShiftRight, opI32Sub}, set, r.check, getLength)
}

func (r *rewriter) section(id byte, types uint64) {
	switch id {
	case typeSection:
		r.extend(1)
		r.copy(uint64(len(r.in)))
		r.out = append(r.out, typeFunction, 0, 1, typeI32)
	case importSection:
		r.repeat(r.extend(1), r.importEntry)
		r.out = varint.AppendSized(varint.AppendSized(r.out, []byte(meterModule)), []byte(meterFunction))
		r.out = binary.AppendUvarint(append(r.out, kindFunction), types)
	case tableSection:
		r.tables()
	case globalSection:
		r.repeat(r.extend(2), func() { r.copy(2); r.constant() })
		r.out = append(r.out, bytes.Repeat([]byte{typeI32, isMutable, opI32Const, 0, opEnd}, 2)...)
	case exportSection:
		r.repeat(r.copyNumber(), r.exportEntry)
	case startSection:
		r.function()
	case elementSection:
		r.repeat(r.copyNumber(), r.element)
	case codeSection:
		r.repeat(r.copyNumber(), r.body)
	default:
		r.copy(uint64(len(r.in)))
	}
	if len(r.in) > 0 {
		r.fail(errMalformed)
	}
}

func (r *rewriter) importEntry() {
	module := r.copy(r.copyNumber())
	name := r.copy(r.copyNumber())
	if r.copy(1)[0] != kindFunction || string(module) != "wasi_snapshot_preview1" {
		r.fail(fmt.Errorf("it imports %q from %q, and a module may import only the functions of WASI preview 1", name, module))
	}
	r.copyNumber()
}

func (r *rewriter) exportEntry() {
	if r.copy(r.copyNumber()); r.copy(1)[0] == kindFunction {
		r.function()
	} else {
		r.copyNumber()
	}
}

// tables bounds the memory that tables take, which is not part of the module's own.
func (r *rewriter) tables() {
	var entries uint64
	r.repeat(r.copyNumber(), func() {
		hasMaximum := r.copy(2)[1] != 0
		if entries += uint64(uint32(r.copyNumber())); entries > limits.ModuleTableEntries {
			r.fail(fmt.Errorf("its tables have more entries than the limit of %d", limits.ModuleTableEntries))
		}
		if hasMaximum {
			r.copyNumber()
		}
	})
}

func (r *rewriter) element() {
	const passive, explicit, expressions = 1, 2, 4
	flags := r.copyNumber()
	if flags&(passive|explicit) == explicit {
		r.copyNumber() // the table
	}
	if flags&passive == 0 {
		r.constant() // the offset
	}
	if flags&(passive|explicit) != 0 {
		r.copy(1) // the type
	}
	if flags&expressions != 0 {
		r.repeat(r.copyNumber(), r.constant)
	} else {
		r.repeat(r.copyNumber(), r.function)
	}
}

func (r *rewriter) constant() {
	for r.err == nil && r.instruction() != opEnd {
	}
}

func (r *rewriter) body() {
	body := r.take(r.number())
	rest, start := r.in, len(r.out)
	r.in = body
	var locals uint64
	r.repeat(r.copyNumber(), func() {
		if locals += uint64(uint32(r.copyNumber())); locals > limits.ModuleLocals {
			r.fail(fmt.Errorf("a function has more local variables than the limit of %d", limits.ModuleLocals))
		}
		r.copy(1)
	})
	entry, calls := len(r.out), false
	for len(r.in) > 0 {
		op := r.instruction()
		calls = calls || op == opCall || op == opCallIndirect
	}
	if calls {
		r.out = slices.Insert(r.out, entry, r.check...)
	}
	if r.out = slices.Insert(r.out, start, binary.AppendUvarint(nil, uint64(len(r.out)-start))...); r.err == nil {
		r.in = rest
	}
}

// instruction copies one with its immediates, and returns its opcode. wazero refuses those that do not exist.
func (r *rewriter) instruction() byte {
	at, op := len(r.out), r.copy(1)[0]
	switch {
	case op == opLoop:
		r.copyNumber()
		r.out = append(r.out, r.check...)
	case op == opCall, op == opRefFunc:
		r.function()
	case op == opGlobalGet, op == opGlobalSet:
		if r.copyNumber() >= r.fuel {
			r.fail(errMalformed)
		}
	case op == opBlock, op == opIf, op == opBr, op == opBrIf, op == opRefNull, opLocalGet <= op && op <= opTableSet, opLastStore < op && op <= opI64Const:
		r.copyNumber()
	case op == opCallIndirect, opFirstLoad <= op && op <= opLastStore:
		r.copyNumbers(2)
	case op == opBrTable:
		r.copyNumbers(r.copyNumber() + 1)
	case op == opSelectTyped:
		r.copyNumbers(r.copyNumber())
	case op == opF32:
		r.copy(4)
	case op == opF64:
		r.copy(8)
	case op == opMiscellany:
		r.miscellany(at)
	case op == opSIMD:
		r.simd()
	}
	return op
}

// miscellany copies the rest of the instruction that starts at an offset of out.
func (r *rewriter) miscellany(at int) {
	const memoryInit, dataDrop, memoryCopy, memoryFill, tableInit, elemDrop, tableCopy, tableGrow, tableSize, tableFill = 8, 9, 10, 11, 12, 13, 14, 15, 16, 17
	switch r.copyNumber() {
	case memoryInit, memoryCopy, tableInit, tableCopy:
		r.copyNumber()
		fallthrough
	case memoryFill, tableFill:
		r.out = slices.Insert(r.out, at, r.chargeBulk...)
		fallthrough
	case dataDrop, elemDrop, tableSize:
		r.copyNumber()
	case tableGrow:
		r.fail(errors.New("it grows a table, which a module may not"))
	}
}

func (r *rewriter) simd() {
	switch op := r.copyNumber(); {
	case op <= 11, op == 92, op == 93: // loads and stores
		r.copyNumbers(2)
	case op <= 13: // a constant or a shuffle
		r.copy(16)
	case 21 <= op && op <= 34: // one lane
		r.copy(1)
	case 84 <= op && op <= 91: // a load or store of one lane
		r.copyNumbers(2)
		r.copy(1)
	}
}

func (r *rewriter) function() {
	index := r.number()
	if index >= r.refuel {
		index++
	}
	r.out = binary.AppendUvarint(r.out, index)
}

// extend raises the length of a list, and returns what it was.
func (r *rewriter) extend(by uint64) uint64 {
	n := r.number()
	r.out = binary.AppendUvarint(r.out, n+by)
	return n
}

func (r *rewriter) repeat(n uint64, entry func()) {
	for ; n > 0 && r.err == nil; n-- {
		entry()
	}
}

// number reads a LEB128. The value of a signed one means nothing.
func (r *rewriter) number() (n uint64) {
	for shift := 0; ; shift += 7 {
		b := r.take(1)[0]
		if n |= uint64(b&0x7f) << shift; b < 0x80 {
			return n
		}
	}
}

func (r *rewriter) copyNumber() uint64 {
	before := r.in
	n := r.number()
	r.out = append(r.out, before[:len(before)-len(r.in)]...)
	return n
}

func (r *rewriter) copyNumbers(n uint64) { r.repeat(n, func() { r.copyNumber() }) }

func (r *rewriter) copy(n uint64) []byte {
	b := r.take(n)
	r.out = append(r.out, b...)
	return b
}

// take returns two zeros if the input is too short, which is as far as any caller indexes.
func (r *rewriter) take(n uint64) []byte {
	if n > uint64(len(r.in)) {
		r.fail(errMalformed)
		return make([]byte, 2)
	}
	b := r.in[:n]
	r.in = r.in[n:]
	return b
}

func (r *rewriter) fail(err error) {
	if r.in = nil; r.err == nil {
		r.err = err
	}
}
