package rocks_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/worker/state"
	"github.com/sluice-sql/sluice/worker/state/rocks"
)

// The fixture has one task, "t", which committed one entry at offset 3.
func TestAStoredDirectoryCarriesOn(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	disk, err := rocks.Open(dir, 0)
	require.NoError(t, err)
	defer disk.Close()
	require.NoError(t, state.CheckLayout(disk))
	task, err := state.Open(disk, 1<<20).Task("t")
	require.NoError(t, err)
	require.Equal(t, state.Position{Offset: 3, CaughtUp: time.UnixMilli(5)}, task.Position())

	task.Store(1).Put([]byte("new"), []byte("added"))
	task.Freeze(func(_, _ []byte) {})
	task.Commit(4, time.UnixMilli(6))
	scanned := map[string]string{}
	require.NoError(t, task.Store(1).ScanCommitted(nil, nil, func(key, value []byte) bool {
		scanned[string(key)] = string(value)
		return true
	}))
	require.Equal(t, map[string]string{"old": "kept", "new": "added"}, scanned)
	require.NoError(t, task.Close())
}
