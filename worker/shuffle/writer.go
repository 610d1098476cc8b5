package shuffle

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/varint"
	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	// A block is sealed at this size. It may pass that by a row and the one that it replaces.
	blockBytes = 64 << 10
	// A writer with many partitions seals smaller blocks, so that its open ones fit in this.
	openBytes = 2 << 20
)

// WriterConfig describes one task's end of a shuffle.
type WriterConfig struct {
	Node       *pb.ShuffleWrite
	Topic      string
	Sender     int32
	Partitions int32
	Columns    int
	Widenings  uint32
	Output     record.Writer
	// Broadcast sends each block to every partition. Node then has no keys.
	Broadcast bool
	// Table says that the rows are a table's. One that is too large is sent as a delete, or its key would keep the row before it.
	Table bool
	// RowBytes gives the size of the largest row that the topic takes. It is asked only about rows past limits.RecordBytes.
	RowBytes func() int
	// Refuse is told of a row that is too large, and so is left out.
	Refuse func(b *vector.Batch, row int, err error)
}

// Writer packs a task's rows into blocks.
type Writer struct {
	cfg    WriterConfig
	open   []openBlock
	sealAt int
	// An open block goes to this many partitions, from its own on.
	copies  int32
	written int64
	// lastProgress is the encoded progress that readers have last been sent.
	lastProgress []byte

	targets []int32
	scratch []byte
}

type openBlock struct {
	rows         []byte
	time, offset int64
	// needsProgress says that the partition has been given rows since its last progress.
	needsProgress bool
	// hasAhead says that one of the rows is ahead of the clock.
	hasAhead bool
}

// NewWriter returns a writer with nothing open.
func NewWriter(cfg WriterConfig) *Writer {
	w := &Writer{cfg: cfg, copies: 1}
	if cfg.Broadcast {
		w.copies = cfg.Partitions
	}
	w.open = make([]openBlock, cfg.Partitions/w.copies)
	w.sealAt = min(blockBytes, openBytes/len(w.open))
	return w
}

// Written returns the bytes of all the blocks that have been sealed.
func (w *Writer) Written() int64 { return w.written }

// Write adds a batch's rows to the blocks of their partitions.
func (w *Writer) Write(b *vector.Batch) error {
	if err := w.route(b); err != nil {
		return err
	}
	if len(b.Columns) != w.cfg.Columns {
		// An earlier form of the fragment sends fewer, and a block's rows all have the same.
		for partition := range w.open {
			w.seal(int32(partition), nil)
		}
		w.cfg.Columns = len(b.Columns)
	}
	for i, row := range b.Sel {
		target, meta := w.targets[i], &b.Meta[row]
		paired := meta.Flags&vector.Retract != 0 && i+1 < len(b.Sel) && w.targets[i+1] == target &&
			b.Meta[b.Sel[i+1]].Flags&vector.Retract == 0
		open := &w.open[target]
		if err := open.add(b, int(row), paired, w.cfg.RowBytes); err != nil {
			w.cfg.Refuse(b, int(row), err)
			if w.cfg.Table && meta.Flags&(vector.Retract|vector.Delete) == 0 {
				// If even this is too large then the key is, and it has no earlier row.
				_ = open.add(w.deleteOf(b, int(row)), 0, false, w.cfg.RowBytes)
			}
			// A retraction that waits for this row must not hold on to another.
			paired = false
			w.seal(target, nil)
		}
		if len(open.rows) >= w.sealAt && !paired {
			w.seal(target, nil)
		}
	}
	return nil
}

// deleteOf returns a batch of one delete for a row. Keys may lack parts of the table's key,
// such as a window's bounds, so it has all the other columns that are small too.
func (w *Writer) deleteOf(b *vector.Batch, row int) *vector.Batch {
	meta := b.Meta[row]
	meta.Flags, meta.Headers = meta.Flags|vector.Delete, ""
	deleted, share := &vector.Batch{Meta: []vector.Meta{meta}}, w.cfg.RowBytes()/2/len(b.Columns)
	for i, column := range b.Columns {
		kept := vector.New(column.Type)
		kept.Reset(1)
		if slices.Contains(w.cfg.Node.Keys, int32(i)) || len(rowcodec.AppendValue(nil, column, row)) <= share {
			kept.Set(0, column, row)
		}
		deleted.Columns = append(deleted.Columns, kept)
	}
	return deleted
}

func (w *Writer) route(b *vector.Batch) error {
	w.targets = w.targets[:0]
	if column := w.cfg.Node.PartitionColumn; column != nil {
		for _, row := range b.Sel {
			target := b.Columns[*column].Ints[row]
			if target < 0 || target >= int64(len(w.open)) {
				return fmt.Errorf("a row is addressed to partition %d of %d", target, len(w.open))
			}
			w.targets = append(w.targets, int32(target))
		}
		return nil
	}
	if w.cfg.Node.KafkaHash {
		key := b.Columns[w.cfg.Node.Keys[0]]
		for _, row := range b.Sel {
			w.targets = append(w.targets, format.KafkaPartition(key, int(row), int32(len(w.open))))
		}
		return nil
	}
	for _, row := range b.Sel {
		key := w.scratch[:0]
		for _, column := range w.cfg.Node.Keys {
			key = rowcodec.AppendValue(key, b.Columns[column], int(row))
		}
		w.scratch, w.targets = key, append(w.targets, rowcodec.Partition(key, len(w.open)))
	}
	return nil
}

// add leaves out a row that is too large.
func (o *openBlock) add(b *vector.Batch, row int, paired bool, limit func() int) error {
	meta, start := &b.Meta[row], len(o.rows)
	flags := byte(meta.Flags)
	if paired {
		flags |= staysWithNext
	}
	if meta.Headers != "" {
		flags |= hasHeaders
	}
	if meta.Ahead != 0 {
		flags, o.hasAhead = flags|isAhead, true
	}
	// One byte is kept for the length, which is enough for most rows.
	out := append(o.rows, 0, flags)
	out = binary.AppendVarint(binary.AppendVarint(out, meta.Time-o.time), meta.Offset-o.offset)
	out = binary.AppendUvarint(binary.AppendUvarint(out, uint64(uint32(meta.Partition))), uint64(meta.Scan))
	if meta.Ahead != 0 {
		out = binary.AppendUvarint(out, uint64(meta.Ahead))
	}
	if meta.Headers != "" {
		out = varint.AppendSized(out, meta.Headers)
	}
	out = rowcodec.Append(out, b.Columns, row)
	size := len(out) - start - 1
	switch {
	case size > limits.RecordBytes && size > limit():
		return fmt.Errorf("the row has %d bytes, and at most %d can be repartitioned", size, limit())
	case size < 0x80:
		out[start] = byte(size)
	default:
		var length [binary.MaxVarintLen32]byte
		out = slices.Replace(out, start, start+1, length[:binary.PutUvarint(length[:], uint64(size))]...)
	}
	o.rows, o.time, o.offset, o.needsProgress = out, meta.Time, meta.Offset, true
	return nil
}

// seal writes a partition's open block, unless it has neither rows nor progress.
func (w *Writer) seal(partition int32, progress []byte) {
	open := &w.open[partition]
	if len(open.rows) == 0 && progress == nil {
		return
	}
	out := binary.AppendUvarint(append(w.scratch[:0], plainVersion), uint64(w.cfg.Sender))
	if open.hasAhead {
		out[0], open.hasAhead = version, false
	}
	out = binary.AppendUvarint(out, uint64(w.cfg.Columns)|uint64(w.cfg.Widenings)<<columnBits)
	if progress == nil {
		out = append(out, 0)
	} else {
		out = append(binary.AppendUvarint(out, uint64(len(progress))+1), progress...)
	}
	w.scratch = append(out, open.rows...)
	for i := range w.copies {
		w.written += int64(len(w.scratch))
		w.cfg.Output.Write(record.Partition{Topic: w.cfg.Topic, Index: partition + i}, &record.Record{Value: w.scratch, Time: record.Now})
	}
	open.rows, open.time, open.offset = open.rows[:0], 0, 0
}

// Flush seals all blocks, and tells progress to the readers that do not know it. A nil progress tells nothing.
func (w *Writer) Flush(progress *pb.ShuffleProgress) error {
	var encoded []byte
	if progress != nil {
		var err error
		if encoded, err = (proto.MarshalOptions{}).MarshalAppend([]byte{}, progress); err != nil {
			return err
		}
	}
	changed := w.lastProgress == nil || !bytes.Equal(encoded, w.lastProgress)
	for partition := range w.open {
		open := &w.open[partition]
		if changed || open.needsProgress {
			w.seal(int32(partition), encoded)
		}
		open.needsProgress = false
	}
	w.lastProgress = encoded
	return nil
}
