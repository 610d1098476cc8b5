package inspect

import (
	"github.com/sluice-sql/sluice/coordinator/tabular"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/eval/function/user"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func functionDescription(f *function.Function) *pb.FunctionDescription {
	return &pb.FunctionDescription{Name: f.Name, Kind: f.Kind.String(), Category: f.Category, Description: f.Description, Definition: f.Definition}
}

func showFunctions(catalog *pb.Catalog) *pb.StatementResult {
	table, found := tabular.New("", tabular.TextColumn("Name"), tabular.TextColumn("Kind"), tabular.TextColumn("Category")), &pb.FunctionList{}
	functions := user.Table(catalog.GetFunctions())
	for _, name := range functions.Names() {
		f := functions.Lookup(name)
		tabular.AddRow(table, tabular.Text(f.Name), tabular.Text(f.Kind.String()), tabular.Text(f.Category))
		found.Functions = append(found.Functions, functionDescription(f))
	}
	return &pb.StatementResult{Tables: []*pb.ResultTable{table}, Detail: &pb.StatementResult_Functions{Functions: found}}
}

func describeFunction(catalog *pb.Catalog, name syntax.Name) (*pb.StatementResult, error) {
	functions := user.Table(catalog.GetFunctions())
	f := functions.Lookup(name.Value)
	if f == nil {
		return nil, syntax.Errorf(name, "there is no function named %s", name.Value).SuggestNearest(name.Value, functions.Names())
	}
	table, description := tabular.New("", tabular.TextColumn("Signature")), functionDescription(f)
	for _, overload := range f.Overloads {
		tabular.AddRow(table, tabular.Text(f.Name+overload.String()))
		variant := &pb.FunctionDescription_Variant{Result: overload.Result.String()}
		for _, param := range overload.Params {
			variant.Arguments, variant.Variadic = append(variant.Arguments, param.Type.String()), param.Repeated
		}
		description.Variants = append(description.Variants, variant)
	}
	found := &pb.FunctionList{Functions: []*pb.FunctionDescription{description}}
	tables := []*pb.ResultTable{table}
	if f.Definition != nil {
		about := tabular.NewFacts("")
		about.Add("Used by", plan.FunctionUsers(catalog, f.Name))
		about.Add("Statement", plan.FunctionStatement(f.Definition))
		tables = append(tables, about.ResultTable)
	}
	return &pb.StatementResult{Message: f.Description, Tables: tables, Detail: &pb.StatementResult_Functions{Functions: found}}, nil
}
