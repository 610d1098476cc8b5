package sqlvalue

import (
	"encoding/base64"
	"math"

	"github.com/go-faster/jx"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// JSONStyle writes the API's values as JSON. Its fields are the spellings in which consumers differ.
type JSONStyle struct {
	// String writes text as a JSON string, with its quotes.
	String func(w *jx.Writer, text string)
	// AppendDouble appends a DOUBLE without quotes. NaN and the infinities are quoted afterwards.
	AppendDouble func(dst []byte, f float64) []byte
	// Time rewrites the text of a TIME.
	Time func(text string) string
}

// Write appends a value to the buffer of w. BYTES are base64, and a MAP or a STRUCT is an object.
func (s *JSONStyle) Write(w *jx.Writer, value *pb.Value) {
	switch x := value.GetKind().(type) {
	case *pb.Value_Integer:
		w.Int64(x.Integer)
	case *pb.Value_String_:
		s.String(w, x.String_)
	case *pb.Value_Double:
		if math.IsNaN(x.Double) || math.IsInf(x.Double, 0) {
			w.ByteStr(s.AppendDouble(nil, x.Double))
		} else {
			w.Buf = s.AppendDouble(w.Buf, x.Double)
		}
	case *pb.Value_Boolean:
		w.Bool(x.Boolean)
	case *pb.Value_Decimal:
		w.RawStr(x.Decimal)
	case *pb.Value_Bytes:
		WriteJSONBytes(w, x.Bytes)
	case *pb.Value_Date:
		s.String(w, x.Date)
	case *pb.Value_Time:
		s.String(w, s.Time(x.Time))
	case *pb.Value_Timestamp:
		s.String(w, x.Timestamp)
	case *pb.Value_Array:
		s.WriteArray(w, x.Array.GetValues())
	case *pb.Value_Map:
		s.writeMap(w, x.Map.GetEntries())
	case *pb.Value_Struct:
		members := x.Struct.GetMembers()
		s.WriteObject(w, len(members), func(i int) (string, *pb.Value) { return members[i].GetName(), members[i].GetValue() })
	default:
		w.Null()
	}
}

// WriteArray writes values as an array.
func (s *JSONStyle) WriteArray(w *jx.Writer, values []*pb.Value) {
	w.ArrStart()
	for i, value := range values {
		if i > 0 {
			w.Comma()
		}
		s.Write(w, value)
	}
	w.ArrEnd()
}

// WriteObject writes an object of size members, whose names and values member gives.
func (s *JSONStyle) WriteObject(w *jx.Writer, size int, member func(int) (string, *pb.Value)) {
	w.ObjStart()
	for i := range size {
		if i > 0 {
			w.Comma()
		}
		name, value := member(i)
		s.String(w, name)
		w.RawStr(":")
		s.Write(w, value)
	}
	w.ObjEnd()
}

func (s *JSONStyle) writeMap(w *jx.Writer, entries []*pb.ValueMap_Entry) {
	w.ObjStart()
	for i, entry := range entries {
		if i > 0 {
			w.Comma()
		}
		start := len(w.Buf)
		s.Write(w, entry.GetKey())
		// JSON has only strings for names.
		if w.Buf[start] != '"' {
			key := string(w.Buf[start:])
			w.Buf = w.Buf[:start]
			s.String(w, key)
		}
		w.RawStr(":")
		s.Write(w, entry.GetValue())
	}
	w.ObjEnd()
}

// WriteJSONBytes writes data as a base64 string. Unlike jx, it does not write a nil slice as null.
func WriteJSONBytes(w *jx.Writer, data []byte) {
	w.Buf = append(base64.StdEncoding.AppendEncode(append(w.Buf, '"'), data), '"')
}
