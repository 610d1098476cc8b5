package kafka

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// planFor returns the fetch for cursors of one partition whose answers have had 100 offsets. The first has waited longest.
func planFor(t *testing.T, offsets ...int64) (offset int64, partitionBytes int) {
	f := &Fetcher{cursors: map[*Cursor]struct{}{}, bufferBytes: 4 << 20}
	for turn, offset := range offsets {
		f.cursors[&Cursor{fetchAt: offset, end: 1 << 20, stride: 100, turn: uint64(turn), lastRecord: time.Now()}] = struct{}{}
	}
	fetches, partitionBytes := (&poller{fetcher: f}).plan()
	require.Len(t, fetches, 1)
	return fetches[0].offset, partitionBytes
}

func TestOneFetchServesTheCursorsThatAreLessThanAnAnswerApart(t *testing.T) {
	for want, offsets := range map[int64][]int64{
		490: {500, 490},
		401: {500, 450, 401, 400},
		500: {500, 400, 510},
		// One at the end must not keep the broker from saying that the other is past it.
		1<<20 + 5: {1<<20 + 5, 1 << 20},
	} {
		got, _ := planFor(t, offsets...)
		require.Equal(t, want, got, offsets)
	}
}

func TestCursorsAtOnePlaceTakeTheMemoryOfOne(t *testing.T) {
	_, alone := planFor(t, 7)
	_, together := planFor(t, 7, 7, 7)
	_, apart := planFor(t, 7, 1000, 2000)
	require.Equal(t, alone, together)
	require.Less(t, apart, alone)
}
