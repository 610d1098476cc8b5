package task

import (
	"encoding/binary"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/varint"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// A ledger has a store to itself:
//
//	'c'                a pb.LedgerCheckpoint
//	'e', a key         its entry
//	'p', a number (uvarint)  a page of the keys that have entries, each after its length (uvarint)
//
// The pages stand in for a scan of the store, which would first write all of it to the disk and hold the task up.
const (
	ledgerCheckpointKey = "c"
	entryPrefix         = 'e'
	pagePrefix          = 'p'
	ledgerPageBytes     = 4096
)

// ledger keeps what a task means a topic to hold, by key, and reads that topic to learn what it does hold.
// Once the task is the topic's only writer and has read it to its end, the ledger is sealed and each entry is settled.
type ledger struct {
	task  *Task
	store *state.Store
	saved *pb.LedgerCheckpoint
	// observe takes each record of the topic. settle writes what an entry calls for.
	observe func(partition int32, r *record.Record) error
	settle  func(key, entry []byte) error

	partitions []followed
	// next is the partition to read first.
	next    int
	listing <-chan record.Ends
	// ends lie past all that the earlier writer wrote.
	ends    record.Ends
	changed bool
	key     []byte
	keys    [][]byte
}

// followed is a partition of a ledger's topic.
type followed struct {
	record.Partition
	source record.Source
	// firstEnd is where it ended when this task first heard.
	firstEnd int64
}

func (t *Task) openLedger(store uint32, topic string, partitions int32) (*ledger, error) {
	l := &ledger{task: t, store: t.cfg.State.Store(store), saved: &pb.LedgerCheckpoint{}}
	stored, _ := l.store.Get([]byte(ledgerCheckpointKey))
	if err := proto.Unmarshal(stored, l.saved); err != nil {
		return nil, fmt.Errorf("reading state: %w", err)
	}
	for partition := range partitions {
		l.partitions = append(l.partitions, followed{Partition: record.Partition{Topic: topic, Index: partition}, firstEnd: record.Unknown})
		if int(partition) == len(l.saved.Offsets) {
			l.saved.Offsets = append(l.saved.Offsets, record.Earliest)
		}
	}
	return l, nil
}

func (l *ledger) empty() bool { return l.saved.FirstPage == l.saved.NextPage }
func (l *ledger) done() bool  { return l.saved.Sealed && l.empty() }

func (l *ledger) entryKey(key []byte) []byte {
	l.key = append(append(l.key[:0], entryPrefix), key...)
	return l.key
}

func (l *ledger) pageKey(page int64) []byte {
	l.key = binary.AppendUvarint(append(l.key[:0], pagePrefix), uint64(page))
	return l.key
}

func (l *ledger) has(key []byte) bool {
	_, found := l.store.Get(l.entryKey(key))
	return found
}

// edit returns a key's entry, to which the caller must give a value.
func (l *ledger) edit(key []byte) state.Slot {
	entry, exists := l.store.Edit(l.entryKey(key))
	if exists {
		return entry
	}
	if last, _ := l.store.Get(l.pageKey(l.saved.NextPage - 1)); l.empty() || len(last) >= ledgerPageBytes {
		l.saved.NextPage++
		l.changed = true
	}
	page, _ := l.store.Edit(l.pageKey(l.saved.NextPage - 1))
	page.Set(varint.AppendSized(page.Value(), key))
	return entry
}

// follow reads on in the topic, about a batch, and reports whether it got anywhere.
func (l *ledger) follow() (moved bool, err error) {
	for left, records := len(l.partitions), 0; left > 0 && records < l.task.cfg.BatchRows; left-- {
		p, offset := &l.partitions[l.next], &l.saved.Offsets[l.next]
		l.next = (l.next + 1) % len(l.partitions)
		if p.source == nil {
			p.source = l.task.cfg.Open(Input{Partition: p.Partition, Offset: *offset, Extra: true, SkipRemoved: true})
		}
		batch, err := p.source.Read()
		if err != nil {
			return moved, &InputError{fmt.Errorf("reading what the query's topic holds: %w", err)}
		}
		for i := range batch.Records {
			if err := l.observe(p.Index, &batch.Records[i]); err != nil {
				return moved, err
			}
		}
		if batch.Next != *offset {
			*offset, moved, l.changed = batch.Next, true, true
		}
		p.firstEnd, records = min(p.firstEnd, batch.End), records+len(batch.Records)
	}
	return moved, nil
}

// reached reports whether each partition has been read up to an offset.
func (l *ledger) reached(end func(followed) int64) bool {
	for i, p := range l.partitions {
		if max(l.saved.Offsets[i], 0) < end(p) {
			return false
		}
	}
	return true
}

// finish is for a task that has become the topic's only writer. It takes a step towards done, and reports whether it got anywhere.
func (l *ledger) finish() (worked bool, err error) {
	if l.saved.Sealed {
		return !l.empty(), l.settlePages()
	}
	if worked, err = l.follow(); err != nil || !l.listEnds() || !l.reached(func(p followed) int64 { return l.ends[p.Partition] }) {
		return worked, err
	}
	l.seal()
	return true, nil
}

// listEnds reports whether ends is known.
func (l *ledger) listEnds() bool {
	if l.ends == nil && l.listing == nil {
		var partitions []record.Partition
		for _, p := range l.partitions {
			partitions = append(partitions, p.Partition)
		}
		l.listing = l.task.cfg.ListEnds(partitions)
	}
	select {
	case l.ends = <-l.listing:
		if l.listing = nil; l.ends == nil {
			return l.listEnds()
		}
	default:
	}
	return l.ends != nil
}

func (l *ledger) seal() {
	l.saved.Sealed, l.changed = true, true
	l.close()
}

// settlePages settles about a batch of entries, and removes them.
func (l *ledger) settlePages() error {
	for settled := 0; !l.empty() && settled < l.task.cfg.BatchRows; settled += len(l.keys) {
		page, _ := l.store.Get(l.pageKey(l.saved.FirstPage))
		l.keys = l.keys[:0]
		arena := make([]byte, 0, len(page))
		for at := 0; at < len(page); {
			var key []byte
			key, at = sizedAt(page, at)
			arena = append(append(arena, entryPrefix), key...)
			l.keys = append(l.keys, arena[len(arena)-len(key)-1:])
		}
		l.store.Prefetch(l.keys)
		for _, key := range l.keys {
			if entry, found := l.store.Get(key); found {
				if err := l.settle(key[1:], entry); err != nil {
					return err
				}
				l.store.Delete(key)
			}
		}
		l.store.Delete(l.pageKey(l.saved.FirstPage))
		l.saved.FirstPage++
		l.changed = true
	}
	return nil
}

// save must come before each commit.
func (l *ledger) save() error {
	if !l.changed {
		return nil
	}
	encoded, err := proto.Marshal(l.saved)
	l.store.Put([]byte(ledgerCheckpointKey), encoded)
	l.changed = false
	return err
}

func (l *ledger) close() {
	for i := range l.partitions {
		if p := &l.partitions[i]; p.source != nil {
			p.source.Close()
			p.source = nil
		}
	}
}

func sizedAt(data []byte, at int) (field []byte, next int) {
	size, at := varint.Uint(data, at)
	return varint.Bytes(data, at, size)
}
