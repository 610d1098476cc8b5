package batch

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/sluice-sql/sluice/internal/base/tempfile"
	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	buckets    = 256
	blockBytes = 16 << 10
)

// spill holds the rows for which a step's store had no room, in buckets by the hash of their keys.
// The step then takes one bucket at a time, with an empty store. That reads and writes the
// disk in long runs, where a store that has outgrown memory goes to it for each row.
//
// Its temporary file has blocks of one bucket's rows. A row is its Meta as varints, and then its columns.
type spill struct {
	run  *run
	from *pb.BatchStep
	file *os.File
	size int64
	// open has each bucket's rows that are not in a block yet.
	open   [buckets][]byte
	blocks [buckets][]block
}

type block struct {
	offset int64
	size   int
}

// newSpill returns one for the rows of a step. Close it when done.
func (r *run) newSpill(step uint32) *spill { return &spill{run: r, from: r.steps[step]} }

func hashOf(key []byte) uint64 { return xxh3.Hash(key) }

func (s *spill) add(hash uint64, b *vector.Batch, row int32) error {
	bucket, meta := hash%buckets, &b.Meta[row]
	data := s.open[bucket]
	for _, n := range [...]int64{meta.Time, meta.Ahead, meta.Offset, int64(meta.Partition), int64(meta.Scan), int64(meta.Flags)} {
		data = binary.AppendVarint(data, n)
	}
	data = rowcodec.Append(data, b.Columns, int(row))
	err := s.run.charge(int64(len(data) - len(s.open[bucket])))
	if s.open[bucket] = data; err != nil || len(data) < blockBytes {
		return err
	}
	return s.write(bucket)
}

func (s *spill) write(bucket uint64) (err error) {
	if s.file == nil {
		if s.file, err = tempfile.New("sluice-spill-"); err != nil {
			return fmt.Errorf("making room for rows: %w", err)
		}
	}
	data := s.open[bucket]
	if _, err := s.file.Write(data); err != nil {
		return fmt.Errorf("making room for rows: %w", err)
	}
	s.blocks[bucket], s.size = append(s.blocks[bucket], block{s.size, len(data)}), s.size+int64(len(data))
	if s.open[bucket] = data[:0]; cap(data) > 2*blockBytes {
		s.open[bucket] = nil
	}
	return nil
}

func (s *spill) has(bucket int) bool { return len(s.blocks[bucket]) > 0 || len(s.open[bucket]) > 0 }

// read emits a bucket's rows in the order in which they were added.
func (s *spill) read(bucket int, emit emitter) error {
	out, emit := vector.NewBatch(columnTypes(s.from)), s.run.untilCancelled(emit)
	var data []byte
	for _, block := range s.blocks[bucket] {
		data = slices.Grow(data[:0], block.size)[:block.size]
		if _, err := s.file.ReadAt(data, block.offset); err != nil {
			return fmt.Errorf("reading rows back: %w", err)
		}
		if err := emitBlock(data, out, emit); err != nil {
			return err
		}
	}
	return emitBlock(s.open[bucket], out, emit)
}

func emitBlock(data []byte, out *vector.Batch, emit emitter) (err error) {
	next := func() int64 {
		n, width := binary.Varint(data)
		data = data[width:]
		return n
	}
	for len(data) > 0 && err == nil {
		for out.Reset(0); len(data) > 0 && out.Len() < vector.BatchRows; {
			row := out.Append(vector.Meta{Time: next(), Ahead: next(), Offset: next(), Partition: int32(next()), Scan: uint16(next()), Flags: vector.Flags(next())})
			if data, err = rowcodec.Decode(data, out.Columns, row); err != nil {
				return err
			}
		}
		err = emit(out)
	}
	return err
}

func (s *spill) close() {
	if s.file != nil {
		_ = s.file.Close() // Nothing in it is needed any more.
	}
}
