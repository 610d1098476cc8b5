package rocks_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/worker/state"
	"github.com/sluice-sql/sluice/worker/state/rocks"
)

func TestStateOutlivesTheProcessUntilItIsDropped(t *testing.T) {
	dir := t.TempDir()
	open := func() (*rocks.Disk, *state.DB, *state.Task) {
		disk, err := rocks.Open(dir, 0)
		require.NoError(t, err)
		db := state.Open(disk, 1<<20)
		task, err := db.Task("t")
		require.NoError(t, err)
		return disk, db, task
	}
	disk, _, task := open()
	task.Store(1).Put([]byte("full"), []byte("value"))
	task.Store(1).Put([]byte("empty"), nil)
	task.Store(2).Put([]byte("other"), []byte("store"))
	task.Freeze(func(_, _ []byte) {})
	position := state.Position{Offset: 3, CaughtUp: time.UnixMilli(5)}
	task.Commit(position.Offset, position.CaughtUp)
	task.Store(1).Put([]byte("open"), []byte("never committed"))
	require.NoError(t, task.Close())
	disk.Close()

	disk, db, task := open()
	defer disk.Close()
	require.Equal(t, position, task.Position())
	scanned := map[string]string{}
	require.NoError(t, task.Store(1).ScanCommitted(nil, nil, func(key, value []byte) bool {
		scanned[string(key)] = string(value)
		return true
	}))
	require.Equal(t, map[string]string{"empty": "", "full": "value"}, scanned)
	task.Evict()
	for key, exists := range map[string]bool{"full": true, "empty": true, "open": false} {
		value, found := task.Store(1).Get([]byte(key))
		require.Equal(t, exists, found, key)
		require.Equal(t, scanned[key], string(value))
	}

	require.NoError(t, task.Drop())
	stored, err := db.Stored()
	require.NoError(t, err)
	require.Empty(t, stored)
}
