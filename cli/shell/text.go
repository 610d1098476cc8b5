package shell

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// steersTerminal reports whether a character could move the cursor, start an escape
// sequence or change the direction of the text around it.
func steersTerminal(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// escape spells out, as Go does, the characters that would steer a terminal, except those in keep.
func escape(text, keep string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, steersTerminal) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if steersTerminal(r) && !strings.ContainsRune(keep, r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Printable returns text that may come from anywhere in a form that is safe to print. Lines stay lines.
func Printable(text string) string { return escape(text, "\n\t") }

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
	return string(appendJSON(nil, value))
}

// KeyText returns a text that is equal for rows that are equal in these columns.
func KeyText(row *pb.Row, columns []int32) string {
	var key []byte
	for _, column := range columns {
		key = append(appendJSON(key, row.GetValues()[column]), ',')
	}
	return string(key)
}

// appendJSON writes a value as JSON. Its strings are safe to print, which a JSON library's are not.
func appendJSON(dst []byte, value *pb.Value) []byte {
	switch x := value.GetKind().(type) {
	case nil, *pb.Value_Null:
		return append(dst, "null"...)
	case *pb.Value_Array:
		dst = append(dst, '[')
		for i, element := range x.Array.GetValues() {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendJSON(dst, element)
		}
		return append(dst, ']')
	case *pb.Value_Map:
		entries := x.Map.GetEntries()
		return appendObject(dst, len(entries), func(i int) (string, *pb.Value) { return PlainText(entries[i].GetKey()), entries[i].GetValue() })
	case *pb.Value_Struct:
		members := x.Struct.GetMembers()
		return appendObject(dst, len(members), func(i int) (string, *pb.Value) { return members[i].GetName(), members[i].GetValue() })
	case *pb.Value_Boolean, *pb.Value_Integer, *pb.Value_Decimal:
		return append(dst, PlainText(value)...)
	case *pb.Value_Double:
		if !math.IsNaN(x.Double) && !math.IsInf(x.Double, 0) {
			return append(dst, doubleText(x.Double)...)
		}
	}
	return appendJSONString(dst, PlainText(value))
}

func appendObject(dst []byte, size int, member func(int) (string, *pb.Value)) []byte {
	dst = append(dst, '{')
	for i := range size {
		if i > 0 {
			dst = append(dst, ',')
		}
		name, value := member(i)
		dst = appendJSON(append(appendJSONString(dst, name), ':'), value)
	}
	return append(dst, '}')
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
			dst = appendJSONRune(dst, r)
		}
	}
	return append(dst, '"')
}

func appendJSONRune(dst []byte, r rune) []byte {
	if steersTerminal(r) {
		return fmt.Appendf(dst, `\u%04x`, r)
	}
	return utf8.AppendRune(dst, r)
}
