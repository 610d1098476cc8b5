package format

import (
	"encoding/binary"
	"fmt"
	"math"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const boundBytes = 8

// AppendWindow appends a window's suffix to a key, as Kafka Streams does: the start, or for a
// session the end and then the start, each as 8 bytes of big-endian epoch milliseconds.
func AppendWindow(key []byte, window *pb.Window, start, end int64) []byte {
	if window.GetKind() == pb.WindowKind_WINDOW_KIND_SESSION {
		key = binary.BigEndian.AppendUint64(key, uint64(end))
	}
	return binary.BigEndian.AppendUint64(key, uint64(start))
}

// SplitWindow takes a windowed key apart. A time window's end follows from its size.
func SplitWindow(data []byte, window *pb.Window) (key []byte, start, end int64, err error) {
	suffix := boundBytes
	if window.GetKind() == pb.WindowKind_WINDOW_KIND_SESSION {
		suffix *= 2
	}
	if len(data) < suffix {
		return nil, 0, 0, fmt.Errorf("a windowed key ends in %d bytes of window bounds, but this one has %d bytes in all", suffix, len(data))
	}
	key = data[:len(data)-suffix]
	start = int64(binary.BigEndian.Uint64(data[len(data)-boundBytes:]))
	if suffix > boundBytes {
		return key, start, int64(binary.BigEndian.Uint64(data[len(key):])), nil
	}
	if end = start + window.GetSizeMs(); end < start {
		end = math.MaxInt64
	}
	return key, start, end, nil
}
