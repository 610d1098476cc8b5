package function_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/internal/data/types"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func tableOf(signatures ...string) (*fn.Table, error) {
	f := fn.Function{Name: "F"}
	for _, signature := range signatures {
		f.Overloads = append(f.Overloads, fn.Sig(signature, nil))
	}
	return fn.NewTable([]fn.Function{f})
}

func TestResolve(t *testing.T) {
	i, b, s, null := types.Int, types.BigInt, types.String, types.Null
	for _, c := range []struct {
		signatures string
		args       []*types.Type
		want       string
	}{
		{"(x DOUBLE) DOUBLE; (x INT) INT", []*types.Type{i}, "INTEGER"},
		{"(x DOUBLE) DOUBLE; (x T) ARRAY<T>", []*types.Type{i}, "ARRAY<INTEGER>"},
		{"(x INT...) DATE; (x T) TIME", []*types.Type{i}, "TIME"},
		{"(x T) DATE; (x INT) TIME", []*types.Type{i}, "TIME"},
		{"(x BIGINT...) BIGINT; (x DOUBLE...) DOUBLE", []*types.Type{i, b}, "the call F(INTEGER, BIGINT) is ambiguous"},
		{"(x DECIMAL...) DECIMAL", []*types.Type{i, types.Decimal(3, 2)}, "DECIMAL(12, 2)"},
		{"(x DATE, y INT?) BOOLEAN", []*types.Type{s}, "BOOLEAN"},
		{"(x ANY..., y INT) BOOLEAN", []*types.Type{s, b, i}, "BOOLEAN"},
		{"(m MAP<K, V>, k K) STRUCT<A V>", []*types.Type{types.Map(s, b), null}, "STRUCT<`A` BIGINT>"},
		{"(x T, y T) T", []*types.Type{i, b}, "function F does not accept (INTEGER, BIGINT); it takes (x T, y T)"},
		{"(x ARRAY<DOUBLE>) INT", []*types.Type{types.Array(i)}, "function F does not accept"},
		{"(x INT) INT", nil, "function F does not accept ()"},
		{"(const k INT) INT", []*types.Type{i}, "the k argument of F must be a constant"},
	} {
		table, err := tableOf(strings.Split(c.signatures, "; ")...)
		if err != nil {
			t.Fatal(err)
		}
		var args []*pb.Expr
		for _, arg := range c.args {
			args = append(args, &pb.Expr{Op: pb.Expr_OP_COLUMN, Type: arg.Proto()})
		}
		site, err := table.Lookup("f").Resolve(args)
		got := fmt.Sprint(err)
		if err == nil {
			got = site.Result.String()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s with %v: got %s, want %s", c.signatures, c.args, got, c.want)
		}
	}
}

func TestMalformedSignatures(t *testing.T) {
	for _, signature := range []string{"", "(x INT)", "(INT) INT", "(x FLOAT) INT", "(x ARRAY<INT) INT", "(x $) INT", "() INT INT"} {
		if _, err := tableOf(signature); err == nil {
			t.Errorf("%q was accepted", signature)
		}
	}
}

func TestMemoCompilesOnce(t *testing.T) {
	var compiled []string
	memo := fn.Memo(func(text string) (int, error) { compiled = append(compiled, text); return len(text), nil })
	for _, text := range []string{"", "", "ab", "ab", "c", "ab", ""} {
		if n, _ := memo([]byte(text)); n != len(text) {
			t.Errorf("%q gave %d", text, n)
		}
	}
	if got := strings.Join(compiled, ","); got != ",ab,c" {
		t.Errorf("compiled %s", got)
	}
	compiled = nil
	for i := range 2000 {
		_, _ = memo([]byte(strings.Repeat("x", 1+i%1000)))
	}
	if len(compiled) < 1900 {
		t.Errorf("compiled %d times, so it remembers without bound", len(compiled))
	}
}
