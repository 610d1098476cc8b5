// Package shuffle moves rows between tasks in packed blocks, one block to a Kafka record.
// A Writer or Reader belongs to its task's goroutine.
//
// A block, in version 1, is:
//
//	byte     the version
//	uvarint  the sender: the partition of the task that wrote it
//	uvarint  the number of columns in its rows
//	uvarint  1 + the length of a ShuffleProgress, or 0; then that message, which holds after the rows
//	rows
//
// and a row is:
//
//	uvarint  the length of the rest
//	byte     vector.Flags, with 0x40 if it has headers and 0x80 if the next row must stay with it
//	varint   its time, less that of the row before
//	varint   its source offset, less that of the row before
//	uvarint  its source partition
//	uvarint  its Scan node
//	uvarint  the length of its headers, and the headers, if it has any
//	its columns, by package rowcodec
//
// A row goes to the partition xxh3(its key columns, by package rowcodec) modulo the count, or in a broadcast to all.
package shuffle

import (
	"encoding/binary"
	"errors"
	"fmt"
	"unsafe"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	version = 1

	hasHeaders    = 0x40
	staysWithNext = 0x80

	// No topic has this many partitions, so a larger sender is corrupt.
	maxSenders = 1 << 16
)

var errCorrupt = errors.New("the shuffle block is corrupt")

// Row is a row that has been taken from a block, with its columns still encoded.
type Row struct {
	Meta    vector.Meta
	values  []byte
	columns int
}

// block is the unread part of one block.
type block struct {
	sender   int
	progress *pb.ShuffleProgress
	rest     []byte
	// head is the next row, and paired says that the one after it must come in the same step.
	head   Row
	paired bool
}

func parseBlock(data []byte) (block, error) {
	if len(data) == 0 {
		return block{}, errCorrupt
	}
	if data[0] != version {
		return block{}, fmt.Errorf("the shuffle block has version %d and this Sluice reads version %d: upgrade this worker", data[0], version)
	}
	s := scanner{data: data[1:]}
	sender, columns, progressTag := s.uvarint(), s.uvarint(), s.uvarint()
	b := block{sender: int(sender), head: Row{columns: int(uint16(columns))}}
	if progressTag > 0 {
		b.progress = new(pb.ShuffleProgress)
		s.failed = proto.Unmarshal(s.bytes(progressTag-1), b.progress) != nil || s.failed
	}
	if s.failed || sender >= maxSenders {
		return block{}, errCorrupt
	}
	b.rest = s.data
	return b, nil
}

// advance makes the next row the head. The block's bytes must never change, as headers are views of them.
func (b *block) advance() error {
	outer := scanner{data: b.rest}
	row := outer.bytes(outer.uvarint())
	if len(row) == 0 {
		return errCorrupt
	}
	flags, s, meta := row[0], scanner{data: row[1:]}, &b.head.Meta
	meta.Time += s.varint()
	meta.Offset += s.varint()
	meta.Partition, meta.Scan = int32(s.uvarint()), uint16(s.uvarint())
	meta.Flags, meta.Headers = vector.Flags(flags&^(hasHeaders|staysWithNext)), ""
	if flags&hasHeaders != 0 {
		headers := s.bytes(s.uvarint())
		meta.Headers = vector.Headers(unsafe.String(unsafe.SliceData(headers), len(headers)))
	}
	if s.failed {
		return errCorrupt
	}
	b.rest, b.head.values, b.paired = outer.data, s.data, flags&staysWithNext != 0
	return nil
}

// scanner reads fields, and remembers if one was cut short.
type scanner struct {
	data   []byte
	failed bool
}

func (s *scanner) uvarint() uint64 {
	n, width := binary.Uvarint(s.data)
	if width <= 0 {
		s.failed = true
		return 0
	}
	s.data = s.data[width:]
	return n
}

func (s *scanner) varint() int64 {
	n := s.uvarint()
	return int64(n>>1) ^ -int64(n&1)
}

func (s *scanner) bytes(n uint64) []byte {
	if n > uint64(len(s.data)) {
		s.failed = true
		return nil
	}
	b := s.data[:n:n]
	s.data = s.data[n:]
	return b
}
