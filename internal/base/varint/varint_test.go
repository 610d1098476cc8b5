package varint_test

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/base/varint"
)

func TestFieldsAreReadBackAndAnyCutIsNoticed(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 500 {
		signed, unsigned := int64(r.Uint64())>>r.IntN(64), r.Uint64()>>r.IntN(64)
		whole := append(binary.AppendUvarint(binary.AppendVarint(nil, signed), unsigned), "abc"...)
		for size := range len(whole) + 1 {
			data := whole[:size]
			a, i := varint.Int(data, 0)
			b, i := varint.Uint(data, i)
			c, i := varint.Bytes(data, i, 3)
			if size < len(whole) {
				require.Greater(t, i, size)
			} else {
				require.Equal(t, []any{signed, unsigned, "abc", size}, []any{a, b, string(c), i})
			}
		}
	}
	_, next := varint.Bytes([]byte("abc"), 1, math.MaxUint64)
	require.Equal(t, 4, next)
}
