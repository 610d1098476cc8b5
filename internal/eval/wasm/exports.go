package wasm

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/function"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// The exports of version 1 of the interface.
const (
	describeExport, bufferExport, callExport = "sluice_v1_describe", "sluice_v1_buffer", "sluice_v1_call"
	initializeExport                         = "_initialize"
)

// An aggregate is the functions whose names have these endings.
const startStep, addStep, removeStep, mergeStep, resultStep = ".start", ".add", ".remove", ".merge", ".result"

const pageBytes = 64 << 10

func checkInterface(compiled wazero.CompiledModule) error {
	const i32, i64 = api.ValueTypeI32, api.ValueTypeI64
	exported := compiled.ExportedFunctions()
	for _, want := range []struct {
		name       string
		parameters []api.ValueType
		result     api.ValueType
	}{{describeExport, nil, i64}, {bufferExport, []api.ValueType{i32}, i32}, {callExport, []api.ValueType{i32, i32}, i64}} {
		if f := exported[want.name]; f == nil || !slices.Equal(f.ParamTypes(), want.parameters) || !slices.Equal(f.ResultTypes(), []api.ValueType{want.result}) {
			return fmt.Errorf("it does not export %s as version 1 of the interface has it: build it with this release's library for Go or Rust", want.name)
		}
	}
	switch memory := compiled.ExportedMemories()["memory"]; {
	case exported["_start"] != nil && exported[initializeExport] == nil:
		return errors.New("it is a program and not a library: build Go with -buildmode=c-shared, and Rust as a cdylib")
	case memory == nil:
		return errors.New("it does not export its memory")
	case memory.Min() > limits.ModuleMemoryBytes/pageBytes:
		return errMemory
	}
	return nil
}

// export is one of a module's functions. Its types are spelled as by spell.
type export struct {
	name, result string
	parameters   []string
}

func (e export) signature() string {
	return "(" + strings.Join(e.parameters, ", ") + ") RETURNS " + e.result
}

func (in *instance) describe() (exports []export, err error) {
	text, err := in.response(in.invoke(in.module.ExportedFunction(describeExport), 0, 0))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", describeExport, err)
	}
	for line := range strings.Lines(strings.ToValidUTF8(string(text), "?")) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(fields) < 2 {
			return nil, fmt.Errorf("%s gives a line without a name and a type", describeExport)
		}
		exports = append(exports, export{fields[0], fields[1], fields[2:]})
	}
	return exports, nil
}

// spell writes a type without what a module cannot know: the digits of a DECIMAL and the names of members.
func spell(t *types.Type) string {
	if !t.IsNested() {
		return t.Kind.String()
	}
	return t.Kind.String() + "<" + strings.Join(lists.Map(t.Children(), spell), ", ") + ">"
}

// find returns the number of a function, or -1.
func (m *Module) find(name string) int {
	return slices.IndexFunc(m.exports, func(e export) bool { return strings.EqualFold(e.name, name) })
}

// Check reports whether the module has a function as it is declared, and if that is an aggregate that can remove a row.
func (m *Module) Check(declared *pb.Function) (undoable bool, err error) {
	name, result := declared.Symbol, spell(function.CallType(declared))
	parameters := lists.Map(types.Of(types.FieldsFromProto(declared.Parameters)), spell)
	isAggregate, add := declared.Kind == pb.Function_KIND_AGGREGATE, m.find(name+addStep)
	switch isPlain := m.find(name) >= 0; {
	case !isPlain && add < 0:
		return false, fmt.Errorf("it has no function %s, only: %s", name, strings.Join(m.names(), ", "))
	case !isAggregate && !isPlain:
		return false, fmt.Errorf("its %s is an aggregate: write CREATE AGGREGATE FUNCTION", name)
	case !isAggregate:
		return false, m.has(export{name, result, parameters})
	case add < 0:
		return false, fmt.Errorf("its %s is not an aggregate", name)
	}
	state := m.exports[add].result
	parameters = append([]string{state}, parameters...)
	steps := []export{
		{name + startStep, state, nil}, {name + addStep, state, parameters},
		{name + mergeStep, state, []string{state, state}}, {name + resultStep, result, []string{state}},
	}
	if undoable = m.find(name+removeStep) >= 0; undoable {
		steps = append(steps, export{name + removeStep, state, parameters})
	}
	for _, step := range steps {
		if err := m.has(step); err != nil {
			return false, err
		}
	}
	return undoable, nil
}

func (m *Module) has(want export) error {
	switch i := m.find(want.name); {
	case i < 0:
		return fmt.Errorf("it has no function %s", want.name)
	case m.exports[i].signature() != want.signature():
		return fmt.Errorf("its function %s is %s, but the statement needs %s", m.exports[i].name, m.exports[i].signature(), want.signature())
	}
	return nil
}

func (m *Module) names() []string {
	return slices.Compact(lists.Map(m.exports, func(e export) string {
		name, _, _ := strings.Cut(e.name, ".")
		return name
	}))
}
