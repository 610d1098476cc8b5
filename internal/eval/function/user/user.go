// Package user puts the functions of CREATE FUNCTION beside the built-in ones.
package user

import (
	"maps"
	"slices"

	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/eval/function/builtin"
	"github.com/sluice-sql/sluice/internal/eval/wasm"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Table is the functions that a statement can call: those of a catalog, which it holds, and the built-in ones.
// The catalog's come first, so a release that adds a built-in function changes no query.
type Table map[string]*pb.Function

// Lookup finds a function by its name in upper case. It returns nil if there is none.
func (t Table) Lookup(name string) *function.Function {
	if definition := t[name]; definition != nil {
		return Function(definition)
	}
	return builtin.Table().Lookup(name)
}

// Names lists all the functions in order.
func (t Table) Names() []string {
	names := slices.Collect(maps.Keys(t))
	for _, f := range builtin.Table().All() {
		names = append(names, f.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Function returns the entry for a definition.
func Function(definition *pb.Function) *function.Function {
	f := function.Define(definition, wasm.NewKernel, wasm.NewAccumulator)
	if f.Description = "A user's function in SQL."; definition.Module != "" {
		f.Description = "A user's function in WebAssembly."
	}
	return f
}
