package postgres

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/go-faster/jx"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice-sql/sluice/coordinator/postgres/catalog"
	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A TIMESTAMP is an instant, and drivers would read a timestamp without a zone in their own.
var oids = map[pb.TypeKind]uint32{
	pb.TypeKind_TYPE_KIND_UNSPECIFIED: pgtype.TextOID,
	pb.TypeKind_TYPE_KIND_BOOLEAN:     pgtype.BoolOID,
	pb.TypeKind_TYPE_KIND_INT:         pgtype.Int4OID,
	pb.TypeKind_TYPE_KIND_BIGINT:      pgtype.Int8OID,
	pb.TypeKind_TYPE_KIND_DOUBLE:      pgtype.Float8OID,
	pb.TypeKind_TYPE_KIND_DECIMAL:     pgtype.NumericOID,
	pb.TypeKind_TYPE_KIND_STRING:      pgtype.TextOID,
	pb.TypeKind_TYPE_KIND_BYTES:       pgtype.ByteaOID,
	pb.TypeKind_TYPE_KIND_DATE:        pgtype.DateOID,
	pb.TypeKind_TYPE_KIND_TIME:        pgtype.TimeOID,
	pb.TypeKind_TYPE_KIND_TIMESTAMP:   pgtype.TimestamptzOID,
	pb.TypeKind_TYPE_KIND_ARRAY:       pgtype.JSONOID,
	pb.TypeKind_TYPE_KIND_MAP:         pgtype.JSONOID,
	pb.TypeKind_TYPE_KIND_STRUCT:      pgtype.JSONOID,
}

func oidOf(t *pb.Type) uint32 { return oids[t.GetKind()] }

func columnOf(name string, t *pb.Type) catalog.Column {
	column := catalog.Column{Name: name, Type: oidOf(t), Modifier: -1}
	if column.Type == pgtype.NumericOID {
		column.Modifier = catalog.NumericModifier(t.Precision, t.Scale)
	}
	return column
}

// codec converts values to and from PostgreSQL's two formats. It keeps its buffers from row to row.
type codec struct {
	types  *pgtype.Map
	row    pgproto3.DataRow
	buffer []byte
	json   jx.Writer
}

// newCodec starts with a buffer, since an empty value in a nil one would be sent as NULL.
func newCodec() codec { return codec{types: pgtype.NewMap(), buffer: make([]byte, 0, 256)} }

var jsonStyle = &sqlvalue.JSONStyle{
	String:       func(w *jx.Writer, text string) { w.Str(text) },
	AppendDouble: sqlvalue.AppendDouble,
	Time:         func(text string) string { return text },
}

func (c *codec) appendValue(dst []byte, value *pb.Value, oid uint32, format int16) ([]byte, error) {
	if format == pgproto3.TextFormat || isTextInBinary(oid) {
		return c.appendText(dst, value), nil
	}
	switch v := value.Kind.(type) {
	case *pb.Value_Integer:
		switch oid {
		case pgtype.Int4OID:
			return binary.BigEndian.AppendUint32(dst, uint32(v.Integer)), nil
		case pgtype.Int8OID:
			return binary.BigEndian.AppendUint64(dst, uint64(v.Integer)), nil
		}
	case *pb.Value_Double:
		return binary.BigEndian.AppendUint64(dst, math.Float64bits(v.Double)), nil
	case *pb.Value_Bytes:
		return append(dst, v.Bytes...), nil
	case *pb.Value_Boolean:
		if v.Boolean {
			return append(dst, 1), nil
		}
		return append(dst, 0), nil
	case *pb.Value_Date:
		return binary.BigEndian.AppendUint32(dst, uint32((instant(v.Date).UnixMilli()-epochMillis)/sqlvalue.DayMillis)), nil
	case *pb.Value_Time:
		millis, err := sqlvalue.ParseTime([]byte(v.Time))
		return binary.BigEndian.AppendUint64(dst, uint64(millis*1000)), err
	case *pb.Value_Timestamp:
		millis := instant(v.Timestamp).UnixMilli() - epochMillis
		if millis > math.MaxInt64/1000 || millis < math.MinInt64/1000 {
			return nil, pgsql.Errorf(pgsql.DataException, "the timestamp %s is beyond PostgreSQL's range", v.Timestamp)
		}
		return binary.BigEndian.AppendUint64(dst, uint64(millis*1000)), nil
	}
	return c.transcode(dst, c.appendText(nil, value), oid, pgproto3.TextFormat, pgproto3.BinaryFormat)
}

// epochMillis is the start of 2000, from which PostgreSQL counts.
const epochMillis = 946_684_800_000

// isTextInBinary reports whether a type's two formats are the same.
func isTextInBinary(oid uint32) bool {
	switch oid {
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.NameOID, pgtype.QCharOID, pgtype.JSONOID, pgtype.UnknownOID:
		return true
	}
	return false
}

// transcode appends a value in its other format.
func (c *codec) transcode(dst, data []byte, oid uint32, from, to int16) ([]byte, error) {
	t, known := c.types.TypeForOID(oid)
	if !known {
		return nil, pgsql.Errorf(pgsql.FeatureNotSupported, "the type with the id %d has no binary format here", oid)
	}
	value, err := t.Codec.DecodeValue(c.types, oid, from, data)
	if err == nil {
		dst, err = c.types.Encode(oid, to, value, dst)
	}
	if err != nil {
		return nil, pgsql.Errorf(pgsql.InvalidBinary, "the value is not a %s: %v", t.Name, err)
	}
	return dst, nil
}

func (c *codec) appendText(dst []byte, value *pb.Value) []byte {
	switch v := value.Kind.(type) {
	case *pb.Value_String_:
		return append(dst, v.String_...)
	case *pb.Value_Integer:
		return strconv.AppendInt(dst, v.Integer, 10)
	case *pb.Value_Double:
		return appendFloat(dst, v.Double)
	case *pb.Value_Decimal:
		return append(dst, v.Decimal...)
	case *pb.Value_Boolean:
		return append(dst, strconv.FormatBool(v.Boolean)[0])
	case *pb.Value_Bytes:
		return hex.AppendEncode(append(dst, `\x`...), v.Bytes)
	case *pb.Value_Date:
		return appendInstant(dst, instant(v.Date), "-01-02")
	case *pb.Value_Time:
		return append(dst, strings.TrimSuffix(strings.TrimRight(v.Time, "0"), ".")...)
	case *pb.Value_Timestamp:
		return appendInstant(dst, instant(v.Timestamp), "-01-02 15:04:05.999-07")
	}
	c.json.Buf = dst
	jsonStyle.Write(&c.json, value)
	dst, c.json.Buf = c.json.Buf, nil
	return dst
}

func appendFloat(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size != 0 && (size < 1e-4 || size >= 1e15):
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}

// instant reads a DATE or a TIMESTAMP that Sluice has written.
func instant(text string) time.Time {
	millis, _ := sqlvalue.ParseTimestamp([]byte(text))
	return time.UnixMilli(millis).UTC()
}

// appendInstant writes the year, and the rest by a layout. PostgreSQL has no year 0.
func appendInstant(dst []byte, t time.Time, layout string) []byte {
	year, era := t.Year(), ""
	if year < 1 {
		year, era = 1-year, " BC"
	}
	for width := 1000; width > year; width /= 10 {
		dst = append(dst, '0')
	}
	return append(t.AppendFormat(strconv.AppendInt(dst, int64(year), 10), layout), era...)
}
