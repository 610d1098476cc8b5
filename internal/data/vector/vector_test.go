package vector_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/data/vector/vectortest"
)

func TestArenaValuesStayPutAsItGrows(t *testing.T) {
	var arena vector.Arena
	var kept [][]byte
	for n := range 600 {
		// The hint is too small on purpose: an append may outgrow it.
		kept = append(kept, arena.Keep(append(arena.Tail(1), bytes.Repeat([]byte{byte(n)}, n)...)))
	}
	for n, value := range kept {
		require.Equal(t, bytes.Repeat([]byte{byte(n)}, n), value)
	}
}

func TestReusedVectorStartsNullAndDoesNotAllocate(t *testing.T) {
	v := vector.New(types.Array(types.String))
	refill := func() {
		v.Reset(vector.BatchRows)
		for row := range vector.BatchRows {
			v.Children[0].SetString(v.SetElements(row, 1), "some text")
		}
	}
	refill()
	refill()
	require.Zero(t, testing.AllocsPerRun(10, refill))
	v.Reset(1)
	require.True(t, v.IsNull(0))
	require.True(t, v.Children[0].IsNull(v.SetElements(0, 1)))
}

func TestHeadersKeepNullApartFromEmpty(t *testing.T) {
	packed := vector.AppendHeader(vector.AppendHeader(vector.AppendHeader(nil, "a", nil), "", []byte{}), "c", []byte("x"))
	got := map[string][]byte{}
	for key, value := range vector.Headers(packed).All() {
		got[key] = value
	}
	require.Equal(t, map[string][]byte{"a": nil, "": {}, "c": []byte("x")}, got)
}

func TestBorrowedRowsAreTheSources(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 200 {
		src, rows := vectortest.Vector(random, vectortest.Type(random, 3), 4), []int32{0, 0, 1, 3, 3, 3}
		got := vector.New(src.Type)
		got.Borrow(src, rows)
		for i, row := range rows {
			if !bytes.Equal(rowcodec.AppendValue(nil, got, i), rowcodec.AppendValue(nil, src, int(row))) {
				t.Fatalf("%v: row %d differs", src.Type, i)
			}
		}
	}
}
