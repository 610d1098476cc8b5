package format

import (
	"errors"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/deadletter"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// headerBlockBytes is the size of the blocks that hold the headers of many records.
const headerBlockBytes = 16 << 10

var errNullHeaderKey = errors.New("a header's key is NULL")

// IsReservedHeader reports whether SQL may not write a header, since readers of the record act on it.
func IsReservedHeader(key string) bool {
	return key == string(KeySchemaHeader) || key == string(ValueSchemaHeader) || key == deadletter.Header
}

// HeaderEncoder makes the headers of written records. It belongs to one goroutine.
type HeaderEncoder struct {
	// Written has an entry for each of a row's last columns.
	Written []*pb.SinkHeader

	packed []byte
	// block is only ever appended to, since a record may keep its headers.
	block strings.Builder
}

// Encode returns the inherited headers with a row's own in their place. A NULL leaves its header out.
func (e *HeaderEncoder) Encode(inherited vector.Headers, columns []*vector.Vector, row int) (vector.Headers, error) {
	if len(e.Written) == 0 {
		return WithoutSchemaHeaders(inherited), nil
	}
	columns, e.packed = columns[len(columns)-len(e.Written):], e.packed[:0]
	all := slices.IndexFunc(e.Written, (*pb.SinkHeader).GetAll)
	for key, value := range inherited.All() {
		// The mark of a dead letter always stays, or a query could feed on its own.
		if key == deadletter.Header || all < 0 && e.keeps(key) {
			e.packed = vector.AppendHeader(e.packed, key, value)
		}
	}
	if all >= 0 && !columns[all].IsNull(row) {
		if err := e.appendAll(columns[all], row); err != nil {
			return "", err
		}
	}
	for i, header := range e.Written {
		if !header.All && !columns[i].IsNull(row) {
			e.packed = vector.AppendHeader(e.packed, header.Key, headerValue(columns[i], row))
		}
	}
	if e.block.Cap()-e.block.Len() < len(e.packed) {
		e.block.Reset()
		e.block.Grow(max(len(e.packed), headerBlockBytes))
	}
	start := e.block.Len()
	e.block.Write(e.packed)
	return vector.Headers(e.block.String()[start:]), nil
}

// keeps reports whether a header that no column names may be written.
func (e *HeaderEncoder) keeps(key string) bool {
	return !IsReservedHeader(key) && !slices.ContainsFunc(e.Written, func(h *pb.SinkHeader) bool { return !h.All && h.Key == key })
}

func (e *HeaderEncoder) appendAll(list *vector.Vector, row int) error {
	entries := list.Children[0]
	for i := int(list.Spans[row].Start); i < int(list.Spans[row].End); i++ {
		if entries.IsNull(i) || entries.Children[0].IsNull(i) {
			return errNullHeaderKey
		}
		if key := string(entries.Children[0].Texts[i]); e.keeps(key) {
			e.packed = vector.AppendHeader(e.packed, key, headerValue(entries.Children[1], i))
		}
	}
	return nil
}

// headerValue is nil for NULL only, not for empty text.
func headerValue(v *vector.Vector, row int) []byte {
	switch {
	case v.IsNull(row):
		return nil
	case v.Texts[row] == nil:
		return []byte{}
	}
	return v.Texts[row]
}
