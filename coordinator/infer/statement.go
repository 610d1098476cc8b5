package infer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/display"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/debezium"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// definition is a CREATE statement to try.
type definition struct {
	name, topic, recordType string
	table                   bool
	key, value              layout
}

var notInName = regexp.MustCompile(`[^A-Z0-9]+`)

// newName makes a free name that needs no quotes from the record's type, or else from the topic.
func (in *Inference) newName(topic, recordType string) string {
	if recordType != "" {
		topic = recordType[strings.LastIndex(recordType, ".")+1:]
	}
	base := strings.Trim(notInName.ReplaceAllString(strings.ToUpper(topic), "_"), "_")
	if syntax.QuoteName(base) != base || base == "" {
		base = "T_" + base
	}
	name := base
	for n := 2; in.Taken(name) || slices.Contains(in.names, name); n++ {
		name = fmt.Sprintf("%s_%d", base, n)
	}
	in.names = append(in.names, name)
	return name
}

// sql returns the statement, and the fields that it has no column for.
func (d definition) sql() (sql string, omitted []string) {
	var n namer
	keys, values := d.columns(&n)
	kind, role := syntax.Stream, " KEY"
	if d.table {
		kind, role = syntax.Table, " PRIMARY KEY"
	}
	var columns []string
	for _, key := range keys {
		columns = append(columns, declare(key)+role)
	}
	for _, value := range values {
		columns = append(columns, declare(value))
	}
	return fmt.Sprintf("CREATE %s %s (\n  %s\n) WITH (\n  %s\n);", kind, d.name, strings.Join(columns, ",\n  "), strings.Join(d.properties(), ",\n  ")), n.omitted
}

func (d definition) columns(n *namer) (keys, values []types.Field) {
	values = []types.Field{{Name: "ROWVAL", Type: d.value.typ}}
	if d.value.debezium {
		values, _ = debezium.Columns(d.value.typ.Fields, !d.table) // The layout has been found to be an event's.
	} else if !d.value.bare {
		values = d.value.typ.Fields
	}
	values = n.fields(values, true)
	named := func(name string) func(types.Field) bool {
		return func(f types.Field) bool { return strings.EqualFold(f.Name, name) }
	}
	switch {
	case d.key.typ == nil:
	case d.key.typ.Kind == types.KindStruct && (d.value.debezium || d.key.format == pb.Format_FORMAT_PROTOBUF):
		keys = n.fields(d.key.typ.Fields, true)
		for _, key := range keys {
			// A name stands for one column. Such a field repeats the key's.
			values = slices.DeleteFunc(values, named(key.Name))
		}
	default:
		name := "ROWKEY"
		for slices.ContainsFunc(values, named(name)) {
			name += "_"
		}
		keys = n.fields([]types.Field{{Name: name, Type: d.key.typ}}, true)
	}
	return keys, values
}

func (d definition) properties() (list []string) {
	add := func(name, value string) {
		if value != "" {
			list = append(list, name+" = "+syntax.QuoteString(value))
		}
	}
	add("KAFKA_TOPIC", d.topic)
	add("KEY_FORMAT", format.Name(d.key.format))
	add("VALUE_FORMAT", format.Name(d.value.format))
	add("VALUE_DELIMITER", d.value.delimiter)
	if format.UsesRegistry(d.value.format) {
		add("RECORD_TYPE", d.recordType)
	}
	if d.value.debezium {
		add("ENVELOPE", "DEBEZIUM")
	}
	if d.value.bare && format.CanWrap(d.value.format) {
		list = append(list, "WRAP_SINGLE_VALUE = false")
	}
	return list
}

func declare(f types.Field) string { return syntax.QuoteName(f.Name) + " " + spell(f.Type) }

// spell writes a type with no more quotes than its names need.
func spell(t *types.Type) string {
	switch t.Kind {
	case types.KindArray:
		return "ARRAY<" + spell(t.Elem) + ">"
	case types.KindMap:
		return "MAP<STRING, " + spell(t.Elem) + ">"
	case types.KindStruct:
		members := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			members[i] = declare(f)
		}
		return "STRUCT<" + strings.Join(members, ", ") + ">"
	default:
		return t.String()
	}
}

// namer turns the names of fields into those of columns and members.
type namer struct{ omitted []string }

// fields puts a name in upper case if it then is a plain word that no other field has. The rest keep their spelling.
func (n *namer) fields(fields []types.Field, columns bool) (named []types.Field) {
	spellings := map[string]int{}
	for _, f := range fields {
		spellings[strings.ToUpper(f.Name)]++
	}
	for _, f := range fields {
		name := strings.ToUpper(f.Name)
		if spellings[name] > 1 || syntax.QuoteName(name) != name || columns && plan.IsPseudoColumn(name) {
			name = f.Name
		}
		// A terminal would not show such a name as it is.
		if name == "" || display.Escape(name, "") != name || columns && plan.IsPseudoColumn(name) {
			n.omitted = append(n.omitted, f.Name)
			continue
		}
		named = append(named, types.Field{Name: name, Type: n.typeOf(f.Type)})
	}
	return named
}

func (n *namer) typeOf(t *types.Type) *types.Type {
	switch t.Kind {
	case types.KindStruct:
		return types.Struct(n.fields(t.Fields, false)...)
	case types.KindArray:
		return types.Array(n.typeOf(t.Elem))
	case types.KindMap:
		return types.Map(types.String, n.typeOf(t.Elem))
	default:
		return t
	}
}
