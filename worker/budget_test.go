package worker

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheCacheGivesWayToTheRestOfTheHeap(t *testing.T) {
	const mib = 1 << 20
	b, limit := Config{MemoryBytes: 1000 * mib, Executors: 1}.budget(), HeapLimit(1000*mib)
	require.EqualValues(t, 500*mib, b.cacheBeside(50*mib, limit))
	require.EqualValues(t, 300*mib, b.cacheBeside(300*mib, limit))
	require.EqualValues(t, 125*mib, b.cacheBeside(2000*mib, limit))
	require.EqualValues(t, 500*mib, b.cacheBeside(2000*mib, math.MaxInt64), "without a limit")
}
