package format

import (
	"encoding/binary"
	"fmt"

	"github.com/sluice-sql/sluice/internal/eval/window"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const boundBytes = 8

// AppendWindow appends a window's suffix to a key, as Kafka Streams does: the start, or for a
// session the end and then the start, each as 8 bytes of big-endian epoch milliseconds.
func AppendWindow(key []byte, w *pb.Window, start, end int64) []byte {
	if w.GetKind() == pb.WindowKind_WINDOW_KIND_SESSION {
		key = binary.BigEndian.AppendUint64(key, uint64(end))
	}
	return binary.BigEndian.AppendUint64(key, uint64(start))
}

// SplitWindow is WindowedKeys.Split for one key.
func SplitWindow(data []byte, w *pb.Window) (key []byte, start, end int64, err error) {
	keys, err := NewWindowedKeys(w)
	if err != nil {
		return nil, 0, 0, err
	}
	return keys.Split(data)
}

// WindowedKeys reads the keys of a windowed topic. It is not safe for concurrent use.
type WindowedKeys struct {
	session bool
	windows window.Assigner
}

// NewWindowedKeys returns a reader of keys that end in the bounds of such windows.
func NewWindowedKeys(w *pb.Window) (*WindowedKeys, error) {
	if err := window.Check(w); err != nil {
		return nil, err
	}
	return &WindowedKeys{w.GetKind() == pb.WindowKind_WINDOW_KIND_SESSION, window.New(w)}, nil
}

// Split takes a key apart. It holds only the start of a time window, whose end follows from the size and the calendar.
func (k *WindowedKeys) Split(data []byte) (key []byte, start, end int64, err error) {
	suffix := boundBytes
	if k.session {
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
	return key, start, k.windows.End(start), nil
}
