package infer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/debezium"
	"github.com/sluice-sql/sluice/internal/format/jsonfmt"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// layout is one way to read the keys or the values.
type layout struct {
	format    pb.Format
	typ       *types.Type
	delimiter string
	// bare says that typ is that of one column, and not a STRUCT of the columns.
	bare                bool
	debezium, hasSchema bool
}

var noKey = layout{format: pb.Format_FORMAT_NONE}

// part is a key or a value that is not null.
type part struct {
	data    []byte
	headers vector.Headers
}

func partsOf(records []Record, of func(Record) []byte) (parts []part) {
	for _, r := range records {
		if data := of(r); data != nil {
			parts = append(parts, part{data, r.Headers})
		}
	}
	return parts
}

// keyLayouts returns the ways to read the keys, the likeliest first.
func (in *Inference) keyLayouts(ctx context.Context, topic string, records []Record) ([]layout, error) {
	keys := partsOf(records, func(r Record) []byte { return r.Key })
	if len(keys) == 0 {
		return []layout{noKey}, nil
	}
	layouts, err := in.registered(ctx, topic, topic+"-key", format.KeySchemaHeader, keys)
	// A key such as 42 or true is more likely text than JSON.
	if l, ok := asJSON(keys); ok && !slices.ContainsFunc(keys, func(p part) bool { return !bytes.ContainsAny(p.data, `"{[`) }) {
		layouts = append(layouts, l)
	}
	return append(layouts, primitives(keys)...), err
}

// valueLayouts returns the ways to read the values, the likeliest first.
func (in *Inference) valueLayouts(ctx context.Context, topic string, records []Record) ([]layout, error) {
	values := partsOf(records, func(r Record) []byte { return r.Value })
	layouts, err := in.registered(ctx, topic, topic+"-value", format.ValueSchemaHeader, values)
	if l, ok := asJSON(values); ok {
		layouts = append(layouts, l)
	} else if l, ok := asDelimited(values); ok {
		layouts = append(layouts, l)
	}
	if len(layouts) > 0 && isChangeEvent(layouts[0].typ) {
		events := layouts[0]
		events.debezium = true
		layouts = slices.Insert(layouts, 0, events)
	}
	return append(layouts, primitives(values)...), err
}

func isChangeEvent(t *types.Type) bool {
	_, err := debezium.Columns(t.Fields, false)
	return err == nil && t.FieldIndex("source") >= 0
}

// registered returns the layout of the parts' schemas, if each has one.
func (in *Inference) registered(ctx context.Context, topic, subject string, header format.SchemaHeader, parts []part) ([]layout, error) {
	// Many a BIGINT starts as if it named a schema.
	mayBeNumbers := !slices.ContainsFunc(parts, func(p part) bool { return len(p.data) != 8 })
	identifier := format.NewIdentifier(in.Registry, subject, header)
	var schemas []*format.Identity
	for _, p := range parts {
		identity, err := identifier.Identify(ctx, p.headers, p.data)
		if identity == nil {
			if len(schemas) > 0 && !mayBeNumbers {
				in.note("a plainer definition is proposed, since only some records have a schema for %s", subject)
			}
			return nil, err
		}
		if !slices.ContainsFunc(schemas, func(known *format.Identity) bool { return known.Type == identity.Type }) {
			schemas = append(schemas, identity)
		}
	}
	if mayBeNumbers {
		if ok, err := in.belongs(ctx, schemas[0], topic, subject); !ok {
			return nil, err
		}
	}
	slices.SortStableFunc(schemas, func(a, b *format.Identity) int { return cmp.Compare(b.SchemaID, a.SchemaID) })
	t := schemas[0].Type
	for _, older := range schemas[1:] {
		t = widen(t, older.Type)
	}
	return []layout{{format: schemas[0].Format, typ: t, bare: t.Kind != types.KindStruct, hasSchema: true}}, nil
}

// belongs reports whether the registry has a subject for the topic's part, or one for the schema's record type in that topic.
func (in *Inference) belongs(ctx context.Context, schema *format.Identity, topic, subject string) (bool, error) {
	history, err := in.Registry.History(ctx, subject)
	if len(history) > 0 || err != nil || schema.RecordType == "" {
		return len(history) > 0, err
	}
	_, found, err := format.FindRecordType(ctx, in.Registry, topic, &pb.Serde{Format: schema.Format, RecordType: schema.RecordType})
	return found, err
}

// widen adds to the type of a newer schema what only an older one holds.
func widen(newer, older *types.Type) *types.Type {
	switch {
	case newer.Kind == types.KindInt && older.Kind == types.KindBigInt:
		return older
	case newer.Kind != older.Kind || !newer.IsNested():
		return newer
	case newer.Kind != types.KindStruct:
		return &types.Type{Kind: newer.Kind, Key: newer.Key, Elem: widen(newer.Elem, older.Elem)}
	}
	wide := types.Struct(slices.Clone(newer.Fields)...)
	for _, f := range older.Fields {
		if i := newer.FieldIndex(f.Name); i >= 0 {
			wide.Fields[i].Type = widen(newer.Fields[i].Type, f.Type)
		} else {
			wide.Fields = append(wide.Fields, f)
		}
	}
	return wide
}

// asJSON returns a layout if most parts are JSON. Reading the sample then names one that is not.
func asJSON(parts []part) (_ layout, ok bool) {
	var seen observed
	var declared *types.Type
	var lastSchema []byte
	valid := 0
	for _, p := range slices.Backward(parts) {
		data := bytes.TrimPrefix(p.data, []byte("\uFEFF"))
		if !json.Valid(data) {
			continue
		}
		valid++
		var wrapper map[string]json.RawMessage
		if json.Unmarshal(data, &wrapper) == nil && len(wrapper) == 2 && wrapper["schema"] != nil && wrapper["payload"] != nil {
			if bytes.Equal(wrapper["schema"], lastSchema) {
				continue
			}
			if shape, err := jsonfmt.ConnectShape(wrapper["schema"]); shape != nil {
				t := shape.LogicalType()
				declared, lastSchema = widen(cmp.Or(declared, t), t), wrapper["schema"]
				continue
			} else if err == nil {
				data = wrapper["payload"]
			}
		}
		seen.addJSON(data)
	}
	// A change event has the row in either.
	if before, after := seen.members["before"], seen.members["after"]; before != nil && after != nil && seen.members["op"] != nil {
		after.merge(before)
		before.merge(after)
	}
	t := seen.sqlType(mostColumns)
	if declared != nil {
		t = widen(declared, t)
	}
	return layout{format: pb.Format_FORMAT_JSON, typ: t, bare: t.Kind != types.KindStruct, hasSchema: declared != nil}, 2*valid >= len(parts)
}

// asDelimited returns a layout if one delimiter cuts all parts into the same number of fields.
func asDelimited(parts []part) (layout, bool) {
	for _, delimiter := range []rune{'\t', ',', ';', '|'} {
		if t := delimitedType(parts, delimiter); t != nil {
			return layout{format: pb.Format_FORMAT_DELIMITED, typ: t, delimiter: strings.Replace(string(delimiter), "\t", "TAB", 1)}, true
		}
	}
	return layout{}, false
}

func delimitedType(parts []part, delimiter rune) *types.Type {
	var columns []observed
	for _, p := range parts {
		reader := csv.NewReader(bytes.NewReader(p.data))
		reader.Comma = delimiter
		lines, err := reader.ReadAll()
		if err != nil || len(lines) != 1 || !format.IsText(p.data) {
			return nil
		}
		fields := lines[0]
		if len(fields) < 2 || len(fields) > mostColumns || columns != nil && len(fields) != len(columns) {
			return nil
		}
		columns = append(columns, make([]observed, len(fields)-len(columns))...)
		for i, field := range fields {
			columns[i].addField(field)
		}
	}
	t := types.Struct()
	for i := range columns {
		t.Fields = append(t.Fields, types.Field{Name: fmt.Sprint("COL", i+1), Type: columns[i].sqlType(0)})
	}
	return t
}

// primitives returns the layouts of Kafka's own serializers. The last, BYTES, reads anything.
func primitives(parts []part) (layouts []layout) {
	all := func(fits func([]byte) bool) bool {
		return !slices.ContainsFunc(parts, func(p part) bool { return !fits(p.data) })
	}
	var likely *types.Type
	switch {
	case all(format.IsText):
		likely = types.String
	case all(func(data []byte) bool { return len(data) == 4 }):
		likely = types.Int
	case !all(func(data []byte) bool { return len(data) == 8 }):
	case all(func(data []byte) bool { return format.IsLikelyDouble(data) || bytes.Equal(data, make([]byte, 8)) }):
		likely = types.Double
	default:
		likely = types.BigInt
	}
	for _, t := range []*types.Type{likely, types.Bytes} {
		if t != nil {
			layouts = append(layouts, layout{format: pb.Format_FORMAT_KAFKA, typ: t, bare: true})
		}
	}
	return layouts
}
