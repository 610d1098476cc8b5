package executor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const testInterval = 100 * time.Millisecond

func at(ms int) time.Time { return time.Unix(100, 0).Add(time.Duration(ms) * time.Millisecond) }

func TestFrequentCommitsDoNotPutTheRegularOneOff(t *testing.T) {
	var c commitClock
	for ms := range 250 {
		c.processed = at(ms)
		c.note(at(ms), testInterval)
	}
	require.Equal(t, at(200), c.regular)
}

func TestARegularCommitWaitsForTheFetchOfItsBeatButNotForLong(t *testing.T) {
	c := commitClock{regular: at(3), processed: at(90)}
	require.Equal(t, at(150), c.onBeat(c.regular, testInterval))
	// An early commit of other tasks, while that fetch is under way, does not take its place.
	c.note(at(101), testInterval)
	c.processed = at(100)
	require.Equal(t, at(100), c.onBeat(c.regular, testInterval))
}
