package task

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/operator"
	"github.com/sluice-sql/sluice/worker/state"
)

// A row that a table's topic cannot take is in the table nowhere: unless the key has a good row again by the
// commit, the topic gets a tombstone, and pull queries pass over it.
// Why a row is refused may depend on the clock or the broker, so the task's own store remembers it:
//
//	"refused"                             how many keys follow (uvarint)
//	"refused", SHA-256 of the key columns  nothing
//	"windows"                             a map of those that are windows: the end (8 bytes) and that stored key, to nothing
const refusedPrefix, refusedWindowsKey = "refused", "windows"

var errUnusableKey = errors.New("the key's format would make it null or change it, so that it could be taken for another row's")

// refusedKey builds the stored key for a row of a Sink's input.
func refusedKey(dst []byte, keys []*vector.Vector, row int) []byte {
	dst = rowcodec.Append(dst[:0], keys, row)
	digest := sha256.Sum256(dst)
	return append(append(dst[:0], refusedPrefix...), digest[:]...)
}

// tableSink is what a sink needs besides if it writes a table.
type tableSink struct {
	state *state.Task
	store *state.Store
	// count is the number of keys whose present rows were refused.
	count uint64
	// windows has those of them that go when their windows are forgotten. It is nil if the keys are not windows.
	windows *state.Map
	// undeleted has those of them that still need a tombstone, with its time.
	undeleted map[string]int64
	// keys is the number of columns that identify a row.
	keys      int
	key       *format.ReadBack // nil if the format changes no key
	tombstone *vector.Batch
	scratch   []byte
}

// newTableSink returns nil for a stream's Sink.
func (t *Task) newTableSink(node *pb.Node) (_ *tableSink, err error) {
	if !node.Table {
		return nil, nil
	}
	topic := node.GetSink().Topic
	s := &tableSink{state: t.cfg.State, store: t.cfg.State.Store(state.OwnStore), keys: plannode.KeyColumns(topic), tombstone: newBatch(node)}
	s.undeleted = map[string]int64{}
	if topic.Window != nil {
		s.windows = s.store.Map()
	}
	count, _ := s.store.Get([]byte(refusedPrefix))
	s.count, _ = binary.Uvarint(count)
	s.key, err = format.NewReadBack(topic.Key, t.cfg.Registry)
	return s, err
}

// checkKey refuses a key that readers would not find as it is.
func (s *tableSink) checkKey(encoded []byte, b *vector.Batch, row int) error {
	if encoded == nil {
		return errUnusableKey
	}
	key := s.keyAlone(b, row).Columns[:len(s.key.Columns)]
	s.key.Reset(1)
	err := s.key.Copy(key, 0)
	if isSchemaTrouble(err) {
		return fmt.Errorf("key: %w", err)
	}
	if err != nil || !slices.EqualFunc(key, s.key.Columns, func(a, b *vector.Vector) bool { return sqlvalue.Equal(a, 0, b, 0) }) {
		return errUnusableKey
	}
	return nil
}

// newTombstone returns a batch of one delete, whose key is yet to be set.
func (s *tableSink) newTombstone(time int64) *vector.Batch {
	out := s.tombstone
	out.Reset(1)
	out.Sel, out.Meta[0] = append(out.Sel[:0], 0), vector.Meta{Time: time, Flags: vector.Delete}
	return out
}

// keyAlone returns a batch of one delete, for a row's key.
func (s *tableSink) keyAlone(b *vector.Batch, row int) *vector.Batch {
	if b != s.tombstone {
		for i, column := range s.newTombstone(b.Meta[row].Time).Columns[:s.keys] {
			column.Set(0, b.Columns[i], row)
		}
	}
	return s.tombstone
}

// setRefused notes whether a key's present row was refused.
func (s *tableSink) setRefused(b *vector.Batch, row int, refused bool) {
	keys := b.Columns[:s.keys]
	s.scratch = refusedKey(s.scratch, keys, row)
	if _, before := s.store.Get(s.scratch); before == refused {
		return
	}
	if s.windows != nil {
		entry := append(binary.BigEndian.AppendUint64(nil, uint64(keys[len(keys)-1].Ints[row])), s.scratch...)
		if s.windows.Open([]byte(refusedWindowsKey)); refused {
			s.windows.Put(entry, nil)
		} else {
			s.windows.Delete(entry)
		}
	}
	if refused {
		s.store.Put(s.scratch, nil)
		s.undeleted[string(rowcodec.Append(s.scratch[:0], keys, row))] = b.Meta[row].Time
		s.count++
		// An older worker would leave the note when it writes the key's next row.
		s.state.RaiseVersion(state.RefusedRowsVersion)
	} else {
		s.store.Delete(s.scratch)
		delete(s.undeleted, string(rowcodec.Append(s.scratch[:0], keys, row)))
		s.count--
	}
	s.saveCount()
}

func (s *tableSink) saveCount() {
	s.store.Put([]byte(refusedPrefix), binary.AppendUvarint(s.scratch[:0], s.count))
}

// forgetWindows removes the notes on the windows that the table no longer has.
func (s *tableSink) forgetWindows(pipeline *operator.Pipeline) {
	if s.windows == nil || s.count == 0 {
		return
	}
	const endBytes = 8
	end, ok := pipeline.Forgotten()
	for ok && s.windows.Open([]byte(refusedWindowsKey)) && s.windows.First() && int64(binary.BigEndian.Uint64(s.windows.Key())) < end {
		s.store.Delete(s.windows.Key()[endBytes:])
		s.windows.Remove()
		s.count--
		s.saveCount()
	}
}

// noteRefused follows a table's row that could not be written, so that the one before it does not stand.
func (t *Task) noteRefused(s *sink, b *vector.Batch, row int) error {
	isDelete := b.Meta[row].Flags&vector.Delete != 0
	if s.table.setRefused(b, row, !isDelete); isDelete {
		return t.writeTombstone(s, s.table.keyAlone(b, row))
	}
	return nil
}

// deleteRefused writes the tombstones that wait for the commit, and drops the notes that are no longer needed.
func (t *Task) deleteRefused() error {
	for _, s := range t.sinks {
		if s.table == nil {
			continue
		}
		if s.table.forgetWindows(t.pipeline); len(s.table.undeleted) == 0 {
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(s.table.undeleted)) {
			tombstone := s.table.newTombstone(s.table.undeleted[key])
			if _, err := rowcodec.Decode([]byte(key), tombstone.Columns[:s.table.keys], 0); err != nil {
				return err
			}
			if err := t.writeTombstone(s, tombstone); err != nil {
				return fmt.Errorf("writing to %s: %w", s.topic.Name, err)
			}
		}
		s.table.undeleted = map[string]int64{}
	}
	return nil
}

func (t *Task) writeTombstone(s *sink, tombstone *vector.Batch) error {
	s.now = t.rulesTime()
	_, err := t.writeRow(s, tombstone, 0)
	if err != nil {
		// It may be the time that the topic refuses.
		tombstone.Meta[0].Time = s.now
		_, err = t.writeRow(s, tombstone, 0)
	}
	if isSchemaTrouble(err) {
		return err
	}
	// Any other error is the key's, which then has no record in the topic.
	return nil
}
