package expr

import (
	"strings"

	"github.com/sluice-sql/sluice/internal/base/message"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/eval/function/aggregate"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// AggregateCall builds a call of an aggregate function. Its settings are literals;
// the caller replaces the other arguments by columns.
func AggregateCall(name string, args []*pb.Expr) (*pb.AggregateCall, error) {
	e, err := call(function.KindAggregate, name, args)
	if err != nil {
		return nil, err
	}
	return &pb.AggregateCall{Function: e.Name, Arguments: e.Arguments, Type: e.Type, WideSums: true}, nil
}

// UserAggregateCall is AggregateCall for a WebAssembly function. The arguments must have the declared types.
func UserAggregateCall(definition *pb.Function, args []*pb.Expr) *pb.AggregateCall {
	e := UserCall(definition, args)
	return &pb.AggregateCall{Function: e.Name, Arguments: e.Arguments, Type: e.Type, WideSums: true, Definition: definition}
}

// NewAccumulator prepares an aggregate call to run, with its DISTINCT, ORDER BY and FILTER. Settings may be nil.
func NewAccumulator(call *pb.AggregateCall, settings *pb.ExprSettings) (function.Accumulator, error) {
	site, err := resolveAggregate(call)
	if err != nil {
		return nil, err
	}
	site.Settings, site.Exact = settings, call.GetExact()
	return aggregate.New(site, call)
}

// Undoable reports whether an aggregate call can remove a row, as grouping a table needs.
func Undoable(call *pb.AggregateCall) bool {
	site, err := resolveAggregate(call)
	return err == nil && site.Overload.Undoable
}

// Distinct reports whether the call takes each value of its first argument once.
func Distinct(call *pb.AggregateCall) bool {
	site, err := resolveAggregate(call)
	return err == nil && site.Overload.Distinct
}

// Extreme returns -1 or 1 if an aggregate call gives the least or the greatest of its values, and else 0.
func Extreme(call *pb.AggregateCall) int {
	site, err := resolveAggregate(call)
	if err != nil {
		return 0
	}
	return site.Overload.Extreme
}

// OrderFree reports whether an aggregate call gives the same result for rows and merges in any order.
func OrderFree(call *pb.AggregateCall) bool {
	site, err := resolveAggregate(call)
	return err == nil && (site.Overload.OrderFree || len(call.Order) > 0)
}

// Sortable reports whether an aggregate call may have ORDER BY.
func Sortable(call *pb.AggregateCall) bool {
	site, err := resolveAggregate(call)
	return err == nil && site.Overload.Sortable
}

// Unfiltered returns a call without its FILTER, for a caller that tests the condition itself.
func Unfiltered(call *pb.AggregateCall) *pb.AggregateCall {
	if !call.GetFiltered() {
		return call
	}
	rest := message.ShallowCopy(call)
	rest.Filtered, rest.Arguments = false, call.Arguments[:len(call.Arguments)-1]
	return rest
}

// ownArguments counts the arguments that are the function's, and not those of ORDER BY or FILTER.
func ownArguments(call *pb.AggregateCall) int {
	own := len(call.GetArguments()) - len(call.GetOrder())
	if call.GetFiltered() {
		own--
	}
	return own
}

func resolveAggregate(call *pb.AggregateCall) (*function.Site, error) {
	return resolve(call.GetFunction(), call.GetDefinition(), call.GetArguments()[:ownArguments(call)])
}

// AggregateString writes a call as SQL, given the text of each of its arguments.
func AggregateString(call *pb.AggregateCall, arguments []string) string {
	own := ownArguments(call)
	text := strings.Join(arguments[:own], ", ")
	if own == 0 {
		text = "*"
	}
	if call.Distinct {
		text = "DISTINCT " + text
	}
	before := " ORDER BY "
	for i, key := range call.Order {
		if text, before = text+before+arguments[own+i], ", "; key.Descending {
			text += " DESC"
		}
		if key.NullsFirst {
			text += " NULLS FIRST"
		}
	}
	if text = call.Function + "(" + text + ")"; call.Filtered {
		text += " FILTER (WHERE " + arguments[len(arguments)-1] + ")"
	}
	return text
}
