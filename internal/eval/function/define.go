package function

import (
	"fmt"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/types"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Define returns the entry of a user's function. Its one overload takes just the declared types, NULLs included.
// A function in SQL is inlined, so it never reaches the constructors.
func Define(definition *pb.Function, newKernel func(*Site) (Kernel, error), newAccumulator func(*Site) (Accumulator, error)) *Function {
	o := Overload{SeesNulls: true, Undoable: definition.Undoable, kernel: newKernel, accumulator: newAccumulator}
	var parameters []string
	for _, parameter := range definition.Parameters {
		t := &Pattern{text: types.FromProto(parameter.Type).String()}
		o.Params, parameters = append(o.Params, Param{Name: parameter.Name, Type: t}), append(parameters, parameter.Name+" "+t.text)
	}
	o.Result = &Pattern{text: CallType(definition).String()}
	o.signature = fmt.Sprintf("(%s) %s", strings.Join(parameters, ", "), o.Result)
	return &Function{Name: definition.Name, Kind: Kind(definition.Kind), Category: "User-defined", Overloads: []Overload{o}, Definition: definition}
}

// CallType returns the type of a call of a user's function. That of a table function is an ARRAY of its rows.
func CallType(definition *pb.Function) *types.Type {
	if definition.Kind == pb.Function_KIND_TABLE {
		return types.Array(types.FromProto(definition.Result))
	}
	return types.FromProto(definition.Result)
}
