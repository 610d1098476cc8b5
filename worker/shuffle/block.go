// Package shuffle moves rows between tasks in packed blocks, one block to a Kafka record.
// A Writer or Reader belongs to its task's goroutine.
//
// A block is:
//
//	byte     the version: 2 if a row is ahead of the clock, or else 1
//	uvarint  the sender: the partition of the task that wrote it
//	uvarint  the number of columns in its rows, plus 65536 times Shuffle.widenings
//	uvarint  1 + the length of a ShuffleProgress, or 0; then that message, which holds after the rows
//	rows
//
// and a row is:
//
//	uvarint  the length of the rest
//	byte     vector.Flags, with 0x20 if it is ahead of the clock, 0x40 if it has headers and 0x80 if the next row must stay with it
//	varint   its time, less that of the row before
//	varint   its source offset, less that of the row before
//	uvarint  its source partition
//	uvarint  its Scan node
//	uvarint  how far it is ahead, if it is
//	uvarint  the length of its headers, and the headers, if it has any
//	its columns, by package rowcodec
//
// A row goes to the partition xxh3(its key columns, by package rowcodec) modulo the count, with
// ShuffleWrite.kafka_hash to format.KafkaPartition of its key, and in a broadcast to all.
package shuffle

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/sluice-sql/sluice/internal/base/message"
	"github.com/sluice-sql/sluice/internal/base/varint"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	plainVersion, version = 1, 2

	isAhead       = 0x20
	hasHeaders    = 0x40
	staysWithNext = 0x80

	columnBits = 16

	// No topic has this many partitions, so a larger sender is corrupt.
	maxSenders = 1 << 16
)

var (
	errCorrupt = errors.New("the shuffle block is corrupt")
	// A replacement reaches workers one by one, so this is usually over by the task's next attempt.
	errWider = errors.New("the shuffle has wider numbers than this version of the query takes: if its catalog comes from a backup, widen its sources again")
)

// progresses saves parsing a sender's progress for each of its readers.
var progresses message.Cache[pb.ShuffleProgress, *pb.ShuffleProgress]

// Row is a row that has been taken from a block, with its columns still encoded.
type Row struct {
	Meta    vector.Meta
	values  []byte
	columns int
}

// block is the unread part of one block.
type block struct {
	sender    int
	widenings uint32
	progress  *pb.ShuffleProgress
	rest      []byte
	// head is the next row, and paired says that the one after it must come in the same step.
	head   Row
	paired bool
}

func parseBlock(data []byte) (block, error) {
	if len(data) == 0 {
		return block{}, errCorrupt
	}
	if data[0] != plainVersion && data[0] != version {
		return block{}, fmt.Errorf("the shuffle block has version %d and this Sluice reads version %d: upgrade this worker", data[0], version)
	}
	sender, i := varint.Uint(data, 1)
	columns, i := varint.Uint(data, i)
	progressTag, i := varint.Uint(data, i)
	b := block{sender: int(sender), widenings: uint32(columns >> columnBits), head: Row{columns: int(uint16(columns))}}
	if progressTag > 0 {
		var encoded []byte
		encoded, i = varint.Bytes(data, i, progressTag-1)
		var err error
		if b.progress, err = progresses.Parse(encoded); err != nil {
			return block{}, errCorrupt
		}
	}
	if i > len(data) || sender >= maxSenders {
		return block{}, errCorrupt
	}
	b.rest = data[i:]
	return b, nil
}

// advance makes the next row the head.
func (b *block) advance() error { return b.read(&b.head, &b.head) }

// read parses the row that follows last into next, which may be the same. The block's
// bytes must never change, as headers are views of them.
func (b *block) read(last, next *Row) error {
	size, end := varint.Uint(b.rest, 0)
	row, end := varint.Bytes(b.rest, end, size)
	if len(row) == 0 {
		return errCorrupt
	}
	flags, meta := row[0], &next.Meta
	timeDelta, i := varint.Int(row, 1)
	offsetDelta, i := varint.Int(row, i)
	partition, i := varint.Uint(row, i)
	scan, i := varint.Uint(row, i)
	meta.Time, meta.Offset = last.Meta.Time+timeDelta, last.Meta.Offset+offsetDelta
	meta.Partition, meta.Scan = int32(partition), uint16(scan)
	meta.Flags, meta.Headers = vector.Flags(flags&^(isAhead|hasHeaders|staysWithNext)), ""
	if meta.Ahead = 0; flags&isAhead != 0 {
		var ahead uint64
		ahead, i = varint.Uint(row, i)
		meta.Ahead = int64(ahead)
	}
	if flags&hasHeaders != 0 {
		var headers []byte
		size, i = varint.Uint(row, i)
		headers, i = varint.Bytes(row, i, size)
		meta.Headers = vector.Headers(unsafe.String(unsafe.SliceData(headers), len(headers)))
	}
	if i > len(row) {
		return errCorrupt
	}
	next.values, next.columns = row[i:], last.columns
	b.rest, b.paired = b.rest[end:], flags&staysWithNext != 0
	return nil
}
