package varint_test

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/base/varint"
)

func TestWordsAgreeWithTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for shift := range 65 {
		for _, n := range []uint64{1 << shift, 1<<shift - 1, random.Uint64() >> shift} {
			want := binary.AppendUvarint(nil, n)
			require.Len(t, want, varint.Size(n))

			word := binary.LittleEndian.Uint64(binary.LittleEndian.AppendUint64(want, random.Uint64()))
			require.Equal(t, min(len(want), varint.WordBytes+1), varint.Width(word))
			if len(want) <= varint.WordBytes {
				require.Equal(t, n, varint.Value(word))
			}
		}
	}
}
