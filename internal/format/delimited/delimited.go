// Package delimited is the DELIMITED format: one line of CSV, in which an empty field is NULL.
// It scans the line in place, because encoding/csv would allocate for every record.
package delimited

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sluice-sql/sluice/internal/base/digits"
	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

// Check reports whether the format can hold the columns.
func Check(layout codec.Layout) error {
	if d := layout.Delimiter; utf8.RuneCountInString(d) > 1 || strings.ContainsAny(d, "\"\r\n") {
		return fmt.Errorf("the delimiter %q must be one character other than a quote or a line break", d)
	}
	for _, column := range layout.Columns {
		if column.Type.IsNested() {
			return fmt.Errorf("it holds no nested types, but there is %s", column)
		}
	}
	return nil
}

// Codec reads and writes lines. It is not safe for concurrent use.
type Codec struct {
	columns   []types.Field
	delimiter []byte
	isoTimes  bool
	encoding  codec.Encoding
	scratch   []byte
}

// New returns a codec of a layout that passed Check.
func New(layout codec.Layout) *Codec {
	return &Codec{columns: layout.Columns, delimiter: []byte(cmp.Or(layout.Delimiter, ",")), isoTimes: layout.ISOTimes, encoding: layout.Encoding}
}

// Decode implements [codec.Decoder].
func (c *Codec) Decode(data []byte, columns []*vector.Vector, row int) error {
	rest := bytes.TrimRight(bytes.TrimPrefix(data, []byte("\uFEFF")), "\r\n")
	count := 0
	for more := true; more; count++ {
		var field []byte
		escaped := false
		if len(rest) > 0 && rest[0] == '"' {
			end := closingQuote(rest)
			if end < 0 {
				return errors.New("a quoted field has no closing quote")
			}
			field, escaped = rest[1:end], bytes.IndexByte(rest[1:end], '"') >= 0
			var between []byte
			if between, rest, more = bytes.Cut(rest[end+1:], c.delimiter); len(sqlvalue.Trim(between)) > 0 {
				return fmt.Errorf("a quoted field is followed by %s, not by the delimiter", codec.Quote(between))
			}
		} else {
			field, rest, more = bytes.Cut(rest, c.delimiter)
		}
		if count >= len(columns) || columns[count] == nil || len(field) == 0 {
			continue
		}
		if escaped {
			field = undouble(field, &columns[count].Arena)
		}
		if err := store(field[:len(field):len(field)], c.encoding.Member(count), columns[count], row); err != nil {
			return codec.InField(c.columns[count].Name, err)
		}
	}
	if count != len(columns) {
		return fmt.Errorf("the line has %d fields, but there are %d columns", count, len(columns))
	}
	return nil
}

func closingQuote(text []byte) int {
	for i := 1; ; i += 2 {
		next := bytes.IndexByte(text[i:], '"')
		if next < 0 {
			return -1
		}
		if i += next; i+1 == len(text) || text[i+1] != '"' {
			return i
		}
	}
}

func undouble(field []byte, arena *vector.Arena) []byte {
	text := arena.Tail(len(field))
	for i := 0; i < len(field); i++ {
		if text = append(text, field[i]); field[i] == '"' {
			i++
		}
	}
	return arena.Keep(text)
}

func store(field []byte, encoding codec.Encoding, v *vector.Vector, row int) error {
	switch v.Type.Kind {
	case types.KindString:
		v.SetText(row, codec.ValidText(field))
	case types.KindBoolean:
		return sqlvalue.ParseText(field, v, row)
	default:
		return encoding.ParseScalar(field, v, row)
	}
	return nil
}

// Write is the format's [codec.Writer].
func (c *Codec) Write(dst []byte, columns []*vector.Vector, row int) ([]byte, error) {
	for i, v := range columns {
		if i > 0 {
			dst = append(dst, c.delimiter...)
		}
		if v.IsNull(row) {
			continue
		}
		start := len(dst)
		if dst = c.appendValue(dst, v, row); !c.needsQuotes(dst[start:], i == 0, v.Type.Kind == types.KindString) {
			continue
		}
		c.scratch = append(c.scratch[:0], dst[start:]...)
		dst = append(dst[:start], '"')
		for _, b := range c.scratch {
			if dst = append(dst, b); b == '"' {
				dst = append(dst, b)
			}
		}
		dst = append(dst, '"')
	}
	return dst, nil
}

func (c *Codec) appendValue(dst []byte, v *vector.Vector, row int) []byte {
	switch v.Type.Kind {
	case types.KindString:
		return append(dst, codec.ValidText(v.Texts[row])...)
	case types.KindBytes:
		return base64.StdEncoding.AppendEncode(dst, v.Texts[row])
	case types.KindBoolean:
		return strconv.AppendBool(dst, v.Ints[row] != 0)
	case types.KindDouble:
		return sqlvalue.AppendDouble(dst, v.Floats[row])
	case types.KindDecimal:
		return decimal.At(v, row).Append(dst)
	default:
		if c.isoTimes && v.Type.IsTemporal() {
			return sqlvalue.AppendISO(dst, v.Type.Kind, v.Ints[row])
		}
		return digits.AppendInt(dst, v.Ints[row])
	}
}

// needsQuotes follows the CSV library that ksqlDB writes with, so that keys get the same bytes.
func (c *Codec) needsQuotes(field []byte, first, isText bool) bool {
	if len(field) == 0 {
		return first
	}
	if lead := field[0]; lead <= '#' || field[len(field)-1] <= ' ' || (first && lead-'0' > 9 && lead|0x20-'a' > 'z'-'a') {
		return true
	}
	return bytes.Contains(field, c.delimiter) ||
		(isText && (bytes.IndexByte(field, '"') >= 0 || bytes.IndexByte(field, '\n') >= 0 || bytes.IndexByte(field, '\r') >= 0))
}
