package task

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/sluice-sql/sluice/internal/base/varint"
	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// heldRows is the ledger of a table's topic. Its keys are those of the records, as this query spells them. An entry is:
//
//	byte     the flags below
//	varint   the time of the query's last record for the key, then its headers and its value, each after its length
//	and for each place at which the topic has a row with that key:
//	uvarint  the partition
//	varint   the record's time
//	8 bytes  its digest
//	its key after its length, or an empty one if it is spelled the same
//
// Which task has a key does not follow from its partition in the topic, so each task reads them all.
type heldRows struct {
	*ledger
	sink *sink
	keys *recordDecoder

	entry   rowEntry
	encoded format.Record
	key     []byte
	scratch []byte
}

const (
	// produced says that the query has made a record for the key, and deleted that this is a tombstone.
	produced = 1 << iota
	deleted
	// sent says that the record has been written.
	sent
)

type rowEntry struct {
	flags          byte
	time           int64
	headers, value []byte
	found          []foundRow
}

// foundRow is a row of the topic. Besides the key's own place there may be others, if the topic
// has gained partitions or another producer has placed or spelled the key in its own way.
type foundRow struct {
	partition int32
	time      int64
	digest    uint64
	key       []byte
}

func (e *rowEntry) decode(data []byte) {
	if *e = (rowEntry{found: e.found[:0]}); len(data) == 0 {
		return
	}
	var at int
	e.flags = data[0]
	e.time, at = varint.Int(data, 1)
	e.headers, at = sizedAt(data, at)
	for e.value, at = sizedAt(data, at); at < len(data); {
		var f foundRow
		var partition uint64
		partition, at = varint.Uint(data, at)
		f.time, at = varint.Int(data, at)
		f.partition, f.digest = int32(partition), binary.BigEndian.Uint64(data[at:])
		f.key, at = sizedAt(data, at+8)
		e.found = append(e.found, f)
	}
}

func (e *rowEntry) appendTo(dst []byte) []byte {
	dst = varint.AppendSized(varint.AppendSized(binary.AppendVarint(append(dst, e.flags), e.time), e.headers), e.value)
	for _, f := range e.found {
		dst = binary.AppendVarint(binary.AppendUvarint(dst, uint64(f.partition)), f.time)
		dst = varint.AppendSized(binary.BigEndian.AppendUint64(dst, f.digest), f.key)
	}
	return dst
}

func (t *Task) openHeldRows(node *pb.Node) (h *heldRows, err error) {
	topic := node.GetSink().Topic
	scan := &pb.Scan{Topic: topic}
	for i := range topic.Key.GetColumns() {
		scan.Columns = append(scan.Columns, &pb.ScanColumn{Part: pb.ScanColumn_PART_KEY, Index: int32(i)})
	}
	if topic.Window != nil {
		scan.Columns = append(scan.Columns, &pb.ScanColumn{Part: pb.ScanColumn_PART_WINDOWSTART}, &pb.ScanColumn{Part: pb.ScanColumn_PART_WINDOWEND})
	}
	h = &heldRows{sink: t.sinks[node.Id]}
	keys := &pb.Node{Table: true, Columns: node.Columns[:plannode.KeyColumns(topic)], Operator: &pb.Node_Scan{Scan: scan}}
	if h.keys, err = newRecordDecoder(keys, 0, t.cfg.Registry); err != nil {
		return nil, err
	}
	if h.ledger, err = t.openLedger(rowLedgerStore, topic.Name, topic.Partitions); err != nil {
		return nil, err
	}
	h.observe, h.settle = h.observeRow, h.settleRow
	return h, nil
}

// note takes each record that the query makes, whether or not it is muted.
func (h *heldRows) note(r *record.Record) {
	if h.saved.Sealed && !h.has(r.Key) {
		return
	}
	slot, e := h.edit(r.Key), &h.entry
	e.decode(slot.Value())
	h.key = append(h.key[:0], r.Headers...)
	e.flags, e.time, e.headers, e.value = produced, r.Time, h.key, r.Value
	if r.Value == nil {
		e.flags |= deleted
	}
	if !h.task.muted() {
		e.flags |= sent
	}
	h.scratch = e.appendTo(h.scratch[:0])
	slot.Set(h.scratch)
}

func (h *heldRows) observeRow(partition int32, r *record.Record) error {
	h.keys.batch.Reset(1)
	_, err := h.keys.decode(&record.Record{Key: r.Key, Headers: r.Headers}, 0)
	if err == nil {
		if !h.owns(h.keys.batch.Columns) {
			return nil
		}
		h.key, err = h.sink.encoder.Encode(h.key[:0], h.keys.batch, 0, &h.encoded)
	}
	if isSchemaTrouble(err) {
		return fmt.Errorf("reading the keys of %s: %w", h.sink.topic.Name, err)
	}
	if err != nil || h.encoded.Key == nil {
		return nil // Readers find no row in a record with such a key.
	}
	row := foundRow{partition: partition, time: r.Time}
	if !bytes.Equal(r.Key, h.encoded.Key) {
		row.key = r.Key
	}
	slot, e := h.edit(h.encoded.Key), &h.entry
	e.decode(slot.Value())
	e.found = slices.DeleteFunc(e.found, func(f foundRow) bool { return f.partition == partition && bytes.Equal(f.key, row.key) })
	if r.Value != nil {
		row.digest = h.digest(r)
		e.found = append(e.found, row)
	}
	h.scratch = e.appendTo(h.scratch[:0])
	slot.Set(h.scratch)
	return nil
}

// owns reports whether a key's rows come to this task.
func (h *heldRows) owns(key []*vector.Vector) bool {
	cfg, tasks := &h.task.cfg, h.task.fragment.Partitions
	hashed := cfg.Query.Takeover.HashedKeys
	switch {
	case len(hashed) == 0:
		return true
	case cfg.Query.Takeover.KafkaHash:
		return format.KafkaPartition(key[hashed[0]], 0, tasks) == cfg.Partition
	}
	h.scratch = h.scratch[:0]
	for _, column := range hashed {
		h.scratch = rowcodec.AppendValue(h.scratch, key[column], 0)
	}
	return rowcodec.Partition(h.scratch, int(tasks)) == cfg.Partition
}

// digest stands for a row's time and value, and for its headers if the query chooses them.
func (h *heldRows) digest(r *record.Record) uint64 {
	seed := uint64(r.Time)
	if len(h.sink.headers.Written) > 0 {
		seed = xxh3.HashStringSeed(string(r.Headers), seed)
	}
	return xxh3.HashSeed(r.Value, seed)
}

func (h *heldRows) settleRow(key, entry []byte) error {
	e := &h.entry
	if e.decode(entry); e.flags&produced == 0 && h.task.cfg.Query.KeepsRows {
		return nil
	}
	unwindowed := key
	if window := h.sink.topic.Window; window != nil {
		unwindowed, _, _, _ = format.SplitWindow(key, window) // This query has encoded it.
	}
	home := format.Partition(unwindowed, h.sink.topic.Partitions)
	wanted := record.Record{Key: key, Value: e.value, Headers: vector.Headers(e.headers), Time: e.time}
	exists, inPlace, hidden := e.flags&(produced|deleted) == produced, e.flags&sent != 0, false
	for _, f := range e.found {
		tombstone := record.Record{Key: key, Time: f.time}
		switch {
		case len(f.key) > 0:
			tombstone.Key, hidden = f.key, true
		case f.partition != home:
			hidden = true
		case exists || e.flags&sent != 0:
			inPlace = inPlace || f.digest == h.digest(&wanted)
			continue
		}
		if f.partition != home {
			// Between partitions the later version counts.
			wanted.Time = max(wanted.Time, f.time+1)
		}
		if err := h.write(f.partition, &tombstone); err != nil {
			return err
		}
	}
	// Readers take the tombstone of a row in another place for that of this one, which must so come after it.
	if exists && (!inPlace || hidden) {
		return h.write(home, &wanted)
	}
	return nil
}

func (h *heldRows) write(partition int32, r *record.Record) error {
	t, s := h.task, h.sink
	now := t.rulesTime()
	if t.admit(s.to, r, now) != nil {
		// It may be the time that the topic refuses, which it took when the row was new.
		r.Time = now
		if err := t.admit(s.to, r, now); err != nil {
			return fmt.Errorf("writing to %s: %w", s.topic.Name, err)
		}
	}
	t.send(s, record.Partition{Topic: s.topic.Name, Index: partition}, r)
	return nil
}
