package functions

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// planned returns the expression of a query's one computed column. Its input is n BIGINT.
func planned(t testing.TB, item string) (e *pb.Expr) {
	column := &pb.Column{Name: "N", Type: types.BigInt.Proto()}
	catalog := &pb.Catalog{Sources: map[string]*pb.Source{"S": {Name: "S", Columns: []*pb.Column{column}, Topic: &pb.Topic{Name: "s"}}}}
	parse := func(sql string) syntax.Statement {
		statement, err := syntax.Parse(sql, nil)
		require.NoError(t, err)
		return statement
	}
	action, err := plan.Compile(t.Context(), parse("CREATE FUNCTION net(gross BIGINT, rate DOUBLE) RETURNS DOUBLE RETURN gross / (1 + rate)"), catalog, nil, nil, nil)
	require.NoError(t, err)
	catalog, err = plan.Apply(catalog, action.(*plan.Change).Catalog)
	require.NoError(t, err)
	bound, err := bind.Select(parse("SELECT "+item+" FROM s EMIT CHANGES").(*syntax.Query), catalog, bind.Options{Kind: bind.Push})
	require.NoError(t, err)
	logical.Transform(bound.Root, func(n *logical.Node) *logical.Node {
		n.Op.RewriteExpressions(func(candidate *pb.Expr) *pb.Expr {
			if len(candidate.GetArguments()) > 0 {
				e = candidate
			}
			return candidate
		})
		return n
	})
	return expr.Rewrite(expr.Fold(e), func(e *pb.Expr) *pb.Expr {
		if e.Op == pb.Expr_OP_COLUMN {
			return expr.Column(0, types.BigInt)
		}
		return e
	})
}

const sqlCall, sqlBody = "net(n, 2.5e-1)", "n / (1 + 2.5e-1)"

func TestASQLFunctionIsPlannedAsItsBody(t *testing.T) {
	call, body := planned(t, sqlCall), planned(t, sqlBody)
	require.True(t, proto.Equal(call, body), "%v\n%v", call, body)
}

// cpuTime is the process's in nanoseconds, so it includes the garbage collector and leaves out the machine's other work.
func cpuTime(b *testing.B) int64 {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func perRow(b *testing.B, name string, batch func()) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		began := cpuTime(b)
		for b.Loop() {
			batch()
		}
		b.ReportMetric(float64(cpuTime(b)-began)/float64(b.N*vector.BatchRows), "cpu-ns/row")
	})
}

// Each operation is one batch.
func BenchmarkFunctions(b *testing.B) {
	numbers, cards, sel := vector.New(types.BigInt), vector.New(types.String), vector.Sequence(nil, vector.BatchRows)
	posts, prices := vector.New(types.String), vector.New(types.Double)
	for i := range vector.BatchRows {
		posts.SetString(posts.Grow(1), "the #sluice is #open")
		prices.SetFloat(prices.Grow(1), float64(i))
		numbers.SetInt(numbers.Grow(1), int64(i*7919-4_000_000))
		cards.SetString(cards.Grow(1), "4111111111111111")
	}
	measure := func(name string, e *pb.Expr, columns ...*vector.Vector) {
		program, err := expr.Compile(e, nil)
		require.NoError(b, err)
		report := func(_ int, err error) { b.Fatal(err) }
		perRow(b, name, func() { program.Eval(columns, len(sel), sel, report) })
	}
	aggregate := func(name string, call *pb.AggregateCall, args ...*vector.Vector) {
		accumulator, err := expr.NewAccumulator(call, nil)
		require.NoError(b, err)
		var state []byte
		perRow(b, name, func() {
			for row := range sel {
				if state, err = accumulator.Add(state[:0], args, row); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	measure("net/body", planned(b, sqlBody), numbers)
	measure("net/sql", planned(b, sqlCall), numbers)
	measure("abs/built-in", planned(b, "ABS(n)"), numbers)
	for language, m := range languages(b) {
		measure("abs/"+language, expr.UserCall(define(b, m.probes, "magnitude", types.BigInt, types.BigInt)), numbers)
		measure("luhn/"+language, expr.UserCall(define(b, m.functions, "luhn", types.Boolean, types.String)), cards)
		measure("hashtags/"+language, expr.UserCall(define(b, m.functions, "hashtags", types.Array(types.String), types.String)), posts)
		aggregate("aggregate/"+language, expr.UserAggregateCall(define(b, m.probes, "joined", types.String, types.String)), cards)
		aggregate("aggregate-with-a-struct/"+language, expr.UserAggregateCall(define(b, m.functions, "weighted_avg", types.Double, types.Double, types.Double)), prices, prices)
	}
}
