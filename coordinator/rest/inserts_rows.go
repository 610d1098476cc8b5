package rest

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// foldName reads a name as SQL does, but lets a reserved word go without quotes.
func foldName(text string) string {
	if name, err := syntax.ParseName(text); err == nil {
		return name
	}
	return strings.ToUpper(text)
}

// rowReader turns JSON objects into rows for Insert, which does the checks that are not about JSON.
type rowReader struct {
	// columns are the keys, the values and then ROWTIME.
	columns []*pb.Field
	keys    int
	// positions finds a column by each spelling that has been met.
	positions map[string]int
	decoder   jx.Decoder
}

// rememberedSpellings bounds the names that a rowReader keeps.
const rememberedSpellings = 1 << 14

func newRowReader(source *pb.Source) *rowReader {
	keys, rowTime := source.Topic.Key.GetColumns(), []*pb.Field{{Name: "ROWTIME", Type: types.BigInt.Proto()}}
	return &rowReader{columns: slices.Concat(keys, source.Topic.Value.GetColumns(), rowTime), keys: len(keys), positions: map[string]int{}}
}

func (r *rowReader) columnNames() []string {
	return lists.Map(r.columns, func(column *pb.Field) string { return syntax.QuoteName(column.Name) })
}

func (r *rowReader) read(line []byte) (*pb.Row, error) {
	d := &r.decoder
	if d.ResetBytes(line); !utf8.Valid(line) || d.Validate() != nil {
		return nil, errors.New("the line is not valid JSON")
	}
	if d.ResetBytes(line); d.Next() != jx.Object {
		return nil, errors.New("a row must be a JSON object")
	}
	values := make([]*pb.Value, len(r.columns))
	members, err := d.ObjIter()
	for err == nil && members.Next() {
		i := r.position(members.Key())
		if i < 0 {
			return nil, fmt.Errorf("there is no column %q to insert into", members.Key())
		} else if values[i] != nil {
			return nil, fmt.Errorf("column %s is given twice", syntax.QuoteName(r.columns[i].Name))
		}
		if values[i], err = readValue(d, r.columns[i].Type); err != nil {
			err = fmt.Errorf("column %s: %w", syntax.QuoteName(r.columns[i].Name), err)
		}
	}
	if missing := slices.Index(values[:r.keys], nil); err == nil && missing >= 0 {
		err = fmt.Errorf("the row needs its key column %s", syntax.QuoteName(r.columns[missing].Name))
	}
	return &pb.Row{Values: values}, err
}

func (r *rowReader) position(spelling []byte) int {
	i, known := r.positions[string(spelling)]
	if !known {
		if i = findField(r.columns, string(spelling)); len(r.positions) < rememberedSpellings {
			r.positions[string(spelling)] = i
		}
	}
	return i
}

// findField takes a name as it is if a field has it, and otherwise as SQL would. It returns -1 for no field.
func findField(fields []*pb.Field, name string) int {
	named := func(f *pb.Field) bool { return f.Name == name }
	if i := slices.IndexFunc(fields, named); i >= 0 {
		return i
	}
	name = foldName(name)
	return slices.IndexFunc(fields, named)
}

// readValue reads valid JSON. It nests no deeper than the type does.
func readValue(d *jx.Decoder, t *pb.Type) (*pb.Value, error) {
	switch found := d.Next(); {
	case found == jx.Null:
		return &pb.Value{}, d.Null()
	case found == jx.String:
		text, err := d.Str()
		if t.Kind == pb.TypeKind_TYPE_KIND_BOOLEAN {
			if _, ok := sqlvalue.ParseBoolean([]byte(text)); !ok {
				err = fmt.Errorf("%.64q is not a valid BOOLEAN", text)
			}
		}
		return &pb.Value{Kind: &pb.Value_String_{String_: text}}, err
	case found == jx.Bool && t.Kind == pb.TypeKind_TYPE_KIND_BOOLEAN:
		value, err := d.Bool()
		return &pb.Value{Kind: &pb.Value_Boolean{Boolean: value}}, err
	case found == jx.Number && isNumber(t.Kind):
		return readNumber(d, t.Kind)
	case found == jx.Array && t.Kind == pb.TypeKind_TYPE_KIND_ARRAY:
		return readArray(d, t)
	case found == jx.Object && t.Kind == pb.TypeKind_TYPE_KIND_MAP:
		return readMap(d, t)
	case found == jx.Object && t.Kind == pb.TypeKind_TYPE_KIND_STRUCT:
		return readStruct(d, t)
	default:
		return nil, fmt.Errorf("expected %s, but found a JSON %s", types.FromProto(t), found)
	}
}

func isNumber(kind pb.TypeKind) bool {
	return kind >= pb.TypeKind_TYPE_KIND_INT && kind <= pb.TypeKind_TYPE_KIND_DECIMAL
}

func readNumber(d *jx.Decoder, kind pb.TypeKind) (*pb.Value, error) {
	digits, err := d.Num()
	switch {
	case err != nil:
		return nil, err
	case kind == pb.TypeKind_TYPE_KIND_DECIMAL:
		return &pb.Value{Kind: &pb.Value_Decimal{Decimal: string(digits)}}, nil
	case kind == pb.TypeKind_TYPE_KIND_DOUBLE:
		if n, err := strconv.ParseFloat(string(digits), 64); err == nil {
			return &pb.Value{Kind: &pb.Value_Double{Double: n}}, nil
		}
	default:
		if n, err := strconv.ParseInt(string(digits), 10, 64); err == nil {
			return &pb.Value{Kind: &pb.Value_Integer{Integer: n}}, nil
		}
	}
	return nil, fmt.Errorf("%.64s is not a valid %s", string(digits), types.FromProto(&pb.Type{Kind: kind}))
}

func readArray(d *jx.Decoder, t *pb.Type) (*pb.Value, error) {
	array := &pb.ValueList{}
	elements, err := d.ArrIter()
	for err == nil && elements.Next() {
		var element *pb.Value
		element, err = readValue(d, t.Element)
		array.Values = append(array.Values, element)
	}
	return &pb.Value{Kind: &pb.Value_Array{Array: array}}, err
}

func readMap(d *jx.Decoder, t *pb.Type) (*pb.Value, error) {
	m := &pb.ValueMap{}
	members, err := d.ObjIter()
	for err == nil && members.Next() {
		entry := &pb.ValueMap_Entry{Key: &pb.Value{Kind: &pb.Value_String_{String_: string(members.Key())}}}
		entry.Value, err = readValue(d, t.Element)
		m.Entries = append(m.Entries, entry)
	}
	return &pb.Value{Kind: &pb.Value_Map{Map: m}}, err
}

func readStruct(d *jx.Decoder, t *pb.Type) (*pb.Value, error) {
	s := &pb.ValueStruct{}
	members, err := d.ObjIter()
	for err == nil && members.Next() {
		i := findField(t.Fields, string(members.Key()))
		if i < 0 {
			return nil, fmt.Errorf("%s has no field %q", types.FromProto(t), members.Key())
		}
		member := &pb.ValueStruct_Member{Name: t.Fields[i].Name}
		member.Value, err = readValue(d, t.Fields[i].Type)
		s.Members = append(s.Members, member)
	}
	return &pb.Value{Kind: &pb.Value_Struct{Struct: s}}, err
}
