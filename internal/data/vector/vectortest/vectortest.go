// Package vectortest makes random types and vectors for property tests.
package vectortest

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
)

var scalars = []*types.Type{
	types.Boolean, types.Int, types.BigInt, types.Double, types.Decimal(6, 2), types.Decimal(40, 5),
	types.String, types.Bytes, types.Date, types.Time, types.Timestamp,
}

// Type returns a type that nests at most depth deep. Its maps have STRING keys.
func Type(r *rand.Rand, depth int) *types.Type {
	switch choice := r.IntN(6); {
	case depth == 0 || choice > 2:
		return scalars[r.IntN(len(scalars))]
	case choice == 0:
		return types.Array(Type(r, depth-1))
	case choice == 1:
		return types.Map(types.String, Type(r, depth-1))
	}
	fields := make([]types.Field, 1+r.IntN(3))
	for i := range fields {
		fields[i] = types.Field{Name: fmt.Sprintf("F%d", i), Type: Type(r, depth-1)}
	}
	return types.Struct(fields...)
}

// Vector returns n random values, with NULLs and extremes among them.
func Vector(r *rand.Rand, t *types.Type, n int) *vector.Vector {
	v := vector.New(t)
	v.Reset(n)
	for row := range n {
		fill(r, v, row)
	}
	return v
}

func fill(r *rand.Rand, v *vector.Vector, row int) {
	if r.IntN(6) == 0 {
		return
	}
	const msPerDay = 86_400_000
	switch v.Type.Kind {
	case types.KindBoolean:
		v.SetBool(row, r.IntN(2) == 0)
	case types.KindInt:
		v.SetInt(row, pick(r, math.MinInt32, math.MaxInt32, 0, int64(int32(r.Uint32())>>r.IntN(32))))
	case types.KindBigInt:
		v.SetInt(row, pick(r, math.MinInt64, math.MaxInt64, 0, int64(r.Uint64())>>r.IntN(64)))
	case types.KindDouble:
		v.SetFloat(row, pick(r, 0, math.MaxFloat64, r.NormFloat64(), float64(r.IntN(100))))
	case types.KindDecimal:
		digits := []byte(pick(r, "", "-"))
		for range 1 + r.IntN(v.Type.Precision) {
			digits = append(digits, byte('0'+r.IntN(10)))
		}
		unscaled, _ := new(big.Int).SetString(string(digits), 10)
		v.SetBig(row, unscaled)
	case types.KindString, types.KindBytes:
		v.SetString(row, pick(r, "", "é\"\\\n😀", fmt.Sprint(r.Uint64()>>r.IntN(64))))
	case types.KindDate:
		v.SetInt(row, r.Int64N(60_000)-20_000)
	case types.KindTime:
		v.SetInt(row, r.Int64N(msPerDay))
	case types.KindTimestamp:
		v.SetInt(row, r.Int64N(60_000*msPerDay)-20_000*msPerDay)
	case types.KindArray, types.KindMap:
		n := r.IntN(4)
		first := v.SetElements(row, n)
		for i := range n {
			if v.Type.Kind == types.KindMap {
				v.Children[0].SetString(first+i, fmt.Sprintf("k%d", i))
			}
			fill(r, v.Children[len(v.Children)-1], first+i)
		}
	case types.KindStruct:
		for _, member := range v.Children {
			fill(r, member, row)
		}
		v.SetValid(row)
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }
