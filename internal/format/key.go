package format

import (
	"bytes"
	"errors"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
	"github.com/sluice-sql/sluice/internal/format/registry"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var (
	errKeyNotUTF8 = errors.New("its text is not valid UTF-8, so it could not be told from other keys: declare the column as BYTES")
	replacement   = []byte("\uFFFD")
)

// NewKeyDecoder is [NewDecoder] for keys. It refuses text that is not UTF-8, where U+FFFD
// in place of the bad bytes would make different keys equal.
func NewKeyDecoder(serde *pb.Serde, reg registry.Client) (Decoder, error) {
	decoder, err := NewDecoder(serde, reg)
	if err != nil || !codec.LayoutOf(serde).Type().Contains(types.KindString) {
		return decoder, err
	}
	return &textKeyDecoder{decoder}, nil
}

type textKeyDecoder struct{ Decoder }

func (d *textKeyDecoder) Decode(data []byte, columns []*vector.Vector, row int) error {
	if err := d.Decoder.Decode(data, columns, row); err != nil {
		return err
	}
	return CheckKeyText(data, columns, row)
}

// CheckKeyText fails if decoding data into the row has replaced any of its bytes.
func CheckKeyText(data []byte, columns []*vector.Vector, row int) error {
	// A key may hold a U+FFFD of its own, as it is or in JSON's escape.
	if n := replacements(columns, row); n > 0 && n > bytes.Count(data, replacement)+bytes.Count(bytes.ToLower(data), []byte(`\ufffd`)) {
		return errKeyNotUTF8
	}
	return nil
}

// replacements counts U+FFFD in the text of a row.
func replacements(columns []*vector.Vector, row int) (n int) {
	for _, v := range columns {
		switch {
		case v == nil || v.IsNull(row):
		case v.Type.Kind == types.KindString:
			if text := v.Texts[row]; bytes.IndexByte(text, replacement[0]) >= 0 {
				n += bytes.Count(text, replacement)
			}
		case v.Type.Kind == types.KindStruct:
			n += replacements(v.Children, row)
		case v.Type.IsNested():
			for i := v.Spans[row].Start; i < v.Spans[row].End; i++ {
				n += replacements(v.Children, int(i))
			}
		}
	}
	return n
}
