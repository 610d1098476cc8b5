package state_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/worker/state"
)

// item is an entry of a list, a map or a set, as a plain sorted slice has it.
type item struct {
	number     int64
	key, value string
}

// twin runs one kind of collection beside slices of items.
type twin struct {
	// step does something random to the key's collection and to want, and compares what it reads.
	step func(g *rig, key []byte, want []item) []item
	// read returns the key's collection, committed or as the task sees it.
	read func(g *rig, key []byte, committed bool) []item
	// clear deletes up to most entries from the front.
	clear func(g *rig, key []byte, most int) bool
}

func (g *rig) same(got, want any) {
	if got != want {
		g.t.Helper()
		g.t.Fatalf("got %v, want %v", got, want)
	}
}

func (g *rig) reading(committed bool, c state.Collection, read func()) {
	if !committed {
		read()
		return
	}
	require.NoError(g.t, g.task.ReadCommitted(func(state.Lookup) { read() }, c))
}

// text is mostly short, and now and then longer than a page.
func (g *rig) text(n int) string {
	if n%23 == 0 {
		return fmt.Sprintf("%0*d", 100+n%7*400, n)
	}
	return fmt.Sprintf("%x%*s", n*7919%4096, n%40, "")
}

type cursor interface {
	Next() bool
	Prev() bool
	Remove()
}

// wander moves a cursor that lies before want[at] to and fro, and removes some entries.
func (g *rig) wander(c cursor, current func() item, want []item, at int) []item {
	before, after := at-1, at
	forward := g.r.IntN(2) == 0
	for range g.r.IntN(30) {
		if g.r.IntN(8) == 0 {
			forward = !forward
		}
		move, to := c.Prev, before
		if forward {
			move, to = c.Next, after
		}
		exists := to >= 0 && to < len(want)
		g.same(move(), exists)
		if before, after = max(to-1, -1), min(to+1, len(want)); !exists {
			continue
		}
		if g.same(current(), want[to]); g.r.IntN(12) == 0 {
			c.Remove()
			want, after = slices.Delete(want, to, to+1), to
		}
	}
	return want
}

var listTwin = twin{
	step: func(g *rig, key []byte, want []item) []item {
		l, rank := g.store().List(), int64(g.r.IntN(400)-20)
		from := func(rank int64) int {
			at, _ := slices.BinarySearchFunc(want, rank, func(e item, rank int64) int { return cmp.Compare(e.number, rank) })
			return at
		}
		current := func() item { return item{number: l.Rank(), value: string(l.Value())} }
		l.Open(key)
		switch choice := g.r.IntN(1000); {
		case choice < 800:
			if choice < 300 && len(want) > 0 {
				rank = want[len(want)-1].number + rank%2
			}
			value := g.text(g.r.IntN(3000)) + string(g.value())
			if choice%2 == 0 {
				l.Insert(rank, []byte(value))
			} else {
				l.SeekTo(rank - int64(g.r.IntN(3)))
				l.Next()
				l.InsertOnward(rank, []byte(value))
			}
			return slices.Insert(want, from(rank+1), item{number: rank, value: value})
		case choice < 802:
			l.RemoveBefore(rank)
			return want[from(rank):]
		case choice < 900:
			l.SeekTo(rank)
			return g.wander(l, current, want, from(rank))
		}
		l.SeekAfter(rank)
		return g.wander(l, current, want, from(rank+1))
	},
	read: func(g *rig, key []byte, committed bool) (got []item) {
		l := g.store().List()
		g.reading(committed, l, func() {
			l.Open(key)
			for l.SeekFirst(); l.Next(); {
				got = append(got, item{number: l.Rank(), value: string(l.Value())})
			}
		})
		if committed {
			scanned := 0
			require.NoError(g.t, g.store().ScanCommitted(key, state.PrefixEnd(key), func(stored, value []byte) bool {
				state.EachListEntry(stored[len(key):], value, func(int64, []byte) { scanned++ })
				return true
			}))
			g.same(scanned, len(got))
		}
		return got
	},
	clear: func(g *rig, key []byte, most int) bool {
		l := g.store().List()
		l.Open(key)
		return l.Clear(most)
	},
}

var mapTwin = twin{
	step: func(g *rig, key []byte, want []item) []item {
		m, k := g.store().Map(), g.text(g.r.IntN(3000))
		at, found := slices.BinarySearchFunc(want, k, func(e item, k string) int { return cmp.Compare(e.key, k) })
		current := func() item { return item{key: string(m.Key()), value: string(m.Value())} }
		g.same(m.Open(key), len(want) > 0)
		g.same(m.Len(), int64(len(want)))
		switch choice := g.r.IntN(20); {
		case choice < 14:
			value := g.value()
			if g.same(m.Put([]byte(k), value), !found); !found {
				want = slices.Insert(want, at, item{key: k})
			}
			want[at].value = string(value)
		case choice == 14:
			if g.same(m.Delete([]byte(k)), found); found {
				return slices.Delete(want, at, at+1)
			}
		case choice == 15:
			if !found {
				at--
			}
			if g.same(m.Floor([]byte(k)), at >= 0); at >= 0 {
				g.same(current(), want[at])
				clear(m.Writable())
				want[at].value = string(make([]byte, len(want[at].value)))
			}
		case choice == 16 && len(want) > 0:
			g.same(m.First() && current() == want[0], true)
			g.same(m.Last() && current() == want[len(want)-1], true)
		case choice == 17:
			n := 1 + g.r.IntN(60)
			m.SeekTo([]byte(k))
			g.same(m.AtEnd() && at < len(want), false)
			if g.same(m.Back(int64(n)), n <= at); n <= at {
				g.same(current(), want[at-n])
			}
		default:
			m.SeekTo([]byte(k))
			return g.wander(m, current, want, at)
		}
		return want
	},
	read: func(g *rig, key []byte, committed bool) (got []item) {
		m := g.store().Map()
		g.reading(committed, m, func() {
			m.Open(key)
			for m.SeekLast(); m.Prev(); {
				got = append(got, item{key: string(m.Key()), value: string(m.Value())})
			}
		})
		slices.Reverse(got)
		return got
	},
	clear: func(g *rig, key []byte, most int) bool {
		m := g.store().Map()
		m.Open(key)
		return m.Clear(most)
	},
}

var setTwin = twin{
	step: func(g *rig, key []byte, want []item) []item {
		s, member := g.store().Set(), g.text(g.r.IntN(1+g.r.IntN(4+3*len(want))))
		at, before := slices.IndexFunc(want, func(e item) bool { return e.key == member }), int64(0)
		if at >= 0 {
			before = want[at].number
		}
		s.Prefetch([][]byte{key}, [][]byte{[]byte(member)})
		g.same(s.Open(key), len(want) > 0)
		g.same(s.Len(), int64(len(want)))
		count := max(before, 1)
		if delta := int64(g.r.IntN(5) - 2); delta == 0 {
			g.same(s.Add([]byte(member)), at < 0)
		} else {
			g.same(s.Adjust([]byte(member), delta), before)
			count = before + delta
		}
		switch {
		case at < 0 && count > 0:
			return append(want, item{number: count, key: member})
		case at >= 0 && count <= 0:
			return slices.Delete(want, at, at+1)
		case at >= 0:
			want[at].number = count
		}
		return want
	},
	read: func(g *rig, key []byte, committed bool) (got []item) {
		s := g.store().Set()
		g.reading(committed, s, func() {
			s.Open(key)
			for member := range s.All() {
				got = append(got, item{key: string(member)})
			}
			for i := range got {
				got[i].number = s.Count([]byte(got[i].key))
			}
		})
		return got
	},
	clear: func(g *rig, key []byte, most int) bool {
		s := g.store().Set()
		s.Open(key)
		return s.Clear(most)
	},
}

func TestCollectionsAgreeWithSlicesThroughCommitsEvictionsAndCrashes(t *testing.T) {
	for name, kind := range map[string]twin{"list": listTwin, "map": mapTwin, "set": setTwin} {
		for seed := range uint64(3) {
			t.Run(fmt.Sprint(name, " seed ", seed), func(t *testing.T) { newRig(t, seed).runTwin(kind) })
		}
	}
}

func newRig(t *testing.T, seed uint64) *rig {
	g := &rig{t: t, r: rand.New(rand.NewPCG(seed, 1)), disk: state.NewMemoryDisk(), now: time.Unix(1e9, 0), committed: map[string]string{}}
	g.restart()
	return g
}

func (g *rig) freeze() (records []record) {
	g.task.Freeze(func(key, value []byte) { records = append(records, record{slices.Clone(key), slices.Clone(value)}) })
	return records
}

func (g *rig) commitFrozen(records []record) {
	g.changelog = append(g.changelog, records...)
	g.now = g.now.Add(time.Duration(g.r.IntN(20)) * time.Second)
	g.task.Commit(int64(len(g.changelog)), g.now)
}

func (g *rig) runTwin(kind twin) {
	// Collection 0 grows large, and collection 1 is cleared so often that it stays small.
	var open, committed [2][]item
	clone := func(c [2][]item) [2][]item { return [2][]item{slices.Clone(c[0]), slices.Clone(c[1])} }
	clearSome := func(i, most int) {
		open[i] = open[i][min(most, len(open[i])):]
		g.same(kind.clear(g, []byte{byte(i)}, most), len(open[i]) == 0)
	}
	change := func() {
		for range g.r.IntN(150) {
			i := g.r.IntN(5) / 4
			open[i] = kind.step(g, []byte{byte(i)}, open[i])
		}
		clearSome(1, g.r.IntN(30))
		g.task.Trim()
	}
	for range 80 {
		change()
		records, frozen := g.freeze(), clone(open)
		change()
		i := g.r.IntN(2)
		g.same(slices.Equal(kind.read(g, []byte{byte(i)}, true), committed[i]), true)
		g.same(slices.Equal(kind.read(g, []byte{byte(i)}, false), open[i]), true)
		if g.r.IntN(8) == 0 {
			g.task.Abort()
			open = clone(committed)
			continue
		}
		g.commitFrozen(records)
		switch committed = frozen; g.r.IntN(16) {
		case 0:
			g.task.Evict()
		case 1:
			require.NoError(g.t, g.task.Drop())
			fallthrough
		case 2:
			g.restart()
			open = clone(committed)
		}
	}
	for i := range open {
		for clearSome(i, 1); len(open[i]) > 0; {
			clearSome(i, 100)
		}
	}
	g.commitFrozen(g.freeze())
	require.NoError(g.t, g.store().ScanCommitted(nil, nil, func(key, _ []byte) bool {
		g.t.Errorf("the cleared collections leave the key %q", key)
		return false
	}))
	require.NoError(g.t, g.task.Err())
}

// adders put a random 16-byte member into the collection of a key. A list gets it at its end.
var adders = map[string]func(*state.Store) func(key, member []byte, n int64){
	"list": func(s *state.Store) func(key, member []byte, n int64) {
		l := s.List()
		return func(key, member []byte, n int64) { l.Edit(key); l.Insert(n, member) }
	},
	"map": func(s *state.Store) func(key, member []byte, n int64) {
		m := s.Map()
		return func(key, member []byte, _ int64) { m.Open(key); m.Put(member, nil) }
	},
	"set": func(s *state.Store) func(key, member []byte, n int64) {
		set := s.Set()
		return func(key, member []byte, _ int64) { set.Open(key); set.Add(member) }
	},
}

func (g *rig) member() []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, g.r.Uint64()), g.r.Uint64())
}

func TestCostOfAChangeStaysFlatAsACollectionGrows(t *testing.T) {
	const commits, perCommit = 20, 20
	// Bounds on the changelog bytes for an entry, at 2,000 entries and at 200,000 alike.
	for name, mostBytes := range map[string]int{"list": 200, "map": 650, "set": 130} {
		g, size := newRig(t, 1), int64(0)
		add := adders[name](g.store())
		grow := func(by int64) []record {
			for end := size + by; size < end; size++ {
				add([]byte("k"), g.member(), size)
			}
			records := g.freeze()
			g.commitFrozen(records)
			return records
		}
		for _, target := range []int64{2000, 200_000} {
			grow(target - size)
			var logged, written int
			misses := g.db.Misses()
			for range commits {
				g.task.Evict()
				for _, r := range grow(perCommit) {
					logged, written = logged+len(r.key)+len(r.value), written+1
				}
			}
			const changes = commits * perCommit
			read := g.db.Misses() - misses
			t.Logf("%s of %d: a change logs %d bytes, writes %.2f values and reads %.2f", name, target, logged/changes, float64(written)/changes, float64(read)/changes)
			require.LessOrEqual(t, logged/changes, mostBytes, name)
			require.LessOrEqual(t, written, changes*3/2, name)
			require.LessOrEqual(t, read, int64(changes*4), name)
		}
	}
}

func TestASmallCollectionIsOneValue(t *testing.T) {
	for name, adder := range adders {
		g := newRig(t, 1)
		add := adder(g.store())
		add([]byte("k"), g.member(), 1)
		add([]byte("k"), g.member(), 2)
		require.Len(t, g.freeze(), 1, name)
		// Version 1 can read a list that has no pages.
		require.Equal(t, name == "list", g.task.Version() == 1, name)
	}
}

func TestPageIDsStartAgainAndPassOverThoseInUse(t *testing.T) {
	g, key := newRig(t, 1), []byte("k")
	l, page := g.store().List(), bytes.Repeat([]byte{1}, 3000)
	for rank := range int64(10) {
		if l.Edit(key); rank == 5 {
			binary.BigEndian.PutUint32(l.Slot().Value()[4:], 0xFF<<24-1)
		}
		l.Insert(rank, page)
	}
	got := listTwin.read(g, key, false)
	require.Len(t, got, 10)
	for rank, e := range got {
		require.EqualValues(t, rank, e.number)
	}
}

func TestAListOfVersion1IsReadAndGrows(t *testing.T) {
	const pages = 3000
	g, key := newRig(t, 1), []byte("k")
	entry := func(dst []byte, rank uint64) []byte { return append(binary.BigEndian.AppendUint64(dst, rank), 1, 'v') }
	head := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, pages), pages)
	var want []item
	for page := range uint32(pages) {
		rank := uint64(page / 4)
		head = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(head, rank), page)
		g.store().Put(binary.BigEndian.AppendUint32([]byte("k"), page), entry(nil, rank))
		want = append(want, item{number: int64(rank), value: "v"})
	}
	g.store().Put(key, entry(head, pages))
	want = append(want, item{number: pages, value: "v"})
	g.commitFrozen(g.freeze())

	require.Equal(t, want, listTwin.read(g, key, true))
	require.EqualValues(t, 1, g.task.Version())
	for range 300 {
		want = listTwin.step(g, key, want)
	}
	require.Equal(t, want, listTwin.read(g, key, false))
	require.EqualValues(t, 2, g.task.Version())
}
