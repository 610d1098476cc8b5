package state_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/worker/state"
)

type record struct{ key, value []byte }

// rig drives a task beside plain maps that say what each layer should hold.
type rig struct {
	t         *testing.T
	r         *rand.Rand
	disk      state.Disk
	db        *state.DB
	task      *state.Task
	now       time.Time
	changelog []record

	open, committed map[string]string
}

func (g *rig) store() *state.Store { return g.task.Store(300) }
func (g *rig) key() []byte         { return fmt.Appendf(nil, "k%d", g.r.IntN(1+g.r.IntN(3000))) }
func (g *rig) value() []byte {
	if g.r.IntN(3000) == 0 {
		return bytes.Repeat([]byte{byte(g.r.Uint32())}, g.r.IntN(80_000))
	}
	return bytes.Repeat([]byte{byte(g.r.Uint32())}, g.r.IntN(1+g.r.IntN(400)))
}

// restart opens the task in a new process and replays the changelog's tail.
func (g *rig) restart() {
	var err error
	g.db = state.Open(g.disk, 200<<10)
	g.task, err = g.db.Task("q/0/0")
	require.NoError(g.t, err)
	for _, r := range g.changelog[g.task.Position().Offset:] {
		g.task.Restore(r.key, r.value)
	}
	g.task.Restored(int64(len(g.changelog)), g.now)
	g.open = maps.Clone(g.committed)
}

func (g *rig) write() {
	for range g.r.IntN(200) {
		key := g.key()
		g.store().Prefetch([][]byte{g.key(), key, key}[:g.r.IntN(4)])
		want, existed := g.open[string(key)]
		got, found := g.store().Get(key)
		if found != existed || string(got) != want {
			g.t.Fatalf("Get(%s) = %q, %v; want %q, %v", key, got, found, want, existed)
		}
		switch value := g.value(); g.r.IntN(5) {
		case 0:
			g.store().Delete(key)
			delete(g.open, string(key))
		case 1:
			slot, _ := g.store().Edit(key)
			slot.Set(append(slot.Value(), value...))
			g.open[string(key)] = want + string(value)
		case 2:
			slot, _ := g.store().Edit(key)
			slot.Resize(len(value))
			g.open[string(key)] = (want + string(make([]byte, len(value))))[:len(value)]
		default:
			g.store().Put(key, value)
			g.open[string(key)] = string(value)
		}
	}
	g.task.Trim()
}

func (g *rig) commit() {
	var records []record
	g.task.Freeze(func(key, value []byte) { records = append(records, record{slices.Clone(key), slices.Clone(value)}) })
	frozen := maps.Clone(g.open)
	g.write()
	g.checkCommitted()
	if g.r.IntN(8) == 0 {
		g.task.Abort()
		g.open = maps.Clone(g.committed)
		return
	}
	g.changelog, g.committed = append(g.changelog, records...), frozen
	g.now = g.now.Add(time.Duration(g.r.IntN(20)) * time.Second)
	g.task.Commit(int64(len(g.changelog)), g.now)
}

func (g *rig) checkCommitted() {
	key := g.key()
	got, found, err := g.store().ReadCommitted(key, nil)
	require.NoError(g.t, err)
	want, existed := g.committed[string(key)]
	require.Equal(g.t, existed, found)
	require.Equal(g.t, want, string(got))
	if g.r.IntN(10) == 0 {
		scanned := map[string]string{}
		require.NoError(g.t, g.store().ScanCommitted(nil, nil, func(key, value []byte) bool {
			scanned[string(key)] = string(value)
			return true
		}))
		require.True(g.t, maps.Equal(g.committed, scanned))
	}
}

func TestAgreesWithPlainMapsThroughCommitsEvictionsAndCrashes(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g := newRig(t, seed)
			for range 150 {
				g.write()
				g.commit()
				switch g.r.IntN(40) {
				case 0:
					g.restart()
				case 1:
					require.NoError(t, g.task.Close())
					require.Zero(t, g.db.Used())
					g.restart()
				case 2:
					g.task.Evict()
				case 3:
					require.NoError(t, g.task.Drop())
					g.restart()
				}
			}
			require.NoError(t, g.task.Err())
		})
	}
}

func commit(task *state.Task) {
	offset := task.Position().Offset
	task.Freeze(func(_, _ []byte) { offset++ })
	task.Commit(offset, time.Unix(1e9, 0))
	task.Trim()
}

// countingDisk counts the values written and can be made to fail.
type countingDisk struct {
	state.Disk
	writes int
	err    error
}

func (d *countingDisk) Write(writes []state.Write) error {
	d.writes += len(writes)
	return errors.Join(d.err, d.Disk.Write(writes))
}

func TestMemoryStaysNearTheBudget(t *testing.T) {
	const budget = 1 << 20
	db := state.Open(state.NewMemoryDisk(), budget)
	task, err := db.Task("big")
	require.NoError(t, err)
	for i := range 100_000 {
		task.Store(1).Put(fmt.Append(nil, i), make([]byte, 100))
		if i%500 == 0 {
			commit(task)
			require.LessOrEqual(t, db.Used(), int64(budget))
		}
	}
	_, found := task.Store(1).Get([]byte("7"))
	require.True(t, found)
}

func TestAStorePastItsBudgetAsksTheDiskOnlyForEvictedKeys(t *testing.T) {
	const keys, busyKeys = 50_000, 100
	db := state.Open(state.NewMemoryDisk(), 1<<20)
	task, err := db.Task("big")
	require.NoError(t, err)
	store := task.Store(1)
	for i := range keys {
		slot, existed := store.Edit(fmt.Append(nil, i))
		require.False(t, existed)
		slot.Resize(100)
		_, found := store.Get(fmt.Append(nil, i%busyKeys))
		require.True(t, found)
		if i%500 == 0 {
			commit(task)
		}
	}
	require.False(t, store.InMemory())
	require.Less(t, db.Misses(), int64(keys/20))
	for i := range keys {
		value, _ := store.Get(fmt.Append(nil, i))
		require.Len(t, value, 100)
	}
}

func TestShortLivedKeysCostNoDiskAndNoMemory(t *testing.T) {
	disk := &countingDisk{Disk: state.NewMemoryDisk()}
	db := state.Open(disk, 64<<20)
	task, err := db.Task("windows")
	require.NoError(t, err)
	for i := range 200_000 {
		task.Store(1).Put(fmt.Append(nil, i), make([]byte, 100))
		task.Store(1).Delete(fmt.Append(nil, i-1000))
		if i%500 == 0 {
			commit(task)
		}
	}
	require.Zero(t, disk.writes)
	require.Less(t, db.Used(), int64(4<<20))
}

func TestFailedWriteIsReportedAndKeepsTheCache(t *testing.T) {
	full := errors.New("no space left on device")
	task, err := state.Open(&countingDisk{Disk: state.NewMemoryDisk(), err: full}, 1<<20).Task("t")
	require.NoError(t, err)
	task.Store(1).Put([]byte("k"), []byte("v"))
	commit(task)
	task.Evict()
	require.ErrorIs(t, task.Err(), full)
	require.True(t, task.Store(1).InMemory())
}

func TestNewerLayoutIsRefused(t *testing.T) {
	disk := state.NewMemoryDisk()
	require.NoError(t, state.CheckLayout(disk))
	require.NoError(t, state.CheckLayout(disk))
	require.NoError(t, disk.Write([]state.Write{{Key: []byte("\x00version"), Value: []byte{2}}}))
	require.ErrorContains(t, state.CheckLayout(disk), "layout version 2")
}
