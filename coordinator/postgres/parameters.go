package postgres

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-faster/jx"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice-sql/sluice/coordinator/postgres/catalog"
	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
	"github.com/sluice-sql/sluice/coordinator/tabular"
	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// parameter is one $n of a statement for Sluice.
type parameter struct {
	// oid is its type for the client, and typ for Sluice. Either is unset while it is open. Without typ it is a STRING.
	oid uint32
	typ *pb.Type
}

// typeIn is the type of a ? that stands for the parameter, or for one of its elements.
func (p parameter) typeIn(u use) *pb.Type {
	if u.list {
		return p.typ.GetElement()
	}
	return p.typ
}

var declaredTypes = map[uint32]*types.Type{
	pgtype.BoolOID: types.Boolean, pgtype.Int2OID: types.Int, pgtype.Int4OID: types.Int, pgtype.Int8OID: types.BigInt, pgtype.OIDOID: types.BigInt,
	pgtype.Float4OID: types.Double, pgtype.Float8OID: types.Double, pgtype.NumericOID: types.Decimal(38, 9), pgtype.ByteaOID: types.Bytes,
	pgtype.DateOID: types.Date, pgtype.TimeOID: types.Time, pgtype.TimetzOID: types.Time,
	pgtype.TimestampOID: types.Timestamp, pgtype.TimestamptzOID: types.Timestamp,
}

// declaredParameter leaves the type of JSON to the parameter's place, and takes any type that Sluice lacks as text.
func declaredParameter(oid uint32) parameter {
	switch element := catalog.ElementType(oid); {
	case oid == 0 || oid == pgtype.UnknownOID:
		return parameter{}
	case oid == pgtype.JSONOID || oid == pgtype.JSONBOID:
		return parameter{oid: oid}
	case element != 0:
		return parameter{oid, types.Array(declaredType(element)).Proto()}
	}
	return parameter{oid, declaredType(oid).Proto()}
}

func declaredType(oid uint32) *types.Type {
	if t := declaredTypes[oid]; t != nil {
		return t
	}
	return types.String
}

// sampleArgument returns some value of a type, for an EXPLAIN that runs only so that its columns are known.
func sampleArgument(oid uint32) *string {
	switch t := declaredType(oid); {
	case t == types.Time:
		return new("00:00")
	case t.IsTemporal():
		return new("2000-01-01")
	case oid == pgtype.JSONOID || oid == pgtype.JSONBOID || catalog.ElementType(oid) != 0:
		return nil
	}
	return new("1")
}

func inParameter(index int, err error) error {
	e := *clientError(err)
	e.Message = fmt.Sprintf("parameter $%d: %s", index+1, e.Message)
	return &e
}

// argument returns a parameter's value as PostgreSQL's text, or nil for NULL.
func (c *codec) argument(data []byte, oid uint32, format int16) (_ *string, err error) {
	switch {
	case data == nil:
		return nil, nil
	case format == pgproto3.TextFormat || isTextInBinary(oid):
	case oid == pgtype.Int8OID && len(data) == 8:
		return new(strconv.FormatInt(int64(binary.BigEndian.Uint64(data)), 10)), nil
	case oid == pgtype.JSONBOID && len(data) > 0:
		data = data[1:] // A version comes before the text.
	case catalog.ElementType(oid) != 0 && !isPlausibleArray(data):
		return nil, pgsql.Errorf(pgsql.InvalidBinary, "the value is not an array of one dimension")
	default:
		if data, err = c.transcode([]byte{}, data, oid, pgproto3.BinaryFormat, pgproto3.TextFormat); err != nil {
			return nil, err
		}
	}
	if !utf8.Valid(data) {
		return nil, pgsql.Errorf(pgsql.InvalidEncoding, "the text is not valid UTF-8")
	}
	return new(string(data)), nil
}

// isPlausibleArray checks the count of elements in a binary array's header, for which decoding makes room.
func isPlausibleArray(data []byte) bool {
	const header, dimension, leastElement = 12, 8, 4
	if len(data) < header+dimension {
		return len(data) == header && binary.BigEndian.Uint32(data) == 0
	}
	return binary.BigEndian.Uint32(data) == 1 && int(binary.BigEndian.Uint32(data[header:])) <= len(data)/leastElement
}

// value converts PostgreSQL's text.
func (p parameter) value(argument *string) (*pb.Value, error) {
	if argument == nil {
		return tabular.Null(), nil
	}
	text := *argument
	switch p.typ.GetKind() {
	case pb.TypeKind_TYPE_KIND_UNSPECIFIED, pb.TypeKind_TYPE_KIND_STRING:
		return tabular.Text(text), nil
	case pb.TypeKind_TYPE_KIND_BYTES:
		data, err := parseBytea(text)
		return &pb.Value{Kind: &pb.Value_Bytes{Bytes: data}}, err
	case pb.TypeKind_TYPE_KIND_ARRAY, pb.TypeKind_TYPE_KIND_MAP, pb.TypeKind_TYPE_KIND_STRUCT:
		return p.nested(text)
	}
	if value, ok := p.scalar(strings.TrimSpace(text)); ok {
		return value, nil
	}
	return nil, errInvalid(text, p.typ)
}

func errInvalid(text string, t *pb.Type) error {
	return pgsql.Errorf(pgsql.InvalidText, "%.60q is not a value of the type %s", text, types.FromProto(t))
}

// zoneSuffix is what JDBC adds to a date or a time of day, and PostgreSQL ignores there.
var zoneSuffix = regexp.MustCompile(`( |:\d\d(\.\d*)?)[-+][\d:]+$`)

// longYear needs a sign in ISO 8601, and has none in PostgreSQL.
var longYear = regexp.MustCompile(`^\d{5,}-\d\d-`)

func (p parameter) scalar(text string) (_ *pb.Value, ok bool) {
	switch p.typ.Kind {
	case pb.TypeKind_TYPE_KIND_BOOLEAN:
		b, ok := catalog.ParseBoolean(text)
		return &pb.Value{Kind: &pb.Value_Boolean{Boolean: b}}, ok
	case pb.TypeKind_TYPE_KIND_INT:
		n, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, 32)
		return tabular.Count(n), err == nil
	case pb.TypeKind_TYPE_KIND_BIGINT:
		n, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, 64)
		if err != nil && strings.Contains(text, ":") {
			// ROWTIME and a window's bounds are BIGINTs that can be compared with a time.
			return parameter{typ: types.Timestamp.Proto()}.scalar(text)
		}
		return tabular.Count(n), err == nil
	case pb.TypeKind_TYPE_KIND_DOUBLE:
		f, err := strconv.ParseFloat(text, 64)
		return &pb.Value{Kind: &pb.Value_Double{Double: f}}, err == nil
	case pb.TypeKind_TYPE_KIND_DECIMAL:
		_, err := decimal.Parse([]byte(text))
		return &pb.Value{Kind: &pb.Value_Decimal{Decimal: text}}, err == nil
	case pb.TypeKind_TYPE_KIND_DATE, pb.TypeKind_TYPE_KIND_TIME:
		if p.oid != pgtype.TimetzOID {
			text = zoneSuffix.ReplaceAllString(text, "$1")
		}
	}
	if longYear.MatchString(text) {
		text = "+" + text
	}
	parsed := vector.New(types.FromProto(p.typ))
	if sqlvalue.ParseText([]byte(text), parsed, parsed.Grow(1)) != nil {
		return nil, false
	}
	return sqlvalue.ToProto(parsed, 0), true
}

var byteaEscape = regexp.MustCompile(`\\(\\|[0-3][0-7][0-7])`)

func parseBytea(text string) ([]byte, error) {
	digits, isHex := strings.CutPrefix(text, `\x`)
	if !isHex {
		return byteaEscape.ReplaceAllFunc([]byte(text), func(escape []byte) []byte {
			if n, err := strconv.ParseUint(string(escape[1:]), 8, 8); err == nil {
				return []byte{byte(n)}
			}
			return escape[1:]
		}), nil
	}
	data, err := hex.DecodeString(digits)
	if err != nil {
		return nil, errInvalid(text, types.Bytes.Proto())
	}
	return data, nil
}

// nested reads JSON, or for an ARRAY also PostgreSQL's own spelling of one.
func (p parameter) nested(text string) (*pb.Value, error) {
	if p.typ.Kind != pb.TypeKind_TYPE_KIND_ARRAY || !strings.HasPrefix(text, "{") {
		if !jx.Valid([]byte(text)) {
			return nil, pgsql.Errorf(pgsql.InvalidText, "%.60q is not JSON", text)
		}
		return fromJSON(jx.DecodeStr(text), p.typ)
	}
	elements, err := catalog.ParseArray(text)
	if err != nil {
		return nil, err
	}
	list := &pb.ValueList{Values: make([]*pb.Value, len(elements))}
	for i := 0; i < len(elements) && err == nil; i++ {
		list.Values[i], err = parameter{typ: p.typ.Element}.value(elements[i])
	}
	return &pb.Value{Kind: &pb.Value_Array{Array: list}}, err
}

// fromJSON reads valid JSON as results spell it.
func fromJSON(d *jx.Decoder, t *pb.Type) (*pb.Value, error) {
	switch next := d.Next(); {
	case next == jx.Null:
		return tabular.Null(), d.Null()
	case next == jx.Array && t.Kind == pb.TypeKind_TYPE_KIND_ARRAY:
		list := &pb.ValueList{}
		return &pb.Value{Kind: &pb.Value_Array{Array: list}}, d.Arr(func(d *jx.Decoder) error {
			element, err := fromJSON(d, t.Element)
			list.Values = append(list.Values, element)
			return err
		})
	case next == jx.Object && t.Kind == pb.TypeKind_TYPE_KIND_MAP:
		entries := &pb.ValueMap{}
		return &pb.Value{Kind: &pb.Value_Map{Map: entries}}, d.Obj(func(d *jx.Decoder, name string) (err error) {
			entry := &pb.ValueMap_Entry{}
			if entry.Key, err = fromJSONText(name, t.Key); err == nil {
				entry.Value, err = fromJSON(d, t.Element)
			}
			entries.Entries = append(entries.Entries, entry)
			return err
		})
	case next == jx.Object && t.Kind == pb.TypeKind_TYPE_KIND_STRUCT:
		return structFromJSON(d, t)
	case next == jx.String:
		text, _ := d.Str() // It is valid.
		return fromJSONText(text, t)
	case next == jx.Array || next == jx.Object:
		raw, _ := d.Raw()
		return nil, errInvalid(raw.String(), t)
	}
	raw, _ := d.Raw()
	return fromJSONText(strings.TrimSpace(raw.String()), t)
}

func fromJSONText(text string, t *pb.Type) (*pb.Value, error) {
	switch t.Kind {
	case pb.TypeKind_TYPE_KIND_BYTES:
		if data, err := base64.StdEncoding.DecodeString(text); err == nil {
			return &pb.Value{Kind: &pb.Value_Bytes{Bytes: data}}, nil
		}
		return nil, errInvalid(text, t)
	case pb.TypeKind_TYPE_KIND_ARRAY, pb.TypeKind_TYPE_KIND_MAP, pb.TypeKind_TYPE_KIND_STRUCT:
		return nil, errInvalid(text, t)
	}
	return parameter{typ: t}.value(&text)
}

// structFromJSON finds each member by its name, or else by that in upper case.
func structFromJSON(d *jx.Decoder, t *pb.Type) (*pb.Value, error) {
	whole, members := types.FromProto(t), &pb.ValueStruct{}
	for _, field := range t.Fields {
		members.Members = append(members.Members, &pb.ValueStruct_Member{Name: field.Name})
	}
	return &pb.Value{Kind: &pb.Value_Struct{Struct: members}}, d.Obj(func(d *jx.Decoder, name string) (err error) {
		i := whole.FieldIndex(name)
		if i < 0 {
			i = whole.FieldIndex(strings.ToUpper(name))
		}
		if i < 0 {
			return pgsql.Errorf(pgsql.InvalidText, "%s has no field %.60q", whole, name)
		}
		members.Members[i].Value, err = fromJSON(d, t.Fields[i].Type)
		return err
	})
}
