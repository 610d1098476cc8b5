package avrofmt

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format/codec"
	"github.com/sluice-sql/sluice/internal/format/registry"
)

const (
	// Namespace is that of derived records, unless the user names another.
	Namespace     = "io.confluent.ksql.avro_schemas"
	connectPrefix = "org.apache.kafka.connect.data."
)

// definition is a schema in JSON, with its attributes in the order in which Java writes them.
type definition struct {
	Type       string            `json:"type"`
	Name       string            `json:"name,omitempty"`
	Namespace  string            `json:"namespace,omitempty"`
	Fields     []fieldDefinition `json:"fields,omitzero"`
	Items      any               `json:"items,omitempty"`
	Scale      *int              `json:"scale,omitempty"`
	Precision  int               `json:"precision,omitempty"`
	Version    int               `json:"connect.version,omitempty"`
	Parameters map[string]string `json:"connect.parameters,omitempty"`
	Connect    string            `json:"connect.name,omitempty"`
	Internal   string            `json:"connect.internal.type,omitempty"`
	Logical    string            `json:"logicalType,omitempty"`
}

type fieldDefinition struct {
	Name    string `json:"name"`
	Type    any    `json:"type"`
	Default any    `json:"default"`
}

var plainDefinitions = map[types.Kind]any{
	types.KindBoolean: "boolean", types.KindInt: "int", types.KindBigInt: "long", types.KindDouble: "double",
	types.KindString: "string", types.KindBytes: "bytes",
	types.KindDate:      definition{Type: "int", Version: 1, Connect: connectPrefix + "Date", Logical: "date"},
	types.KindTime:      definition{Type: "int", Version: 1, Connect: connectPrefix + "Time", Logical: "time-millis"},
	types.KindTimestamp: definition{Type: "long", Version: 1, Connect: connectPrefix + "Timestamp", Logical: "timestamp-millis"},
}

// Derive returns the schema that ksqlDB gives to the columns.
func Derive(layout codec.Layout) (*registry.Schema, error) {
	// Java checks only the last part of a name, and Debezium's namespaces have hyphens.
	fullName := cmp.Or(layout.FullName, Namespace+".KsqlDataSourceSchema")
	dot := strings.LastIndexByte(fullName, '.')
	namespace, name := fullName[:max(dot, 0)], fullName[dot+1:]
	if err := checkName(name); err != nil {
		return nil, fmt.Errorf("schema name %q: %w", fullName, err)
	}
	d := deriver{namespace: namespace, taken: map[string]bool{}}
	root := d.define(layout.Type(), name, namespace)
	if d.err != nil {
		return nil, d.err
	}
	text, err := json.Marshal(root)
	return &registry.Schema{Type: registry.Avro, Text: string(text)}, err
}

var javaName = regexp.MustCompile(`^[\pL_][\pL\p{Nd}_]*$`)

// checkName reports whether Java's Avro allows a name. Its letters need not be ASCII.
func checkName(name string) error {
	if !javaName.MatchString(name) {
		return fmt.Errorf("the name %q must consist of letters, digits and _, and not start with a digit", name)
	}
	return nil
}

type deriver struct {
	namespace string
	taken     map[string]bool
	err       error
}

// define spells a type. Only the outermost record needs a namespace; the others inherit it.
func (d *deriver) define(t *types.Type, name, namespace string) any {
	switch t.Kind {
	case types.KindDecimal:
		return definition{
			Type: "bytes", Scale: &t.Scale, Precision: t.Precision, Version: 1, Connect: connectPrefix + "Decimal", Logical: "decimal",
			Parameters: map[string]string{"scale": strconv.Itoa(t.Scale), "connect.decimal.precision": strconv.Itoa(t.Precision)},
		}
	case types.KindArray:
		return definition{Type: "array", Items: []any{"null", d.define(t.Elem, name, namespace)}}
	case types.KindMap:
		entry := d.record(name, namespace)
		entry.Fields = []fieldDefinition{d.field("key", t.Key, name+"_MapKey"), d.field("value", t.Elem, name+"_MapValue")}
		array := definition{Type: "array", Connect: entry.Connect}
		entry.Connect, entry.Internal = "", "MapEntry"
		array.Items = entry
		return array
	case types.KindStruct:
		record := d.record(name, namespace)
		seen := map[string]bool{}
		for _, member := range t.Fields {
			field := codec.FieldName(member.Name)
			if d.err = cmp.Or(d.err, checkName(field)); seen[field] {
				d.err = fmt.Errorf("two fields would both be named %s", field)
			}
			seen[field] = true
			record.Fields = append(record.Fields, d.field(field, member.Type, name+"_"+field))
		}
		return record
	default:
		if plainDefinitions[t.Kind] == nil {
			d.err = fmt.Errorf("there is no Avro type for %s", t)
		}
		return plainDefinitions[t.Kind]
	}
}

func (d *deriver) field(name string, t *types.Type, typeName string) fieldDefinition {
	return fieldDefinition{Name: name, Type: []any{"null", d.define(t, typeName, "")}}
}

func (d *deriver) record(name, namespace string) definition {
	// The paths A_B and A->B would otherwise share a name.
	for d.taken[name] {
		name += "_"
	}
	d.taken[name] = true
	record := definition{Type: "record", Name: name, Namespace: namespace, Connect: name, Fields: []fieldDefinition{}}
	if d.namespace != "" {
		record.Connect = d.namespace + "." + name
	}
	return record
}
