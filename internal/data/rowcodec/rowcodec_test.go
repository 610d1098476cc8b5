package rowcodec_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/base/fuzztest"
	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/data/vector/vectortest"
)

func TestValuesSurviveEncodingAndCopying(t *testing.T) {
	const rows = 70
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		original := vectortest.Vector(r, vectortest.Type(r, 3), rows)
		decoded, copied := vector.New(original.Type), vector.New(original.Type)
		decoded.Reset(rows)
		for row := range rows {
			encoded := rowcodec.AppendValue(nil, original, row)
			_, err := rowcodec.DecodeValue(encoded[:len(encoded)-1], decoded, row)
			require.ErrorIs(t, err, rowcodec.ErrCorrupt, "seed %d", seed)
			rest, err := rowcodec.DecodeValue(encoded, decoded, row)
			require.NoError(t, err)
			require.Empty(t, rest)
			copied.Copy(copied.Grow(1), decoded, row)
			clear(encoded)
		}
		for row := range rows {
			require.Equal(t, sqlvalue.ToProto(original, row), sqlvalue.ToProto(copied, row), "seed %d", seed)
		}
	}
}

// The bytes are in changelogs and decide which task owns a key, so they may never change.
func TestEncodingIsStable(t *testing.T) {
	row := vector.NewColumns([]*types.Type{types.BigInt, types.String, types.Double, types.Array(types.Int), types.Boolean})
	for _, column := range row {
		column.Reset(1)
	}
	row[0].SetInt(0, -3)
	row[1].SetString(0, "ab")
	row[2].SetFloat(0, 2)
	row[3].Children[0].SetInt(row[3].SetElements(0, 2), 100)
	require.Equal(t, "\x07"+"\x03ab"+"\x01\x00\x00\x00\x00\x00\x00\x00\x40"+"\x03\xca\x01\x00"+"\x00", string(rowcodec.Append(nil, row, 0)))
}

func FuzzDecode(f *testing.F) {
	corpus := fuzztest.New(f)
	corpus.Add(uint64(1), []byte("\x03\x01\x02ab"))
	corpus.Fuzz(func(t *testing.T, seed uint64, data []byte) {
		v := vector.New(vectortest.Type(rand.New(rand.NewPCG(seed, 0)), 3))
		v.Reset(2)
		if _, err := rowcodec.DecodeValue(data, v, 0); err != nil {
			return
		}
		encoded := rowcodec.AppendValue(nil, v, 0)
		_, err := rowcodec.DecodeValue(encoded, v, 1)
		require.NoError(t, err)
		require.Equal(t, encoded, rowcodec.AppendValue(nil, v, 1))
	})
}
