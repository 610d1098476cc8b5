package registry

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAnIDIsUnknownOnlyAfterAskingForAWhile(t *testing.T) {
	m := misses{bySubject: map[string]map[string]miss{}}
	for _, step := range []struct {
		second      int64
		subject, id string
		unknown     bool
	}{
		{0, "a", "1", false}, {9, "a", "1", false}, {10, "a", "1", true},
		{10, "a", "2", false}, {10, "a", "3", false}, {20, "a", "2", true}, {20, "a", "3", true},
		{20, "a", "4", true},   // The topic holds junk.
		{20, "b", "4", false},  // Another one does not.
		{500, "a", "1", false}, // It may have been given out since.
	} {
		require.Equal(t, step.unknown, m.add(step.subject, step.id, time.Unix(step.second, 0)), step)
	}
}
