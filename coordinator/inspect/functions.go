package inspect

import (
	"github.com/sluice-sql/sluice/coordinator/tabular"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/eval/function/builtin"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func functionDescription(f *function.Function) *pb.FunctionDescription {
	return &pb.FunctionDescription{Name: f.Name, Kind: f.Kind.String(), Category: f.Category, Description: f.Description}
}

func showFunctions() *pb.StatementResult {
	table, found := tabular.New("", tabular.TextColumn("Name"), tabular.TextColumn("Kind"), tabular.TextColumn("Category")), &pb.FunctionList{}
	for _, f := range builtin.Table().All() {
		tabular.AddRow(table, tabular.Text(f.Name), tabular.Text(f.Kind.String()), tabular.Text(f.Category))
		found.Functions = append(found.Functions, functionDescription(f))
	}
	return &pb.StatementResult{Tables: []*pb.ResultTable{table}, Detail: &pb.StatementResult_Functions{Functions: found}}
}

func describeFunction(name syntax.Name) (*pb.StatementResult, error) {
	f := builtin.Table().Lookup(name.Value)
	if f == nil {
		var names []string
		for _, f := range builtin.Table().All() {
			names = append(names, f.Name)
		}
		return nil, syntax.Errorf(name, "there is no function named %s", name.Value).SuggestNearest(name.Value, names)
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
	return &pb.StatementResult{Message: f.Description, Tables: []*pb.ResultTable{table}, Detail: &pb.StatementResult_Functions{Functions: found}}, nil
}
