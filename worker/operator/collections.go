package operator

import (
	"encoding/binary"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/worker/state"
)

// An Aggregate node keeps the entries of its large groups in collections, whose keys are uvarint(id):
//
//	5  sets  the entries of function.KeepsDistinct, or a value for each: see memberKeeper
//	6  lists  those of KeepsFirst and KeepsLast. The list of id 0 has, as its ranks, the ids that wait to be deleted
//	7  maps  those of KeepsLargest and KeepsSorted, or the index of a list over a table
const (
	collectedSetStore  = 5
	collectedListStore = 6
	collectedMapStore  = 7

	// A commit deletes this many discarded entries, and twice as many as were added for it, so deleting keeps up.
	sweptEntries = 16 << 10
	sweepStep    = 64
)

var discardedKey = []byte{0}

// cursors has one handle on each kind of collection.
type cursors struct {
	set     *state.Set
	list    *state.List
	ordered *state.Map
	members *state.Store
	key     []byte
}

func newCursors(task *state.Task, firstStore uint32) cursors {
	return cursors{
		set: task.Store(firstStore + collectedSetStore).Set(), list: task.Store(firstStore + collectedListStore).List(),
		ordered: task.Store(firstStore + collectedMapStore).Map(), members: task.Store(firstStore + collectedSetStore),
	}
}

// keyOf returns the key of a collection, which lasts until the next call.
func (c *cursors) keyOf(id int64) []byte {
	c.key = binary.AppendUvarint(c.key[:0], uint64(id))
	return c.key
}

// collections is what a node's calls share to keep large groups.
type collections struct {
	// A merge reads one collection while it writes another.
	reading, writing cursors
	task             *state.Task
	lastID           register
	added            int

	// These wait for fetch: sets with a member each, and the keys of a memberKeeper's entries.
	wantedKeys, wantedMembers, wantedEntries [][]byte
	wantedArena                              vector.Arena
}

func (c *collections) open(s *nodeScope) {
	task := s.pipeline.cfg.State
	c.task = task
	c.reading, c.writing, c.lastID = newCursors(task, s.firstStore), newCursors(task, s.firstStore), s.register(collectionRegister)
}

// inUse reports whether any group has ever been large.
func (c *collections) inUse() bool { return c.lastID.value > 0 }

func (c *collections) newID() int64 {
	c.task.RaiseVersion(state.CollectionsVersion)
	c.lastID.value++
	c.lastID.save()
	c.added += sweepStep
	return c.lastID.value
}

// discard leaves a collection for sweep, since it may be too large to delete in one commit.
func (c *collections) discard(id int64) {
	c.writing.list.Edit(discardedKey)
	c.writing.list.Insert(id, nil)
}

// sweep deletes some of what has been discarded. Call it once for each commit.
func (c *collections) sweep() {
	queue, w := c.reading.list, &c.writing
	for left := sweptEntries + 2*c.added; left > 0 && c.inUse() && queue.Open(discardedKey); left -= sweepStep {
		if queue.SeekFirst(); !queue.Next() {
			break // The disk has failed.
		}
		key := w.keyOf(queue.Rank())
		gone := !w.set.Open(key) || w.set.Clear(sweepStep)
		gone = gone && (!w.list.Open(key) || w.list.Clear(sweepStep))
		if gone && (!w.ordered.Open(key) || w.ordered.Clear(sweepStep)) {
			queue.Remove()
			queue.DropIfEmpty()
		}
	}
	c.added = 0
}

// want notes a member that is about to be looked for through a keeper.
func (c *collections) want(k keeper, id int64, member []byte) {
	if _, alone := k.(*memberKeeper); alone {
		c.wantedEntries = append(c.wantedEntries, c.wantedArena.Copy(c.writing.memberKey(id, member)))
		return
	}
	c.wantedKeys = append(c.wantedKeys, c.wantedArena.Copy(c.writing.keyOf(id)))
	c.wantedMembers = append(c.wantedMembers, c.wantedArena.Copy(member))
}

// fetch reads the wanted members from the disk, in one call.
func (c *collections) fetch() {
	c.writing.set.Prefetch(c.wantedKeys, c.wantedMembers)
	c.writing.members.Prefetch(c.wantedEntries)
	c.wantedKeys, c.wantedMembers, c.wantedEntries = c.wantedKeys[:0], c.wantedMembers[:0], c.wantedEntries[:0]
	c.wantedArena.Reset()
}
