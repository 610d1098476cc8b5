package node

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestGarbageFollowsWhatACollectionCosts(t *testing.T) {
	const mib = 1 << 20
	require.Equal(t, 1000, gcPercent(0, 0), "before the first collection")
	require.Equal(t, 100, gcPercent(40*mib, 5*mib), "records on their way")
	require.Equal(t, 10, gcPercent(500*mib, 5*mib), "much state")
	require.Equal(t, 400, gcPercent(100*mib, 100*mib), "many small objects")
}
