package rocks_test

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/worker/state"
	"github.com/sluice-sql/sluice/worker/state/rocks"
)

// BenchmarkStateBeyondMemory changes random keys of two tasks whose state is several times the
// budget. Its cpu-ns/key includes RocksDB's own threads. Use -benchtime=2500x or more.
func BenchmarkStateBeyondMemory(b *testing.B) {
	const keysPerTask, batchKeys, valueBytes, commitBytes = 500_000, 1024, 100, 1 << 20
	disk, err := rocks.Open(b.TempDir(), 12<<20)
	require.NoError(b, err)
	defer disk.Close()
	db := state.Open(disk, 32<<20)
	var tasks [2]*state.Task
	for i := range tasks {
		tasks[i], err = db.Task("0123456789abcdef/1/" + string(rune('0'+i)))
		require.NoError(b, err)
	}
	random, keys, started := rand.New(rand.NewPCG(1, 2)), make([][]byte, batchKeys), cpuTime(b)
	for step := int64(1); b.Loop(); step++ {
		task := tasks[step%2]
		for i := range keys {
			keys[i] = binary.BigEndian.AppendUint64(keys[i][:0], random.Uint64N(keysPerTask))
		}
		task.Store(1).Prefetch(keys)
		for _, key := range keys {
			slot, _ := task.Store(1).Edit(key)
			for at, value := 0, slot.Resize(valueBytes); at+8 <= valueBytes; at += 16 {
				binary.LittleEndian.PutUint64(value[at:], random.Uint64())
			}
		}
		if task.DirtyBytes() > commitBytes {
			task.Freeze(func(_, _ []byte) {})
			task.Commit(step, time.Time{})
		}
		task.Trim()
		require.NoError(b, task.Err())
	}
	b.ReportMetric(float64(cpuTime(b)-started)/float64(b.N*batchKeys), "cpu-ns/key")
	b.ReportMetric(float64(db.Misses())/float64(b.N*batchKeys), "misses/key")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkSetBeyondMemory adds random 16-byte members to one set, with 96 MiB for the cache and 32 MiB
// for RocksDB. Compare -benchtime=1000x with 10000x, which makes ten million members.
func BenchmarkSetBeyondMemory(b *testing.B) {
	const batch, commitBytes = 1000, 4 << 20
	disk, err := rocks.Open(b.TempDir(), 32<<20)
	require.NoError(b, err)
	defer disk.Close()
	task, err := state.Open(disk, 96<<20).Task("0123456789abcdef/1/0")
	require.NoError(b, err)
	set, keys, members := task.Store(1).Set(), slices.Repeat([][]byte{[]byte("group")}, batch), make([][]byte, batch)
	random, logged, started := rand.New(rand.NewPCG(1, 2)), 0, cpuTime(b)
	for step := int64(1); b.Loop(); step++ {
		for i := range members {
			members[i] = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(members[i][:0], random.Uint64()), random.Uint64())
		}
		set.Prefetch(keys, members)
		for i, member := range members {
			set.Open(keys[i])
			set.Add(member)
		}
		require.Equal(b, step*batch, set.Len())
		if task.DirtyBytes() > commitBytes {
			task.Freeze(func(key, value []byte) { logged += len(key) + len(value) })
			task.Commit(step, time.Time{})
		}
		task.Trim()
		require.NoError(b, task.Err())
	}
	b.ReportMetric(float64(cpuTime(b)-started)/float64(b.N*batch), "cpu-ns/member")
	b.ReportMetric(float64(logged)/float64(b.N*batch), "logged-B/member")
}
