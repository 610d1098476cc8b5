// Package display turns values and untrusted text into text for people, as the shell and the
// console show it.
package display

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// DeletedColumn follows the columns of a push query on a table, and is true in a row that says that its key is gone.
const DeletedColumn = "_deleted"

// IsUnsafe reports whether a character could move the cursor, start an escape
// sequence or change the direction of the text around it.
func IsUnsafe(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Escape spells out, as Go does, the characters that are unsafe to print, except those in keep.
func Escape(text, keep string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, IsUnsafe) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if IsUnsafe(r) && !strings.ContainsRune(keep, r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Printable returns text that may come from anywhere in a form that is safe to print. Lines stay lines.
func Printable(text string) string { return Escape(text, "\n\t") }

// scalarText returns a value that is not nested or NULL as plain text.
func scalarText(value *pb.Value) (text string, ok bool) {
	switch x := value.GetKind().(type) {
	case *pb.Value_Boolean:
		return strconv.FormatBool(x.Boolean), true
	case *pb.Value_Integer:
		return strconv.FormatInt(x.Integer, 10), true
	case *pb.Value_Double:
		return doubleText(x.Double), true
	case *pb.Value_Decimal:
		return x.Decimal, true
	case *pb.Value_String_:
		return x.String_, true
	case *pb.Value_Bytes:
		return base64.StdEncoding.EncodeToString(x.Bytes), true
	case *pb.Value_Date:
		return x.Date, true
	case *pb.Value_Time:
		return x.Time, true
	case *pb.Value_Timestamp:
		return x.Timestamp, true
	default:
		return "", false
	}
}

func doubleText(f float64) string {
	switch size := math.Abs(f); {
	case math.IsInf(f, 0):
		return strings.TrimPrefix(strconv.FormatFloat(f, 'f', 0, 64), "+") + "inity"
	case size >= 1e21 || size != 0 && size < 1e-6:
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', 1, 64)
	default:
		return strconv.FormatFloat(f, 'f', -1, 64)
	}
}

// PlainText returns a value as text: a scalar as it is, and any other as JSON.
func PlainText(value *pb.Value) string {
	if text, ok := scalarText(value); ok {
		return text
	}
	var w jx.Writer
	JSON.Write(&w, value)
	return string(w.Buf)
}

// KeyText returns a text that is equal for rows that are equal in these columns.
func KeyText(row *pb.Row, columns []int32) string {
	var key jx.Writer
	for _, column := range columns {
		JSON.Write(&key, row.GetValues()[column])
		key.Comma()
	}
	return string(key.Buf)
}

// JSON writes values with strings that are safe to print, which a JSON library's are not.
var JSON = &sqlvalue.JSONStyle{
	String:       func(w *jx.Writer, text string) { w.Buf = appendJSONString(w.Buf, text) },
	Time:         func(text string) string { return text },
	AppendDouble: func(dst []byte, f float64) []byte { return append(dst, doubleText(f)...) },
}

func appendJSONString(dst []byte, text string) []byte {
	dst = append(dst, '"')
	for _, r := range text {
		switch r {
		case '"', '\\':
			dst = append(dst, '\\', byte(r))
		case '\n':
			dst = append(dst, `\n`...)
		default:
			dst = AppendJSONRune(dst, r)
		}
	}
	return append(dst, '"')
}

// AppendJSONRune appends a character of a JSON text, as an escape if it is unsafe to print.
func AppendJSONRune(dst []byte, r rune) []byte {
	if IsUnsafe(r) {
		return fmt.Appendf(dst, `\u%04x`, r)
	}
	return utf8.AppendRune(dst, r)
}
