package operator

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// The stores of a Latest node, beside its registers:
//
//	0  key columns  a winner
//	2  timers       the keys that may be forgotten then
const (
	winnerStore = 0
	forgetStore = 2
)

// latest passes on the rows of the partition that has the greatest time for their key. So the last
// row of that partition is the one that stays, in whatever order the partitions are read.
type latest struct {
	*nodeScope
	winners *state.Store
	forgets *state.Timers
	now     register
	ttl     int64
	// windowRetention is zero unless the rows are windows that are forgotten.
	windowRetention int64
	keys            keyBatch
	out             vector.Batch
	value           []byte
	// feedsHistory says that the rows which do not count are passed on too, as Superseded.
	feedsHistory bool
}

// winner is the partition whose rows count for a key. It is stored as three uvarints, without the last if that is zero.
type winner struct {
	// time is the greatest versionTime that the partition has had for the key.
	time      int64
	partition int32
	// forgetAt, unless zero, is the stream time at which the key is forgotten.
	forgetAt int64
}

func (w winner) appendTo(dst []byte) []byte {
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(w.time)), uint64(w.partition))
	if w.forgetAt == 0 {
		return dst
	}
	return binary.AppendUvarint(dst, uint64(w.forgetAt))
}

func readWinner(stored []byte) winner {
	time, n := binary.Uvarint(stored)
	partition, m := binary.Uvarint(stored[n:])
	forgetAt, _ := binary.Uvarint(stored[n+m:])
	return winner{int64(time), int32(partition), int64(forgetAt)}
}

// versionTime ranks a row among partitions. One from the future must not outweigh all that follow it.
func versionTime(row *vector.Meta) int64 {
	if row.Flags&vector.Future != 0 {
		return row.Effective()
	}
	return row.Time
}

func (w winner) beats(row *vector.Meta) bool {
	time := versionTime(row)
	return row.Partition != w.partition && (time < w.time || time == w.time && row.Partition < w.partition)
}

func newLatest(s *nodeScope, spec *pb.Latest) *latest {
	ttl := cmp.Or(spec.TtlMs, spec.WindowRetentionMs)
	return &latest{
		nodeScope: s, winners: s.store(winnerStore), forgets: s.store(forgetStore).Timers(max(ttl, deleteMemory)), windowRetention: spec.WindowRetentionMs,
		now: s.register(streamTimeRegister), ttl: ttl, keys: keysAt(spec.Keys), feedsHistory: feedsHistory(s.pipeline.form.GetNodes(), s.node.Id),
	}
}

// feedsHistory reports whether a node's rows go only through projections, to the table of a join that keeps history.
func feedsHistory(fragment []*pb.Node, id uint32) bool {
	for _, n := range fragment {
		switch input := slices.IndexFunc(n.Inputs, func(p *pb.Port) bool { return p.Node == id }); {
		case input < 0:
		case n.GetProject() != nil:
			return feedsHistory(fragment, n.Id)
		default:
			return input == right && n.GetStreamTableJoin().GetHistoryMs() > 0
		}
	}
	return false
}

var deleteMemory = limits.DeleteMemory.Milliseconds()

func (l *latest) push(b *vector.Batch) {
	l.keys.load(b)
	l.winners.Prefetch(l.keys.keys)
	l.out = vector.Batch{Columns: b.Columns, Meta: b.Meta, Sel: l.out.Sel[:0]}
	for at, row := range b.Sel {
		if l.pastRetention(int(row)) {
			l.report(rowerror.Late, &b.Meta[row], errWindowForgotten)
		} else if l.admit(l.keys.keys[at], &b.Meta[row]) {
			l.out.Sel = append(l.out.Sel, row)
		} else if l.feedsHistory {
			b.Meta[row].Flags |= vector.Superseded
			l.out.Sel = append(l.out.Sel, row)
		}
	}
	l.emit(&l.out)
}

var errWindowForgotten = errors.New("the query has forgotten this window, so it cannot tell what the record changes")

// pastRetention reports whether a row of the loaded batch is of a window whose earlier row may no longer be stored.
func (l *latest) pastRetention(row int) bool {
	if l.windowRetention == 0 {
		return false
	}
	end := l.keys.columns[len(l.keys.columns)-1].Ints[row]
	return plus(end, l.windowRetention) <= l.now.value
}

// admit reports whether a row counts, and if so notes it.
func (l *latest) admit(key []byte, row *vector.Meta) bool {
	if l.now.advance(row.StreamTime()); l.forgets.Due(l.now.value) {
		l.forgets.Fire(l.now.value, l.forget)
	}
	slot, known := l.winners.Edit(key)
	var old winner
	if known {
		if old = readWinner(slot.Value()); old.beats(row) {
			return false
		}
	}
	next := winner{time: max(old.time, versionTime(row)), partition: row.Partition}
	switch {
	case l.ttl > 0:
		next.forgetAt = plus(l.now.value, l.ttl)
	case row.Flags&vector.Delete != 0:
		next.forgetAt = plus(l.now.value, deleteMemory)
	}
	if next.forgetAt != 0 && old.forgetAt == 0 {
		l.forgets.Add(next.forgetAt, key)
	}
	if next != old || !known {
		l.value = next.appendTo(l.value[:0])
		slot.Set(l.value)
	}
	return true
}

// forget takes a timer. One for a key that has changed since is dropped or put back.
func (l *latest) forget(time int64, key []byte) {
	stored, known := l.winners.Get(key)
	if !known {
		return
	}
	if due := readWinner(stored).forgetAt; due > time {
		l.forgets.Add(due, key)
	} else if due != 0 {
		l.winners.Delete(key)
	}
}

func (l *latest) finish(phase phase) {
	if phase == flushing {
		l.forgets.Save()
		l.now.save()
	}
}
