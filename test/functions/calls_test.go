package functions

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/eval/wasm"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// call is a compiled call of a function on columns.
type call struct{ program *expr.Program }

func define(t testing.TB, code []byte, symbol string, result *types.Type, parameters ...*types.Type) (*pb.Function, []*pb.Expr) {
	module, err := wasm.Compile(code)
	require.NoError(t, err)
	definition := &pb.Function{Name: "F", Module: wasm.Hash(code), Symbol: symbol, Result: result.Proto()}
	var args []*pb.Expr
	for i, parameter := range parameters {
		definition.Parameters, args = append(definition.Parameters, &pb.Field{Type: parameter.Proto()}), append(args, expr.Column(i, parameter))
	}
	if symbol == "joined" || symbol == "weighted_avg" {
		definition.Kind = pb.Function_KIND_AGGREGATE
	}
	_, err = module.Check(definition)
	require.NoError(t, err)
	return definition, args
}

func newCall(t testing.TB, code []byte, symbol string, result *types.Type, parameters ...*types.Type) call {
	program, err := expr.Compile(expr.UserCall(define(t, code, symbol, result, parameters...)), nil)
	require.NoError(t, err)
	return call{program}
}

func (c call) eval(rows int, columns ...*vector.Vector) (*vector.Vector, map[int]error) {
	errs := map[int]error{}
	return c.program.Eval(columns, rows, vector.Sequence(nil, rows), func(row int, err error) { errs[row] = err }), errs
}

func textColumn(texts ...string) *vector.Vector {
	column := vector.New(types.String)
	for _, text := range texts {
		column.SetString(column.Grow(1), text)
	}
	return column
}

func TestAFaultHarmsOnlyItsRowOfABatch(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, m modules) {
		faults := map[string]string{
			"error": "not this one", "panic": "lost my head", "exit": "trapped", "memory": "limit of 128 MiB", "loop": "limit of 1s", "recurse": "limit of 1s",
		}
		// The leaks pass the limit on memory together, which is no row's fault.
		rows := slices.Repeat([]string{"leak"}, 10)
		for how := range faults {
			rows = append(rows, how, "look around")
		}
		result, errs := newCall(t, m.probes, "misbehave", types.String, types.String).eval(len(rows), textColumn(rows...))
		for row, how := range rows {
			if want, fails := faults[how]; fails {
				require.ErrorContains(t, errs[row], want)
				require.True(t, result.IsNull(row), how)
			} else {
				require.NoError(t, errs[row], how)
				require.Equal(t, how, string(result.Texts[row]))
			}
		}
	})
}

func TestOnlyOverrunsCloseTogetherAreFatal(t *testing.T) {
	c := newCall(t, languages(t)["go"].probes, "misbehave", types.String, types.String)
	rows := slices.Concat(slices.Repeat([]string{"memory"}, limits.FunctionOverruns-1), slices.Repeat([]string{"fine"}, vector.BatchRows),
		slices.Repeat([]string{"memory"}, limits.FunctionOverruns))
	_, errs := c.eval(len(rows), textColumn(rows...))
	require.Len(t, errs, 2*limits.FunctionOverruns-1)
	require.NotErrorIs(t, errs[len(rows)-2], function.ErrFatal)
	require.ErrorIs(t, errs[len(rows)-1], function.ErrFatal)
}

// Each caller beyond the limit waits its turn, and none sees another's arguments.
func TestManyCallersShareAFewInstances(t *testing.T) {
	probes := languages(t)["go"].probes
	var callers sync.WaitGroup
	for i := range 3 * limits.ModuleInstancesPerCore * runtime.GOMAXPROCS(0) {
		c, own := newCall(t, probes, "misbehave", types.String, types.String), fmt.Sprint("caller ", i)
		callers.Go(func() {
			for range 20 {
				result, errs := c.eval(3, textColumn(own, "error", own))
				assert.Len(t, errs, 1)
				assert.Equal(t, own, string(result.Texts[2]))
			}
		})
	}
	callers.Wait()
}

func TestTheTimeThatRandomBytesTakeCounts(t *testing.T) {
	_, errs := newCall(t, languages(t)["go"].probes, "misbehave", types.String, types.String).eval(1, textColumn("draw"))
	require.ErrorContains(t, errs[0], "limit of 1s")
}

// The interface lets Sluice send the rows of several groups at once.
func TestAnAggregatesStepTakesABatch(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, m modules) {
		add := newCall(t, m.probes, "joined.add", types.String, types.String, types.String)
		states, errs := add.eval(3, textColumn("a", "b", "c"), textColumn("x", "error", "z"))
		require.Len(t, errs, 1)
		require.ErrorContains(t, errs[1], "not this one")
		require.Equal(t, []string{"ax", "cz"}, []string{string(states.Texts[0]), string(states.Texts[2])})
	})
}
