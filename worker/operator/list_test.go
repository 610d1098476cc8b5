package operator

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sluice-sql/sluice/worker/state"
)

func TestListAgreesWithSlice(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		task := must(state.Open(state.NewMemoryDisk(), 1<<30).Task("task"))
		l, key := &list{pipeline: &Pipeline{}, store: task.Store(1)}, []byte("key")
		var want []timedEntry
		from := func(rank int64) int {
			return len(want) - len(slices.DeleteFunc(slices.Clone(want), func(e timedEntry) bool { return e.time < rank }))
		}
		for step := range 1500 {
			rank := int64(step/10 + random.IntN(40))
			switch choice := random.IntN(100); {
			case choice < 85 || !l.open(key):
				payload := bytes.Repeat([]byte{byte(step)}, random.IntN([]int{9, 90, 3000}[random.IntN(10)/4]))
				l.edit(key)
				l.insert(rank, payload)
				want = slices.Insert(want, from(rank+1), timedEntry{rank, payload})
			case choice < 90:
				for l.seek(rank); l.next() && l.rank <= rank+1; {
					l.remove()
				}
				want = slices.Delete(want, from(rank), from(rank+2))
			case choice < 92:
				l.removeBefore(rank - 50)
				want = want[from(rank-50):]
			default:
				task.Freeze(func(_, value []byte) {
					if len(value) > 3*pageBytes+len(want)*pageRefBytes {
						t.Fatalf("seed %d: a stored value has %d bytes", seed, len(value))
					}
				})
				task.Commit(1, time.Time{})
			}
			var got []timedEntry
			l.open(key)
			for l.seek(rank - 20); l.next(); {
				got = append(got, timedEntry{l.rank, l.payload})
			}
			if !slices.EqualFunc(got, want[from(rank-20):], func(a, b timedEntry) bool { return a.compare(b) == 0 }) {
				t.Fatalf("seed %d, step %d: the list differs from rank %d on", seed, step, rank-20)
			}
		}
	}
}
