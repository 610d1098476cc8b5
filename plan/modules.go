package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/eval/wasm"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// ModuleFile is the name under which FunctionStatement refers to a module.
func ModuleFile(hash string) string { return hash + ".wasm" }

// AttachModule gives a CREATE FUNCTION the module that it names, which read finds. It leaves other statements alone.
func AttachModule(statement syntax.Statement, read func(name string) ([]byte, error)) (err error) {
	if create, ok := statement.(*syntax.CreateFunction); ok && create.File != nil {
		if create.Module, err = read(create.File.Text); err != nil {
			return syntax.Errorf(create.File, "cannot read the module: %w", err)
		}
	}
	return nil
}

// setModule checks that a statement's module has the function, and adds it to the change if the catalog lacks it.
func (c *compiler) setModule(function *pb.Function, s *syntax.CreateFunction, change *pb.CatalogChange) error {
	if s.Module == nil {
		return syntax.Errorf(s.File, "the request has no module by this name, and a server opens no files").
			Suggest("run the statement with sluice sql, or send the module with it: the SDK has WithModule, and ExecuteRequest has modules")
	}
	function.Module, function.Symbol = wasm.Hash(s.Module), cmp.Or(s.Symbol, &syntax.Literal{Text: function.Name}).Text
	module, err := wasm.Compile(s.Module)
	if err == nil {
		function.Undoable, err = module.Check(function)
	}
	if err != nil {
		return syntax.Errorf(s.File, "cannot use this module: %w", err)
	}
	if c.catalog.GetModules()[function.Module] != nil {
		return nil
	}
	change.PutModules, change.PutFunctions = map[string][]byte{function.Module: s.Module}, []*pb.Function{function}
	next, err := Apply(c.catalog, change)
	size := 0
	for _, code := range next.GetModules() {
		size += len(code)
	}
	if size > limits.AllModulesBytes {
		return syntax.Errorf(s.File, "the cluster's modules would be larger than the limit of %d MiB", limits.AllModulesBytes>>20).
			Suggest("put several functions in one module, and replace the queries that keep earlier versions")
	}
	return err
}

// modulesInUse returns those of a catalog's modules, and of some new ones, that a function or a query has.
func modulesInUse(catalog *pb.Catalog, added map[string][]byte) map[string][]byte {
	if len(catalog.Modules)+len(added) == 0 {
		return nil
	}
	functions := slices.Collect(maps.Values(catalog.Functions))
	for _, query := range catalog.Queries {
		functions = append(functions, functionsOf(query)...)
	}
	modules := without(catalog.Modules, nil)
	maps.Copy(modules, added)
	maps.DeleteFunc(modules, func(hash string, _ []byte) bool {
		return !slices.ContainsFunc(functions, func(f *pb.Function) bool { return f.Module == hash })
	})
	return modules
}
