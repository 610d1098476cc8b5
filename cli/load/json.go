package load

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"time"

	"github.com/go-faster/jx"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var startsAsJSON = regexp.MustCompile(`^\s*(\[\s*)?\{`).Match

// jsonReader reads one object from each line. A column that an object leaves out is NULL.
type jsonReader struct {
	in     input
	all    []*pb.Field
	parser *parser
	line   int
}

func (r *jsonReader) columns() []*pb.Field { return r.all }

func (r *jsonReader) next() ([]*pb.Value, int, error) {
	for {
		r.in.startRow()
		text, err := r.in.ReadBytes('\n')
		if err != nil && (len(text) == 0 || !errors.Is(err, io.EOF)) {
			return nil, 0, err
		}
		r.line++
		if text = bytes.TrimSpace(text); len(text) == 0 {
			continue
		}
		if text[0] != '{' || !jx.Valid(text) {
			return nil, 0, &LineError{r.line, errors.New("the line is not one whole JSON object, as JSON Lines needs; jq -c rewrites other JSON that way")}
		}
		values, err := r.parser.members(jx.DecodeBytes(text), r.all, "column")
		if err != nil {
			return nil, 0, &LineError{r.line, err}
		}
		return values, r.line, nil
	}
}

// members reads an object into one value for each field.
func (p *parser) members(d *jx.Decoder, fields []*pb.Field, noun string) ([]*pb.Value, error) {
	values := make([]*pb.Value, len(fields))
	var unknown []string
	object, err := d.ObjIter()
	for err == nil && object.Next() {
		switch i := p.position(fields, object.Key()); {
		case i < 0:
			unknown = append(unknown, string(object.Key()))
			err = d.Skip()
		case values[i] != nil:
			err = fmt.Errorf("the %s %s is given twice", noun, fields[i].GetName())
		default:
			if values[i], err = p.fromJSON(d, fields[i].GetType()); err != nil {
				err = fmt.Errorf("%s %s: %w", noun, fields[i].GetName(), err)
			}
		}
	}
	var absent []*pb.Field
	for i := range values {
		if values[i] == nil {
			if values[i] = null; len(unknown) > 0 && fields[i] != rowTime {
				absent = append(absent, fields[i])
			}
		}
	}
	for i := 0; err == nil && i < len(unknown); i++ {
		err = p.skipUnknown(unknown[i], absent)
	}
	return values, err
}

// position is findColumn with a memory, since every line repeats the names.
func (p *parser) position(fields []*pb.Field, name []byte) int {
	if len(fields) == 0 {
		return -1
	}
	known := p.positions[fields[0]]
	if known == nil {
		known = map[string]int{}
		p.positions[fields[0]] = known
	}
	i, ok := known[string(name)]
	if !ok {
		// The names in a file need not repeat, and must not fill the memory if they do not.
		if i = findColumn(fields, string(name)); len(known) < 2*len(fields)+100 {
			known[string(name)] = i
		}
	}
	return i
}

// fromJSON reads the next value of a document that is known to be valid.
func (p *parser) fromJSON(d *jx.Decoder, t *pb.Type) (*pb.Value, error) {
	next, kind := d.Next(), t.GetKind()
	switch {
	case next == jx.Null:
		return null, d.Null()
	case next == jx.String:
		text, err := d.Str()
		if err != nil {
			return nil, err
		}
		return p.fromText(text, t)
	case next == jx.Array && kind == pb.TypeKind_TYPE_KIND_ARRAY:
		return p.array(d, t)
	case next == jx.Object && kind == pb.TypeKind_TYPE_KIND_MAP:
		return p.entries(d, t)
	case next == jx.Object && kind == pb.TypeKind_TYPE_KIND_STRUCT:
		values, err := p.members(d, t.GetFields(), "field")
		record := &pb.ValueStruct{}
		for i, value := range values {
			record.Members = append(record.Members, &pb.ValueStruct_Member{Name: t.Fields[i].GetName(), Value: value})
		}
		return &pb.Value{Kind: &pb.Value_Struct{Struct: record}}, err
	}
	raw, err := d.Raw()
	if err != nil {
		return nil, err
	}
	text := string(bytes.TrimSpace(raw))
	switch kind {
	case pb.TypeKind_TYPE_KIND_DATE, pb.TypeKind_TYPE_KIND_TIME, pb.TypeKind_TYPE_KIND_TIMESTAMP:
		return p.fromEpoch(text, t)
	case pb.TypeKind_TYPE_KIND_BYTES, pb.TypeKind_TYPE_KIND_ARRAY, pb.TypeKind_TYPE_KIND_MAP, pb.TypeKind_TYPE_KIND_STRUCT:
		return nil, mismatch(text, t)
	default:
		return p.scalar(text, t)
	}
}

func (p *parser) array(d *jx.Decoder, t *pb.Type) (*pb.Value, error) {
	list := &pb.ValueList{}
	elements, err := d.ArrIter()
	for err == nil && elements.Next() {
		var element *pb.Value
		element, err = p.fromJSON(d, t.GetElement())
		list.Values = append(list.Values, element)
	}
	return &pb.Value{Kind: &pb.Value_Array{Array: list}}, err
}

func (p *parser) entries(d *jx.Decoder, t *pb.Type) (*pb.Value, error) {
	entries, seen := &pb.ValueMap{}, map[string]bool{}
	object, err := d.ObjIter()
	for err == nil && object.Next() {
		key, entry := string(object.Key()), &pb.ValueMap_Entry{}
		if seen[key] {
			return nil, fmt.Errorf("the key %.64q is given twice", key)
		}
		if entry.Key, err = p.scalar(key, t.GetKey()); err == nil {
			entry.Value, err = p.fromJSON(d, t.GetElement())
		}
		entries.Entries, seen[key] = append(entries.Entries, entry), true
	}
	return &pb.Value{Kind: &pb.Value_Map{Map: entries}}, err
}

// The instants that a date of four digits can name, in epoch milliseconds.
var (
	firstMillis = time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()
	endMillis   = time.Date(10_000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()
)

// fromEpoch reads a number as the JSON format stores times: days for a DATE, and otherwise milliseconds.
func (p *parser) fromEpoch(text string, t *pb.Type) (*pb.Value, error) {
	first, end := firstMillis, endMillis
	switch t.GetKind() {
	case pb.TypeKind_TYPE_KIND_DATE:
		first, end = first/sqlvalue.DayMillis, end/sqlvalue.DayMillis
	case pb.TypeKind_TYPE_KIND_TIME:
		first, end = 0, sqlvalue.DayMillis
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < first || n >= end {
		return nil, mismatch(text, t)
	}
	return p.temporal(n, t), nil
}

func mismatch(text string, t *pb.Type) error {
	return fmt.Errorf("%.64q is not of type %s", text, types.FromProto(t))
}
